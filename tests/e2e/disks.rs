//! Disks that are too small for what a run deploys or leaves.

use std::fs;

use crate::harness::{Lab, assert_has, until};
use crate::storms::{suite_with_files, with_a_disk};

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_deployment_waits_for_room_or_goes_to_another_agent() {
    let lab = Lab::with_hub("");
    let worker = with_a_disk(&lab, "small", "16m", "worker --name a --data small");
    worker.await_text("joined");
    let filler = format!(
        "/proc/{}/root{}",
        worker.id(),
        lab.path("small/filler").display()
    );
    fs::write(&filler, vec![0; 15 << 20]).unwrap();
    until(
        || lab.run("agents list").stdout,
        |list| list.contains("disk full"),
    );
    suite_with_files(&lab, 4);
    let waiting = lab.start("run project/plan.toml");
    waiting.await_text("the disk of a is nearly full");
    fs::remove_file(&filler).unwrap();
    waiting.finish().exits(0);

    // Two runs' files do not fit, so those of the earlier one must go.
    lab.run("run project/plan.toml").exits(0);
    lab.run("run project/plan.toml").exits(0);

    suite_with_files(&lab, 8);
    let waiting = lab.start("run project/plan.toml --out out");
    waiting.await_text("the disk of a is too full for 16.8 MB of files");
    let _other = lab.worker("b", "");
    waiting.finish().exits(0);
    assert_eq!(lab.test("1")["agent"], "b");
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_local_run_does_not_wait_for_room() {
    let lab = Lab::without_hub();
    suite_with_files(&lab, 4);
    let run = |flags| {
        with_a_disk(
            &lab,
            "local/workers",
            "2m",
            &format!("run project/plan.toml {flags}"),
        )
        .finish()
    };
    run("").exits(0);
    run("--set deploy.env.A=1").exits(3).says("No space left");
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_files_that_do_not_fit_the_hub_are_refused_whole() {
    let mut lab = Lab::without_hub();
    let hub = with_a_disk(&lab, "hub", "16m", "hub --listen 127.0.0.1:0");
    let disk = format!("/proc/{}/root{}", hub.id(), lab.path("hub").display());
    lab.adopt_hub(hub);
    let token = fs::read_to_string(format!("{disk}/tokens/admin")).unwrap();
    lab.environment = vec![("TESTRIG_TOKEN", token)];
    let stored = || testrig_os::files::size_of(format!("{disk}/files").as_ref());
    let _workers = ["a", "b"].map(|name| lab.worker(name, ""));
    let run = |megabytes: u32| {
        let cleanup = format!("head -c {megabytes}000000 /dev/urandom > $TestLogsDir/log");
        lab.shell_suite("seq 2", "true", &format!("[deploy]\ncleanup = '{cleanup}'"));
        lab.write("project/plan.toml", lab.read("plan.toml"));
        lab.run("run project/plan.toml --out out")
    };
    run(20).exits(3);
    assert_has(
        &lab.result()["reasons"],
        "agent b could not send its artifacts: the hub's disk is too full",
    );
    assert_eq!(lab.agents("state"), ["ready", "ready"]);
    assert!(stored() < 100_000, "{}", stored());

    // There is room for those of one agent.
    run(8).exits(3);
    assert_eq!(lab.result()["reasons"].as_array().unwrap().len(), 1);
    assert_eq!(stored() / 100_000, 80);

    suite_with_files(&lab, 10);
    lab.run("run project/plan.toml")
        .exits(3)
        .says("the hub's disk is too full");
    assert_eq!(stored() / 100_000, 80);
}

#[test]
fn a_run_with_artifacts_over_the_limit_does_not_pass() {
    let lab = Lab::without_hub();
    lab.shell_suite("echo 1", "truncate -s 2G $TestLogsDir/video", "");
    lab.run("run plan.toml").exits(3).says("1 GB is the most");
}
