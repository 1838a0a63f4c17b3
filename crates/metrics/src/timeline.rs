//! How a run's timeline stays small: the older its seconds are, the more of them share an interval.

use serde::{Deserialize, Serialize};

use crate::Metrics;

/// The number of intervals of one width that are merged into one of the next.
const FACTOR: u32 = 4;
/// The intervals of one width hold about this many values, within the bounds below.
const VALUES_PER_WIDTH: usize = 150_000;
const FEWEST_KEPT: usize = 60;
const MOST_KEPT: usize = 900;

/// All series over some neighbouring seconds of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub span: Span,
    pub series: Metrics,
}

/// A range of seconds. Two spans either do not meet, or one lies within the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub second: u32,
    pub seconds: u32,
}

impl Span {
    pub fn of(second: u32) -> Self {
        Self { second, seconds: 1 }
    }

    pub fn end(self) -> u32 {
        self.second.saturating_add(self.seconds)
    }

    /// The span that this one is a part of, once a run with so many `series` has come to the second `now`.
    fn widened(mut self, now: u32, series: usize) -> Self {
        let kept = (VALUES_PER_WIDTH / series.max(1)).clamp(FEWEST_KEPT, MOST_KEPT) as u32;
        loop {
            let seconds = self.seconds.saturating_mul(FACTOR);
            let second = self.second - self.second % seconds;
            let wider = Self { second, seconds };
            if wider
                .end()
                .saturating_add(self.seconds.saturating_mul(kept))
                >= now
            {
                return self;
            }
            self = wider;
        }
    }
}

/// Sorts the spans of a run with so many `series` into those that it is to keep, each with its parts.
pub fn regroup(spans: &[Span], series: usize) -> Vec<(Span, Vec<Span>)> {
    let now = spans.iter().map(|span| span.end()).max().unwrap_or(0);
    let mut pairs = Vec::from_iter(spans.iter().map(|&one| (one.widened(now, series), one)));
    pairs.sort_by_key(|(wide, _)| (wide.second, std::cmp::Reverse(wide.seconds)));
    let mut groups: Vec<(Span, Vec<Span>)> = Vec::new();
    for (wide, part) in pairs {
        match groups.last_mut() {
            Some((last, parts)) if wide.second < last.end() => parts.push(part),
            _ => groups.push((wide, vec![part])),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{HistogramRecorder, Tags, Value, ValueKind, names};

    /// Adds ten minutes at a time, and a late report of the first second.
    fn after_a_day(series: usize) -> Vec<Span> {
        let mut spans = Vec::new();
        for start in (0..86_400).step_by(600) {
            spans.extend((start..start + 600).chain([0]).map(Span::of));
            spans = Vec::from_iter(regroup(&spans, series).into_iter().map(|group| group.0));
        }
        spans
    }

    #[test]
    fn a_day_has_few_intervals_without_a_gap_and_its_last_minute_is_whole() {
        for (series, most) in [(1, 3_100), (2_800, 320)] {
            let spans = after_a_day(series);
            assert!(spans.len() <= most, "{}", spans.len());
            assert!(spans.windows(2).all(|two| two[0].end() == two[1].second));
            assert_eq!(spans[0].second, 0);
            assert!(spans.iter().rev().take(60).all(|span| span.seconds == 1));
        }
    }

    /// The stored bytes of a step that makes 50 requests a second, with latencies from 1 ms to 10 s.
    fn bytes_of_a_step(seconds: u32) -> usize {
        let (count, mut times) = (50 * u64::from(seconds), HistogramRecorder::default());
        for number in 0..count {
            times.record(Duration::from_secs_f64(
                1e-3 * 1e4_f64.powf(number as f64 / count as f64),
            ));
        }
        let (times, mut series) = (times.take(), Metrics::default());
        let tags = Tags::from_iter([
            (names::SCENARIO, "a scenario"),
            (names::STEP, "GET /a/path/of/some/length"),
        ]);
        for (name, kind) in &names::ALL[..14] {
            let value = match kind {
                ValueKind::Trend => Value::Trend(times.clone()),
                ValueKind::Rate => Value::Rate {
                    hits: 1,
                    all: count,
                },
                _ => Value::Counter(count as f64 / 7.0),
            };
            series.add(name, &tags, value);
        }
        series.coarsen();
        serde_json::to_vec(&series).unwrap().len()
    }

    #[test]
    fn a_day_of_200_steps_is_stored_in_the_size_that_the_docs_state() {
        let spans = after_a_day(200 * 14);
        let widths = spans.chunk_by(|a, b| a.seconds == b.seconds);
        let bytes: usize = widths
            .map(|same| 200 * same.len() * bytes_of_a_step(same[0].seconds))
            .sum();
        assert!(bytes < 250_000_000, "{bytes}");
    }
}
