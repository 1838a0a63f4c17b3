//! The record of a test in a fifth of its size, so that a hub can hold a million.
//!
//! Most tests wait, or have passed at once. Their records are the same as their neighbours', but for
//! an id and some numbers. So they share one *outline*, and each keeps only what is its own.

use std::borrow::Cow;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use super::{RecordedAttempt, SlotSpan, TestNumber, TestRecord};
use crate::Time;

/// How many of the tests before it are asked for an outline that fits a test.
const NEIGHBOURS: usize = 4;

/// A [`TestRecord`], with nothing lost. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct CompactTest {
    id: Arc<str>,
    /// The outline of a test that is packed, or else its whole record.
    shared: Arc<TestRecord>,
    own: Option<Own>,
}

#[derive(Clone, Debug)]
struct Own {
    number: TestNumber,
    estimate: Option<Duration>,
    attempt: Option<Box<OwnAttempt>>,
}

/// The numbers of an attempt that has one case.
#[derive(Clone, Debug)]
struct OwnAttempt {
    serial: u32,
    chain: u32,
    slot: u32,
    began: Time,
    micros: u64,
    at: Time,
    nanos: u64,
    case_nanos: u64,
}

impl OwnAttempt {
    /// Takes the numbers out of an attempt, unless it lacks any.
    fn take(attempt: &mut RecordedAttempt) -> Option<Box<Self>> {
        let (span, case) = (attempt.span?, &mut attempt.cases[0]);
        let own = Self {
            serial: attempt.serial,
            chain: attempt.chain,
            slot: span.slot,
            began: span.began,
            micros: span.micros,
            at: attempt.at?,
            nanos: attempt.time.as_nanos().try_into().ok()?,
            case_nanos: case.time.as_nanos().try_into().ok()?,
        };
        (attempt.serial, attempt.chain, attempt.at, attempt.span) = Default::default();
        (attempt.time, case.time) = Default::default();
        Some(Box::new(own))
    }

    fn put_into(&self, attempt: &mut RecordedAttempt) {
        (attempt.serial, attempt.chain, attempt.at) = (self.serial, self.chain, Some(self.at));
        attempt.span = Some(SlotSpan {
            slot: self.slot,
            began: self.began,
            micros: self.micros,
        });
        attempt.time = Duration::from_nanos(self.nanos);
        attempt.cases[0].time = Duration::from_nanos(self.case_nanos);
    }
}

/// Other records have texts that no neighbour shares.
fn is_worth_packing(test: &TestRecord) -> bool {
    let is_plain = match &test.attempts[..] {
        [] => true,
        [only] => matches!(&only.cases[..], [case] if case.id.is_none()),
        _ => false,
    };
    is_plain && !test.is_notable()
}

impl From<TestRecord> for CompactTest {
    fn from(record: TestRecord) -> Self {
        Self {
            id: record.listed.id.as_str().into(),
            shared: Arc::new(record),
            own: None,
        }
    }
}

impl CompactTest {
    /// Packs a record. `before` has the tests that precede it.
    pub fn new(record: TestRecord, before: &[Self]) -> Self {
        let mut test = Self::from(record);
        test.pack(before);
        test
    }

    /// A test that a worker holds is about to change, so it stays as it is.
    pub fn pack(&mut self, before: &[Self]) {
        if self.own.is_some() || self.shared.assignment.is_some() {
            return;
        }
        let record = Arc::make_mut(&mut self.shared);
        if is_worth_packing(record) {
            record.listed.id = String::new();
            self.own = Some(Own {
                number: take(&mut record.number),
                estimate: record.estimate.take(),
                attempt: record.attempts.first_mut().and_then(OwnAttempt::take),
            });
            let mut outlines = before.iter().rev().take(NEIGHBOURS).map(|one| &one.shared);
            if let Some(outline) = outlines.find(|outline| ***outline == *record) {
                self.shared = outline.clone();
                return;
            }
        }
        record.attempts.shrink_to_fit();
        (record.attempts.iter_mut()).for_each(|attempt| attempt.cases.shrink_to_fit());
    }

