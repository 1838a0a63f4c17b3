//! The CPU that a worker, a dashboard and a hub use while nothing runs, against top.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portable_pty::CommandBuilder;
use testrig_bench::{InTerminal, Owned};

use crate::lab::{self, Dashboard};
use crate::table::{PERCENT, row};
use crate::{Bench, meter};

/// The time for each process to finish starting.
const SETTLE: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(10);

pub fn measure(bench: &Bench) -> Result<()> {
    let hub = lab::hub(bench)?;
    let mut worker = Owned(bench.command("testrig worker").spawn()?);
    let Dashboard(mut dashboard) = Dashboard::open(bench, "1")?;
    let mut top = CommandBuilder::new("top");
    top.args(["-d", "1"]);
    let top = InTerminal::start(top)?;
    thread::sleep(SETTLE);

    let ids = [worker.0.id(), dashboard.id()?, hub.0.id(), top.id()?];
    let read = || {
        ids.into_iter()
            .map(meter::cpu_of_threads)
            .collect::<Result<Vec<_>>>()
    };
    let (start, before) = (Instant::now(), read()?);
    thread::sleep(MEASURED);
    let (after, seconds) = (read()?, start.elapsed().as_secs_f64());
    let alive = worker.0.try_wait()?.is_none() && dashboard.child.try_wait()?.is_none();
    ensure!(alive, "the worker or the dashboard ended early");

    let percent = |n: usize| 100.0 * (after[n] - before[n]) / seconds;
    for (n, name) in ["worker", "dashboard", "hub"].into_iter().enumerate() {
        let measure = format!("idle {name}, share of a core");
        row(measure, percent(n), PERCENT)
            .beside("top", percent(3))
            .print();
    }
    Ok(())
}
