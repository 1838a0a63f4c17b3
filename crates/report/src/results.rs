//! A run with the results of its tests, which is what `result.json` holds.

use serde::Serialize;
use testrig_protocol::replay::ReplayResults;
use testrig_protocol::suite::{
    ChartData, FailureCause, SuiteCharts, TestNumber, TestRecord, TestResult, failure_causes,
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

/// Makes [`Results`] from pages of tests, so that their records need not all be held at once.
pub struct ResultsBuilder {
    run: RunView,
    /// Each result, after the number of its test and its place in the order of arrival.
    tests: Vec<(TestNumber, u32, TestResult)>,
    /// The place at which the latest results of each test begin, at the index of its number.
    latest: Vec<u32>,
    chart_data: ChartData,
}

impl ResultsBuilder {
    pub fn new(mut run: RunView) -> Self {
        run.uploads.clear();
        Self {
            run,
            tests: Vec::new(),
            latest: Vec::new(),
            chart_data: ChartData::default(),
        }
    }

    /// Adds tests in any order, in place of their earlier states.
    pub fn add(&mut self, tests: &[TestRecord]) {
        let Some(suite) = &self.run.suite else { return };
        self.chart_data.add(tests);
        for test in tests {
            let (at, first) = (test.number.0 as usize, self.tests.len() as u32);
            self.latest.resize(self.latest.len().max(at + 1), 0);
            self.latest[at] = first;
            let results = (first..).zip(test.results(&suite.environments));
            (self.tests).extend(results.map(|(place, result)| (test.number, place, result)));
        }
    }

    pub fn finish(self) -> Results {
        let (run, mut tests) = (self.run, self.tests);
        let suite_charts = { self.chart_data }.charts(&run);
        tests.retain(|(number, place, _)| *place >= self.latest[number.0 as usize]);
        tests.sort_unstable_by_key(|&(number, place, _)| (number, place));
        let all = Vec::from_iter(tests.into_iter().map(|(.., result)| result));
        let repeat = run.suite.as_ref().and_then(|suite| suite.repeat);
        Results {
            schema: 1,
            quarantine: quarantined(&all),
            failure_rates: repeat.map_or(Vec::new(), |_| failure_rates(&all)),
            causes: run.suite.as_ref().map(|_| failure_causes(&all)),
            tests: run.suite.as_ref().map(|_| all),
            suite_charts,
            run,
            replay_results: ReplayResults::default(),
        }
    }
}

impl Results {
    pub fn new(run: RunView, tests: &[TestRecord]) -> Self {
        let mut builder = ResultsBuilder::new(run);
        builder.add(tests);
        builder.finish()
    }

    pub(crate) fn causes(&self) -> &[FailureCause] {
        self.causes.as_deref().unwrap_or_default()
    }

    pub fn tests(&self) -> &[TestResult] {
        self.tests.as_deref().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};
    use testrig_protocol::Time;

    use super::*;

    /// A test with a passed case of each of these names.
    fn test(number: u32, names: &[&str]) -> TestRecord {
        let time = json!({ "secs": 1, "nanos": 0 });
        let cases = (names.iter()).map(|id| json!({ "id": id, "outcome": "passed", "time": time }));
        let attempt = json!({ "agent": "a", "lease": 0, "serial": 1, "chain": 0, "time": time, "cases": Vec::from_iter(cases), "void": false });
        from_value(json!({ "number": number, "listed": { "id": "t" }, "environment": 0, "attempts": [attempt], "settled": true })).unwrap()
    }

    #[test]
    fn results_are_in_the_order_of_the_listing_and_a_test_that_comes_again_counts_once() {
        let suite = json!({ "command": "", "adapter": "", "schedule": "", "seconds": 0, "listed": 3, "left": 0,
            "counts": {}, "diagnosing": 0, "environments": [], "running": [] });
        let run = json!({ "id": "1", "name": "", "kind": "tests", "state": "running", "reasons": [], "warnings": [],
            "ending": false, "submitted_at": Time(0), "agents": [], "events": [], "suite": suite });
        let mut builder = ResultsBuilder::new(from_value(run).unwrap());
        builder.add(&[test(2, &["z", "y"]), test(0, &["old", "older"])]);
        builder.add(&[test(1, &["x"]), test(0, &["new"])]);
        let results = builder.finish();
        let ids = Vec::from_iter(results.tests().iter().map(|result| result.id.as_str()));
        assert_eq!(ids, ["new", "x", "z", "y"]);
    }
}
