//! A run with the results of its tests, which is what `result.json` holds.

use serde::Serialize;
use testrig_protocol::replay::{Mismatch, Papers};
use testrig_protocol::suite::{TestRecord, TestResult};
use testrig_protocol::view::RunView;

#[derive(Serialize)]
pub struct Results {
    schema: u32,
    #[serde(flatten)]
    pub run: RunView,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Vec<TestResult>>,
    /// Of all the agents of a replay together.
    #[serde(skip)]
    pub(crate) papers: Papers,
}

impl Results {
    pub fn new(mut run: RunView, tests: &[TestRecord]) -> Self {
        run.belongings.clear();
        let tests = run.suite.as_ref().map(|suite| {
            let results = tests
                .iter()
                .flat_map(|test| test.results(&suite.environments));
            results.collect()
        });
        Self {
            schema: 1,
            run,
            tests,
            papers: Papers::default(),
        }
    }

    /// Completes a replay's list of mismatches, of which the hub has only the start.
    pub fn add_papers(&mut self, mut all: Vec<Papers>) {
        let (Some(replay), Some(mut papers)) = (&mut self.run.replay, all.pop()) else {
            return;
        };
        all.into_iter().for_each(|earlier| papers.add(earlier));
        let mut mismatches = Vec::from_iter(
            papers
                .troubles
                .iter()
                .filter(|one| one.reason.is_mismatch())
                .cloned(),
        );
        // The hub also knows those of an agent that was lost before it left its papers.
        for known in std::mem::take(&mut replay.mismatches) {
            let own = mismatches.binary_search_by_key(&(known.number, known.reason), |one| {
                (one.number, one.reason)
            });
            let count = known
                .count
                .saturating_sub(own.map_or(0, |at| mismatches[at].count));
            Mismatch { count, ..known }.add_to(&mut mismatches, usize::MAX);
        }
        (replay.mismatches, self.papers) = (mismatches, papers);
    }

    pub fn tests(&self) -> &[TestResult] {
        self.tests.as_deref().unwrap_or_default()
    }
}
