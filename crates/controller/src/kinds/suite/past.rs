//! What a finished suite leaves for the runs to come.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use testrig_protocol::record::Batch;
use testrig_protocol::suite::{CompactTest, Outcome, ProjectDurations, TestPast, TestRecord};

use super::state::Suite;

fn has_quarantined_results(test: &TestRecord) -> bool {
    let mut cases = test.valid().flat_map(|attempt| &attempt.cases);
    !test.past.passes.is_empty() || cases.any(|case| case.is_quarantined())
}

impl Suite {
    /// In a matrix, or if it is repeated, a test has several records and one past.
    pub fn store_pasts(&self, project: &str, batch: &mut Batch) {
        let has_run = |test: &TestRecord| test.part_of.is_none() && test.timely().next().is_some();
        let mut all = Vec::from_iter(self.table.such_as(has_run));
        all.sort_by_key(|&test| test.id());
        let (project, mut tests) = (project.to_owned(), Vec::new());
        let mut shared = Arc::new(TestPast::default());
        for records in all.chunk_by(|a, b| a.id() == b.id()) {
            if let Some((time, past)) = past_of(records) {
                if *shared != past {
                    shared = Arc::new(past);
                }
                tests.push((records[0].shared_id(), time, shared.clone()));
            }
        }
        if !tests.is_empty() {
            batch.durations.push(ProjectDurations { project, tests });
        }
    }
}

/// The time and the past of the test that has these records.
fn past_of(records: &[&CompactTest]) -> Option<(Duration, TestPast)> {
    let (mut found, mut broken_streaks) = (None, BTreeSet::new());
    for test in records.iter().map(|test| test.record()) {
        // The time of a test that a person has ended says nothing of its length.
        let time = match test.ended_by {
            Some(_) => test.estimate,
            None => test.timely().next().map(|first| first.time),
        };
        let Some(time) = time else { continue };
        let (_, past) = found.get_or_insert_with(|| {
            let mut past = test.past.clone();
            past.count_run(false);
            (time, past)
        });
        if test.has_failed() && test.outcomes().into_iter().any(Outcome::is_failure) {
            past.count_run(true);
        }
        let results = has_quarantined_results(&test).then(|| test.results(&[]));
        for result in results.into_iter().flatten() {
            if result.has_ever_failed() {
                past.passes.remove(&result.id);
                broken_streaks.insert(result.id);
            } else if result.outcome == Outcome::Passed
                && result.quarantined_passes.is_some()
                && !broken_streaks.contains(&result.id)
            {
                *past.passes.entry(result.id).or_default() += 1;
            }
        }
    }
    found
}
