//! Stand-ins for more workers than a machine could run.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use testrig_client::Access;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::stand_in::{CrowdTotals, StandIn};

/// The number of agents that dial together.
const AT_ONCE: u32 = 200;

/// A crowd of simulated agents, which end when it is dropped.
pub struct Crowd {
    agents: JoinSet<Result<()>>,
    totals: Arc<CrowdTotals>,
    _runtime: Runtime,
}

impl Crowd {
    /// Connects the agents, and returns once all are welcome.
    pub fn join(access: &Access, size: u32) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let (mut agents, totals) = (JoinSet::new(), Arc::<CrowdTotals>::default());
        for first in (0..size).step_by(AT_ONCE as usize) {
            let mut greetings = JoinSet::new();
            for number in first..size.min(first + AT_ONCE) {
                let greeting = StandIn::join(access.clone(), number, totals.clone());
                greetings.spawn_on(greeting, runtime.handle());
            }
            for agent in runtime.block_on(greetings.join_all()) {
                agents.spawn_on(agent?.serve(), runtime.handle());
            }
        }
        Ok(Self {
            agents,
            totals,
            _runtime: runtime,
        })
    }

    /// The milliseconds that the slowest report took to be acknowledged, since this was last asked.
    pub fn longest_wait(&self) -> f64 {
        self.totals.longest_wait.swap(0, Relaxed) as f64 / 1e3
    }

    /// The number of requests that the agents have reported.
    pub fn requests(&mut self) -> Result<u64> {
        if let Some(ended) = self.agents.try_join_next() {
            ended??;
        }
        Ok(self.totals.requests.load(Relaxed))
    }

    /// How many times an agent has begun a load.
    pub fn starts(&self) -> u64 {
        self.totals.starts.load(Relaxed)
    }

    /// How many times an agent has lost its connection, and joined again.
    pub fn returns(&self) -> u64 {
        self.totals.returns.load(Relaxed)
    }

    /// How many leases ran out by their agents' clocks, or were not renewed, since this was last asked.
    pub fn lapses(&self) -> u64 {
        self.totals.lapses.swap(0, Relaxed)
    }
}
