//! Large projects, whose unchanged files move from one run's folder to the next.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::harness::{Lab, Process};

/// `None` on a disk whose files are never reused. Each test's worker needs a name of its own, since
/// a folder counts as in use while any of the same name is.
fn lab(name: &str, flags: &str) -> Option<(Lab, Process)> {
    let lab = Lab::with_hub("");
    testrig_os::stamps::period(&lab.path(""))?;
    let worker = lab.worker(name, flags);
    (0..500).for_each(|number| lab.write(&format!("project/many/{number}"), "same"));
    lab.write("project/src/code", "good");
    Some((lab, worker))
}

impl Lab {
    /// Runs a test in the project. Returns what tells one of its files from a copy.
    #[track_caller]
    fn run_in_project(&self, test: &str, flags: &str, code: i32) -> (u64, Option<SystemTime>) {
        let plan = format!("[tests]\nrun = ['sh', '-ec', '''{test}''']\n");
        self.write("project/plan.toml", plan);
        let line = format!("run project/plan.toml {flags}");
        self.run(line.trim_end()).exits(code);
        let worker = self.path("workers").read_dir().unwrap().next().unwrap();
        let facts = fs::metadata(worker.unwrap().path().join("work-1/files/many/0")).unwrap();
        (facts.ino(), facts.created().ok())
    }
}

#[test]
fn a_run_gets_the_unchanged_files_of_the_last_as_new_and_none_of_its_changes() {
    let Some((lab, _worker)) = lab("a", "") else {
        return;
    };
    let spoil = "touch -r src/code $TMPDIR/time; printf evil >src/code; touch -r $TMPDIR/time src/code; \
        touch many/litter $TESTRIG_CACHE/built; chmod 600 many/1; rm many/2";
    let check = "cmp src/code $TESTRIG_HOME/project/src/code; [ ! -e many/litter -a -e many/2 ]; \
        [ $(stat -c %a many/1) = $(stat -c %a many/0) -a many/0 -nt $TESTRIG_CACHE/built ]";
    let first = lab.run_in_project(spoil, "", 0);
    lab.write("other/plan.toml", "[tests]\nrun = 'test ! -e many'");
    lab.run("run other/plan.toml").exits(0);
    assert_eq!(lab.run_in_project(check, "", 0), first);
    assert_eq!(lab.read("workers/a/runs/1/files/src/code"), "evil");
    assert!(!lab.path("workers/a/runs/1/files/many/0").exists());

    lab.write("project/src/code", "best");
    assert_eq!(lab.run_in_project(check, "", 0), first);
}

#[test]
fn a_folder_stays_whole_after_a_failure_and_for_another_owner_and_while_it_is_in_use() {
    let Some((lab, _worker)) = lab("b", "") else {
        return;
    };
    lab.run_in_project("false", "", 1);
    lab.run_in_project("true", &lab.token("ann", "--role runner"), 0);
    lab.run_in_project("true", "", 0);
    let _held = File::open(lab.path("workers/b/work-1/files/many/7")).unwrap();
    lab.run_in_project("true", "", 0);
    for run in 1..=3 {
        let kept = lab.path(&format!("workers/b/runs/{run}/files/many"));
        assert_eq!(kept.read_dir().unwrap().count(), 500, "{run}");
    }
}

#[test]
fn a_worker_that_keeps_no_folders_reuses_that_of_a_failure_too() {
    let Some((lab, _worker)) = lab("c", "--keep 1KB") else {
        return;
    };
    let first = lab.run_in_project("false", "", 1);
    assert_eq!(lab.run_in_project("true", "", 0), first);
    assert!(!lab.path("workers/c/work-1.donor").exists());
}
