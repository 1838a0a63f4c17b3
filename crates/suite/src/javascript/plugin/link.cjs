// The talk with testrig. A worker has the socket itself, and the controller talks through launch.cjs.
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const readline = require("node:readline");
const cases = require("./cases.cjs");
const evidence = require("./evidence.cjs");
const { slashed } = require("./paths.cjs");

/** @typedef {{id: string, counts: boolean, skip: string[]}} OrderedTest */
/** @typedef {{isWhole: boolean, records: Map<string, any>, failures: Map<string, string>}} Conclusion */

const ORDERS = 3;
const ANSWERS = process.platform === "win32" ? 4 : ORDERS;
const given = JSON.parse(process.env.TESTRIG_PLUGIN ?? "{}");
const settings = { ...given, shared: given.shared?.own, only: /** @type {string[]} */ ([]), filters: /** @type {cases.Filters} */ ({ filter: [], exclude: [] }) };
/** @type {{node: string, execArgv: string[], argv: string[], folder: string}} */
const invocation = given.shared?.invocation ?? {
  node: process.execPath,
  execArgv: [...process.execArgv],
  argv: process.argv.slice(1),
  folder: process.cwd(),
};
invocation.folder = process.cwd();
let isWhole = true;
let isForgiven = false;
let expected = 0;

/** Keeps the link from the framework's children, and has the launcher told how the controller ends. */
function open() {
  delete process.env.TESTRIG_PLUGIN;
  const { only, ...filters } = JSON.parse(fs.readFileSync(given.choice, "utf8"));
  Object.assign(settings, { only, filters });
  if (!settings.is_controller) return void evidence.open(settings);
  // Frameworks set their exit code in listeners, so this must come after all of those.
  const emit = process.emit;
  process.emit = /** @type {any} */ (
    (/** @type {unknown[]} */ ...event) => {
      const result = Reflect.apply(emit, process, event);
      if (event[0] === "exit") {
        // A gate that has seen only this agent's part of the suite must not keep later steps from running.
        if (!isWhole) process.exitCode = expected;
        // Nor must tests that are in quarantine. What else fails the run has been said as a fault.
        if (isForgiven && process.exitCode === expected) {
          process.exitCode = 0;
          say({ expected: 0 });
        }
        say({ exit: Number(process.exitCode ?? 0) });
      }
      return result;
    }
  );
}

/**
 * The message is out when this returns, so that it survives a crash or a hang.
 * @param {Record<string, any>} message
 */
function say(message) {
  // testrig reads no text with half of a surrogate pair.
  const mended = (/** @type {string} */ _key, /** @type {unknown} */ value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
  const line = `${JSON.stringify(message, mended)}\n`;
  expected = message.expected ?? expected;
  if (settings.is_controller) fs.appendFileSync(path.join(settings.launcher.folder, "messages"), line);
  else evidence.writeWhole(ANSWERS, line);
}

/**
 * @param {string} why
 * @returns {never}
 */
function refuse(why) {
  say({ fault: why });
  process.exit(1);
}

/**
 * Fails the run from any agent's controller, whether or not that is the one to conclude.
 * @param {string} why
 */
function fail(why) {
  say({ fault: why });
  if (!isWhole) evidence.write(settings, "fault", why, null);
}

/**
 * Follows a worker's orders, up to `finish`.
 * @param {object} worker
 * @param {object} worker.started
 * @param {() => object | Promise<object>} worker.list
 * @param {(test: OrderedTest) => Promise<boolean | void>} worker.run returns whether the process should be replaced
 */
async function serve({ started, list, run }) {
  const socket = new net.Socket({ fd: ORDERS, writable: false, allowHalfOpen: true });
  say({ started });
  for await (const line of readline.createInterface({ input: socket })) {
    const order = JSON.parse(line);
    if ("finish" in order) break;
    if ("list" in order) say({ listed: await list() });
    if (!("run_all" in order)) continue;
    for (const test of order.run_all.tests) {
      evidence.write(settings, "is_sound", test.id, false);
      say({ began: test.id });
      const retires = await run(test);
      evidence.write(settings, "is_sound", test.id, test.skip.length === 0);
      if (retires) {
        say({ retire: null });
        break;
      }
    }
    say({ idle: null });
  }
  socket.unref();
}

/**
 * Lets the workers start, and waits until all tests have run.
 * @param {unknown} [own] the workers' `settings.shared`
 * @returns {Promise<Conclusion>}
 */
async function lead(own) {
  const socket = net.connect(settings.launcher.socket);
  socket.write(`${JSON.stringify({ variables: process.env, shared: { invocation, own } })}\n`);
  for await (const line of readline.createInterface({ input: socket })) {
    const { conclude } = JSON.parse(line);
    if (!conclude) break;
    socket.destroy();
    [isWhole, isForgiven] = [conclude.is_whole, conclude.is_forgiven];
    const { faults, ...gathered } = evidence.gather(settings, conclude.evidence);
    for (const fault of faults) say({ fault });
    return { isWhole, ...gathered };
  }
  process.exit(1);
}

/**
 * @param {string} id
 * @param {unknown} value
 */
function record(id, value) {
  evidence.write(settings, "record", id, value);
}

/**
 * Has a file that a test has written or removed reach the submitter's project.
 * @param {string} file
 */
function keep(file) {
  const name = slashed(path.relative(fs.realpathSync(settings.root), file));
  if (settings.is_in_place || name.startsWith("../") || path.isAbsolute(name)) return;
  evidence.write(settings, "file", name, fs.existsSync(file) ? fs.readFileSync(file, "base64") : null);
}

/**
 * Gives testrig's `--coverage` the lines of one of istanbul's maps.
 * @param {{files(): string[], fileCoverageFor(file: string): {getLineCoverage(): Record<string, number>}}} map
 */
function writeLcov(map) {
  if (!isWhole) return;
  const records = map.files().map((file) => {
    const lines = Object.entries(map.fileCoverageFor(file).getLineCoverage());
    const name = path.normalize(file).replace(fs.realpathSync(settings.root), () => settings.root);
    return `SF:${name}\n${lines.map(([line, count]) => `DA:${line},${count}\n`).join("")}end_of_record\n`;
  });
  fs.writeFileSync(settings.coverage, records.join(""));
}

/**
 * Runs a file of the plugin in place of this process's program.
 * @param {string} file
 * @returns {never}
 */
function handOver(file) {
  const env = { ...process.env, TESTRIG_PLUGIN: JSON.stringify({ ...given, shared: { ...given.shared, invocation } }) };
  const load = (/** @type {string} */ name) => `require(${JSON.stringify(path.resolve(__dirname, name))})`;
  const words = ["--eval", `process.execArgv = []; ${load("link.cjs")}.open(); ${load(file)}`];
  const stdio = settings.is_controller ? [0, 1, 2] : [...new Set([0, 1, 2, ORDERS, ANSWERS])];
  const { status, signal } = require("node:child_process").spawnSync(process.execPath, words, { env, stdio });
  if (signal) process.kill(process.pid, signal);
  process.exit(status ?? 1);
}

module.exports = {
  distinct: cases.distinct,
  fail,
  handOver,
  idOf: (/** @type {string} */ file) => slashed(path.relative(invocation.folder, file)),
  invocation,
  isChosen: (/** @type {string} */ id) => cases.isChosen(settings.filters, id),
  isForgiven: () => isForgiven,
  isWanted: (/** @type {string} */ test, /** @type {string} */ id) => cases.isSelected(settings.only, test, id),
  keep,
  lead,
  open,
  record,
  refuse,
  say,
  serve,
  settings,
  writeLcov,
};
