import { Counter, Gauge, Rate, Trend } from "k6/metrics";
import { fact, refusal } from "./lib/fact.js";

const metrics = [new Counter("sold"), new Gauge("stock"), new Rate("happy"), new Trend("wait", true)];
const [sold] = metrics;

if (__VU === 1) {
  for (const name of ["a", "a b", "1st", "é", "_ok", "x".repeat(129), "x".repeat(130)]) {
    refusal(`name of ${name.length} that begins with ${name.slice(0, 3)}`, () => new Counter(name));
  }
  fact("no name", () => new Counter());
  fact("again", () => new Counter("sold"));
  fact("another kind", () => new Trend("sold"));
  fact("another unit", () => new Trend("wait"));
  fact("one of k6's", () => new Trend("http_reqs"));
  fact("add in init", () => sold.add(1));
}

export default function () {
  fact("add", () => metrics.map((metric) => [metric.name, metric.add(2, { shop: "north" })]));
  for (const value of [true, false, "3", "", [2], 0.5, "many", null, undefined, NaN, {}]) {
    fact(`add ${JSON.stringify(value)}`, () => sold.add(value));
  }
  fact("add nothing", () => sold.add());
  fact("a bad tag", () => sold.add(1, { shop: null }));
  fact("no tags", () => [sold.add(1, null), sold.add(1, undefined)]);
  const { add } = sold;
  fact("add alone", () => add(1));
  refusal("rename", () => (sold.name = "bought"));
  fact("declare late", () => new Counter("late"));
}
