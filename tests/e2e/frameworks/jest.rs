//! jest, and the scripts of `package.json`.

use crate::harness::{Lab, assert_has};

pub(super) const TWO_AGENTS: &str = "--set agents.min=2 --schedule fixed --set tests.bucket_size=1";
const LINK_PACKAGES: &str =
    "ln -s \"$(dirname \"$(dirname \"$(command -v TOOL)\")\")\" node_modules";
pub(super) const SHOP: &str = "function price(n) {\n  if (n === 0) {\n    return 0;\n  }\n  if (n === 1) {\n    return 1;\n  }\n  return 2;\n}\n";

impl Lab {
    /// Gives the project the packages that are installed beside `tool`, here and on every agent.
    pub(super) fn link_packages(&self, tool: &str) {
        let line = LINK_PACKAGES.replace("TOOL", tool);
        self.write("link.sh", &line);
        self.write(".gitignore", "node_modules\nout\n");
        self.shell(&line).finish().exits(0);
    }

    /// `header` declares `describe`, `it` and `before`, unless the framework does.
    pub(super) fn assert_filters_keep_cases_from_running(&self, header: &str, command: &str) {
        let log = "const log = (name) => () => require('fs').appendFileSync('ran', `${name} `);";
        let cart = "describe('cart', () => { for (const name of ['login', 'login 2*2', 'pays']) it(name, log(name)); });";
        let db = "describe('db', () => { before(log('hook')); it('login wipes', log('wipes')); });";
        self.write("cart.test.js", format!("{header}\n{log}\n{cart}"));
        self.write("db.test.js", format!("{header}\n{log}\n{db}"));
        let filters = "--filter '*::*login*' --exclude '*wipes*' --exclude '*2\\*2'";
        self.try_suite(&[], &format!("--slots 1 {filters} -- {command}"), 0);
        assert_eq!(self.read("ran"), "login ");
        self.assert_outcomes(
            "passed cart.test.js::cart::login
            skipped cart.test.js::cart::login 2*2
            skipped cart.test.js::cart::pays
            skipped db.test.js::db::login wipes",
        );
    }
}

