//! The life of a run: wait for agents, prepare them all, work, drain, judge.

use std::time::Duration;

use testrig_protocol::record::{Closing, Gap, LeaseState};
use testrig_protocol::units;
use testrig_protocol::worker::JobEnd;

use super::active::ActiveRun;
use crate::lease::Lease;
use crate::rig::Rig;

impl ActiveRun {
    /// Does whatever is due.
    pub fn advance(&mut self, rig: &mut Rig) {
        self.stale = false;
        if self.verdict.is_some() {
            return;
        }
        self.expire_leases(rig);
        self.close_if_due(rig);
        if self.is_open() {
            self.work(rig);
            // The work may have finished an environment, or all of them.
            self.close_if_due(rig);
        }
        self.body.review(&mut self.run, rig);
        if !self.is_open() && self.live().next().is_none() && !self.body.is_busy(self) {
            let result = self.result(rig);
            self.verdict = result.verdict;
            rig.journal.changes.batch.results.push(result);
        }
    }

    fn close_if_due(&mut self, rig: &mut Rig) {
        if let Some(closing) = self.reason_to_close(rig) {
            self.close(closing, rig);
        }
        self.dismiss_agents(rig);
        self.body.reclaim(&mut self.run, rig);
    }

    fn expire_leases(&mut self, rig: &mut Rig) {
        let elapsed = self.elapsed(rig.now);
        for index in 0..self.leases.len() {
            let lease = &mut self.leases[index];
            if lease.record.state == LeaseState::Preparing && lease.is_overdue(rig.now) {
                let why = format!(
                    "it was not ready after {}",
                    units::duration(lease.longest_preparation())
                );
                self.release(index, JobEnd::Failed(why), rig);
                continue;
            }
            if !lease.is_live() || !lease.is_binding() || rig.now < lease.expires {
                continue;
            }
            let (from, users) = (
                lease.record.progress.at,
                lease.record.progress.using.users(),
            );
            let mut text = format!("{} was lost", lease.record.agent);
            lease.record.gap = lease.has_worked().then_some(Gap { from, to: elapsed });
            if users > 0 {
                text += &format!(" with {}", units::counted(users, "user"));
            }
            lease.end(LeaseState::Lost, rig);
            self.note(true, text, rig);
        }
    }

    fn reason_to_close(&self, rig: &Rig) -> Option<Closing> {
        self.body.reason_to_close(self, rig.now).or_else(|| {
            let (why, wait) = (self.waiting.as_ref()?, self.plan.agents.wait);
            (rig.now.since(self.waiting_since?) >= wait.get()).then(|| {
                Closing::GivenUp(format!("gave up waiting for agents after {wait}: {why}"))
            })
        })
    }

    /// Lets go of the agents that should not, or need not, go on.
    fn dismiss_agents(&mut self, rig: &mut Rig) {
        let open = self.is_open() || self.body.holds_agents(self);
        let closing_grace = (!open)
            .then(|| self.body.closing_grace(self, rig.now))
            .flatten();
        for index in 0..self.leases.len() {
            let lease = &self.leases[index];
            if !lease.is_live() {
                continue;
            }
            let wanted = self.wants(lease, rig);
            let grace = match closing_grace {
                _ if self.body.is_benched(lease) => Some(Duration::ZERO),
                _ if !lease.has_worked() => (!wanted || !open).then_some(Duration::ZERO),
                grace => grace.or((!wanted).then(|| self.plan.grace_to_hand_over())),
            };
            let lease = &mut self.leases[index];
            match grace {
                Some(grace) if lease.is_binding() => lease.drain(grace, rig),
                None if lease.is_binding() || lease.connection(rig).is_some() => {}
                _ => lease.end(LeaseState::Done, rig),
            }
        }
    }

    fn wants(&self, lease: &Lease, rig: &Rig) -> bool {
        rig.agents.get(&lease.record.agent).is_some_and(|agent| {
            !agent.is_withdrawn()
                && agent.may_work_for(&self.plan.agents)
                && self.body.keeps(self, lease, agent)
        })
    }

    fn work(&mut self, rig: &mut Rig) {
        self.body.prepare(&mut self.run, rig);
        if self.record.started.is_some() || self.start(rig) {
            self.body.work(&mut self.run, rig);
        }
        let served = self.live().any(Lease::is_binding) && self.waiting.is_none();
        self.waiting_since = (!served).then(|| self.waiting_since.unwrap_or(rig.now));
    }

    /// Starts the work once every agent is prepared, so that they all start together.
    fn start(&mut self, rig: &mut Rig) -> bool {
        let (mut ready, mut preparing) = (0, 0);
        for lease in self.live() {
            match lease.record.state {
                LeaseState::Ready | LeaseState::Working if self.body.is_prepared(lease) => {
                    ready += 1
                }
                LeaseState::Ready | LeaseState::Preparing => preparing += 1,
                _ => {}
            }
        }
        let needed = self.agents_needed();
        self.ready_since = (ready >= needed).then(|| self.ready_since.unwrap_or(rig.now));
        let waited = self.ready_since.zip(self.body.longest_wait_for_others());
        let impatient = waited.is_some_and(|(since, longest)| rig.now >= since + longest);
        if preparing > 0 && !impatient {
            return false;
        }
        if ready < needed {
            // A setup is too dear to throw away, so such agents are kept while others are awaited.
            if ready > 0 && self.plan.deploys() {
                self.waiting = Some(format!("it needs {needed} agents and has {ready}"));
            }
            for lease in self
                .leases
                .iter_mut()
                .filter(|l| l.is_live() && !l.is_binding())
            {
                lease.end(LeaseState::Done, rig);
            }
            return false;
        }
        self.waiting = None;
        if !self.body.may_start(&mut self.run, rig) {
            return false;
        }
        self.record.started = Some(rig.now);
        let agents = (ready > 0).then(|| format!(" on {}", units::counted(ready as u64, "agent")));
        self.note(false, format!("started{}", String::from_iter(agents)), rig);
        true
    }
}
