//! Booking what workers say of tests.

use std::collections::BTreeSet;
use std::time::Duration;

use testrig_plan::Tests;
use testrig_protocol::Time;
use testrig_protocol::record::{LeaseRecord, LeaseState};
use testrig_protocol::suite::{
    Attempt, Case, Excuse, Outcome, Purpose, RecordedAttempt, SlotSpan, SlotTime, TestNumber,
};
use testrig_protocol::worker::JobUpdate;

use super::state::{Executing, Suite, SuiteContext};

/// Once a run holds this much of its tests' output, it keeps only a short tail of each.
const MOST_OUTPUT: i64 = 32 << 20;
const SHORT_TAIL: usize = 500;
/// A test that takes down its worker must not take down the whole lab.
const MOST_LOSSES: u32 = 2;

fn mark_quarantined(cases: &mut [Case], test: &str, tests: &Tests) {
    for case in cases.iter_mut().filter(|case| case.excuse.is_none()) {
        let is_quarantined = tests.quarantines(case.id.as_deref().unwrap_or(test));
        case.excuse = is_quarantined.then_some(Excuse::Quarantined);
    }
}

impl Suite {
    /// Takes the update of a report that was made under the order of `revision`.
    pub fn record_report(
        &mut self,
        lease: u32,
        revision: u32,
        update: JobUpdate,
        round: &mut SuiteContext,
    ) {
        if let Some(clock) = update.clock {
            let epoch = Time(round.rig.now.0.saturating_sub(clock.as_millis() as u64));
            let known = self.epochs.entry(lease).or_insert(epoch);
            *known = epoch.min(*known);
        }
        // One of these attempts may be the one that has its agent benched.
        let is_believed = |round: &SuiteContext| !round.lease(lease).record.suite.health.benched;
        for attempt in update.attempts {
            match is_believed(round) {
                true if round.lease(lease).is_live() && self.is_held_by(attempt.test, lease) => {
                    self.record_attempt(lease, attempt, round)
                }
                true => self.record_late_failure(lease, attempt, round),
                false => {}
            }
        }
        for late in update.late.into_iter().filter(|_| is_believed(round)) {
            self.amend(lease, late, round);
        }
        if !round.lease(lease).is_live() {
            return;
        }
        let executing = update.executing.into_iter().filter_map(|(test, time)| {
            let SlotSpan { slot, began, .. } = self.span(lease, time, round.rig.now)?;
            self.is_held_by(test, lease)
                .then_some(Executing { test, slot, began })
        });
        self.executing.insert(lease, executing.collect());
        let before = self.running.remove(&lease).unwrap_or_default();
        let running = update
            .running
            .into_iter()
            .filter(|&test| self.is_held_by(test, lease));
        let running =
            running.map(|test| (test, before.get(&test).copied().unwrap_or(round.rig.now)));
        self.running.insert(lease, running.collect());
        // A unit that has begun goes on to its end.
        let begun = self.running[&lease].keys();
        let begun =
            BTreeSet::from_iter(begun.filter_map(|&test| self.table[test].outline().unit()));
        let mut recalled = self.table.held_by(lease).recalled.clone();
        recalled.retain(|&test| {
            self.table[test]
                .outline()
                .unit()
                .is_none_or(|unit| !begun.contains(&unit))
        });
        for test in recalled {
            let recalled = self
                .table
                .assignment(test)
                .and_then(|assignment| assignment.recalled);
            if recalled <= Some(revision) && !self.running[&lease].contains_key(&test) {
                self.take_back(test, &round.lease(lease).record, false, round.tests);
            }
        }
    }

    /// Puts a time of a lease's job on the hub's clock.
    fn span(&self, lease: u32, time: SlotTime, now: Time) -> Option<SlotSpan> {
        let epoch = *self.epochs.get(&lease)?;
        let on_job_clock = |time: Duration| time.min(now.since(epoch));
        let (began, ended) = (on_job_clock(time.began), time.ended.map(on_job_clock));
        Some(SlotSpan {
            slot: time.slot,
            began: epoch + began,
            micros: ended.unwrap_or(began).saturating_sub(began).as_micros() as u64,
        })
    }

    fn is_held_by(&self, test: TestNumber, lease: u32) -> bool {
        let assignment = self.table.assignment(test);
        assignment.is_some_and(|assignment| assignment.lease == lease)
    }

    fn record_attempt(&mut self, lease: u32, attempt: Attempt, round: &mut SuiteContext) {
        let number = attempt.test;
        if let Some(part @ 1..) = attempt.part {
            return self.record_part(lease, part, attempt, round);
        }
        let Some(mut assignment) = self.table.update(number, |test| test.assignment.take()) else {
            return;
        };
        let outcome = Case::worst(&attempt.cases);
        match assignment.purpose {
            Purpose::Attempt => {}
            Purpose::Probe(suspect) => return self.record_probe(suspect, number, outcome, round),
            Purpose::Diagnosis(setting) => {
                return self.record_trial(setting, &round.lease(lease).record.agent, attempt);
            }
        }
        let has_parts = attempt.part.is_some();
        let mut recorded = self.recorded(lease, attempt, round);
        let holder = &mut round.leases[lease as usize];
        let (test, id) = (self.table[number].outline(), self.table[number].id());
        let is_ended = outcome.is_failure() && test.ended_by.is_some();
        let is_blamed = |case| test.is_blamed(case);
        let is_excused = outcome.is_failure() && !recorded.cases.iter().any(is_blamed);
        // Such a failure says nothing of its agent's health.
        let sign = if is_ended || is_excused {
            Outcome::Skipped
        } else {
            outcome
        };
        recorded.serial = super::health::note(&mut holder.record.suite.health, number, sign);
        let again = outcome.is_failure()
            && !is_ended
            && (test.timely().count() as u32) < round.tests.retries_of(id);
        // A retry stays on its agent if it can, or a fault of the machine would pass for flakiness.
        let here = again && holder.record.state == LeaseState::Working;
        if here {
            (assignment.since, assignment.recalled) = (holder.revise(round.rig), None);
        }
        self.table.update(number, |test| {
            test.attempts.push(recorded);
            test.ended_by.take_if(|_| !is_ended);
            (test.settled, test.assignment) = (!again, here.then_some(assignment));
        });
        self.settle_parts(number, has_parts);
    }

