//! How often `--baseline` flags a server that has not changed, and one that has become a fifth slower.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;

use crate::Bench;

const ROUNDS: usize = 20;
/// So many runs come first, for the noise to be known from.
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

fn answer(stream: &TcpStream, work: Work, percent: &AtomicU32) -> std::io::Result<()> {
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            work(percent.load(Relaxed));
            { stream }.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
        }
    }
    Ok(())
}

pub fn measure(bench: &Bench) -> Result<()> {
    println!(
        "\n| server | judged by | unchanged: worse, cannot tell | 20% slower: worse, cannot tell |\n|---|---|---|---|"
    );
    for (server, work, users) in [("waits", wait as Work, "8"), ("computes", compute, "1")] {
        let (listener, percent) = (
            TcpListener::bind("127.0.0.1:0")?,
            Arc::new(AtomicU32::new(USUAL)),
        );
        let (url, shared) = (
            format!("http://{}/", listener.local_addr()?),
            percent.clone(),
        );
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let percent = shared.clone();
                thread::spawn(move || answer(&stream, work, &percent));
            }
        });
        let out = bench.home.path().join("out");
        let run = |name: &str, at: u32, flags: &[&str]| -> Result<[bool; 2]> {
            percent.store(at, Relaxed);
            bench
                .pinned(&bench.testrig)
                .args([
                    "load",
                    &url,
                    "--users",
                    users,
                    "--duration",
                    "3s",
                    "--name",
                    name,
                ])
                .args(flags)
                .arg("--out")
                .arg(&out)
                .status()?;
            let result: serde_json::Value =
                serde_json::from_slice(&fs::read(out.join("result.json"))?)?;
            Ok(["worse", "unclear"].map(|word| result["comparison"]["conclusion"] == word))
        };
        for (basis, has_history) in [("earlier runs", true), ("the tolerance", false)] {
            let mut counts = [[0; 2]; 2];
            for round in 0..ROUNDS {
                let name = format!("{server} {}", if has_history { 0 } else { round + 1 });
                let first = if has_history {
                    HISTORY * usize::from(round == 0)
                } else {
                    1
                };
                (0..first).try_for_each(|_| run(&name, USUAL, &[]).map(drop))?;
                // A slow run that passed would be the next one's baseline, so its id is not left to `last`.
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
            println!("| {server} | {basis} | {usual} | {slow} |");
        }
    }
    Ok(())
}

fn last_usual(bench: &Bench, name: &str) -> Result<String> {
    let list = bench
        .pinned(&bench.testrig)
        .args(["runs", "list", "--local", "--json", "--verdict", "passed"])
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
