// Runs once in each model's context. It returns the functions that read and write its variables.

/** @typedef {Record<string, any>} Scope */
/**
 * What all the contexts of a walk have in common.
 * @typedef {object} Common
 * @property {Scope} [shared] The variables in `global`.
 * @property {WeakMap<object, Scope>} [owners] The scope in which each object was first seen.
 * @property {boolean} [isLossy] A snapshot has missed something that a guard could see.
 * @property {boolean} [isCareful] It looks for that even where looking is slow.
 */

/** @param {Common} common */ (common) => {
  const { Array, BigInt, Date, Map, Number, Set, String } = globalThis;
  const { parse, stringify } = JSON;
  const { create, defineProperty, entries, getPrototypeOf, is, isExtensible, keys, values } = Object;
  const { getOwnPropertyDescriptors, prototype: plain } = Object;
  const { ownKeys } = Reflect;
  const shared = (common.shared ??= {});
  const owners = (common.owners ??= new WeakMap());
  /** @type {Scope} */
  const own = globalThis;
  defineProperty(own, "global", { value: shared });
  for (const name of keys(own)) defineProperty(own, name, { enumerable: false });

  let seed = 0;
  Math.random = () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };

  /** @param {Scope} scope */
  const variables = (scope) => keys(scope).filter((name) => typeof scope[name] !== "function").sort();
  /** @param {boolean} isShared */
  const scopeOf = (isShared) => (isShared ? shared : own);

  /**
   * What cannot be copied, such as a function, by its text. It stands in for any with the same.
   * @type {Map<string, any>}
   */
  const known = new Map();
  /** @type {(key: string, value: unknown) => string} */
  const remember = (key, value) => {
    common.isLossy = true;
    if (known.size < 1000) known.set(key, value);
    return key;
  };

  /**
   * Whether it has only so many properties, all of them as an assignment makes them.
   * @type {(value: object, count: number, isList: boolean) => boolean}
   */
  const isOrdinary = (value, count, isList) => {
    const all = values(getOwnPropertyDescriptors(value));
    const usual = all.filter((one) => one.writable && one.enumerable && one.configurable);
    return isExtensible(value) && usual.length === count && ownKeys(value).length === count + Number(isList);
  };

  /**
   * A value as JSON. What JSON has no word for is a list that begins with its kind.
   * @type {(value: any, seen: Map<object, number>, scope: Scope) => unknown}
   */
  const encode = (value, seen, scope) => {
    const type = typeof value;
    if (value === null || type === "string" || type === "boolean") return value;
    if (type === "number") return is(value, -0) ? ["Number", "-0"] : Number.isFinite(value) ? value : ["Number", String(value)];
    if (type === "undefined") return ["undefined"];
    if (type === "bigint") return ["BigInt", String(value)];
    if (seen.has(value)) return ["seen", seen.get(value)];
    const kind = plain.toString.call(value).slice(8, -1);
    const parts =
      kind === "Object" ? entries(value).flat()
      : kind === "Map" ? [...value].flat()
      : kind === "Array" || kind === "Set" ? [...value]
      : kind === "Date" ? [value.getTime()]
      : undefined;
    if (!parts) return ["known", remember(`${kind} ${String(value)}`, value)];
    seen.set(value, seen.size);
    if (common.isCareful) {
      const count = kind === "Object" ? parts.length / 2 : kind === "Array" ? parts.length : 0;
      common.isLossy ||= (owners.get(value) ?? scope) !== scope || !isOrdinary(value, count, kind === "Array");
      owners.set(value, scope);
    }
    const prototype = getPrototypeOf(value);
    const isPlain = prototype?.constructor?.name === kind && prototype.constructor.prototype === prototype;
    const lineage = isPlain ? null : remember(`prototype ${prototype?.constructor?.name}`, prototype);
    return [kind, lineage, ...parts.map((part) => encode(part, seen, scope))];
  };

  /** @type {Record<string, () => any>} */
  const blanks = { Object: () => ({}), Array: () => [], Set: () => new Set(), Map: () => new Map(), Date: () => new Date() };

  /** @type {(code: any, seen: unknown[]) => any} */
  const decode = (code, seen) => {
    if (!Array.isArray(code)) return code;
    const [kind, detail, ...codes] = code;
    if (kind === "Number") return Number(detail);
    if (kind === "BigInt") return BigInt(detail);
    if (kind === "seen") return seen[detail];
    if (kind === "known" || kind === "undefined") return known.get(detail);
    const value = kind === "Object" && known.has(detail) ? create(known.get(detail)) : blanks[kind]();
    seen.push(value);
    codes.map((part) => decode(part, seen)).forEach((part, at, parts) => {
      if (kind === "Array") value.push(part);
      else if (kind === "Set") value.add(part);
      else if (kind === "Date") value.setTime(part);
      else if (at % 2 === 1 && kind === "Map") value.set(parts[at - 1], part);
      else if (at % 2 === 1) value[parts[at - 1]] = part;
    });
    return value;
  };

  return {
    /**
     * The variables as an executor is told them. What JSON cannot hold is left out.
     * @param {boolean} isShared
     */
    data(isShared) {
      const scope = scopeOf(isShared);
      /** @type {Scope} */
      const all = {};
      for (const name of variables(scope)) {
        try {
          stringify(scope[name]);
          all[name] = scope[name];
        } catch {}
      }
      return stringify(all);
    },
    /** @type {(isShared: boolean, json: string) => void} */
    assign(isShared, json) {
      for (const [name, value] of entries(parse(json))) scopeOf(isShared)[name] = value;
    },
    /**
     * The variables in a form from which `restore` makes them again. Functions stay where they are.
     * @param {boolean} isShared
     */
    snapshot(isShared) {
      const scope = scopeOf(isShared);
      const all = variables(scope);
      if (common.isCareful) {
        const descriptors = getOwnPropertyDescriptors(scope);
        common.isLossy ||= all.length < keys(scope).length || !all.every((name) => descriptors[name].writable);
      }
      if (all.length === 0) return "{}";
      const seen = new Map();
      const codes = all.map((name) => {
        try {
          return encode(scope[name], seen, scope);
        } catch {
          common.isLossy = true;
          return ["undefined"];
        }
      });
      return stringify({ all, codes });
    },
    /** @type {(isShared: boolean, json: string) => void} */
    restore(isShared, json) {
      const scope = scopeOf(isShared);
      /** @type {{ all?: string[], codes?: unknown[] }} */
      const { all = [], codes = [] } = parse(json);
      /** @type {unknown[]} */
      const seen = [];
      all.forEach((name, at) => (scope[name] = decode(codes[at], seen)));
      if (keys(scope).length === all.length) return;
      const kept = new Set(all);
      for (const name of variables(scope)) {
        if (!kept.has(name) && !delete scope[name]) scope[name] = undefined;
      }
    },
    /** It differs from that of a new context if a script has kept something in a built-in object. */
    fingerprint() {
      /** @param {unknown} value */
      const size = (value) => (value instanceof Object ? ownKeys(value).length : String(value));
      const declared = new Set(keys(own));
      const builtIn = ownKeys(own).map(String).filter((name) => !declared.has(name));
      const objects = builtIn.filter((name) => own[name] !== own && own[name] !== shared);
      const hidden = ownKeys(shared).length - keys(shared).length;
      return stringify([hidden, objects.map((name) => [name, size(own[name]), size(own[name]?.prototype)])]);
    },
    /** @param {number} value */
    reseed: (value) => void (seed = value),
  };
};
