//! Values from the submitter's environment.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::harness::{Lab, Reply, Site, assert_has, until};

const WITH_SECRET: &str = "env 'PASSWORD=hunter 2/\"zebra'";

/// It fails, and the server repeats all that it was told.
fn leaky(lab: &Lab) -> Site {
    let site = Site::start(|visit| Reply::ok(format!("{visit:?}")).status(401));
    lab.plan(
        &site.url,
        r#"
        [load]
        users = 1
        think = "50ms"
        duration = "10m"
        [[load.scenario]]
        [[load.scenario.step]]
        request = "POST /login?p={{ env.PASSWORD }}"
        auth = { basic = { user = "ann", password = "{{ env.PASSWORD }}" } }
        json = { password = "{{ env.PASSWORD }}" }
    "#,
    );
    site
}

fn tells(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.contains("zebra") || text.contains("0hunter") || text.contains("YW5uOmh1bnRl")
}

fn files_that_tell(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files_that_tell(&entry.unwrap().path()))
            .collect(),
        Err(_) => {
            Vec::from_iter(tells(&fs::read(path).unwrap_or_default()).then(|| path.to_owned()))
        }
    }
}

#[test]
fn a_secret_is_in_one_private_file_until_its_run_ends_and_nowhere_after() {
    let mut lab = Lab::with_hub("");
    let site = leaky(&lab);
    let worker = lab.worker("a", "");
    lab.run("agents offline a").exits(0);
    lab.start_under(WITH_SECRET, "run plan.toml --detach")
        .finish()
        .exits(0);
    lab.restart_hub();
    lab.run("agents online a").exits(0);
    site.await_more(3);
    assert_eq!(site.visits()[0].json()["password"], "hunter 2/\"zebra");
    let kept = lab.path("hub/secrets/1");
    assert_eq!(
        fs::metadata(&kept).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(files_that_tell(&lab.path("")), [kept]);

    let sample = lab.stop("1")["load"]["samples"][0].take();
    assert_has(&sample["request"], "POST /login?p=***");
    until(|| files_that_tell(&lab.path("")), Vec::is_empty);
    assert!(!tells(worker.await_text("joined").stderr.as_bytes()));
}

#[test]
fn a_secret_is_masked_in_a_rehearsal_and_in_what_commands_print() {
    let lab = Lab::without_hub();
    let _site = leaky(&lab);
    let output = lab
        .start_under(WITH_SECRET, "run plan.toml --once")
        .finish()
        .exits(1)
        .says("Basic ***");
    assert!(!tells(output.stdout.as_bytes()), "{output:?}");

    let deploy = "[deploy]\nenv = { P = '{{ env.PASSWORD }}' }\n";
    for rest in [
        "setup = 'echo \"is $P\"; false'\n[tests]\nrun = ['true']",
        "setup = 'echo Q=$P >> $TESTRIG_ENV'\n[tests]\nrun = ['sh', '-c', 'echo \"is $Q\"; false']",
        "[tests]\nrun = ['sh', '-c', 'echo \"is $P\"; false']",
        "[tests]\nlist = ['sh', '-c', 'echo \"is $P\"']\nrun = ['sh', '-c', 'false', '{id}']",
        "[tests]\nrun = ['sh', '-c', 'printf \"1..2\\\\nok 1\\\\nnot ok 2 is $P\\\\n# %0290d$P\\\\n\" 0']",
        "[load]\niterations = 1\n[[load.scenario]]\ncommand = ['sh', '-c', 'echo \"is $P\"; false']",
    ] {
        lab.write("plan.toml", format!("{deploy}{rest}"));
        lab.start_under(WITH_SECRET, "run plan.toml --out out")
            .finish()
            .says("is ***");
        assert_eq!(files_that_tell(&lab.path("")), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_missing_variable_is_an_error_before_anything_is_sent() {
    let lab = Lab::without_hub();
    let site = leaky(&lab);
    for command in ["run", "check"] {
        lab.run(&format!("{command} plan.toml"))
            .fails_in_a_sentence(2, "set PASSWORD");
    }
    assert!(site.visits().is_empty());
}

#[test]
fn a_damaged_file_of_secrets_costs_only_its_run() {
    let mut lab = Lab::with_hub("");
    let (_site, _worker) = (leaky(&lab), lab.worker("a", ""));
    lab.run("agents offline a").exits(0);
    lab.start_under(WITH_SECRET, "run plan.toml --detach")
        .finish()
        .exits(0);
    lab.kill_hub();
    lab.write("hub/secrets/1", "{\"PASS");
    lab.restart_hub();
    lab.run("agents online a").exits(0);
    lab.run("runs attach 1")
        .exits(3)
        .says("lost the run's secrets");
}
