//! The records of a suite's tests. Every test is pending, held by one lease, or settled.
//!
//! The records are the truth, and are what is stored. All else here follows from them: a change
//! takes a record out of the sums, and puts it back in. A record is packed when it is stored.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::time::Duration;

use testrig_protocol::suite::{
    AgentTests, AssignedTest, BucketView, CompactTest, Counts, TestNumber, TestRecord,
};
use testrig_protocol::{AgentName, Time};

use super::groups::Bits;

#[derive(Debug, Default)]
pub(super) struct TestTable {
    tests: Vec<CompactTest>,
    parts: BTreeMap<(TestNumber, u32), TestNumber>,
    changed: BTreeSet<TestNumber>,
    pub environments: Vec<Sums>,
    /// The tests that each lease holds, by its number.
    held: BTreeMap<u32, HeldTests>,
    /// How many tests of groups each lease holds, by its number, their sequence and their groups.
    pub grouped: BTreeMap<(u32, u32, Bits), u32>,
    pub agents: BTreeMap<AgentName, AgentTests>,
    pub buckets: BTreeMap<u32, BucketView>,
    pub inquiries: u32,
    pub open_investigations: BTreeSet<TestNumber>,
    pub output_bytes: i64,
    attempts: i64,
    attempt_micros: i64,
}

#[derive(Debug, Default)]
pub(super) struct Sums {
    pub listed: u32,
    /// The outcomes of the settled tests.
    pub counts: Counts,
    pub pending: BTreeSet<TestNumber>,
    /// The tests that are not settled: all, those without an estimate, and the others' estimates.
    pub left: u32,
    unknown: u32,
    known_micros: i64,
}

/// What one lease holds.
#[derive(Debug, Default)]
pub(super) struct HeldTests {
    /// Each sequence is in the order of running: a retry, which is ordered later, comes last.
    pub sequences: BTreeMap<u32, BTreeSet<(u32, TestNumber)>>,
    pub recalled: BTreeSet<TestNumber>,
}

impl HeldTests {
    pub fn is_empty(&self) -> bool {
        self.sequences.is_empty() && self.recalled.is_empty()
    }

    pub fn ordered(&self) -> impl DoubleEndedIterator<Item = TestNumber> {
        self.sequences.values().flatten().map(|&(_, test)| test)
    }
}

impl std::ops::Index<TestNumber> for TestTable {
    type Output = CompactTest;

    fn index(&self, test: TestNumber) -> &CompactTest {
        &self.tests[test.0 as usize]
    }
}

impl TestTable {
    pub fn restore(tests: Vec<CompactTest>, environments: usize) -> Self {
        let mut table = Self {
            tests,
            ..Self::default()
        };
        table.environments.resize_with(environments, Sums::default);
        (0..table.next_number().0).for_each(|number| table.take_in(TestNumber(number)));
        table
    }

    fn take_in(&mut self, number: TestNumber) {
        let part = self[number].outline().part_of;
        self.parts.extend(part.map(|part| (part, number)));
        self.count(number, 1);
    }

    /// Adds a test of a listing.
    pub fn admit(
        &mut self,
        (environment, repetition): (usize, Option<u32>),
        listed: &CompactTest,
        groups: Bits,
    ) -> TestNumber {
        let (mut test, outline) = (listed.clone(), listed.outline());
        test.set_number(self.next_number());
        let place = (environment, repetition, groups);
        if (outline.environment, outline.repetition, outline.groups) != place {
            let record = test.unpack();
            (record.environment, record.repetition, record.groups) = place;
            test.pack(&self.tests);
        }
        self.add(test)
    }

    /// The record that holds this part of a test's cases, which is added if it is new.
    pub fn part(&mut self, test: TestNumber, part: u32) -> TestNumber {
        if let Some(&known) = self.parts.get(&(test, part)) {
            return known;
        }
        let whole = self[test].record().into_owned();
        let record = TestRecord {
            part_of: Some((test, part)),
            repetition: whole.repetition,
            ..TestRecord::new(self.next_number(), whole.listed, whole.environment)
        };
        self.add(record.into())
    }

    pub fn parts_of(&self, test: TestNumber) -> Vec<TestNumber> {
        self.parts
            .range((test, 0)..=(test, u32::MAX))
            .map(|(_, &part)| part)
            .collect()
    }

    pub fn next_number(&self) -> TestNumber {
        TestNumber(self.tests.len() as u32)
    }

    fn add(&mut self, test: CompactTest) -> TestNumber {
        let number = test.number();
        self.tests.push(test);
        self.take_in(number);
        self.changed.insert(number);
        number
    }

    pub fn get(&self, test: TestNumber) -> Option<&CompactTest> {
        self.tests.get(test.0 as usize)
    }

    pub fn all(&self) -> impl Iterator<Item = &CompactTest> {
        self.tests.iter()
    }

    /// The tests whose [outlines](CompactTest::outline) are `wanted`.
    pub fn such_as(
        &self,
        wanted: impl Fn(&TestRecord) -> bool,
    ) -> impl Iterator<Item = &CompactTest> {
        // Neighbours share their outline, so one answer serves them all.
        let mut last = None::<(&TestRecord, bool)>;
        self.all().filter(move |&test| {
            let outline = test.outline();
            last.take_if(|(known, _)| !std::ptr::eq(*known, outline));
            last.get_or_insert_with(|| (outline, wanted(outline))).1
        })
    }

    pub fn assignment(&self, test: TestNumber) -> Option<&AssignedTest> {
        self.get(test)?.outline().assignment.as_deref()
    }

