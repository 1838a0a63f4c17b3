//! The pending tests of one environment, as sequences in the order in which to hand them out.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use testrig_plan::Schedule;
use testrig_protocol::suite::{TestNumber, TestRecord};

use super::table::TestTable;

/// The assumed time of a test that has never run.
const GUESS: Duration = Duration::from_millis(100);
/// The time that it takes to run a test that does nothing.
const OVERHEAD: Duration = Duration::from_millis(1);
/// To gain less than this, it is not worth parting the tests of a file.
pub(super) const WORTH_PARTING: Duration = Duration::from_millis(100);

/// Every order repeats all that an agent holds, so a balanced bucket and its sequences end here.
pub(super) const MOST_TESTS: usize = 2000;

#[derive(Debug)]
pub(super) struct PendingSequence {
    pub tests: Vec<TestNumber>,
    pub cost: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Pool {
    sequences: VecDeque<PendingSequence>,
    tests: usize,
    cost: Duration,
    /// How many slots the pool was arranged for.
    slots: u32,
}

fn cost(test: &TestRecord) -> Duration {
    test.estimate.unwrap_or(GUESS) + OVERHEAD
}

impl PendingSequence {
    fn new(tests: Vec<TestNumber>, table: &TestTable) -> Self {
        let cost = tests.iter().map(|&test| cost(&table[test])).sum();
        Self { tests, cost }
    }
}

/// Puts together the tests of each group and, if `by_file`, the other tests of each file.
pub(super) fn gather(
    tests: impl Iterator<Item = TestNumber>,
    by_file: bool,
    table: &TestTable,
) -> Vec<Vec<TestNumber>> {
    let (mut gathered, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for test in tests {
        let listed = &table[test].listed;
        let file = listed
            .file
            .as_ref()
            .filter(|_| by_file && listed.group.is_none());
        let place = match (&listed.group, file) {
            (None, None) => gathered.len(),
            key => *places.entry(key).or_insert(gathered.len()),
        };
        match gathered.get_mut(place) {
            Some(together) => together.push(test),
            None => gathered.push(vec![test]),
        }
    }
    gathered
}

/// Into parts of `most` tests, unless they are a group.
pub(super) fn divide(
    tests: Vec<TestNumber>,
    most: usize,
    table: &TestTable,
) -> Vec<Vec<TestNumber>> {
    match table[tests[0]].listed.group {
        Some(_) => vec![tests],
        None => tests.chunks(most).map(<[_]>::to_vec).collect(),
    }
}

impl Pool {
    /// Tests leave the pending ones only through [`take`](Self::take), so equal numbers mean
    /// equal sets.
    pub fn refresh(
        &mut self,
        table: &TestTable,
        environment: usize,
        schedule: Schedule,
        slots: u32,
    ) {
        let pending = &table.environments[environment].pending;
        if (self.tests, self.slots) == (pending.len(), slots) {
            return;
        }
        let balanced = schedule == Schedule::Balanced;
        let gathered = gather(pending.iter().copied(), balanced, table).into_iter();
        let bounded = gathered.flat_map(|tests| divide(tests, MOST_TESTS, table));
        let mut sequences: Vec<_> = bounded
            .map(|tests| PendingSequence::new(tests, table))
            .collect();
        (self.tests, self.slots) = (pending.len(), slots);
        self.cost = sequences.iter().map(|sequence| sequence.cost).sum();
        // With one slot the order gains nothing, so it stays the framework's own.
        if balanced && slots > 1 {
            let fair = self.cost / slots;
            let mut parts: Vec<_> = sequences
                .into_iter()
                .flat_map(|sequence| cut(sequence, fair, table))
                .collect();
            parts.sort_by_key(|(rank, _)| Reverse(*rank));
            sequences = parts.into_iter().map(|(_, sequence)| sequence).collect();
        }
        self.sequences = sequences.into();
    }

    pub fn cost(&self) -> Duration {
        self.cost
    }

    pub fn sequences(&self) -> usize {
        self.sequences.len()
    }

    /// Takes from the front what is `known` to an agent, until `enough` says so.
    pub fn take(
        &mut self,
        table: &TestTable,
        known: impl Fn(&TestNumber) -> bool,
        mut enough: impl FnMut(&PendingSequence) -> bool,
    ) -> Vec<Vec<TestNumber>> {
        let (mut taken, mut passed_over) = (Vec::new(), Vec::new());
        while let Some(sequence) = self.sequences.pop_front() {
            let (its, others): (Vec<_>, Vec<_>) = sequence.tests.into_iter().partition(&known);
            if !others.is_empty() {
                passed_over.push(PendingSequence::new(others, table));
            }
            if !its.is_empty() {
                let sequence = PendingSequence::new(its, table);
                (self.tests, self.cost) =
                    (self.tests - sequence.tests.len(), self.cost - sequence.cost);
                let enough = enough(&sequence);
                taken.push(sequence.tests);
                if enough {
                    break;
                }
            }
        }
        for sequence in passed_over.into_iter().rev() {
            self.sequences.push_front(sequence);
        }
        taken
    }
}

/// A file stays whole if it is at most half of a slot's `fair` share of the work. A longer one is
/// cut into quarters of that share.
///
/// Each sequence comes with the longest stretch of it that should not be parted. The longest go
/// first, so the end is left to parts that idle slots can take from at no further cost.
fn cut(
    sequence: PendingSequence,
    fair: Duration,
    table: &TestTable,
) -> Vec<(Duration, PendingSequence)> {
    if sequence.cost <= WORTH_PARTING.max(fair / 2)
        || table[sequence.tests[0]].listed.group.is_some()
    {
        return vec![(sequence.cost, sequence)];
    }
    let mut parts: Vec<(Duration, PendingSequence)> = Vec::new();
    for test in sequence.tests {
        let cost = cost(&table[test]);
        match parts
            .last_mut()
            .filter(|(_, part)| part.cost + cost <= fair / 4)
        {
            Some((longest, part)) => {
                part.tests.push(test);
                (*longest, part.cost) = (cost.max(*longest), part.cost + cost);
            }
            None => parts.push((
                cost,
                PendingSequence {
                    tests: vec![test],
                    cost,
                },
            )),
        }
    }
    parts
}
