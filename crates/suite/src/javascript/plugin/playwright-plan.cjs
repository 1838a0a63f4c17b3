// Divides Playwright's tests into those that testrig lists. What Playwright keeps together is one
// listed test with cases: a file, unless it is parallel, and a serial group.

const link = require("./link.cjs");

/**
 * @typedef {object} Listed
 * @property {string} id
 * @property {string} [group]
 * @property {Record<string, string>} cases The id of each case, by Playwright's id of it.
 * @property {object[]} [verdicts] Those of all its cases, if they are known and no worker is to run it.
 */
/**
 * What the controller tells the workers.
 * @typedef {object} Plan
 * @property {Listed[]} tests
 * @property {object} [started]
 * @property {[string, object][]} [variables] For each project, those that its dependencies have set.
 * @property {number} [deadline] When `globalTimeout` is over.
 */

/**
 * The suites around a test, from the outermost on.
 * @param {any} test
 * @returns {any[]}
 */
const suitesAround = (test) => (test.parent ? [...suitesAround(test.parent), test.parent] : []);

/** @param {any} test */
const isSerial = (test) => suitesAround(test).some((suite) => suite._parallelMode === "serial");

/**
 * The suite that a test must stay with, or the test itself.
 * @param {any} test
 */
function unitOf(test) {
  const suites = suitesAround(test);
  const withMode = (/** @type {string[]} */ ...modes) => suites.find((suite) => modes.includes(suite._parallelMode));
  if (link.settings.splits) return withMode("serial") ?? test;
  const file = suites.find((suite) => suite._type === "file");
  if (!withMode("parallel")) return file;
  // On its own, each test would repeat these hooks.
  const hasHooks = suites.some((suite) => suite._hooks.some((/** @type {{type: string}} */ hook) => hook.type.endsWith("All")));
  return withMode("serial", "default") ?? (hasHooks ? file : test);
}

/**
 * The id of a suite around a test, or of the test itself.
 * @param {any} test
 */
function idOf(test, part = test) {
  const { name } = test.parent.project();
  return [link.idOf(test._requireFile) + (name && `[${name}]`), ...part.titlePath().slice(3).filter(Boolean)].join("::");
}

/**
 * @param {any} rootSuite
 * @param {Set<any>} leftOut Projects.
 * @returns {{tests: Listed[], need?: string}} `need` is what allows only one slot.
 */
function divide(rootSuite, leftOut) {
  /** @type {Map<string, Listed>} */
  const listed = new Map();
  const distinct = link.distinct();
  let need;
  for (const projectSuite of rootSuite.suites.filter((/** @type {any} */ suite) => !leftOut.has(suite._fullProject))) {
    const { name, workers } = projectSuite._fullProject.project;
    for (const test of projectSuite.allTests()) {
      const [unit, caseId] = [unitOf(test), distinct(idOf(test))];
      const id = unit === test ? caseId : idOf(test, unit);
      if (!link.isWanted(id, caseId)) continue;
      /** @type {Listed} */
      const entry = listed.get(id) ?? { id, cases: {}, group: workers && `${name}, worker ${listed.size % workers}` };
      entry.cases[test.id] = caseId;
      listed.set(id, entry);
      if (test._locks?.length > 0) entry.group = "tests with locks";
      if (test._locks?.length > 0 && workers) need = "a lock in a project that limits its workers";
    }
  }
  return { tests: [...listed.values()], need };
}

module.exports = { divide, idOf, isSerial };
