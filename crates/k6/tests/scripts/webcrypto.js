import { hexEncode } from "k6/crypto";
import { b64decode } from "k6/encoding";
import { EC_KEY, ECDSA_SIGNATURE, PSS_SIGNATURE, RSA_KEY, RSA_PUBLIC_KEY } from "./lib/keys.js";

const { subtle } = crypto;
const bytes = (text) => Uint8Array.from([...text], (letter) => letter.charCodeAt(0));
const counting = (length) => Uint8Array.from({ length }, (_, at) => at);
const hello = bytes("hello");

function shown(value) {
  if (value instanceof ArrayBuffer) return `<${hexEncode(value)}>`;
  // The console masks what looks like a key, unless it is in hexadecimal.
  if (typeof value === "string" && value.length > 40) return `<${hexEncode(value)}>`;
  if (value?.usages) {
    const { name, hash, length, namedCurve, modulusLength } = value.algorithm;
    return `(${value.type} ${value.extractable} ${value.usages} ${name} ${hash?.name} ${length ?? namedCurve ?? modulusLength})`;
  }
  if (value?.privateKey) return shown([value.privateKey, value.publicKey]);
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  if ("length" in value) return `[${Array.from(value, shown).join(" ")}]`;
  return `{${Object.keys(value).sort().map((key) => `${key}:${shown(value[key])}`).join(" ")}}`;
}

async function fact(name, find) {
  try {
    console.log(name, "=>", shown(await find()));
  } catch (error) {
    console.log(name, "fails with", error.name);
  }
}

async function randomValues() {
  await fact("randomUUID", () => /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID()));
  for (const Kind of [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array, Float32Array, Array]) {
    const array = new Kind(32);
    await fact(`getRandomValues ${Kind.name}`, () => [crypto.getRandomValues(array) === array, array.some((one) => one !== 0)]);
  }
  const whole = new Uint8Array(40);
  await fact("getRandomValues in a part", () => crypto.getRandomValues(whole.subarray(2, 38)) && [whole[0], whole[1], whole[38], whole[39]]);
  await fact("too many random values", () => crypto.getRandomValues(new Uint8Array(65537)));
}

async function digests() {
  for (const name of ["SHA-1", "sha-256", { name: "SHA-384" }, "SHA-512", "MD5"]) await fact(`digest ${shown(name)}`, () => subtle.digest(name, hello));
  const inputs = { buffer: hello.buffer, words: new Uint16Array([1, 2]) };
  for (const [name, input] of Object.entries(inputs)) await fact(`digest of ${name}`, () => subtle.digest("SHA-1", input));
}

async function hmac() {
  for (const hash of ["SHA-1", "SHA-256", "SHA-384", { name: "SHA-512" }]) {
    const key = await subtle.importKey("raw", bytes("secret"), { name: "HMAC", hash }, true, ["sign", "verify"]);
    const signature = await subtle.sign("HMAC", key, hello);
    await fact("HMAC", async () => [key, signature, await subtle.verify({ name: "HMAC" }, key, signature, hello), await subtle.verify("HMAC", key, hello, hello)]);
    await fact("HMAC exported", async () => [await subtle.exportKey("raw", key), await subtle.exportKey("jwk", key)]);
    await fact("HMAC generated", async () => {
      const made = await subtle.generateKey({ name: "HMAC", hash }, true, ["sign"]);
      return [made, (await subtle.exportKey("raw", made)).byteLength];
    });
  }
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  await fact("HMAC of a length", () => subtle.generateKey({ ...algorithm, length: 128 }, false, ["verify"]));
  await fact("HMAC from JWK", async () => subtle.sign("HMAC", await subtle.importKey("jwk", { kty: "oct", k: "c2VjcmV0" }, algorithm, false, ["sign"]), hello));
  const locked = await subtle.importKey("raw", hello, algorithm, false, ["verify"]);
  await fact("a key that is not extractable", () => subtle.exportKey("raw", locked));
  await fact("a key without the usage", () => subtle.sign("HMAC", locked, hello));
  await fact("a key of another algorithm", () => subtle.verify({ name: "ECDSA", hash: "SHA-256" }, locked, hello, hello));
  await fact("an empty key", () => subtle.importKey("raw", new Uint8Array(0), algorithm, false, ["sign"]));
  await fact("a wrong usage", () => subtle.importKey("raw", hello, algorithm, false, ["encrypt"]));
  await fact("no usage", () => subtle.generateKey(algorithm, false, []));
  await fact("no hash", () => subtle.generateKey({ name: "HMAC" }, false, ["sign"]));
  await fact("a wrong format", () => subtle.importKey("spki", hello, algorithm, false, ["sign"]));
  await fact("an unknown algorithm", () => subtle.generateKey({ name: "ROT13" }, false, ["sign"]));
}

