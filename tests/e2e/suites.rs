//! Suites, through the generic adapter: buckets, verdicts, reports, retries and diagnosis.

use serde_json::json;

use crate::harness::{Lab, assert_has};

#[test]
fn fixed_buckets_reach_real_workers_and_each_slot_has_its_own_number() {
    let lab = Lab::without_hub();
    lab.shell_suite(
        "seq 34",
        "echo $AgentName $TESTRIG_SLOT >> slots; echo $1 >> ran",
        "schedule = 'fixed'",
    );
    lab.run("run plan.toml --workers 3 --slots 1 --out out")
        .exits(0)
        .says("34 passed");
    assert_eq!(lab.bucket_sizes(), [12, 11, 11]);
    assert_eq!(lab.tally("agent"), "12 local-1, 11 local-2, 11 local-3");
    assert_eq!(lab.read("ran").lines().count(), 34);
    let slots: std::collections::BTreeSet<_> = lab.await_lines("slots", 34).into_iter().collect();
    assert_eq!(
        Vec::from_iter(slots),
        ["local-1 0", "local-2 1", "local-3 2"]
    );
    assert!(lab.result().get("load").is_none());
}

#[test]
fn an_idle_agent_takes_the_tests_that_wait_behind_a_slow_one() {
    let lab = Lab::without_hub();
    // The first test ends only when all the others have run.
    let script =
        "touch ran-$1; while [ $1 = 1 ] && [ $(ls ran-* | wc -l) -lt 40 ]; do sleep 0.05; done";
    lab.shell_suite("seq 40", script, "slots = 1");
    lab.run("run plan.toml --workers 2 --out out").exits(0);
    assert_eq!(lab.tally("agent"), "1 local-1, 39 local-2");
}

#[test]
fn the_second_run_starts_with_the_longest_test() {
    let lab = Lab::without_hub();
    lab.shell_suite("seq 20", "[ $1 != 20 ] || sleep 1", "slots = 1");
    for (first_on, size) in [(None, None), (Some("local-1"), Some(1))] {
        lab.run("run plan.toml --workers 2 --out out").exits(0);
        assert!(first_on.is_none_or(|agent| lab.test("20")["agent"] == agent));
        assert!(size.is_none_or(|size| lab.bucket_sizes()[0] == size));
    }
}

#[test]
fn finding_no_tests_is_not_a_pass_and_launches_nothing() {
    let lab = Lab::without_hub();
    lab.write(
        "plan.toml",
        "[tests]\nlist = ['true']\nrun = ['touch', 'launched', '{ids}']",
    );
    lab.run("run plan.toml --out out")
        .exits(3)
        .says("found no tests");
    assert!(!lab.path("launched").exists());
    assert_has(lab.read("out/junit.xml"), "errors=\"1\"");

    lab.shell_suite("echo cannot list >&2; exit 4", "true", "");
    lab.run("run plan.toml")
        .exits(3)
        .says("`list` exited with code 4: cannot list");
}

#[test]
fn a_pass_on_retry_is_flaky_and_only_failures_can_be_run_again() {
    let lab = Lab::without_hub();
    let script = "case $1 in flaky) [ -e mark ] || ! touch mark;; broken) [ -e mended ];; esac";
    lab.shell_suite("printf 'good\\nflaky\\nbroken\\n'", script, "");
    lab.run("run plan.toml --retries 2 --out out")
        .exits(1)
        .says("1 flaky test passed only on another try");
    lab.assert_outcomes("passed good\nflaky flaky\nfailed broken");
    assert_eq!(
        ["good", "flaky", "broken"].map(|id| lab.test(id)["attempts"].take()),
        [1, 2, 3]
    );

    lab.write("mended", "");
    lab.run("run plan.toml --only-failed --out out").exits(0);
    lab.assert_outcomes("passed broken");
    lab.run("run plan.toml --only-failed 2")
        .fails_in_a_sentence(2, "no test failed in run 2");
    lab.run("run plan.toml --only good --only gone --out out")
        .exits(3);
    lab.assert_outcomes("passed good\nnot_executed gone");
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    let lab = Lab::without_hub();
    lab.shell_suite("seq 50", "[ $1 != 3 ]", "slots = 1");
    lab.run("run plan.toml --fail-fast --out out")
        .exits(1)
        .says("fail fast");
    assert_eq!(lab.tally("outcome"), "1 failed, 47 not_executed, 2 passed");
}

