//! The percentiles that a load reports, against those of a server that times its own delays.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::rounds::time;
use crate::setting::figure;
use crate::table::{MILLISECONDS, Target, row};
use crate::{Bench, server};

/// A function that sleeps for a random time, and a receiver of how long each sleep took.
pub fn known_delays() -> (impl Fn() + Send + Sync, mpsc::Receiver<Duration>) {
    let (random, (timed, delays)) = (Mutex::new(ChaCha8Rng::seed_from_u64(1)), mpsc::channel());
    let delay = move || {
        let began = Instant::now();
        let micros = {
            let mut random = random.lock().expect("no holder panics");
            let is_slow = random.random_ratio(1, 20);
            random.random_range(if is_slow {
                40_000..80_000
            } else {
                4_000..12_000
            })
        };
        thread::sleep(Duration::from_micros(micros));
        let _ = timed.send(began.elapsed());
    };
    (delay, delays)
}

/// Prints the percentiles of `latency`, from a result, beside the true ones. Each may be off by
/// 1%, or by `least_ms` if that is more.
pub fn compare(what: &str, latency: &Value, mut truth: Vec<Duration>, least_ms: f64) -> Result<()> {
    ensure!(!truth.is_empty(), "the server has had no request");
    truth.sort();
    for percent in [50, 99] {
        let true_ms = truth[(truth.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3;
        let ours = figure(latency, &format!("/p{percent}"))?;
        row(format!("p{percent} of {what}"), ours, MILLISECONDS)
            .beside("the truth", true_ms)
            .target(Target::Within((true_ms / 100.0).max(least_ms)))
            .print();
    }
    Ok(())
}

pub fn measure(bench: &Bench) -> Result<()> {
    let (delay, delays) = known_delays();
    let url = server::serve(delay)?;
    for (load, flag) in [
        ("20 users", "--users 20"),
        ("2,000 a second", "--rate 2000"),
    ] {
        time(&mut bench.command(&format!("testrig load {url} {flag} -d 10s --out out")))?;
        let (result, truth) = (bench.result()?, Vec::from_iter(delays.try_iter()));
        ensure!(
            figure(&result, "/load/requests")? == truth.len() as f64,
            "the server's count differs"
        );
        let what = format!("known delays, {load}");
        compare(&what, &result["load"]["latency_ms"], truth, 0.2)?;
    }
    Ok(())
}
