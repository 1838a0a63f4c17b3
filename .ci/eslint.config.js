const { configs } = require("@eslint/js");

const browser = ["addEventListener", "devicePixelRatio", "document", "getComputedStyle", "matchMedia", "Option", "uPlot"];
const timers = ["clearInterval", "clearTimeout", "setInterval", "setTimeout"];
const k6 = ["__ENV", "__ITER", "__VU", "console", "crypto", "exports", "global", "module", "open", "require", ...timers];
const environment = (files, sourceType, globals) => ({
  files,
  languageOptions: { sourceType, globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) },
});

module.exports = [
  { ignores: ["target/", "**/*.min.js"] },
  configs.recommended,
  { rules: { "no-empty": ["error", { allowEmptyCatch: true }] } },
  environment([".ci/*.js", "crates/bench/applications/**/*.js", "tests/e2e/streams/*.cjs"], "commonjs", ["console", "process"]),
  environment(["crates/suite/src/javascript/plugin/*.cjs"], "commonjs", ["__dirname", "__filename", "Buffer", "console", "performance", "process", "setImmediate", ...timers]),
  environment(["crates/bench/src/journey.js", "crates/cli/src/starters/*.js", "demo/scripts/*.js", "tests/e2e/k6/*.js"], "module", ["__ENV", "__ITER", "__VU", "console"]),
  environment(["crates/k6/tests/scripts/**/*.js", "tests/e2e/k6/streams/*.js"], "module", k6),
  environment(["crates/model/src/prelude.js"], "script", []),
  environment(["crates/report/assets/*.js"], "script", browser),
];
