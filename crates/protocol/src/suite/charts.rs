//! The map of a suite's tests and the timeline of its slots. Both have a bounded size.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Outcome, SlotSpan, TestNumber, TestRecord};
use crate::AgentName;
use crate::view::RunView;

const MOST_CELLS: usize = 4000;
const MOST_LANES: usize = 64;
/// The lanes together are divided into about this many steps of time, and one lane into at most 200.
const STEPS: usize = 2000;
const MOST_LONGEST: usize = 50;
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteCharts {
    /// Each cell stands for this many tests that are neighbours in the listing.
    pub tests_per_cell: u32,
    pub cells: Vec<MapCell>,
    /// The length of the timeline, from the run's start.
    pub seconds: f64,
    /// A run has no lanes if it was stored without the slots of its tests.
    pub lanes: Vec<Lane>,
    /// The number of lanes that are left out. They are those that ended first.
    pub more_lanes: u32,
    /// The ids of the tests that took longest, each with its seconds.
    pub longest: Vec<(String, f64)>,
    /// The hub has not read all tests yet.
    pub is_partial: bool,
}

/// The state of some tests. A later variant hides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MapCell {
    Skipped,
    Passed,
    Waiting,
    /// An agent holds the tests, or only some of them have run.
    Begun,
    Running,
    Flaky,
    Quarantined,
    NotExecuted,
    Failed,
}

impl MapCell {
    pub fn merge(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Skipped | Self::Passed, Self::Waiting) => Self::Begun,
            (_, later) => later,
        }
    }

    fn of(test: &TestRecord) -> Self {
        match test.outcomes().into_iter().max() {
            _ if !test.settled && test.assignment.is_some() => Self::Begun,
            _ if !test.settled => Self::Waiting,
            Some(Outcome::Skipped) => Self::Skipped,
            Some(Outcome::Passed) => Self::Passed,
            Some(Outcome::Flaky) => Self::Flaky,
            Some(Outcome::Quarantined) => Self::Quarantined,
            Some(Outcome::NotExecuted) | None => Self::NotExecuted,
            Some(Outcome::Failed | Outcome::TimedOut | Outcome::Crashed) => Self::Failed,
        }
    }
}

/// What one slot did over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub agent: AgentName,
    /// The slot's number on its agent, from 0.
    pub slot: u32,
    pub busy_seconds: f64,
    /// The spans are in order, and do not overlap.
    pub spans: Vec<LaneSpan>,
}

/// One long test, or several short ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaneSpan {
    pub from: f64,
    pub to: f64,
    pub tests: u32,
    pub failed: u32,
    pub is_running: bool,
    /// The id of the test that sets the span's length, if one does.
    pub test: Option<String>,
}

impl Lane {
    /// A name such as `lab-3/0`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.agent, self.slot)
    }

    /// Joins `attempts` that are shorter than a `step`, and closer than that.
    fn new((agent, slot): (&AgentName, u32), mut attempts: Vec<Timed<'_>>, step: f64) -> Self {
        attempts.sort_by(|a, b| a.from.total_cmp(&b.from));
        let (mut spans, mut busy_seconds) = (Vec::<LaneSpan>::new(), 0.0);
        for attempt in attempts {
            let end = spans.last().map_or(0.0, |last| last.to);
            // The threads of one process share its slot, so their tests overlap.
            let (from, to) = (attempt.from.max(end), attempt.to.max(end));
            busy_seconds += to - from;
            let is_long = to - from >= step;
            let takes_it = |last: &&mut LaneSpan| {
                let is_plain = last.test.is_none() && last.failed == 0 && !attempt.has_failed;
                let has_room = is_plain || last.to - last.from < step || to == end;
                !is_long && from - end < step && has_room
            };
            match spans.last_mut().filter(takes_it) {
                Some(last) => {
                    (last.to, last.tests) = (to, last.tests + 1);
                    last.failed += u32::from(attempt.has_failed);
                    last.is_running |= attempt.is_running;
                }
                None => spans.push(LaneSpan {
                    from,
                    to,
                    tests: 1,
                    failed: attempt.has_failed.into(),
                    is_running: attempt.is_running,
                    test: is_long.then(|| format!("{:.LONGEST_NAME$}", attempt.id)),
                }),
            }
        }
        Self {
            agent: agent.clone(),
            slot,
            busy_seconds,
            spans,
        }
    }
}

/// An attempt, with its times in seconds from the run's start.
struct Timed<'a> {
    id: &'a str,
    from: f64,
    to: f64,
    has_failed: bool,
    is_running: bool,
}

#[derive(Debug)]
struct ChartedTest {
    id: String,
    cell: MapCell,
    time: Option<Duration>,
    /// Each attempt's agent and span, and whether it failed.
    attempts: Vec<(AgentName, SlotSpan, bool)>,
}

/// The little that the charts need of each test.
#[derive(Debug, Default)]
pub struct ChartData(BTreeMap<TestNumber, ChartedTest>);

impl ChartData {
    /// Adds tests, in place of their earlier states.
    pub fn add(&mut self, tests: &[TestRecord]) {
        for test in tests.iter().filter(|test| test.part_of.is_none()) {
            let attempts = test
                .attempts
                .iter()
                .filter_map(|one| Some((one.agent.clone(), one.span?, one.outcome().is_failure())));
            let charted = ChartedTest {
                id: test.listed.id.clone(),
                cell: MapCell::of(test),
                time: test.valid().map(|attempt| attempt.time).max(),
                attempts: attempts.collect(),
            };
            self.0.insert(test.number, charted);
        }
    }

