//! Disks that are too small for what a run deploys or leaves.

use std::fs;

use crate::harness::{Lab, until};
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