    /// The record, in which all but the id may be changed. The test stays unpacked until it is [packed](Self::pack).
    pub fn unpack(&mut self) -> &mut TestRecord {
        if let Cow::Owned(record) = self.record() {
            (self.shared, self.own) = (Arc::new(record), None);
        }
        Arc::make_mut(&mut self.shared)
    }

    pub fn record(&self) -> Cow<'_, TestRecord> {
        let Some(own) = &self.own else {
            return Cow::Borrowed(&self.shared);
        };
        let mut record = TestRecord::clone(&self.shared);
        (record.number, record.estimate) = (own.number, own.estimate);
        record.listed.id = String::from(&*self.id);
        if let Some(own) = &own.attempt {
            own.put_into(&mut record.attempts[0]);
        }
        Cow::Owned(record)
    }

    pub fn set_number(&mut self, number: TestNumber) {
        match &mut self.own {
            Some(own) => own.number = number,
            None => self.unpack().number = number,
        }
    }

    /// The record at no cost, but maybe without its number, id and estimate, and without the serial,
    /// chain and times of its attempt.
    pub fn outline(&self) -> &TestRecord {
        &self.shared
    }

    pub fn number(&self) -> TestNumber {
        (self.own.as_ref()).map_or(self.shared.number, |own| own.number)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn shared_id(&self) -> Arc<str> {
        self.id.clone()
    }

    pub fn estimate(&self) -> Option<Duration> {
        (self.own.as_ref()).map_or(self.shared.estimate, |own| own.estimate)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{Case, ListedTest, Outcome};
    use super::*;

    /// Each digit of `shape` in base 3 chooses something that neighbours may have in common.
    fn record(number: u32, mut shape: u32, own: [u32; 8]) -> TestRecord {
        let mut choose = || {
            let digit = shape % 3;
            shape /= 3;
            digit as usize
        };
        let time = |at: usize| Duration::from_nanos(own[at].into());
        let case = Case {
            time: time(0),
            ..Case::new(
                [Outcome::Passed, Outcome::Skipped, Outcome::Failed][choose()],
                "",
            )
        };
        let attempt = RecordedAttempt {
            agent: "a".parse().unwrap(),
            lease: 1,
            serial: own[1],
            chain: own[2],
            time: time(3),
            at: [Some(Time(own[4].into())), None][choose() / 2],
            span: Some(SlotSpan {
                slot: own[5],
                began: Time(own[6].into()),
                micros: 7,
            }),
            cases: vec![case; [1, 2, 0][choose()]],
            void: false,
            late: false,
        };
        let listed = ListedTest {
            file: Some(["a.py", "a.py", "b.py"][choose()].to_owned()),
            ..ListedTest::alone(format!("test_{number}"))
        };
        TestRecord {
            attempts: vec![attempt; [1, 0, 2][choose()]],
            estimate: Some(time(7)),
            ..TestRecord::new(TestNumber(number), listed, 0)
        }
    }

    proptest! {
        #[test]
        fn a_record_comes_back_the_same_among_any_neighbours(
            all in prop::collection::vec((prop_oneof![Just(0), 0..243u32], any::<[u32; 8]>()), 1..20),
        ) {
            let (mut records, mut tests) = (Vec::new(), Vec::new());
            for (number, (shape, own)) in (0..).zip(all) {
                records.push(record(number, shape, own));
                tests.push(CompactTest::new(record(number, shape, own), &tests));
            }
            let copies = tests.clone();
            for (at, record) in records.iter().enumerate() {
                let (before, rest) = tests.split_at_mut(at);
                rest[0].unpack().losses += 1;
                rest[0].pack(before);
                let changed = TestRecord { losses: 1, ..record.clone() };
                prop_assert_eq!(&*rest[0].record(), &changed);
                prop_assert_eq!(&*copies[at].record(), record);
                let test = &copies[at];
                prop_assert_eq!(
                    (test.number(), test.id(), test.estimate()),
                    (record.number, &*record.listed.id, record.estimate)
                );
            }
        }
    }

    #[test]
    fn tests_that_have_passed_share_an_outline_across_a_failure() {
        let mut tests = Vec::new();
        for (number, shape) in (1..).zip([0, 2, 0]) {
            tests.push(CompactTest::new(record(number, shape, [number; 8]), &tests));
        }
        assert!(Arc::ptr_eq(&tests[0].shared, &tests[2].shared));
    }
}
