//! What a hub needs for rigs of several sizes, with all their agents in one load and a dashboard open.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use testrig_bench::{Crowd, Owned};

use crate::lab::{self, Dashboard};
use crate::setting::figure;
use crate::table::{MEGABYTES, MILLISECONDS, PERCENT, Target, WHOLE, row};
use crate::{Bench, meter};

/// After this time, each agent's histogram has most of the buckets that it will ever have.
const SETTLE: Duration = Duration::from_secs(20);
const MEASURED: Duration = Duration::from_secs(15);
/// The size that the targets are for.
const USUAL: u32 = 1000;

pub fn measure(bench: &Bench) -> Result<()> {
    let mut sizes = bench.args.agents.iter();
    sizes.try_for_each(|&size| with_agents(&Bench::new(bench.args)?, size, 1))?;
    with_agents(&Bench::new(bench.args)?, 100, 100)
}

/// Each step has ten series, and five steps change in each second.
fn with_agents(bench: &Bench, size: u32, steps: usize) -> Result<()> {
    let hub = lab::hub(bench)?;
    let mut crowd = Crowd::join(&lab::access_of_workers(bench)?, size)?;
    let mut dashboard = Dashboard::open(bench, "2")?;
    let step = "[[load.scenario.step]]\nrequest = 'GET /'\n".repeat(steps);
    bench.write(
        "plan.toml",
        format!("target = 'http://127.0.0.1:1'\n[[load.scenario]]\n{step}"),
    )?;
    let line = format!(
        "testrig run plan.toml {} -u {} -d {}s --out out",
        lab::flag(bench)?,
        10 * size,
        (SETTLE + MEASURED).as_secs() + 2,
    );
    let mut run = Owned(bench.command(&line).spawn()?);
    while crowd.requests()? == 0 {
        ensure!(run.0.try_wait()?.is_none(), "`{line}` ended early");
        thread::sleep(Duration::from_millis(50));
    }
    thread::sleep(SETTLE);
    let (id, began) = (hub.0.id(), Instant::now());
    let (before, _) = (meter::cpu_of(id)?, crowd.longest_wait());
    let key = dashboard.slowest_key(|| Ok(began.elapsed() > MEASURED))?;
    let percent = 100.0 * (meter::cpu_of(id)? - before) / began.elapsed().as_secs_f64();
    let wait = crowd.longest_wait();
    ensure!(
        run.0.wait()?.success(),
        "`{line}` did not pass: {}",
        bench.result()?["reasons"]
    );
    ensure!(
        figure(&bench.result()?, "/load/requests")? == crowd.requests()? as f64,
        "the hub's count differs"
    );
    let memory = meter::peak_memory_of(id).context("the hub has ended")? as f64;

    let under = |most| (size == USUAL || steps > 1).then_some(Target::Under(most));
    row(
        format!(
            "a hub with {} agents and {} series: share of a core",
            WHOLE(size.into()),
            WHOLE(10.0 * steps as f64)
        ),
        percent,
        PERCENT,
    )
    .target(under(25.0))
    .print();
    row("its memory", memory, MEGABYTES)
        .target(under(300e6))
        .print();
    row(
        "its slowest acknowledgement of a report",
        wait,
        MILLISECONDS,
    )
    .print();
    row("its dashboard's slowest key press", key, MILLISECONDS)
        .target(under(50.0))
        .print();
    Ok(())
}
