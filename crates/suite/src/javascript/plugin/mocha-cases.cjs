// Turns the events of mocha's runner into cases. Mocha counts a failed hook as a failure of its own,
// and says nothing of the tests that it keeps from running. Here those tests fail with it, and a
// hook that fails after a test fails that test.

const { inspect, stripVTControlCharacters } = require("node:util");
const link = require("./link.cjs");

/** @typedef {{outcome: string, message?: string, output?: string, is_shared?: boolean}} Verdict */
/** @typedef {{verdict: Verdict, error?: object}} Judgement */

/**
 * A failure, as testrig shows it and as mocha's reporters need it.
 * @param {any} thrown
 * @param {string} [prefix]
 * @returns {Judgement}
 */
function describeError(thrown, prefix = "") {
  const message = prefix + stripVTControlCharacters(String(thrown?.message ?? thrown));
  const error = { name: thrown?.name, message, stack: thrown?.stack };
  if (thrown?.expected !== undefined && thrown.showDiff !== false) {
    const show = (/** @type {unknown} */ value) => (typeof value === "string" ? value : inspect(value, { depth: 8, compact: false }));
    Object.assign(error, { expected: show(thrown.expected), actual: show(thrown.actual) });
  }
  return { verdict: { outcome: "failed", message, output: inspect(thrown) + "\n" }, error };
}

/**
 * @param {any} test
 * @param {any} suite
 * @returns {boolean}
 */
const isWithin = (test, suite) => test === suite || (test.parent !== undefined && isWithin(test.parent, suite));

/**
 * A test that is made by hand has no file of its own.
 * @param {any} test
 * @returns {string}
 */
const fileOf = (test) => (test.file ? link.idOf(test.file) : test.parent ? fileOf(test.parent) : "mocha");

class Cases {
  /** The last failure of a hook. */
  hookFailure = /** @type {Judgement | undefined} */ (undefined);
  #ids = /** @type {Map<any, string>} */ (new Map());
  #distinct = link.distinct();
  /** The listed test that is running, or that ran last. */
  #order = { id: "", counts: false, isResumed: false, tests: /** @type {any[]} */ ([]) };
  #isOpen = false;
  /** The failures of the order that are no test's. */
  #strays = /** @type {import("./mocha.cjs").Entry[]} */ ([]);
  /** The errors from before the first order, which is blamed for them. */
  #early = /** @type {[any, unknown][]} */ ([]);
  /** The tests of the order that mocha has not come to, each with the failed hook above it. */
  #waiting = /** @type {Map<any, Judgement | undefined>} */ (new Map());
  #announced = /** @type {Set<string>} */ (new Set());
  /** The last test. Its verdict is held back until the hooks after it have run. */
  #held = /** @type {{test: any, judgement?: Judgement, retried?: Judgement} | undefined} */ (undefined);

