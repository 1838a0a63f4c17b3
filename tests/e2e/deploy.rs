//! Files, setup, cleanup and artifacts.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::{Lab, Process, Server, assert_has};

fn noise(length: usize, seed: u32) -> Vec<u8> {
    (0..length as u32 / 4)
        .flat_map(|n| (n + seed).wrapping_mul(2_654_435_761).to_le_bytes())
        .collect()
}

#[test]
#[ignore = "needs git"]
fn what_git_ignores_in_any_case_stays_at_home_and_so_does_a_token_in_utf_16() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    let token = lab.run("tokens create ann --role runner").exits(0).stdout;
    let units = [0xfeff].into_iter().chain(token.encode_utf16());
    lab.write(
        "project/ann.token",
        Vec::from_iter(units.flat_map(u16::to_le_bytes)),
    );
    lab.write("project/.gitignore", "*.pem\n");
    lab.write("project/id.PEM", "");
    lab.write(
        "project/plan.toml",
        "[tests]\nrun = 'test ! -e id.PEM -a ! -e ann.token'",
    );
    for (setting, code) in [("false", 1), ("true", 0)] {
        let git = format!("cd project && git init -q && git config core.ignorecase {setting}");
        lab.shell(&git).finish().exits(0);
        lab.run("run project/plan.toml --token-file project/ann.token")
            .exits(code);
    }
}

