//! One series: its tags, its value, and the statistics of that.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::distribution::finite;
use crate::{Distribution, Histogram, Metrics};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tags(BTreeMap<String, String>);

impl Tags {
    pub fn with(mut self, tag: &str, value: impl Into<String>) -> Self {
        self.0.insert(tag.to_owned(), value.into());
        self
    }

    pub fn get(&self, tag: &str) -> Option<&str> {
        self.0.get(tag).map(String::as_str)
    }

    /// These tags, in which all but the `kept` ones have the value `other`.
    pub fn given_up(&self, kept: &[&str]) -> Self {
        let pair = |(tag, value)| match kept.contains(&tag) {
            true => (tag, value),
            false => (tag, Metrics::OTHER),
        };
        self.iter().map(pair).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(tag, value)| (&**tag, &**value))
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Tags {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        (pairs.into_iter()).fold(Self::default(), |tags, (tag, value)| tags.with(tag, value))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueKind {
    Counter,
    Rate,
    Trend,
    Gauge,
    Distribution,
}

/// A number that is set again and again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub latest: f64,
    /// How many seconds into the run it was last set.
    pub at: f64,
    pub min: f64,
    pub max: f64,
}

impl Gauge {
    pub fn new(latest: f64, at: f64) -> Self {
        Self {
            latest,
            at,
            min: latest,
            max: latest,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        if other.at >= self.at {
            (self.latest, self.at) = (other.latest, other.at);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Counter(f64),
    /// A share: `hits` of `all` samples were true.
    Rate {
        hits: u64,
        all: u64,
    },
    Trend(Histogram),
    Gauge(Gauge),
    Distribution(Distribution),
}

/// A number that sums a value up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// A trend's percentile from 0 to 100, in milliseconds.
    Percentile(f64),
    /// A trend's mean, in milliseconds.
    Mean,
    /// A rate's hits, as a percentage of its samples.
    Share,
    Count,
    PerSecond,
}

impl Statistic {
    pub fn fits(self, kind: ValueKind) -> bool {
        match self {
            Self::Percentile(_) | Self::Mean => kind == ValueKind::Trend,
            Self::Share => kind == ValueKind::Rate,
            Self::Count | Self::PerSecond => true,
        }
    }
}

impl Value {
    /// A series keeps the kind of its first value, and ignores a value of another.
    pub fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Counter(sum), Self::Counter(more)) => *sum = finite(*sum + more),
            (Self::Rate { hits, all }, &Self::Rate { hits: new, all: of }) => {
                (*hits, *all) = (hits.saturating_add(new), all.saturating_add(of));
            }
            (Self::Trend(sum), Self::Trend(more)) => sum.merge(more),
            (Self::Gauge(gauge), Self::Gauge(other)) => gauge.merge(other),
            (Self::Distribution(sum), Self::Distribution(more)) => sum.merge(more),
            _ => {}
        }
    }

    /// A counter's sum, a rate's hits, a gauge's latest value, or the number of samples.
    pub fn count(&self) -> f64 {
        match self {
            Self::Counter(sum) => *sum,
            Self::Rate { hits, .. } => *hits as f64,
            Self::Trend(histogram) => histogram.len() as f64,
            Self::Gauge(gauge) => gauge.latest,
            Self::Distribution(all) => all.len() as f64,
        }
    }

    /// `time` is how long the value was measured. The answer is `None` without the samples for it.
    pub fn statistic(&self, statistic: Statistic, time: Duration) -> Option<f64> {
        match (statistic, self) {
            (Statistic::Percentile(percent), Self::Trend(times)) => times.percentile(percent),
            (Statistic::Mean, Self::Trend(times)) => times.mean(),
            (Statistic::Percentile(percent), Self::Distribution(all)) => all.percentile(percent),
            (Statistic::Mean, Self::Distribution(all)) => all.mean(),
            (Statistic::Share, &Self::Rate { hits, all }) if all > 0 => {
                Some(100.0 * hits as f64 / all as f64)
            }
            (Statistic::Count, _) => Some(self.count()),
            (Statistic::PerSecond, _) if time.is_zero() => Some(0.0),
            (Statistic::PerSecond, _) => Some(self.count() / time.as_secs_f64()),
            _ => None,
        }
    }
}
