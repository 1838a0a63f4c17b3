//! A run and the commands that follow it: signals, detaching and history.

use std::process::Stdio;

use crate::harness::{Lab, Server, Signal, assert_has, is_alive, until};

const LONG: &str = "--users 4 --think 20ms --duration 10m";

#[test]
fn a_signal_stops_the_run_and_still_prints_and_writes_it() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    for (signal, place) in [
        (Signal::INT, ""),
        (Signal::TERM, ""),
        (Signal::INT, "--workers 2"),
    ] {
        let server = Server::start();
        let command = lab.start(&format!("load {} {LONG} {place} --out out", server.url));
        server.await_requests(10);
        command.signal(signal);
        assert_has(command.finish().exits(130).stdout, "a person stopped it");
        assert_eq!(lab.result()["verdict"], "stopped");
        assert_eq!(lab.result()["load"]["requests"], server.seen().requests);
        assert_eq!(lab.agents("state"), ["ready"]);
    }
}

#[test]
fn a_signal_that_comes_twice_at_once_counts_as_one() {
    let (lab, server) = (Lab::without_hub(), Server::start());
    let command = lab.start(&format!("load {}/held {LONG} --out out", server.url));
    server.await_requests(1);
    command.signal(Signal::TERM);
    command.signal(Signal::INT);
    command.await_text("stopping run 1");
    server.release();
    command.finish().exits(130);
    assert_eq!(lab.result()["verdict"], "stopped");
}

#[test]
fn a_second_signal_leaves_at_once_with_no_stale_result() {
    let (lab, server) = (Lab::without_hub(), Server::start());
    lab.run(&format!("load {} -n 1 --out out", server.url))
        .exits(0);
    let stuck = "--timeout 9m --set timeouts.drain=9m --out out";
    let command = lab.start(&format!("load {}/held {LONG} {stuck}", server.url));
    server.await_requests(2);
    command.signal(Signal::INT);
    command.await_text("stopping run 2");
    command.await_text("finishing: ");
    let insist = || {
        command.signal(Signal::INT);
        is_alive(command.id())
    };
    until(insist, |alive| !alive);
    command.finish().exits(130);
    assert!(!lab.path("out/result.json").exists());
}

#[test]
fn a_detached_run_goes_on_and_attach_exits_as_it_would_have() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    let output = lab.run(&format!(
        "load {}/held -n 3 --status 201 --detach",
        server.url
    ));
    assert_eq!(output.exits(0).stdout, "1\n");
    let attached = lab.start("runs attach 1 --out out");
    attached.await_text("started on 1 agent");
    assert_eq!(lab.run("runs list --json").json()[0]["state"], "running");
    server.release();
    attached.finish().exits(1);

    lab.run("runs attach 1").exits(1).says("status 200");
    assert_eq!(lab.run("runs show 1 --json").json(), lab.result());
    lab.run("runs list").exits(0).says("finished  failed");
    lab.run("runs stop 1")
        .fails_in_a_sentence(2, "not queued or running");
    lab.run("runs attach 2")
        .fails_in_a_sentence(2, "there is no run 2");
}

#[test]
fn a_run_outlives_a_client_that_is_cut_off_and_one_that_only_watched() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    let submitter = lab.start(&format!("load {} {LONG}", server.url));
    server.await_requests(1);
    drop(submitter);
    let watcher = lab.start("runs attach 1");
    watcher.await_text("started on");
    watcher.signal(Signal::INT);
    watcher.finish().exits(130).says("run 1 goes on");

    server.await_requests(server.seen().requests + 20);
    assert_eq!(lab.stop("1")["load"]["requests"], server.seen().requests);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let lab = Lab::with_hub("");
    for line in ["runs list --json", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = lab
            .command(line)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(0), &[][..])
        );
    }
}

#[test]
fn control_characters_in_a_name_reach_no_terminal() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    let load = format!("load {} -n 1 --name 'x\x1b]0;y\x07\u{9b}2J'", server.url);
    for line in [&*load, "runs list", "runs show 1", "runs show 1 --json"] {
        let output = lab.run(line).exits(0).says("]0;y");
        let text = output.stdout + &output.stderr;
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }
}
