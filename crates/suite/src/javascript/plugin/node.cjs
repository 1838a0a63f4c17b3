// `node --test`. The controller is node's own runner, which finds the files and starts a process
// for each. Those processes are held back, and at the end they replay what the workers have
// recorded. So reporters, coverage and the exit code are node's own.

const { createHook } = require("node:async_hooks");
const { ChildProcess } = require("node:child_process");
const { writeFileSync } = require("node:fs");
const { join, resolve } = require("node:path");
const { PassThrough } = require("node:stream");
const link = require("./link.cjs");
const { leadAndMeasure } = require("./measuring.cjs");

/**
 * What the controller tells the workers.
 * @typedef {object} Plan
 * @property {string[]} files The test files, as node names them.
 * @property {string[]} flags The flags of the process of each file.
 * @property {number} [timeout] The milliseconds that a file may take.
 * @property {boolean} numbersWorkers Whether this version sets `NODE_TEST_WORKER_ID`.
 */
/**
 * What the process of a file has done.
 * @typedef {{stdout: string, stderr: string, code: number | null, signal: string | null, failed: boolean}} Recording
 */
/**
 * The parts of node's own class for a file that are used here.
 * @typedef {{name: string, skip(why: string): void}} FileTest
 */

exports.isFramework = () => process.execArgv.includes("--test");

exports.attach = () => {
  if (link.settings.is_controller) control();
  else link.handOver("node-worker.cjs");
};

function control() {
  if (/test-isolation[= ]none/.test(process.execArgv.join(" "))) {
    link.refuse("--test-isolation=none keeps all tests in node's own process, where testrig cannot follow them; leave it out");
  }
  /** @type {FileTest[]} */
  const files = [];
  /** @type {Plan} */
  const plan = { files: [], flags: [], numbersWorkers: false };
  const finder = createHook({
    init(_id, type, _trigger, test) {
      if (type !== "Test" || test.constructor.name !== "FileTest") return;
      files.push(/** @type {FileTest} */ (test));
      // A file is not to time out while its process is held back.
      const set = (/** @type {number | null} */ limit) => (plan.timeout = limit ?? undefined);
      Object.defineProperty(test, "timeout", { get: () => null, set, configurable: true });
    },
  }).enable();

  /** @type {Promise<Map<string, Recording>> | undefined} */
  let recordings;
  const lead = async () => {
    // All files are queued in the turn in which the first is started.
    await new Promise(setImmediate);
    finder.disable();
    plan.files = files.map((file) => file.name);
    return conclude(plan);
  };
  process.once("beforeExit", () => (recordings ??= lead()));

  const prototype = /** @type {any} */ (ChildProcess.prototype);
  const spawn = prototype.spawn;
  prototype.spawn = function (/** @type {{args: string[], envPairs: string[]}} */ options) {
    const { args, envPairs } = options;
    const file = files.find(({ name }) => name === args.at(-1));
    if (!file || !envPairs.includes("NODE_TEST_CONTEXT=child-v8")) return spawn.call(this, options);
    // Node 24 turns the variable NODE_OPTIONS into flags, and testrig's preload with it.
    plan.flags = args.slice(1, -1).filter((flag) => !flag.includes(__dirname));
    plan.numbersWorkers = envPairs.some((pair) => pair.startsWith("NODE_TEST_WORKER_ID="));
    Object.assign(this, { stdout: new PassThrough(), stderr: new PassThrough() });
    (recordings ??= lead()).then((all) => replay(this, file, all.get(link.idOf(resolve(file.name)))));
  };
}

/**
 * Waits for the workers, and gives what they have recorded of each file.
 * @param {Plan} plan
 */
async function conclude(plan) {
  const path = join(link.settings.plugin, "node-plan.json");
  writeFileSync(path, JSON.stringify(plan));
  const { records, failures } = await leadAndMeasure(path);
  /** @type {Map<string, Recording>} */
  const recordings = new Map(records);
  for (const [id, error] of failures) {
    recordings.set(id, { stdout: "", stderr: error, code: 1, signal: null, failed: true });
  }
  const failed = [...recordings.values()].some((recording) => recording.failed);
  link.say({ expected: Number(failed) });
  // Node overlooks some crashes, and its 0 would excuse them.
  if (failed) process.exitCode = 1;
  printOnlyCoverage();
  return recordings;
}

/** testrig prints the results, so what a reporter prints is cut down to its coverage. */
function printOnlyCoverage() {
  let printed = "";
  process.stdout.write = (/** @type {unknown} */ text) => Boolean((printed += text));
  process.on("exit", () => {
    const remarks = printed.split("\n").filter((line) => /^[#ℹ] /.test(line));
    const start = remarks.findLastIndex((line) => line.endsWith("start of coverage report"));
    const lines = (start < 0 ? [] : remarks.slice(start + 1)).map((line) => line.slice(2)).filter((line) => line !== "end of coverage report");
    const gate = remarks.map((line) => /^. Error: (.* coverage does not meet .*?)\.?$/.exec(line)?.[1]).find(Boolean);
    if (gate) link.say({ fault: gate });
    writeFileSync(process.stdout.fd, lines.map((line) => `${line}\n`).join(""));
  });
}

/**
 * @param {ChildProcess & {stdout: PassThrough, stderr: PassThrough}} child
 * @param {FileTest} file
 * @param {Recording | undefined} recording
 */
function replay(child, file, recording) {
  if (!recording) file.skip("not run");
  child.stderr.end(recording?.stderr);
  child.stdout.end(Buffer.from(recording?.stdout ?? "", "base64"));
  setImmediate(() => child.emit("exit", recording ? recording.code : 0, recording?.signal ?? null));
}
