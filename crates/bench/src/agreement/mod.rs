//! Public suites, natively and on a hub with two workers. Any difference in ids, outcomes or the verdict is a failure.
//!
//! Each language has a module, with its suites and the readers of its frameworks' reports.
//!
//! Native outcomes come from the framework's own report. Those of Rust and `node --test` are
//! compared without the test's binary or file. The sources stay in `target/suites` for the next
//! run, and a file for each language pins and prepares them. Some suites fail natively too, which
//! is as good a comparison.

pub mod cpp;
mod go;
pub mod java;
pub mod javascript;
mod native;
pub mod python;
pub mod rust;
mod suite;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use self::native::{Native, Results};
use self::suite::Fetched;
pub use self::suite::Suite;
use crate::{Bench, lab};

const SUITES: [&[Suite]; 6] = [
    python::SUITES,
    javascript::SUITES,
    cpp::SUITES,
    java::SUITES,
    rust::SUITES,
    go::SUITES,
];

/// How often each id has each outcome. Tests may have one name.
type Outcomes = BTreeMap<(String, String), u32>;

pub fn measure(bench: &Bench) -> Result<()> {
    let _hub = lab::hub(bench)?;
    let _workers = lab::workers(bench, 2, 2)?;
    println!("| suite | command | results | verdict | differences |\n|---|---|---|---|---|");
    let mut differing = Vec::new();
    for suite in SUITES.into_iter().flatten() {
        if bench.is_chosen(suite.name) && !agrees(bench, suite)? {
            differing.push(suite.name);
        }
    }
    ensure!(
        differing.is_empty(),
        "testrig and the framework differ in {differing:?}"
    );
    Ok(())
}

/// Prints the suite's row, and its first differences.
fn agrees(bench: &Bench, suite: &Suite) -> Result<bool> {
    let (fetched, began) = (suite.fetch(bench)?, Instant::now());
    // What a native run leaves behind is not to help testrig, so each has its own copy.
    let mut native = Native::new(bench, &fetched)?;
    let theirs = counted((suite.framework.natively)(&mut native)?);
    let (ours, verdict) = on_the_lab(bench, suite, &fetched)?;
    let ours = counted(ours);
    let mut differences = BTreeSet::from_iter(theirs.keys().chain(ours.keys()));
    differences.retain(|key| ours.get(key) != theirs.get(key));
    let expected = if native.passed { "passed" } else { "failed" };
    let count = differences.len() + usize::from(verdict != expected);
    println!(
        "| {} | `{}` | {} | {verdict} | {count} |",
        suite.title(),
        suite.command.replace('|', "\\|"),
        theirs.values().sum::<u32>()
    );
    eprintln!("{} took {:.0?}", suite.name, began.elapsed());
    for key in differences.iter().take(20) {
        let (native, here) = (theirs.get(key), ours.get(key));
        eprintln!("{key:?}: natively {native:?}, here {here:?}");
    }
    Ok(count == 0 && !theirs.is_empty())
}

fn counted(results: Results) -> Outcomes {
    let mut outcomes = Outcomes::new();
    for (id, outcome) in results {
        let key = (without_number(&id).to_owned(), outcome);
        *outcomes.entry(key).or_default() += 1;
    }
    outcomes
}

/// testrig tells tests of one name apart by an ending such as ` #2`.
fn without_number(id: &str) -> &str {
    match id.rsplit_once(" #") {
        Some((name, number)) if number.parse::<u32>().is_ok() => without_number(name),
        _ => id,
    }
}

/// The results and the verdict.
fn on_the_lab(bench: &Bench, suite: &Suite, fetched: &Fetched) -> Result<(Results, String)> {
    let _ = fs::remove_dir_all(bench.path("out"));
    let hub = lab::flag(bench)?;
    let mut command = bench.command(&format!(
        "testrig test {hub} --set agents.min=2 --out ../out"
    ));
    if let Some(setup) = fetched.setup() {
        command.arg(format!("--set=deploy.setup={setup}"));
    }
    let output = command
        .arg("--")
        .args(fetched.words())
        .current_dir(fetched.copy(bench, "lab")?)
        .env_remove("CARGO_TARGET_DIR")
        .stderr(Stdio::piped())
        .output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let result = bench.result().with_context(|| said.into_owned())?;
    let tests = result["tests"]
        .as_array()
        .context("the result has no tests")?;
    let results = tests.iter().filter_map(|test| {
        let name = (suite.framework.name)(test["id"].as_str()?);
        Some((name, test["outcome"].as_str()?.to_owned()))
    });
    let remarks = ["reasons", "warnings"].map(|key| result[key].as_array());
    for remark in remarks.into_iter().flatten().flatten() {
        eprintln!("{remark}");
    }
    let verdict = result["verdict"].as_str().unwrap_or_default();
    Ok((results.collect(), verdict.to_owned()))
}
