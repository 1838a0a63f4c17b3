//! Covering every edge of a large model: alone, and with one executor beside four. And how that time grows with a model.

use std::fs;

use anyhow::{Context, Result};
use serde_json::json;

use crate::Bench;
use crate::rounds::time;
use crate::table::{SECONDS, Target, row};

const EXECUTOR: &str = "import sys, time\n\
    for line in sys.stdin: time.sleep(0.01); print('{\"status\": \"pass\"}')\n";

/// A ring, with twice as many edges again between vertices that look random and are the same each time.
fn ring_with_chords(edges: u64) -> String {
    let size = edges / 3;
    let mut seed = 1_u64;
    let mut any = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % size
    };
    let edges = Vec::from_iter((0..edges).map(|number| {
        let (from, to) = if number < size {
            (number, (number + 1) % size)
        } else {
            (any(), any())
        };
        json!({ "name": format!("e{number}"), "sourceVertexId": from, "targetVertexId": to })
    }));
    let vertices =
        Vec::from_iter((0..size).map(|id| json!({ "id": id, "name": format!("v{id}") })));
    json!({ "models": [{ "startElementId": 0, "vertices": vertices, "edges": edges }] }).to_string()
}

fn measure_growth(bench: &Bench) -> Result<()> {
    let [small, large] = [3000, 30_000].map(|edges| {
        bench.write("ring.json", ring_with_chords(edges))?;
        time(&mut bench.command("testrig model paths ring.json --seed 1"))
    });
    row("a walk over 30,000 random edges", large?, SECONDS)
        .beside("3,000 edges", small?)
        .print();
    Ok(())
}

pub fn measure(bench: &Bench) -> Result<()> {
    measure_growth(bench)?;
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