#[test]
fn each_failure_is_diagnosed_and_the_verdict_stays() {
    let lab = Lab::without_hub();
    lab.write(
        "check",
        r#"
        for id; do case $id in
            always) bad=1;;
            once) [ -e $TESTRIG_HOME/mark ] || { touch $TESTRIG_HOME/mark; bad=1; };;
            here) [ $AgentName = local-2 ] || bad=1;;
            polluter) dirty=1;;
            victim) bad=$dirty;;
        esac; echo "${bad:+not }ok - $id"; bad=; done; echo "1..$#""#,
    );
    let list = "echo always once here a polluter b c victim | tr ' ' '\\n'";
    lab.write("plan.toml", format!("[tests]\nlist = ['sh', '-c', '''{list}''']\nrun = 'sh check {{ids}}'\nschedule = 'fixed'\nslots = 1"));
    lab.run("run plan.toml --workers 2 --diagnose --out out")
        .exits(1)
        .says("polluted by: polluter")
        .says("reproduce: sh check polluter victim")
        .says("passed 5 of 5 alone, on local-2");
    let labels =
        ["always", "once", "here", "victim", "a"].map(|id| lab.test(id)["diagnosis"].take());
    assert_eq!(
        json!(labels),
        json!([
            "consistent",
            "flaky",
            "machine_specific",
            "order_dependent",
            null
        ])
    );
    assert_eq!(lab.tally("outcome"), "4 failed, 4 passed");

    lab.run("run plan.toml --diagnose --set tests.diagnose_limit=1")
        .exits(1)
        .says("2 failures got no diagnosis");
}

#[test]
fn a_batch_that_has_only_an_exit_code_is_told_apart_and_never_excused() {
    let lab = Lab::without_hub();
    let plan = |script: &str| {
        format!(
            "[tests]\nlist = 'seq 3'\nrun = ['sh', '-c', '{script}', 'sh', '{{ids}}']\nslots = 1"
        )
    };
    lab.write("plan.toml", plan("for id; do [ $id != 2 ] || exit 1; done"));
    lab.run("run plan.toml --out out").exits(1);
    lab.assert_outcomes("passed 1\nfailed 2\npassed 3");
    lab.write("plan.toml", plan("[ $# = 1 ]"));
    lab.run("run plan.toml").exits(1).says("each passed alone");
}

#[test]
fn a_report_and_an_exit_code_must_both_agree_to_a_pass() {
    let lab = Lab::without_hub();
    lab.write("good.xml", "\u{feff}<testsuite tests='9'>\r\n<testcase name='a'/><testcase name='b' status='notrun'/></testsuite>");
    lab.write("cut.xml", "<testsuite><testcase name='a'/>");
    lab.write("empty.xml", "<testsuite/>");
    let run = "['sh', '-c', 'case {id} in code) cp good.xml {report}; exit 1;; none) ;; *) cp {id}.xml {report};; esac']";
    lab.write(
        "plan.toml",
        format!("[tests]\nlist = 'cat ids'\nrun = {run}"),
    );
    lab.write("ids", "\u{feff}good\r\n\r\ncut\nempty\ncode\nnone");
    lab.run("run plan.toml --out out")
        .exits(1)
        .says("it was not written");
    lab.assert_outcomes("passed good::a\nskipped good::b\ncrashed cut\nnot_executed empty\npassed code::a\nskipped code::b\nfailed code\ncrashed none");
}

