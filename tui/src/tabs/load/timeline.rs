//! What the dashboard holds of a load's seconds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use testrig_metrics::Metrics;
use testrig_metrics::timeline::{Interval, regroup};
use testrig_protocol::view::Point;

/// Intervals with more series or more seconds than these keep rougher latencies, so that a day of them fits in memory.
const MOST_FINE_SERIES: usize = 500;
const MOST_FINE_SECONDS: u32 = 4;

#[derive(Default)]
pub(super) struct Timeline {
    /// A few figures of all steps together, for every second.
    pub points: BTreeMap<u32, Point>,
    /// All series, by the first second of each interval. Old seconds share an interval.
    intervals: BTreeMap<u32, Arc<Interval>>,
    /// Counts the changes of the intervals.
    pub revision: u64,
}

impl Timeline {
    pub fn add_points(&mut self, points: &[Point]) {
        (self.points).extend(points.iter().map(|point| (point.second, point.clone())));
    }

    /// Each interval replaces those that it overlaps.
    pub fn add_intervals(&mut self, page: Vec<Interval>) {
        let series = page.iter().map(|one| one.series.len()).max().unwrap_or(0);
        for mut new in page {
            let old = self.within(new.span.second..new.span.end());
            // A part of an interval that has been merged here cannot replace it.
            if old.iter().any(|old| old.span.seconds > new.span.seconds) {
                continue;
            }
            old.iter()
                .for_each(|old| _ = self.intervals.remove(&old.span.second));
            if series > MOST_FINE_SERIES || new.span.seconds > MOST_FINE_SECONDS {
                new.series.roughen();
            }
            self.intervals.insert(new.span.second, Arc::new(new));
        }
        let spans = Vec::from_iter(self.intervals.values().map(|one| one.span));
        for (span, parts) in regroup(&spans, series)
            .into_iter()
            .filter(|(span, parts)| *parts != [*span])
        {
            let old = parts
                .iter()
                .filter_map(|part| self.intervals.remove(&part.second));
            let mut series = sum(&Vec::from_iter(old));
            if span.seconds > MOST_FINE_SECONDS {
                series.roughen();
            }
            self.intervals
                .insert(span.second, Arc::new(Interval { span, series }));
        }
        self.revision += 1;
    }

    /// The intervals that have any of these seconds.
    pub fn within(&self, seconds: Range<u32>) -> Vec<Arc<Interval>> {
        let before_the_end = self
            .intervals
            .range(..seconds.end)
            .rev()
            .map(|(_, one)| one);
        let own = before_the_end.take_while(|one| one.span.end() > seconds.start);
        let mut own = Vec::from_iter(own.cloned());
        own.reverse();
        own
    }

    pub fn has_series(&self) -> bool {
        !self.intervals.is_empty()
    }
}

pub(super) fn sum(intervals: &[Arc<Interval>]) -> Metrics {
    let mut sum = Metrics::default();
    intervals.iter().for_each(|one| sum.merge(&one.series));
    sum
}
