//! How often `--baseline` flags a server that has not changed, and one that has become a fifth slower.
//!
//! One server waits 10 ms for each request of 8 users. The other computes for each request of one
//! user, so it has the machine's noise. Unchanged and slower runs take turns.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::{Bench, server};

const ROUNDS: usize = 20;
/// The number of earlier runs from which the noise is known.
const HISTORY: usize = 5;
const USUAL: u32 = 100;
const SLOW: u32 = 120;

/// What a server does for each request, at so many percent.
type Work = fn(u32);

fn wait(percent: u32) {
    thread::sleep(Duration::from_micros(100) * percent);
}

fn compute(percent: u32) {
    black_box(
        (0..10_000 * u64::from(percent))
            .fold(1u64, |sum, step| black_box(sum.wrapping_mul(31) ^ step)),
    );
}

pub fn measure(bench: &Bench) -> Result<()> {
    println!(
        "\n| server | judged by | unchanged: worse, cannot tell | 20% slower: worse, cannot tell |\n|---|---|---|---|"
    );
    for (kind, work, users) in [("waits", wait as Work, "8"), ("computes", compute, "1")] {
        let percent = Arc::new(AtomicU32::new(USUAL));
        let shared = percent.clone();
        let url = server::serve(move || work(shared.load(Relaxed)))?;
        let run = |name: &str, at: u32, flags: &[&str]| -> Result<[bool; 2]> {
            percent.store(at, Relaxed);
            let line = format!("testrig load {url} -u {users} -d 3s --out out");
            let _ = std::fs::remove_file(bench.path("out/result.json"));
            bench
                .pinned(&line)
                .args(["--name", name])
                .args(flags)
                .status()?;
            let result = bench.result()?;
            Ok(["worse", "unclear"].map(|word| result["comparison"]["conclusion"] == word))
        };
        for (basis, has_history) in [("earlier runs", true), ("the tolerance", false)] {
            let mut counts = [[0; 2]; 2];
            for round in 0..ROUNDS {
                let name = format!("{kind} {}", if has_history { 0 } else { round + 1 });
                let first = if has_history {
                    HISTORY * usize::from(round == 0)
                } else {
                    1
                };
                (0..first).try_for_each(|_| run(&name, USUAL, &[]).map(drop))?;
                // Each run is held against one usual run by its id, so that no anchor plays a part.
                for (counts, at) in counts.iter_mut().zip([USUAL, SLOW]) {
                    let found = run(
                        &name,
                        at,
                        &[
                            "--baseline",
                            &last_usual(bench, &name)?,
                            "--label",
                            &format!("at={at}"),
                        ],
                    )?;
                    counts
                        .iter_mut()
                        .zip(found)
                        .for_each(|(count, found)| *count += u32::from(found));
                }
            }
            let [usual, slow] =
                counts.map(|[worse, unclear]| format!("{worse}, {unclear} of {ROUNDS}"));
            println!("| {kind} | {basis} | {usual} | {slow} |");
        }
    }
    Ok(())
}

fn last_usual(bench: &Bench, name: &str) -> Result<String> {
    let list = bench
        .command("testrig runs list --local --json --verdict passed")
        .stdout(std::process::Stdio::piped())
        .output()?;
    let runs: Vec<serde_json::Value> = serde_json::from_slice(&list.stdout)?;
    let run = runs
        .iter()
        .find(|run| run["name"] == name && run["labels"]["at"].as_str() != Some(&SLOW.to_string()));
    Ok(run
        .and_then(|run| run["id"].as_str())
        .unwrap_or("last")
        .to_owned())
}
