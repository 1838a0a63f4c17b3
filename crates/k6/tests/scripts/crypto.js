import crypto from "k6/crypto";
import { fact, refusal } from "./lib/fact.js";

const HASHES = ["md4", "md5", "sha1", "sha256", "sha384", "sha512", "sha512_224", "sha512_256", "ripemd160"];
const shown = (value) => (typeof value === "string" ? value : `${value.constructor.name} ${new Uint8Array(value).join()}`);

export default function () {
  fact("names", () => Object.keys(crypto).sort());
  for (const name of HASHES) {
    fact(name, () => crypto[name]("héllo", "hex"));
    fact(`keyed ${name}`, () => [crypto.hmac(name, "key", "héllo", "hex"), crypto.hmac(name, "long key".repeat(20), "", "base64")]);
    fact(`${name} in parts`, () => [crypto.createHash(name), crypto.createHMAC(name, "key")].map((hasher) => {
      hasher.update("hé");
      const early = hasher.digest("hex");
      hasher.update(new Uint8Array([108, 108, 111]).buffer);
      return [early, hasher.digest("hex")];
    }));
  }
  for (const encoding of ["hex", "base64", "base64url", "base64rawurl", "binary", "other", undefined]) {
    fact(`as ${encoding}`, () => shown(crypto.sha1("b?", encoding)));
    fact(`hmac as ${encoding}`, () => shown(crypto.hmac("md5", "k", "a", encoding)));
    fact(`digest as ${encoding}`, () => shown(crypto.createHash("md5").digest(encoding)));
  }
  const buffer = new Uint8Array([0, 255, 7]).buffer;
  fact("buffers", () => [crypto.md5(buffer, "hex"), crypto.md5(new Uint8Array(buffer, 1), "hex"), crypto.hmac("md5", buffer, buffer, "hex")]);
  fact("hexEncode", () => [crypto.hexEncode("é"), crypto.hexEncode(buffer), crypto.hexEncode(new Uint8Array(buffer))]);
  fact("update gives", () => typeof crypto.createHash("md5").update("a"));
  fact("an unknown hmac", () => crypto.hmac("sha3", "k", "a", "hex"));
  fact("an unknown HMAC", () => crypto.createHMAC("SHA256", "k"));
  refusal("a number", () => crypto.md5(1, "hex"));
  refusal("no key", () => crypto.hmac("md5", undefined, "a", "hex"));
  fact("randomBytes", () => [crypto.randomBytes(3).constructor.name, crypto.randomBytes("5").byteLength, shown(crypto.randomBytes(16)) === shown(crypto.randomBytes(16))]);
  for (const size of [0, -1, undefined]) fact(`randomBytes of ${size}`, () => crypto.randomBytes(size));
}
