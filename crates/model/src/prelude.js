// Runs once in each model's context. It returns the functions that read and write its variables.
(function (shared) {
  const { parse, stringify } = JSON;
  const { keys, defineProperty } = Object;
  defineProperty(globalThis, "global", { value: shared });
  const given = new Set(keys(globalThis));

  let seed = 0;
  Math.random = () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };

  const variables = (scope) =>
    keys(scope).filter((name) => (scope === shared || !given.has(name)) && typeof scope[name] !== "function");
  const scopeOf = (isShared) => (isShared ? shared : globalThis);

  return {
    save(isShared) {
      const scope = scopeOf(isShared);
      const all = {};
      for (const name of variables(scope).sort()) {
        // What JSON cannot hold is left out.
        try {
          stringify(scope[name]);
          all[name] = scope[name];
        } catch {}
      }
      return stringify(all);
    },
    load(isShared, json, isWhole) {
      const scope = scopeOf(isShared);
      const all = parse(json);
      for (const name of isWhole ? variables(scope) : []) {
        if (!(name in all) && !delete scope[name]) scope[name] = undefined;
      }
      for (const name of keys(all)) scope[name] = all[name];
    },
    reseed: (value) => void (seed = value),
    compile: (source) => void new Function(source),
  };
})
