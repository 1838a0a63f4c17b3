//! How the agents are: the order of their names, which of them are unwell, and their recent CPU.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use testrig_protocol::view::{AgentState, AgentView, RunAgent, Snapshot};
use testrig_protocol::{AgentName, Time, units};

/// With this much of its CPU or memory in use, an agent may be slowing its own work down.
pub(crate) const BUSY_PERCENT: f32 = 90.0;
/// A shorter burst of CPU is no trouble.
const BUSY_SECONDS: usize = 3;
/// How many seconds of CPU a sparkline has.
pub(crate) const SPARKS: usize = 12;
/// An agent stands out if its figure is this many times the median of its run's agents.
const OUTLIER: f64 = 3.0;
/// Smaller differences from the median are noise: in p95, and in the percentage that failed.
const LEAST_MS: f64 = 20.0;
const LEAST_POINTS: f64 = 5.0;

/// The ways in which an agent can be unwell, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ailment {
    Gone,
    Outdated,
    Disk,
    Failing,
    Slow,
    Memory,
    Cpu,
}

#[derive(Debug)]
pub(crate) struct Trouble {
    pub ailment: Ailment,
    pub words: String,
}

#[derive(Debug, Default)]
pub(crate) struct Fleet {
    /// What is wrong with each agent that is unwell.
    pub troubles: BTreeMap<AgentName, Trouble>,
    /// The CPU of each connected agent in its latest seconds, in percent.
    pub cpu: BTreeMap<AgentName, VecDeque<f32>>,
    sampled_at: Time,
}

impl Fleet {
    /// Also puts the snapshot's agents into the natural order of their names.
    pub fn update(&mut self, rig: &mut Snapshot) {
        (rig.agents).sort_by_cached_key(|agent| natural_order(agent.name.as_str()));
        if rig.now.since(self.sampled_at).as_millis() >= 900 {
            self.sample(rig);
        }
        let runs = rig.runs.iter();
        self.troubles = runs.flat_map(|run| outliers(&run.agents)).collect();
        for agent in &rig.agents {
            let is_busy = agent.cpu_percent >= BUSY_PERCENT;
            let recent = is_busy.then(|| self.cpu.get(&agent.name)).flatten();
            let recent = recent.into_iter().flatten().rev();
            let cpu = recent
                .take(BUSY_SECONDS)
                .fold(agent.cpu_percent, |low, one| one.min(low));
            let known = self.troubles.get(&agent.name).map(|one| one.ailment);
            let own =
                trouble_of(agent, cpu).filter(|own| known.is_none_or(|known| own.ailment < known));
            self.troubles
                .extend(own.map(|own| (agent.name.clone(), own)));
        }
    }

    fn sample(&mut self, rig: &Snapshot) {
        self.sampled_at = rig.now;
        let sampled = || rig.agents.iter().filter(|agent| agent.counters.is_some());
        for agent in sampled() {
            let Some(samples) = self.cpu.get_mut(&agent.name) else {
                self.cpu
                    .insert(agent.name.clone(), [agent.cpu_percent].into());
                continue;
            };
            samples.drain(..samples.len().saturating_sub(SPARKS - 1));
            samples.push_back(agent.cpu_percent);
        }
        if self.cpu.len() > sampled().count() {
            let names = BTreeSet::from_iter(sampled().map(|agent| &agent.name));
            self.cpu.retain(|name, _| names.contains(name));
        }
    }
}

/// A key by which `lab-2` comes before `lab-10`.
pub(crate) fn natural_order(name: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(2 * name.len());
    for run in (name.as_bytes()).chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let zeros = run.iter().take_while(|&&digit| digit == b'0').count();
        // A longer number is a greater one, and any number comes before a word.
        key.push(match run[0].is_ascii_digit() {
            true => (run.len() - zeros) as u8,
            false => u8::MAX,
        });
        key.extend(run[zeros..].iter().map(u8::to_ascii_lowercase).chain([0]));
    }
    key
}

pub(crate) fn memory_percent(agent: &AgentView) -> Option<f64> {
    let counters = agent.counters.filter(|one| one.memory_total_bytes > 0)?;
    Some(100.0 * counters.memory_bytes as f64 / counters.memory_total_bytes as f64)
}

/// An agent that an admin has taken offline is not unwell. `cpu` is its lowest of late.
fn trouble_of(agent: &AgentView, cpu: f32) -> Option<Trouble> {
    let memory = memory_percent(agent).unwrap_or(0.0);
    let (ailment, words) = match agent.state {
        AgentState::Offline => return None,
        AgentState::Disconnected => (Ailment::Gone, "disconnected".to_owned()),
        AgentState::Waiting => (Ailment::Outdated, "cannot upgrade".to_owned()),
        _ if agent.is_nearly_full() => (Ailment::Disk, "disk nearly full".to_owned()),
        _ if memory >= BUSY_PERCENT.into() => (Ailment::Memory, format!("memory {memory:.0}%")),
        // A suite is meant to use every core that it is given.
        _ if cpu >= BUSY_PERCENT && (agent.users > 0 || agent.run.is_none()) => {
            (Ailment::Cpu, format!("cpu {:.0}%", agent.cpu_percent))
        }
        _ => return None,
    };
    Some(Trouble { ailment, words })
}

/// The percentage of an agent's requests or tests that failed.
pub(crate) fn failed_percent(part: &RunAgent) -> Option<f64> {
    let (failed, all) = match &part.tests {
        Some(tests) => (tests.counts.failures().into(), tests.counts.total().into()),
        None => (part.failed, part.requests),
    };
    (all >= 10).then(|| 100.0 * failed as f64 / all as f64)
}

/// The agents that are much slower than the others of their run, or fail much more.
fn outliers(parts: &[RunAgent]) -> Vec<(AgentName, Trouble)> {
    let far_above = |figure: fn(&RunAgent) -> Option<f64>, least: f64| {
        let mut all = Vec::from_iter(parts.iter().filter_map(figure));
        all.sort_by(f64::total_cmp);
        let median = all.get(all.len() / 2).copied().filter(|_| all.len() >= 3);
        parts.iter().filter_map(move |part| {
            let (own, median) = (figure(part)?, median?);
            (own >= (median * OUTLIER).max(median + least))
                .then(|| (part.name.clone(), own, median))
        })
    };
    let slow = far_above(|part| part.latency_ms.p95, LEAST_MS).map(|(name, own, median)| {
        let [own, median] = [own, median].map(|ms| units::latency(Some(ms)));
        let (ailment, words) = (Ailment::Slow, format!("p95 {own}, others {median}"));
        (name, Trouble { ailment, words })
    });
    let failing = far_above(failed_percent, LEAST_POINTS).map(|(name, own, median)| {
        let [own, median] = [own, median].map(units::percent);
        let (ailment, words) = (Ailment::Failing, format!("{own} failed, others {median}"));
        (name, Trouble { ailment, words })
    });
    slow.chain(failing).collect()
}
