// Sees the start and the end of jest's run. With --passWithNoTests, jest may call no runner.
const link = require("./link.cjs");
const { asked, lead } = require("./jest.cjs");

const { settings } = link;

module.exports = class Reporter {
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
    if (numTotalTestSuites > 0) link.say({ expected: hasFailures ? Number(asked.globalConfig.testFailureExitCode) : 0 });
    // A quarantine may forgive the failed tests, so what else fails the run must not hide behind their exit code.
    const fail = (/** @type {string} */ why) => link.say({ fault: `jest fails the run because ${why}` });
    const { prototype } = asked.require("@jest/reporters").CoverageReporter;
    const { _setError } = prototype;
    prototype._setError = function (/** @type {Error} */ error) {
      if (hasFailures) fail("its coverage is below a threshold");
      _setError.call(this, error);
    };
    // The coverage is worked out, and the verdict given, only after this.
    process.on("exit", () => {
      if (settings.coverage && results.coverageMap) link.writeLcov(results.coverageMap);
      if (!results.success && snapshot.failure && snapshot.unchecked + snapshot.filesRemoved > 0) fail("snapshots are obsolete");
      // jest replaces this list once its global teardown has succeeded.
      if (hasFailures && results.openHandles === openHandles) fail("its global teardown has failed");
    });
  }
};
