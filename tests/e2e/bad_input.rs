//! Mistakes, and what is said about them.

use std::net::TcpListener;

use crate::harness::{Lab, Server};

/// Nothing listens on port 1 of loopback.
const NOBODY: &str = "127.0.0.1:1";

#[test]
fn a_faulty_plan_is_shown_with_its_line_underlined_and_a_suggestion() {
    let lab = Lab::without_hub();
    lab.write(
        "plan.toml",
        format!("target = 'http://{NOBODY}'\n\n[load]\nusres = 5\n"),
    );
    lab.write("result.json", "an earlier run's");
    let output = lab.run("run plan.toml --out .").exits(2);
    assert!(!lab.path("result.json").exists());
    output
        .says("plan.toml:4:1")
        .says("usres = 5")
        .says("^^^^^")
        .says("did you mean `users`?");
    assert!(!lab.path("local").exists(), "nothing ran");
}

#[test]
fn each_bad_argument_gets_one_sentence() {
    let lab = Lab::without_hub();
    lab.write("file", "not a token");
    let load = |flags| format!("load http://{NOBODY} {flags}");
    for (line, advice) in [
        ("load shop.test/items".to_owned(), "start it with http://"),
        ("load http://".to_owned(), "is not a usable URL"),
        ("run missing.toml".to_owned(), "missing.toml"),
        (
            "hub --listen 7420".to_owned(),
            "write it like 127.0.0.1:7420",
        ),
        (
            "hub --listen 127.0.0.1:0 --data file".to_owned(),
            "cannot use file",
        ),
        ("worker --weight 0".to_owned(), "take it offline"),
        ("worker --name ../x".to_owned(), "cannot be an agent's name"),
        (
            "agents list --hub 127.0.0.1 --token-file file".to_owned(),
            "not a testrig token",
        ),
        ("runs show latest".to_owned(), "use a number"),
        (load("--users 0"), "--users: a load cannot have 0 users"),
        (load("--duration 30"), "add a unit"),
        (load("--threshold 'p95 < 300'"), "--threshold"),
        (load("-H nocolon"), "write 'Name: value'"),
        (load("--body @missing"), "missing"),
        (load("--status 20"), "from 200 to 599"),
        (load("--status 2xx"), "list each one"),
        (
            load("--select os=mac --select OS=linux"),
            "two values of os",
        ),
        (load("--set users=3"), "--set load.users=3"),
        ("load plan.toml".to_owned(), "`testrig run`"),
        (format!("run http://{NOBODY}"), "`testrig load`"),
        (load("--cacert file"), "file"),
        (load("--out file"), "choose another --out"),
        (load("--detach"), "--detach needs a hub"),
    ] {
        lab.run(&line).fails_in_a_sentence(2, advice);
    }
}

#[test]
fn a_refused_connection_fails_the_run_with_what_to_check() {
    let output = Lab::without_hub()
        .run(&format!("load http://{NOBODY} -n 5"))
        .exits(1);
    output.says("connection refused at 127.0.0.1:1; check that the server is running");
}

#[test]
fn an_unreachable_hub_is_incomplete() {
    let lab = Lab::with_hub("");
    let with = |hub: &str| {
        lab.run(&format!(
            "load http://{NOBODY} --hub {hub} --token-file hub/tokens/admin"
        ))
    };
    with(NOBODY).fails_in_a_sentence(3, "cannot reach the hub at ws://127.0.0.1:1");
    with(&Server::start().url).fails_in_a_sentence(3, "does not answer like a testrig hub");
}

#[test]
fn a_port_or_a_data_folder_in_use_is_named() {
    let (lab, taken) = (Lab::with_hub(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    let output = lab.run(&format!("hub --listen {address} --data other"));
    output.fails_in_a_sentence(2, &format!("{address} is already in use"));
    lab.run("hub --listen 127.0.0.1:0")
        .fails_in_a_sentence(2, "another hub is running");
}

#[test]
fn the_dashboard_says_that_it_needs_a_terminal() {
    Lab::with_hub("")
        .run("tui")
        .fails_in_a_sentence(2, "needs a terminal");
}
