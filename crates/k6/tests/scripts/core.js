import k6, { check, fail, group, randomSeed, sleep } from "k6";
import exec from "k6/execution";
import { fact, refusal } from "./lib/fact.js";

export const options = { iterations: 2 };

if (__VU === 1) {
  fact("check in init", () => check(1, { one: true }));
  fact("group in init", () => group("early", () => 1));
  fact("sleep in init", () => sleep(0.001));
  fact("__ITER in init", () => typeof __ITER);
}
__ENV.FROM_INIT = "gone when the scenario begins";

export function setup() {
  fact("setup", () => [__VU, typeof __ITER, check(1, { "in setup": true })]);
  return { list: [1, undefined, "two"] };
}

export function teardown(data) {
  fact("teardown", () => [__VU, data]);
}

export default function (data) {
  fact("iteration", () => [__VU, __ITER, __ENV.FROM_INIT, data.list, data.seen]);
  data.seen = true;
  if (__ITER > 0) return;

  fact("exports", () => Object.keys(k6).sort());
  fact("global", () => global === globalThis);
  const sniffed = "window self document navigator performance atob btoa fetch URL TextEncoder WeakRef Atomics Intl process Buffer queueMicrotask structuredClone";
  fact("absent globals", () => sniffed.split(" ").filter((name) => name in globalThis));

  fact("check holds", () => check(3, { odd: (n) => n % 2, given: "yes" }));
  fact("check goes on", () => check(3, { even: (n) => n % 2 === 0, next: () => console.log("asked") }));
  fact("check of nothing", () => check(3, {}));
  fact("check of a list", () => check(3, [() => 1, 0]));
  fact("check with tags", () => check(3, { tagged: true }, { kind: "a", count: 2, on: true }));
  fact("check with a bad tag", () => check(3, { tagged: true }, { kind: {} }));
  fact("check without checks", () => check(3));
  fact("check of null", () => check(3, null));
  fact("check with ::", () => check(3, { "a::b": true }));
  fact("check that throws", () => check(3, { first: () => fail("inside"), second: () => console.log("not asked") }));
  refusal("async check", () => check(3, { late: async () => true }));

  fact("group returns", () => group("outer", () => 7));
  fact("group path", () => group("outer", () => group(5, () => exec.vu.tags.group)));
  fact("group without a name", () => [group("", () => exec.vu.tags.group), group("a", () => group("", () => exec.vu.tags.group))]);
  fact("group that throws", () => group("outer", () => fail("inside")));
  fact("group afterwards", () => [exec.vu.tags.group]);
  fact("group with ::", () => group("a::b", () => 1));
  fact("group without a body", () => group("empty"));
  refusal("async group", () => group("late", async () => 1));

  fact("fail without words", () => fail());
  fact("fail is an error", () => {
    try {
      return fail("why");
    } catch (error) {
      return [error instanceof Error, error.message, error.stack.split("\n")[0]];
    }
  });
  fact("odd sleeps", () => [sleep(), sleep(-1), sleep("0.001"), sleep("soon")]);
  const draw = (seed) => {
    randomSeed(seed);
    return Math.random();
  };
  fact("seeds", () => [draw(1) === draw(1), draw(1) === draw(2), draw(3) < 1]);
  fact("source of a function", () => ((n) => n + 1).toString());
}
