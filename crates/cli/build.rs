//! Finds the commit that `--version` names.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

/// Sources that were unpacked inside another repository must not take its commit.
fn of_checkout() -> Option<String> {
    Path::new("../../.git").exists().then_some(())?;
    let branch = git(&["rev-parse", "--symbolic-full-name", "HEAD"])?;
    for name in ["HEAD", "logs/HEAD", &branch] {
        let path = git(&["rev-parse", "--git-path", name]).filter(|path| Path::new(path).exists());
        path.iter()
            .for_each(|path| println!("cargo::rerun-if-changed={path}"));
    }
    git(&["rev-parse", "HEAD"])
}

/// `cargo package` writes this file.
fn of_package() -> Option<String> {
    let text = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(
        text.split('"')
            .skip_while(|&part| part != "sha1")
            .nth(2)?
            .to_owned(),
    )
}

fn main() {
    println!("cargo::rerun-if-env-changed=TESTRIG_COMMIT");
    let given = env::var("TESTRIG_COMMIT")
        .ok()
        .filter(|commit| !commit.is_empty());
    let commit = given
        .or_else(of_checkout)
        .or_else(of_package)
        .map_or("unknown commit".to_owned(), |commit| {
            format!("{commit:.12}")
        });
    println!(
        "cargo::rustc-env=TESTRIG_BUILD={} ({commit})",
        env!("CARGO_PKG_VERSION")
    );
}
