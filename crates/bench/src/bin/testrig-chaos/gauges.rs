//! The memory, descriptors and threads of a rig's processes, between runs.

use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use portable_pty::CommandBuilder;
use testrig_bench::InTerminal;

use crate::rig::Rig;

const READINGS: u32 = 6;

pub struct Gauges {
    dashboard: InTerminal,
    began: Instant,
    length: Duration,
    taken: Vec<[Usage; 3]>,
}

#[derive(Clone, Copy)]
struct Usage {
    megabytes: f64,
    descriptors: usize,
    threads: f64,
}

impl Usage {
    /// Pools of threads and connections come and go, and an allocator keeps some of what was freed.
    fn is_level_with(self, early: Self) -> bool {
        self.megabytes <= 1.25 * early.megabytes + 2.0
            && self.descriptors <= early.descriptors + 8
            && self.threads <= early.threads + 8.0
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (descriptors, threads) = (self.descriptors, self.threads);
        write!(f, "{:.1} MB, {descriptors}, {threads}", self.megabytes)
    }
}

fn of(process: u32) -> Result<Usage> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let field = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        let number = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
        number.context("the process has ended")
    };
    Ok(Usage {
        megabytes: field("RssAnon:")? * 1.024e-3,
        descriptors: fs::read_dir(format!("/proc/{process}/fd"))?.count(),
        threads: field("Threads:")?,
    })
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
            taken: Vec::new(),
        })
    }

    /// Prints a row if one is due, and fails if it shows growth. Returns whether there is time left.
    pub fn read(&mut self, rig: &Rig, runs: u32) -> Result<bool> {
        if self.began.elapsed() >= self.length * (self.taken.len() as u32 + 1) / READINGS {
            let [hub, worker] = [0, 1].map(|number| of(rig.processes[number].0.id()));
            let dashboard = of(self.dashboard.id()?);
            let now @ [hub, worker, dashboard] = [hub?, worker?, dashboard?];
            let minutes = self.began.elapsed().as_secs() / 60;
            println!("| {minutes} | {runs} | {hub} | {worker} | {dashboard} |");
            // By the second reading, the bounded lists of runs and events are full.
            let mut pairs = self.taken.get(1).into_iter().flatten().zip(now);
            ensure!(
                pairs.all(|(&early, now)| now.is_level_with(early)),
                "a process keeps growing"
            );
            self.taken.push(now);
        }
        Ok(self.taken.len() < READINGS as usize)
    }
}
