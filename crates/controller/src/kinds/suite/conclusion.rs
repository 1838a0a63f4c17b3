//! A framework's last word on a whole suite, such as pytest's finish hooks and coverage gate.
//!
//! When the tests of an environment have run, one agent stays. The others leave their evidence and
//! go, and the one that stayed is ordered to conclude from all of it. What passed on an agent that
//! has left no evidence runs again, or a gate would judge only a part of the suite. So does what
//! passed on one that was lost with its artifacts.

use testrig_plan::Tests;
use testrig_protocol::suite::{Outcome, RecordedAttempt, SuiteEvidence};

use super::state::{Suite, SuiteContext};
use crate::lease::Lease;

/// An order names no more failures than these. The verdict does not depend on them.
const MOST_FAILURES: usize = 1000;

/// Whether the framework has a last word on the whole suite.
pub(super) fn concludes(leases: &[Lease]) -> bool {
    leases
        .iter()
        .any(|lease| lease.record.status.rules.concludes)
}

/// Whether a lease ran out while its worker held artifacts or coverage.
pub(super) fn was_lost_with_files(lease: &Lease, tests: &Tests) -> bool {
    let has_coverage = tests.coverage && lease.record.suite.health.attempts > 0;
    lease.was_lost_at_work() && (lease.record.status.has_artifacts || has_coverage)
}

fn owes_evidence(lease: &Lease) -> bool {
    let status = &lease.record.status;
    status.rules.concludes && lease.has_worked() && status.evidence.is_none()
}

impl Suite {
    /// Takes note of what has become of the conclusion. Returns whether it has been ordered, or made.
    pub(super) fn follow_conclusion(
        &mut self,
        environment: usize,
        round: &mut SuiteContext,
    ) -> bool {
        let record = &mut round.record.environments[environment];
        if let Some((number, ordered)) = record.concluder {
            let lease = &round.leases[number as usize];
            record.conclusion = lease.record.status.conclusion.clone();
            if record.conclusion.is_some() || ordered && lease.is_live() {
                return true;
            }
            // A lease that is told to leave may still conclude, if it has the order.
            if !lease.is_live() {
                (record.concluder, round.rig.reschedule) = (None, true);
            }
        }
        let halted = record.halt.is_some();
        for lease in round.leases.iter_mut().filter(|_| !halted) {
            let part = &lease.record.suite;
            if part.environment == environment
                && !part.redone
                && !lease.is_live()
                && (owes_evidence(lease) || was_lost_with_files(lease, round.tests))
            {
                lease.record.suite.redone = true;
                round.rig.journal.changes.leases.insert(lease.record.id);
                self.redo(lease.record.id.number);
            }
        }
        false
    }

    fn redo(&mut self, lease: u32) {
        let is_its = |one: &RecordedAttempt| one.lease == lease && !one.outcome().is_failure();
        let passed = self
            .table
            .such_as(|test| test.valid().next_back().is_some_and(is_its));
        for test in Vec::from_iter(passed.map(|test| test.number())) {
            self.table.update(test, |test| {
                test.attempts
                    .iter_mut()
                    .for_each(|one| one.void |= is_its(one));
                test.settled = false;
            });
        }
    }

    /// Orders the conclusion of an environment whose tests have run. Returns whether it needs none.
    pub(super) fn ask_for_conclusion(
        &mut self,
        environment: usize,
        workers: &[u32],
        round: &mut SuiteContext,
    ) -> bool {
        let own = || {
            round
                .leases
                .iter()
                .filter(|lease| lease.record.suite.environment == environment)
        };
        if !own().any(|lease| lease.record.status.rules.concludes) {
            return true;
        }
        let concluder = &mut round.record.environments[environment].concluder;
        let chosen = concluder
            .map(|(lease, _)| lease)
            .or(workers.first().copied());
        let Some(chosen) = chosen.filter(|lease| workers.contains(lease)) else {
            return false;
        };
        let mut others = own().filter(|lease| lease.record.id.number != chosen);
        let is_gathered = !others.any(|lease| lease.is_live() && owes_evidence(lease));
        *concluder = Some((chosen, is_gathered));
        if is_gathered {
            round.leases[chosen as usize].revise(round.rig);
        }
        false
    }

    pub(super) fn gather(&self, concluder: &Lease, leases: &[Lease]) -> SuiteEvidence {
        let environment = concluder.record.suite.environment;
        let own = leases
            .iter()
            .filter(|lease| lease.record.suite.environment == environment);
        let failed = self
            .table
            .such_as(|test| test.environment == environment && test.has_failed());
        let failures = failed.filter_map(|test| {
            let attempt = test.outline().valid().next_back()?;
            let lease = &leases[attempt.lease as usize];
            let case = attempt
                .cases
                .iter()
                .find(|case| case.outcome.is_failure())?;
            (!lease.is_live() && owes_evidence(lease))
                .then(|| (test.id().to_owned(), case.message.clone()))
        });
        SuiteEvidence {
            evidence: own
                .filter_map(|lease| lease.record.status.evidence.clone())
                .collect(),
            failures: failures.take(MOST_FAILURES).collect(),
            excuses_failures: self.has_only_excused_failures(environment),
        }
    }

    /// Whether the framework has seen failures, and none of them counts.
    pub(super) fn has_only_excused_failures(&self, environment: usize) -> bool {
        let counts = &self.table.environments[environment].counts;
        counts.failures() == 0 && counts.of(Outcome::Quarantined) > 0
    }
}