  /** @param {any} runner */
  constructor(runner) {
    runner.on("test", (/** @type {any} */ test) => this.#hold(test));
    runner.on("pass", (/** @type {any} */ test) => this.#judge(test, { verdict: { outcome: "passed" } }));
    runner.on("pending", (/** @type {any} */ test) => this.#judge(test, { verdict: { outcome: "skipped" } }));
    runner.on("retry", (/** @type {any} */ test, /** @type {unknown} */ error) => (this.#hold(test).retried = describeError(error)));
    runner.on("fail", (/** @type {any} */ runnable, /** @type {unknown} */ error) => this.#fail(runnable, error));
    runner.on("hook", (/** @type {any} */ hook) => {
      if (!hook.parent._beforeAll.includes(hook)) return;
      // A crash in this hook is that of the first test which needs it.
      this.#release();
      const [first] = this.#waitingWithin(hook.parent);
      if (first) this.#announce(first);
    });
  }

  /** @param {any} test */
  idOf(test) {
    const original = test.retriedTest() ?? test;
    const id = this.#ids.get(original) ?? this.#distinct([this.#fileOf(test), ...test.titlePath()].join("::"));
    this.#ids.set(original, id);
    return id;
  }

  /** @param {{id: string, counts: boolean, isResumed: boolean, tests: any[]}} order */
  open(order) {
    [this.#order, this.#isOpen, this.#strays] = [order, true, []];
    this.#waiting = new Map(order.tests.map((test) => [test, undefined]));
    this.#announced.clear();
    for (const [runnable, error] of this.#early.splice(0)) this.#fail(runnable, error);
  }

  /** @param {any} rootFailure That of a root `before` hook, which keeps all tests from running. */
  close(rootFailure) {
    this.#release();
    const stopped = { verdict: { outcome: "not_executed", message: "mocha stopped at a failure before it" } };
    for (const [test, failure] of this.#waiting) this.#give(test, rootFailure || failure || stopped);
    this.#isOpen = false;
    this.#record();
    link.say({ done: null });
  }

  /** A test that a hook declares has the file that was loaded last. @param {any} test */
  #fileOf(test) {
    return this.#isOpen ? this.#order.id.split("::")[0] : fileOf(test);
  }

  /** @param {any} suite */
  #waitingWithin(suite) {
    return [...this.#waiting.keys()].filter((test) => isWithin(test, suite));
  }

  /** @param {any} test */
  #announce(test) {
    const id = this.idOf(test);
    if (!this.#announced.has(id)) link.say({ case_began: id });
    this.#announced.add(id);
  }

  /** @param {any} test */
  #hold(test) {
    if (this.#held && this.idOf(this.#held.test) !== this.idOf(test)) this.#release();
    this.#waiting.delete(test);
    this.#announce(test);
    return (this.#held = { ...this.#held, test });
  }

  /**
   * A test keeps its first failure.
   * @param {any} test
   * @param {Judgement} judgement
   */
  #judge(test, judgement) {
    const held = this.#hold(test);
    if (!held.judgement?.error) held.judgement = judgement;
  }

  /**
   * @param {any} runnable A test, a hook, or what mocha makes up for an error outside both.
   * @param {unknown} error
   */
  #fail(runnable, error) {
    if (!this.#order.id) return void this.#early.push([runnable, error]);
    const isTest = runnable.type === "test";
    const failure = describeError(error, isTest ? "" : `${runnable.originalTitle ?? runnable.title}: `);
    const isCurrent = isTest && (!this.#ids.has(runnable) || this.#waiting.has(runnable) || this.#held?.test === runnable);
    if (isCurrent && this.#isOpen) return this.#judge(runnable, failure);
    const isCleanup = runnable.type !== "hook" || runnable.parent._afterAll.includes(runnable);
    const blocked = isCleanup || !this.#isOpen ? [] : this.#waitingWithin(runnable.parent);
    blocked.forEach((test) => this.#waiting.set(test, failure));
    if (!isTest) this.hookFailure = failure;
    if (!isTest && this.#held) {
      this.#judge(this.#held.test, failure);
      // A quarantine on the test is not to hide what may be another's doing.
      if (isCleanup && this.#held.judgement) this.#held.judgement.verdict.is_shared = true;
      return;
    }
    if (blocked.length > 0 && runnable.parent._beforeAll.includes(runnable)) return;
    // The test that is to blame has had its verdict, so the failure is a result of its own.
    const [file, titles] = [this.#order.id.split("::")[0], runnable.titlePath()];
    const id = `${this.#order.id}::${titles.join("::")}${isTest ? " (after it had ended)" : ""}`;
    link.say(this.#isOpen ? { case: { id, ...failure.verdict } } : { late: failure.verdict });
    this.#strays.push({ file, titles, outcome: "failed", error: failure.error });
    if (!this.#isOpen) this.#record();
  }

  #release() {
    if (!this.#held) return;
    const { test, judgement = { verdict: { outcome: "not_executed" } }, retried } = this.#held;
    const isFlaky = retried && judgement.verdict.outcome === "passed";
    this.#held = undefined;
    this.#give(test, isFlaky ? { verdict: { ...retried.verdict, outcome: "flaky" } } : judgement);
  }

  /**
   * @param {any} test
   * @param {Judgement} judgement
   */
  #give(test, { verdict, error }) {
    const { duration = 0, context } = test;
    link.say({ case: { id: this.idOf(test), seconds: duration / 1000, ...verdict } });
    if (verdict.outcome === "not_executed" || !this.#order.counts) return;
    const entry = { file: this.#fileOf(test), titles: test.titlePath(), outcome: verdict.outcome, duration, error, context };
    link.record(`case ${this.idOf(test)}`, [entry]);
  }

  /** A record under the listed id takes the place of a crash, so a file that has been resumed gets none. */
  #record() {
    const { id, counts, isResumed } = this.#order;
    if (counts && !isResumed) link.record(id, this.#strays);
  }
}

module.exports = { Cases, describeError, fileOf };
