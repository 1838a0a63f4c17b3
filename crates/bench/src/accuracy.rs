//! The percentiles that a load reports, against those of a server that times its own delays.
//!
//! The server sleeps 4 to 12 ms for 95% of the requests, and 40 to 80 ms for the others. The truth is
//! the percentile of those sleeps, so loopback and the server's reading and writing count as error.

use std::io::{Read, Write};
use std::net::TcpStream;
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

const RATE: u32 = 2_000;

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
    for percent in [50, 99] {
        let true_ms = percentile(&mut truth, percent);
        let ours = figure(latency, &format!("/p{percent}"))?;
        row(format!("p{percent} of {what}"), ours, MILLISECONDS)
            .beside("the truth", true_ms)
            .target(Target::Within((true_ms / 100.0).max(least_ms)))
            .print();
    }
    Ok(())
}

/// In milliseconds.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
}

pub fn measure(bench: &Bench) -> Result<()> {
    let (delay, delays) = known_delays();
    let (url, seconds) = (server::serve(delay)?, 2 * bench.args.seconds);
    for (load, flag) in [
        ("20 users", "--users 20".to_owned()),
        ("2,000 a second", format!("--rate {RATE}")),
    ] {
        time(&mut bench.command(&format!(
            "testrig load {url} {flag} -d {seconds}s --out out"
        )))?;
        let (result, truth) = (bench.result()?, Vec::from_iter(delays.try_iter()));
        ensure!(
            figure(&result, "/load/requests")? == truth.len() as f64,
            "the server's count differs"
        );
        let what = format!("known delays, {load}");
        compare(&what, &result["load"]["latency_ms"], truth, 0.2)?;
    }
    let late = figure(&bench.result()?, "/load/steps/0/time_ms/late")?;
    row("the mean lateness of its starts", late, MILLISECONDS).print();
    let measured = percentile(&mut least_latencies(&url, seconds as u32)?, 50);
    let truth = percentile(&mut Vec::from_iter(delays.try_iter()), 50);
    row("the same p50, by a minimal client", measured, MILLISECONDS)
        .beside("the truth", truth)
        .print();
    Ok(())
}

/// The latencies of a client that only sleeps, writes and reads. Their error is the server's and the machine's.
fn least_latencies(url: &str, seconds: u32) -> Result<Vec<Duration>> {
    /// The threads take turns, and each has longer between two of its turns than any delay.
    const THREADS: u32 = RATE / 10;
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    let start = Instant::now() + Duration::from_millis(200);
    let take_turns = |first: u32| {
        testrig_os::limits::sharpen_timers();
        let mut socket = TcpStream::connect(address)?;
        let turns = (first..RATE * seconds).step_by(THREADS as usize);
        let latencies = turns.map(|turn| {
            let due = start + Duration::from_secs(turn.into()) / RATE;
            thread::sleep(due - Instant::now());
            socket.write_all(b"GET / HTTP/1.1\r\n\r\n")?;
            ensure!(socket.read(&mut [0; 256])? > 0, "the server has hung up");
            Ok(due.elapsed())
        });
        latencies.collect::<Result<Vec<_>>>()
    };
    thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..THREADS).map(|first| scope.spawn(move || take_turns(first))));
        let all = threads
            .into_iter()
            .map(|thread| thread.join().expect("no thread panics"));
        Ok(all.collect::<Result<Vec<_>>>()?.concat())
    })
}
