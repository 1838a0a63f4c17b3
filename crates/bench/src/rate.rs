//! How closely a fixed rate is held.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{Bench, row, run};

const RATES: [u32; 3] = [100, 5_000, 25_000];

pub fn measure(bench: &Bench) -> Result<()> {
    let (nginx, out) = (bench.nginx()?, bench.home.path().join("rate"));
    let seconds = bench.args.seconds;
    for rate in RATES {
        let (before, mut command) = (nginx.requests()?, bench.pinned(&bench.testrig));
        command.args([
            "load",
            &nginx.url(),
            &format!("--rate={rate}"),
            &format!("--duration={seconds}s"),
        ]);
        run(command.arg("--out").arg(&out))?;
        let (asked, served) = (f64::from(rate), (nginx.requests()? - before - 1) as f64);
        let whole = |figure| format!("{figure:.0}");
        row(
            &format!("at {rate}/s: requests per second"),
            served / seconds as f64,
            "asked",
            asked,
            whole,
        );

        let result: Value = serde_json::from_slice(&fs::read(out.join("result.json"))?)?;
        let timeline = result["load"]["timeline"]
            .as_array()
            .context("no timeline")?;
        let counts = timeline
            .iter()
            .take(seconds as usize)
            .filter_map(|second| second["requests"].as_f64());
        let worst = counts.max_by(|a, b| (a - asked).abs().total_cmp(&(b - asked).abs()));
        row(
            "the same, in its worst second",
            worst.unwrap_or(0.0),
            "asked",
            asked,
            whole,
        );
    }
    Ok(())
}
