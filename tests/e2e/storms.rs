//! Each fault of a lab, while a run of every kind is going on.

use std::fs;

use serde_json::json;

use crate::harness::{
    Cluster, Lab, Loss, Mix, Network, Process, Server, Signal, Wire, assert_has, until,
};

/// Long enough for a busy machine's heartbeats.
const LEASE: &str = "--lease 4s";

fn crew(lab: &Lab) -> [[Process; 4]; 2] {
    ["a", "b"].map(|letter| Mix::workers(lab, letter, ""))
}

fn signal(workers: &[Process], signal: Signal) {
    workers.iter().for_each(|worker| worker.signal(signal));
}

#[test]
fn the_hub_is_killed_for_longer_than_a_lease() {
    let mut lab = Lab::with_hub(LEASE);
    let (_crew, mix) = (crew(&lab), Mix::start(&lab));
    lab.kill_hub();
    mix.await_text("trying again");
    mix.await_pause(5);
    lab.restart_hub();
    mix.await_progress();
    assert_has(
        &mix.finish(&lab, Loss::Nothing)[0]["warnings"],
        "the work may have paused",
    );
}

#[test]
fn the_hub_and_half_the_workers_are_told_to_end_while_a_dashboard_reads_nothing() {
    let mut lab = Lab::with_hub("");
    let ([a, _b], mix, mut dashboard) = (crew(&lab), Mix::start(&lab), lab.terminal("tui"));
    dashboard.await_text("load-a");
    dashboard.signal(Signal::STOP);
    signal(&a, Signal::TERM);
    a.into_iter()
        .for_each(|worker| _ = worker.finish().exits(0));
    lab.hub().signal(Signal::TERM);
    lab.take_hub().finish().exits(0);
    lab.restart_hub();
    mix.await_progress();
    mix.finish(&lab, Loss::Nothing);
    dashboard.signal(Signal::CONT);
    dashboard.await_text("disconnected");
}

#[test]
fn workers_are_frozen_and_woken_after_their_leases() {
    let lab = Lab::with_hub(LEASE);
    let ([a, _b], mix) = (crew(&lab), Mix::start(&lab));
    a.iter().for_each(Process::freeze);
    mix.await_text("-a was lost");
    signal(&a, Signal::CONT);
    mix.await_progress();
    mix.finish(&lab, Loss::Requests);
}

#[test]
fn all_workers_are_killed_and_some_return() {
    let lab = Lab::with_hub(LEASE);
    let (crew, mix) = (crew(&lab), Mix::start(&lab));
    drop(crew);
    until(|| lab.survivors("pids"), Vec::is_empty);
    mix.await_text("waiting");
    let _a = Mix::workers(&lab, "a", "");
    mix.await_progress();
    mix.finish(&lab, Loss::Requests);
}

