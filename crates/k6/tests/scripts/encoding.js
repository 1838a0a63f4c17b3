import encoding, { b64decode, b64encode } from "k6/encoding";
import { fact, refusal } from "./lib/fact.js";

const bytes = (buffer) => `${buffer.constructor.name} ${new Uint8Array(buffer).join()}`;

export default function () {
  fact("names", () => Object.keys(encoding).sort());
  for (const kind of [undefined, "std", "rawstd", "url", "rawurl", "other"]) {
    const text = b64encode("é?>~ÿ?ab", kind);
    fact(`in ${kind}`, () => [text, b64decode(text, kind, "s"), bytes(b64decode(text, kind)), bytes(b64decode(text, kind, "b"))]);
  }
  const buffer = new Uint8Array([1, 2, 255, 254]).buffer;
  const inputs = { buffer, view: new Uint8Array(buffer, 1, 2), empty: "" };
  for (const [name, input] of Object.entries(inputs)) fact(`encode ${name}`, () => b64encode(input));
  const others = { number: 1, list: [1, 2], object: {}, null: null, undefined, words: new Uint16Array(1), dataView: new DataView(buffer) };
  for (const [name, input] of Object.entries(others)) refusal(`encode ${name}`, () => b64encode(input));
  for (const [text, kind] of [["", "std"], ["YQ", "std"], ["YQ=", "std"], ["YQ==", "rawstd"], ["YR==", "std"], ["YW\r\nJj\n", "std"], ["YW Jj", "std"], ["a-b_", "std"], ["a+b/", "url"], ["YWJjZ", "rawstd"], ["YWJjZ", "std"], ["YQ==YQ==", "std"], ["/w==", "std"], [undefined, "std"], [1234, "std"]]) {
    fact(`decode ${JSON.stringify(text)} in ${kind}`, () => escape(b64decode(text, kind, "s")));
  }
}
