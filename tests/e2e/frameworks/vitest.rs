//! vitest.

use super::jest::{SHOP, TWO_AGENTS};
use crate::harness::{Lab, assert_has};

#[test]
#[ignore = "needs vitest"]
fn every_kind_of_outcome_is_right_and_nothing_watches() {
    let lab = Lab::without_hub();
    lab.unpack(include_str!("projects/vitest.txt"));
    lab.link_packages("vitest");
    lab.try_suite(&[], "--slots 2 -- npm test", 1);
    lab.assert_outcomes(
        "failed broken.test.js
        passed exit.test.js::before
        crashed exit.test.js::dies
        passed exit.test.js::after
        failed kinds.test.ts
        skipped kinds.test.ts::bad start::one
        passed kinds.test.ts::cart::sees its setup
        failed kinds.test.ts::cart::totals
        passed kinds.test.ts::cart::has 1
        passed kinds.test.ts::cart::has 1 #2
        skipped kinds.test.ts::cart::ships
        skipped kinds.test.ts::cart::gives up
        skipped kinds.test.ts::cart::refunds
        skipped kinds.test.ts::cart::known bug
        failed kinds.test.ts::cart::mended bug
        passed kinds.test.ts::cart::together
        flaky kinds.test.ts::cart::second time
        failed stray.test.js
        passed stray.test.js::leaves a rejection",
    );
    assert_eq!(lab.read("steps.log"), "up\ndown\n");
    let totals = lab.test("kinds.test.ts::cart::totals");
    assert_has(&totals["output"], "checking totals");
    assert_has(&totals["output"], "kinds.test.ts:6:");
    let only = "--only kinds.test.ts::cart::together";
    lab.try_suite(&[], &format!("{only} -- vitest run"), 0);
    lab.assert_outcomes("passed kinds.test.ts::cart::together");
}

#[test]
#[ignore = "needs vitest"]
fn the_files_of_a_shard_share_a_process_if_they_are_not_isolated() {
    let lab = Lab::without_hub();
    lab.link_packages("vitest");
    let test = "import { appendFileSync } from 'node:fs';
        test('counts', () => appendFileSync('counts', `${globalThis.count = (globalThis.count ?? 0) + 1}`))";
    (0..4).for_each(|n| lab.write(&format!("{n}.test.mjs"), test));
    let command = "vitest run --globals --no-isolate --shard 1/2";
    lab.try_suite(&[], &format!("--slots 1 -- {command}"), 0);
    assert_eq!(lab.read("counts"), "12");
}

#[test]
#[ignore = "needs vitest"]
fn the_coverage_the_reports_and_the_snapshots_of_two_agents_come_back() {
    let lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.link_packages("vitest");
    lab.write("package.json", r#"{ "type": "module" }"#);
    lab.write("shop.js", format!("export {SHOP}"));
    for (n, matcher) in ["toMatchSnapshot()", "toMatchFileSnapshot('one.txt')"]
        .iter()
        .enumerate()
    {
        let test = format!("test('price', async () => await expect(price({n})).{matcher})");
        let import = "import { price } from './shop.js';";
        lab.write(&format!("{n}.test.js"), format!("{import}\n{test}"));
    }
    let flags = format!("{TWO_AGENTS} --set deploy.setup=link.sh --coverage");
    let command = "vitest run --globals --coverage --coverage.thresholds.lines=90 --reporter=junit --outputFile=junit.xml";
    lab.try_suite(&[], &format!("{flags} -- {command}"), 1)
        .says("does not meet global threshold (90%)");
    assert_eq!(lab.tally("agent"), "1 a, 1 b");
    assert_eq!(lab.tally("outcome"), "2 passed");
    let covered = lab.covered("out/lcov.info");
    assert!(
        ["3,1", "6,1", "8,0"]
            .iter()
            .all(|line| covered.contains(&format!("shop.js:{line}")))
    );
    assert_has(lab.read("junit.xml"), r#"tests="2" failures="0""#);
    assert_has(lab.read("__snapshots__/0.test.js.snap"), "`price 1`] = `0`");
    assert_eq!(lab.read("one.txt"), "1");
}

#[test]
#[ignore = "needs vitest"]
fn filters_keep_cases_from_running() {
    let lab = Lab::without_hub();
    lab.link_packages("vitest");
    let header = "const before = beforeAll;";
    lab.assert_filters_keep_cases_from_running(header, "vitest run --globals");
}

#[test]
#[ignore = "needs vitest"]
fn a_failed_global_setup_fails_the_run() {
    let lab = Lab::without_hub();
    lab.link_packages("vitest");
    let config = "export default { test: { globalSetup: 'up.mjs' } }";
    let setup = "export default () => { throw new Error('no database'); }";
    let files = [
        ("vitest.config.mjs", config),
        ("up.mjs", setup),
        ("a.test.js", ""),
    ];
    lab.try_suite(&files, "-- vitest run", 1)
        .says("before any test: Error: no database");
}

#[test]
#[ignore = "needs vitest"]
fn a_quarantined_failure_does_not_make_vitest_bail() {
    let lab = Lab::without_hub();
    lab.link_packages("vitest");
    let tests = "for (const name of ['known', 'real']) test(name, () => expect(1).toBe(2))";
    let line = "--slots 1 --quarantine *::known -- vitest run --globals --bail 1";
    lab.try_suite(&[("a.test.js", tests)], line, 1);
    lab.assert_outcomes("quarantined a.test.js::known\nfailed a.test.js::real");
}
