//! What the charts of a suite are drawn from.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use std::time::Duration;

use super::charts::Timed;
use super::{Lane, MapCell, SuiteCharts, TestRecord};
use crate::view::RunView;
use crate::{AgentName, Time};

const MOST_CELLS: usize = 4000;
const MOST_LANES: usize = 64;
/// The lanes together are divided into about this many steps of time, and one lane into at most 200.
const STEPS: usize = 2000;
const MOST_LONGEST: usize = 50;

/// The little that the charts need of each test. It is in a few long lists, as there may be a million.
#[derive(Debug, Default)]
pub struct ChartData {
    /// Each test is at the index of its number.
    tests: Vec<Option<ChartedTest>>,
    ids: String,
    attempts: Vec<ChartedAttempt>,
    /// A number for each slot of each agent.
    slots: BTreeMap<(AgentName, u32), u32>,
}

#[derive(Clone, Debug)]
struct ChartedTest {
    id_start: usize,
    id_length: u32,
    cell: MapCell,
    is_timed: bool,
    /// The time of its longest valid attempt, if it is timed.
    nanos: u64,
    attempts: Range<u32>,
}

#[derive(Debug)]
struct ChartedAttempt {
    slot: u32,
    began: Time,
    micros: u64,
    has_failed: bool,
}

/// What one slot has run, and is running.
#[derive(Default)]
struct SlotWork<'a> {
    ended: Vec<(&'a ChartedTest, &'a ChartedAttempt)>,
    running: Vec<Timed<'a>>,
}

impl ChartData {
    /// Adds tests, in place of their earlier states.
    pub fn add(&mut self, tests: &[TestRecord]) {
        for test in tests.iter().filter(|test| test.part_of.is_none()) {
            let (at, first) = (test.number.0 as usize, self.attempts.len() as u32);
            self.tests.resize(self.tests.len().max(at + 1), None);
            for (attempt, span) in (test.attempts.iter()).filter_map(|one| Some((one, one.span?))) {
                let (slot, next) = ((attempt.agent.clone(), span.slot), self.slots.len() as u32);
                self.attempts.push(ChartedAttempt {
                    slot: *self.slots.entry(slot).or_insert(next),
                    began: span.began,
                    micros: span.micros,
                    has_failed: attempt.outcome().is_failure(),
                });
            }
            let time = test.valid().map(|attempt| attempt.time).max();
            let known = self.tests[at].as_ref().map(|known| known.id_start);
            let id_start = known.unwrap_or_else(|| {
                let start = self.ids.len();
                self.ids += &test.listed.id;
                start
            });
            self.tests[at] = Some(ChartedTest {
                id_start,
                id_length: test.listed.id.len() as u32,
                cell: MapCell::of(test),
                is_timed: time.is_some(),
                nanos: time.unwrap_or_default().as_nanos() as u64,
                attempts: first..self.attempts.len() as u32,
            });
        }
    }

    pub fn charts(&self, run: &RunView) -> SuiteCharts {
        let (tests_per_cell, cells) = self.map(run);
        let start = run.started_at.unwrap_or(Time(0));
        let slots = self.slots(run).into_iter().map(|(slot, work)| {
            let ended = work.ended.iter().map(|&one| self.timed(one, start).to);
            let ends = ended.chain(work.running.iter().map(|one| one.to));
            (slot, ends.fold(0.0, f64::max), work)
        });
        let mut slots = Vec::from_iter(slots);
        let seconds = slots.iter().map(|slot| slot.1).fold(1e-3, f64::max);
        let more_lanes = slots.len().saturating_sub(MOST_LANES) as u32;
        slots.sort_by_key(|(_, end, _)| Reverse((end * 1e3) as u64));
        slots.truncate(MOST_LANES);
        slots.sort_by_key(|&(slot, ..)| slot);
        let step = seconds / (STEPS / slots.len().max(10)) as f64;
        let lanes = slots.into_iter().map(|(slot, _, mut work)| {
            work.ended.sort_by_key(|(_, attempt)| attempt.began);
            work.running.sort_by(|a, b| a.from.total_cmp(&b.from));
            let ended = work.ended.into_iter().map(|one| self.timed(one, start));
            let (mut ended, mut running) = (ended.peekable(), work.running.into_iter().peekable());
            let merged = std::iter::from_fn(|| {
                let is_next = |one: &Timed| ended.peek().is_none_or(|other| one.from < other.from);
                running.next_if(is_next).or_else(|| ended.next())
            });
            Lane::new(slot, merged, step)
        });
        SuiteCharts {
            tests_per_cell,
            cells,
            seconds,
            lanes: lanes.collect(),
            more_lanes,
            longest: self.longest(),
            is_partial: false,
        }
    }

