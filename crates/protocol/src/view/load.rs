//! A load as people and their scripts see it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use testrig_plan::Unit;

use crate::histogram::Histogram;
use crate::tally::Tally;
use crate::units;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadView {
    /// The method and the URL.
    pub request: String,
    pub asked: Asked,
    /// How long the load has lasted.
    pub seconds: f64,
    /// How many of its seconds every connected agent has reported in full.
    pub whole_seconds: u32,
    /// All that ended, the failed ones too.
    pub requests: u64,
    pub failed: u64,
    pub rate: f64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Those that were sent a second time, because a kept connection closed without an answer.
    pub retried: u64,
    /// False if an agent was lost with requests that it had not reported.
    pub exact: bool,
    /// How much of what was asked was not made, because agents were missing.
    pub missed_percent: f64,
    pub latency_ms: Latency,
    pub thresholds: Vec<ThresholdView>,
    pub statuses: BTreeMap<u16, u64>,
    /// The commonest first.
    pub errors: Vec<ErrorCount>,
}

impl LoadView {
    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        let part = match (self.asked.seconds, self.asked.requests) {
            (Some(seconds), _) => self.seconds / seconds,
            (_, Some(requests)) => self.requests as f64 / requests as f64,
            _ => 0.0,
        };
        part.min(1.0)
    }

    /// Such as `12s of 2m` or `1,200 of 5,000 requests`.
    pub fn progress_in_words(&self) -> String {
        match (self.asked.seconds, self.asked.requests) {
            (Some(all), _) => format!(
                "{} of {}",
                units::seconds(self.seconds),
                units::seconds(all)
            ),
            (_, all) => {
                let all = units::counted(all.unwrap_or_default(), "request");
                format!("{} of {all}", units::count(self.requests))
            }
        }
    }
}

/// What the plan asks for: users, and one of the other two.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub users: u32,
    pub seconds: Option<f64>,
    pub requests: Option<u64>,
}

impl fmt::Display for Asked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extent = match self.seconds {
            Some(seconds) => units::seconds(seconds),
            None => units::counted(self.requests.unwrap_or_default(), "request"),
        };
        write!(f, "{} for {extent}", units::counted(self.users, "user"))
    }
}

/// In milliseconds. All are `None` while there is no request.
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
        Self {
            min: histogram.percentile(0.0),
            mean: histogram.mean(),
            p50: histogram.percentile(50.0),
            p90: histogram.percentile(90.0),
            p95: histogram.percentile(95.0),
            p99: histogram.percentile(99.0),
            max: histogram.percentile(100.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThresholdView {
    pub expression: String,
    /// `None` while there is no request, which does not pass.
    pub value: Option<f64>,
    pub unit: Unit,
    pub passed: bool,
}

impl ThresholdView {
    pub fn mark(&self) -> char {
        if self.passed { '✓' } else { '✗' }
    }

    pub fn value_in_words(&self) -> String {
        match (self.value, self.unit) {
            (None, _) => "no samples".to_owned(),
            (ms, Unit::Ms) => units::latency(ms),
            (Some(percent), Unit::Percent) => units::percent(percent),
            (Some(rate), Unit::PerSecond) => units::rate(rate),
            (Some(count), Unit::Count) => units::count(count as u64),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorCount {
    pub cause: String,
    pub count: u64,
}

/// One second of a load, for a chart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub second: u32,
    pub requests: u64,
    pub failed: u64,
    /// On average.
    pub users: f64,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
}

impl Point {
    pub fn new(second: u32, tally: &Tally) -> Self {
        Self {
            second,
            requests: tally.requests(),
            failed: tally.failed(),
            users: tally.user_time.as_secs_f64(),
            p50: tally.latency.percentile(50.0),
            p95: tally.latency.percentile(95.0),
            p99: tally.latency.percentile(99.0),
        }
    }
}