    /// Keeps the cases that go ahead of an attempt. The first part replaces all of an earlier one's.
    fn record_part(&mut self, lease: u32, part: u32, attempt: Attempt, round: &SuiteContext) {
        for earlier in self
            .table
            .parts_of(attempt.test)
            .into_iter()
            .filter(|_| part == 1)
        {
            self.table.update(earlier, |record| record.attempts.clear());
        }
        let holder = self.table.part(attempt.test, part);
        let recorded = self.recorded(lease, attempt, round);
        self.table.update(holder, |record| {
            (record.attempts, record.settled) = (vec![recorded], false)
        });
    }

    /// Makes the parts count as their test does, or drops them if they are of an earlier attempt.
    fn settle_parts(&mut self, test: TestNumber, has_parts: bool) {
        let settled = self.table[test].outline().settled;
        for part in self.table.parts_of(test) {
            self.table.update(part, |record| {
                record.settled = settled;
                record.attempts.retain(|_| has_parts);
            });
        }
    }

    /// Records a failure that came after its test was given away, and drops any other outcome. With a pass elsewhere, the test is flaky.
    fn record_late_failure(&mut self, lease: u32, mut attempt: Attempt, round: &SuiteContext) {
        let (test, is_trial) = (attempt.test, attempt.reproduce.is_some());
        attempt.cases.retain(|case| case.outcome.is_failure());
        let is_part = attempt.part.is_some_and(|part| part > 0);
        if !is_trial && !is_part && !attempt.cases.is_empty() && self.table.get(test).is_some() {
            let recorded = RecordedAttempt {
                late: true,
                ..self.recorded(lease, attempt, round)
            };
            self.table
                .update(test, |test| test.attempts.insert(0, recorded));
        }
    }

    /// Adds a failure to an attempt that is recorded already. It may be a shared fixture's, so no quarantine covers it.
    fn amend(&mut self, lease: u32, mut late: Attempt, round: &SuiteContext) {
        let is_it =
            |one: &RecordedAttempt| (one.lease, one.chain, one.void) == (lease, late.chain, false);
        let test = self.table.get(late.test);
        let Some(place) = test.and_then(|test| test.record().attempts.iter().rposition(is_it))
        else {
            return self.record_late_failure(lease, late, round);
        };
        self.trim(&mut late.cases);
        self.table.update(late.test, |test| {
            let cases = &mut test.attempts[place].cases;
            for late in late.cases {
                let Some(case) = cases.iter_mut().find(|case| case.id == late.id) else {
                    cases.push(late);
                    continue;
                };
                if case.excuse.take().is_some() || !case.outcome.is_failure() {
                    (case.outcome, case.message) = (late.outcome, late.message);
                }
                case.output = format!("{}\n{}", case.output, late.output);
            }
        });
    }

    fn recorded(&self, lease: u32, mut attempt: Attempt, round: &SuiteContext) -> RecordedAttempt {
        self.trim(&mut attempt.cases);
        let id = self.table[attempt.test].id();
        mark_quarantined(&mut attempt.cases, id, round.tests);
        RecordedAttempt {
            agent: round.lease(lease).record.agent.clone(),
            lease,
            serial: 0,
            chain: attempt.chain,
            time: attempt.time,
            at: Some(round.rig.now),
            span: attempt
                .slot_time
                .and_then(|time| self.span(lease, time, round.rig.now)),
            cases: attempt.cases,
            void: false,
            late: false,
        }
    }

    fn trim(&self, cases: &mut [Case]) {
        for case in cases
            .iter_mut()
            .filter(|_| self.table.output_bytes > MOST_OUTPUT)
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

    /// Frees a test that got no outcome from its `holder`, which may have been lost while it ran the test.
    pub(super) fn take_back(
        &mut self,
        test: TestNumber,
        holder: &LeaseRecord,
        is_lost: bool,
        tests: &Tests,
    ) {
        self.table.update(test, |test| {
            test.assignment = None;
            test.losses += u32::from(is_lost);
            let case = match &test.ended_by {
                Some(name) => Case::ended_by(name),
                None if is_lost && test.losses >= MOST_LOSSES => Case::new(
                    Outcome::Crashed,
                    format!("{MOST_LOSSES} workers were lost while they ran it"),
                ),
                None => return,
            };
            let mut cases = vec![case];
            mark_quarantined(&mut cases, &test.listed.id, tests);
            test.investigation
                .iter_mut()
                .for_each(|investigation| investigation.closed = true);
            if !std::mem::replace(&mut test.settled, true) {
                test.attempts.push(RecordedAttempt {
                    agent: holder.agent.clone(),
                    lease: holder.id.number,
                    serial: 0,
                    chain: 0,
                    time: Duration::ZERO,
                    at: None,
                    span: None,
                    cases,
                    void: false,
                    late: false,
                });
            }
        });
    }
}
