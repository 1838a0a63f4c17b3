//! The counters of agents and monitored machines, beside a load's seconds.

use std::time::Duration;

use testrig_plan::Work;
use testrig_protocol::record::LeaseState;
use testrig_protocol::view::{MonitorView, Usage};

use super::Run;
use crate::agent::Agent;
use crate::rig::Rig;

/// Every snapshot lists them.
const MOST_MONITORS: usize = 200;
/// So many agents have their counters kept for each second.
const CHARTED_AGENTS: u32 = 16;

impl Run {
    /// The second that a sample is of, which is the one that has just passed.
    fn sampled_second(&self, rig: &Rig) -> Option<u32> {
        Some(
            self.elapsed(rig.now)
                .checked_sub(Duration::from_millis(500))?
                .as_secs() as u32,
        )
    }

    /// Takes the sample of the agent that holds a lease.
    pub fn chart(&self, lease: u32, usage: Usage, rig: &mut Rig) {
        let record = &self.leases[lease as usize].record;
        let is_charted = matches!(self.plan.work, Work::Load(_))
            && self.is_open()
            && record.state == LeaseState::Working
            && record.seat.id <= CHARTED_AGENTS;
        if let Some(second) = self.sampled_second(rig).filter(|_| is_charted) {
            let all = &mut rig.journal.changes.batch.usage;
            all.entry((self.record.id, second))
                .or_default()
                .agents
                .push(usage);
        }
    }

    /// Takes a monitor's sample.
    pub fn monitor(&mut self, samples: impl Iterator<Item = Usage>, rig: &mut Rig) {
        let Some(second) = self.sampled_second(rig) else {
            return;
        };
        let monitors = &mut self.record.load.monitors;
        for usage in samples {
            let index = monitors
                .iter()
                .position(|one| one.is_about(&usage))
                .unwrap_or(monitors.len());
            if index == MOST_MONITORS {
                continue;
            }
            monitors.extend((index == monitors.len()).then(|| MonitorView::new(&usage)));
            monitors[index].add(&usage);
            rig.journal
                .changes
                .batch
                .usage
                .entry((self.record.id, second))
                .or_default()
                .monitors
                .push(usage);
        }
        monitors.sort_by_key(MonitorView::label);
        rig.journal.changes.runs.insert(self.record.id);
    }

    /// At the start.
    pub(super) fn warn_if_unmonitored(&mut self, rig: &mut Rig) {
        if let Some(wanted) = &self.plan.agents.monitor
            && matches!(self.plan.work, Work::Load(_))
            && !rig
                .agents
                .values()
                .any(|agent| agent.link.is_some() && self.monitors(agent))
        {
            self.warn(
                &format!("no connected agent matched `monitor` ({wanted}) at the start"),
                rig,
            );
        }
    }

    /// Whether it wants this agent's counters just now.
    pub fn monitors(&self, agent: &Agent) -> bool {
        self.is_open()
            && matches!(self.plan.work, Work::Load(_))
            && agent.is_monitor_for(&self.plan.agents)
    }
}
