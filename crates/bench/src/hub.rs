//! What a hub needs for rigs of several sizes, with all their agents in one load and a dashboard open.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testrig_bench::{Crowd, Owned};

use crate::lab::{self, Dashboard};
use crate::setting::figure;
use crate::table::{MEGABYTES, MILLISECONDS, PERCENT, SECONDS, Target, WHOLE, row};
use crate::{Bench, meter};

/// After this time, each agent's histogram has most of the buckets that it will ever have.
const SETTLE: Duration = Duration::from_secs(20);
const MEASURED: Duration = Duration::from_secs(15);
/// The hub is killed so far into a load, which then goes on for three times as long.
const BEFORE_RESTART: Duration = Duration::from_secs(6);
/// The sizes that the targets are for.
const SMALL: u32 = 100;
const USUAL: u32 = 1000;
const LARGEST: u32 = 10_000;

pub fn measure(bench: &Bench) -> Result<()> {
    let mut usual_start = None;
    for &size in &bench.args.agents {
        let bench = &Bench::new(bench.args)?;
        let mut rig = Rig::start(bench, size, 1)?;
        let start = rig.measure_a_load()?;
        let mut of_start = row("its time to start the load on all agents", start, SECONDS);
        if size == USUAL {
            usual_start = Some(start);
        } else if size == LARGEST {
            of_start = of_start.target(Target::Under(10.0));
        }
        of_start.print();
        if size == LARGEST {
            if let Some(usual) = usual_start {
                let ratio = row("the same", start, SECONDS).beside("1,000 agents", usual);
                ratio.target(Target::AtMost(12.0)).print();
            }
            rig.measure_a_restart()?;
        } else if size == SMALL {
            drop(rig);
            Rig::start(&Bench::new(bench.args)?, size, 100)?.measure_a_load()?;
        }
    }
    Ok(())
}

struct Rig<'a> {
    bench: &'a Bench<'a>,
    size: u32,
    /// Each step has ten series, and five steps change in each second.
    steps: usize,
    hub: Owned,
    crowd: Crowd,
    dashboard: Dashboard,
}

impl<'a> Rig<'a> {
    fn start(bench: &'a Bench<'a>, size: u32, steps: usize) -> Result<Self> {
        let step = "[[load.scenario.step]]\nrequest = 'GET /'\n".repeat(steps);
        bench.write(
            "plan.toml",
            format!("target = 'http://127.0.0.1:1'\n[[load.scenario]]\n{step}"),
        )?;
        Ok(Self {
            bench,
            size,
            steps,
            hub: lab::hub(bench)?,
            crowd: Crowd::join(&lab::access_of_workers(bench)?, size)?,
            dashboard: Dashboard::open(bench, "2")?,
        })
    }

    /// Returns the command once every agent makes load.
    fn start_a_load(&self, length: Duration) -> Result<Owned> {
        let line = format!(
            "testrig run plan.toml {} -u {} -d {}s --out out",
            lab::flag(self.bench)?,
            10 * self.size,
            length.as_secs(),
        );
        let all = self.crowd.starts() + u64::from(self.size);
        let mut run = Owned(self.bench.command(&line).spawn()?);
        while self.crowd.starts() < all {
            ensure!(run.0.try_wait()?.is_none(), "`{line}` ended early");
            thread::sleep(Duration::from_millis(5));
        }
        Ok(run)
    }

    /// Returns the seconds from the command to the start of the last agent's load.
    fn measure_a_load(&mut self) -> Result<f64> {
        let began = Instant::now();
        let run = self.start_a_load(SETTLE + MEASURED + Duration::from_secs(2))?;
        let start = began.elapsed().as_secs_f64();
        thread::sleep(SETTLE);
        let (id, began) = (self.hub.0.id(), Instant::now());
        let (before, first_wait) = (meter::cpu_of(id)?, self.crowd.longest_wait());
        let key = (self.dashboard).slowest_key(|| Ok(began.elapsed() > MEASURED))?;
        let percent = 100.0 * (meter::cpu_of(id)? - before) / began.elapsed().as_secs_f64();
        let wait = self.crowd.longest_wait();
        let result = await_result(self.bench, run, &mut self.crowd, 0)?;
        ensure!(
            result["verdict"] == "passed" && result["load"]["exact"] == true,
            "the load did not pass: {}",
            result["reasons"]
        );
        ensure!(self.crowd.returns() == 0, "an agent lost its connection");
        let memory = meter::peak_memory_of(id).context("the hub has ended")? as f64;

        let under = |most, is_for_it: bool| is_for_it.then_some(Target::Under(most));
        let (is_largest, has_many_series) = (self.size == LARGEST, self.steps > 1);
        let is_usual = self.size == USUAL;
        let title = format!(
            "a hub with {} agents and {} series: share of a core",
            WHOLE(self.size.into()),
            WHOLE(10.0 * self.steps as f64)
        );
        let rows = [
            row(title, percent, PERCENT)
                .target(under(15.0, is_usual).or(under(25.0, has_many_series))),
            row("its memory", memory, MEGABYTES)
                .target(under(1e9, is_largest).or(under(300e6, is_usual || has_many_series))),
            row(
                "its slowest acknowledgement of a report",
                wait,
                MILLISECONDS,
            )
            .target(under(1e3, is_largest)),
            row(
                "the same in the first 20 s, with the start",
                first_wait,
                MILLISECONDS,
            ),
            row(
                "the same at the end, when all report at once",
                self.crowd.longest_wait(),
                MILLISECONDS,
            ),
            row("its leases that ran out", self.crowd.lapses() as f64, WHOLE)
                .target(under(1.0, is_largest)),
            row("its dashboard's slowest key press", key, MILLISECONDS)
                .target(under(50.0, is_usual || is_largest || has_many_series)),
        ];
        rows.into_iter().for_each(|row| row.print());
        Ok(start)
    }

    /// Kills the hub during a load. All agents then dial at once, and send what was not acknowledged.
    fn measure_a_restart(mut self) -> Result<()> {
        let earlier = self.crowd.requests()?;
        let mut run = self.start_a_load(BEFORE_RESTART * 4)?;
        thread::sleep(BEFORE_RESTART);
        let began = Instant::now();
        let _hub = lab::restart(self.bench, self.hub)?;
        while self.crowd.returns() < self.size.into() && run.0.try_wait()?.is_none() {
            thread::sleep(Duration::from_millis(5));
        }
        let time = began.elapsed().as_secs_f64();
        row(
            "from its restart in a load until all agents are back",
            time,
            SECONDS,
        )
        .print();
        let result = await_result(self.bench, run, &mut self.crowd, earlier)?;
        let agents = result["agents"]
            .as_array()
            .context("the result has no agents")?;
        let lost = agents.iter().filter(|agent| agent["lost"] == true).count();
        row("the agents that it gave up as lost", lost as f64, WHOLE)
            .target(Target::Under(1.0))
            .print();
        row(
            "the agents that paused, as their leases ran out",
            self.crowd.lapses() as f64,
            WHOLE,
        )
        .print();
        Ok(())
    }
}

/// A result that calls itself exact must count every request that the crowd has made beyond the `earlier` ones.
fn await_result(bench: &Bench, mut run: Owned, crowd: &mut Crowd, earlier: u64) -> Result<Value> {
    run.0.wait()?;
    let result = bench.result()?;
    ensure!(
        result["load"]["exact"] == false
            || figure(&result, "/load/requests")? == (crowd.requests()? - earlier) as f64,
        "the hub's count differs: {} {}",
        result["reasons"],
        result["warnings"][0]
    );
    Ok(result)
}
