//! The memory, descriptors and threads of a rig's processes, between runs.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use portable_pty::CommandBuilder;
use testrig_bench::InTerminal;

use crate::rig::Rig;

const READINGS: u32 = 6;

pub struct Gauges {
    dashboard: InTerminal,
    began: Instant,
    length: Duration,
    taken: u32,
}

fn of(process: u32) -> Result<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let field = |name| {
        status
            .lines()
            .find_map(|line| {
                line.strip_prefix(name)?
                    .split_whitespace()
                    .next()?
                    .parse::<f64>()
                    .ok()
            })
            .context("the process has ended")
    };
    Ok(format!(
        "{:.1} MB, {}, {}",
        field("RssAnon:")? * 1.024e-3,
        fs::read_dir(format!("/proc/{process}/fd"))?.count(),
        field("Threads:")?
    ))
}

impl Gauges {
    pub fn start(rig: &Rig, length: Duration) -> Result<Self> {
        let mut dashboard = CommandBuilder::new(&rig.testrig);
        dashboard.arg("tui");
        dashboard.env("TESTRIG_HOME", rig.home());

        println!("| minutes | runs | hub | a worker | dashboard |\n|---|---|---|---|---|");
        Ok(Self {
            dashboard: InTerminal::start(dashboard)?,
            began: Instant::now(),
            length,
            taken: 0,
        })
    }

    /// Prints a row if one is due. Returns whether there is time left.
    pub fn read(&mut self, rig: &Rig, runs: u32) -> Result<bool> {
        if self.began.elapsed() >= self.length * (self.taken + 1) / READINGS {
            self.taken += 1;
            let [hub, worker, dashboard] = [
                rig.processes[0].0.id(),
                rig.processes[1].0.id(),
                self.dashboard.id()?,
            ]
            .map(of);
            println!(
                "| {} | {runs} | {} | {} | {} |",
                self.began.elapsed().as_secs() / 60,
                hub?,
                worker?,
                dashboard?
            );
        }
        Ok(self.taken < READINGS)
    }
}
