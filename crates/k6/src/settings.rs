//! What a script is told about its run, its scenario and its iteration.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use sysinfo::{MemoryRefreshKind, System};
use testrig_secrets::Mask;

/// The tags that k6 sets only if the option `systemTags` names them.
const OPTIONAL_TAGS: [&str; 4] = ["ip", "iter", "ocsp_status", "vu"];

#[derive(Clone, Default)]
pub struct Settings {
    /// The content of `__ENV`.
    pub env: BTreeMap<String, String>,
    /// The consolidated options, which a script reads as `exec.test.options`.
    pub options: serde_json::Value,
    pub tags: BTreeMap<String, String>,
    /// The option `systemTags`, if it is set.
    pub system_tags: Option<BTreeSet<String>>,
    pub submetrics: Vec<Submetric>,
    pub mask: Mask,
    pub http: crate::http::Settings,
    pub limits: Limits,
}

impl Settings {
    pub(crate) fn has_system_tag(&self, name: &str) -> bool {
        match &self.system_tags {
            Some(tags) => tags.contains(name),
            None => !OPTIONAL_TAGS.contains(&name),
        }
    }
}

/// The samples of a metric that have certain tags, kept as a series of their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submetric {
    pub metric: String,
    pub tags: Vec<(String, String)>,
    /// The name of the series. If it is that of the metric's own series, no sample is added twice.
    pub series: String,
    pub has_threshold: bool,
}

/// How much a script may take. Memory is in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long an iteration may compute without waiting for anything.
    pub iteration_cpu: Duration,
    /// The same for init code, `setup`, `teardown` and `handleSummary`.
    pub other_cpu: Duration,
    /// Only `total_memory` limits a user while it builds a `SharedArray`.
    pub user_memory: usize,
    /// The limit for all users of a worker together.
    pub total_memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let machine = System::new().ok().and_then(|mut system| {
            system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            let container = system
                .cgroup_limits()
                .map_or(u64::MAX, |own| own.total_memory);
            Some(system.total_memory().min(container)).filter(|&bytes| bytes > 0)
        });
        Self {
            iteration_cpu: Duration::from_secs(10),
            other_cpu: Duration::from_secs(60),
            user_memory: 512 << 20,
            total_memory: usize::try_from(machine.unwrap_or(u64::MAX) / 2).unwrap_or(usize::MAX),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScenarioFacts {
    pub name: String,
    /// k6's name for the executor, such as `ramping-vus`.
    pub executor: String,
    /// The exported function that an iteration calls, such as `default`.
    pub exec: String,
    pub env: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

/// What `k6/execution` says about an iteration.
#[derive(Clone, Copy, Debug)]
pub struct IterationFacts {
    /// The iteration's number in its scenario, from 0 over the whole rig.
    pub in_test: u64,
    /// The iteration's number in its scenario, from 0 on this worker.
    pub in_instance: u64,
    pub scenario_started: SystemTime,
    /// How far the scenario is, from 0 to 1.
    pub progress: f64,
    /// How long the run had lasted when the iteration began.
    pub run_time: Duration,
    pub active_users: u32,
}

impl Default for IterationFacts {
    fn default() -> Self {
        Self {
            in_test: 0,
            in_instance: 0,
            scenario_started: SystemTime::UNIX_EPOCH,
            progress: 0.0,
            run_time: Duration::ZERO,
            active_users: 0,
        }
    }
}
