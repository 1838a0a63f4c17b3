//! Finding out why a test failed, by running it again in other settings. No outcome changes.

use std::ops::Range;
use std::time::Duration;

use testrig_protocol::AgentName;
use testrig_protocol::suite::{
    Attempt, Case, Diagnosis, DiagnosisTrial, Investigation, Outcome, Purpose, RecordedAttempt,
    Setting, TestNumber, TestRecord,
};

use super::state::{Suite, SuiteContext};

/// How often a test must do the same before that is believed, and the same for a slow one.
const REPEATS: [u32; 2] = [5, 2];
const SLOW: Duration = Duration::from_secs(10);

/// What `trials` show, with the predecessors that are to blame, or else the trial to make next.
///
/// It is read from the top each time, so that the trials are all the state there is.
fn infer(
    trials: &[DiagnosisTrial],
    (neighbours, predecessors): (usize, usize),
    repeats: u32,
) -> Result<(Diagnosis, Range<usize>), Setting> {
    let mut trials = trials.iter();
    let mut fails = |setting: Setting| trials.next().map(|trial| trial.failed).ok_or(setting);
    let blameless = |diagnosis| Ok((diagnosis, 0..0));
    let fails_alone = fails(Setting::Alone)?;
    for _ in 1..repeats {
        if fails(Setting::Alone)? != fails_alone {
            return blameless(Diagnosis::Flaky);
        }
    }
    if fails_alone {
        for passes in 0..repeats {
            if fails(Setting::Elsewhere)? {
                return blameless(if passes == 0 {
                    Diagnosis::Consistent
                } else {
                    Diagnosis::Flaky
                });
            }
        }
        return blameless(Diagnosis::MachineSpecific);
    }
    let mut twice = |setting: Setting| Ok::<_, Setting>(fails(setting.clone())? && fails(setting)?);
    let mut suspects = neighbours..predecessors;
    if suspects.is_empty() || !twice(Setting::After(suspects.clone()))? {
        // To run all that its agent ran is dear, so first comes a sign that files are to blame.
        if !twice(Setting::Littered)? {
            return blameless(Diagnosis::Flaky);
        }
        suspects = 0..predecessors;
        if neighbours == 0 || !fails(Setting::After(suspects.clone()))? {
            return blameless(Diagnosis::OrderDependent);
        }
    }
    let mut fails_after = |suspects: &Range<usize>| fails(Setting::After(suspects.clone()));
    while suspects.len() > 1 {
        let middle = suspects.start + suspects.len() / 2;
        suspects = match (suspects.start..middle, middle..suspects.end) {
            (_, later) if fails_after(&later)? => later,
            (earlier, _) if fails_after(&earlier)? => earlier,
            _ => break,
        };
    }
    Ok((Diagnosis::OrderDependent, suspects))
}

fn first_failure(test: &TestRecord) -> Option<&RecordedAttempt> {
    test.valid().find(|attempt| attempt.outcome().is_failure())
}

impl Suite {
    /// Moves on the investigations of an environment whose tests have run. Returns whether they are over.
    pub(super) fn diagnose(
        &mut self,
        environment: usize,
        workers: &[u32],
        round: &mut SuiteContext,
    ) -> bool {
        self.open_investigations(environment, round.tests.diagnose);
        let in_environment = |suite: &Self| -> Vec<TestNumber> {
            let open = suite.table.open_investigations.iter().copied();
            open.filter(|&test| suite.table[test].outline().environment == environment)
                .collect()
        };
        // A worker that is out of reach may come back until its lease ends.
        let waiting = workers.is_empty() && round.live_in(environment).next().is_some();
        for test in in_environment(self) {
            // A trial may run the tests of any group, so it then runs alone.
            let has_room = round.tests.groups.is_empty() || !self.table.is_any_held();
            if self.table.assignment(test).is_none() && !waiting && has_room {
                self.investigate(test, workers, round);
            }
        }
        in_environment(self).is_empty()
    }

