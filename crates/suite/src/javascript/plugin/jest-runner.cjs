// jest hands this runner all test files, after the global setup.
const { settings } = require("./link.cjs");
const role = settings.is_controller ? require("./jest-controller.cjs") : require("./jest-worker.cjs");

module.exports = class Runner {
  supportsEventEmitters = true;
  /** The same, for jest 27. */
  __PRIVATE_UNSTABLE_API_supportsEventEmitters__ = true;
  /** @type {Map<string, (event: unknown[]) => unknown>} */
  listeners = new Map();

  /**
   * @param {object} globalConfig
   * @param {object} context
   */
  constructor(globalConfig, context) {
    this.globalConfig = globalConfig;
    this.context = context;
  }

  /**
   * @param {string} name
   * @param {(event: unknown[]) => unknown} listener
   */
  on(name, listener) {
    this.listeners.set(name, listener);
    return () => this.listeners.delete(name);
  }

  /**
   * @param {import("./jest.cjs").TestFile[]} files
   * @param {object} watcher
   */
  runTests(files, watcher) {
    const emit = (/** @type {string} */ name, /** @type {unknown[]} */ ...event) => this.listeners.get(name)?.(event);
    const scheduler = { globalConfig: this.globalConfig, context: this.context, watcher, emit };
    return role.run(files, scheduler);
  }
};
