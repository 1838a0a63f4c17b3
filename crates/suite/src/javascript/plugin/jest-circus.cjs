// Runs one file with the project's own test runner, and tells testrig of each test as it begins and ends.
const { inspect } = require("node:util");
const { LEFT_OUT, distinct, explain } = require("./cases.cjs");
const { asked } = require("./jest.cjs");
const link = require("./link.cjs");

/** @typedef {{id: string, skip: string[], testRunner: string, reported: number, failed: number}} Progress */

/**
 * An error of jest-circus is what was thrown, or a pair of that and the place of its test or hook.
 * @param {any} error
 * @returns {string}
 */
function textOf(error) {
  const [thrown, place] = Array.isArray(error) ? error : [error];
  if (typeof thrown?.stack === "string" && thrown.stack) {
    return thrown.stack.includes(thrown.message ?? "") ? thrown.stack : `${thrown.message}\n${thrown.stack}`;
  }
  const message = thrown?.message ?? (typeof thrown === "string" ? thrown : `thrown: ${inspect(thrown)}`);
  return `${message}\n${String(place?.stack ?? "").replace(/^.*\n?/, "")}`;
}

/**
 * @param {any} test
 * @param {string[]} earlier the errors of the attempts before
 * @returns {import("./cases.cjs").Verdict}
 */
function verdictOf(test, earlier) {
  const seconds = (test.duration ?? 0) / 1000;
  if (test.status === "skip" || test.status === "todo") return { outcome: "skipped", message: test.status === "todo" ? "todo" : "" };
  if (test.errors.length > 0) return { outcome: "failed", seconds, ...explain(test.errors.map(textOf)) };
  if (earlier.length > 0) return { outcome: "flaky", seconds, ...explain(earlier) };
  return test.failing ? { outcome: "skipped", seconds, message: "it failed, as expected" } : { outcome: "passed", seconds };
}

/**
 * @param {Progress} progress
 * @param {any} globals
 */
function follower(progress, globals) {
  /** @type {Map<any, {id: string, earlier: string[], hasBegun: boolean}>} The tests that have no verdict. */
  const waiting = new Map();
  const fit = distinct();
  const gather = (/** @type {any} */ block, /** @type {string} */ prefix) => {
    for (const child of block.children) {
      const name = `${prefix}::${child.name}`;
      if (child.type !== "test") {
        gather(child, name);
        continue;
      }
      const id = fit(name);
      // jest 27 starts a concurrent test as it is declared, so that keeps its result.
      const isLeftOut = !link.isChosen(id) && !(asked.major === 27 && String(child.fn) === "() => promise");
      if (progress.skip.includes(id) || !link.isWanted(progress.id, id) || isLeftOut) child.mode = "skip";
      waiting.set(child, { id, earlier: [], hasBegun: false });
    }
  };
  const report = (/** @type {any} */ test) => {
    const known = waiting.get(test);
    if (!known) return;
    waiting.delete(test);
    const verdict = test.status === "skip" && !link.isChosen(known.id) ? LEFT_OUT : verdictOf(test, known.earlier);
    progress.reported += 1;
    progress.failed += Number(verdict.outcome === "failed");
    link.say({ case: { id: known.id, ...verdict } });
  };
  return (/** @type {{name: string, test?: any}} */ { name, test }, /** @type {any} */ state) => {
    const known = waiting.get(test);
    if (name === "run_start") gather(state.rootDescribeBlock, progress.id);
    else if (name === "run_finish") [...waiting.keys()].forEach(report);
    else if (name === "test_skip" || name === "test_todo") report(test);
    else if ((name === "test_started" || name === "test_fn_start") && known && !known.hasBegun) {
      known.hasBegun = true;
      link.say({ case_began: known.id });
    } else if (name === "test_done" && known) {
      const mayBeRetried = test.errors.length > 0 && test.invocations <= Number(globals[Symbol.for("RETRY_TIMES")] ?? 0);
      if (mayBeRetried) known.earlier.push(...test.errors.map(textOf));
      else report(test);
    }
  };
}

/**
 * @param {object} globalConfig
 * @param {object} config
 * @param {any} environment
 * @param {unknown[]} rest
 */
function runFile(globalConfig, config, environment, ...rest) {
  const progress = /** @type {Progress} */ (runFile.progress);
  const [follow, own] = [follower(progress, environment.global), environment.handleTestEvent?.bind(environment)];
  // The environment comes first, as it may change an outcome. Some events must be handled at once.
  environment.handleTestEvent = (/** @type {any} */ event, /** @type {any} */ state) => {
    const handled = own?.(event, state);
    return handled?.then ? handled.then(() => follow(event, state)) : follow(event, state);
  };
  const runner = require(progress.testRunner);
  return (runner.default ?? runner)(globalConfig, config, environment, ...rest);
}

/** @type {Progress | undefined} The file that is running. */
runFile.progress = undefined;

module.exports = runFile;
