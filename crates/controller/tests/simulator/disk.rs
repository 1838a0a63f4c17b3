//! A store in memory. It is all that a restarted hub has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use testrig_plan::Plan;
use testrig_protocol::load_record::{LoadTotals, SeriesLog};
use testrig_protocol::record::{
    AgentRecord, Batch, LeaseRecord, LeaseState, RunRecord, Saved, SavedRun,
};
use testrig_protocol::suite::{
    CompactTest, ProjectDurations, RecordedAttempt, TestNumber, TestRecord,
};
use testrig_protocol::view::RunView;
use testrig_protocol::{AgentName, LeaseId, RunId};

#[derive(Default)]
pub struct Disk {
    pub agents: BTreeMap<AgentName, AgentRecord>,
    pub plans: BTreeMap<RunId, Arc<Plan>>,
    pub leases: BTreeMap<LeaseId, LeaseRecord>,
    pub results: BTreeMap<RunId, RunView>,
    /// The requests in all the stored seconds of each run.
    pub charted: BTreeMap<RunId, u64>,
    pub tests: BTreeMap<RunId, BTreeMap<TestNumber, TestRecord>>,
    pub durations: BTreeMap<(String, String), (Duration, testrig_protocol::suite::TestPast)>,
    runs: BTreeMap<RunId, RunRecord>,
    totals: BTreeMap<RunId, LoadTotals>,
    series: BTreeMap<RunId, SeriesLog>,
}

impl Disk {
    /// Under a lease that was given up before, only a failure is taken, and marked as late.
    fn check_leases_of_outcomes(&self, batch: &Batch) {
        for &(run, ref test) in &batch.tests {
            let test = test.record();
            let stored = self
                .tests
                .get(&run)
                .and_then(|tests| tests.get(&test.number));
            let is_timely = |attempt: &&RecordedAttempt| !attempt.late;
            assert!(
                test.attempts
                    .iter()
                    .all(|one| !one.late || one.outcome().is_failure())
            );
            let known = stored.map_or(0, |test| test.attempts.iter().filter(is_timely).count());
            for attempt in test.attempts.iter().filter(is_timely).skip(known) {
                let lease = self.leases.get(&LeaseId {
                    run,
                    number: attempt.lease,
                });
                assert!(
                    lease.is_none_or(|lease| lease.state != LeaseState::Lost),
                    "an outcome was taken under a stale lease"
                );
            }
        }
    }

    pub fn commit(&mut self, batch: Batch) {
        self.check_leases_of_outcomes(&batch);
        self.agents
            .retain(|name, _| !batch.forgotten.contains(name));
        self.agents.extend(
            batch
                .agents
                .into_iter()
                .map(|agent| (agent.name.clone(), agent)),
        );
        self.plans.extend(batch.plans);
        self.runs
            .extend(batch.runs.into_iter().map(|run| (run.id, run)));
        self.leases
            .extend(batch.leases.into_iter().map(|lease| (lease.id, lease)));
        for ((run, _), tally) in batch.seconds {
            assert!(!self.results.contains_key(&run), "a finished run changed");
            *self.charted.entry(run).or_default() += tally.requests;
        }
        for (run, news) in batch.series {
            for (second, series) in news {
                self.series
                    .entry(run)
                    .or_default()
                    .entry(second)
                    .or_default()
                    .merge(&series);
            }
        }
        self.series.retain(|run, _| !batch.totals.contains_key(run));
        self.totals.extend(batch.totals);
        for (run, test) in batch.tests {
            assert!(!self.results.contains_key(&run), "a finished run changed");
            let test = test.record().into_owned();
            self.tests.entry(run).or_default().insert(test.number, test);
        }
        for ProjectDurations { project, tests } in batch.durations {
            for (id, time, past) in tests {
                let key = (project.clone(), id.to_string());
                self.durations
                    .insert(key, (time, Arc::unwrap_or_clone(past)));
            }
        }
        for result in batch.results {
            assert!(
                self.results.insert(result.id, result).is_none(),
                "a run was judged twice"
            );
        }
    }

    pub fn tests_of(&self, run: RunId) -> impl Iterator<Item = &TestRecord> {
        self.tests.get(&run).into_iter().flat_map(BTreeMap::values)
    }

    pub fn saved(&self) -> Saved {
        let unfinished = self
            .runs
            .values()
            .filter(|run| !self.results.contains_key(&run.id));
        let runs = unfinished.map(|run| SavedRun {
            plan: self.plans[&run.id].clone(),
            record: run.clone(),
            totals: self.totals.get(&run.id).cloned().unwrap_or_default(),
            series: self.series.get(&run.id).cloned().unwrap_or_default(),
            tests: self.tests_of(run.id).fold(Vec::new(), |mut all, test| {
                all.push(CompactTest::new(test.clone(), &all));
                all
            }),
            leases: self
                .leases
                .values()
                .filter(|l| l.id.run == run.id)
                .cloned()
                .collect(),
        });
        Saved {
            agents: self.agents.values().cloned().collect(),
            runs: runs.collect(),
        }
    }
}