    /// Opens investigations of failures first, and then of flaky tests.
    fn open_investigations(&mut self, environment: usize, budget: u32) {
        let Some(room @ 1..) = budget.checked_sub(self.table.inquiries) else {
            return;
        };
        let fresh = self.table.such_as(|test| {
            test.environment == environment
                && test.settled
                && test.investigation.is_none()
                && test.part_of.is_none()
                && test.losses < 2
                && test.ended_by.is_none()
                && first_failure(test).is_some()
        });
        let mut failed = Vec::from_iter(fresh);
        failed.sort_by_key(|test| !test.outline().has_failed());
        let chosen = failed.into_iter().take(room as usize);
        let chosen: Vec<_> = chosen
            .filter_map(|test| {
                Some((
                    test.number(),
                    self.predecessors(first_failure(&test.record())?),
                ))
            })
            .collect();
        for (test, (neighbours, predecessors)) in chosen {
            let investigation = Investigation {
                predecessors,
                neighbours,
                ..Investigation::default()
            };
            self.table
                .update(test, |test| test.investigation = Some(investigation.into()));
        }
    }

    /// The tests that the same lease ran before a failure, after how many of them were in other processes.
    fn predecessors(&self, failure: &RecordedAttempt) -> (usize, Vec<TestNumber>) {
        let before = |one: &&RecordedAttempt| {
            one.lease == failure.lease && (1..failure.serial).contains(&one.serial)
        };
        // A test that had to be ended would hang again.
        let tests = self.table.such_as(|test| {
            test.ended_by.is_none() && test.attempts.iter().any(|one| one.lease == failure.lease)
        });
        let found = tests.filter_map(|test| {
            let test = test.record();
            let attempt = test.attempts.iter().find(before)?;
            Some((attempt.chain == failure.chain, attempt.serial, test.number))
        });
        let mut found: Vec<_> = found.collect();
        found.sort();
        let neighbours = found.partition_point(|(is_own, ..)| !is_own);
        (
            neighbours,
            found.into_iter().map(|(.., test)| test).collect(),
        )
    }

    /// Orders the next trial, or closes the investigation.
    fn investigate(&mut self, number: TestNumber, workers: &[u32], round: &mut SuiteContext) {
        let test = &*self.table[number].record();
        let (Some(investigation), Some(failure)) = (&test.investigation, first_failure(test))
        else {
            return self.close_investigation(number, None, 0..0);
        };
        let able = || {
            workers
                .iter()
                .copied()
                .filter(|lease| self.listings[lease].has(number))
        };
        let agent = |lease: u32| &round.lease(lease).record.agent;
        let here = able()
            .find(|&lease| *agent(lease) == failure.agent)
            .or(able().next());
        let repeats =
            REPEATS[usize::from(failure.time >= SLOW || failure.outcome() == Outcome::TimedOut)];
        let setting = match infer(
            &investigation.trials,
            (investigation.neighbours, investigation.predecessors.len()),
            repeats,
        ) {
            Ok((diagnosis, suspects)) => {
                // Passes on other agents cannot tell a flaky test from a fault of the one that has left.
                let telling = investigation
                    .trials
                    .iter()
                    .any(|t| t.failed || t.agent == failure.agent);
                return self.close_investigation(number, telling.then_some(diagnosis), suspects);
            }
            Err(setting) => setting,
        };
        let lease = match setting {
            Setting::Elsewhere => {
                able().find(|&lease| *agent(lease) != investigation.trials[0].agent)
            }
            _ => here,
        };
        let Some(lease) = lease else {
            let so_far = match investigation.trials.last().map(|trial| &trial.setting) {
                _ if setting != Setting::Elsewhere => None,
                Some(Setting::Elsewhere) => Some(Diagnosis::MachineSpecific),
                _ => Some(Diagnosis::Consistent),
            };
            return self.close_investigation(number, so_far, 0..0);
        };
        let before = match &setting {
            Setting::After(part) => &investigation.predecessors[part.clone()],
            _ => &[],
        };
        let after = before
            .iter()
            .filter_map(|&test| self.listings[&lease].index_of(test));
        self.assign(
            lease,
            &[number],
            Purpose::Diagnosis(setting),
            after.collect(),
            round,
        );
    }

