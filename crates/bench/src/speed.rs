//! Requests for each second of CPU, against wrk.

use std::process::Command;

use anyhow::Result;
use testrig_bench::Nginx;

use crate::{Bench, median, meter, row, run};

const CONNECTIONS: u32 = 64;

#[derive(Clone, Copy)]
struct Sample {
    requests: f64,
    cpu_seconds: f64,
}

pub fn measure(bench: &Bench) -> Result<()> {
    let nginx = bench.nginx()?;
    let url = nginx.url();
    let mut commands = [
        bench.testrig_load(&url, CONNECTIONS),
        bench.wrk(&url, CONNECTIONS),
    ];
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..bench.args.rounds as usize {
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        for turn in [round % 2, 1 - round % 2] {
            samples[turn].push(sample(&mut commands[turn], &nginx)?);
        }
        let [ours, theirs] = samples.each_ref().map(|all| efficiency(&all[round]));
        eprintln!(
            "round {}: {ours:.0} to {theirs:.0}, or {:.2}",
            round + 1,
            ours / theirs
        );
    }
    let whole = |figure| format!("{figure:.0}");
    let [ours, theirs] = samples
        .each_ref()
        .map(|all| median(all.iter().map(efficiency)));
    row("requests per CPU-second", ours, "wrk", theirs, whole);
    let rate = |sample: &Sample| sample.requests / bench.args.seconds as f64;
    let [ours, theirs] = samples.each_ref().map(|all| median(all.iter().map(rate)));
    row("requests per second", ours, "wrk", theirs, whole);
    Ok(())
}

/// nginx does the counting, so neither generator is taken at its word.
fn sample(command: &mut Command, nginx: &Nginx) -> Result<Sample> {
    let (requests, cpu) = (nginx.requests()?, meter::cpu_of_ended_children()?);
    run(command)?;
    Ok(Sample {
        requests: (nginx.requests()? - requests - 1) as f64,
        cpu_seconds: meter::cpu_of_ended_children()? - cpu,
    })
}

fn efficiency(sample: &Sample) -> f64 {
    sample.requests / sample.cpu_seconds
}
