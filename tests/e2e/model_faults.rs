//! Executions whose executors, workers, guards and hub go wrong.

use serde_json::json;

use crate::harness::{Lab, Process, Signal, assert_has, until};

const HELD: &str = r#"[ $name != e_Open ] || until [ -e "$TESTRIG_HOME/go" ]; do sleep 0.01; done"#;

#[test]
fn a_step_that_breaks_its_executor_fails_though_another_gets_through_it() {
    for (rule, says) in [
        ("exit 0", "exited with code 0"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("echo hello", "answered `hello`"),
        (
            r#"printf '{"status":"pass"}\n{"status":"pass"}\n'"#,
            "wrote more than its answer",
        ),
        ("sleep 600", "silent past timeouts.test"),
    ] {
        let lab = Lab::without_hub();
        lab.door(&format!(
            "[ $name != e_Open ] || ! mkdir once 2>&- || {rule}"
        ));
        lab.run("model drive door.json --workers 2 --set timeouts.test=3s --set model.shrink_walks=3 --out out -- sh run.sh")
            .exits(1)
            .says("e_Open failed on")
            .says(says);
        assert_has(lab.read("out/junit.xml"), r#"failures="1""#);
        assert!(lab.survivors("pids").is_empty());
    }
}

#[test]
fn a_crash_is_shrunk_like_any_failure() {
    let lab = Lab::without_hub();
    lab.door("[ $name != e_Wait ] || { echo 'it is jammed' >&2; exit 9; }");
    lab.run("model drive door.json --generator random(never) --seed 1 --out out -- sh run.sh")
        .exits(1)
        .says("exited with code 9: it is jammed");
    let failure = lab.result()["model"]["failure"].take();
    assert_eq!(
        json!([failure["shrunk_steps"], failure["minimal"]]),
        json!([7, true])
    );
}

#[test]
fn a_run_does_not_pass_without_the_answer_of_a_command_that_was_killed() {
    let lab = Lab::with_hub("");
    lab.door(HELD);
    lab.run("model drive door.json --detach").exits(0);
    let first = lab.start("model attach Door -- sh run.sh");
    until(
        || lab.execution("1"),
        |model| model["executors"][0]["step"] == "e_Open",
    );
    first.signal(Signal::KILL);
    lab.await_executors("1", &["dropped"]);
    assert_eq!(lab.execution("1")["edges_covered"], 2);
    until(|| lab.survivors("pids"), Vec::is_empty);
    lab.write("go", "");
    lab.run("model attach Door -- sh run.sh")
        .exits(3)
        .says("was dropped at e_Open")
        .says("cut off with a step in hand");
}

#[test]
fn a_command_that_is_back_after_the_end_fails_the_stored_run_and_exits_with_that() {
    let mut lab = Lab::with_hub("");
    lab.door("if [ $name = e_Open ] && mkdir once 2>&-; then echo >> waits; until [ -e go ]; do sleep 0.05; done; status=fail; fi");
    lab.run("model drive door.json --set timeouts.test=3s --detach")
        .exits(0);
    let first = lab.start("model attach Door -- sh run.sh");
    lab.await_lines("waits", 1);
    first.freeze();
    lab.write("go", "");
    lab.kill_hub();
    lab.restart_hub();
    lab.run("model attach Door -- sh run.sh").exits(3);
    first.signal(Signal::CONT);
    first.finish().exits(1).says("e_Open failed");
    until(|| lab.listed("1", "verdict"), |verdict| verdict == "failed");
    assert_eq!(lab.execution("1")["failure"]["result"], "it is broken");
}

#[test]
fn a_lost_workers_executor_is_dropped_and_another_worker_goes_on() {
    let lab = Lab::with_hub("--lease 1s");
    let first = lab.worker("a", "");
    lab.door(HELD);
    lab.write(
        "plan.toml",
        "[deploy]\nfiles = ['run.sh']\n[model]\nfile = 'door.json'\ncommand = 'sh run.sh'",
    );
    let run = lab.start("run plan.toml");
    run.await_text("attached");
    until(
        || lab.execution("1"),
        |model| model["executors"][0]["step"] == "e_Open",
    );
    first.freeze();
    lab.await_executors("1", &["dropped"]);
    lab.write("go", "");
    let _second = lab.worker("b", "");
    run.finish().exits(0).says("agent a was lost");
}

#[test]
fn a_restarted_hub_keeps_its_coverage_and_hears_of_a_failure_that_it_missed() {
    for (rule, code) in [
        ("", 0),
        ("[ $name != e_Open ] || ! mkdir once || status=fail", 1),
    ] {
        let mut lab = Lab::with_hub("");
        lab.door(&format!("{HELD}; {rule}"));
        let drive = lab.start("model drive door.json --out out -- sh run.sh");
        drive.await_text("attached");
        until(
            || lab.execution("1"),
            |model| model["executors"][0]["step"] == "e_Open",
        );
        // An action is answered once all before it is stored.
        lab.run("runs promote 1").exits(2);
        lab.kill_hub();
        lab.write("go", "");
        lab.restart_hub();
        drive.finish().exits(code);
        let model = lab.result()["model"].take();
        let wanted = if code == 0 {
            json!([2, 5, null])
        } else {
            json!([1, 2, "e_Open"])
        };
        assert_eq!(
            json!([
                model["walks"],
                model["edges_covered"],
                model["failure"]["step"]
            ]),
            wanted
        );
    }
}

fn children(parent: u32) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{parent}/task"))
        .unwrap()
        .flatten();
    let lists =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    Vec::from_iter(
        String::from_iter(lists)
            .split_whitespace()
            .map(str::to_owned),
    )
}

#[test]
fn a_guard_that_loops_ends_its_own_run_and_no_other() {
    let lab = Lab::with_hub("");
    lab.door("");
    let endless = lab.start("model drive door.json --generator random(never) -- sh run.sh");
    endless.await_text("attached");
    lab.write(
        "loop.json",
        lab.read("door.json")
            .replace("knocks > 0", "for (;;) try { for (;;); } catch {}"),
    );
    lab.run("model drive loop.json -- LOG=loop sh run.sh")
        .exits(3)
        .says("still running after 1s");
    lab.write(
        "stuck.json",
        lab.read("door.json")
            .replace("knocks > 0", "[].reverse.call({ length: 1e15 })"),
    );
    for (line, code) in [
        ("check stuck.json", 1),
        ("drive stuck.json -- LOG=stuck sh run.sh", 3),
    ] {
        lab.run(&format!("model {line}"))
            .exits(code)
            .says("stuck in a built-in function");
    }
    until(|| children(lab.hub().id()), |children| children.len() == 1);
    endless.signal(Signal::INT);
    endless.finish().exits(130).says("5 of 5 edges");
    assert!(
        ["steps", "loop"]
            .iter()
            .all(|log| lab.read(log).ends_with("abortAUT\n"))
    );
}

#[test]
fn no_part_of_a_secret_is_shown_where_an_executors_words_are_cut() {
    let lab = Lab::without_hub();
    lab.door("echo $KEY >&2; printf '%090d%s\\n' 0 $KEY");
    lab.write("secret.toml", "[deploy]\nenv = { KEY = '{{ env.KEY }}' }");
    let line = "model drive door.json --config secret.toml --out out -- sh run.sh";
    let output = lab
        .start_under("env KEY=swordfish-and-then-some-more", line)
        .finish()
        .exits(1)
        .says("000***");
    assert!(!(output.stdout + &output.stderr + &lab.read("out/result.json")).contains("sword"));
}

#[test]
fn the_last_step_may_be_answered_by_exiting_and_fails_if_that_is_a_crash() {
    for (rule, code) in [
        ("exit 0", 0),
        ("continue", 0),
        ("exit 7", 1),
        ("trap 'exit 7' EXIT", 1),
        ("trap 'echo more' EXIT", 1),
    ] {
        let lab = Lab::without_hub();
        lab.door(&format!("[ $name != abortAUT ] || {rule}"));
        let output = lab
            .run("model drive door.json -- sh -c 'true\n. ./run.sh'")
            .exits(code);
        assert_eq!(
            output.stdout.contains(r"-- sh -c $'true\x0a. ./run.sh'"),
            code == 1
        );
    }
}

/// Returns the run's command, once its executor has ended.
fn fail_while_the_hub_is_away(lab: &mut Lab) -> Process {
    lab.write(
        "plan.toml",
        "[model]\nfile = 'door.json'\ncommand = ['sh', 'run.sh']\n[deploy]\nfiles = ['run.sh']",
    );
    let command = lab.start("run plan.toml");
    lab.await_lines("waits", 1);
    lab.kill_hub();
    lab.write("go", "");
    until(|| lab.survivors("pids"), Vec::is_empty);
    command
}

#[test]
fn a_failure_outlasts_a_lease_that_ran_out_while_the_hub_was_away() {
    let mut lab = Lab::with_hub("--lease 4s");
    let _worker = lab.worker("a", "");
    lab.door("cd $TESTRIG_HOME; if [ $name = e_Open ] && mkdir once 2>&-; then echo >> waits; until [ -e go ]; do sleep 0.05; done; status=fail; fi");
    let command = fail_while_the_hub_is_away(&mut lab);
    lab.restart_hub();
    command.finish().exits(1).says("e_Open failed on a");
}

#[test]
fn a_lost_workers_failure_counts_during_its_run_and_after_it() {
    for is_over in [false, true] {
        let mut lab = Lab::with_hub("--lease 4s");
        let worker = lab.worker("a", "");
        lab.door("cd $TESTRIG_HOME; if [ $name = e_Open ]; then echo >> waits; if mkdir once 2>&-; then file=go status=fail; else file=end; fi; until [ -e $file ]; do sleep 0.05; done; fi");
        let command = fail_while_the_hub_is_away(&mut lab);
        worker.freeze();
        lab.restart_hub();
        let _other = lab.worker("b", "");
        command.await_text("a was lost");
        lab.await_lines("waits", 2);
        if !is_over {
            worker.signal(Signal::CONT);
            command.await_text("heard late: e_Open failed on a");
        }
        lab.write("end", "");
        command.finish().exits(if is_over { 0 } else { 1 });
        worker.signal(Signal::CONT);
        until(|| lab.listed("1", "verdict"), |verdict| verdict == "failed");
        lab.run("runs attach 1")
            .exits(1)
            .says("e_Open failed on a: it is broken");
    }
}