#[test]
fn a_project_arrives_whole_and_a_second_run_sends_only_what_changed() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.write("project/.git/config", "");
    lab.write("project/.gitignore", "*.log\n");
    lab.write("project/noise.log", "");
    lab.write("project/data/large", noise(3_000_000, 0));
    lab.write("project/sub/check", "#!/bin/sh\ntest -L ../alias -a -s ../alias -a ! -e ../noise.log -a ! -e ../.git -a ! -L ../escape\n");
    fs::set_permissions(
        lab.path("project/sub/check"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    symlink("data/large", lab.path("project/alias")).unwrap();
    symlink("../hub", lab.path("project/escape")).unwrap();
    lab.write("project/sub/plan.toml", "[tests]\nrun = './check'");
    let fetched = || {
        lab.run("run project/sub/plan.toml --out out")
            .exits(0)
            .says("not deployed: escape");
        lab.result()["agents"][0]["bytes_fetched"].as_u64().unwrap()
    };
    assert!(fetched() > 3_000_000);
    lab.write("project/data/small", noise(1000, 1));
    assert_eq!(fetched(), 1000);

    let pieces = fs::read_dir(lab.path("workers/a/pieces"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let piece = pieces
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap();
    fs::write(piece, noise(1 << 20, 9)).unwrap();
    assert_eq!(fetched(), 1 << 20);

    lab.run("run project/sub/plan.toml --set deploy.max_size=1MB")
        .fails_in_a_sentence(2, "data/large (3");
}

#[test]
fn a_local_run_works_in_place_unless_it_has_a_deploy_table() {
    let lab = Lab::without_hub();
    lab.shell_suite("echo 1", "touch here", "[deploy]\nfiles = []");
    lab.run("run plan.toml").exits(0);
    assert!(!lab.path("here").exists());
    lab.shell_suite("echo 1", "touch here", "");
    lab.run("run plan.toml").exits(0);
    assert!(lab.path("here").exists());
}

#[test]
fn hooks_and_tests_get_the_variables_but_never_the_token() {
    let lab = Lab::with_hub("");
    let token = lab.read("hub/tokens/worker");
    let _workers = [("a", 50), ("b", 70)].map(|(name, weight)| {
        let mut command = lab.command(&format!("worker --name {name} --weight {weight}"));
        let worker = Process::start(
            command
                .env("TESTRIG_TOKEN", token.trim())
                .env("COPY", token.trim()),
        );
        worker.await_text("joined");
        worker
    });
    lab.write("my.token", &token);
    lab.write("setup.sh", "\u{feff}#!/bin/sh\r\nenv > $TestLogsDir/setup\r\necho 'FROM_SETUP=a b' >> $TESTRIG_ENV\r\n");
    let deploy = "[deploy]\nsetup = 'setup.sh'\ncleanup = 'mkdir $TestLogsDir/z; env > $TestLogsDir/z/cleanup'\nenv = { STAGE = 'qa' }";
    lab.shell_suite(
        "echo $FROM_SETUP; seq 19",
        "[ ! -e hub -a ! -e my.token ] && env > $TestLogsDir/test",
        &format!("schedule = 'fixed'\n{deploy}"),
    );
    lab.run("run plan.toml --out out").exits(0);
    assert_eq!(lab.test("a b")["outcome"], "passed");
    for (file, after_setup) in [("setup", false), ("test", true), ("z/cleanup", true)] {
        let variables = lab.read(&format!("out/artifacts/b/{file}"));
        let host = lab.address().split(':').next().unwrap();
        for (name, ours, value) in [
            ("TotalAgents", "TOTAL_AGENTS", "2\n"),
            ("ControllerName", "CONTROLLER_NAME", host),
            ("AgentName", "AGENT_NAME", "b\n"),
            ("AgentId", "AGENT_ID", "2\n"),
            ("AgentWeighting", "AGENT_WEIGHTING", "70\n"),
            ("TestDir", "TEST_DIR", "/"),
            ("TestDeploymentDir", "TEST_DEPLOYMENT_DIR", "/"),
            ("TestLogsDir", "TEST_LOGS_DIR", "/"),
        ] {
            assert_has(&variables, &format!("{name}={value}"));
            assert_has(&variables, &format!("TESTRIG_{ours}={value}"));
        }
        assert_has(&variables, "STAGE=qa");
        assert_eq!(variables.contains("FROM_SETUP=a b"), after_setup);
        assert!(!variables.contains(token.trim()));
    }
}

#[test]
fn an_agent_whose_setup_fails_cleans_up_and_leaves_with_its_output_shown() {
    let lab = Lab::without_hub();
    let deploy = "[deploy]\nsetup = 'echo looking for a disk; echo none; [ $AgentId = 2 ]'\ncleanup = 'touch $TestLogsDir/cleaned'";
    lab.shell_suite("seq 30", "true", deploy);
    lab.run("run plan.toml --workers 2 --out out")
        .exits(0)
        .says("local-1 failed: its setup exited with code 1")
        .says("| looking for a disk");
    assert_eq!(lab.tally("agent"), "30 local-2");
    assert!(lab.path("out/artifacts/local-1/cleaned").exists());

    lab.run("run plan.toml")
        .exits(3)
        .says("| looking for a disk");
    lab.run("run plan.toml --set 'deploy.setup=echo so far; sleep 600' --set timeouts.setup=2s")
        .exits(3)
        .says("still setting up")
        .says("| so far");
}

#[test]
fn a_server_that_the_setup_starts_lasts_until_after_the_cleanup() {
    let lab = Lab::without_hub();
    let alive = "kill -0 $(cat $TESTRIG_HOME/pid)";
    let deploy = format!(
        "[deploy]\nsetup = 'sleep 600 & echo $! > $TESTRIG_HOME/pid; echo >> $TESTRIG_CACHE/runs'\ncleanup = '{alive} && cp $TESTRIG_CACHE/runs $TestLogsDir'"
    );
    lab.shell_suite("seq 2", alive, &deploy);
    for runs in ["\n", "\n\n"] {
        lab.run("run plan.toml --out out").exits(0);
        assert_eq!(
            (lab.read("out/artifacts/local-1/runs"), lab.survivors("pid")),
            (runs.to_owned(), vec![])
        );
    }
}

#[test]
fn a_load_has_files_hooks_and_artifacts_too() {
    let (lab, server) = (Lab::without_hub(), Server::start());
    lab.write("users.csv", "ada\n");
    lab.write("lab.toml", "[deploy]\nfiles = ['*.csv']\nsetup = 'cp users.csv $TestLogsDir'\ncleanup = 'echo stale lock; false'");
    let load = format!(
        "load {} --requests 50 --workers 2 --config lab.toml --out out",
        server.url
    );
    lab.run(&load)
        .exits(0)
        .says("did not clean up")
        .says("| stale lock");
    assert_eq!(
        (
            lab.read("out/artifacts/local-2/users.csv"),
            server.seen().requests
        ),
        ("ada\n".to_owned(), 50)
    );

    lab.run(&format!("{load} --set deploy.setup=\\\"false\\\""))
        .exits(3);
    assert_eq!(server.seen().requests, 50);
    assert!(!lab.path("out/artifacts/local-2").exists());
}

#[test]
fn a_viewer_can_fetch_artifacts_but_send_no_files() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.shell_suite("echo 1", "echo kept > $TestLogsDir/log", "");
    let viewer = "--token-file hub/tokens/viewer";
    lab.run(&format!("run plan.toml {viewer}"))
        .fails_in_a_sentence(2, "can only watch");
    assert_eq!(lab.run("run plan.toml --detach").exits(0).stdout, "1\n");
    lab.run(&format!("runs attach 1 --out out {viewer}"))
        .exits(0);
    assert_eq!(lab.read("out/artifacts/a/log"), "kept\n");
}

#[test]
fn each_platform_gets_its_own_setup_and_none_is_forgotten() {
    let lab = Lab::without_hub();
    let os = std::env::consts::OS;
    let other = if os == "macos" { "linux" } else { "macos" };
    lab.write("project/own.sh", "echo STAGE=own >>$TESTRIG_ENV");
    let run = |deploy: &str, flags: &str| {
        let tests = "[tests]\nrun = ['sh', '-c', 'test $STAGE = own']";
        lab.write(
            "project/plan.toml",
            format!("{tests}\n[deploy]\nfiles = ['plan.toml']\n{deploy}"),
        );
        lab.run(&format!("run project/plan.toml {flags}"))
    };
    run(
        "setup = 'exit 1'",
        &format!("--set deploy.setup.{os}=project/own.sh"),
    )
    .exits(0);
    let usual =
        format!("setup = {{ {other} = 'exit 1', default = 'own.sh' }}\ncleanup.{other} = 'exit 1'");
    run(&usual, "--set deploy.cleanup.default=").exits(0);
    run(&usual, "").exits(3).says(&format!(
        "deploy.cleanup names other platforms, and not {os}"
    ));
    run("setup.widnows = 'x'", "").exits(2).says("windows");
}

#[test]
#[cfg(target_os = "linux")]
fn names_are_refused_only_if_an_agent_of_the_run_cannot_hold_them() {
    let lab = Lab::with_hub("");
    let _linux = lab.worker("a", "");
    for name in ["log 12:00", "aux/a.c", "Src/a", "src/b"] {
        lab.write(&format!("project/{name}"), "");
    }
    lab.write(
        "project/plan.toml",
        "[tests]\nrun = ['test', '-e', 'log 12:00']",
    );
    lab.run("run project/plan.toml").exits(0);

    let _other = lab.worker("b", "--attr os=windows");
    let names = r#"agents on Windows cannot hold some of the files: `aux` is the name of a device; `log 12:00` has a control character or one of <>:"\|?*; `src` differs from `Src` only in case"#;
    lab.run("run project/plan.toml")
        .fails_in_a_sentence(2, names);
    lab.run("run project/plan.toml --select os=macos")
        .fails_in_a_sentence(2, "macOS cannot hold some of the files: `src` differs");
    lab.run("run project/plan.toml --select os=linux").exits(0);
}

#[test]
fn a_script_with_crlf_is_named_as_the_cause() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.write("project/check", "#!/usr/bin/env sh\r\nexit 0\r\n");
    fs::set_permissions(lab.path("project/check"), fs::Permissions::from_mode(0o755)).unwrap();
    lab.write("project/plan.toml", "[tests]\nrun = ['./check']");
    lab.run("run project/plan.toml")
        .exits(3)
        .says("scripts with CRLF line ends: check;")
        .says("cannot start `./check`, whose `#!` line ends with CRLF");
}
