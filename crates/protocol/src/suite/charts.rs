//! The map of a suite's tests and the timeline of its slots. Both have a bounded size.

use serde::{Deserialize, Serialize};

use super::{Outcome, TestRecord};
use crate::AgentName;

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

    pub(super) fn of(test: &TestRecord) -> Self {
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

    /// Joins `attempts` that are shorter than a `step`, and closer than that. They come in the order of their starts.
    pub(super) fn new<'a>(
        (agent, slot): (&AgentName, u32),
        attempts: impl Iterator<Item = Timed<'a>>,
        step: f64,
    ) -> Self {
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
pub(super) struct Timed<'a> {
    pub id: &'a str,
    pub from: f64,
    pub to: f64,
    pub has_failed: bool,
    pub is_running: bool,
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
        Lane::new((&"a".parse().unwrap(), 0), timed, 1.0)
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
