//! What those who run a hub need: health, metrics, logs, and agents that come and go.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Lab, Process, Server, Signal, assert_has, break_store, mend_store, until};

#[test]
fn health_needs_no_token_and_follows_the_database() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _worker = lab.worker("a", "");
    assert_eq!(lab.get("/healthz", None), (200, "ok\n".to_owned()));
    assert_eq!(
        [None, Some("worker"), Some("viewer")].map(|role| lab.get("/metrics", role).0),
        [401, 403, 200]
    );
    lab.detach(&format!(
        "{} --users 1 --think 50ms --duration 10m",
        server.url
    ));
    break_store(&lab.path("hub/store/testrig.db"));
    until(|| lab.get("/healthz", None).0, |&status| status == 503);
    assert_has(lab.get("/metrics", Some("viewer")).1, "testrig_store_up 0");
    mend_store(&lab.path("hub/store/testrig.db"));
    until(|| lab.get("/healthz", None).0, |&status| status == 200);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    lab.run(&format!("load {}", server.url)).exits(3);
    let _workers = [
        lab.worker("a", "--attr for=load"),
        lab.worker("b", "--attr for=tests"),
    ];
    lab.shell_suite("echo one", "sleep 600", "");
    lab.run("run plan.toml --detach --select for=tests")
        .exits(0);
    let run = lab.detach(&format!(
        r#"{} --select for=load --users 1 --think 50ms --duration 10m --name 'a"}} 1\'"#,
        server.url
    ));
    lab.await_seconds(&run, 2);
    let metrics = lab.get("/metrics", Some("viewer")).1;
    for line in [
        r#"testrig_agents{state="running"} 2"#,
        r#"testrig_runs_ended_total{kind="load",verdict="incomplete"} 1"#,
        r#"testrig_agent_users{agent="a"} 1"#,
        r#"testrig_load_failed_total{name="a\"} 1\\",run="3"} 0"#,
        "testrig_suite_tests{",
    ] {
        assert_has(&metrics, line);
    }
    lab.write("metrics", metrics);
    Process::start(
        Command::new("sh")
            .args(["-c", "promtool check metrics < metrics"])
            .current_dir(lab.path("")),
    )
    .finish()
    .exits(0);
}

#[test]
fn every_line_of_a_json_log_is_json_even_the_last() {
    let (lab, server) = (Lab::with_hub("--log-format json"), Server::start());
    let _worker = lab.worker("a", "--log-format json");
    lab.run(&format!("load {} --select no=such", server.url))
        .exits(3);
    let lines =
        |log: String| Vec::from_iter(log.lines().map(|line| line.parse::<Value>().unwrap()));
    let last = lines(until(|| lab.hub_log(), |log| log.contains("ended as")))
        .pop()
        .unwrap();
    assert_eq!(
        (&last["level"], &last["run"], &last["message"]),
        (
            &"WARN".into(),
            &1.into(),
            &"run 1: ended as incomplete".into()
        )
    );
    let refused = lines(
        lab.run("worker --name a --log-format json --log-level error")
            .exits(2)
            .stderr,
    );
    assert_eq!((refused.len(), &refused[0]["level"]), (1, &"ERROR".into()));
}

#[test]
fn an_ephemeral_agent_leaves_the_list_however_its_worker_goes() {
    let (mut lab, server) = (Lab::with_hub("--lease 2s"), Server::start());
    let workers = ["a", "b", "c"].map(|name| lab.worker(name, "--ephemeral"));
    let lasting = lab.worker("d", "");
    let run = lab.detach(&format!(
        "{} --users 12 --think 50ms --duration 10m",
        server.url
    ));
    lab.await_users([3; 4]);
    workers[0].signal(Signal::TERM);
    workers[1].signal(Signal::KILL);
    lab.await_users([6, 6]);
    assert_eq!(lab.stop(&run)["agents"][1]["lost"], true);

    lab.kill_hub();
    drop((workers, lasting));
    lab.restart_hub();
    until(|| lab.agents("name"), |names| *names == ["d"]);
    let _heir = lab.worker("c", "--ephemeral --data elsewhere");
}

#[test]
#[ignore = "needs git"]
fn the_version_names_the_commit() {
    let head = Process::start(Command::new("git").args(["rev-parse", "HEAD"]))
        .finish()
        .stdout;
    Lab::without_hub()
        .run("--version")
        .exits(0)
        .says(&format!(" ({head:.12}"));
}
