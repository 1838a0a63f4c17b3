// Loaded into the process of each file of `node --test`. If that process exits before its tests have
// ended, node may take the file for a pass. This writes down which tests were cut short.

const { createHook } = require("node:async_hooks");
const { writeFileSync } = require("node:fs");

const path = process.env.TESTRIG_NODE_PROBE;
delete process.env.TESTRIG_NODE_PROBE;
// A test's own children are not to inherit this file.
process.execArgv = process.execArgv.filter((flag) => !flag.includes(__filename));

if (path) {
  /** @type {any[]} */
  const tests = [];
  createHook({ init: (_id, type, _trigger, test) => void (type === "Test" && tests.push(test)) }).enable();
  process.on("exit", () => {
    const unreported = tests.filter((test) => test.parent && !test.root.reported && !test.isTodo);
    const unfinished = unreported.filter((test) => test.endTime === null && test.reportedType !== "suite");
    const running = unfinished.findLast((test) => test.startTime !== null);
    const failed = unreported.find((test) => test.error);
    if (running) writeFileSync(path, `during "${running.name}"`);
    else if (unfinished.length > 0) writeFileSync(path, `before "${unfinished[0].name}"`);
    else if (failed) writeFileSync(path, `after "${failed.name}" had failed`);
  });
}
