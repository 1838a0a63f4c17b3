//! Thresholds with `for`, which judge the worst window of a run.
//!
//! A window slides by a slice, which is a second or, in a long window, about a sixtieth of it. Only the
//! slices of windows that are still to be judged are kept.

use std::ops::Range;
use std::time::Duration;

use testrig_metrics::{Selection, Statistic, Value};
use testrig_plan::{Figure, Threshold};
use testrig_protocol::load_record::Windows;

const SLICES_IN_A_LONG_WINDOW: u32 = 60;

pub(super) struct WindowJudge {
    threshold: Threshold,
    figure: Figure,
    /// The seconds in a slice, and the slices in a window.
    slice: u32,
    slices: u32,
    /// The whole seconds of the run that are judged.
    time: Range<u32>,
}

impl WindowJudge {
    pub fn new(threshold: &Threshold, figure: Figure, length: u32, time: Range<Duration>) -> Self {
        let mut sizes = (1..=length / SLICES_IN_A_LONG_WINDOW).rev();
        let slice = sizes.find(|&size| length.is_multiple_of(size)).unwrap_or(1);
        let time = time.start.as_secs_f64().ceil() as u32..time.end.as_secs_f64() as u32;
        Self {
            threshold: threshold.clone(),
            figure,
            slice,
            slices: length / slice,
            time,
        }
    }

    fn slice_of(&self, second: u32) -> u32 {
        second.saturating_sub(self.time.start) / self.slice
    }

    /// `series` are those of one second, within the threshold's scope.
    pub fn add(&self, windows: &mut Windows, second: u32, series: &Selection<'_>) {
        if let Some(value) = self.figure.value_in(series) {
            // A report that comes after its windows were judged counts in the next.
            let slice = windows
                .slices
                .entry(self.slice_of(second).max(windows.next));
            slice
                .and_modify(|sum| sum.merge(&value))
                .or_insert_with(|| value.into_owned());
        }
    }

    /// Judges the windows that end by the second `now`, but for the last, which late requests may still join.
    pub fn judge_until(&self, windows: &mut Windows, now: u32) {
        let whole = self
            .slice_of(now)
            .min(self.slice_of(self.time.end).saturating_sub(1));
        while windows.next + self.slices <= whole {
            self.judge(windows, windows.next + self.slices);
            windows.slices.remove(&windows.next);
            windows.next += 1;
        }
    }

    /// Judges all windows of a run that has ended after so many seconds. If it was shorter than a window, it has none.
    pub fn judge_to_the_end(mut self, windows: &mut Windows, seconds: u32) {
        self.time.end = self.time.end.min(seconds);
        self.judge_until(windows, seconds);
        let (end, is_rate) = (
            windows.next + self.slices,
            self.figure.statistic == Statistic::PerSecond,
        );
        if end <= self.slice_of(self.time.end) {
            self.judge(windows, if is_rate { end } else { u32::MAX });
        }
    }

    /// Judges the slices from the next window's first up to `end`.
    fn judge(&self, windows: &mut Windows, end: u32) {
        let mut values = windows
            .slices
            .range(windows.next..end)
            .map(|(_, value)| value);
        let mut sum = values.next().cloned().unwrap_or(Value::Counter(0.0));
        values.for_each(|value| sum.merge(value));
        let length = Duration::from_secs((self.slice * self.slices).into());
        if let Some(value) = sum.statistic(self.figure.statistic, length)
            && windows
                .worst
                .is_none_or(|(worst, _)| self.threshold.is_worse(value, worst))
        {
            windows.worst = Some((value, self.time.start + windows.next * self.slice));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use testrig_metrics::{Metrics, Tags, names};

    use super::*;

    /// `counts` has one entry for each second, and may go on after the run's `seconds`.
    fn worst(text: &str, seconds: u32, counts: &[u64]) -> Option<(f64, u32)> {
        let (threshold, mut windows) = (text.parse::<Threshold>().unwrap(), Windows::default());
        let (figure, time) = (
            threshold.figure().clone(),
            Duration::ZERO..Duration::from_secs(seconds.into()),
        );
        let judge = WindowJudge::new(&threshold, figure, threshold.window().unwrap(), time);
        for (second, &count) in (0..).zip(counts) {
            let mut series = Metrics::default();
            for name in [names::FAILED, names::REQUESTS_IN_TIME]
                .into_iter()
                .filter(|_| count > 0)
            {
                series.add(name, &Tags::default(), Value::Counter(count as f64));
            }
            judge.add(&mut windows, second, &series.all());
            judge.judge_until(&mut windows, second + 1);
            assert!(windows.slices.len() <= 62);
        }
        judge.judge_to_the_end(&mut windows, seconds);
        windows.worst
    }

    #[test]
    fn a_window_without_a_request_has_a_rate_of_nothing() {
        assert_eq!(
            worst("rate > 1 for 2s", 6, &[9, 9, 0, 0, 9, 9]),
            Some((0.0, 2))
        );
    }

    #[test]
    fn a_request_that_ends_after_the_time_counts_in_the_last_window_and_in_no_rate() {
        assert_eq!(
            worst("failed < 1 for 2s", 4, &[0, 0, 0, 0, 0, 7]),
            Some((7.0, 2))
        );
        assert_eq!(
            worst("rate < 9 for 2s", 4, &[2, 2, 2, 2, 90]),
            Some((2.0, 0))
        );
    }

    #[test]
    fn a_long_window_slides_by_a_sixtieth() {
        let counts =
            Vec::from_iter((0..1200).map(|second| u64::from((303..903).contains(&second))));
        assert_eq!(
            worst("failed < 1 for 10m", 1200, &counts),
            Some((597.0, 300))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_worst_of_all_windows_is_found(counts in vec(0..9_u64, 1..40), length in 1..12_usize) {
            let found = worst(&format!("failed < 1 for {length}s"), counts.len() as u32, &counts);
            let most = counts.windows(length).map(|window| window.iter().sum::<u64>()).max();
            prop_assert_eq!(found.map(|(count, _)| count as u64), most);
        }
    }
}
