//! How closely a fixed rate is held, and how late its requests start.
//!
//! The rate is nginx's count in the round that was furthest from it. Lateness is the time from an
//! iteration's planned start to its real one. oha corrects its latencies, so both programs count
//! from the planned time.

use std::process::Stdio;

use anyhow::{Context, Result};
use testrig_bench::Dialect;

use crate::Bench;
use crate::rounds::{is_installed, median, take_turns, time};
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
    let (mut rates, mut seconds, mut latencies) = (Vec::new(), Vec::new(), Vec::new());
    let has_oha = is_installed("oha");
    let [apart, together, oha] = take_turns(bench.few_rounds(), |rival| {
        let before = nginx.requests()?;
        match rival {
            0 => time(&mut bench.pinned(&line))?,
            1 => {
                time(&mut bench.command(&format!("taskset -c {} {line}", bench.args.server_core)))?
            }
            _ if has_oha => return p99_of_oha(bench, &nginx.url()),
            _ => return Ok(f64::NAN),
        };
        rates.push((nginx.requests()? - before - 1) as f64 / SECONDS as f64);
        let result = bench.result()?;
        for second in 0..SECONDS {
            seconds.push(figure(
                &result,
                &format!("/load/timeline/{second}/requests"),
            )?);
        }
        if rival == 0 {
            latencies.push(figure(&result, "/load/latency_ms/p99")?);
        }
        figure(&result, "/agents/0/strain/lateness_ms/p99")
    })?;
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
    if has_oha {
        let what = "its p99 latency, from the planned time";
        row(what, median(&latencies), MILLISECONDS)
            .beside("oha", median(&oha))
            .print();
    }
    row("its p99 lateness", median(&apart), MILLISECONDS)
        .target(Target::Under(2.0))
        .print();
    row(
        "the same, on the server's core",
        median(&together),
        MILLISECONDS,
    )
    .print();
    Ok(())
}

fn p99_of_oha(bench: &Bench, url: &str) -> Result<f64> {
    let line = format!(
        "oha {url} -q {RATE} -z {SECONDS}s -c 64 --latency-correction --no-tui --output-format json"
    );
    let output = bench.pinned(&line).stdout(Stdio::piped()).output()?;
    let report = serde_json::from_slice(&output.stdout).context("oha gave no report")?;
    Ok(figure(&report, "/latencyPercentiles/p99")? * 1e3)
}
