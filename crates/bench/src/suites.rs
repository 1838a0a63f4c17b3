//! Test suites, beside pytest-xdist with as many processes.
//!
//! A figure is the wall time of the whole command, after a round that stores durations. One local
//! worker has as many slots as xdist has processes. pytest's start is the time of `--collect-only`.

use std::process::Command;

use anyhow::Result;

use crate::Bench;
use crate::rounds::race;
use crate::table::{SECONDS, Target, row};

const TRIVIAL: &str = "import pytest\n\
    @pytest.mark.parametrize('n', range(100))\n\
    def test_trivial(n): pass\n";
const SKEWED: &str = "import time, pytest\n\
    @pytest.mark.parametrize('n', range(400))\n\
    def test_skewed(n): time.sleep(0.04 if n < 392 else 2)\n";
const IDEAL: f64 = (392.0 * 0.04 + 8.0 * 2.0) / 4.0;

fn command(bench: &Bench, folder: &str, line: &str) -> Command {
    let mut command = bench.command(line);
    command.current_dir(bench.path(folder));
    command
}

/// The times of testrig, of xdist with as many `slots`, and of a `third` command.
fn times(bench: &Bench, folder: &str, slots: u32, [split, third]: [&str; 2]) -> Result<[f64; 3]> {
    let ours = format!("testrig test --workers 1 --slots {slots} --split {split} -- pytest -q");
    let lines = [&ours, &format!("pytest -q -n {slots}"), third];
    race(
        bench.few_rounds(),
        lines.map(|line| command(bench, folder, line)),
    )
}

pub fn measure(bench: &Bench) -> Result<()> {
    (0..50).try_for_each(|n| bench.write(format!("trivial/test_{n}.py"), TRIVIAL))?;
    let [ours, xdist, plain] = times(bench, "trivial", 2, ["unit", "pytest -q"])?;
    row("5,000 trivial tests, 2 slots", ours, SECONDS)
        .beside("xdist", xdist)
        .target(Target::AtMost(0.7))
        .print();
    row("the same", ours, SECONDS)
        .beside("plain pytest", plain)
        .print();

    bench.write("skewed/test_0.py", SKEWED)?;
    let [ours, xdist, start] = times(bench, "skewed", 4, ["test", "pytest -q --collect-only"])?;
    row("392 short tests and 8 long, 4 slots", ours, SECONDS)
        .beside("xdist", xdist)
        .print();
    row("the same", ours, SECONDS)
        .beside("the ideal and pytest's start", IDEAL + start)
        .print();
    Ok(())
}
