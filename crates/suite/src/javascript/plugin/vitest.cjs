// Takes hold of vitest as it starts its run, when the configuration is known.
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const link = require("./link.cjs");

const { settings } = link;
const OLDEST_VERSION = 3;

/** @param {any} vitest */
function refuseWhatCannotWork({ config, mode, projects }) {
  if (mode !== "test" || config.cliOptions?.benchmarkOnly) link.refuse("benchmarks are about one process on one machine; run them without testrig");
  if (config.watch) link.refuse("--watch needs a person at a terminal, and an agent has none; leave it out");
  if (config.changed && config.experimental?.recordDependencies) {
    link.refuse("choosing tests by their recorded dependencies needs all tests in one process; use --changed without experimental.recordDependencies");
  }
  const option = config.changed ? "changed" : config.cliOptions?.lastFailed && "lastFailed";
  if (option && !settings.is_in_place) {
    link.refuse(`--${option} needs the history of your own copy, which agents lack; name the files, or use --only-failed`);
  }
  const inBrowser = projects.find((/** @type {any} */ project) => project.config.browser?.enabled);
  if (inBrowser) link.refuse("testrig cannot spread vitest's browser mode; choose the other projects with --project, or use --adapter generic");
}

/**
 * What testrig lists: each file of each project, and a project's type checks as one, since one compiler does them all.
 * @param {any[]} specifications
 * @returns {Map<string, any[]>}
 */
function byId(specifications) {
  const isTypeCheck = (/** @type {any} */ one) => one.pool === "typescript";
  const checked = [...new Set(specifications.filter(isTypeCheck).map((one) => one.project))];
  const units = [
    ...specifications.filter((one) => !isTypeCheck(one)).map((one) => [one]),
    ...checked.map((project) => specifications.filter((one) => isTypeCheck(one) && one.project === project)),
  ];
  return require("./cases.cjs").byId(units, ([first]) => [isTypeCheck(first) ? "typecheck" : link.idOf(first.moduleId), first.project.name]);
}

/**
 * The files of `--shard`.
 * @param {any} vitest
 * @param {any[]} all
 * @returns {Promise<any[]>}
 */
async function shard(vitest, all) {
  const { shard, passWithNoTests, sequence } = vitest.config;
  if (shard?.count > all.length && !passWithNoTests) link.refuse(`--shard asks for ${shard.count} parts of ${all.length} files`);
  return shard ? new sequence.sequencer(vitest).shard([...all]) : all;
}

/**
 * The files that a pool runs, of those that it is given. Up to version 4, the pool takes the shard, and in 3 each kind of pool its own.
 * @param {any} vitest
 * @param {any[]} given
 */
async function toRun(vitest, given) {
  const major = parseInt(vitest.version);
  if (major >= 5) return given;
  const pools = [...new Set(given.map((one) => one.pool))];
  const parts = major === 3 ? pools.map((pool) => given.filter((one) => one.pool === pool)) : [given];
  return (await Promise.all(parts.map((part) => shard(vitest, part)))).flat();
}

/** vitest's package does not export its class, which is in the chunk of the command line. */
async function findClass() {
  const home = path.dirname(fs.realpathSync(process.argv[1]));
  const { version } = JSON.parse(fs.readFileSync(path.join(home, "package.json"), "utf8"));
  const chunks = path.join(home, "dist/chunks");
  const names = parseInt(version) >= OLDEST_VERSION ? fs.readdirSync(chunks) : [];
  const name = names.find((one) => /^cli-api\..*\.js$/.test(one));
  const exported = name ? Object.values(await import(pathToFileURL(path.join(chunks, name)).href)) : [];
  return exported.find((one) => one?.name === "Vitest") ?? link.refuse(`testrig works with vitest 3 to 5, and this is ${version}; use --adapter generic`);
}

async function takeHold() {
  const { prototype } = await findClass();
  const { start } = prototype;
  prototype.start = async function (/** @type {string[]} */ filters) {
    prototype.start = start;
    refuseWhatCannotWork(this);
    const role = settings.is_controller ? require("./vitest-controller.cjs") : require("./vitest-worker.cjs");
    if (settings.coverage && !this.config.coverage.enabled) measureForTestrig(this);
    await role.prepare(this, filters);
    return start.call(this, filters);
  };
}

/**
 * Turns on a provider that the project has, without the project's reports and thresholds.
 * @param {any} vitest
 */
function measureForTestrig(vitest) {
  const { resolve } = Module.createRequire(fs.realpathSync(process.argv[1]));
  const isInstalled = (/** @type {string} */ name) => {
    try {
      return Boolean(resolve(`@vitest/coverage-${name}/package.json`));
    } catch {
      return false;
    }
  };
  const provider = [vitest.config.coverage.provider, "v8", "istanbul"].find(isInstalled);
  if (!provider) link.refuse("--coverage needs the package @vitest/coverage-v8; add it to the project");
  const reportsDirectory = fs.mkdtempSync(path.join(settings.plugin, "reports"));
  for (const { config } of [vitest, ...vitest.projects]) {
    Object.assign(config.coverage, { enabled: true, provider, reporter: [], reportsDirectory, thresholds: undefined });
  }
}

/** @param {string} program */
function isFramework(program) {
  return program.endsWith("/vitest/vitest.mjs");
}

function attach() {
  // This keeps a plain `vitest` from watching, whatever the configuration says.
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  if (!process.argv.includes("--run")) process.argv.splice(end, 0, "--run");
  const loader = /** @type {any} */ (Module);
  const { runMain } = loader;
  loader.runMain = (/** @type {unknown[]} */ ...words) => takeHold().then(() => runMain(...words));
}

module.exports = { attach, byId, isFramework, shard, toRun };
