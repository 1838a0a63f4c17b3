// Gives jest the workers' results as if it had run the files, so that its reporters and gates see the whole suite.
const fs = require("node:fs");
const path = require("node:path");
const link = require("./link.cjs");
const { asked, byId, lead } = require("./jest.cjs");

/**
 * The workers' coverage by babel, as one map.
 * @param {Map<string, any>} records
 */
function mergedCoverage(records) {
  const parts = [...records].filter(([id]) => id.startsWith("coverage of "));
  if (parts.length === 0) return undefined;
  const map = require("node:module").createRequire(asked.require.resolve("@jest/reporters"))("istanbul-lib-coverage").createCoverageMap({});
  for (const [, part] of parts) map.merge(part);
  return JSON.parse(JSON.stringify(map));
}

/**
 * Gives each script that V8 has measured its transformed code, whose source map jest reads from a file.
 * @param {{result: {url: string}, codeTransformResult?: object}[]} scripts
 * @param {Map<string, any>} records
 */
function addTransforms(scripts, records) {
  for (const script of scripts) {
    const transform = records.get(`transform of ${script.result.url}`);
    if (transform?.sourceMap) {
      transform.sourceMapPath = path.join(fs.mkdtempSync(path.join(link.settings.plugin, "map")), "map.json");
      fs.writeFileSync(transform.sourceMapPath, transform.sourceMap);
      delete transform.sourceMap;
    }
    script.codeTransformResult = transform;
  }
}

/**
 * @param {import("./jest.cjs").TestFile[]} files
 * @param {{emit: (name: string, ...event: unknown[]) => unknown}} scheduler
 */
async function run(files, { emit }) {
  const { records, failures } = await lead();
  let coverage = mergedCoverage(records);
  for (const [id, file] of byId(files)) {
    const [crash, { result, error } = { result: undefined, error: undefined }] = [failures.get(id), records.get(id)];
    if (!result && !error && !crash) continue;
    await emit("test-file-start", file);
    if (!result) {
      await emit("test-file-failure", file, error ?? { message: crash, stack: "" });
      continue;
    }
    if (crash) {
      result.testExecError = { message: crash, stack: "" };
      result.failureMessage = `${result.failureMessage ?? ""}\n${crash}`;
      result.skipped = false;
    }
    addTransforms(result.v8Coverage ?? [], records);
    // jest drops the result of a file that has no tests.
    if (result.testResults.length > 0) [result.coverage, coverage] = [coverage, undefined];
    for (const test of result.testResults) await emit("test-case-result", file.path, test);
    await emit("test-file-success", file, result);
  }
}

module.exports = { run };
