//! The instructions and the system calls of a request, in the contests of `speed.rs`.
//!
//! They depend far less on the host's noise than times do. But a counter slows its command down, so what
//! that does once a second weighs more than it would, and it finds more responses ready at once. For that
//! reason the instructions are those of the busiest process alone, which for testrig is its worker.

use std::fs;

use anyhow::{Context, Result};
use testrig_bench::Nginx;

use crate::Bench;
use crate::rounds::is_installed;
use crate::speed::{self, Contest, program_of, requests_of};
use crate::table::{Unit, WHOLE, row};

/// Each command runs twice, at these sizes. The difference leaves out its start and its end.
const SIZES: [u64; 2] = [1, 3];

struct Counter {
    what: &'static str,
    unit: Unit,
    /// It writes to the folder `counts`: one file for each process, or one for all.
    command: &'static str,
    total: fn(&str) -> Option<&str>,
}

const COUNTERS: [Counter; 2] = [
    Counter {
        what: "instructions outside the kernel",
        unit: WHOLE,
        command: "valgrind --tool=cachegrind --cache-sim=no --fair-sched=yes --trace-children=yes --cachegrind-out-file=cachegrind.%p --log-file=counts/%p",
        total: |file| {
            file.lines()
                .find_map(|line| Some(line.split_once("refs:")?.1))
        },
    },
    Counter {
        what: "system calls",
        unit: |calls| format!("{calls:.2}"),
        command: "strace --follow-forks --summary-only --summary-columns=calls --output=counts/all",
        total: |file| file.lines().find_map(|line| line.strip_suffix("total")),
    },
];

pub fn measure(bench: &Bench) -> Result<()> {
    compare(bench, &speed::ONE_URL)?;
    compare(bench, &speed::OVER_TLS)?;
    compare(bench, &speed::HTTP2)?;
    compare(bench, &speed::MANY_STREAMS)?;
    compare(bench, &speed::JOURNEY)?;
    compare(bench, &speed::REPLAY)
}

/// Counts for testrig and its first peer.
fn compare<const N: usize>(bench: &Bench, contest: &Contest<N>) -> Result<()> {
    if !bench.is_chosen(contest.what) {
        return Ok(());
    }
    let nginx = contest.prepare(bench)?;
    let [short, long] =
        SIZES.map(|size| (contest.commands)(&nginx.url(), size).map(|line| by_count(&line, size)));
    let peer = program_of(&short[1]);
    for counter in &COUNTERS {
        if !is_installed(peer) || !is_installed(program_of(counter.command)) {
            continue;
        }
        let [ours, theirs] = [0, 1].map(|rival| {
            let (few, less) = counter.count(bench, &short[rival], &nginx)?;
            let (many, more) = counter.count(bench, &long[rival], &nginx)?;
            anyhow::Ok((more - less) / (many - few))
        });
        let what = format!("{}: {} per request", contest.what, counter.what);
        row(what, ours?, counter.unit).beside(peer, theirs?).print();
    }
    Ok(())
}

/// The command with a count in place of its duration, which a slow start would use up. wrk takes none.
fn by_count(line: &str, size: u64) -> String {
    let mut words = Vec::from_iter(line.split(' '));
    let flag = match words[..] {
        ["testrig", "load", ..] | ["h2load", ..] => format!("-n {}", 30_000 * size),
        ["testrig", "run", ..] => format!("-i {}", 10_000 * size),
        ["k6", ..] => format!("-i {}", 500 * size),
        _ => return line.to_owned(),
    };
    if let Some(at) = words.iter().position(|word| ["-d", "-D"].contains(word)) {
        words.splice(at..at + 2, [&*flag]);
    }
    words.join(" ")
}

impl Counter {
    /// The requests of a command, and its count.
    fn count(&self, bench: &Bench, line: &str, nginx: &Nginx) -> Result<(f64, f64)> {
        let folder = bench.path("counts");
        fs::create_dir(&folder)?;
        let requests = requests_of(bench, &format!("{} {line}", self.command), nginx)?;
        let mut most = 0_f64;
        for file in fs::read_dir(&folder)? {
            let text = String::from_utf8_lossy(&fs::read(file?.path())?).into_owned();
            let total = (self.total)(&text)
                .and_then(|total| total.trim().replace(',', "").parse::<f64>().ok());
            let lack = || format!("{} gave no total", program_of(self.command));
            most = most.max(total.with_context(lack)?);
        }
        fs::remove_dir_all(folder)?;
        Ok((requests, most))
    }
}