    fn id(&self, test: &ChartedTest) -> &str {
        &self.ids[test.id_start..][..test.id_length as usize]
    }

    fn timed(&self, (test, attempt): (&ChartedTest, &ChartedAttempt), start: Time) -> Timed<'_> {
        let from = attempt.began.since(start).as_secs_f64();
        Timed {
            id: self.id(test),
            from,
            to: from + attempt.micros as f64 / 1e6,
            has_failed: attempt.has_failed,
            is_running: false,
        }
    }

    fn longest(&self) -> Vec<(String, f64)> {
        let mut longest = BinaryHeap::new();
        let tests = self.tests.iter().flatten().filter(|test| test.is_timed);
        for timed in tests.map(|test| (Reverse(Duration::from_nanos(test.nanos)), self.id(test))) {
            if longest.len() < MOST_LONGEST {
                longest.push(timed);
            } else if let Some(mut shortest) = longest.peek_mut().filter(|one| timed < **one) {
                *shortest = timed;
            }
        }
        let longest = longest.into_sorted_vec().into_iter();
        Vec::from_iter(longest.map(|(time, id)| (id.to_owned(), time.0.as_secs_f64())))
    }

    fn map(&self, run: &RunView) -> (u32, Vec<MapCell>) {
        let per_cell = self.tests.len().div_ceil(MOST_CELLS).max(1);
        let state = |test: &ChartedTest| match test.cell {
            MapCell::Waiting | MapCell::Begun if run.verdict.is_some() => MapCell::NotExecuted,
            cell => cell,
        };
        let cells = self.tests.chunks(per_cell).map(|tests| {
            let states = tests.iter().flatten().map(state);
            states.reduce(MapCell::merge).unwrap_or(MapCell::Skipped)
        });
        let mut cells = Vec::from_iter(cells);
        for test in run.suite.iter().flat_map(|suite| &suite.running) {
            if let Some(cell) = cells.get_mut(test.number.0 as usize / per_cell) {
                *cell = cell.merge(MapCell::Running);
            }
        }
        (per_cell as u32, cells)
    }

    /// A slot that has run nothing is there too, unless none has run anything.
    fn slots<'a>(&'a self, run: &'a RunView) -> BTreeMap<(&'a AgentName, u32), SlotWork<'a>> {
        let mut slots = BTreeMap::<_, SlotWork>::new();
        let (Some(suite), Some(_)) = (&run.suite, run.started_at) else {
            return slots;
        };
        let mut ended = vec![Vec::new(); self.slots.len()];
        for test in self.tests.iter().flatten() {
            for attempt in test.attempts.clone().map(|at| &self.attempts[at as usize]) {
                ended[attempt.slot as usize].push((test, attempt));
            }
        }
        for ((agent, slot), &number) in &self.slots {
            let work = slots.entry((agent, *slot)).or_default();
            work.ended = std::mem::take(&mut ended[number as usize]);
        }
        for test in &suite.running {
            let work = slots.entry((&test.agent, test.slot)).or_default();
            work.running.push(Timed {
                id: &test.id,
                from: (suite.seconds - test.seconds).max(0.0),
                to: suite.seconds,
                has_failed: false,
                is_running: true,
            });
        }
        let has_spans = !slots.is_empty();
        for agent in run.agents.iter().filter(|_| has_spans) {
            for slot in 0..agent.tests.as_ref().map_or(0, |part| part.slots) {
                slots.entry((&agent.name, slot)).or_default();
            }
        }
        slots
    }
}
