//! The life of a run: wait for agents, prepare them all, work, drain, judge.

use std::time::Duration;

use testrig_plan::Work;
use testrig_protocol::record::{Closing, Gap, LeaseState};
use testrig_protocol::units;
use testrig_protocol::worker::JobEnd;

use super::Run;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::suite::Suite;
use crate::view;

/// Workers end a timed load by their own clocks. The hub's order to finish is only a backstop.
const BACKSTOP: Duration = Duration::from_secs(1);
/// How long the ready agents of a suite wait for the others, which can still join later.
const STRAGGLERS: Duration = Duration::from_secs(30);

impl Run {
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
        self.assign_execution(rig);
        self.review_slack(rig);
        if !self.is_open() && self.live().next().is_none() && !self.is_executing() {
            let result = view::result(self, rig);
            self.verdict = result.verdict;
            let batch = &mut rig.journal.changes.batch;
            batch.results.push(result);
            if let (Some(suite), Some(tests)) = (&self.suite, self.plan.work.tests()) {
                suite.store_durations(&tests.project, batch);
            }
        }
    }

    fn close_if_due(&mut self, rig: &mut Rig) {
        if let Some(closing) = self.reason_to_close(rig) {
            self.close(closing, rig);
        }
        self.dismiss_agents(rig);
        self.with_suite(rig, Suite::reclaim);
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
            let has_rate = self
                .plan
                .work
                .load()
                .is_some_and(|load| load.arrivals.is_some());
            let (users, from) = (
                if has_rate { 0 } else { lease.record.held.users },
                lease.record.progress.at,
            );
            let mut text = format!("{} was lost", lease.record.agent);
            lease.record.gap = lease.has_worked().then_some(Gap {
                users,
                from,
                to: elapsed,
            });
            if users > 0 {
                text += &format!(" with {}", units::counted(users, "user"));
            }
            lease.end(LeaseState::Lost, rig);
            self.note(true, text, rig);
        }
    }

    fn reason_to_close(&self, rig: &Rig) -> Option<Closing> {
        let by_its_work = match &self.plan.work {
            Work::Load(load) => self.reason_to_end_load(load, rig),
            Work::Replay(replay) => self.reason_to_end_load(&replay.load, rig),
            Work::Tests(_) => self.reason_to_end_suite(rig),
            Work::Model(_) => self.reason_to_end_execution(rig),
        };
        by_its_work.or_else(|| {
            let (why, wait) = (self.waiting.as_ref()?, self.plan.agents.wait);
            (rig.now.since(self.waiting_since?) >= wait.get()).then(|| {
                Closing::GivenUp(format!("gave up waiting for agents after {wait}: {why}"))
            })
        })
    }

    pub(super) fn timed_out(&self, elapsed: Duration) -> Option<Closing> {
        let limit = self
            .plan
            .timeouts
            .run
            .filter(|limit| elapsed >= limit.get())?;
        Some(Closing::GivenUp(format!(
            "the run took longer than timeouts.run, which is {limit}"
        )))
    }

    /// Lets go of the agents that should not, or need not, go on.
    fn dismiss_agents(&mut self, rig: &mut Rig) {
        let timed = self.plan.work.load().map(|load| load.duration().is_some());
        let closing_grace = match (&self.record.closed, timed) {
            (None, _) => None,
            (Some((at, Closing::Complete)), Some(true)) if rig.now < *at + BACKSTOP => None,
            (Some((_, Closing::Complete)), Some(true)) => Some(self.plan.grace_at_the_end()),
            // The last of a number of requests get as long as all the others did.
            (Some((_, Closing::Complete | Closing::Exhausted(_))), Some(_)) => {
                Some(self.plan.grace_to_hand_over())
            }
            // No test is running, but fixtures are still to be torn down, and may fail.
            (Some((_, Closing::Complete)), None) if self.record.suite.is_finished() => {
                Some(self.plan.grace_to_hand_over())
            }
            _ => Some(self.plan.grace_to_stop()),
        };
        for index in 0..self.leases.len() {
            let lease = &self.leases[index];
            if !lease.is_live() {
                continue;
            }
            let (wanted, open) = (self.wants(lease, rig), self.is_open());
            let grace = match closing_grace {
                _ if lease.record.suite.health.benched => Some(Duration::ZERO),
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
        let environment = self
            .record
            .suite
            .environments
            .get(lease.record.suite.environment);
        rig.agents.get(&lease.record.agent).is_some_and(|agent| {
            !agent.is_withdrawn()
                && agent.may_work_for(&self.plan.agents)
                && environment.is_none_or(|one| {
                    let stays = |(concluder, _)| concluder == lease.record.id.number;
                    !one.finished
                        && one.concluder.is_none_or(stays)
                        && agent.matches(&one.attributes)
                })
        })
    }

    fn work(&mut self, rig: &mut Rig) {
        self.with_suite(rig, Suite::prepare);
        if self.record.started.is_some() || self.start(rig) {
            match self.plan.work {
                Work::Load(_) | Work::Replay(_) => self.work_on_load(rig),
                Work::Tests(_) => self.with_suite(rig, Suite::work),
                Work::Model(_) => self.work_on_model(rig),
            }
        }
        let served = self.live().any(Lease::is_binding) && self.waiting.is_none();
        self.waiting_since = (!served).then(|| self.waiting_since.unwrap_or(rig.now));
    }

    /// Starts the work once every agent is prepared, so that they all start together.
    fn start(&mut self, rig: &mut Rig) -> bool {
        let (mut ready, mut preparing) = (0, 0);
        for lease in self.live() {
            match lease.record.state {
                LeaseState::Ready if self.suite.as_ref().is_none_or(|s| s.has_listing(lease)) => {
                    ready += 1
                }
                LeaseState::Ready | LeaseState::Preparing => preparing += 1,
                _ => {}
            }
        }
        let needed = self.agents_needed();
        self.ready_since = (ready >= needed).then(|| self.ready_since.unwrap_or(rig.now));
        let impatient = self.suite.is_some()
            && self
                .ready_since
                .is_some_and(|at| rig.now >= at + STRAGGLERS);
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
        (self.record.started, self.waiting) = (Some(rig.now), None);
        let agents = (ready > 0).then(|| format!(" on {}", units::counted(ready as u64, "agent")));
        self.note(false, format!("started{}", String::from_iter(agents)), rig);
        self.warn_if_unmonitored(rig);
        true
    }

    /// How many agents it needs to go on. One that failed does not hold up the others.
    pub fn agents_needed(&self) -> usize {
        match self.record.started {
            _ if !self.plan.needs_agents() => 0,
            Some(_) => 1,
            None => (self.plan.agents.min.get() as usize)
                .saturating_sub(self.failures().count())
                .max(1),
        }
    }
}
