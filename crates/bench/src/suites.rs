//! Test suites, beside pytest-xdist with as many processes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::{Bench, median, row, run};

const TRIVIAL: &str = "import pytest\n\
    @pytest.mark.parametrize('n', range(100))\n\
    def test_trivial(n): pass\n";
const SKEWED: &str = "import time, pytest\n\
    @pytest.mark.parametrize('n', range(400))\n\
    def test_skewed(n): time.sleep(0.04 if n < 392 else 2)\n";
const IDEAL: f64 = (392.0 * 0.04 + 8.0 * 2.0) / 4.0;
const BOLTONS: &str = "boltons-26.2.0";

fn command(bench: &Bench, folder: &Path, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = match words.next() {
        Some("testrig") => Command::new(&bench.testrig),
        program => Command::new(program.unwrap_or_default()),
    };
    command
        .args(words)
        .current_dir(folder)
        .env("TESTRIG_HOME", bench.home.path());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// The median wall time of each, after one round that warms caches and stores durations.
pub fn race<const N: usize>(bench: &Bench, folder: &Path, lines: [&str; N]) -> Result<[f64; N]> {
    let mut times = lines.map(|_| Vec::new());
    for round in 0..=bench.args.rounds as usize {
        for turn in (0..N).map(|turn| (turn + round) % N) {
            let began = Instant::now();
            run(&mut command(bench, folder, lines[turn]))?;
            times[turn].push(began.elapsed().as_secs_f64());
        }
        eprintln!(
            "round {round}: {:.2?}",
            times.each_ref().map(|all| all[round])
        );
    }
    Ok(times.map(|all| median(all.into_iter().skip(1))))
}

fn project(bench: &Bench, name: &str, files: u32, text: &str) -> Result<PathBuf> {
    let folder = bench.home.path().join(name);
    fs::create_dir(&folder)?;
    (0..files).try_for_each(|n| fs::write(folder.join(format!("test_{n}.py")), text))?;
    Ok(folder)
}

pub fn measure(bench: &Bench) -> Result<()> {
    let seconds = |time| format!("{time:.2} s");
    let lines = [
        "testrig test --workers 1 --slots 2 -- pytest -q",
        "pytest -q -n 2",
        "pytest -q",
    ];
    let [ours, xdist, plain] = race(bench, &project(bench, "trivial", 50, TRIVIAL)?, lines)?;
    row(
        "5,000 trivial tests, 2 slots",
        ours,
        "xdist",
        xdist,
        seconds,
    );
    row("the same", ours, "plain pytest", plain, seconds);

    let lines = [
        "testrig test --workers 1 --slots 4 -- pytest -q",
        "pytest -q -n 4",
        "pytest -q --collect-only",
    ];
    let [ours, xdist, start] = race(bench, &project(bench, "skewed", 1, SKEWED)?, lines)?;
    row(
        "392 short tests and 8 long, 4 slots",
        ours,
        "xdist",
        xdist,
        seconds,
    );
    row(
        "the same",
        ours,
        "the ideal and pytest's start",
        IDEAL + start,
        seconds,
    );
    compare_outcomes(bench)
}

/// Test by test, on a real project.
fn compare_outcomes(bench: &Bench) -> Result<()> {
    let home = bench.home.path();
    let fetch = format!(
        "python3 -m pip download --no-deps --no-binary boltons {}",
        BOLTONS.replace('-', "==")
    );
    run(&mut command(bench, home, &fetch))?;
    run(&mut command(
        bench,
        home,
        &format!("tar xf {BOLTONS}.tar.gz"),
    ))?;
    let (folder, suite) = (
        home.join(BOLTONS),
        "python3 -m pytest --doctest-modules boltons tests",
    );

    let plain = command(bench, &folder, &format!("{suite} -v"))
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
        &folder,
        &format!("testrig test --workers 2 --slots 2 --out out -- {suite}"),
    )
    .status()?;
    let result: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.join("out/result.json"))?)?;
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
    row(
        "equal outcomes in boltons' suite",
        ours.len() as f64,
        "plain pytest",
        theirs.len() as f64,
        |count| count.to_string(),
    );
    Ok(())
}
