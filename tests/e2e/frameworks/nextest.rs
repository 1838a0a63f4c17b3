//! `cargo nextest run`, in place and on a lab.

use crate::harness::{Lab, assert_has};

const API: &str = "passed shop:test:api::db_a
    passed shop:test:api::db_b
    passed shop:test:api::surroundings";

#[test]
#[ignore = "needs cargo-nextest"]
fn agents_without_cargo_share_the_tests_of_a_profile() {
    let lab = Lab::with_hub("");
    lab.unpack(include_str!("projects/nextest.txt"));
    lab.write("bin/cargo", "#!/bin/sh\nexit 127");
    lab.write(
        "bare.sh",
        "chmod +x bin/* && PATH=$PWD/bin:$PATH exec \"$@\"",
    );
    let _workers = ["a", "b"].map(|name| {
        let worker = lab.start_under("sh bare.sh", &format!("worker --name {name} --slots 2"));
        worker.await_text("joined");
        worker
    });
    lab.try_suite(&[], "--set agents.min=2 -- cargo nextest run -P ci", 1);
    lab.assert_outcomes(&format!(
        "{API}
        crashed shop:bin:shop::tests::aborts
        failed shop:bin:shop::tests::fails
        skipped shop:bin:shop::tests::ignored
        flaky shop:bin:shop::tests::second_try
        timed_out shop:bin:shop::tests::slow"
    ));
    assert_has(
        &lab.test("shop:bin:shop::tests::fails")["message"],
        "wrong total",
    );
    assert_has(lab.tally("agent"), ", ");
    let [a, b] = ["a", "b"].map(|name| lab.test(&format!("shop:test:api::db_{name}")));
    assert_eq!(a["agent"], b["agent"]);
    let report = lab.read("target/nextest/ci/junit.xml");
    assert_has(&report, r#"name="nextest-run" tests="7""#);
    assert_has(&report, "<flakyFailure");
}

#[test]
#[ignore = "needs cargo-nextest"]
fn flags_and_settings_count() {
    let mut lab = Lab::without_hub();
    lab.unpack(include_str!("projects/nextest.txt"));
    let run = |lab: &Lab, own: &str, flags: &str, code, outcomes: &str| {
        let output = lab.try_suite(&[], &format!("{own} -- cargo nextest run {flags}"), code);
        let outcomes = outcomes.replace('@', "shop:bin:shop::tests::");
        lab.assert_outcomes(&outcomes);
        output
    };
    let odd = "--ignore-default-filter --run-ignored all";
    run(&lab, "--workers 2", "--test api", 0, API);
    run(&lab, "", "--run-ignored only", 0, "passed @ignored");
    let stopped = "failed @fails\nnot_executed @second_try";
    let two = format!("{odd} -j1 -E 'test(fails)' -E 'test(second)'");
    run(&lab, "", &two, 1, stopped);
    let uncaptured = format!("{odd} fails -- --nocapture");
    run(&lab, "", &uncaptured, 1, "failed @fails").says("wrong total");
    let strict = format!("{odd} --retries 1 second");
    run(&lab, "", &strict, 0, "flaky @second_try");
    let hangs = format!("{odd} hangs");
    run(
        &lab,
        "--set timeouts.test=1s",
        &hangs,
        1,
        "timed_out @odd_hangs",
    );
    let only = "--retries 1 --only shop:bin:shop::tests::odd_once";
    run(&lab, only, odd, 0, "flaky @odd_once");
    run(&lab, "", "nothing", 3, "skipped @ignored").says("found no tests");
    run(&lab, "", "--test api nothing --no-tests=pass", 0, "");

    let seeded = format!("{odd} seeded surroundings");
    lab.environment = vec![("NEXTEST_PROFILE", "seeded".to_owned())];
    let both = "passed @odd_seeded\npassed shop:test:api::surroundings";
    run(&lab, "--workers 2", &seeded, 0, both);
    assert_eq!(lab.read("seeded"), "once\n");
    lab.environment.push(("NO_DB", "1".to_owned()));
    let neither = both.replace("passed", "not_executed") + "\nfailed nextest";
    run(&lab, "", &seeded, 1, &neither).says("the setup script seed failed");

    lab.write("tests/api.rs", "fn broken(");
    run(&lab, "", "--no-tests=pass", 1, "failed cargo build");
    lab.run("test -- cargo nextest run --no-run")
        .exits(2)
        .says("runs no tests");
}
