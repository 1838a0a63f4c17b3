//! The CPU that a worker, a dashboard and a hub use while nothing runs, against top.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portable_pty::CommandBuilder;
use testrig_bench::{InTerminal, Owned};

use crate::{Bench, meter, row};

/// For each to finish starting.
const SETTLE: Duration = Duration::from_secs(2);

pub fn measure(bench: &Bench) -> Result<()> {
    let mut hub = bench.pinned(&bench.testrig);
    let hub = hub
        .args(["hub", "--listen", "127.0.0.1:0"])
        .stdout(Stdio::piped());
    let mut hub = Owned(hub.spawn()?);
    let greeting = hub.0.stdout.take().context("the hub has no output")?;
    BufReader::new(greeting).read_line(&mut String::new())?;
    let mut worker = Owned(bench.pinned(&bench.testrig).arg("worker").spawn()?);
    let mut dashboard = CommandBuilder::new(&bench.testrig);
    dashboard.arg("tui");
    dashboard.env("TESTRIG_HOME", bench.home.path());
    let mut dashboard = InTerminal::start(dashboard)?;
    let mut top = CommandBuilder::new("top");
    top.args(["-d", "1"]);
    let top = InTerminal::start(top)?;
    thread::sleep(SETTLE);

    let ids = [worker.0.id(), dashboard.id()?, hub.0.id(), top.id()?];
    let read = || {
        ids.into_iter()
            .map(meter::cpu_of)
            .collect::<Result<Vec<_>>>()
    };
    let (start, before) = (Instant::now(), read()?);
    thread::sleep(Duration::from_secs(bench.args.seconds));
    let (after, seconds) = (read()?, start.elapsed().as_secs_f64());
    let alive = worker.0.try_wait()?.is_none() && dashboard.child.try_wait()?.is_none();
    ensure!(alive, "the worker or the dashboard ended early");

    let percent = |n: usize| 100.0 * (after[n] - before[n]) / seconds;
    for (n, name) in ["worker", "dashboard", "hub"].into_iter().enumerate() {
        let measure = format!("idle {name}, share of a core");
        row(&measure, percent(n), "top", percent(3), |p| {
            format!("{p:.2}%")
        });
    }
    Ok(())
}
