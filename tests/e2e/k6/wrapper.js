// Runs a script with its own functions and thresholds, but with one user and a fixed count.
import { restoreConsole } from "./prelude.js";
import * as own from "./script.js";

restoreConsole();
const { scenarios, ...rest } = own.options ?? {};
export const options = { ...rest, stages: null, duration: null, vus: 1, iterations: rest.iterations ?? 1 };
export const setup = own.setup ?? (() => {});
export const teardown = own.teardown ?? (() => {});

const functions = new Set(Object.values(scenarios ?? { one: {} }).map((one) => one.exec ?? "default"));
export default function (data) {
  return [...functions].map((name) => own[name](data)).pop();
}

export const handleSummary = (data) => ({ ...own.handleSummary?.(data), stdout: "", "compared.json": JSON.stringify(data) });
