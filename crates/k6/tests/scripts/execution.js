import exec, { vu } from "k6/execution";
import { fact, refusal } from "./lib/fact.js";

export const options = { iterations: 2 };

const sorted = (object) => Object.entries(object).sort();

if (__VU === 1) {
  fact("vu in init", () => exec.vu.idInTest);
  fact("scenario in init", () => exec.scenario.name);
  fact("instance in init", () => exec.instance.vusActive);
  fact("options in init", () => exec.test.options);
}

export function setup() {
  fact("setup", () => [vu.idInTest, vu.idInInstance, vu.iterationInScenario, sorted(vu.tags)]);
  fact("scenario in setup", () => exec.scenario.name);
}

export function teardown() {
  fact("teardown", () => sorted(vu.tags));
}

export default function () {
  const { instance, scenario } = exec;
  fact("vu", () => [vu.idInTest, vu.idInInstance, vu.iterationInInstance, vu.iterationInScenario]);
  fact("scenario", () => [scenario.name, scenario.iterationInTest, scenario.iterationInInstance]);
  fact("instance", () => [instance.iterationsCompleted, instance.iterationsInterrupted, instance.vusActive, instance.vusInitialized]);
  fact("tags", () => sorted(vu.tags));
  if (__ITER > 0) return;

  for (const part of Object.keys(exec).sort()) {
    const kinds = sorted(exec[part]).filter(([name]) => name !== "options");
    fact(part, () => kinds.map(([name, value]) => `${name}: ${typeof value}`));
  }
  vu.tags.count = 1;
  vu.metrics.tags.flag = true;
  vu.tags.gone = "soon";
  delete vu.tags.gone;
  vu.metrics.metadata.trace = 2;
  fact("read", () => [vu.metrics.tags.count, vu.tags.flag, vu.tags.gone, "flag" in vu.tags, vu.metrics.metadata]);
  fact("a bad tag", () => (vu.tags.list = []));
  refusal("renumber", () => (vu.idInTest = 9));
}
