//! What earlier runs of a project tell of a test, and what this run adds to that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CompactTest, ListedTest, TestNumber, TestRecord};

/// A failure makes a test suspect for so many runs.
const RECENT_RUNS: u32 = 5;

/// The listing that an agent uploads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteListing {
    pub tests: Vec<ListedTest>,
    /// A hash of the content of each [source](ListedTest::source) that is a file.
    pub files: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestPast {
    /// How many runs the test has passed since a recent failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since_failure: Option<u32>,
    /// The hash of the test's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<u32>,
    /// How often in a row each of its quarantined results has passed, by their ids.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub passes: BTreeMap<String, u32>,
}

/// Why a test is likely to fail, the best reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suspicion {
    FailedLast,
    /// The test is new, or its file has changed.
    Changed,
    FailedLately,
}

/// How long the tests of a project took and their pasts, for the runs to come.
#[derive(Clone, Debug)]
pub struct ProjectDurations {
    pub project: String,
    /// No two have the same id.
    pub tests: Vec<(Arc<str>, Duration, Arc<TestPast>)>,
}

impl TestPast {
    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }

    pub fn count_run(&mut self, has_failed: bool) {
        let later = self.since_failure.map(|runs| runs + 1);
        self.since_failure = match has_failed {
            true => Some(0),
            false => later.filter(|&runs| runs < RECENT_RUNS),
        };
    }
}

impl SuiteListing {
    /// The records of the tests, each with its index as its number, and with the hash that its file has now.
    /// `earlier` has, at the same indexes, the last time and the past of each test that has run before.
    pub fn with_past(self, earlier: Vec<Option<(Duration, TestPast)>>) -> Vec<CompactTest> {
        // In a first run, to be new says nothing.
        let is_first = earlier.iter().all(Option::is_none);
        let (mut tests, mut earlier) = (Vec::with_capacity(self.tests.len()), earlier.into_iter());
        for (number, listed) in (0..).zip(self.tests) {
            let (estimate, past) = earlier.next().flatten().unzip();
            let (mut past, file) = (past.unwrap_or_default(), self.files.get(listed.source()));
            let before = std::mem::replace(&mut past.file, file.copied());
            let has_changed = estimate.is_none() || before.is_some() && before != past.file;
            let suspicion = match past.since_failure {
                Some(0) => Some(Suspicion::FailedLast),
                _ if has_changed && !is_first => Some(Suspicion::Changed),
                runs => runs.map(|_| Suspicion::FailedLately),
            };
            let record = TestRecord {
                estimate,
                suspicion,
                past,
                ..TestRecord::new(TestNumber(number), listed, 0)
            };
            tests.push(CompactTest::new(record, &tests));
        }
        tests
    }
}
