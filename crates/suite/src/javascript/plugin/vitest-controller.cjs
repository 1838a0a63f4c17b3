// Gives vitest the workers' results as if its pool had run the files, so that its reporters and gates see the whole suite.
const v8 = require("node:v8");
const link = require("./link.cjs");
const { byId } = require("./vitest.cjs");

/** testrig prints the results in place of these reporters. */
const PRINTING = /^(Agent|Basic|Default|Dot|Minimal|Tap|TapFlat|Tree|Verbose)Reporter$/;

/**
 * Gives tasks back the links to their file and their suite, which JSON cannot hold.
 * @param {any} task
 * @param {any} file
 */
function relink(task, file) {
  task.file = file;
  for (const child of task.tasks ?? []) {
    if (task !== file) child.suite = task;
    relink(child, file);
  }
  return task;
}

/**
 * The worker's tests of a file, with a crash as a failure of the file.
 * @param {any} specification
 * @param {any} file
 * @param {string} crash
 */
function withCrash({ moduleId, project, taskId, pool }, file, crash) {
  const name = require("node:path").relative(project.config.root, moduleId);
  const empty = { id: taskId, type: "suite", name, fullName: name, filepath: moduleId, projectName: project.name, pool, meta: {}, tasks: [] };
  const errors = [...(file?.result?.errors ?? []), { name: "Error", message: crash, stack: "" }];
  return { ...(file ?? empty), mode: "run", result: { ...file?.result, state: "fail", errors } };
}

/**
 * Has the provider start from the workers' coverage. It adds the files that no test has loaded.
 * @param {any} provider
 * @param {Map<string, any>} records
 */
function seedCoverage(provider, records) {
  const { createCoverageMap, generateCoverage } = provider;
  const merged = provider.createCoverageMap();
  for (const [id, part] of records) if (id.startsWith("coverage of ")) merged.merge(part);
  provider.createCoverageMap = () => {
    provider.createCoverageMap = createCoverageMap;
    return merged;
  };
  provider.generateCoverage = async (/** @type {object} */ options) => {
    const map = await generateCoverage.call(provider, options);
    if (link.settings.coverage) link.writeLcov(map);
    return map;
  };
}

/** @param {any} summary */
function printSnapshots({ added, updated, unchecked, uncheckedKeysByFile, didUpdate }) {
  const counts = Object.entries({ written: added, updated, [didUpdate ? "removed" : "obsolete"]: unchecked });
  const parts = counts.filter(([, count]) => count > 0).map(([what, count]) => `${count} ${what}`);
  if (parts.length > 0) console.log(`Snapshots: ${parts.join(", ")}`);
  for (const { filePath, keys } of uncheckedKeysByFile) console.log(`  ${link.idOf(filePath)}: ${keys.join(", ")}`);
}

/**
 * @param {any} vitest
 * @param {any[]} specifications
 */
async function replay(vitest, specifications) {
  const provided = Object.fromEntries(vitest.projects.map((/** @type {any} */ project) => [project.name, project.getProvidedContext()]));
  const { records, failures } = await link.lead(v8.serialize(provided).toString("base64"));
  let hasFailures = false;
  for (const [id, [first]] of byId(specifications)) {
    const [crash, { files = [], errors = [], snapshots = [], isFailed = false } = {}] = [failures.get(id), records.get(id)];
    if (crash) files[0] = withCrash(first, files[0], crash);
    for (const file of files) await vitest._reportFileTask(relink(file, file));
    for (const error of errors) vitest.state.catchError(error, error.type);
    for (const snapshot of snapshots) vitest.snapshot.add(snapshot);
    hasFailures ||= isFailed || Boolean(crash);
  }
  if (vitest.coverageProvider) seedCoverage(vitest.coverageProvider, records);
  printSnapshots(vitest.snapshot.summary);
  link.say({ expected: Number(hasFailures) });
}

/**
 * @param {any} vitest
 * @param {string[]} filters
 */
async function prepare(vitest, filters) {
  if (vitest.config.passWithNoTests && (await vitest.getRelevantTestSpecifications(filters)).length === 0) {
    // To expect a failure, and exit with 0, excuses the empty suite.
    if ((await link.lead()).isWhole) link.say({ expected: 1 });
  }
  const { report, reporters } = vitest;
  // These reporters still get to say why there is no run.
  vitest.report = (/** @type {string} */ name, /** @type {any[]} */ ...event) => {
    if (name === "onTestRunStart" && event[0].length > 0) {
      vitest.reporters = reporters.filter((/** @type {object} */ reporter) => !PRINTING.test(reporter.constructor.name));
    }
    return report.call(vitest, name, ...event);
  };
  const runTests = (/** @type {any[]} */ specifications) =>
    replay(vitest, specifications).catch((error) => link.refuse(`vitest could not take in the results: ${error.stack}`));
  vitest.pool = { name: "testrig", runTests };
}

module.exports = { prepare };
