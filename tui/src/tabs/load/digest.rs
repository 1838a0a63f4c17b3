//! All that is computed from a load's series. That can take long, so it is done beside the screen.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use testrig_metrics::timeline::{Interval, Span};

use super::subject::{AllFigures, Subject, figures_in};
use super::timeline::sum;

/// Bands of latency grow tenfold in this many steps, from a microsecond.
const BANDS_PER_DECADE: f64 = 24.0;
/// What is usual is taken from about this many intervals outside the window, and from a few at the start.
const USUAL_SAMPLES: usize = 15;

pub(super) fn band_of(ms: f64) -> u8 {
    ((ms * 1e3).max(1.0).log10() * BANDS_PER_DECADE) as u8
}

/// The latency in milliseconds at which a band starts. A fraction is a place within the band.
pub(super) fn start_of(band: f64) -> f64 {
    10_f64.powf(band / BANDS_PER_DECADE) / 1e3
}

/// What the charts show of one second, or of several.
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub span: Span,
    pub rate: f64,
    pub failed: f64,
    pub failed_percent: Option<f64>,
    pub users: Option<f64>,
    /// The p50, the p95 and the p99.
    pub latency: [Option<f64>; 3],
}

pub(super) fn failed_percent(failed: f64, requests: f64) -> Option<f64> {
    (requests > 0.0).then(|| (100.0 * failed / requests).min(100.0))
}

/// A subject in one interval.
#[derive(Clone)]
pub(super) struct Reading {
    source: Arc<Interval>,
    pub level: Level,
    /// Each band of latency that has samples, and their number.
    pub bands: Arc<[(u8, u64)]>,
}

impl Reading {
    fn new(subject: &Subject, source: &Arc<Interval>) -> Self {
        let (span, series) = (source.span, subject.select(&source.series));
        let [count, failed, times] = subject.series_names();
        let (times, mut bands) = (series.trend(times), BTreeMap::new());
        for (ms, count) in times.buckets() {
            *bands.entry(band_of(ms)).or_default() += count;
        }
        let per_second = |sum: f64| sum / f64::from(span.seconds.max(1));
        let users = series.value(testrig_metrics::names::USER_SECONDS);
        Self {
            source: source.clone(),
            level: Level {
                span,
                rate: per_second(series.sum(count)),
                failed: per_second(series.sum(failed)),
                failed_percent: failed_percent(series.sum(failed), series.sum(count)),
                users: users.map(|time| per_second(time.count())),
                latency: [50.0, 95.0, 99.0].map(|percent| times.percentile(percent)),
            },
            bands: bands.into_iter().collect(),
        }
    }
}

/// What a digest is to have. The screen asks for another whenever this changes.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Query {
    /// The revisions of the run's timeline and of its baseline's.
    pub revisions: [u64; 2],
    pub subject: Subject,
    /// The seconds that figures are wanted of, if the run's view does not have them.
    pub window: Option<Range<u32>>,
}

#[derive(Default)]
pub(super) struct Digest {
    pub query: Query,
    /// The subject in each interval, of the run and of its baseline.
    pub readings: [Vec<Reading>; 2],
    pub window: Option<Window>,
}

pub(super) struct Window {
    /// The seconds that the figures are of. In the old part of a run, they are more than were asked for.
    pub seconds: Range<u32>,
    /// The figures of the run and of its baseline.
    pub figures: [AllFigures; 2],
    /// Each subject's p95 in the rest of the run.
    pub usual: BTreeMap<Subject, f64>,
}

impl Digest {
    /// `intervals` are those of the run and of its baseline. What has not changed since `old` is kept.
    pub fn new(query: Query, intervals: [Vec<Arc<Interval>>; 2], old: &Self) -> Self {
        let readings = [0, 1].map(|run| {
            let known = &old.readings[run];
            let reading = |source: &Arc<Interval>| {
                let place = known.binary_search_by_key(&source.span, |one| one.level.span);
                let known = place.ok().map(|place| &known[place]);
                let is_same = |one: &&Reading| {
                    old.query.subject == query.subject && Arc::ptr_eq(&one.source, source)
                };
                (known.filter(is_same).cloned())
                    .unwrap_or_else(|| Reading::new(&query.subject, source))
            };
            intervals[run].iter().map(reading).collect()
        });
        let window = (query.window.clone()).map(|seconds| Window::new(seconds, &intervals));
        Self {
            query,
            readings,
            window,
        }
    }
}

impl Window {
    fn new(asked: Range<u32>, intervals: &[Vec<Arc<Interval>>; 2]) -> Self {
        let [own, baseline] = intervals.each_ref().map(|all| {
            let first = all.partition_point(|one| one.span.end() <= asked.start);
            let end = all
                .partition_point(|one| one.span.second < asked.end)
                .max(first);
            let starts = all[first..end].iter().map(|one| one.span.second);
            let ends = all[first..end].iter().map(|one| one.span.end());
            let seconds = starts.fold(asked.start, u32::min)..ends.fold(asked.end, u32::max);
            let figures = figures_in(&sum(&all[first..end]), seconds.end - seconds.start);
            (seconds, figures, [&all[..first], &all[end..]].concat())
        });
        let (seconds, figures, rest) = own;
        let mut samples: BTreeMap<Subject, Vec<f64>> = BTreeMap::new();
        let stride = rest.len().div_ceil(USUAL_SAMPLES).max(1);
        let is_sampled = |at: usize| at.is_multiple_of(stride) || at.is_power_of_two();
        for (_, one) in rest.iter().enumerate().filter(|&(at, _)| is_sampled(at)) {
            for (subject, figures) in figures_in(&one.series, one.span.seconds) {
                samples
                    .entry(subject)
                    .or_default()
                    .extend(figures.latency.p95);
            }
        }
        let usual = |(subject, all): (Subject, Vec<f64>)| Some((subject, usual(&all)?));
        Self {
            seconds,
            figures: [figures, baseline.1],
            usual: samples.into_iter().filter_map(usual).collect(),
        }
    }
}

/// The median of samples in the order of their times. If three in a row are far below that, the run
/// has been slow for most of its time, and those are what is usual.
fn usual(samples: &[f64]) -> Option<f64> {
    let median = |some: &[f64]| {
        let mut sorted = some.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted.get(sorted.len().saturating_sub(1) / 2).copied()
    };
    let (all, calmest) = (
        median(samples)?,
        samples.windows(3).filter_map(median).reduce(f64::min),
    );
    Some(
        calmest
            .filter(|calmest| 2.0 * calmest <= all)
            .unwrap_or(all),
    )
}
