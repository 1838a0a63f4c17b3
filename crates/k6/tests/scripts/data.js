import { SharedArray } from "k6/data";
import { fact, refusal } from "./lib/fact.js";

const users = new SharedArray("users", () => {
  if (__VU !== 0) console.log("built twice");
  return [{ name: "ann", home: { town: "Ely" } }, { name: "bo" }, 3, "four", null, [5]];
});
const copy = new SharedArray("copy", () => users);
const none = new SharedArray("none", () => []);

if (__VU === 1) {
  fact("the same name", () => new SharedArray("users", () => []).length);
  fact("no name", () => new SharedArray("", () => []));
  fact("no function", () => new SharedArray("a", []));
  fact("no array", () => new SharedArray("b", () => ({})));
  fact("async", () => new SharedArray("c", async () => []));
}

export default function () {
  fact("all", () => users);
  fact("lengths", () => [users.length, copy.length, none.length]);
  fact("elements", () => [users[0].home.town, users[3], users["2"], users[6], users[-1], users[1.5], none[0]]);
  fact("is an array", () => [Array.isArray(users), users instanceof Array, 5 in users, 6 in users]);
  fact("frozen", () => [Object.isFrozen(users[0]), Object.isFrozen(users[0].home), users[0] === users[0]]);
  fact("keys", () => Object.keys(users));
  fact("for of", () => {
    const kinds = [];
    for (const user of users) kinds.push(typeof user);
    return kinds;
  });
  fact("spread", () => [...users].length);
  fact("map", () => users.map((user) => user?.name));
  fact("filter", () => users.filter(Array.isArray));
  fact("find", () => [users.find((user) => user.name === "bo"), users.indexOf(3), users.includes("four")]);
  fact("slice", () => users.slice(2, 4).concat(none, users.at(-1)));
  fact("set", () => (users[0] = 1));
  fact("push", () => users.push(1));
  fact("shorten", () => (users.length = 0));
  fact("delete", () => delete users[0]);
  refusal("change an element", () => (users[0].name = "cy"));
  fact("make late", () => new SharedArray("late", () => []));
}
