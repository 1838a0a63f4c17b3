//! Agents that lack a program.

use std::os::unix::fs::symlink;

use crate::harness::{Lab, Process};

impl Lab {
    /// Starts a worker whose `PATH` has only these programs. Each is a name, or `NAME=OTHER`.
    pub fn worker_with(&self, name: &str, programs: &str) -> Process {
        let folder = self.path(&format!("bin-{name}"));
        std::fs::create_dir(&folder).unwrap();
        for program in programs.split(' ') {
            let (name, real) = program.split_once('=').unwrap_or((program, program));
            let all = std::env::var_os("PATH").unwrap();
            let mut places = std::env::split_paths(&all).map(|one| one.join(real));
            symlink(places.find(|one| one.exists()).unwrap(), folder.join(name)).unwrap();
        }
        let mut command = self.command(&format!("worker --name {name} --slots 1"));
        let worker = Process::start(command.env("PATH", folder));
        worker.await_text("joined");
        worker
    }
}

#[test]
fn an_agent_without_a_program_is_left_out_and_no_test_is_blamed() {
    let lab = Lab::with_hub("");
    let _workers = [("full", "sh seq ruby=true"), ("bare", "sh seq ln")]
        .map(|(name, programs)| lab.worker_with(name, programs));
    lab.write("project/check", "#!/usr/bin/env ruby\n");
    testrig_os::files::make_executable(&lab.path("project/check")).unwrap();
    let run = |command: &str, rest: &str| {
        let plan = format!("[tests]\nlist = 'seq 20'\nschedule = 'fixed'\nrun = {command}\n{rest}");
        lab.write("project/plan.toml", plan);
        lab.run("run project/plan.toml --out out")
    };
    let marks = "[deploy]\nneeds = ['ruby']\nsetup = 'echo $AgentName >>$TESTRIG_HOME/setups'";
    for (command, rest, why) in [
        ("'ruby {id}'", "", "`ruby`, which the tests' command starts"),
        ("['sh', '-c', 'ruby {id}']", "", "`ruby`, which the tests'"),
        ("'./check {id}'", "", "`ruby`, which runs `./check`"),
        ("'seq {id}'", marks, "`ruby`, which deploy.needs names"),
    ] {
        run(command, rest)
            .exits(0)
            .says(&format!("bare failed: it lacks {why}"));
        assert_eq!(lab.tally("agent"), "20 full");
    }
    assert_eq!(lab.read("setups"), "full\n");

    let output = run("'no-such {id}'", "").exits(3);
    let verdict = output.stdout.split_once("incomplete").unwrap().1;
    assert!(
        ["bare", "full", "`no-such`"]
            .iter()
            .all(|word| verdict.contains(word)),
        "{verdict}"
    );
    assert!(lab.tests().is_empty());

    let install =
        "[deploy]\nsetup = '/bin/ln -s /bin/true no-such; echo PATH=$PWD:$PATH >>$TESTRIG_ENV'";
    run("'no-such {id}'", install).exits(0);
    run("'seq {id}'", "[deploy]\nneeds = ['node >= 20']")
        .exits(2)
        .says("give a name alone");
}

#[test]
fn a_missing_linker_is_no_failed_test() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker_with("bare", "cargo rustc");
    let manifest = "[package]\nname = 'it'\nedition = '2024'\n[workspace]";
    lab.write("project/Cargo.toml", manifest);
    lab.write("project/src/lib.rs", "#[test] fn it() {}");
    let plan = "[tests]\ncommand = 'cargo test'\nbuild_once = false";
    lab.write("project/plan.toml", plan);
    lab.run("run project/plan.toml --out out")
        .exits(3)
        .says("it lacks `cc`, which the build needs");
    assert!(lab.tests().is_empty());
}
