//! The pending tests of one environment, as sequences in the order in which to hand them out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use testrig_plan::Schedule;
use testrig_protocol::suite::{CompactTest, TestNumber, TestRecord};

use super::groups::{Bits, GroupRoom};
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
    /// Set if the sequence has been brought forward. The greatest goes first.
    urgency: Option<Reverse<usize>>,
}

#[derive(Debug, Default)]
pub(super) struct Pool {
    /// The sequences by their groups. Those of none come last, as nothing holds them back.
    queues: BTreeMap<Reverse<Bits>, VecDeque<PendingSequence>>,
    tests: usize,
    cost: Duration,
    /// The cost of the sequences that have been brought forward.
    urgent: Duration,
    /// How many slots the pool was arranged for.
    slots: u32,
}

fn cost(test: &CompactTest) -> Duration {
    test.estimate().unwrap_or(GUESS) + OVERHEAD
}

impl PendingSequence {
    fn new(tests: Vec<TestNumber>, table: &TestTable) -> Self {
        let cost = tests.iter().map(|&test| cost(&table[test])).sum();
        Self {
            tests,
            cost,
            urgency: None,
        }
    }
}

/// Puts together the tests of each unit and, if `by_file`, the other tests of each file.
pub(super) fn gather(
    tests: impl Iterator<Item = TestNumber>,
    by_file: bool,
    table: &TestTable,
) -> Vec<Vec<TestNumber>> {
    let (mut gathered, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for test in tests {
        let TestRecord {
            listed,
            repetition,
            groups,
            ..
        } = table[test].outline();
        let file = listed
            .file
            .as_ref()
            .filter(|_| by_file && listed.group.is_none());
        let place = match (&listed.group, file) {
            (None, None) => gathered.len(),
            (unit, file) => {
                let key = (unit, file, *repetition, file.map(|_| *groups));
                *places.entry(key).or_insert(gathered.len())
            }
        };
        match gathered.get_mut(place) {
            Some(together) => together.push(test),
            None => gathered.push(vec![test]),
        }
    }
    gathered
}

/// Into parts of `most` tests, unless they are a unit.
pub(super) fn divide(
    tests: Vec<TestNumber>,
    most: usize,
    table: &TestTable,
) -> Vec<Vec<TestNumber>> {
    match table[tests[0]].outline().listed.group {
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
        self.urgent = Duration::ZERO;
        // With one slot the order gains nothing, so it stays the framework's own.
        if balanced && slots > 1 {
            let fair = self.cost / slots;
            let mut parts: Vec<_> = sequences
                .into_iter()
                .flat_map(|sequence| cut(sequence, fair, table))
                .collect();
            parts.sort_by_key(|(rank, _)| Reverse(*rank));
            sequences = parts.into_iter().map(|(_, sequence)| sequence).collect();
            self.put_suspects_first(&mut sequences, table);
        }
        self.queues.clear();
        for sequence in sequences {
            let groups = Some(table[sequence.tests[0]].outline().groups).filter(|_| slots > 1);
            let queue = self.queues.entry(Reverse(groups.unwrap_or(0)));
            queue.or_default().push_back(sequence);
        }
    }

    /// Brings forward the sequences that are likely to fail, the shortest first. They may take half
    /// of the time that the longest sequence has to spare, or else a tenth of all.
    fn put_suspects_first(&mut self, sequences: &mut [PendingSequence], table: &TestTable) {
        let suspects = sequences.iter().enumerate().filter_map(|(place, one)| {
            let reasons = one
                .tests
                .iter()
                .filter_map(|&test| table[test].outline().suspicion);
            Some((reasons.min()?, one.cost, place))
        });
        let mut suspects = Vec::from_iter(suspects);
        suspects.sort();
        let longest = sequences.iter().map(|sequence| sequence.cost).max();
        let spare = (self.cost).saturating_sub(longest.unwrap_or_default() * self.slots);
        let budget = (spare / 2).max(self.cost / 10);
        for (rank, (_, cost, place)) in suspects.into_iter().enumerate() {
            if self.urgent <= budget {
                self.urgent += cost;
                sequences[place].urgency = Some(Reverse(rank));
            }
        }
        sequences.sort_by_key(|sequence| Reverse(sequence.urgency));
    }

    /// The work that buckets are a share of. Suspects are spread over all agents before other work is.
    /// While a group waits, buckets are small, so that a slot is free whenever the group has room.
    pub fn cost_to_share(&self) -> Duration {
        let mut queues = self.queues.iter();
        match queues.any(|(groups, queue)| groups.0 != 0 && !queue.is_empty()) {
            true => Duration::ZERO,
            false if self.urgent.is_zero() => self.cost,
            false => self.urgent,
        }
    }

    pub fn sequences(&self) -> usize {
        self.queues.values().map(VecDeque::len).sum()
    }

    /// Takes from the front what is `known` to an agent and has `room` in its groups, until `enough` says so.
    pub fn take(
        &mut self,
        table: &TestTable,
        (known, mut room): (impl Fn(&TestNumber) -> bool, GroupRoom),
        mut enough: impl FnMut(&PendingSequence) -> bool,
    ) -> Vec<Vec<TestNumber>> {
        let (mut taken, mut has_enough) = (Vec::new(), false);
        for (&Reverse(groups), queue) in &mut self.queues {
            let mut passed_over = Vec::new();
            while let Some(mut one) = queue.pop_front_if(|_| !has_enough && room.admits(groups)) {
                let groups = table[one.tests[0]].outline().groups;
                if !room.admits(groups) || !one.tests.iter().any(&known) {
                    passed_over.push(one);
                    continue;
                }
                if one.urgency.is_some() {
                    self.urgent -= one.cost;
                }
                let others = Vec::from_iter(one.tests.extract_if(.., |test| !known(test)));
                if !others.is_empty() {
                    let others = PendingSequence::new(others, table);
                    one.cost -= others.cost;
                    passed_over.push(others);
                }
                (self.tests, self.cost) = (self.tests - one.tests.len(), self.cost - one.cost);
                room.claim(groups);
                has_enough = enough(&one);
                taken.push(one.tests);
            }
            for sequence in passed_over.into_iter().rev() {
                queue.push_front(sequence);
            }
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
        || table[sequence.tests[0]].outline().listed.group.is_some()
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
            None => parts.push((cost, PendingSequence::new(vec![test], table))),
        }
    }
    parts
}
