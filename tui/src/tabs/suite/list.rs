//! The results that the feed sends of a suite, as rows that are grouped by cause.
//!
//! A result's cause is found once, before it is added. Arranging the rows only compares numbers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use testrig_protocol::suite::{Outcome, Signature, SuiteView, TestNumber, TestRecord, TestResult};

/// The fields are indexes of [`ResultList`]'s causes and entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Row {
    /// A cause that several tests on show have.
    Cause(usize),
    Test {
        entry: usize,
        cause: Option<usize>,
    },
}

pub(super) struct ListedResult {
    pub number: TestNumber,
    pub result: TestResult,
    /// Only a result that people should look at has a cause.
    pub cause: Option<usize>,
    pub reason: String,
    /// The text that a filter searches, in lower case.
    words: String,
}

/// A test that is ready to be added to the list. Reading its outputs can take long.
pub(super) struct ExaminedTest {
    number: TestNumber,
    results: Vec<(ListedResult, Option<Signature>)>,
}

pub(super) struct Cause {
    pub signature: Signature,
    /// The entries with this cause that the filter lets through.
    pub entries: Vec<usize>,
    /// The number of their results with this cause. In a matrix, an entry may have several.
    pub count: usize,
}

#[derive(Default)]
pub(super) struct ResultList {
    /// Each entry has the results of one id: one for each environment and repetition, at most.
    entries: Vec<Vec<ListedResult>>,
    entry_of_id: HashMap<String, usize>,
    entries_of_test: BTreeMap<TestNumber, Vec<usize>>,
    pub causes: Vec<Cause>,
    cause_of_signature: HashMap<Signature, usize>,
    pub expanded: BTreeSet<usize>,
    pub rows: Vec<Row>,
    /// The numbers of failures and of their causes among the rows.
    pub failures: (usize, usize),
}

impl ExaminedTest {
    pub fn new(test: &TestRecord, suite: &SuiteView) -> Self {
        let (number, is_matrix) = (test.number, suite.is_matrix());
        let mut results = test.results(&suite.environments);
        results.retain(|one| {
            let is_shown =
                is_matrix || one.outcome.is_notable() || one.quarantined_passes.is_some();
            is_shown && (one.agent.is_some() || !one.message.is_empty())
        });
        let examine = |result: TestResult| {
            let signature = result.outcome.is_notable().then(|| result.signature());
            let reason = match result.quarantined_passes {
                Some(earlier) if result.outcome == Outcome::Passed => {
                    format!("in quarantine; passes in a row: {}", earlier + 1)
                }
                _ => result.reason(),
            };
            let listed = ListedResult {
                words: format!("{} {reason}", result.headline()).to_lowercase(),
                number,
                result,
                cause: None,
                reason,
            };
            (listed, signature)
        };
        let results = results.into_iter().map(examine).collect();
        Self { number, results }
    }
}

impl ResultList {
    /// Adds a test, in place of its earlier results.
    pub fn add(&mut self, ExaminedTest { number, results }: ExaminedTest) {
        for entry in self.entries_of_test.remove(&number).unwrap_or_default() {
            self.entries[entry].retain(|one| one.number != number);
        }
        for (mut listed, signature) in results {
            listed.cause = signature.map(|signature| self.cause_of(signature));
            let entry = *(self.entry_of_id.entry(listed.result.id.clone())).or_insert_with(|| {
                self.entries.push(Vec::with_capacity(1));
                self.entries.len() - 1
            });
            self.entries_of_test.entry(number).or_default().push(entry);
            self.entries[entry].push(listed);
        }
    }

    fn cause_of(&mut self, signature: Signature) -> usize {
        let known = self.cause_of_signature.entry(signature);
        *known.or_insert_with_key(|signature| {
            self.causes.push(Cause {
                signature: signature.clone(),
                entries: Vec::new(),
                count: 0,
            });
            self.causes.len() - 1
        })
    }

    /// Makes the rows: failures first, the most frequent cause first. A filter expands every cause.
    pub fn arrange(&mut self, filter: &str) {
        let filter = filter.to_lowercase();
        let words = Vec::from_iter(filter.split_whitespace());
        let is_wanted = |one: &ListedResult| words.iter().all(|word| one.words.contains(word));
        for cause in &mut self.causes {
            cause.entries.clear();
            cause.count = 0;
        }
        let (mut others, mut is_seen) = (Vec::new(), vec![false; self.entries.len()]);
        for &entry in self.entries_of_test.values().flatten() {
            let results = &self.entries[entry];
            if std::mem::replace(&mut is_seen[entry], true) || !results.iter().any(is_wanted) {
                continue;
            }
            if results.iter().all(|one| one.cause.is_none()) {
                others.push(Row::Test { entry, cause: None });
            }
            for cause in results.iter().filter_map(|one| one.cause) {
                let cause = &mut self.causes[cause];
                cause.count += 1;
                if cause.entries.last() != Some(&entry) {
                    cause.entries.push(entry);
                }
            }
        }
        let mut causes = Vec::from_iter((0..).zip(&self.causes).filter(|(_, one)| one.count > 0));
        causes.sort_by_key(|(_, one)| (!one.signature.outcome.is_failure(), Reverse(one.count)));
        self.rows.clear();
        self.failures = (0, 0);
        for (index, cause) in causes {
            if cause.signature.outcome.is_failure() {
                self.failures = (self.failures.0 + cause.count, self.failures.1 + 1);
            }
            let is_group = cause.entries.len() > 1;
            self.rows.extend(is_group.then_some(Row::Cause(index)));
            if !is_group || !words.is_empty() || self.expanded.contains(&index) {
                self.rows
                    .extend(cause.entries.iter().map(|&entry| Row::Test {
                        entry,
                        cause: Some(index),
                    }));
            }
        }
        self.rows.append(&mut others);
    }

    /// The results of a row's test or, for a cause, of its first test. The row's own result comes first.
    pub fn results(&self, row: Row) -> Vec<&ListedResult> {
        let (entry, cause) = match row {
            Row::Cause(cause) => (self.causes[cause].entries.first().copied(), Some(cause)),
            Row::Test { entry, cause } => (Some(entry), cause),
        };
        let mut results = Vec::from_iter(entry.iter().flat_map(|&entry| &self.entries[entry]));
        results.sort_by_key(|one| (one.cause != cause, Reverse(one.result.outcome)));
        results
    }

    /// The results that a row stands for: all of a cause's, or a test's own.
    pub fn members(&self, row: Row) -> impl Iterator<Item = &ListedResult> {
        let (group, single, cause) = match row {
            Row::Cause(cause) => (&self.causes[cause].entries[..], None, Some(cause)),
            Row::Test { entry, cause } => (&[][..], Some(entry), cause),
        };
        let entries = group.iter().copied().chain(single);
        let results = entries.flat_map(|entry| &self.entries[entry]);
        results.filter(move |one| one.cause == cause)
    }

    /// The row that a test has now, whether or not its cause is expanded.
    pub fn row_of_entry(&self, entry: usize, cause: Option<usize>) -> Option<Row> {
        let results = self.results(Row::Test { entry, cause });
        let cause = results.first()?.cause;
        Some(Row::Test { entry, cause })
    }

    pub fn row_of_test(&self, number: TestNumber) -> Option<Row> {
        let entry = *self.entries_of_test.get(&number)?.first()?;
        let own = self.entries[entry]
            .iter()
            .find(|one| one.number == number)?;
        Some(Row::Test {
            entry,
            cause: own.cause,
        })
    }
}
