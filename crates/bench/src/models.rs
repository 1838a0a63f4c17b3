//! Covering every edge of a large model: alone, and with one executor beside four.

use std::fs;

use anyhow::{Context, Result};

use crate::Bench;
use crate::rounds::time;
use crate::table::{SECONDS, Target, row};

const EXECUTOR: &str = "import sys, time\n\
    for line in sys.stdin: time.sleep(0.01); print('{\"status\": \"pass\"}')\n";

pub fn measure(bench: &Bench) -> Result<()> {
    let model = bench
        .args
        .model
        .as_ref()
        .context("name the model with --model")?;
    fs::copy(model, bench.path("model.json")).with_context(|| model.display().to_string())?;
    bench.write("executor.py", EXECUTOR)?;
    let walk = "model.json --generator quick_random(edge_coverage(100))";
    let drive =
        |count| format!("testrig model drive {walk} --workers {count} -- python3 executor.py");
    let lines = [format!("testrig model paths {walk}"), drive(1), drive(4)];
    let [alone, one, four] = lines.map(|line| time(&mut bench.command(&line)));
    row("a walk over all edges of a model", alone?, SECONDS)
        .target(Target::Under(1.0))
        .print();
    row("the same at 10 ms a step, 4 executors", four?, SECONDS)
        .beside("1 executor", one?)
        .print();
    Ok(())
}