async function aes() {
  const usages = ["encrypt", "decrypt"];
  const text = counting(37);
  const modes = [{ name: "AES-CBC", iv: counting(16) }, { name: "AES-CTR", counter: counting(16), length: 64 }, { name: "AES-GCM", iv: counting(12) }, { name: "AES-GCM", iv: counting(12), additionalData: hello, tagLength: 96 }];
  for (const mode of modes) {
    for (const size of [16, 24, 32]) {
      const key = await subtle.importKey("raw", counting(size), mode.name, true, usages);
      await fact(`${mode.name} ${size}`, async () => {
        const sealed = await subtle.encrypt(mode, key, text);
        return [key, sealed, shown(await subtle.decrypt(mode, key, sealed)) === shown(text.buffer), await subtle.exportKey("jwk", key)];
      });
    }
    const key = await subtle.generateKey({ name: mode.name, length: 256 }, true, usages);
    await fact(`${mode.name} generated`, async () => [key, (await subtle.exportKey("raw", key)).byteLength, (await subtle.encrypt(mode, key, counting(16))).byteLength]);
  }
  const keyFor = (name) => subtle.importKey("jwk", { kty: "oct", k: "AAECAwQFBgcICQoLDA0ODw" }, { name }, false, usages);
  await fact("a long GCM iv", async () => subtle.encrypt({ name: "AES-GCM", iv: counting(16) }, await keyFor("AES-GCM"), hello));
  await fact("a wrong GCM tag", async () => subtle.decrypt(modes[2], await keyFor("AES-GCM"), text));
  await fact("a wrong tag length", async () => subtle.encrypt({ ...modes[2], tagLength: 7 }, await keyFor("AES-GCM"), text));
  await fact("a short CBC iv", async () => subtle.encrypt({ name: "AES-CBC", iv: hello }, await keyFor("AES-CBC"), hello));
  await fact("wrong padding", async () => subtle.decrypt(modes[0], await keyFor("AES-CBC"), counting(16)));
  await fact("a short counter", async () => subtle.encrypt({ ...modes[1], counter: hello }, await keyFor("AES-CTR"), hello));
  await fact("a counter at its end", async () => subtle.encrypt({ name: "AES-CTR", counter: counting(16).fill(255, 15), length: 8 }, await keyFor("AES-CTR"), text));
  await fact("a key of another mode", async () => subtle.encrypt(modes[0], await keyFor("AES-GCM"), hello));
  await fact("a wrong key size", () => subtle.importKey("raw", hello, "AES-CBC", false, usages));
  await fact("a wrong length", () => subtle.generateKey({ name: "AES-CBC", length: 100 }, false, usages));
}

/** Signs with a key and checks with its other half, after each has been through each of its formats. */
async function roundTrips(pair, algorithm, signing, publicFormats) {
  const again = async (format, key, usage) => subtle.importKey(format, await subtle.exportKey(format, key), algorithm, true, [usage]);
  for (const [from, to] of publicFormats.map((format) => [format === "jwk" ? format : "pkcs8", format])) {
    await fact(`${signing.name} through ${from} and ${to}`, async () => {
      const [signer, checker] = [await again(from, pair.privateKey, "sign"), await again(to, pair.publicKey, "verify")];
      const signature = await subtle.sign(signing, signer, hello);
      return [signature.byteLength, await subtle.verify(signing, checker, signature, hello), await subtle.verify(signing, checker, signature, bytes("other"))];
    });
  }
}

