// A slot of `playwright test`. It has one of Playwright's dispatchers, with one worker process that
// keeps its browser from one order to the next. Retries and timeouts are the dispatcher's.

const { appendFileSync, readdirSync, readFileSync, statSync } = require("node:fs");
const { dirname, join } = require("node:path");
const { LEFT_OUT } = require("./cases.cjs");
const link = require("./link.cjs");
const { isSerial } = require("./playwright-plan.cjs");
const { describeErrors, recordOf, verdictOf } = require("./playwright-results.cjs");

/** @type {import("./playwright-plan.cjs").Plan} */
const plan = JSON.parse(readFileSync(link.settings.shared, "utf8"));
const startTime = Date.now();

/** The listed test that is running, or that ran last. */
let order = {
  id: "",
  counts: false,
  isResumed: false,
  /** Its tests that have no verdict, each with its id. */
  open: /** @type {Map<any, string>} */ (new Map()),
  mayRetry: false,
  errors: /** @type {object[]} */ ([]),
  rebaselines: /** @type {unknown[][]} */ ([]),
};
let isRunning = false;

/** A record under the listed id takes the place of a crash, so a file that has been resumed gets none. */
function recordOrder() {
  const { id, counts, isResumed, errors, rebaselines } = order;
  if (counts && !isResumed) link.record(id, { errors, rebaselines });
}

/** @param {any} test */
function giveVerdict(test) {
  const id = order.open.get(test);
  if (!order.open.delete(test)) return;
  link.say({ case: { id, ...verdictOf(test) } });
  if (!order.counts) return;
  link.record(`case ${test.id}`, recordOf(test));
  for (const { path } of test.results.flatMap((/** @type {any} */ result) => result.attachments)) if (path) link.keep(path);
}

const reporter = {
  version: () => "v2",
  printsToStdio: () => true,
  onStdOut: (/** @type {string | Buffer} */ chunk) => process.stdout.write(chunk),
  onStdErr: (/** @type {string | Buffer} */ chunk) => process.stderr.write(chunk),
  /** @param {any} test */
  onTestBegin(test) {
    link.say(test.results.length === 1 ? { case_began: order.open.get(test) } : { began: order.id });
  },
  /**
   * @param {any} test
   * @param {{status: string}} result
   */
  onTestEnd(test, { status }) {
    if (!order.mayRetry || (status === test.expectedStatus && !isSerial(test))) giveVerdict(test);
  },
  /** @param {{message?: string}} error */
  onError(error) {
    if (error.message?.includes("Testing stopped early after")) return;
    const verdict = { outcome: "failed", ...describeErrors([error]) };
    if (!order.id) return console.error(verdict.output);
    order.errors.push(error);
    link.say(isRunning ? { case: { id: `${order.id}::(outside its tests)`, ...verdict } } : { late: verdict });
    if (!isRunning) recordOrder();
  },
};

/** @type {import("./playwright.cjs").Replacements} */
exports.replacements = {
  FullConfigInternal: (Native) =>
    function (/** @type {unknown[]} */ ...all) {
      const full = new Native(...all);
      // The controller has chosen the tests of a shard. A failure that testrig retries stops nothing yet.
      Object.assign(full.config, { workers: 1, globalTimeout: 0, shard: null }, link.settings.retries > 0 && { maxFailures: 0 });
      return full;
    },
  addSuggestedRebaseline:
    () =>
    (/** @type {unknown[]} */ ...suggestion) =>
      order.rebaselines.push(suggestion),
  createReporters: () => async () => [reporter],
  createGlobalSetupTasks: () => () => [],
  createLoadTask: (native) => (plan.started ? native : () => ({ title: "testrig", setup: serve })),
  createRunTestsTask: () => () => ({ title: "testrig", setup: serve }),
};

/**
 * Gives each process of Playwright's the slot's number, and an index that no other has had.
 * @param {any} worker
 */
function renumber(worker) {
  const { plugin, slot, slots } = link.settings;
  const tally = join(plugin, `playwright-workers-${slot}`);
  appendFileSync(tally, ".");
  const numbers = { parallelIndex: slot, workerIndex: statSync(tally).size * slots + slot };
  const artifactsDir = join(dirname(worker._params.artifactsDir), `.playwright-artifacts-${numbers.workerIndex}`);
  Object.assign(worker._params, numbers, { artifactsDir });
  return Object.assign(worker, numbers);
}

/**
 * Makes a dispatcher wait for more jobs. The function that is returned runs some.
 * @param {any} dispatcher
 */
