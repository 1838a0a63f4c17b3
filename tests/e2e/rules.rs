//! Rules, filters, quarantine and repeats, through the generic adapter.

use serde_json::json;

use crate::harness::{Lab, assert_has};

/// Each file has the cases `good` and `bad`, and the second fails.
const TWO_CASES: &str = r#"printf '1..2\nok 1 - good\nnot ok 2 - bad\n'"#;

#[test]
fn rules_give_tests_their_own_timeouts_retries_groups_and_agents() {
    let lab = Lab::without_hub();
    let script = "case $1 in
        hangs) sleep 600;;
        slow) sleep 1.5;;
        shaky) ! mkdir tried;;
        db/*) mkdir lock && sleep 0.05 && rmdir lock;;
        esac";
    let rules = "slots = 2
        rules = [
            { match = 'hangs', timeout = '100ms' },
            { match = 's*', retries = 1, timeout = '5m' },
            { match = 'db', at_once = 1, timeout = '5m' },
            { match = 'gpu', agents = { gpu = 'yes' } },
            { match = 'typo', retries = 1 },
        ]
        [timeouts]
        test = '1s'";
    let list = "printf '%s\\n' hangs slow shaky gpu db/1 db/2 db/3 db/4";
    lab.shell_suite(list, script, rules);
    lab.run("run plan.toml --workers 2 --out out")
        .exits(1)
        .says("the timeout of its rule, which is 100ms")
        .says("no agent of the run has gpu=yes")
        .says("no test matches the rule for `typo`");
    lab.assert_outcomes(
        "timed_out hangs\npassed slow\nflaky shaky\nnot_executed gpu
        passed db/1\npassed db/2\npassed db/3\npassed db/4",
    );
}

#[test]
fn filters_choose_whole_tests_and_are_refused_for_cases_that_would_run() {
    let lab = Lab::without_hub();
    lab.shell_suite("printf '%s\\n' 'a[1]' 'a[2]' b", TWO_CASES, "");
    let run = |flags: &str, code| {
        lab.run(&format!("run plan.toml --out out {flags}"))
            .exits(code)
    };
    run("--filter a --exclude '*[2]' --exclude c", 1).says("no test matches the exclusion `c`");
    lab.assert_outcomes("passed a[1]::good\nfailed a[1]::bad");
    for flags in ["--filter b::good", "--exclude '*::bad'", "--exclude '*bad'"] {
        run(flags, 3).says("which can only run whole; name whole tests, or choose in `list`");
    }
    run("--filter c", 3).says("no test matches the filter `c`; ids are like b");
    lab.run("run plan.toml --filter ''").exits(2);
    lab.shell_suite(
        "echo b",
        TWO_CASES,
        "rules = [{ match = '*::bad', at_once = 1 }]",
    );
    run("", 3).says("the rule for `*::bad` cannot hold");
    lab.shell_suite("echo b; echo d", TWO_CASES, "");
    run("--exclude '*d'", 1).says("cases that match the exclusion `*d` have run");
    lab.assert_outcomes("passed b::good\nfailed b::bad");
}

#[test]
fn a_quarantined_failure_is_reported_everywhere_and_fails_nothing() {
    let lab = Lab::without_hub();
    lab.shell_suite("seq 3", TWO_CASES, "slots = 1\nquarantine = ['1']");
    lab.run("run plan.toml --quarantine-file list")
        .fails_in_a_sentence(2, "cannot read the quarantine file");
    lab.write("list", "\u{feff}# Slow disks\r\n\r\n# Old\r2::bad\r\n");
    lab.run("run plan.toml --quarantine-file list").exits(1);
    lab.run("run plan.toml --quarantine-file list --quarantine 3::b* --fail-fast --out out")
        .exits(0)
        .says("3 passed, 3 quarantined")
        .says("2 of 20");
    assert_eq!(
        lab.result()["quarantine"][1],
        json!({ "id": "1::good", "outcome": "passed", "passes_in_a_row": 2, "can_leave": false })
    );
    assert_has(lab.read("out/junit.xml"), r#"failures="0" errors="0""#);
    assert_has(lab.read("out/junit.xml"), "<skipped");
    assert_has(lab.read("out/report.html"), "passes in a row");
    lab.shell_suite(
        "echo 1",
        "printf '1..2\\nok 1 - good\\nok 2 - bad\\n'",
        "quarantine = ['1']",
    );
    lab.run("run plan.toml --repeat 18")
        .exits(0)
        .says("20, so it can come out");
}

#[test]
fn a_quarantined_case_explains_only_the_exit_code_of_failed_tests() {
    let lab = Lab::without_hub();
    let script = format!("{TWO_CASES}; exit $1");
    lab.shell_suite("echo 1; echo 99; echo 139", &script, "");
    lab.run("run plan.toml --quarantine *::bad --out out")
        .exits(1)
        .says("code 99, which may have another cause");
    assert_eq!(lab.tally("outcome"), "2 failed, 3 passed, 3 quarantined");
    assert_eq!(lab.test("139")["outcome"], "failed");
}

#[test]
fn a_quarantined_test_does_not_hide_the_leak_of_another_in_its_batch() {
    let lab = Lab::without_hub();
    let script = "echo 1..$#; code=0
        for id; do
            [ $id != 2 ] || { printf 'not '; code=1; }
            [ ! -e leak$id ] || code=1
            echo ok - $id
        done; exit $code";
    lab.write("check.sh", script);
    let plan = "[tests]\nlist = 'seq 8'\nrun = 'sh check.sh {ids}'\nquarantine = ['2']";
    lab.write("plan.toml", plan);
    lab.run("run plan.toml --slots 1 --out out").exits(0);
    assert_eq!(lab.tally("outcome"), "7 passed, 1 quarantined");
    lab.write("leak1", "");
    lab.run("run plan.toml --slots 1 --out out").exits(1);
    assert_eq!(lab.test("1")["outcome"], "failed");
}

#[test]
fn a_batch_that_crashes_or_hangs_fails_although_each_of_its_tests_passes_or_is_forgiven() {
    let lab = Lab::without_hub();
    let plan =
        "timeouts.test = '2s'\n[tests]\nlist = 'seq 3'\nrun = 'sh check.sh {ids}'\nslots = 1";
    lab.write("plan.toml", plan);
    for (trouble, message) in [
        ("exit 23", "failed in one process"),
        ("sleep 600", "did not end in one process"),
    ] {
        let script = format!(
            "echo 1..$#; for id; do [ $id != 2 ] || printf 'not '; echo ok - $id; done
            case $* in 1*3) {trouble};; *2*) exit 1;; esac"
        );
        lab.write("check.sh", script);
        lab.run("run plan.toml --quarantine 2 --out out")
            .exits(1)
            .says(message);
        assert_eq!(lab.test("2")["outcome"], "quarantined");
    }
}

#[test]
fn the_flaky_tests_of_local_runs_are_those_of_the_current_project() {
    let lab = Lab::without_hub();
    for name in ["shop", "bank"] {
        let tests = format!("list = ['echo', '{name}-test']\nrun = ['sh', '-c', '! mkdir {{id}}']");
        lab.write(&format!("{name}/plan.toml"), format!("[tests]\n{tests}"));
        lab.run(&format!("run {name}/plan.toml --retries 1"))
            .exits(0);
    }
    let flaky = |folder| {
        let mut command = lab.command("runs flaky --local");
        let output = command.current_dir(lab.path(folder)).output().unwrap();
        ["shop-test", "bank-test"].map(|id| String::from_utf8_lossy(&output.stdout).contains(id))
    };
    assert_eq!([flaky("shop"), flaky(".")], [[true, false], [true, true]]);
}

#[test]
fn repeating_gives_rates_of_failure_and_entries_for_a_quarantine() {
    let lab = Lab::without_hub();
    let script = "[ $1 = steady ] || ! { mkdir one || mkdir two; }";
    lab.shell_suite("echo steady; echo 'a*\"b'", script, "retries = 2");
    lab.run("run plan.toml --workers 2 --repeat 10 --out out")
        .exits(1)
        .says("5.7% to 51.0%")
        .says("0.0% to 27.8%");
    let rate = lab.result()["failure_rates"][0].take();
    assert_eq!([&rate["failures"], &rate["runs"]], [2, 10]);
    let said = lab.run("runs flaky --local").exits(0).stderr;
    let entries = &said[said.find("quarantine = [").unwrap()..];
    lab.shell_suite("echo 'a*\"b'; echo 'ax\"b'", "false", entries);
    lab.run("run plan.toml --out out").exits(1);
    lab.assert_outcomes("quarantined a*\"b\nfailed ax\"b");
}

#[test]
fn a_test_whose_file_has_changed_goes_first() {
    let lab = Lab::without_hub();
    (1..=8).for_each(|number| lab.write(&format!("{number}.sh"), "sleep 0.1"));
    lab.write("9.sh", "true");
    lab.shell_suite("ls ?.sh", "echo $1 >> began; sh $1", "slots = 2");
    lab.run("run plan.toml").exits(0);
    lab.write("9.sh", "true # changed");
    lab.write("began", "");
    lab.run("run plan.toml").exits(0);
    let began = lab.await_lines("began", 9);
    assert!(began[..3].contains(&"9.sh".to_owned()), "{began:?}");
}
