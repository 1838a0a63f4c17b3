//! Whether a suite ten times as large takes ten times as long, with a dashboard open on it.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use testrig_bench::Owned;

use crate::lab::{self, Dashboard};
use crate::setting::figure;
use crate::table::{MEGABYTES, MILLISECONDS, SECONDS, Target, row};
use crate::{Bench, meter};

/// The tests do nothing, so the time is testrig's. One in a hundred fails, for the dashboard to list.
const RUN: &str = r#"echo "1..$#"
for id; do case $id in *00) echo "not ok - $id" ;; *) echo "ok - $id" ;; esac; done
"#;
/// Linear, with a fifth for noise and for the logarithm of an index.
const LINEAR: Target = Target::AtMost(12.0);

struct Cost {
    seconds: f64,
    cpu: f64,
    memory: f64,
    key: f64,
}

pub fn measure(bench: &Bench) -> Result<()> {
    let small = cost(&Bench::new(bench.args)?, 100_000)?;
    let large = cost(&Bench::new(bench.args)?, 1_000_000)?;
    let peer = "100,000";
    row("a suite of 1,000,000 tests", large.seconds, SECONDS)
        .beside(peer, small.seconds)
        .target(LINEAR)
        .print();
    row("its hub's CPU time", large.cpu, SECONDS)
        .beside(peer, small.cpu)
        .target(LINEAR)
        .print();
    row("its hub's memory", large.memory, MEGABYTES)
        .beside(peer, small.memory)
        .print();
    row("its dashboard's slowest key press", large.key, MILLISECONDS)
        .beside(peer, small.key)
        .target(Target::Under(50.0))
        .print();
    Ok(())
}

fn cost(bench: &Bench, tests: u32) -> Result<Cost> {
    let hub = lab::hub(bench)?;
    let _worker = Owned(bench.command("testrig worker --slots 2").spawn()?);
    let mut dashboard = Dashboard::open(bench, "4")?;
    bench.write("suite/run.sh", RUN)?;
    let plan = format!(
        "[tests]\nlist = 'seq -f tests/test_shop.py::test_%.0f {tests}'\nrun = 'sh run.sh {{ids}}'"
    );
    bench.write("suite/plan.toml", plan)?;
    let line = format!(
        "testrig run suite/plan.toml {} --out out",
        lab::flag(bench)?
    );
    let began = Instant::now();
    let mut run = Owned(bench.command(&line).spawn()?);
    let key = dashboard.slowest_key(|| Ok(run.0.try_wait()?.is_some()))?;
    let (seconds, result) = (began.elapsed().as_secs_f64(), bench.result()?);
    let [passed, failed] =
        ["passed", "failed"].map(|outcome| figure(&result, &format!("/suite/counts/{outcome}")));
    ensure!(
        [passed?, failed?] == [tests / 100 * 99, tests / 100].map(f64::from),
        "results are missing: {}",
        result["reasons"]
    );
    Ok(Cost {
        seconds,
        cpu: meter::cpu_of(hub.0.id())?,
        memory: meter::peak_memory_of(hub.0.id()).context("the hub has ended")? as f64,
        key,
    })
}
