//! Telling a sick agent from a broken suite.
//!
//! An agent that fails many tests in a row gets no new bucket while it is probed. It is benched if
//! its latest failure passes elsewhere, and a test that passed elsewhere fails on it. The second
//! step keeps the failures of tests that really need something which this machine lacks.

use testrig_protocol::suite::{Health, Outcome, Probe, Purpose, TestNumber, TestRecord};
use testrig_protocol::units;

use super::state::{Suite, SuiteContext};

/// The failures in a row that make an agent suspect. The number doubles each time that the agent is cleared.
const SUSPICIOUS_STREAK: u32 = 10;

/// Counts an attempt, and returns its serial.
pub(super) fn note(health: &mut Health, test: TestNumber, outcome: Outcome) -> u32 {
    health.attempts += 1;
    if outcome.is_failure() {
        health.streak = Some((health.streak.map_or(0, |(count, _)| count) + 1, test));
    } else if outcome == Outcome::Passed {
        (health.last_pass, health.streak, health.probe) = (health.attempts, None, None);
    }
    health.attempts
}

fn suspicious_streak(health: &Health) -> u32 {
    SUSPICIOUS_STREAK << health.cleared.min(16)
}

/// Whether an agent is failing tests, and has enough of them `left` to come under suspicion.
pub(super) fn may_need_a_probe(health: &Health, left: usize) -> bool {
    let could_reach_it = |(count, _)| count + left as u32 >= suspicious_streak(health);
    health.probe.is_some() || health.streak.is_some_and(could_reach_it)
}

impl Suite {
    /// Starts and moves on the probes of these workers. Returns whether any is open.
    pub(super) fn examine(&mut self, workers: &[u32], round: &mut SuiteContext) -> bool {
        let mut probing = false;
        // To void failures would falsify the rates of a repeated suite.
        let may_probe = !round.tests.fail_fast && round.tests.repeat.is_none();
        for &suspect in workers.iter().filter(|_| may_probe) {
            let health = &round.lease(suspect).record.suite.health;
            let limit = suspicious_streak(health);
            let due = health.streak.filter(|(count, _)| *count >= limit);
            let Some(probe) = health.probe.or(due.map(|(_, test)| Probe::Elsewhere(test))) else {
                continue;
            };
            let (Probe::Elsewhere(test) | Probe::Control(test)) = probe;
            let prober = workers.iter().copied().find(|&lease| {
                (lease == suspect) == (probe == Probe::Control(test))
                    && self.listings[&lease].has(test)
            });
            let outline = self.table[test].outline();
            let is_harmless = outline.losses == 0 && outline.groups == 0;
            let prober = prober.filter(|_| is_harmless);
            set_probe(suspect, prober.map(|_| probe), round);
            probing |= prober.is_some();
            if let Some(prober) = prober
                && outline.assignment.is_none()
                && outline.settled
            {
                self.assign(prober, &[test], Purpose::Probe(suspect), Vec::new(), round);
            } else if outline.assignment.is_none() {
                // The test is pending, and the suspect may be the only one that could take it.
                set_probe(suspect, None, round);
            }
        }
        probing
    }

    pub(super) fn record_probe(
        &mut self,
        suspect: u32,
        test: TestNumber,
        outcome: Outcome,
        round: &mut SuiteContext,
    ) {
        let next = match round.lease(suspect).record.suite.health.probe {
            Some(Probe::Elsewhere(asked) | Probe::Control(asked)) if asked != test => return,
            None => return,
            Some(Probe::Elsewhere(_)) if outcome == Outcome::Passed => {
                Some(Probe::Control(self.control(suspect).unwrap_or(test)))
            }
            Some(Probe::Control(_)) if outcome.is_failure() => {
                self.bench(suspect, round);
                None
            }
            Some(_) => {
                let health = &mut round.leases[suspect as usize].record.suite.health;
                (health.cleared, health.streak) = (health.cleared + 1, None);
                None
            }
        };
        set_probe(suspect, next, round);
    }

    /// The quickest test that has only ever passed, and on other agents.
    fn control(&self, suspect: u32) -> Option<TestNumber> {
        let listing = self.listings.get(&suspect)?;
        let time = |test: &TestRecord| match &test.attempts[..] {
            [only] if only.lease != suspect && only.outcome() == Outcome::Passed => Some(only.time),
            _ => None,
        };
        let known = self
            .table
            .such_as(|test| test.groups == 0 && time(test).is_some())
            .filter(|test| listing.has(test.number()));
        Some(
            known
                .filter_map(|test| Some((time(&test.record())?, test.number())))
                .min()?
                .1,
        )
    }

    /// Voids a suspect's failures since its last pass, which makes those tests pending again.
    fn bench(&mut self, suspect: u32, round: &mut SuiteContext) {
        let record = &mut round.leases[suspect as usize].record;
        let since = record.suite.health.last_pass;
        record.suite.health.benched = true;
        let is_its = |attempt: &testrig_protocol::suite::RecordedAttempt| {
            attempt.lease == suspect && attempt.serial > since && attempt.outcome().is_failure()
        };
        let struck = self
            .table
            .such_as(|test| test.ended_by.is_none() && test.is_notable())
            .filter(|test| test.record().attempts.iter().any(is_its));
        let struck: Vec<_> = struck.map(|test| test.number()).collect();
        let mut cause = String::new();
        for &test in &struck {
            self.table.update(test, |test| {
                for attempt in test.attempts.iter_mut().filter(|attempt| is_its(attempt)) {
                    attempt.void = true;
                    let failure = attempt.cases.iter().find(|case| case.outcome.is_failure());
                    cause = failure.map(|case| case.message.clone()).unwrap_or_default();
                }
                test.settled &= test.timely().next_back().is_some() && !test.has_failed();
            });
        }
        round.warnings.push(format!(
            "agent {} was benched, because it fails tests that pass elsewhere ({cause}); its {} went to others",
            record.agent,
            units::counted(struck.len() as u64, "failed test"),
        ));
    }
}

fn set_probe(suspect: u32, probe: Option<Probe>, round: &mut SuiteContext) {
    let record = &mut round.leases[suspect as usize].record;
    if std::mem::replace(&mut record.suite.health.probe, probe) != probe {
        round.rig.journal.changes.leases.insert(record.id);
    }
}