async function ecdsa() {
  for (const [namedCurve, hash] of [["P-256", "SHA-512"], ["P-384", "SHA-1"], ["P-521", "SHA-256"]]) {
    const algorithm = { name: "ECDSA", namedCurve };
    const pair = await subtle.generateKey(algorithm, true, ["sign", "verify"]);
    await fact(namedCurve, () => pair);
    await roundTrips(pair, algorithm, { name: "ECDSA", hash }, ["raw", "spki", "jwk"]);
  }
  const algorithm = { name: "ECDSA", namedCurve: "P-256" };
  const key = await subtle.importKey("pkcs8", b64decode(EC_KEY), algorithm, true, ["sign"]);
  const { d, ...jwk } = await subtle.exportKey("jwk", key);
  const checker = await subtle.importKey("jwk", jwk, algorithm, true, ["verify"]);
  await fact("EC keys", () => [key, checker, d, jwk]);
  for (const [format, half] of [["pkcs8", key], ["spki", checker], ["raw", checker], ["jwk", checker], ["raw", key], ["pkcs8", checker]]) await fact(`EC ${half.type} as ${format}`, () => subtle.exportKey(format, half));
  await fact("a known ECDSA signature", () => subtle.verify({ name: "ECDSA", hash: "SHA-256" }, checker, b64decode(ECDSA_SIGNATURE), hello));
  await fact("an unknown curve", () => subtle.generateKey({ name: "ECDSA", namedCurve: "P-1" }, true, ["sign"]));
  await fact("a damaged EC key", () => subtle.importKey("pkcs8", hello, algorithm, true, ["sign"]));
}

async function rsa() {
  for (const signing of [{ name: "RSASSA-PKCS1-v1_5" }, { name: "RSA-PSS", saltLength: 20 }]) {
    const algorithm = { name: signing.name, hash: "SHA-256" };
    const pair = await subtle.generateKey({ ...algorithm, modulusLength: 1024, publicExponent: new Uint8Array([1, 0, 1]) }, true, ["sign", "verify"]);
    await fact(signing.name, () => pair);
    await roundTrips(pair, algorithm, signing, ["spki"]);
  }
  for (const hash of ["SHA-1", "SHA-256", "SHA-384", "SHA-512"]) {
    const key = await subtle.importKey("pkcs8", b64decode(RSA_KEY), { name: "RSASSA-PKCS1-v1_5", hash }, true, ["sign"]);
    await fact(`RSA with ${hash}`, () => subtle.sign("RSASSA-PKCS1-v1_5", key, hello));
  }
  const algorithm = { name: "RSA-PSS", hash: "SHA-256" };
  const key = await subtle.importKey("pkcs8", b64decode(RSA_KEY), algorithm, true, ["sign"]);
  const jwk = await subtle.exportKey("jwk", key);
  const checker = await subtle.importKey("spki", b64decode(RSA_PUBLIC_KEY), algorithm, true, ["verify"]);
  await fact("RSA keys", () => [key, checker, jwk]);
  for (const [format, half] of [["pkcs8", key], ["spki", checker], ["jwk", checker], ["raw", checker]]) await fact(`RSA ${half.type} as ${format}`, () => subtle.exportKey(format, half));
  for (const saltLength of [20, 0, 32]) await fact(`a known PSS signature with a salt of ${saltLength}`, () => subtle.verify({ name: "RSA-PSS", saltLength }, checker, b64decode(PSS_SIGNATURE), hello));
  await fact("a damaged RSA key", () => subtle.importKey("spki", hello, algorithm, true, ["verify"]));
}

export default async function () {
  for (const part of [randomValues, digests, hmac, aes, ecdsa, rsa]) await part();
}
