//! What the dashboard holds of a load's seconds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use testrig_metrics::Metrics;
use testrig_metrics::timeline::{Interval, regroup};

use super::points::Points;

/// Intervals with more series or more seconds than these keep rougher latencies, so that a day of them fits in memory.
const MOST_FINE_SERIES: usize = 500;
const MOST_FINE_SECONDS: u32 = 4;

#[derive(Default)]
pub(super) struct Timeline {
    /// A few figures of all steps together, for every second.
    pub points: Points,
    pub intervals: Intervals,
}

/// All series. Old seconds share an interval. A copy is cheap, so a task changes one beside the screen.
#[derive(Clone, Default)]
pub(super) struct Intervals {
    by_start: BTreeMap<u32, Arc<Interval>>,
    /// Counts the changes.
    pub revision: u64,
}

impl Intervals {
    /// Each interval replaces those that it overlaps.
    pub fn add(&mut self, page: Vec<Interval>) {
        let series = page.iter().map(|one| one.series.len()).max().unwrap_or(0);
        for mut new in page {
            let old = self.within(new.span.second..new.span.end());
            // A part of an interval that has been merged here cannot replace it.
            if old.iter().any(|old| old.span.seconds > new.span.seconds) {
                continue;
            }
            old.iter()
                .for_each(|old| _ = self.by_start.remove(&old.span.second));
            if series > MOST_FINE_SERIES || new.span.seconds > MOST_FINE_SECONDS {
                new.series.roughen();
            }
            // A clone has none of the spare room that reading has left in the histograms.
            self.by_start.insert(new.span.second, Arc::new(new.clone()));
        }
        let spans = Vec::from_iter(self.by_start.values().map(|one| one.span));
        for (span, parts) in regroup(&spans, series)
            .into_iter()
            .filter(|(span, parts)| *parts != [*span])
        {
            let old = parts
                .iter()
                .filter_map(|part| self.by_start.remove(&part.second));
            let mut series = sum(&Vec::from_iter(old));
            if span.seconds > MOST_FINE_SECONDS {
                series.roughen();
            }
            self.by_start
                .insert(span.second, Arc::new(Interval { span, series }));
        }
        self.revision += 1;
    }

    /// The intervals that have any of these seconds.
    pub fn within(&self, seconds: Range<u32>) -> Vec<Arc<Interval>> {
        let before_the_end = self.by_start.range(..seconds.end).rev().map(|(_, one)| one);
        let own = before_the_end.take_while(|one| one.span.end() > seconds.start);
        let mut own = Vec::from_iter(own.cloned());
        own.reverse();
        own
    }

    pub fn is_empty(&self) -> bool {
        self.by_start.is_empty()
    }
}

pub(super) fn sum(intervals: &[Arc<Interval>]) -> Metrics {
    let mut sum = Metrics::default();
    intervals.iter().for_each(|one| sum.merge(&one.series));
    sum
}
