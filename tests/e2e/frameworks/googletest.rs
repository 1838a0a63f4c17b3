//! A googletest binary. One is compiled for all cases, as that takes seconds.

use crate::harness::{Lab, assert_has};

#[test]
#[ignore = "needs googletest"]
fn a_binary_is_shipped_and_judged_as_googletest_judges_it() {
    let mut lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.unpack(include_str!("projects/googletest.txt"));
    lab.write(".gitignore", "build\nout");
    lab.shell("mkdir build && g++ -std=c++17 tests.cc -lgtest -pthread -o build/tests")
        .finish()
        .exits(0);
    every_kind_of_test(&lab);
    let local = Lab::without_hub();
    std::os::unix::fs::symlink(lab.path("build"), local.path("build")).unwrap();
    flags(&local);
    faults_beyond_the_tests(&local);

    lab.environment = vec![
        ("GTEST_FILTER", "Cart.*:Typed*".to_owned()),
        ("GTEST_TOTAL_SHARDS", "3".to_owned()),
        ("GTEST_SHARD_INDEX", "0".to_owned()),
    ];
    lab.try_suite(&[], "-- build/tests", 0);
    lab.assert_outcomes("passed Cart.A\npassed Typed/0.Holds");
}

fn every_kind_of_test(lab: &Lab) {
    let line = "-- build/tests --gtest_filter=-Odd.* --gtest_output=xml:build/report.xml";
    lab.try_suite(&[], &format!("--set agents.min=2 {line}"), 1);
    let outcomes = "passed Cart.A
        passed Cart.AB
        skipped Cart.DISABLED_Off
        skipped Cart.Skips
        passed CartDeathTest.Dies
        passed Small/Sizes.Fit/0
        failed Small/Sizes.Fit/1
        passed Typed/0.Holds
        passed Typed/1.Holds
        skipped Unready.A
        skipped Unready.B
        failed Unready
        passed Ends.Before
        crashed Ends.Aborts
        crashed Ends.Exits
        passed Ends.After";
    lab.assert_outcomes(outcomes);
    assert_eq!(lab.test("Cart.Skips")["message"], "no shop");
    assert_has(&lab.test("Small/Sizes.Fit/1")["message"], "actual: 2 vs 2");
    assert_has(&lab.test("Unready")["message"], "no database");
    let report = lab.read("build/report.xml");
    assert_has(
        report,
        r#"<testsuites tests="15" failures="3" disabled="1""#,
    );
}

fn flags(lab: &Lab) {
    let run = |own: &str, flags: &str, code| {
        let line = format!("--slots 2 {own} -- build/tests --gtest_filter={flags}");
        lab.try_suite(&[], &line, code)
    };
    run("", "Odd.Se*:Odd.Last --gtest_repeat=3 --gtest_shuffle", 1);
    lab.assert_outcomes("failed Odd.SecondRound\npassed Odd.Last");
    assert_has(&lab.test("Odd.SecondRound")["output"], "with a seed of");
    run(
        "--set timeouts.test=1s",
        "Odd.Hangs:Odd.Last --gtest_brief",
        1,
    );
    lab.assert_outcomes("timed_out Odd.Hangs\npassed Odd.Last");
    run("", "Odd.Echoes:Odd.Aborts", 1);
    assert_has(&lab.test("Odd.Echoes")["message"], "after all");
    run("--retries 1", "Odd.Once:Odd.Last --gtest_output=xml", 0);
    lab.assert_outcomes("flaky Odd.Once\npassed Odd.Last");
    assert_has(lab.read("test_detail.xml"), r#"tests="2" failures="0""#);
    run(
        "",
        "Cart.*-*.A* --gtest_also_run_disabled_tests --gtest_fail_fast",
        1,
    );
    lab.assert_outcomes("failed Cart.DISABLED_Off\nnot_executed Cart.Skips");
    run("--only Typed/1.Holds", "*", 0);
    lab.assert_outcomes("passed Typed/1.Holds");
    run("", "Nothing", 3).says("found no tests");
    lab.run("test -- build/tests --gtest_repeat=-1")
        .exits(2)
        .says("never ends");
}

fn faults_beyond_the_tests(lab: &Lab) {
    for (fault, suite, code, outcomes) in [
        (
            "exit",
            "Cart.A*",
            1,
            "passed Cart.A\npassed Cart.AB\nfailed Cart",
        ),
        (
            "environment",
            "Cart.A*",
            1,
            "passed Cart.A\npassed Cart.AB\nfailed Cart",
        ),
        ("skip", "Cart.A*", 0, "skipped Cart.A\nskipped Cart.AB"),
        (
            "silence",
            "Small*:Ends.A*",
            1,
            "passed Small/Sizes.Fit/0\nfailed Small/Sizes.Fit/1\ncrashed Ends.Aborts\npassed Ends.After",
        ),
    ] {
        let line = format!("--slots 2 -- FAULT={fault} build/tests --gtest_filter={suite}");
        lab.try_suite(&[], &line, code);
        lab.assert_outcomes(outcomes);
    }
    for (fault, code) in [("none", 0), ("exit", 1)] {
        let command = format!("FAULT={fault} build/tests --gtest_filter=Small*");
        lab.try_suite(&[], &format!("--quarantine *Fit/1 -- {command}"), code);
    }
}
