// What tests have left running may still fail, so a process waits until its event loop is empty, as it
// does without testrig. But what closes a server or an interval may have run in another process. So
// whatever cannot end by itself is unreferenced: it goes on, and no longer keeps the process alive.
const { executionAsyncResource } = require("node:async_hooks");
const { ChildProcess } = require("node:child_process");
const channels = require("node:diagnostics_channel");
const { clearTimeout, setInterval, setTimeout } = require("node:timers");
const link = require("./link.cjs");

/** An interval or an idle socket has so long to show an error. */
const GRACE_MS = 2000;
const PAUSE_MS = 100;
/** The timers are sorted out whenever there are so many more. */
const TIMERS_A_SWEEP = 10_000;

/** @type {WeakRef<any>[]} */
let timers = [];
/** @type {WeakMap<object, string>} The file whose loading has started a timer or a handle. */
const owners = new WeakMap();
/** @type {string | undefined} */
let loading;
/** @type {Map<object, object>} The socket of each `fetch` that is under way. */
const fetches = new Map();

/** @returns {any[]} */
const handles = () => /** @type {any} */ (process)._getActiveHandles();

function sweep() {
  timers = timers.filter((timer) => timer.deref()?._destroyed === false);
  return timers.flatMap((timer) => timer.deref() ?? []);
}

/** Node has no list of its timers, but each sets `_repeat` as it is made. Any that is missed here is waited for. */
function watch() {
  const sample = setTimeout(() => {});
  clearTimeout(sample);
  let count = 0;
  Object.defineProperty(Object.getPrototypeOf(sample), "_repeat", {
    set(value) {
      Object.defineProperty(this, "_repeat", { value, writable: true, enumerable: true, configurable: true });
      const owner = loading ?? owners.get(executionAsyncResource());
      if (owner) owners.set(this, owner);
      if (++count % TIMERS_A_SWEEP === 0) sweep();
      if (owner || value) timers.push(new WeakRef(this));
    },
  });
  channels.subscribe("undici:client:sendHeaders", (/** @type {any} */ { request, socket }) => fetches.set(request, socket));
  for (const end of ["trailers", "error"]) channels.subscribe(`undici:request:${end}`, (/** @type {any} */ { request }) => fetches.delete(request));
}

/**
 * Takes note of what a file starts as it is loaded.
 * @param {string} file
 * @param {() => Promise<void>} load
 */
async function attribute(file, load) {
  const before = new Set(handles());
  loading = file;
  await load().finally(() => (loading = undefined));
  for (const handle of handles()) if (!before.has(handle)) owners.set(handle, file);
}

/**
 * Lets the process end once nothing is pending. If that takes as long as a test may, its last test has failed.
 * @param {string} advice how to do without the wait
 * @param {(file: string) => boolean} [hasRun] What another file has started is left to the process that runs it.
 */
function wait(advice, hasRun = () => true) {
  const deadline = process.uptime() + Math.max(link.settings.seconds - 2, link.settings.seconds / 2);
  const isOthers = (/** @type {object} */ one) => owners.has(one) && !hasRun(String(owners.get(one)));
  const release = () => {
    const fetching = new Set(fetches.values());
    const isPending = (/** @type {any} */ handle) => handle instanceof ChildProcess || fetching.has(handle) || (handle._httpMessage && !handle.server);
    for (const handle of handles()) if (isOthers(handle) || !isPending(handle)) handle.unref?.();
    for (const timer of sweep()) if (isOthers(timer) || timer._repeat) timer.unref();
    if (process.uptime() < deadline) return;
    const kinds = [...new Set(process.getActiveResourcesInfo())].join(", ");
    if (!kinds) return;
    link.say({ late: { outcome: "failed", message: `after this test and timeouts.test, its process still had work to do (${kinds}); end that, or use ${advice}` } });
    process.exit(0);
  };
  setTimeout(() => setInterval(release, PAUSE_MS).unref(), GRACE_MS).unref();
}

module.exports = { attribute, wait, watch };