    pub fn update<T>(&mut self, test: TestNumber, change: impl FnOnce(&mut TestRecord) -> T) -> T {
        self.tests[test.0 as usize].unpack();
        self.count(test, -1);
        let result = change(self.tests[test.0 as usize].unpack());
        self.count(test, 1);
        self.changed.insert(test);
        result
    }

    /// The tests that have changed since the last call.
    pub fn take_changes(&mut self) -> impl ExactSizeIterator<Item = CompactTest> {
        take(&mut self.changed).into_iter().map(|number| {
            let (before, rest) = self.tests.split_at_mut(number.0 as usize);
            rest[0].pack(before);
            rest[0].clone()
        })
    }

    pub fn held_by(&self, lease: u32) -> &HeldTests {
        static EMPTY: HeldTests = HeldTests {
            sequences: BTreeMap::new(),
            recalled: BTreeSet::new(),
        };
        self.held.get(&lease).unwrap_or(&EMPTY)
    }

    pub fn is_any_held(&self) -> bool {
        self.held.values().any(|held| !held.is_empty())
    }

    pub fn failures(&self) -> u32 {
        self.environments
            .iter()
            .map(|sums| sums.counts.failures())
            .sum()
    }

    /// The mean time of the attempts so far.
    pub fn mean_time(&self) -> Option<Duration> {
        Some(Duration::from_micros(
            self.attempt_micros.checked_div(self.attempts)? as u64,
        ))
    }

    /// How long an environment's unsettled tests would take on one slot.
    pub fn work_left(&self, environment: usize) -> Option<Duration> {
        let sums = &self.environments[environment];
        let unknown = match sums.unknown {
            0 => Duration::ZERO,
            count => self.mean_time()? * count,
        };
        Some(Duration::from_micros(sums.known_micros as u64) + unknown)
    }

    /// Adds a record to the sums or, with a `sign` of -1, takes it out.
    fn count(&mut self, number: TestNumber, sign: i32) {
        let shift = |count: &mut u32| *count = count.saturating_add_signed(sign);
        let signed = |amount: u128| i64::from(sign) * amount as i64;
        let compact = &self.tests[number.0 as usize];
        let test = &*match compact.outline() {
            outline if outline.attempts.is_empty() => Cow::Borrowed(outline),
            _ => compact.record(),
        };
        let sums = &mut self.environments[test.environment];
        if test.part_of.is_none() {
            shift(&mut sums.listed);
        }
        if test.settled {
            let agent = test.valid().next_back().map(|last| last.agent.clone());
            let mut agent = agent.map(|name| self.agents.entry(name).or_default());
            for outcome in test.outcomes() {
                sums.counts.add(outcome, sign);
                agent
                    .iter_mut()
                    .for_each(|agent| agent.counts.add(outcome, sign));
            }
        } else if test.part_of.is_none() {
            shift(&mut sums.left);
            match compact.estimate() {
                Some(estimate) => sums.known_micros += signed(estimate.as_micros()),
                None => shift(&mut sums.unknown),
            }
            match (&test.assignment, &test.bucket) {
                (None, _) => toggle(&mut sums.pending, number, sign),
                (_, Some((_, agent))) => {
                    shift(&mut self.agents.entry(agent.clone()).or_default().left)
                }
                _ => {}
            }
        }
        if let Some(assignment) = &test.assignment {
            if test.groups != 0 {
                let key = (assignment.lease, assignment.sequence, test.groups);
                let count = self.grouped.entry(key).or_default();
                shift(count);
                if *count == 0 {
                    self.grouped.remove(&key);
                }
            }
            let holding = self.held.entry(assignment.lease).or_default();
            if assignment.recalled.is_some() {
                toggle(&mut holding.recalled, number, sign);
            } else {
                let sequence = holding.sequences.entry(assignment.sequence).or_default();
                toggle(sequence, (assignment.since, number), sign);
                if sequence.is_empty() {
                    holding.sequences.remove(&assignment.sequence);
                }
            }
        }
        if let Some((number, agent)) = &test.bucket {
            let bucket = self.buckets.entry(*number).or_insert_with(|| BucketView {
                number: *number,
                agent: agent.clone(),
                size: 0,
                done: 0,
                failed: 0,
                started_at: None,
                ended_at: None,
            });
            shift(&mut bucket.size);
            if test.settled {
                shift(&mut bucket.done);
                if test.has_failed() && test.outcomes().iter().any(|one| one.is_failure()) {
                    shift(&mut bucket.failed);
                }
            }
            for attempt in test
                .attempts
                .iter()
                .filter(|attempt| attempt.agent == *agent)
            {
                let began = attempt
                    .at
                    .map(|at| Time(at.0.saturating_sub(attempt.time.as_millis() as u64)));
                bucket.started_at = bucket.started_at.into_iter().chain(began).min();
                bucket.ended_at = bucket.ended_at.max(attempt.at);
            }
        }
        for attempt in &test.attempts {
            let output = attempt.cases.iter().map(|case| case.output.len() as u128);
            self.output_bytes += signed(output.sum());
            if test.part_of.is_none() {
                self.attempts += signed(1);
                self.attempt_micros += signed(attempt.time.as_micros());
            }
        }
        if let Some(investigation) = &test.investigation {
            shift(&mut self.inquiries);
            if !investigation.closed {
                toggle(&mut self.open_investigations, number, sign);
            }
        }
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, member: T, sign: i32) {
    match sign {
        1 => set.insert(member),
        _ => set.remove(&member),
    };
}
