//! How closely a fixed rate is held, and how late its requests start.

use anyhow::{Context, Result};
use testrig_bench::Dialect;

use crate::Bench;
use crate::rounds::{median, time};
use crate::setting::figure;
use crate::table::{MILLISECONDS, Target, WHOLE, row};

const RATE: f64 = 20_000.0;
const SECONDS: usize = 10;

pub fn measure(bench: &Bench) -> Result<()> {
    let nginx = bench.nginx(Dialect::Plain)?;
    let line = format!(
        "testrig load {} --rate {RATE} -d {SECONDS}s --out out",
        nginx.url()
    );
    let (mut rates, mut seconds, mut lateness) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.few_rounds() {
        let before = nginx.requests()?;
        time(&mut bench.pinned(&line))?;
        rates.push((nginx.requests()? - before - 1) as f64 / SECONDS as f64);
        let result = bench.result()?;
        for second in 0..SECONDS {
            seconds.push(figure(
                &result,
                &format!("/load/timeline/{second}/requests"),
            )?);
        }
        lateness.push(figure(&result, "/agents/0/strain/lateness_ms/p99")?);
    }
    eprintln!("p99 lateness by round: {lateness:?}");
    let worst = |all: Vec<f64>| {
        let furthest = all
            .into_iter()
            .max_by(|a, b| (a - RATE).abs().total_cmp(&(b - RATE).abs()));
        furthest.context("there is a round")
    };
    row("a fixed rate: requests per second", worst(rates)?, WHOLE)
        .beside("asked", RATE)
        .target(Target::Within(RATE / 1000.0))
        .print();
    row("the same, in its worst second", worst(seconds)?, WHOLE)
        .beside("asked", RATE)
        .print();
    row("its p99 lateness", median(&lateness), MILLISECONDS)
        .target(Target::Under(2.0))
        .print();
    Ok(())
}
