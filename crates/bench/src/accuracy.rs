//! The percentiles that a load reports, against those of a server that times its own delays.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::rounds::time;
use crate::setting::figure;
use crate::table::{MILLISECONDS, Target, row};
use crate::{Bench, server};

pub fn measure(bench: &Bench) -> Result<()> {
    let (random, (timed, delays)) = (Mutex::new(ChaCha8Rng::seed_from_u64(1)), mpsc::channel());
    let url = server::serve(move || {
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
    })?;
    for (load, flag) in [
        ("20 users", "--users 20"),
        ("2,000 a second", "--rate 2000"),
    ] {
        time(&mut bench.command(&format!("testrig load {url} {flag} -d 10s --out out")))?;
        let (result, mut truth) = (bench.result()?, Vec::from_iter(delays.try_iter()));
        ensure!(
            figure(&result, "/load/requests")? == truth.len() as f64,
            "the server's count differs"
        );
        truth.sort();
        for percent in [50, 99] {
            let true_ms = truth[(truth.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3;
            let ours = figure(&result, &format!("/load/latency_ms/p{percent}"))?;
            row(
                format!("p{percent} of known delays, {load}"),
                ours,
                MILLISECONDS,
            )
            .beside("the truth", true_ms)
            .target(Target::Within((true_ms / 100.0).max(0.2)))
            .print();
        }
    }
    Ok(())
}
