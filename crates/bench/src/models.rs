//! Covering every edge of a large model: alone, and with one executor beside four.

use std::fs;

use anyhow::{Context, Result};

use crate::suites::race;
use crate::{Bench, row};

const EXECUTOR: &str = "import sys, time\n\
    for line in sys.stdin: time.sleep(0.01); print('{\"status\": \"pass\"}')\n";

pub fn measure(bench: &Bench) -> Result<()> {
    let (folder, seconds) = (bench.home.path(), |time| format!("{time:.2} s"));
    fs::copy(&bench.args.model, folder.join("model.json"))
        .context("name the model with --model")?;
    fs::write(folder.join("executor.py"), EXECUTOR)?;
    let walk = "model.json --generator quick_random(edge_coverage(100))";
    let drive =
        |count| format!("testrig model drive {walk} --workers {count} -- python3 executor.py");
    let [alone, one, four] = race(
        bench,
        folder,
        [&format!("testrig model paths {walk}"), &drive(1), &drive(4)],
    )?;
    row(
        "a walk over all 1,550 edges",
        alone,
        "the target",
        1.0,
        seconds,
    );
    row(
        "the same at 10 ms a step, 4 executors",
        four,
        "1 executor",
        one,
        seconds,
    );
    Ok(())
}
