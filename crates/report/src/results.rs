//! A run with the results of its tests, which is what `result.json` holds.

use serde::Serialize;
use testrig_protocol::replay::ReplayResults;
use testrig_protocol::suite::{TestRecord, TestResult};
use testrig_protocol::view::RunView;

#[derive(Serialize)]
pub struct Results {
    schema: u32,
    #[serde(flatten)]
    pub run: RunView,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Vec<TestResult>>,
    /// The responses and mismatches of all the agents of a replay.
    #[serde(skip)]
    pub(crate) replay_results: ReplayResults,
}

impl Results {
    pub fn new(mut run: RunView, tests: &[TestRecord]) -> Self {
        run.uploads.clear();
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
            replay_results: ReplayResults::default(),
        }
    }

    pub fn tests(&self) -> &[TestResult] {
        self.tests.as_deref().unwrap_or_default()
    }
}
