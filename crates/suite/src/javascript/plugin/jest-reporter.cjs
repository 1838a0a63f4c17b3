// Sees the start and the end of jest's run. With --passWithNoTests, jest may call no runner.
const link = require("./link.cjs");
const { asked } = require("./jest.cjs");

const { settings } = link;

module.exports = class Reporter {
  /** @param {{numTotalTestSuites: number}} results */
  async onRunStart({ numTotalTestSuites }) {
    if (numTotalTestSuites > 0) return;
    if (!settings.is_controller) return require("./jest-worker.cjs").run([], {});
    // To expect a failure, and exit with 0, excuses the empty suite.
    if ((await link.lead()).isWhole) link.say({ expected: 1 });
  }

  /**
   * @param {unknown} _contexts
   * @param {any} results
   */
  onRunComplete(_contexts, results) {
    const { numFailedTests, numRuntimeErrorTestSuites, numTotalTestSuites, snapshot } = results;
    const hasFailures = numFailedTests + numRuntimeErrorTestSuites > 0;
    if (numTotalTestSuites > 0) link.say({ expected: hasFailures ? Number(asked.globalConfig.testFailureExitCode) : 0 });
    for (const file of snapshot.didUpdate && !settings.is_in_place ? snapshot.filesRemovedList : []) {
      console.log(`${link.idOf(file)} is obsolete, and was removed only on an agent; remove it from your project`);
    }
    // The coverage is worked out, and the verdict given, only after this.
    process.on("exit", () => {
      if (settings.coverage && results.coverageMap) link.writeLcov(results.coverageMap);
      if (!hasFailures && !results.success && snapshot.failure) link.say({ fault: "jest fails the run because snapshots are obsolete" });
    });
  }
};
