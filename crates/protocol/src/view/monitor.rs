//! The machines under test, as people and their scripts see them.

use serde::{Deserialize, Serialize};

use crate::AgentName;
use crate::worker::{Counters, ProcessCounters};

/// One second of a machine, or of a program on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub agent: AgentName,
    pub process: Option<String>,
    /// A percentage of all cores for a machine, and of one for a program.
    pub cpu_percent: f32,
    pub memory_bytes: u64,
    /// Network and disk figures are bytes a second, and known only of a machine.
    pub network_received: Option<u64>,
    pub network_sent: Option<u64>,
    pub disk_read: Option<u64>,
    pub disk_written: Option<u64>,
}

impl Usage {
    pub fn label(&self) -> String {
        label(&self.agent, self.process.as_deref())
    }

    pub fn of_machine(agent: &AgentName, counters: Counters) -> Self {
        Self {
            agent: agent.clone(),
            process: None,
            cpu_percent: counters.cpu_percent,
            memory_bytes: counters.memory_bytes,
            network_received: Some(counters.network_received),
            network_sent: Some(counters.network_sent),
            disk_read: Some(counters.disk_read),
            disk_written: Some(counters.disk_written),
        }
    }

    pub fn of_process(agent: &AgentName, counters: &ProcessCounters) -> Self {
        Self {
            agent: agent.clone(),
            process: Some(counters.name.clone()),
            cpu_percent: counters.cpu_percent,
            memory_bytes: counters.memory_bytes,
            network_received: None,
            network_sent: None,
            disk_read: None,
            disk_written: None,
        }
    }
}

/// A machine or a program over a whole run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MonitorView {
    pub agent: AgentName,
    pub process: Option<String>,
    pub samples: u32,
    pub cpu_percent: Spread,
    pub memory_bytes: Spread,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub mean: f64,
    pub max: f64,
}

impl MonitorView {
    pub fn new(usage: &Usage) -> Self {
        Self {
            agent: usage.agent.clone(),
            process: usage.process.clone(),
            samples: 0,
            cpu_percent: Spread::default(),
            memory_bytes: Spread::default(),
        }
    }

    pub fn is_about(&self, usage: &Usage) -> bool {
        (&self.agent, &self.process) == (&usage.agent, &usage.process)
    }

    pub fn add(&mut self, usage: &Usage) {
        self.samples += 1;
        for (spread, value) in [
            (&mut self.cpu_percent, f64::from(usage.cpu_percent)),
            (&mut self.memory_bytes, usage.memory_bytes as f64),
        ] {
            spread.mean += (value - spread.mean) / f64::from(self.samples);
            spread.max = spread.max.max(value);
        }
    }

    /// A label such as `db-1` or `db-1/postgres`.
    pub fn label(&self) -> String {
        label(&self.agent, self.process.as_deref())
    }
}

fn label(agent: &AgentName, process: Option<&str>) -> String {
    process.map_or(agent.to_string(), |process| format!("{agent}/{process}"))
}
