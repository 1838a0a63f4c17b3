//! A load's series and their timelines, as people and their scripts see them.

use serde::{Deserialize, Serialize};
use testrig_metrics::timeline::Span;
use testrig_metrics::{Histogram, Selection, Tags, Value, names};

/// The bands of a latency histogram grow tenfold in this many steps.
const BANDS_PER_DECADE: f64 = 8.0;

/// Latencies in milliseconds. All are `None` while there is no sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub min: Option<f64>,
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

impl Latency {
    pub fn named(&self) -> [(&'static str, Option<f64>); 7] {
        [
            ("min", self.min),
            ("mean", self.mean),
            ("p50", self.p50),
            ("p90", self.p90),
            ("p95", self.p95),
            ("p99", self.p99),
            ("max", self.max),
        ]
    }
}

impl From<&Histogram> for Latency {
    fn from(histogram: &Histogram) -> Self {
        let [min, p50, p90, p95, p99, max] =
            histogram.percentiles([0.0, 50.0, 90.0, 95.0, 99.0, 100.0]);
        Self {
            min,
            mean: histogram.mean(),
            p50,
            p90,
            p95,
            p99,
            max,
        }
    }
}

/// The total of one series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeriesView {
    pub name: String,
    pub tags: Tags,
    /// A counter's sum, a rate's hits, a gauge's latest value, or the number of a trend's samples.
    pub count: f64,
    /// The samples of a rate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub of: Option<u64>,
    /// The times of a trend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ms: Option<Latency>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<IntervalView>,
}

impl SeriesView {
    pub fn new((name, tags, value): (&str, &Tags, &Value)) -> Self {
        let (of, ms) = match value {
            Value::Counter(_) | Value::Gauge(_) | Value::Distribution(_) => (None, None),
            Value::Rate { all, .. } => (Some(*all), None),
            Value::Trend(times) => (None, Some(times.into())),
        };
        Self {
            name: name.to_owned(),
            tags: tags.clone(),
            count: value.count(),
            of,
            ms,
            timeline: Vec::new(),
        }
    }

    pub fn all(series: &Selection<'_>) -> Vec<Self> {
        series.iter().map(Self::new).collect()
    }

    /// The name, as a threshold has it.
    pub fn label(&self) -> String {
        let code = self
            .tags
            .get(names::CODE)
            .map(|code| format!("{{code={code}}}"));
        format!("{}{}", self.name, code.unwrap_or_default())
    }
}

/// One interval of a step, a scenario or a transaction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IntervalView {
    #[serde(flatten)]
    pub span: Span,
    /// The requests of a step or a scenario, or how often a transaction ended.
    pub count: u64,
    pub failed: u64,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    /// The users of a scenario, on average.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub users: Option<f64>,
}

impl IntervalView {
    pub fn of_requests(span: Span, series: &Selection<'_>) -> Self {
        let users = series.value(names::USER_SECONDS).map(|time| time.count());
        Self {
            count: series.count(names::REQUESTS),
            users: users.map(|time| (1e3 * time / f64::from(span.seconds)).round() / 1e3),
            ..Self::new(span, series, [names::LATENCY, names::FAILED])
        }
    }

    pub fn of_series(span: Span, series: &Selection<'_>, name: &str) -> Self {
        Self {
            count: series.sum(name).round() as u64,
            ..Self::new(span, series, [name, ""])
        }
    }

    pub fn of_transactions(span: Span, series: &Selection<'_>) -> Self {
        Self::new(
            span,
            series,
            [names::TRANSACTION_TIME, names::TRANSACTION_FAILED],
        )
    }

    fn new(span: Span, series: &Selection<'_>, [times, failures]: [&str; 2]) -> Self {
        let times = series.trend(times);
        let [p50, p95, p99] = times.percentiles([50.0, 95.0, 99.0]);
        Self {
            span,
            count: times.len(),
            failed: series.count(failures),
            p50,
            p95,
            p99,
            users: None,
        }
    }
}

/// The latencies of all steps in one interval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistogramView {
    #[serde(flatten)]
    pub span: Span,
    /// The upper end of each band that has requests, in milliseconds, and their number.
    pub bands: Vec<(f64, u64)>,
}

impl HistogramView {
    pub fn new(span: Span, latencies: &Histogram) -> Self {
        let mut bands: Vec<(f64, u64)> = Vec::new();
        for (ms, count) in latencies.buckets() {
            let band = (ms.max(1e-3).log10() * BANDS_PER_DECADE).ceil();
            let end = (10_f64.powf(band / BANDS_PER_DECADE) * 1e6).round() / 1e6;
            match bands.last_mut().filter(|last| last.0 == end) {
                Some(last) => last.1 += count,
                None => bands.push((end, count)),
            }
        }
        Self { span, bands }
    }
}