function keepOpen(dispatcher) {
  let finish = () => {};
  const createWorker = dispatcher._createWorker.bind(dispatcher);
  dispatcher._createWorker = (/** @type {unknown[]} */ ...all) => renumber(createWorker(...all));
  dispatcher._isWorkerRedundant = () => false;
  dispatcher._checkFinished = () => {
    const isBusy = dispatcher._workerSlots.some((/** @type {any} */ slot) => slot.busy || slot.jobDispatcher);
    if (!isBusy && (dispatcher._queue.length === 0 || dispatcher._isStopped)) finish();
  };
  dispatcher.run([], new Map(plan.variables));
  return (/** @type {object[]} */ jobs) =>
    new Promise((resolve) => {
      finish = () => resolve(undefined);
      dispatcher._queue.push(...jobs);
      (dispatcher._scheduleJobs ?? dispatcher._scheduleJob).call(dispatcher);
      dispatcher._checkFinished();
    });
}

/**
 * Keeps the snapshots that have been written under a folder.
 * @param {string} folder
 */
function keepSnapshots(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && entry.name !== "node_modules" && !entry.name.startsWith(".")) keepSnapshots(path);
    const isSnapshot = entry.isFile() && /snapshot|screenshot|\.png$|\.aria\.yml$/i.test(link.idOf(path));
    if (isSnapshot && (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) >= startTime) link.keep(path);
  }
}

/** @param {any} testRun */
async function serve({ phases, config }) {
  const dispatcher = phases[0]?.dispatcher;
  const runJobs = dispatcher && keepOpen(dispatcher);
  /** @type {{tests: any[]}[]} */
  const jobs = phases.flatMap((/** @type {any} */ phase) => phase.projects.flatMap((/** @type {any} */ one) => one.testGroups));
  const jobOf = new Map(jobs.flatMap((job) => job.tests.map((test) => [test.id, job])));
  const listed = new Map(plan.tests.map((test) => [test.id, test]));

  /** @param {{id: string, counts: boolean, skip: string[]}} ordered */
  const run = async ({ id, counts, skip }) => {
    const { cases = {}, verdicts } = listed.get(id) ?? {};
    if (verdicts) {
      verdicts.forEach((verdict) => link.say({ case: verdict }));
      return link.say({ done: null });
    }
    for (const caseId of Object.values(cases)) if (!link.isChosen(caseId)) link.say({ case: { id: caseId, ...LEFT_OUT } });
    const isOrdered = (/** @type {any} */ test) => test.id in cases && !skip.includes(cases[test.id]) && link.isChosen(cases[test.id]);
    const whole = new Set(Object.keys(cases).flatMap((key) => jobOf.get(key) ?? []));
    const own = [...whole].map((job) => ({ ...job, tests: job.tests.filter(isOrdered) })).filter((job) => job.tests.length > 0);
    const tests = own.flatMap((job) => job.tests);
    tests.forEach((test) => (test.results = []));
    const [open, mayRetry] = [new Map(tests.map((test) => [test, cases[test.id]])), tests.some((test) => test.retries > 0)];
    [order, isRunning] = [{ id, counts, isResumed: skip.length > 0, open, mayRetry, errors: [], rebaselines: [] }, true];
    const overdue = plan.deadline && setTimeout(() => dispatcher.stop(), plan.deadline - Date.now());
    await runJobs?.(own);
    clearTimeout(overdue);
    tests.forEach(giveVerdict);
    for (const [key, caseId] of Object.entries(cases).filter(([key]) => !jobOf.has(key))) {
      link.say({ case: { id: caseId, outcome: "not_executed", message: `Playwright did not find the test ${key} again` } });
    }
    isRunning = false;
    recordOrder();
    const isOverdue = Date.now() >= (plan.deadline ?? Infinity);
    if (dispatcher?._isStopped) link.say({ halt: `Playwright reached its ${isOverdue ? "globalTimeout" : "maxFailures"}` });
    link.say({ done: null });
  };

  const locations = link.invocation.argv.slice(2).filter((word) => plan.tests.some(({ id }) => id.split(/\[|::/)[0].includes(word) && word.includes(".")));
  await link.serve({ started: plan.started ?? {}, list: () => ({ tests: plan.tests.map(({ id, group }) => ({ id, group })), locations }), run });
  await dispatcher?.stop();
  if (!link.settings.is_in_place) keepSnapshots(config.configDir);
  process.exit(0);
}
