//! A suite as people see it.

use std::collections::HashSet;
use std::time::Duration;

use testrig_plan::Tests;
use testrig_protocol::suite::{
    AgentTests, BucketView, CompactTest, Counts, EnvironmentView, Outcome, Running, SuiteView,
};
use testrig_protocol::{AgentName, Time, units};

use super::state::{Suite, slots_of};
use crate::run::Run;

const MOST_RUNNING: usize = 100;

/// Whether a test is far past its `usual` time. A quick test varies by many times its length.
fn is_overdue(elapsed: Duration, usual: Duration) -> bool {
    elapsed > (usual * 3).max(usual + Duration::from_secs(5))
}

/// How much longer a running test is likely to take. An overdue one is given as long again, up to its `limit`.
fn remaining(elapsed: Duration, usual: Duration, limit: Duration) -> Duration {
    match is_overdue(elapsed, usual) {
        true => elapsed.min(limit.checked_sub(elapsed).unwrap_or(elapsed)),
        false => usual.saturating_sub(elapsed),
    }
}

impl Suite {
    pub fn so_far(&self, run: &Run, tests: &Tests, lasted: Duration, now: Time) -> SuiteView {
        let sums = self.table.environments.iter();
        let environments = run.record.suite.environments.iter().zip(sums);
        let environments = environments.map(|(environment, sums)| EnvironmentView {
            attributes: environment.attributes.clone(),
            counts: sums.counts.clone(),
            left: sums.left,
        });
        let view = SuiteView {
            command: tests.framework.command.to_string(),
            adapter: tests.framework.adapter.clone(),
            project: tests.project.clone(),
            schedule: tests.schedule.to_string(),
            seconds: lasted.as_secs_f64(),
            seconds_left: self
                .time_left(run, tests, now)
                .filter(|_| run.is_open())
                .map(|left| left.as_secs_f64()),
            listed: self.table.environments.iter().map(|sums| sums.listed).sum(),
            left: 0,
            counts: Counts::default(),
            diagnosing: self.table.open_investigations.len() as u32,
            environments: environments.collect(),
            running: self.running_now(run, now),
            summary: String::new(),
            long_unit: None,
            repeat: tests.repeat.map(|times| times.get()),
        };
        summed(view)
    }

    /// In a result, a test that is not settled has the outcome of its attempts so far, or none.
    pub fn conclude(&self, run: &Run, mut view: SuiteView) -> SuiteView {
        for test in self
            .table
            .such_as(|test| !test.settled)
            .map(CompactTest::outline)
        {
            let environment = &mut view.environments[test.environment];
            environment.left = 0;
            test.outcomes()
                .into_iter()
                .for_each(|outcome| environment.counts.add(outcome, 1));
        }
        (view.seconds_left, view.diagnosing, view.running) = Default::default();
        let long_unit = self.long_unit(&run.leases, view.seconds);
        view.long_unit = long_unit.filter(|_| view.repeat.is_none());
        for environment in &run.record.suite.environments {
            let printed = environment.conclusion.iter().map(|one| &one.summary);
            for summary in printed.filter(|summary| !summary.is_empty()) {
                if view.is_matrix() {
                    view.summary += &format!("on {}:\n", environment.attributes);
                }
                view.summary += summary;
            }
        }
        summed(view)
    }

    fn time_left(&self, run: &Run, tests: &Tests, now: Time) -> Option<Duration> {
        let unfinished = (0..self.pools.len()).filter(|&one| self.table.environments[one].left > 0);
        let times = unfinished.map(|environment| {
            let workers = run
                .live()
                .filter(|lease| lease.record.suite.environment == environment);
            let slots = workers.map(slots_of).sum::<u32>();
            let mut work = self.table.work_left(environment)?;
            let mut longest = Duration::ZERO;
            for running in self.executing.values().flatten() {
                let test = &self.table[running.test];
                if test.outline().environment == environment
                    && !test.outline().settled
                    && let Some(usual) = test.estimate().or(self.table.mean_time())
                {
                    let rest = remaining(
                        now.since(running.began),
                        usual,
                        (tests.timeout_of(test.id()))
                            .unwrap_or(run.plan.timeouts.test)
                            .get(),
                    );
                    (work, longest) = (work.saturating_sub(usual) + rest, longest.max(rest));
                }
            }
            let shared = work.checked_div(slots.min(self.table.environments[environment].left))?;
            Some(shared.max(longest))
        });
        times.collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    fn running_now(&self, run: &Run, now: Time) -> Vec<Running> {
        let tests = run.live().flat_map(|lease| {
            let executing = self.executing.get(&lease.record.id.number).into_iter();
            executing.flatten().map(|one| (one, &lease.record.agent))
        });
        let mut tests: Vec<_> = tests.collect();
        tests.sort_by_key(|(one, _)| (one.began, one.test));
        let running = tests.into_iter().take(MOST_RUNNING).map(|(one, agent)| {
            let (test, elapsed) = (self.table[one.test].record(), now.since(one.began));
            Running {
                id: test.listed.id.clone(),
                agent: agent.clone(),
                seconds: elapsed.as_secs_f64(),
                number: one.test,
                slot: one.slot,
                usual_seconds: test.estimate.map(|usual| usual.as_secs_f64()),
                overdue: test
                    .estimate
                    .is_some_and(|usual| is_overdue(elapsed, usual)),
                ended_by: test.ended_by.clone(),
            }
        });
        running.collect()
    }

    pub fn buckets(&self) -> impl Iterator<Item = &BucketView> {
        self.table.buckets.values().filter(|bucket| bucket.size > 0)
    }

    pub fn part_of(&self, agent: &AgentName) -> AgentTests {
        self.table.agents.get(agent).cloned().unwrap_or_default()
    }

    /// The first few tests that have a result of this kind.
    pub fn examples(&self, view: &SuiteView, wanted: impl Fn(Outcome) -> bool) -> String {
        let tests = self
            .table
            .such_as(|test| test.outcomes().into_iter().any(&wanted));
        let results = tests
            .flat_map(|test| test.record().results(&view.environments))
            .filter(|result| wanted(result.outcome));
        let (names, mut seen) = (
            results.map(|one| one.with_environment(&one.id)),
            HashSet::new(),
        );
        units::list(names.filter(|name| seen.insert(name.clone())), 3)
    }

    /// The ids of all tests and of all their cases.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.table.all().flat_map(|test| {
            let cases = test.outline().valid().flat_map(|attempt| &attempt.cases);
            let ids = cases.filter_map(|case| case.id.as_deref());
            ids.chain([test.id()])
        })
    }

    pub fn inquiries(&self) -> u32 {
        self.table.inquiries
    }

    /// How many failures were beyond the budget for diagnoses.
    pub fn undiagnosed(&self) -> u64 {
        self.table
            .such_as(|test| {
                test.has_failed()
                    && test.part_of.is_none()
                    && test.investigation.is_none()
                    && test.ended_by.is_none()
            })
            .count() as u64
    }
}

fn summed(mut view: SuiteView) -> SuiteView {
    view.counts = Counts::default();
    view.environments
        .iter()
        .for_each(|one| view.counts.merge(&one.counts));
    view.left = view.environments.iter().map(|one| one.left).sum();
    view
}