    fn close_investigation(
        &mut self,
        number: TestNumber,
        diagnosis: Option<Diagnosis>,
        suspects: Range<usize>,
    ) {
        let suspects = self.table[number]
            .outline()
            .investigation
            .iter()
            .flat_map(|one| &one.predecessors[suspects.clone()]);
        let polluters = suspects
            .map(|&test| self.table[test].id().to_owned())
            .collect();
        self.table.update(number, |test| {
            let investigation = test.investigation.get_or_insert_default();
            (
                investigation.closed,
                investigation.diagnosis,
                investigation.polluters,
            ) = (true, diagnosis, polluters);
        });
    }

    pub(super) fn record_trial(&mut self, setting: Setting, agent: &AgentName, attempt: Attempt) {
        let outcome = Case::worst(&attempt.cases);
        self.table.update(attempt.test, |test| {
            let investigation = test.investigation.get_or_insert_default();
            if outcome == Outcome::NotExecuted {
                investigation.closed = true;
                return;
            }
            let (agent, failed) = (agent.clone(), outcome.is_failure());
            if failed || investigation.reproduce.is_none() {
                investigation.reproduce = attempt.reproduce;
            }
            investigation.trials.push(DiagnosisTrial {
                setting,
                agent,
                failed,
            });
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnose(
        predecessors: usize,
        fails: impl FnMut(&Setting) -> bool,
    ) -> (Diagnosis, Range<usize>, usize) {
        diagnose_among(0, predecessors, fails)
    }

    fn diagnose_among(
        neighbours: usize,
        predecessors: usize,
        mut fails: impl FnMut(&Setting) -> bool,
    ) -> (Diagnosis, Range<usize>, usize) {
        let mut trials = Vec::new();
        loop {
            match infer(&trials, (neighbours, predecessors), 5) {
                Ok((diagnosis, suspects)) => return (diagnosis, suspects, trials.len()),
                Err(setting) => trials.push(DiagnosisTrial {
                    failed: fails(&setting),
                    setting,
                    agent: "a".parse().unwrap(),
                }),
            }
        }
    }

    fn after(polluters: &[usize]) -> impl Fn(&Setting) -> bool {
        |setting| matches!(setting, Setting::After(part) if polluters.iter().all(|one| part.contains(one)))
    }

    #[test]
    fn each_kind_of_failure_gets_its_label() {
        assert_eq!(diagnose(3, |_| true).0, Diagnosis::Consistent);
        assert_eq!(diagnose(3, |_| false).0, Diagnosis::Flaky);
        assert_eq!(
            diagnose(3, |s| *s != Setting::Elsewhere).0,
            Diagnosis::MachineSpecific
        );
        let mut flips = [true, false].into_iter().cycle();
        assert_eq!(diagnose(3, |_| flips.next().unwrap()).0, Diagnosis::Flaky);
    }

    #[test]
    fn a_polluter_is_found_wherever_it_is_in_few_trials() {
        for (all, one) in (1..=64).flat_map(|all| (0..all).map(move |one| (all, one))) {
            let (diagnosis, suspects, trials) = diagnose(all, after(&[one]));
            assert_eq!(
                (diagnosis, suspects),
                (Diagnosis::OrderDependent, one..one + 1)
            );
            assert!(trials <= 5 + 2 + 2 * 6);
        }
    }

    #[test]
    fn a_test_of_another_process_is_blamed_for_what_it_leaves_in_the_folder() {
        let fails = |setting: &Setting| *setting == Setting::Littered || after(&[2])(setting);
        let (diagnosis, suspects, _) = diagnose_among(5, 8, fails);
        assert_eq!((diagnosis, suspects), (Diagnosis::OrderDependent, 2..3));
        assert_eq!(diagnose_among(5, 8, |_| false).2, 5 + 1 + 1);
    }

    #[test]
    fn tests_that_pollute_only_together_are_all_blamed() {
        assert_eq!(diagnose(16, after(&[9, 10])).1, 8..12);
    }
}
