//! Booking what workers say of tests.

use std::time::Duration;

use testrig_protocol::record::{LeaseRecord, LeaseState};
use testrig_protocol::suite::{Attempt, Booked, Case, Outcome, Purpose, TestNumber};
use testrig_protocol::worker::News;

use super::{Round, Suite};

/// Once a run holds this much of its tests' output, it keeps only a short tail of each.
const MOST_OUTPUT: i64 = 32 << 20;
const SHORT_TAIL: usize = 500;
/// A test that takes down its worker must not take down the whole lab.
const MOST_LOSSES: u32 = 2;

impl Suite {
    /// Takes the news of a report that was made under the order of `revision`.
    pub fn book(&mut self, lease: u32, revision: u32, news: News, round: &mut Round) {
        if !round.lease(lease).is_live() {
            return;
        }
        // One of these attempts may be the one that has its agent benched.
        let is_believed = |round: &Round| !round.lease(lease).record.suite.health.benched;
        for attempt in news.attempts {
            if is_believed(round) {
                self.book_attempt(lease, attempt, round);
            }
        }
        for late in news.late.into_iter().filter(|_| is_believed(round)) {
            self.amend(lease, late);
        }
        let before = self.running.remove(&lease).unwrap_or_default();
        let running = news
            .running
            .into_iter()
            .filter(|&test| self.is_held_by(test, lease));
        let running =
            running.map(|test| (test, before.get(&test).copied().unwrap_or(round.rig.now)));
        self.running.insert(lease, running.collect());
        for test in self.ledger.hand(lease).recalled.clone() {
            let recalled = self.ledger[test]
                .turn
                .as_ref()
                .and_then(|turn| turn.recalled);
            if recalled <= Some(revision) && !self.running[&lease].contains_key(&test) {
                self.take_back(test, None);
            }
        }
    }

    fn is_held_by(&self, test: TestNumber, lease: u32) -> bool {
        let turn = self.ledger.get(test).and_then(|test| test.turn.as_ref());
        turn.is_some_and(|turn| turn.lease == lease)
    }

    fn book_attempt(&mut self, lease: u32, mut attempt: Attempt, round: &mut Round) {
        let number = attempt.test;
        if !self.is_held_by(number, lease) {
            return;
        }
        let Some(mut turn) = self.ledger.update(number, |test| test.turn.take()) else {
            return;
        };
        let outcome = Case::worst(&attempt.cases);
        match turn.purpose {
            Purpose::Attempt => {}
            Purpose::Probe(suspect) => return self.book_probe(suspect, number, outcome, round),
            Purpose::Diagnosis(setting) => {
                return self.book_trial(setting, &round.lease(lease).record.agent, attempt);
            }
        }
        self.trim(&mut attempt.cases);
        let holder = &mut round.leases[lease as usize];
        let booked = Booked {
            agent: holder.record.agent.clone(),
            lease,
            serial: super::health::note(&mut holder.record.suite.health, number, outcome),
            chain: attempt.chain,
            time: attempt.time,
            at: Some(round.rig.now),
            cases: attempt.cases,
            void: false,
        };
        let again = outcome.is_failure()
            && (self.ledger[number].valid().count() as u32) < round.tests.retries;
        // A retry stays on its agent if it can, or a fault of the machine would pass for flakiness.
        let here = again && holder.record.state == LeaseState::Working;
        if here {
            (turn.since, turn.recalled) = (holder.revise(round.rig), None);
        }
        self.ledger.update(number, |test| {
            test.attempts.push(booked);
            (test.settled, test.turn) = (!again, here.then_some(turn));
        });
    }

    fn amend(&mut self, lease: u32, mut late: Attempt) {
        if self.ledger.get(late.test).is_none() {
            return;
        }
        self.trim(&mut late.cases);
        self.ledger.update(late.test, |test| {
            let attempt = test
                .attempts
                .iter_mut()
                .rfind(|a| (a.lease, a.chain) == (lease, late.chain));
            let case = attempt.and_then(|attempt| attempt.cases.last_mut());
            if let (Some(case), Some(late)) = (case, late.cases.pop()) {
                if !case.outcome.is_failure() {
                    (case.outcome, case.message) = (late.outcome, late.message);
                }
                case.output = format!("{}\n{}", case.output, late.output);
            }
        });
    }

    fn trim(&self, cases: &mut [Case]) {
        for case in cases
            .iter_mut()
            .filter(|_| self.ledger.output_bytes > MOST_OUTPUT)
        {
            let start = case
                .output
                .ceil_char_boundary(case.output.len().saturating_sub(SHORT_TAIL));
            if start > 0 {
                case.output = format!(
                    "[this run has too much output to keep more]\n{}",
                    &case.output[start..]
                );
            }
        }
    }

    /// Frees a test that got no outcome. `lost` is the lease that ran out while it was running.
    pub(super) fn take_back(&mut self, test: TestNumber, lost: Option<&LeaseRecord>) {
        self.ledger.update(test, |test| {
            test.turn = None;
            test.losses += u32::from(lost.is_some());
            let Some(lost) = lost.filter(|_| test.losses >= MOST_LOSSES) else {
                return;
            };
            test.inquiry
                .iter_mut()
                .for_each(|inquiry| inquiry.closed = true);
            if !std::mem::replace(&mut test.settled, true) {
                let why = format!("{MOST_LOSSES} workers were lost while they ran it");
                test.attempts.push(Booked {
                    agent: lost.agent.clone(),
                    lease: lost.id.number,
                    serial: 0,
                    chain: 0,
                    time: Duration::ZERO,
                    at: None,
                    cases: vec![Case::new(Outcome::Crashed, why)],
                    void: false,
                });
            }
        });
    }
}
