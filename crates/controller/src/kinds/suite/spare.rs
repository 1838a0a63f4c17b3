//! Which agents a suite has no more use for.

use testrig_plan::Schedule;
use testrig_protocol::record::LeaseState;
use testrig_protocol::suite::{Outcome, TestNumber};

use super::health;
use super::state::{Suite, SuiteContext};
use crate::lease::Lease;

/// `None` while one more agent would find work. Otherwise the numbers of the leases that could go.
pub(crate) type SpareLeases = Option<Vec<u32>>;

impl Suite {
    /// The spare leases of each environment.
    pub fn spare_leases(&self, round: &SuiteContext) -> Vec<SpareLeases> {
        let environments = 0..round.record.environments.len();
        environments.map(|one| self.spare_in(one, round)).collect()
    }

    fn spare_in(&self, environment: usize, round: &SuiteContext) -> SpareLeases {
        let record = &round.record.environments[environment];
        if record.outset.is_none() || record.concluder.is_some() || record.finished {
            return None;
        }
        let live = || round.live_in(environment);
        let is_serial = live().any(|lease| lease.record.status.rules.is_serial);
        let has_tests_to_give = || {
            !self.table.environments[environment].pending.is_empty()
                || live().any(|lease| self.may_pass_tests_on(lease, round))
        };
        if record.halt.is_none() && !is_serial && has_tests_to_give() {
            return None;
        }
        // A diagnosis and a probe both try a test on a second agent.
        let wants_a_second = round.tests.diagnose > 0
            || live().any(|lease| {
                let left = self.table.held_by(lease.record.id.number).ordered().count();
                health::may_need_a_probe(&lease.record.suite.health, left)
            });
        let least = 1 + usize::from(wants_a_second && !is_serial);
        let mut staying = Vec::from_iter(live().filter(|lease| lease.is_staying()));
        if staying.len() < least {
            return None;
        }
        let is_ready = |lease: &Lease| lease.can_be_steered(round.rig) && self.has_listing(lease);
        let mut ready = staying.iter().filter(|lease| is_ready(lease)).count();
        staying.retain(|lease| {
            if self.has_a_use_for(lease, round) {
                return false;
            }
            if !is_ready(lease) {
                return lease.record.state == LeaseState::Preparing && ready >= least;
            }
            let is_spare = ready > least;
            ready -= usize::from(is_spare);
            is_spare
        });
        Some(staying.iter().map(|lease| lease.record.id.number).collect())
    }

    /// Whether a lease holds tests that have not begun, and that another agent could come by.
    fn may_pass_tests_on(&self, lease: &Lease, round: &SuiteContext) -> bool {
        let number = lease.record.id.number;
        let running = self.running.get(&number);
        let is_running = |test: &TestNumber| running.is_some_and(|all| all.contains_key(test));
        !self.table.held_by(number).recalled.iter().all(is_running)
            || round.tests.schedule == Schedule::Balanced
                && self.movable(number, round).next().is_some()
    }

    /// A failure is diagnosed on the agent where it happened.
    fn has_a_use_for(&self, lease: &Lease, round: &SuiteContext) -> bool {
        let counts = self
            .table
            .agents
            .get(&lease.record.agent)
            .map(|one| &one.counts);
        let has_failures = counts.is_some_and(|all| {
            all.failures() + all.of(Outcome::Flaky) + all.of(Outcome::Quarantined) > 0
        });
        !self.table.held_by(lease.record.id.number).is_empty()
            || lease.record.suite.health.probe.is_some()
            || has_failures && round.tests.diagnose > 0
    }
}
