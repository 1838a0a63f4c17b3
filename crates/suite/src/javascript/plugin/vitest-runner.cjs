// The part that runs beside the tests, in a process or thread of vitest's pool. vitest sends its
// updates in batches, which a crash or a hang would lose, so each test is announced before it begins.
const { distinct, isChosen, isSelected } = require("./cases.cjs");

/** @typedef {{id: string, skip: string[], only: string[], filters: import("./cases.cjs").Filters, poolId: number}} Order */

/** The id of the updates that are for testrig, and the key of what testrig provides. */
const KEY = "__testrig__";

/**
 * The id of each suite and test in a file.
 * @param {any} file
 * @param {string} fileId
 * @returns {Map<any, string>}
 */
function idsOf(file, fileId) {
  const [ids, fit] = [new Map(), distinct()];
  const gather = (/** @type {any} */ suite, /** @type {string} */ prefix) => {
    for (const task of suite.tasks) {
      const name = `${prefix}::${task.name}`;
      ids.set(task, task.tasks ? name : fit(name));
      if (task.tasks) gather(task, name);
    }
  };
  gather(file, fileId);
  return ids;
}

/**
 * @param {any} Runner the project's runner, or vitest's own
 * @param {() => Order} currentOrder
 */
function extend(Runner, currentOrder) {
  return class extends Runner {
    /** @type {Set<any>} The tests that have begun, and of whose end nothing has been said. */
    #open = new Set();

    /** @param {any} config */
    constructor(config) {
      super(config);
      process.env.VITEST_POOL_ID = String(currentOrder().poolId);
    }

    /**
     * @param {object} message
     * @param {any} [test]
     */
    #tell(message, test) {
      return this.onTaskUpdate([...(test ? [[test.id, test.result, test.meta]] : []), [KEY, undefined, message]], []);
    }

    /** @param {any} test */
    #end(test) {
      // The next test's announcement comes after this, and is waited for.
      if (this.#open.delete(test)) this.#tell({ ended: test.id }, test).catch(() => {});
    }

    #watchSnapshotFiles() {
      const environment = this.config.snapshotOptions.snapshotEnvironment;
      for (const name of ["saveSnapshotFile", "removeSnapshotFile"]) {
        const own = (environment[`${KEY}${name}`] ??= environment[name]);
        environment[name] = async (/** @type {string} */ file, /** @type {unknown[]} */ ...rest) => {
          await own.call(environment, file, ...rest);
          await this.#tell({ wrote: file });
        };
      }
    }

    /** @param {any[]} files */
    async onBeforeRunFiles(files) {
      const { id, skip, only, filters } = currentOrder();
      // A suite comes after its tests, so that it is left out, with its hooks, if they all are.
      const left = new Set();
      for (const [task, taskId] of files.flatMap((file) => [...idsOf(file, id)].reverse())) {
        const isUnwanted = skip.includes(taskId) || !isSelected(only, id, taskId) || !isChosen(filters, taskId);
        const hasNoWork = task.tasks?.length > 0 && task.tasks.every((/** @type {any} */ child) => left.has(child));
        if (task.tasks?.length ? hasNoWork : isUnwanted) left.add(Object.assign(task, { mode: "skip" }));
      }
      this.#watchSnapshotFiles();
      await super.onBeforeRunFiles?.(files);
    }

    /** @param {any} test */
    async onBeforeRunTask(test) {
      await super.onBeforeRunTask?.(test);
      // A test that skips itself may get no `onAfterRunTask`.
      for (const other of this.#open) if (other.result?.state === "skip") this.#end(other);
      if (test.mode !== "run" && test.mode !== "queued") return;
      this.#open.add(test);
      await this.#tell({ began: test.id });
    }

    /** @param {any} test */
    async onAfterRunTask(test) {
      await super.onAfterRunTask?.(test);
      this.#end(test);
    }
  };
}

module.exports = { KEY, extend, idsOf };
