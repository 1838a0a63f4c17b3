import timers, { setTimeout as imported } from "k6/timers";
import { sleep } from "k6";
import { fact } from "./lib/fact.js";

export const options = { iterations: 2 };

const after = (milliseconds, value) => new Promise((resolve) => setTimeout(resolve, milliseconds, value));
const awaited = await after(1, "at the top level");

export async function setup() {
  return await after(1, "from setup");
}

export default async function (data) {
  console.log("iteration", __ITER, awaited, data);
  if (__ITER > 0) return;

  fact("exports", () => [Object.keys(timers).sort(), imported === setTimeout]);
  fact("no callback", () => setTimeout());
  fact("clear nothing", () => [clearTimeout(99), clearInterval()]);

  setTimeout((...given) => {
    console.log("first timer", given);
    Promise.resolve().then(() => console.log("its job"));
  }, 0, "a", "b");
  setTimeout(() => console.log("second timer"), -5);
  clearTimeout(setTimeout(() => console.log("cleared"), 0));
  Promise.resolve().then(() => console.log("job"));
  sleep(0.005);
  console.log("sleep runs none of them");
  await after(1);

  await new Promise((resolve) => {
    let ticks = 0;
    const id = setInterval(() => {
      console.log("tick", ++ticks);
      if (ticks < 3) return;
      clearInterval(id);
      resolve();
    }, 1);
  });
  console.log(await Promise.all([after(2, 1), after(1, 2)]));
  console.log(await Promise.reject(new Error("handled")).catch((error) => error.message));
  setTimeout(() => console.log("the iteration waits for its timers"), 5);
}