fn project(scripts: &str) -> Lab {
    let lab = Lab::without_hub();
    let package = format!(r#"{{ "scripts": {{ {scripts} }}, "jest": {{ "transform": {{}} }} }}"#);
    lab.write("package.json", package);
    lab.link_packages("jest");
    lab
}

#[test]
#[ignore = "needs jest"]
fn every_kind_of_outcome_is_right_and_the_global_setup_runs_once() {
    let lab = Lab::without_hub();
    lab.unpack(include_str!("projects/jest.txt"));
    lab.link_packages("jest");
    lab.try_suite(&[], "--workers 2 --slots 1 -- npm test", 1);
    lab.assert_outcomes(
        "failed broken.test.js
        failed empty.test.js
        failed end.test.js
        passed end.test.js::chosen
        skipped end.test.js::other
        passed exit.test.js::before
        crashed exit.test.js::exits
        passed exit.test.js::after
        failed kinds.test.js::bad start::one
        passed kinds.test.js::cart::sees its setup
        failed kinds.test.js::cart::totals
        passed kinds.test.js::cart::has 1
        passed kinds.test.js::cart::has 1 #2
        skipped kinds.test.js::cart::ships
        skipped kinds.test.js::cart::refunds
        skipped kinds.test.js::cart::known bug
        failed kinds.test.js::cart::mended bug
        passed kinds.test.js::cart::together
        failed kinds.test.js::cart::is slow
        passed mocked.test.js::writes nothing
        flaky retried.test.js::second time
        failed retried.test.js::never",
    );
    assert_eq!(lab.read("steps.log"), "up\ndown\n");
    let totals = lab.test("kinds.test.js::cart::totals");
    assert_has(&totals["message"], "Expected: 2");
    assert_has(&totals["output"], "checking totals");
    lab.try_suite(&[], "--only 'kinds.test.js::cart::has 1 #2' -- jest", 0);
    lab.assert_outcomes("passed kinds.test.js::cart::has 1 #2");
}

#[test]
#[ignore = "needs jest"]
fn the_steps_of_a_script_run_once_and_count() {
    let lab = project(
        r#""pretest": "cat && echo before >>steps.log",
        "test": "echo build >>steps.log && npm run test:unit --",
        "test:unit": "STAGE=qa NODE_OPTIONS=--no-warnings jest",
        "posttest": "echo after >>steps.log && test ! -e spoil",
        "piped": "jest wrong | cat",
        "both": "npm run test:unit && vitest run""#,
    );
    let sees = "test('sees', () => expect(process.env).toMatchObject({ STAGE: 'qa', NODE_OPTIONS: '--no-warnings' }))";
    lab.write("cart.test.js", sees);
    lab.write("wrong.test.js", "test('fails', () => expect(1).toBe(2))");
    lab.try_suite(&[], "--slots 2 -- npm t -- cart", 0);
    lab.assert_outcomes("passed cart.test.js::sees");
    assert_eq!(lab.read("steps.log"), "before\nbuild\nafter\n");
    lab.try_suite(&[("spoil", "")], "--slots 1 -- npm t -- cart", 1)
        .says("a step after jest exited with code 1");
    lab.assert_outcomes("passed cart.test.js::sees");
    lab.try_suite(&[], "--slots 1 -- npm run piped", 1);
    lab.run("test -- npm run both")
        .exits(2)
        .says("starts both jest and vitest")
        .says("`testrig test -- npm run test:unit`, then `testrig test -- npx vitest run`");
    lab.run("test -- yarn test --listTests")
        .fails_in_a_sentence(2, "--listTests runs no tests");
}

#[test]
#[ignore = "needs jest"]
fn a_retry_replaces_a_crash_and_an_empty_suite_passes_only_if_asked() {
    let lab = project("");
    let once = "const fs = require('fs');
        test('once', () => { if (!fs.existsSync('seen')) { fs.writeFileSync('seen', ''); process.exit(0); } })";
    lab.write("a.test.js", once);
    lab.try_suite(&[], "--slots 1 --retries 1 -- jest", 0);
    lab.assert_outcomes("flaky a.test.js::once");
    lab.try_suite(&[], "--slots 1 -- jest nothing", 3)
        .says("No tests found");
    lab.try_suite(&[], "--slots 1 -- jest nothing --passWithNoTests", 0);
}

#[test]
#[ignore = "needs jest"]
fn an_error_after_the_last_test_fails_a_run_in_band() {
    let lab = project("");
    let late =
        "test('ends early', () => { setTimeout(() => { throw new Error('too late'); }, 4000); })";
    lab.try_suite(&[("a.test.js", late)], "-- jest -i", 1)
        .says("too late");
    let endless = "test('polls', () => { setInterval(() => {}, 10); require('net').createServer().listen(0, '127.0.0.1'); })";
    lab.try_suite(&[("a.test.js", endless)], "-- jest -i", 0);
}

#[test]
#[ignore = "needs jest"]
fn a_quarantine_does_not_hide_the_error_of_a_reporter() {
    let lab = project("");
    lab.write("a.test.js", "test('fails', () => expect(1).toBe(2))");
    let line = "--slots 1 --quarantine *::fails -- jest --reporters ./gate.js";
    let content = "module.exports = class { getLastError() {} }";
    lab.try_suite(&[("gate.js", content)], line, 0);
    let strict = "module.exports = class { getLastError = () => new Error('over budget') }";
    lab.try_suite(&[("gate.js", strict)], line, 1)
        .says("over budget");
    let processor = "module.exports = (results) => Object.assign(results, { success: false })";
    let line = line.replace("--reporters", "--testResultsProcessor");
    lab.try_suite(&[("gate.js", processor)], &line, 1)
        .says("its results processor");
    for (change, code) in [("", 0), ("success: false", 1)] {
        let copier = format!("module.exports = (results) => ({{ ...results, {change} }})");
        lab.try_suite(&[("gate.js", &copier)], &line, code);
    }
}

#[test]
#[ignore = "needs jest"]
fn a_failure_before_the_tests_fails_the_run_unless_a_program_is_lacking() {
    let lab = project(r#""pretest": "sh lint.sh", "test": "jest""#);
    lab.write("a.test.js", "test('passes', () => {})");
    let lint = "echo once >>steps.log; echo 'a.js: error no-undef'; echo 'Done in 1s'; exit 1";
    lab.try_suite(&[("lint.sh", lint)], "--workers 2 -- npm test", 1)
        .says("a step before jest exited with code 1: a.js: error no-undef")
        .says("Done in 1s");
    assert_eq!(lab.read("steps.log"), "once\n");
    lab.try_suite(&[("lint.sh", "no-such-linter")], "-- npm test", 3);
    let setup = "module.exports = () => { throw new Error('no database'); }";
    lab.try_suite(&[("up.js", setup)], "-- jest --globalSetup ./up.js", 1)
        .says("jest exited with code 1 before any test")
        .says("no database");
}

#[test]
#[ignore = "needs jest"]
fn the_coverage_and_the_snapshots_of_two_agents_come_back() {
    let lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.link_packages("jest");
    let gate =
        r#"{ "jest": { "transform": {}, "coverageThreshold": { "global": { "lines": 90 } } } }"#;
    lab.write("package.json", gate);
    lab.write("shop.js", format!("{SHOP}module.exports = price;"));
    for (n, matcher) in ["toMatchSnapshot", "toMatchInlineSnapshot"]
        .iter()
        .enumerate()
    {
        // jest 29 cannot write an inline snapshot on a file's first line.
        let test = format!("\ntest('price', () => expect(require('./shop')({n})).{matcher}())");
        lab.write(&format!("{n}.test.js"), test);
    }
    lab.write("__snapshots__/gone.test.js.snap", "");
    let flags = format!("{TWO_AGENTS} --set deploy.setup=link.sh --coverage");
    lab.try_suite(&[], &format!("{flags} -- jest --coverage -u"), 1)
        .says("threshold for lines (90%) not met: 83.33%")
        .says("removed __snapshots__/gone.test.js.snap");
    assert!(!lab.path("__snapshots__/gone.test.js.snap").exists());
    assert_eq!(lab.tally("agent"), "1 a, 1 b");
    assert_eq!(lab.tally("outcome"), "2 passed");
    let covered = lab.covered("out/lcov.info");
    assert!(
        ["3,1", "6,1", "8,0"]
            .iter()
            .all(|line| covered.contains(&format!("shop.js:{line}")))
    );
    assert_has(lab.read("coverage/lcov.info"), "LH:5");
    assert_has(lab.read("__snapshots__/0.test.js.snap"), "`price 1`] = `0`");
    assert_has(lab.read("1.test.js"), "toMatchInlineSnapshot(`1`)");
}

#[test]
#[ignore = "needs jest"]
fn filters_keep_cases_from_running() {
    let lab = project("");
    let header = "const before = beforeAll;";
    lab.assert_filters_keep_cases_from_running(header, "jest");
}