    pub fn charts(&self, run: &RunView) -> SuiteCharts {
        let (tests_per_cell, cells) = self.map(run);
        let mut slots = Vec::from_iter(self.slots(run));
        let end = |attempts: &[Timed]| attempts.iter().map(|one| one.to).fold(0.0, f64::max);
        let ends = slots.iter().map(|(_, attempts)| end(attempts));
        let seconds = ends.fold(1e-3, f64::max);
        let more_lanes = slots.len().saturating_sub(MOST_LANES) as u32;
        slots.sort_by_cached_key(|(_, attempts)| Reverse((end(attempts) * 1e3) as u64));
        slots.truncate(MOST_LANES);
        slots.sort_by_key(|&(slot, _)| slot);
        let step = seconds / (STEPS / slots.len().max(10)) as f64;
        let lanes = slots.into_iter();
        SuiteCharts {
            tests_per_cell,
            cells,
            seconds,
            lanes: Vec::from_iter(lanes.map(|(slot, all)| Lane::new(slot, all, step))),
            more_lanes,
            longest: self.longest(),
            is_partial: false,
        }
    }

    fn longest(&self) -> Vec<(String, f64)> {
        let timed = self
            .0
            .values()
            .filter_map(|test| Some((Reverse(test.time?), &test.id)));
        let mut timed = Vec::from_iter(timed);
        if timed.len() > MOST_LONGEST {
            timed.select_nth_unstable(MOST_LONGEST);
            timed.truncate(MOST_LONGEST);
        }
        timed.sort();
        let timed = timed.into_iter();
        Vec::from_iter(timed.map(|(time, id)| (id.clone(), time.0.as_secs_f64())))
    }

    fn map(&self, run: &RunView) -> (u32, Vec<MapCell>) {
        let count = self
            .0
            .keys()
            .next_back()
            .map_or(0, |last| last.0 as usize + 1);
        let per_cell = count.div_ceil(MOST_CELLS).max(1);
        let running = run.suite.iter().flat_map(|suite| &suite.running);
        let running = running.map(|test| (&test.number, MapCell::Running));
        let stored = self.0.iter().map(|(number, test)| match test.cell {
            MapCell::Waiting | MapCell::Begun if run.verdict.is_some() => {
                (number, MapCell::NotExecuted)
            }
            cell => (number, cell),
        });
        let mut cells = vec![None::<MapCell>; count.div_ceil(per_cell)];
        for (number, state) in stored.chain(running) {
            if let Some(cell) = cells.get_mut(number.0 as usize / per_cell) {
                *cell = Some(cell.map_or(state, |cell| cell.merge(state)));
            }
        }
        let cells = cells
            .into_iter()
            .map(|cell| cell.unwrap_or(MapCell::Skipped));
        (per_cell as u32, cells.collect())
    }

    /// The attempts of each slot. A slot that has run nothing is there too, unless none has run anything.
    fn slots<'a>(&'a self, run: &'a RunView) -> BTreeMap<(&'a AgentName, u32), Vec<Timed<'a>>> {
        let mut slots = BTreeMap::<_, Vec<_>>::new();
        let (Some(suite), Some(start)) = (&run.suite, run.started_at) else {
            return slots;
        };
        for test in self.0.values() {
            for (agent, span, has_failed) in &test.attempts {
                let from = span.began.since(start).as_secs_f64();
                slots.entry((agent, span.slot)).or_default().push(Timed {
                    id: &test.id,
                    from,
                    to: from + span.micros as f64 / 1e6,
                    has_failed: *has_failed,
                    is_running: false,
                });
            }
        }
        for test in &suite.running {
            slots
                .entry((&test.agent, test.slot))
                .or_default()
                .push(Timed {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn lane(attempts: impl Iterator<Item = (f64, f64, bool)>) -> Lane {
        let timed = attempts.map(|(from, to, has_failed)| Timed {
            id: "t",
            from,
            to,
            has_failed,
            is_running: false,
        });
        Lane::new((&"a".parse().unwrap(), 0), timed.collect(), 1.0)
    }

    #[test]
    fn a_lane_keeps_long_tests_and_gaps_and_counts_overlapping_time_once() {
        let times = [
            (0.0, 0.25),
            (0.25, 0.5),
            (5.0, 9.0),
            (6.0, 7.0),
            (8.0, 12.0),
        ];
        let lane = lane(times.into_iter().map(|(from, to)| (from, to, false)));
        let spans = lane.spans.iter();
        assert_eq!(
            Vec::from_iter(spans.map(|one| (one.from, one.to, one.tests, one.test.is_some()))),
            [
                (0.0, 0.5, 2, false),
                (5.0, 9.0, 2, true),
                (9.0, 12.0, 1, true)
            ]
        );
        assert_eq!(lane.busy_seconds, 7.5);
    }

    #[test]
    fn a_lane_of_100000_tests_has_at_most_two_spans_a_step_and_loses_none() {
        let at = |number: u32| f64::from(number) / 1e3;
        let lane = lane((0..100_000).map(|one| (at(one), at(one + 1), one % 2 == 0)));
        assert!(lane.spans.len() <= 200, "{}", lane.spans.len());
        let sum = |count: fn(&LaneSpan) -> u32| lane.spans.iter().map(count).sum::<u32>();
        assert_eq!(
            [sum(|one| one.tests), sum(|one| one.failed)],
            [100_000, 50_000]
        );
    }
}
