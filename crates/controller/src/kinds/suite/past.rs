//! What a finished suite leaves for the runs to come.

use std::collections::HashSet;

use testrig_protocol::record::Batch;
use testrig_protocol::suite::{Outcome, TestRecord};

use super::state::Suite;

fn has_quarantined_results(test: &TestRecord) -> bool {
    let mut cases = test.valid().flat_map(|attempt| &attempt.cases);
    !test.past.passes.is_empty() || cases.any(|case| case.is_quarantined())
}

impl Suite {
    /// In a matrix, or if it is repeated, a test has several records and one past.
    pub fn store_pasts(&self, project: &str, batch: &mut Batch) {
        let mut broken_streaks = HashSet::new();
        for test in self.table.all().filter(|test| test.part_of.is_none()) {
            let Some(first) = test.timely().next() else {
                continue;
            };
            // The time of a test that a person has ended says nothing of its length.
            let time = match test.ended_by {
                Some(_) => test.estimate,
                None => Some(first.time),
            };
            let Some(time) = time else { continue };
            let key = (project.to_owned(), test.listed.id.clone());
            let (_, past) = batch.durations.entry(key).or_insert_with(|| {
                let mut past = test.past.clone();
                past.count_run(false);
                (time, past)
            });
            if test.has_failed() && test.outcomes().into_iter().any(Outcome::is_failure) {
                past.count_run(true);
            }
            let results = has_quarantined_results(test).then(|| test.results(&[]));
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
    }
}
