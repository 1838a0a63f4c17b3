// A slot of mocha. It loads every file, as mocha does, so that root hooks and `.only` reach across
// files. One runner then lives as long as the process: the root's `before` and `after` hooks run
// once, and between them it runs the tests of one file at a time.

const { LEFT_OUT } = require("./cases.cjs");
const lingering = require("./lingering.cjs");
const link = require("./link.cjs");
const { Cases, describeError, fileOf } = require("./mocha-cases.cjs");
const ports = require("./mocha-ports.cjs");

/**
 * What keeps the tests from being spread over processes, if anything does.
 * @param {any} root
 * @param {boolean} hasFixtures
 */
function needOfOneProcess(root, hasFixtures) {
  const port = ports.firstWanted();
  if (port) return `the server that listens on port ${port} as it is loaded`;
  const hasHooks = !link.settings.splits && root._beforeAll.length + root._afterAll.length > 0;
  if (hasFixtures || hasHooks) return `without --parallel or --split test, mocha's ${hasFixtures ? "global fixture" : "root `before` or `after` hook"}`;
}

/**
 * Loads one file into a root suite. What a file has declared before it throws is left out.
 * @param {any} mocha
 * @param {string} file
 * @param {Map<string, unknown>} broken Gets the error of a file that cannot be loaded.
 */
async function load(mocha, file, broken) {
  const root = mocha.suite;
  const lists = [root.tests, root.suites, root._onlyTests, root._onlySuites];
  const lengths = lists.map((list) => list.length);
  mocha.files = [file];
  try {
    await lingering.attribute(link.idOf(file), () => mocha.loadFilesAsync());
  } catch (error) {
    broken.set(link.idOf(file), error);
    lists.forEach((list, at) => (list.length = lengths[at]));
    // The interface may still be inside the `describe` that threw.
    mocha.ui(mocha.options.ui);
  }
}

/**
 * Loads all files, and returns the errors of those that are broken.
 * @param {any} Mocha
 * @param {any} mocha
 * @param {boolean} isParallel
 */
async function loadAll(Mocha, mocha, isParallel) {
  const [files, broken] = [mocha.files, new Map()];
  if (isParallel) mocha.suite = new Mocha.Suite("", new Mocha.Context(), true);
  for (const file of new Set(files)) {
    // Under --parallel each file has a root of its own, with the root hooks of plugins.
    const own = isParallel ? new Mocha({ ...mocha.options, forbidOnly: true, isWorker: true }) : mocha;
    await load(own, file, broken);
    if (isParallel) mocha.suite.suites.push(Object.assign(own.suite, { parent: mocha.suite }));
  }
  mocha.files = files;
  return broken;
}

/**
 * @param {any} suite
 * @returns {any[]}
 */
const suitesIn = (suite) => [suite, ...suite.suites.flatMap(suitesIn)];

/**
 * @param {any} Mocha
 * @param {any} mocha
 * @param {{isAlone: boolean, isParallel: boolean}} how
 */
exports.work = async (Mocha, mocha, { isAlone, isParallel }) => {
  if (isParallel) process.env.MOCHA_WORKER_ID = String(link.settings.slot);
  if (!mocha.options.exit) lingering.watch();
  const broken = await loadAll(Mocha, mocha, isParallel);
  const { options, suite: root } = mocha;
  const words = Object.values(options.reporterOption ?? {}).filter((value) => typeof value === "string");
  const runner = mocha.reporter(function () {}).cleanReferencesAfterRun(false).run();
  // Mocha comes to the root suite after any `--delay`, and after it has applied `.only`.
  await new Promise((resolve) => (runner.runSuite = resolve));
  delete runner.runSuite;
  const cases = new Cases(runner);
  const hook = runner.hook.bind(runner);
  const runRootHooks = (/** @type {string} */ name) => new Promise((resolve) => hook(name, resolve));
  runner.hook = (/** @type {string} */ name, /** @type {() => void} */ done) =>
    runner.suite === root && name.endsWith("All") ? done() : hook(name, done);

  const declared = suitesIn(root).flatMap((suite) => suite.tests);
  /** @type {Map<string, any[]>} */
  const listed = new Map();
  for (const test of declared.filter((test) => runner._grep.test(test.fullTitle()) !== Boolean(runner._invert))) {
    const id = cases.idOf(test);
    const key = link.settings.splits ? id : fileOf(test);
    if (!listed.get(key)?.push(test)) listed.set(key, [test]);
  }

  // A failure that testrig may forgive stops nothing yet.
  if (options.bail && link.settings.retries > 0) suitesIn(root).forEach((suite) => suite.bail(false));

  let begun = false;
  /** The tests that have had their turn in this process. */
  const tried = new Set();
  /** @type {unknown} */
  let rootFailure;
  const begin = async () => {
    ports.bind();
    try {
      if (isAlone) await mocha.runGlobalSetup(runner);
    } catch (error) {
      rootFailure = describeError(error, "global setup: ");
      return;
    }
    begun = true;
    rootFailure = (await runRootHooks("beforeAll")) && cases.hookFailure;
    if (root._beforeAll.some((/** @type {any} */ one) => one.pending)) declared.forEach((test) => (test.pending = true));
  };

  /** @param {{id: string, counts: boolean, skip: string[]}} order */
  const run = async ({ id, counts, skip }) => {
    const file = id.split("::")[0];
    if (broken.has(file)) {
      const { verdict, error } = describeError(broken.get(file));
      if (counts) link.record(id, [{ file, titles: [file], outcome: "failed", error, isFile: true }]);
      return link.say({ result: verdict });
    }
    const isWanted = (/** @type {string} */ caseId) => !skip.includes(caseId) && link.isWanted(id, caseId);
    const wanted = (listed.get(id) ?? []).filter((test) => isWanted(cases.idOf(test)));
    const tests = wanted.filter((test) => link.isChosen(cases.idOf(test)));
    for (const caseId of wanted.map((test) => cases.idOf(test))) if (!link.isChosen(caseId)) link.say({ case: { id: caseId, ...LEFT_OUT } });
    tests.forEach((test) => tried.add(test));
    suitesIn(root).forEach((suite) => (suite.tests = []));
    tests.forEach((test) => test.parent.tests.push(test));
    Object.assign(runner, { suite: root, failures: 0, _abort: false });
    cases.open({ id, counts, isResumed: skip.length > 0, tests });
    if (!begun && !rootFailure) await begin();
    if (!rootFailure) await new Promise((resolve) => runner.runSuite(root, resolve));
    cases.close(rootFailure);
  };

  await link.serve({
    started: {
      at_once: options.jobs || undefined,
      most_failures: options.bail ? 1 : undefined,
      seconds: declared.reduce((most, test) => Math.max(most, test.timeout()), 0) / 1000,
      needs_one_process: needOfOneProcess(root, isAlone),
      words,
      resumes: true,
    },
    list: () => ({ tests: [...broken.keys(), ...listed.keys()].map((id) => ({ id })), locations: options.spec }),
    run,
  });
  if (begun) {
    runner.suite = root;
    await runRootHooks("afterAll");
    if (isAlone) await mocha.runGlobalTeardown(runner);
  }
  if (options.exit || !begun) process.exit(0);
  process.on("beforeExit", () => process.exit(0));
  const others = new Set(declared.map(fileOf));
  for (const test of tried) others.delete(fileOf(test));
  lingering.wait("--exit", (file) => !others.has(file));
};
