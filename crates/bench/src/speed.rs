//! Requests for each second of CPU, against wrk for one URL and a replay, and against k6 for a journey.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use testrig_bench::Nginx;

use crate::{Bench, median, meter, row, run};

const CONNECTIONS: u32 = 64;

#[derive(Clone, Copy)]
struct Sample {
    requests: f64,
    cpu_seconds: f64,
    seconds: f64,
}

pub fn of_one_url(bench: &Bench) -> Result<()> {
    let nginx = bench.nginx()?;
    let url = nginx.url();
    let commands = [
        bench.testrig_load(&url, CONNECTIONS),
        bench.wrk(&url, CONNECTIONS),
    ];
    compare(bench, &nginx, commands, ("one URL", "wrk"))
}

pub fn of_a_journey(bench: &Bench) -> Result<()> {
    let nginx = bench.nginx()?;
    let [plan, script] = ["journey.toml", "journey.js"].map(|name| bench.home.path().join(name));
    std::fs::write(&plan, include_str!("journey.toml"))?;
    std::fs::write(&script, include_str!("journey.js"))?;
    let (users, duration) = (
        CONNECTIONS.to_string(),
        format!("--duration={}s", bench.args.seconds),
    );
    let (mut ours, mut theirs) = (bench.pinned(&bench.testrig), bench.pinned("k6"));
    ours.arg("run")
        .arg(plan)
        .args(["--target", &nginx.url(), "--users", &users, &duration]);
    theirs.arg("run").arg(script).args([
        "--quiet",
        "--no-usage-report",
        "--address=",
        "--vus",
        &users,
        &duration,
    ]);
    theirs.args(["--env", &format!("TARGET={}", nginx.url())]);
    compare(bench, &nginx, [ours, theirs], ("a journey", "k6"))
}

/// Each answer has a value of its own, so none can be matched by its bytes.
pub fn of_a_replay(bench: &Bench) -> Result<()> {
    const CASES: usize = 100;
    /// About a second's worth.
    const ITERATIONS: u64 = 15;
    let (nginx, script) = (bench.nginx()?, bench.home.path().join("bench.xml"));
    let cases =
        (0..CASES).map(|number| include_str!("case.xml").replace("@NUMBER@", &number.to_string()));
    std::fs::write(
        &script,
        format!(
            "<script><rule json='$.request' is='hex'/>{}</script>",
            String::from_iter(cases)
        ),
    )?;
    let mut ours = bench.pinned(&bench.testrig);
    ours.current_dir(bench.home.path())
        .arg("replay")
        .arg(script)
        .args([
            format!("--target={}", nginx.url()),
            format!("--numthreads={CONNECTIONS}"),
            format!("--numiterations={}", ITERATIONS * bench.args.seconds),
        ]);
    let theirs = bench.wrk(&format!("{}fresh", nginx.url()), CONNECTIONS);
    compare(bench, &nginx, [ours, theirs], ("a replay", "wrk"))
}

fn compare(
    bench: &Bench,
    nginx: &Nginx,
    mut commands: [Command; 2],
    (what, peer): (&str, &str),
) -> Result<()> {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..bench.args.rounds as usize {
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        for turn in [round % 2, 1 - round % 2] {
            samples[turn].push(sample(&mut commands[turn], nginx)?);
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
    row(
        &format!("{what}: requests per CPU-second"),
        ours,
        peer,
        theirs,
        whole,
    );
    let rate = |sample: &Sample| sample.requests / sample.seconds;
    let [ours, theirs] = samples.each_ref().map(|all| median(all.iter().map(rate)));
    row(
        &format!("{what}: requests per second"),
        ours,
        peer,
        theirs,
        whole,
    );
    Ok(())
}

/// nginx does the counting, so neither generator is taken at its word.
fn sample(command: &mut Command, nginx: &Nginx) -> Result<Sample> {
    let (requests, cpu) = (nginx.requests()?, meter::cpu_of_ended_children()?);
    let start = Instant::now();
    run(command)?;
    Ok(Sample {
        seconds: start.elapsed().as_secs_f64(),
        requests: (nginx.requests()? - requests - 1) as f64,
        cpu_seconds: meter::cpu_of_ended_children()? - cpu,
    })
}

fn efficiency(sample: &Sample) -> f64 {
    sample.requests / sample.cpu_seconds
}
