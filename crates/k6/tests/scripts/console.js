class Point {
  constructor() {
    this.x = 1;
  }
}

class Refused extends Error {
  constructor() {
    super("no");
    this.name = "Refused";
  }
}

export default function () {
  const cycle = {};
  cycle.self = cycle;
  const values = {
    undefined: undefined,
    null: null,
    numbers: [-0, 1e21, 0.1, NaN],
    zero: -0,
    big: 10n,
    text: "<é>",
    symbol: Symbol("mark"),
    array: [1, undefined, () => 1],
    object: { gone: undefined, date: new Date(0), text: '<&>\u2028é"' },
    function: () => 1,
    class: Point,
    instance: new Point(),
    error: new TypeError("wrong"),
    "own error": new Refused(),
    "inner error": { error: new Error("inside") },
    date: new Date(0),
    pattern: /a/g,
    map: new Map([[1, 2]]),
    cycle,
    bytes: new Uint8Array([1, 2]),
    buffer: new ArrayBuffer(2),
    promise: Promise.resolve(1),
    toJSON: { toJSON: () => 5 },
    "empty toJSON": { toJSON() {} },
    "inner big": { big: 1n },
  };
  for (const [name, value] of Object.entries(values)) console.log(name, value);
  console.log("%s is no format", "this");
  console.debug("debug");
  console.info("info");
  console.warn("warn");
  console.error("error");
  console.log(Object.keys(console).sort());
}
