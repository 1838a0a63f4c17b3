//! A run with the results of its tests, which is what `result.json` holds.

use serde::Serialize;
use testrig_protocol::replay::ReplayResults;
use testrig_protocol::suite::{
    ChartData, FailureCause, SuiteCharts, TestRecord, TestResult, failure_causes,
};
use testrig_protocol::view::RunView;

use crate::kinds::suite::{FailureRate, QuarantinedTest, failure_rates, quarantined};

#[derive(Serialize)]
pub struct Results {
    /// The version of this format, which is 1.
    schema: u32,
    #[serde(flatten)]
    pub run: RunView,
    /// The results of a suite.
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Vec<TestResult>>,
    /// The failures of `tests`, by their cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    causes: Option<Vec<FailureCause>>,
    /// The tests that are in quarantine.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) quarantine: Vec<QuarantinedTest>,
    /// How often each test failed, if the suite was repeated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) failure_rates: Vec<FailureRate>,
    #[serde(skip)]
    pub(crate) suite_charts: SuiteCharts,
    /// The responses and mismatches of all the agents of a replay.
    #[serde(skip)]
    pub(crate) replay_results: ReplayResults,
}

impl Results {
    pub fn new(mut run: RunView, tests: &[TestRecord]) -> Self {
        run.uploads.clear();
        let mut chart_data = ChartData::default();
        chart_data.add(tests);
        let tests: Option<Vec<_>> = run.suite.as_ref().map(|suite| {
            let results = tests
                .iter()
                .flat_map(|test| test.results(&suite.environments));
            results.collect()
        });
        let all = tests.as_deref().unwrap_or_default();
        let repeat = run.suite.as_ref().and_then(|suite| suite.repeat);
        Self {
            schema: 1,
            quarantine: quarantined(all),
            failure_rates: repeat.map_or(Vec::new(), |_| failure_rates(all)),
            causes: tests.as_deref().map(failure_causes),
            suite_charts: chart_data.charts(&run),
            run,
            tests,
            replay_results: ReplayResults::default(),
        }
    }

    pub(crate) fn causes(&self) -> &[FailureCause] {
        self.causes.as_deref().unwrap_or_default()
    }

    pub fn tests(&self) -> &[TestResult] {
        self.tests.as_deref().unwrap_or_default()
    }
}
