// testrig's `--coverage`, for the frameworks that leave measuring to V8 or to nyc.
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const link = require("./link.cjs");

/**
 * As `link.lead`, and the workers' coverage is written for testrig if it asks for that.
 * @param {unknown} [shared]
 */
exports.leadAndMeasure = async (shared) => {
  const { coverage, plugin, root } = link.settings;
  if (!coverage) return link.lead(shared);
  const scratch = fs.mkdtempSync(path.join(plugin, "coverage-"));
  const { NYC_CONFIG: nyc, NODE_V8_COVERAGE: given } = process.env;
  const data = given || path.join(scratch, "data");
  if (!nyc) process.env.NODE_V8_COVERAGE = data;
  const conclusion = await link.lead(shared);
  if (!given) delete process.env.NODE_V8_COVERAGE;
  if (conclusion.isWhole && (nyc || fs.existsSync(data))) {
    const words = nyc ? reportOfNyc(scratch) : reportOfNode(scratch, data);
    // Node passes this variable on, unless it is given another value.
    const env = { PATH: process.env.PATH, NODE_V8_COVERAGE: path.join(scratch, "unused") };
    execFileSync(process.execPath, words, { env, stdio: ["ignore", 1, 2] });
    const whole = (/** @type {string} */ file) => path.resolve(file).replace(fs.realpathSync(root), () => root);
    const lcov = fs.readFileSync(path.join(scratch, "lcov.info"), "utf8");
    fs.writeFileSync(coverage, lcov.replace(/(?<=^SF:).*/gm, whole));
  }
  return conclusion;
};

/**
 * The arguments for node that have nyc write `lcov.info` in a folder.
 * @param {string} folder
 */
function reportOfNyc(folder) {
  const { cwd, tempDirectory, tempDir } = JSON.parse(process.env.NYC_CONFIG ?? "");
  const program = require.resolve("nyc/bin/nyc.js", { paths: [cwd] });
  return [program, "report", "--reporter=lcovonly", "--check-coverage=false", `--report-dir=${folder}`, `--temp-dir=${tempDirectory ?? tempDir}`];
}

/**
 * The arguments that have node write `lcov.info` in a folder. Only its test runner reads V8's data,
 * so that runs a test which hands it the data.
 * @param {string} folder
 * @param {string} data
 */
function reportOfNode(folder, data) {
  const test = path.join(folder, "copy.cjs");
  fs.writeFileSync(test, `require("node:fs").cpSync(${JSON.stringify(data)}, process.env.NODE_V8_COVERAGE, { recursive: true });`);
  const reporter = ["--test-reporter=lcov", `--test-reporter-destination=${path.join(folder, "lcov.info")}`];
  return ["--test", "--experimental-test-coverage", "--enable-source-maps", ...reporter, test];
}
