//! What a suite of a million tests costs, and whether that is ten times what a tenth costs. A dashboard is open on it.
//!
//! The suite runs twice on one hub. The second run knows each test's time, and which ones have failed.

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
const TIME: Target = Target::Under(60.0);
const HUB_MEMORY: Target = Target::Under(600e6);

/// What one run costs. The memory of the hub and of the worker is their peak so far.
struct Cost {
    seconds: f64,
    cpu: f64,
    hub: f64,
    worker: f64,
    client: f64,
    key: f64,
}

pub fn measure(bench: &Bench) -> Result<()> {
    let small = costs(&Bench::new(bench.args)?, 100_000)?;
    let large = costs(&Bench::new(bench.args)?, 1_000_000)?;
    let titles = ["a suite of 1,000,000 tests", "the same suite again"];
    for ((title, large), small) in titles.into_iter().zip(large).zip(small) {
        let print = |measure, figure: fn(&Cost) -> f64, unit, target: Option<Target>| {
            row(measure, figure(&large), unit)
                .beside("100,000", figure(&small))
                .target(target)
                .print()
        };
        print(title, |one| one.seconds, SECONDS, Some(TIME));
        print("its hub's CPU time", |one| one.cpu, SECONDS, Some(LINEAR));
        print(
            "its hub's memory",
            |one| one.hub,
            MEGABYTES,
            Some(HUB_MEMORY),
        );
        print("its worker's memory", |one| one.worker, MEGABYTES, None);
        print("its command's memory", |one| one.client, MEGABYTES, None);
        let (key, quick) = ("its dashboard's slowest key press", Target::Under(50.0));
        print(key, |one| one.key, MILLISECONDS, Some(quick));
    }
    Ok(())
}

fn costs(bench: &Bench, tests: u32) -> Result<[Cost; 2]> {
    let hub = lab::hub(bench)?;
    let worker = Owned(bench.command("testrig worker --slots 2").spawn()?);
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
    let peak = |process: &Owned| meter::peak_memory_of(process.0.id()).map(|bytes| bytes as f64);
    let mut cost = || {
        let (began, cpu_before) = (Instant::now(), meter::cpu_of(hub.0.id())?);
        let (mut run, mut client) = (Owned(bench.command(&line).spawn()?), 0.0);
        let key = dashboard.slowest_key(|| {
            client = peak(&run).unwrap_or(client);
            Ok(run.0.try_wait()?.is_some())
        })?;
        let seconds = began.elapsed().as_secs_f64();
        check_counts(bench, tests)?;
        anyhow::Ok(Cost {
            seconds,
            cpu: meter::cpu_of(hub.0.id())? - cpu_before,
            hub: peak(&hub).context("the hub has ended")?,
            worker: peak(&worker).context("the worker has ended")?,
            client,
            key,
        })
    };
    Ok([cost()?, cost()?])
}

fn check_counts(bench: &Bench, tests: u32) -> Result<()> {
    let result = bench.result()?;
    let [passed, failed] =
        ["passed", "failed"].map(|outcome| figure(&result, &format!("/suite/counts/{outcome}")));
    let written = result["tests"].as_array().map_or(0, Vec::len);
    ensure!(
        [passed?, failed?] == [tests / 100 * 99, tests / 100].map(f64::from)
            && written == tests as usize,
        "results are missing: {}",
        result["reasons"]
    );
    Ok(())
}