#[test]
#[cfg(debug_assertions)]
fn an_engine_that_panics_ends_its_run_on_that_agent_and_not_its_worker() {
    let mut lab = Lab::with_hub("");
    let _b = Mix::workers(&lab, "b", "");
    let mut a = [
        ("load", "load"),
        ("tests", "tests"),
        ("replay", "load"),
        ("model", "model"),
    ]
    .map(|(kind, engine)| {
        lab.environment = vec![("TESTRIG_CRASH_IN", engine.to_owned())];
        lab.worker(&format!("{kind}-a"), &format!("--attr for={kind}"))
    });
    lab.environment.clear();
    let mix = Mix::start(&lab);
    mix.await_text("this is a bug in testrig");
    assert_eq!(mix.finish(&lab, Loss::Requests)[0]["load"]["exact"], false);
    assert!(a.iter_mut().all(Process::is_running));
    lab.await_states(["ready"; 8]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_crashes_and_comes_back() {
    let cluster = Cluster::start("");
    let lab = Lab::with_hub(&format!("--db {}", cluster.url()));
    let (_crew, mix) = (crew(&lab), Mix::start(&lab));
    cluster.halt();
    lab.hub().await_text("nothing can be stored");
    cluster.resume();
    until(|| lab.get("/healthz", None).0, |&status| status == 200);
    mix.finish(&lab, Loss::Nothing);
}

/// Starts a command that has a small disk of its own at `folder`.
pub fn with_a_disk(lab: &Lab, folder: &str, size: &str, line: &str) -> Process {
    fs::create_dir_all(lab.path(folder)).unwrap();
    lab.start_under(&format!(r#"unshare --mount sh -c 'mount -t tmpfs -o size={size} disk {folder} && exec "$0" "$@"'"#), line)
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_the_hubs_disk_fills_up_and_is_freed() {
    let mut lab = Lab::without_hub();
    let hub = with_a_disk(&lab, "hub", "32m", "hub --listen 127.0.0.1:0");
    let disk = format!("/proc/{}/root{}", hub.id(), lab.path("hub").display());
    lab.adopt_hub(hub);
    lab.environment = vec![(
        "TESTRIG_TOKEN",
        fs::read_to_string(format!("{disk}/tokens/admin")).unwrap(),
    )];
    let (_crew, mix) = (crew(&lab), Mix::start(&lab));
    assert!(fs::write(format!("{disk}/filler"), vec![0; 32 << 20]).is_err());
    lab.hub().await_text("nothing can be stored");
    lab.write("project/new", "a file that the hub has no room for");
    lab.run("run project/tests.toml")
        .exits(3)
        .says("the hub's disk is too full");
    fs::remove_file(format!("{disk}/filler")).unwrap();
    mix.finish(&lab, Loss::Nothing);
}

/// A suite whose one test checks the `count` files of 1 MiB that are deployed with it.
pub fn suite_with_files(lab: &Lab, count: usize) {
    for file in 0..count {
        // Noise, which does not compress.
        let bytes = (0..1u64 << 17).scan(file as u64 + 1, |state, _| {
            *state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            Some((*state ^ *state >> 29).to_le_bytes())
        });
        lab.write(
            &format!("project/{file}.bin"),
            Vec::from_iter(bytes.flatten()),
        );
    }
    lab.shell_suite(
        "echo 1",
        "for file in $TESTRIG_HOME/project/*.bin; do cmp $file ${file##*/} || exit 1; done",
        "",
    );
    lab.write("project/plan.toml", lab.read("plan.toml"));
}

#[test]
fn a_hub_that_is_killed_during_an_upload_still_gets_the_run() {
    let mut lab = Lab::with_hub("");
    suite_with_files(&lab, 24);
    let command = lab.start("run project/plan.toml");
    until(
        || lab.path("hub/files/inputs").exists(),
        |&has_begun| has_begun,
    );
    lab.restart_hub();
    let _worker = lab.worker("a", "");
    command.finish().exits(0);
}

#[test]
fn damaged_files_in_a_cache_are_never_used() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    let damage = |folder: &str| {
        for file in fs::read_dir(lab.path(folder)).unwrap().flatten() {
            let bytes = fs::read(file.path()).unwrap();
            fs::write(file.path(), Vec::from_iter(bytes.iter().map(|byte| !byte))).unwrap();
        }
    };
    suite_with_files(&lab, 3);
    lab.run("run project/plan.toml").exits(0);
    damage("workers/a/pieces");
    lab.run("run project/plan.toml").exits(0);

    damage("workers/a/pieces");
    damage("hub/files/inputs");
    lab.run("run project/plan.toml")
        .exits(3)
        .says("was damaged; submit the run again");
    lab.run("run project/plan.toml").exits(0);
}

#[test]
#[ignore = "needs libfaketime"]
fn the_wall_clock_jumps_ahead_and_then_back_across_a_restart() {
    let (mut lab, server) = (Lab::without_hub(), Server::start());
    let library = format!(
        "/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1",
        std::env::consts::ARCH
    );
    let set_clock = |lab: &Lab, years: i32| {
        testrig_os::files::write_whole(&lab.path("clock"), format!("{years:+}y").as_bytes())
            .unwrap()
    };
    set_clock(&lab, 0);
    lab.environment = vec![
        ("LD_PRELOAD", library),
        (
            "FAKETIME_TIMESTAMP_FILE",
            lab.path("clock").display().to_string(),
        ),
        ("FAKETIME_CACHE_DURATION", "1".into()),
        ("DONT_FAKE_MONOTONIC", "1".into()),
    ];
    lab.start_hub(&format!("--listen {} --keep-for 1h", Lab::own_address()));
    let (_crew, _spare, mix) = (
        crew(&lab),
        lab.worker("spare", "--attr for=time"),
        Mix::start(&lab),
    );
    let timed = lab.detach(&format!(
        "{} --select for=time --think 100ms --duration 12s",
        server.url
    ));
    set_clock(&lab, 10);
    until(
        || (lab.run("agents online spare"), lab.hub_log()).1,
        |log| log.lines().last().unwrap()[..3] != log[..3],
    );
    mix.await_progress();
    set_clock(&lab, -10);
    lab.kill_hub();
    lab.start_hub(&format!("--listen {} --keep-for 1h", lab.address()));
    mix.finish(&lab, Loss::Nothing);
    lab.run(&format!("runs attach {timed} --out out"));
    let result = lab.result();
    assert_eq!(
        (&result["load"]["requests"], &result["load"]["seconds"]),
        (&server.seen().requests.into(), &12.0.into()),
        "{result:#}"
    );
}

/// A hub and its target in one network, and the `a` workers in another. They reach the hub by a wire of their own.
struct Split {
    lab: Lab,
    wire: Wire,
    near: Network,
    far: Network,
}

impl Split {
    fn new(flags: &str) -> Self {
        let (far, near, mut lab) = (Network::new(), Network::new(), Lab::without_hub());
        Network::join([(&far, "10.1.0.2/24"), (&near, "10.1.0.1/24")]);
        let wire = Wire::lay(&near, &far, lab.path("wire.json"));
        lab.start_hub(&format!("--listen 0.0.0.0:7420 {flags}"));
        Self {
            lab,
            wire,
            near,
            far,
        }
    }

    /// `start` gets the flags that lead a worker over the wire.
    fn afar<T>(&self, start: impl FnOnce(&str) -> T) -> T {
        self.far.enter();
        let started = start("--hub wss://10.2.0.1:7420 --token-file hub/tokens/worker");
        self.near.enter();
        started
    }

    fn mix(&self) -> ([[Process; 4]; 2], Mix) {
        let crew = [
            self.afar(|flags| Mix::workers(&self.lab, "a", flags)),
            Mix::workers(&self.lab, "b", ""),
        ];
        (crew, Mix::start_at(&self.lab, "10.1.0.1:0"))
    }
}

fn partition(budget: serde_json::Value) {
    let split = Split::new(LEASE);
    let (_crew, mix) = split.mix();
    split.wire.set(json!({ "budget": budget }));
    mix.await_text("-a was lost");
    (0..3).for_each(|_| mix.await_progress());
    split.wire.set(json!({}));
    split.lab.await_states(["running"; 8]);
    let [load, ..] = mix.finish(&split.lab, Loss::Requests);
    assert_eq!(load["load"]["exact"], true);
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_workers_are_cut_off() {
    partition(json!({ "wire": 0, "far": 0 }));
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_workers_are_heard_but_hear_nothing() {
    partition(json!({ "wire": 0 }));
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_workers_hear_but_are_not_heard() {
    partition(json!({ "far": 0 }));
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_slow_and_lossy_link_loses_nothing() {
    let split = Split::new("--lease 30s");
    let (_crew, mix) = split.mix();
    split.wire.set(json!({ "delay": 0.2, "loss": 0.05 }));
    (0..5).for_each(|_| mix.await_progress());
    mix.finish(&split.lab, Loss::Nothing);
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_transfer_that_is_cut_goes_on_where_it_was() {
    let split = Split::new(LEASE);
    let (lab, _worker) = (&split.lab, split.afar(|flags| split.lab.worker("a", flags)));
    suite_with_files(lab, 8);
    split.wire.set(json!({ "budget": { "wire": 4 << 20 } }));
    let command = lab.start("run project/plan.toml --out out");
    command.await_text("a was lost");
    split.wire.set(json!({}));
    command.finish().exits(0);
    let fetched = lab.result()["agents"][0]["bytes_fetched"].as_u64().unwrap();
    assert!((1..8 << 20).contains(&fetched), "{fetched}");
}
