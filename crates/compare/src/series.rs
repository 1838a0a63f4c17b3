//! What many runs of suites say of each test.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use testrig_plan::Attributes;
use testrig_protocol::RunId;
use testrig_protocol::suite::{Diagnosis, Outcome, TestResult};
use testrig_protocol::view::RunSummary;

/// The field names are a promise.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TestHistory {
    /// The name of the test's runs.
    pub name: String,
    pub id: String,
    pub environment: Attributes,
    /// The runs in which the test was executed.
    pub runs: u32,
    pub failed: u32,
    /// The runs in which the test passed on a retry or was diagnosed as flaky, or failed on a clean commit on which it has also passed.
    pub flaky: u32,
    pub last_flaky: Option<RunId>,
    pub mean_seconds: f64,
    pub max_seconds: f64,
    /// Whether the test was in quarantine in the last run that had it.
    pub is_quarantined: bool,
}

impl TestHistory {
    fn count_flaky(&mut self, run: RunId) {
        self.flaky += 1;
        self.last_flaky = self.last_flaky.max(Some(run));
    }
}

#[derive(Default)]
pub struct TestHistories {
    tests: BTreeMap<(String, String), HistoryBuilder>,
    /// Numbered, because a name for each test would take much memory.
    commits: HashMap<String, usize>,
}

#[derive(Default)]
struct HistoryBuilder {
    history: TestHistory,
    latest: Option<RunId>,
    /// The clean commits on which it has passed, and those on which it has failed, with the run.
    passes: Vec<usize>,
    failures: Vec<(usize, RunId)>,
}

impl TestHistories {
    pub fn add(&mut self, run: &RunSummary, tests: Vec<TestResult>) {
        let clean = run.origin.git.as_ref().filter(|git| !git.dirty);
        let next = self.commits.len();
        // The repetitions of one run are of the same files, whether or not they are a commit.
        let is_repeated = tests.iter().any(|test| test.repetition.is_some());
        let files = clean.map(|git| git.commit.clone());
        let files = files.or(is_repeated.then(|| format!("run {}", run.id)));
        let commit = files.map(|files| *self.commits.entry(files).or_insert(next));
        for test in tests {
            if matches!(test.outcome, Outcome::Skipped | Outcome::NotExecuted) {
                continue;
            }
            let key = (run.name.clone(), test.with_environment(&test.id));
            let own = self.tests.entry(key).or_default();
            let is_latest = Some(run.id) >= own.latest;
            own.history.is_quarantined &= Some(run.id) <= own.latest;
            own.latest = own.latest.max(Some(run.id));
            let (history, passes, failures) =
                (&mut own.history, &mut own.passes, &mut own.failures);
            history.runs += 1;
            let has_failed = test.outcome.is_failure() || test.outcome == Outcome::Quarantined;
            history.is_quarantined |= is_latest && test.quarantined_passes.is_some();
            history.failed += u32::from(has_failed);
            history.mean_seconds += (test.seconds - history.mean_seconds) / f64::from(history.runs);
            history.max_seconds = history.max_seconds.max(test.seconds);
            if test.outcome == Outcome::Flaky || test.diagnosis == Some(Diagnosis::Flaky) {
                history.count_flaky(run.id);
            } else if has_failed {
                failures.extend(commit.map(|commit| (commit, run.id)));
            }
            passes.extend(commit.filter(|_| !has_failed));
            (history.id, history.environment) = (test.id, test.environment);
        }
    }

    fn all(self) -> impl Iterator<Item = TestHistory> {
        self.tests.into_iter().map(|((name, _), own)| {
            let mut history = TestHistory {
                name,
                ..own.history
            };
            for (commit, run) in own.failures {
                if own.passes.contains(&commit) {
                    history.count_flaky(run);
                }
            }
            history
        })
    }

    /// The tests that have been flaky, the most often first.
    pub fn flakiest(self) -> Vec<TestHistory> {
        let mut tests = Vec::from_iter(self.all().filter(|test| test.flaky > 0));
        tests.sort_by_key(|test| (Reverse(test.flaky), test.runs));
        tests
    }

    pub fn slowest(self) -> Vec<TestHistory> {
        let mut tests = Vec::from_iter(self.all());
        tests.sort_by(|a, b| b.mean_seconds.total_cmp(&a.mean_seconds));
        tests
    }
}
