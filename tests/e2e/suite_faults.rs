//! Suites when tests hang, crash and flood, and when workers and hubs die.

use crate::harness::{Lab, Signal, assert_has, until};

/// Tests wait for the file `go`, once they have said that they are there.
const GATED: &str = "cd $TESTRIG_HOME; echo $$ >> $AgentName.began; until [ -e go ] || [ -e $AgentName.go ]; do sleep 0.05; done; echo $1 >> ended";

#[test]
fn a_test_that_hangs_is_ended_with_its_whole_tree_and_the_next_starts() {
    let lab = Lab::without_hub();
    let stubborn = "(setsid sh -c 'trap \"\" TERM; echo $$ >> pids; exec sleep 600' &)";
    let script = format!(
        "case $1 in 1) {stubborn}; echo stuck; sleep 600;; 2) (setsid sleep 600 & echo $! >> pids);; 3) kill -SEGV $$;; 4) kill -KILL $PPID; sleep 600;; esac"
    );
    lab.shell_suite("seq 5", &script, "slots = 1\n[timeouts]\ntest = '2s'");
    lab.run("run plan.toml --out out").exits(1).says("SIGSEGV");
    lab.assert_outcomes("timed_out 1\npassed 2\ncrashed 3\ncrashed 4\npassed 5");
    assert_has(&lab.test("1")["output"], "stuck");
    assert_eq!(
        (lab.await_lines("pids", 2).len(), lab.survivors("pids")),
        (2, vec![])
    );
}

#[test]
fn at_the_runs_timeout_the_rest_are_not_executed_and_cleanup_runs() {
    let lab = Lab::without_hub();
    let rest =
        "slots = 1\n[timeouts]\nrun = '4s'\n[deploy]\ncleanup = 'touch $TESTRIG_HOME/cleaned'";
    lab.shell_suite("seq 4", "[ $1 = 1 ] || sleep 600", rest);
    lab.run("run plan.toml --out out")
        .exits(3)
        .says("timeouts.run");
    assert_eq!(lab.tally("outcome"), "3 not_executed, 1 passed");
    assert!(lab.path("cleaned").exists());
}

#[test]
fn a_stop_ends_the_tests_and_cleanup_runs() {
    let lab = Lab::without_hub();
    lab.shell_suite(
        "seq 4",
        GATED,
        "[deploy]\ncleanup = 'touch $TESTRIG_HOME/cleaned'",
    );
    let command = lab.start("run plan.toml --out out");
    lab.await_lines("local-1.began", 1);
    command.signal(Signal::INT);
    command.finish().exits(130);
    assert_eq!(
        (lab.tally("outcome"), lab.survivors("local-1.began")),
        ("4 not_executed".to_owned(), vec![])
    );
    assert!(lab.path("cleaned").exists());
}

#[test]
fn huge_output_keeps_its_head_and_tail_and_the_xml_stays_valid() {
    let lab = Lab::without_hub();
    let script = r"printf 'first \033[31m\001\377 ]]> <&\n'; yes $(seq 50) | head -c 50000000; echo last; exit 1";
    lab.shell_suite(r"printf 'a<\033[2J&\n'", script, "");
    let output = lab.run("run plan.toml --out out").exits(1);
    assert!(!output.stdout.contains('\x1b') && !output.stderr.contains('\x1b'));
    let xml = lab.read("out/junit.xml");
    assert!(xml.len() < 40_000 && !xml.contains(|c: char| c.is_control() && c != '\n'));
    for part in ["first", "]]&gt; &lt;&amp;", "bytes are left out", "last"] {
        assert_has(&xml, part);
    }
}

#[test]
fn a_killed_workers_tests_end_with_it_and_go_to_others() {
    let lab = Lab::with_hub("--lease 2s");
    let workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.shell_suite("seq 20", GATED, "schedule = 'fixed'");
    let command = lab.start("run plan.toml --out out");
    lab.await_lines("a.began", 1);
    workers[0].signal(Signal::KILL);
    until(|| lab.survivors("a.began"), Vec::is_empty);
    lab.write("go", "");
    command.finish().exits(0).says("agent a was lost");
    assert_eq!(
        (lab.tally("agent"), lab.read("ended").lines().count()),
        ("20 b".to_owned(), 20)
    );
}

#[test]
fn a_run_whose_only_worker_died_is_not_green() {
    let lab = Lab::with_hub("--lease 2s");
    let worker = lab.worker("a", "");
    lab.shell_suite("seq 6", GATED, "[agents]\nwait = '1s'");
    let command = lab.start("run plan.toml --out out");
    lab.await_lines("a.began", 1);
    worker.signal(Signal::KILL);
    command.finish().exits(3).says("6 tests did not run");
    assert_has(lab.read("out/junit.xml"), "errors=\"6\"");
}

#[test]
fn a_late_worker_cannot_report_a_test_that_was_given_away() {
    let lab = Lab::with_hub("--lease 2s");
    let workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    // The late attempt passes, because a failure counts under any lease.
    lab.shell_suite("echo 1", GATED, "");
    let command = lab.start("run plan.toml --out out");
    lab.await_lines("a.began", 1);
    workers[0].freeze();
    lab.write("a.go", "");
    lab.await_lines("b.began", 1);
    workers[0].signal(Signal::CONT);
    workers[0].await_text("done");
    lab.write("b.go", "");
    command.finish().exits(0);
    assert_eq!(
        (lab.tally("agent"), lab.test("1")["attempts"].take()),
        ("1 b".to_owned(), 1.into())
    );
}

#[test]
fn an_offline_agent_finishes_its_test_and_hands_back_the_rest() {
    let lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.shell_suite("seq 20", GATED, "schedule = 'fixed'");
    let command = lab.start("run plan.toml --out out");
    lab.await_lines("a.began", 1);
    lab.run("agents offline a").exits(0);
    lab.write("b.go", "");
    lab.await_lines("ended", 19);
    lab.write("a.go", "");
    command.finish().exits(0);
    assert_eq!(lab.tally("agent"), "1 a, 19 b");
}

#[test]
fn a_suite_outlives_its_hub_and_runs_no_test_twice() {
    let mut lab = Lab::with_hub("");
    let _worker = lab.worker("a", "--slots 2");
    lab.shell_suite("seq 30", GATED, "");
    let command = lab.start("run plan.toml --out out");
    lab.await_lines("a.began", 2);
    lab.kill_hub();
    lab.write("go", "");
    lab.await_lines("ended", 2);
    lab.restart_hub();
    command.finish().exits(0).says("30 passed");
    assert_eq!(lab.read("ended").lines().count(), 30);
}

#[test]
fn a_sick_agent_is_benched_and_its_tests_run_elsewhere() {
    let lab = Lab::without_hub();
    lab.shell_suite(
        "seq 120",
        "[ $AgentName = local-2 ] || { echo no space left; exit 1; }",
        "",
    );
    lab.run("run plan.toml --workers 2 --out out")
        .exits(0)
        .says("local-1 was benched")
        .says("no space left");
    assert_eq!(lab.tally("agent"), "120 local-2");
}
