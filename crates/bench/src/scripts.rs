//! The same k6 scripts under testrig and under k6: iterations for each second of CPU, and memory.
//!
//! The journey's script runs flat out with 64 users for ten seconds, and with 2,000 users who sleep
//! for a second for twenty. The soak runs the second form for an hour, and compares the worker's
//! peak with that after a tenth of the time.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use testrig_bench::{Dialect, Owned, children_of};

use crate::rounds::{median, take_turns};
use crate::table::{KILOBYTES, MEGABYTES, Target, WHOLE, row};
use crate::{Bench, memory, meter, speed};

const BUSY_USERS: u32 = 64;
const THINKING_USERS: u32 = 2_000;
/// With few users, a leak is a larger part of the memory.
const SOAKING_USERS: u32 = 200;
/// The requests in an iteration of the journey.
const REQUESTS: f64 = 3.0;

fn commands(url: &str, flags: &str) -> [String; 2] {
    ["testrig run", "k6 run --quiet --no-usage-report --address="]
        .map(|program| format!("{program} journey.js -e TARGET={url} {flags}"))
}

pub fn measure(bench: &Bench) -> Result<()> {
    let nginx = bench.nginx(Dialect::Plain)?;
    bench.write("journey.js", include_str!("journey.js"))?;
    let seconds = 2 * bench.args.seconds;
    let thinking = format!("-u {THINKING_USERS} -d {}s -e THINK=1", 2 * seconds);
    for (what, flags, rounds) in [
        (
            "flat out",
            format!("-u {BUSY_USERS} -d {seconds}s"),
            bench.args.rounds,
        ),
        (
            "2,000 users who think",
            thinking.clone(),
            bench.few_rounds(),
        ),
    ] {
        let lines = commands(&nginx.url(), &flags);
        let figures = take_turns::<2>(rounds, |rival| {
            speed::efficiency(bench, &lines[rival], &nginx)
        })?;
        let [ours, theirs] = figures.map(|all| median(&all) / REQUESTS);
        row(
            format!("a k6 script, {what}: iterations per CPU-second"),
            ours,
            WHOLE,
        )
        .beside("k6", theirs)
        .target(Target::AtLeast(2.0))
        .print();
    }
    let [ours, theirs] = commands(&nginx.url(), &thinking)
        .map(|line| memory::per_user(&mut bench.pinned(&line), &nginx, THINKING_USERS));
    row("a k6 script: memory per user, at 2,000", ours?, KILOBYTES)
        .beside("k6", theirs?)
        .target(Target::AtMost(0.75))
        .print();
    Ok(())
}

/// The worker's memory at the end of a long run, beside that after its first tenth. A peak would hide a leak behind the start's.
pub fn soak(bench: &Bench) -> Result<()> {
    let (nginx, length) = (
        bench.nginx(Dialect::Plain)?,
        Duration::from_secs(60 * bench.args.minutes),
    );
    bench.write("journey.js", include_str!("journey.js"))?;
    let [line, _] = commands(
        &nginx.url(),
        &format!("-u {SOAKING_USERS} -d {}s -e THINK=1", length.as_secs()),
    );
    let (mut process, began) = (Owned(bench.pinned(&line).spawn()?), Instant::now());
    let id = process.0.id();
    let memory_at = |time: Duration| {
        thread::sleep(time.saturating_sub(began.elapsed()));
        let all = children_of(id).into_iter().filter_map(meter::memory_of);
        all.max().context("the worker has ended early")
    };
    let (early, late) = (
        memory_at(length / 10)?,
        memory_at(length - Duration::from_secs(2))?,
    );
    ensure!(process.0.wait()?.success(), "`{line}` did not pass");
    row(
        format!(
            "a k6 script: the worker's memory after {} minutes",
            bench.args.minutes
        ),
        late as f64,
        MEGABYTES,
    )
    .beside("after a tenth of that", early as f64)
    .target(Target::AtMost(1.05))
    .print();
    Ok(())
}
