//! How quickly the dashboard answers keys on a stored load of 24 hours.
//!
//! The load has five steps, with latencies up to a second. While the dashboard fetches it, a key
//! opens and closes the help. Then keys move the cursor, zoom and change the charts. Each is timed
//! alone, until the screen changes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use testrig_bench::{Crowd, LATENCIES, add_step};
use testrig_metrics::{Metrics, Tags, names};
use testrig_protocol::RunId;
use testrig_protocol::measures::Totals;
use testrig_protocol::record::Batch;
use testrig_store::{Durability, Location, Store};

use crate::lab::{self, Dashboard};
use crate::table::{MEGABYTES, MILLISECONDS, Target, row};
use crate::{Bench, meter};

const DAY: u32 = 86_400;
const STEPS: [&str; 5] = ["a", "b", "c", "d", "e"];
/// They find a spike, move the cursor, change the view, zoom, change the subject and the list, and
/// go back to the start. Each changes the screen.
const KEYS: &str = "wlLvvviiIjvvvttt\x1b";
const ROUNDS: usize = 3;
/// The day's seconds and series arrive within this time.
const OPENING: Duration = Duration::from_secs(8);

pub fn measure(bench: &Bench) -> Result<()> {
    let hub = lab::hub(bench)?;
    let crowd = Crowd::join(&lab::access_of_workers(bench)?, 1)?;
    let steps = STEPS.map(|name| format!("{{ name = '{name}', request = 'GET /' }}"));
    let plan = "target = 'http://127.0.0.1:1'\n[[load.scenario]]\nname = 'day'";
    bench.write(
        "plan.toml",
        format!("{plan}\nstep = [{}]", steps.join(", ")),
    )?;
    let line = format!("testrig run plan.toml {} -d 1s", lab::flag(bench)?);
    ensure!(
        bench.command(&line).status()?.success(),
        "`{line}` did not pass"
    );
    drop((hub, crowd));
    tokio::runtime::Runtime::new()?.block_on(lengthen(bench))?;

    let _hub = lab::hub(bench)?;
    let mut dashboard = Dashboard::open(bench, "3")?;
    dashboard.0.until(|screen| screen.contains("1d of 1d"))?;
    let began = Instant::now();
    let opening = dashboard.slowest_key(|| Ok(began.elapsed() > OPENING))?;
    let key = opening.max(dashboard.slowest_of(KEYS.repeat(ROUNDS).chars())?);
    let memory = meter::peak_memory_of(dashboard.0.id()?).context("the dashboard has ended")?;
    row(
        "a load of 24 hours: its dashboard's slowest key press",
        key,
        MILLISECONDS,
    )
    .target(Target::Under(50.0))
    .print();
    row("its dashboard's memory", memory as f64, MEGABYTES).print();
    Ok(())
}

/// Stores a copy of the first run, with a day of seconds.
async fn lengthen(bench: &Bench<'_>) -> Result<()> {
    let location = Location::File(bench.path("home/hub/store/testrig.db"), Durability::Crash);
    let (store, id) = (Store::open(&location).await?, RunId(2));
    let mut run = store
        .result(RunId(1))
        .await?
        .context("the run is not stored")?;
    run.id = id;
    let load = run.load.as_mut().context("the run is no load")?;
    (load.seconds, load.whole_seconds, load.asked.seconds) = (DAY.into(), DAY, Some(DAY.into()));
    for hour in (0..DAY).step_by(3600) {
        let mut batch = Batch::default();
        for second in hour..hour + 3600 {
            let mut series = Metrics::default();
            let mut latency = LATENCIES[second as usize % LATENCIES.len()].clone();
            latency.coarsen();
            for step in STEPS {
                let tags = Tags::from_iter([(names::SCENARIO, "day"), (names::STEP, step)]);
                add_step(&mut series, &tags, &latency);
            }
            batch
                .seconds
                .insert((id, second), Totals::of(&series.all()));
            batch.series.entry(id).or_default().insert(second, series);
        }
        // A result moves the series into the timeline.
        batch.results.push(run.clone());
        store.commit(&batch).await?;
    }
    store.close().await;
    Ok(())
}
