//! One series: its tags, its value, and the statistics of that.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Histogram;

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

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(tag, value)| (&**tag, &**value))
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Tags {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        (pairs.into_iter()).fold(Self::default(), |tags, (tag, value)| tags.with(tag, value))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Counter,
    Rate,
    Trend,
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
            (Self::Counter(sum), Self::Counter(more)) => *sum += more,
            (Self::Rate { hits, all }, &Self::Rate { hits: new, all: of }) => {
                (*hits, *all) = (hits.saturating_add(new), all.saturating_add(of));
            }
            (Self::Trend(sum), Self::Trend(more)) => sum.merge(more),
            _ => {}
        }
    }

    /// A counter's sum, a rate's hits, or the number of a trend's samples.
    pub fn count(&self) -> f64 {
        match self {
            Self::Counter(sum) => *sum,
            Self::Rate { hits, .. } => *hits as f64,
            Self::Trend(histogram) => histogram.len() as f64,
        }
    }

    /// `time` is how long the value was measured. The answer is `None` without the samples for it.
    pub fn statistic(&self, statistic: Statistic, time: Duration) -> Option<f64> {
        match (statistic, self) {
            (Statistic::Percentile(percent), Self::Trend(times)) => times.percentile(percent),
            (Statistic::Mean, Self::Trend(times)) => times.mean(),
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
