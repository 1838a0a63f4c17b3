//! The figures of streams and sockets, as a summary or a screen shows them.

use testrig_metrics::names;

use super::{LoadView, SeriesView};
use crate::units;

impl LoadView {
    /// The count of a series, for each second that is measured.
    pub fn rate_of(&self, series: &SeriesView) -> f64 {
        series.count / (self.seconds - f64::from(self.warmup_seconds)).max(1e-3)
    }

    /// The name, count, rate, p50, p95, p99 and maximum of a series of streams, as a table shows them.
    pub fn row_of(&self, series: &SeriesView) -> [String; 7] {
        let rate = self.rate_of(series);
        let [count, rate] = match &*series.name {
            names::OPEN_SOCKETS => [format!("mean {}", units::short(rate)), String::new()],
            _ => [units::count(series.count as u64), units::rate(rate)],
        };
        let times = (series.ms).map(|ms| [ms.p50, ms.p95, ms.p99, ms.max].map(units::latency));
        let [p50, p95, p99, max] = times.unwrap_or_default();
        [series.label(), count, rate, p50, p95, p99, max]
    }

    /// The series that says most about a load whose streams last about as long as it does.
    /// Such a load has nearly nothing to show for its requests.
    pub fn series_of_long_streams(&self) -> Option<&'static str> {
        let are_long = (self.latency_ms.p50).is_none_or(|ms| ms / 1e3 > self.seconds / 2.0);
        let has = |name: &&str| self.streams.iter().any(|one| one.name == *name);
        let found = [names::EVENT_GAP, names::OPEN_SOCKETS]
            .into_iter()
            .find(has);
        found.filter(|_| are_long && self.failed == 0)
    }

    /// What its streams have brought, each as a figure and its name. It is empty if each request has one answer.
    pub fn stream_figures(&self) -> Vec<(String, &'static str)> {
        let named = |name| self.streams.iter().find(|one| one.name == name);
        let count = |name| Some(units::count(named(name)?.count as u64));
        let first = named(names::FIRST_EVENT).and_then(|one| one.ms);
        let is_listening = first.is_some() || self.script.is_some() || self.requests == 0;
        let figures = [
            (count(names::EVENTS), "events"),
            (
                count(names::MESSAGES_RECEIVED).filter(|_| is_listening),
                "messages",
            ),
            (first.map(|ms| units::latency(ms.p95)), "first event p95"),
            (count(names::CONNECTING), "sockets opened"),
        ];
        (figures
            .into_iter()
            .filter_map(|(value, name)| Some((value?, name))))
        .collect()
    }
}
