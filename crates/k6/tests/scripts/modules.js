import { check, Missing } from "k6";
import * as everything from "./lib/plain.js";
import plain, { count, /* not there */ absent as renamed } from "./lib/plain.js";
import callable from "./lib/callable.js";
import compiled from "./lib/compiled.js";
import { first } from "./lib/first.js";
import { count as passedOn, own, requireHere } from "./lib/inner/reader.js";
import { fact, refusal } from "./lib/fact.js";

const files = [open("./lib/note.txt"), own, open(import.meta.resolve("./lib/inner/note.txt"))];
const bytes = open("lib/note.txt", "b");
const required = [require("./lib/plain.js"), requireHere("../plain.js"), require("./lib/first.js"), require("k6")];

if (__VU === 1) {
  fact("open nothing", () => open(""));
  fact("require nothing", () => require(""));
  refusal("open a missing file", () => open("./lib/missing.txt"));
  refusal("require a missing file", () => require("./lib/missing.js"));
}

export default async function () {
  fact("a name that k6 lacks", () => Missing ?? "nothing");
  fact("CommonJS", () => [plain.count, count, renamed, everything.count, passedOn]);
  fact("inside CommonJS", () => plain.inside);
  fact("a function as the exports", () => callable());
  fact("a default among the exports", () => compiled);
  fact("modules that import each other", () => first());
  fact("require", () => [required[0] === plain, required[1] === plain, required[2].first === first, typeof required[3].check, typeof check]);
  fact("files", () => files);
  fact("bytes", () => [bytes instanceof ArrayBuffer, new Uint8Array(bytes)[0], bytes.byteLength]);
  fact("resolve", () => /^file:\/\/.*\/lib\/note.txt$/.test(import.meta.resolve("./lib/inner/../note.txt")));
  refusal("open late", () => open("./lib/note.txt"));
  refusal("require late", () => require("k6"));
}
