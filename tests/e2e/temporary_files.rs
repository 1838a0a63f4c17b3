//! The `TMPDIR` of a run.

use std::path::Path;

use crate::harness::{Lab, until};

const NOTE: &str = "echo $TMPDIR >> $TESTRIG_HOME/seen";

#[test]
fn all_commands_of_a_run_share_a_short_private_one_that_ends_with_it() {
    let mut lab = Lab::without_hub();
    let long = "long/".repeat(20);
    lab.write(&format!("{long}file"), "");
    lab.environment = vec![("TMPDIR", lab.path(&long).display().to_string())];
    let litter = "[ $(stat -c %a $TMPDIR) = 700 ] && mkdir -p $TMPDIR/a/b && chmod 0 $TMPDIR/a";
    let deploy = format!("[deploy]\nsetup = '{NOTE}'\ncleanup = '{NOTE}'");
    lab.shell_suite(
        &format!("{NOTE}; echo 1"),
        &format!("{NOTE}; {litter}"),
        &deploy,
    );
    lab.run("run plan.toml").exits(0);
    lab.run("run plan.toml").exits(0);
    let seen = lab.await_lines("seen", 8);
    assert!(
        seen.chunks(4)
            .all(|run| run.iter().all(|one| *one == run[0])),
        "{seen:?}"
    );
    assert_ne!(seen[0], seen[4]);
    assert!(
        seen.iter()
            .all(|one| one.len() < 25 && !Path::new(one).exists()),
        "{seen:?}"
    );
}

#[test]
fn one_that_the_plan_sets_wins_and_stays() {
    let lab = Lab::without_hub();
    lab.write("own/file", "");
    let deploy = format!("[deploy]\nenv = {{ TMPDIR = {:?} }}", lab.path("own"));
    lab.shell_suite("echo 1", "touch $TMPDIR/left", &deploy);
    lab.run("run plan.toml").exits(0);
    assert!(lab.path("own/left").exists());
}

#[test]
fn what_a_killed_worker_leaves_goes_at_its_next_start() {
    let lab = Lab::with_hub("");
    let worker = lab.worker("a", "");
    lab.shell_suite(
        "echo 1",
        &format!("touch $TMPDIR/left; {NOTE}; sleep 600"),
        "",
    );
    let run = lab.detach_plan();
    let folder = lab.await_lines("seen", 1).remove(0);
    drop(worker);
    lab.run(&format!("runs stop {run}")).exits(0);
    assert!(Path::new(&folder).join("left").exists());
    let _worker = lab.worker("a", "");
    until(|| Path::new(&folder).exists(), |exists| !exists);
}