#[test]
fn a_matrix_runs_the_suite_in_each_environment_and_shows_a_grid() {
    let lab = Lab::with_hub("");
    let _workers = [("a", "pg"), ("b", "pg"), ("c", "lite")]
        .map(|(name, db)| lab.worker(name, &format!("--attr db={db}")));
    lab.shell_suite(
        "seq 12; [ $AgentName != c ] || echo extra",
        "[ $AgentName$1 != c7 ]",
        "[agents]\nmatrix = ['db']",
    );
    let output = lab.run("run plan.toml --out out").exits(1);
    assert_has(
        output
            .stdout
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        "test db=lite db=pg 7 failed passed",
    );
    assert_eq!(lab.tally("outcome"), "1 failed, 24 passed");
    assert_has(&lab.result()["warnings"], "did not run them: extra");
    assert_eq!(
        lab.test("7")["environment"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["db"]
    );

    let mut terminal = lab.terminal("tui");
    terminal.await_text("4 Tests");
    terminal.press("4");
    terminal.await_text("▶ 7 ✗ failed ✓ passed");
    lab.run("run plan.toml --set agents.matrix=[\\\"gpu\\\"]")
        .exits(3)
        .says("no agent has gpu");
}

#[test]
fn the_dashboard_shows_buckets_running_tests_and_a_failures_output() {
    let lab = Lab::without_hub();
    let script = r"case $1 in 2) printf 'the \033[31mcause\033[0m\nlast'; exit 1;; 3) until [ -e go ]; do sleep 0.05; done;; esac";
    lab.shell_suite("seq 5", script, "slots = 1\nschedule = 'fixed'");
    let mut terminal = lab.terminal("run plan.toml");
    terminal.await_text("2 of 5 tests");
    assert_has(terminal.await_text("bucket 1 ━"), "2/5");
    terminal.press("4");
    assert_has(terminal.await_text("▶ 2 ✗ failed local-1"), "3 local-1");
    terminal.press("\r");
    terminal.await_text("the cause");
    terminal.press("\x1b");
    lab.write("go", "");
    assert_has(terminal.exits(1), "4 passed, 1 failed");
}

#[test]
fn bad_plans_and_commands_say_what_to_do() {
    let lab = Lab::without_hub();
    lab.run("test -- make check")
        .fails_in_a_sentence(2, "--adapter generic");
    lab.run("test -- make check")
        .fails_in_a_sentence(2, r#"tests.run = ["make", "check"]"#);
    lab.run("test --adapter pytst -- x")
        .fails_in_a_sentence(2, "did you mean `pytest`?");
    lab.run("test --set retries=1 -- pytest")
        .fails_in_a_sentence(2, "--set tests.retries=1");
    lab.run("test --coverage --adapter generic -- true")
        .fails_in_a_sentence(2, "cannot measure coverage");
    lab.run("test -- no-such-folder/pytest")
        .exits(3)
        .says("could not start");
    for (plan, advice) in [
        ("[tests]", "does not say what to run"),
        (
            "[tests]\nlist = 'ls'\nrun = 'check'",
            "neither {id} nor {ids}",
        ),
        (
            "[tests]\nlist = 'ls | sort'\nrun = 'check {id}'",
            "needs a shell",
        ),
        ("[tests]\ncommand = []", "start it with a program"),
        (
            "[tests]\ncommand = 'pytest'\n[load]",
            "both [load] and [tests]",
        ),
        (
            "[tests]\ncommand = 'pytest'\n[deploy]\nfiles = ['dta']",
            "there is no `dta`",
        ),
        (
            "[tests]\ncommand = 'pytest'\n[deploy]\nsetup = 'setp.sh'",
            "cannot read",
        ),
    ] {
        lab.write("plan.toml", plan);
        lab.run("run plan.toml").exits(2).says(advice);
    }
}

#[test]
#[cfg(unix)]
fn a_listing_may_be_in_utf_16_and_a_garbled_id_is_refused() {
    let lab = Lab::without_hub();
    lab.shell_suite("cat ids", "test $1 = größe", "");
    let units = "\u{feff}größe\r\n".encode_utf16();
    lab.write("ids", Vec::from_iter(units.flat_map(u16::to_le_bytes)));
    lab.run("run plan.toml").exits(0);
    lab.write("ids", b"gr\xf6\xdfe\r\n");
    lab.run("run plan.toml").exits(3).says("not in UTF-8");
}

#[test]
#[cfg(target_os = "linux")]
fn the_time_to_end_what_a_test_has_left_behind_does_not_time_it_out() {
    let lab = Lab::without_hub();
    let script = "trap \"\" TERM; sleep 600 & echo $! > stray";
    lab.shell_suite("echo leaves", script, "[timeouts]\ntest = '1900ms'");
    lab.run("run plan.toml --out out").exits(0);
    assert!(!crate::harness::is_alive(
        lab.read("stray").trim().parse().unwrap()
    ));
}

#[test]
#[cfg(target_os = "linux")]
fn tests_share_a_guard_and_meet_nothing_that_an_earlier_one_did_to_it() {
    use crate::harness::{is_alive, until};

    let lab = Lab::without_hub();
    let script = "echo $PPID >> guards; case $1 in
        11) setsid sleep 600 & echo $! > stray ;;
        12) ! kill -0 $(cat stray) ;;
        13) trap '' TERM; kill $PPID ;;
        14) sleep 0.1 ;;
        15) kill -KILL $PPID; sleep 600 ;;
        esac";
    lab.shell_suite("seq 20", script, "slots = 1");
    lab.run("run plan.toml --workers 1 --out out").exits(1);
    assert_eq!(lab.tally("outcome"), "1 crashed, 19 passed");
    assert_eq!(lab.test("15")["outcome"], "crashed");
    let guards = lab.read("guards");
    let guards = guards.lines().map(|id| id.parse::<u32>().unwrap());
    let guards = std::collections::BTreeSet::from_iter(guards);
    assert!(guards.len() < 20, "{guards:?}");
    until(|| guards.iter().any(|&id| is_alive(id)), |is_any| !is_any);
}
