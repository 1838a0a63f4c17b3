//! Test suites, beside pytest-xdist with as many processes.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::Bench;
use crate::rounds::{race, time};
use crate::table::{SECONDS, Target, WHOLE, row};

const TRIVIAL: &str = "import pytest\n\
    @pytest.mark.parametrize('n', range(100))\n\
    def test_trivial(n): pass\n";
const SKEWED: &str = "import time, pytest\n\
    @pytest.mark.parametrize('n', range(400))\n\
    def test_skewed(n): time.sleep(0.04 if n < 392 else 2)\n";
const IDEAL: f64 = (392.0 * 0.04 + 8.0 * 2.0) / 4.0;
const BOLTONS: &str = "boltons-26.2.0";

fn command(bench: &Bench, folder: &str, line: &str) -> Command {
    let mut command = bench.command(line);
    command.current_dir(bench.path(folder));
    command
}

/// The times of testrig, of xdist with as many `slots`, and of a `third` command.
fn times(bench: &Bench, folder: &str, slots: u32, third: &str) -> Result<[f64; 3]> {
    let ours = format!("testrig test --workers 1 --slots {slots} -- pytest -q");
    let lines = [&ours, &format!("pytest -q -n {slots}"), third];
    race(
        bench.few_rounds(),
        lines.map(|line| command(bench, folder, line)),
    )
}

pub fn measure(bench: &Bench) -> Result<()> {
    (0..50).try_for_each(|n| bench.write(format!("trivial/test_{n}.py"), TRIVIAL))?;
    let [ours, xdist, plain] = times(bench, "trivial", 2, "pytest -q")?;
    row("5,000 trivial tests, 2 slots", ours, SECONDS)
        .beside("xdist", xdist)
        .target(Target::AtMost(0.7))
        .print();
    row("the same", ours, SECONDS)
        .beside("plain pytest", plain)
        .print();

    bench.write("skewed/test_0.py", SKEWED)?;
    let [ours, xdist, start] = times(bench, "skewed", 4, "pytest -q --collect-only")?;
    row("392 short tests and 8 long, 4 slots", ours, SECONDS)
        .beside("xdist", xdist)
        .print();
    row("the same", ours, SECONDS)
        .beside("the ideal and pytest's start", IDEAL + start)
        .print();
    compare_outcomes(bench)
}

/// Test by test, on a real project.
fn compare_outcomes(bench: &Bench) -> Result<()> {
    let fetch = format!(
        "python3 -m pip download --no-deps --no-binary boltons {}",
        BOLTONS.replace('-', "==")
    );
    time(&mut bench.command(&fetch))?;
    time(&mut bench.command(&format!("tar xf {BOLTONS}.tar.gz")))?;
    let suite = "python3 -m pytest --doctest-modules boltons tests";

    let plain = command(bench, BOLTONS, &format!("{suite} -v"))
        .stdout(Stdio::piped())
        .output()?;
    let words = [
        ("PASSED", "passed"),
        ("XPASS", "passed"),
        ("FAILED", "failed"),
        ("ERROR", "failed"),
        ("SKIPPED", "skipped"),
        ("XFAIL", "skipped"),
    ];
    let text = String::from_utf8(plain.stdout)?;
    let lines = text.lines().filter(|line| line.ends_with("%]"));
    let theirs = lines.filter_map(|line| {
        words
            .iter()
            .find_map(|(word, outcome)| Some((line.rsplit_once(&format!(" {word} "))?.0, *outcome)))
    });
    let theirs: BTreeMap<_, _> = theirs.collect();

    command(
        bench,
        BOLTONS,
        &format!("testrig test --workers 2 --slots 2 --out ../out -- {suite}"),
    )
    .status()?;
    let result = bench.result()?;
    let tests = result["tests"]
        .as_array()
        .context("the result has no tests")?
        .iter();
    let ours: BTreeMap<_, _> = tests
        .filter_map(|test| test["id"].as_str().zip(test["outcome"].as_str()))
        .collect();

    let differing = theirs
        .keys()
        .chain(ours.keys())
        .filter(|id| ours.get(*id) != theirs.get(*id));
    let differing: Vec<_> = differing.collect();
    ensure!(
        differing.is_empty() && !ours.is_empty(),
        "outcomes differ: {differing:?}"
    );
    row("equal outcomes in boltons' suite", ours.len() as f64, WHOLE)
        .beside("plain pytest", theirs.len() as f64)
        .print();
    Ok(())
}
