const { configs } = require("@eslint/js");

const browser = ["addEventListener", "devicePixelRatio", "document", "getComputedStyle", "matchMedia", "Option", "uPlot"];
const environment = (files, sourceType, globals) => ({
  files,
  languageOptions: { sourceType, globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) },
});

module.exports = [
  { ignores: ["target/", "**/*.min.js"] },
  configs.recommended,
  { rules: { "no-empty": ["error", { allowEmptyCatch: true }] } },
  environment([".ci/*.js", "crates/bench/applications/**/*.js", "recipes/**/*.cjs"], "commonjs", ["console", "process"]),
  environment(["crates/bench/src/journey.js"], "module", ["__ENV", "__VU"]),
  environment(["crates/model/src/prelude.js"], "script", []),
  environment(["crates/report/assets/*.js"], "script", browser),
];
