// Sees the start and the end of jest's run. With --passWithNoTests, jest may call no runner.
const link = require("./link.cjs");
const { asked, lead } = require("./jest.cjs");

const { settings } = link;

/** A quarantine may forgive the failed tests, so what else fails the run must not hide behind their exit code. */
const fail = (/** @type {string} */ why) => link.say({ fault: `jest fails the run because ${why}` });

module.exports = class Reporter {
  /** @type {{getLastError?: () => Error | undefined}[]} */
  #reporters = [];

  /** jest's list of reporters is private, and shows only as this one is pushed to it. */
  constructor() {
    const [own, { push }] = [this, Array.prototype];
    Array.prototype.push = function (...entries) {
      if (entries[0] === own) [own.#reporters, Array.prototype.push] = [this, push];
      return push.apply(this, entries);
    };
  }

  /** jest asks this of every reporter, once all have ended. */
  getLastError() {
    if (!settings.is_controller) return;
    const error = this.#reporters.map((one) => one !== this && one.getLastError?.()).find(Boolean);
    if (error) fail(`a reporter says: ${String(error.message ?? error).split("\n")[0]}`);
    else if (process.exitCode) fail("a reporter has set its exit code");
  }

  /** @param {{numTotalTestSuites: number}} results */
  async onRunStart({ numTotalTestSuites }) {
    if (numTotalTestSuites > 0) return;
    if (!settings.is_controller) return require("./jest-worker.cjs").run([], {});
    // To expect a failure, and exit with 0, excuses the empty suite.
    if ((await lead()).isWhole) link.say({ expected: 1 });
  }

  /**
   * @param {unknown} _contexts
   * @param {any} results
   */
  onRunComplete(_contexts, results) {
    if (!settings.is_controller) return;
    const { numFailedTests, numRuntimeErrorTestSuites, numTotalTestSuites, openHandles, snapshot } = results;
    const hasFailures = numFailedTests + numRuntimeErrorTestSuites > 0;
    const { testFailureExitCode, testResultsProcessor } = asked.globalConfig;
    // A processor that is told of a success can say that it disagrees, also in a copy of the results.
    const feignsSuccess = hasFailures && Boolean(testResultsProcessor) && link.isForgiven();
    if (numTotalTestSuites > 0) link.say({ expected: hasFailures && !feignsSuccess ? Number(testFailureExitCode) : 0 });
    // jest sets this once more. A later verdict is that of a `testResultsProcessor`.
    let [success, verdicts] = [results.success, 0];
    const set = (/** @type {boolean} */ value) => {
      if (++verdicts > 1 && !value && settings.retries > 0) fail("its results processor says so");
      success = value;
    };
    Object.defineProperty(results, "success", { get: () => success || (feignsSuccess && verdicts < 2), set });
    // The coverage is worked out, and the verdict given, only after this.
    process.on("exit", () => {
      if (settings.coverage && results.coverageMap) link.writeLcov(results.coverageMap);
      if (!success && snapshot.failure && snapshot.unchecked + snapshot.filesRemoved > 0) fail("snapshots are obsolete");
      // jest replaces this list once its global teardown has succeeded.
      if (hasFailures && results.openHandles === openHandles) fail("its global teardown has failed");
    });
  }
};
