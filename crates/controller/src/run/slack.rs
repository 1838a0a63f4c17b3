//! The agents that a run could do without. The queue takes them only for a run that can use them.

use testrig_plan::Load;
use testrig_protocol::record::LeaseState;
use testrig_protocol::{LeaseId, RunId};

use super::Run;
use crate::agent::Agent;
use crate::lease::Lease;
use crate::load;
use crate::rig::Rig;
use crate::suite::Slack;

impl Run {
    /// Works out its slack anew. That follows from its books, so it is not stored.
    pub(super) fn review_slack(&mut self, rig: &mut Rig) {
        let mut slack = Vec::new();
        if self.is_open() && self.record.started.is_some() {
            slack.extend(
                self.plan
                    .work
                    .load()
                    .map(|load| self.slack_of_load(load, rig)),
            );
            self.with_suite(rig, |suite, round| slack = suite.slack(round));
        }
        rig.reschedule |= slack != self.slack;
        self.slack = slack;
    }

    /// A load has no use for more agents than users.
    fn slack_of_load(&self, load: &Load, rig: &Rig) -> Slack {
        let users = load.most_users(load::shape(load, &self.record.load)).max(1) as usize;
        let members = self.live().filter(|lease| lease.can_be_steered(rig));
        let members = Vec::from_iter(members);
        let surplus = members.len().checked_sub(users)?;
        let is_idle = |lease: &&Lease| lease.record.held.users == 0 && lease.record.held.rate == 0;
        let idle = members.into_iter().rev().filter(is_idle).take(surplus);
        Some(idle.map(|lease| lease.record.id.number).collect())
    }

    /// Whether an agent that it can use would find anything to do.
    pub fn has_work_for(&self, agent: &Agent) -> bool {
        let slack = self.slack.get(self.environment_for(agent));
        slack.is_none_or(Option::is_none)
    }

    pub fn spare_leases(&self) -> impl Iterator<Item = &Lease> {
        let numbers = self.slack.iter().flatten().flatten();
        let leases = numbers.map(|&number| &self.leases[number as usize]);
        leases.filter(|lease| lease.is_staying())
    }

    /// Has a spare agent wind up as at the end of the run, with its cleanup and its artifacts.
    pub fn give_up(&mut self, id: LeaseId, next: RunId, rig: &mut Rig) {
        let lease = &mut self.leases[id.number as usize];
        let text = format!(
            "{} has nothing left to do, and leaves for run {next}",
            lease.record.agent
        );
        match lease.has_worked() {
            true => lease.drain(self.plan.grace_to_hand_over(), rig),
            false if lease.is_binding() => lease.drain(Default::default(), rig),
            false => lease.end(LeaseState::Done, rig),
        }
        self.note(false, text, rig);
        (self.stale, rig.reschedule) = (true, true);
    }
}
