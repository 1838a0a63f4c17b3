//! The instructions and the system calls of a request, in the contests of `speed.rs`.
//!
//! Unlike times, they hardly depend on the host's noise. But a counter slows its command down, so what
//! that does once a second weighs more than it would, and it finds more responses ready at once.

use std::fs;

use anyhow::{Context, Result};
use testrig_bench::Nginx;

use crate::Bench;
use crate::rounds::is_installed;
use crate::speed::{self, Contest, program_of, requests_of};
use crate::table::{Unit, WHOLE, row};

/// Each command runs twice, for so many seconds. The difference leaves out its start and its end.
const SECONDS: [u64; 2] = [1, 3];

struct Counter {
    what: &'static str,
    unit: Unit,
    /// It counts for all of a command's processes, into files in the folder `counts`.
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
    let [short, long] = SECONDS.map(|seconds| (contest.commands)(&nginx.url(), seconds));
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

impl Counter {
    /// The requests of a command, and its count.
    fn count(&self, bench: &Bench, line: &str, nginx: &Nginx) -> Result<(f64, f64)> {
        let folder = bench.path("counts");
        fs::create_dir(&folder)?;
        let requests = requests_of(bench, &format!("{} {line}", self.command), nginx)?;
        let mut sum = 0.0;
        for file in fs::read_dir(&folder)? {
            let text = String::from_utf8_lossy(&fs::read(file?.path())?).into_owned();
            let total = (self.total)(&text)
                .and_then(|total| total.trim().replace(',', "").parse::<f64>().ok());
            sum += total.with_context(|| format!("{} gave no total", program_of(self.command)))?;
        }
        fs::remove_dir_all(folder)?;
        Ok((requests, sum))
    }
}
