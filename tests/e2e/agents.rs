//! Agents: joining, their states, and which of them a run gets.

use crate::harness::{Lab, Server, Signal, assert_has, until};

#[test]
fn a_worker_registers_with_its_attributes_and_counters() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "--weight 7 --attr Group=QA");
    let agent = until(
        || lab.run("agents show a --json").json(),
        |agent| agent["memory_bytes"] != 0,
    );
    assert_eq!(
        (&agent["state"], &agent["weight"]),
        (&"ready".into(), &7.into())
    );
    assert_eq!(agent["attributes"]["Group"], "QA");
    assert_eq!(agent["attributes"]["os"], std::env::consts::OS);
    assert_eq!(agent["attributes"]["arch"], std::env::consts::ARCH);
    assert_eq!(
        agent["attributes"]["hostname"],
        testrig_os::process::hostname()
    );
    assert_eq!(
        agent["attributes"]["cores"],
        testrig_os::limits::cores().to_string()
    );
    lab.run("agents list").exits(0).says("Group=QA");
    lab.run("agents show a").exits(0).says("network");
}

#[test]
fn an_agent_shows_its_version_slots_disk_and_time_away() {
    let (mut lab, version) = (Lab::with_hub(""), env!("CARGO_PKG_VERSION"));
    let worker = lab.worker("a", "--slots 37");
    let agent = lab.run("agents show a --json").json();
    assert!(agent["disk"]["free_bytes"].as_u64() > Some(0), "{agent}");
    assert!(agent["away_seconds"].is_null(), "{agent}");
    lab.run("agents show a").says("disk free");
    drop(worker);
    lab.await_states(["disconnected"]);
    lab.restart_hub();
    until(
        || lab.agents("away_seconds"),
        |away| away[0].as_u64() >= Some(1),
    );
    lab.run("agents list").says(version).says(" 37 ");
    lab.run("agents show a")
        .says(version)
        .says("37")
        .says("away");
}

#[test]
fn a_worker_may_start_before_its_hub_has_ever_run() {
    let mut lab = Lab::with_hub("");
    lab.kill_hub();
    std::fs::remove_dir_all(lab.path("hub")).unwrap();
    let worker = lab.start("worker --name early --token-file hub/tokens/worker");
    worker.await_text("waiting for a hub");
    lab.restart_hub();
    lab.await_states(["ready"]);

    lab.kill_hub();
    let second = lab.start("worker --name later");
    second.await_text("keeps trying");
    lab.restart_hub();
    lab.await_states(["ready", "ready"]);
}

#[test]
fn a_name_is_refused_to_another_worker_but_never_to_its_own() {
    let lab = Lab::with_hub("");
    let first = lab.worker("a", "");
    lab.run("worker --name a --data elsewhere")
        .fails_in_a_sentence(2, "a is taken");
    lab.run("worker --name a")
        .fails_in_a_sentence(2, "already running on this machine");
    drop(first);
    drop(lab.worker("a", ""));

    lab.await_states(["disconnected"]);
    lab.run("worker --name a --data elsewhere")
        .fails_in_a_sentence(2, "agents admit a");
    lab.run("agents admit a").exits(0);
    lab.worker("a", "--data elsewhere");
}

#[test]
fn offline_and_settings_survive_restarts_of_the_worker_and_the_hub() {
    let mut lab = Lab::with_hub("");
    let worker = lab.worker("a", "--weight 10");
    lab.run("agents offline a").exits(0);
    lab.run("agents set a --weight 20 --attr group=b").exits(0);
    drop(worker);
    lab.restart_hub();
    let _worker = lab.worker("a", "--weight 10");
    assert_eq!(lab.agents("state"), ["offline"]);
    assert_eq!(lab.agents("weight"), [20]);
    assert_eq!(lab.agents("attributes")[0]["group"], "b");

    lab.run("agents set a --reset").exits(0);
    lab.run("agents online a").exits(0);
    assert_eq!(lab.agents("state"), ["ready"]);
    assert_eq!(lab.agents("weight"), [10]);
}

#[test]
fn going_offline_drains_and_wait_returns_when_the_machine_is_free() {
    let (mut lab, server) = (Lab::with_hub(""), Server::start());
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    let load = "--users 4 --think 20ms --duration 10m --timeout 5m --set timeouts.drain=1ms";
    let run = lab.detach(&format!("{}/held {load}", server.url));
    server.await_requests(4);
    lab.await_users([2, 2]);

    let mut offline = lab.start("agents offline a --wait");
    offline.await_text("a was taken offline");
    lab.restart_hub();
    offline.await_text("the hub is back");
    lab.await_states(["offline", "running"]);
    lab.run("agents list").says("draining");
    assert_eq!(
        lab.agents("users"),
        [2, 2],
        "its users move only when they have stopped"
    );
    assert!(offline.is_running());
    server.release();
    offline.finish().exits(0).says("a is free");
    assert_eq!(lab.agents("users")[0], 0);
    lab.await_users([0, 4]);
    // The stop may cut a request of the other agent short.
    assert_eq!(lab.stop(&run)["agents"][0]["failed"], 0);
}

#[test]
fn a_mistyped_name_changes_no_agent() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.run("agents offline a z")
        .fails_in_a_sentence(2, "no agent is named z");
    assert_eq!(lab.agents("state"), ["ready"]);
}

#[test]
fn selection_ignores_case_and_says_what_ruled_each_agent_out() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _workers = [lab.worker("a", "--attr group=red"), lab.worker("b", "")];
    lab.run(&format!(
        "load {} -n 5 --select GROUP=Red --select OS=Linux --out out",
        server.url
    ))
    .exits(0);
    assert_eq!(lab.result()["agents"].as_array().unwrap().len(), 1);
    assert_eq!(lab.result()["agents"][0]["name"], "a");

    lab.run(&format!(
        "load {} --select group=blue --out out",
        server.url
    ))
    .exits(3);
    assert_eq!(lab.result()["verdict"], "incomplete");
    assert_has(&lab.result()["reasons"], "a has group=red, b has no group");
}

#[test]
fn a_run_waits_for_its_agents_and_says_why() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let (_a, b) = (lab.worker("a", ""), lab.worker("b", ""));
    b.signal(Signal::TERM);
    b.finish().exits(0);
    lab.run("agents offline a").exits(0);
    lab.await_states(["offline", "disconnected"]);
    let why = "a is offline, b is disconnected";
    lab.run(&format!("load {} --set agents.wait=200ms", server.url))
        .exits(3)
        .says(why);

    let waiting = lab.start(&format!("load {} -n 3", server.url));
    waiting.await_text(why);
    assert_eq!(lab.run("runs list --json").json()[0]["state"], "queued");
    lab.run("agents online a").exits(0);
    waiting.finish().exits(0);
    assert_eq!(server.seen().requests, 3);
}
