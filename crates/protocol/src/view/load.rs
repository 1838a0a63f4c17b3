//! A load as people and their scripts see it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use testrig_plan::Unit;

use crate::histogram::Histogram;
use crate::measures::{Iterations, Sample};
use crate::tally::Tally;
use crate::{Verdict, units};

use super::{MonitorView, Usage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadView {
    /// The method and the URL, or what the journeys are.
    pub request: String,
    pub asked: Asked,
    pub seed: u64,
    /// So many seconds at its start are in no figure.
    pub warmup_seconds: u32,
    /// How long the load has lasted, with its warm-up.
    pub seconds: f64,
    /// How many of its seconds every connected agent has reported in full.
    pub whole_seconds: u32,
    /// All that ended, the failed ones too.
    pub requests: u64,
    /// How often a step passed or failed, if that is not once for each request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<u64>,
    pub failed: u64,
    pub rate: f64,
    /// From the end of the warm-up to that of the last request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer_seconds: Option<f64>,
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
    pub iterations: Iterations,
    pub time_ms: Timing,
    pub scenarios: Vec<ScenarioView>,
    pub steps: Vec<StepView>,
    pub samples: Vec<Sample>,
    pub monitors: Vec<MonitorView>,
    pub capacity: Option<Capacity>,
    /// Every second, with the warm-up. Only in `result.json`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Point>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioView {
    pub name: String,
    pub weight: u32,
    pub iterations: Iterations,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepView {
    pub scenario: String,
    pub name: String,
    pub requests: u64,
    /// How often a step passed or failed, if that is not once for each request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<u64>,
    pub failed: u64,
    pub rate: f64,
    pub latency_ms: Latency,
    pub time_ms: Timing,
    pub statuses: BTreeMap<u16, u64>,
    pub errors: Vec<ErrorCount>,
}

/// Where a request's time goes, on average, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// After its planned start.
    pub late: f64,
    pub connect: f64,
    pub tls: f64,
    pub waiting: f64,
    pub reading: f64,
}

impl Timing {
    pub fn named(&self) -> [(&'static str, f64); 5] {
        [
            ("connect", self.connect),
            ("TLS", self.tls),
            ("waiting", self.waiting),
            ("reading", self.reading),
            ("late start", self.late),
        ]
    }
}

impl From<&Tally> for Timing {
    fn from(tally: &Tally) -> Self {
        let mean =
            |nanos: u64| (nanos as f64 / tally.latency.len().max(1) as f64 / 1e3).round() / 1e3;
        let phases = tally.phases;
        Self {
            late: mean(phases.late),
            connect: mean(phases.connect),
            tls: mean(phases.tls),
            waiting: mean(phases.waiting),
            reading: mean(phases.reading),
        }
    }
}

/// A search for the highest rate at which the thresholds hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    /// Once it is confirmed.
    pub rate: Option<f64>,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Iterations a second.
    pub rate: f64,
    pub verdict: Verdict,
    /// Why it did not pass.
    pub reason: Option<String>,
    pub requests: u64,
    /// How often a step passed or failed, if that is not once for each request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<u64>,
    pub failed: u64,
    pub dropped: u64,
    pub latency_ms: Latency,
}

impl LoadView {
    /// What a share of failures is taken of.
    pub fn outcomes(&self) -> u64 {
        self.outcomes.unwrap_or(self.requests)
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        let part = match (self.asked.seconds, self.asked.iterations) {
            (Some(seconds), _) => self.seconds / seconds,
            (_, Some(all)) => self.iterations.ended() as f64 / all as f64,
            _ => 0.0,
        };
        part.min(1.0)
    }

    /// Such as `12s of 2m` or `1,200 of 5,000 requests`.
    pub fn progress_in_words(&self) -> String {
        let (so_far, extent) = (units::seconds(self.seconds), self.asked.extent());
        let warming = self.seconds > 0.0 && self.seconds < self.warmup_seconds.into();
        let words = match (&self.capacity, self.asked.seconds) {
            (
                Some(Capacity {
                    rate: Some(rate), ..
                }),
                _,
            ) => return format!("capacity {}", units::exact_rate(*rate)),
            (Some(search), _) => format!(
                "{so_far}, {} done",
                units::counted(search.trials.len() as u64, "trial")
            ),
            (_, Some(_)) => format!("{so_far} of {extent}"),
            _ => format!("{} of {extent}", units::count(self.iterations.ended())),
        };
        words + if warming { ", warming up" } else { "" }
    }

    /// A step's name, with its scenario's if there are several.
    pub fn label(&self, scenario: &str, step: &str) -> String {
        match self.scenarios.len() > 1 && scenario != step {
            true => format!("{scenario}/{step}"),
            false => step.to_owned(),
        }
    }
}

/// What the load asks for. Of stages, it is the peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Asked {
    /// At a rate, the most that there may be.
    pub users: u32,
    /// Iterations a second.
    pub rate: Option<f64>,
    /// The users or the rate just now.
    pub now: f64,
    /// Whether that changes over the run.
    pub varies: bool,
    pub seconds: Option<f64>,
    pub iterations: Option<u64>,
    /// The same, if an iteration is one request.
    pub requests: Option<u64>,
}

impl Asked {
    /// Such as `50 users` or `up to 200/s`.
    pub fn level(&self) -> String {
        if (self.seconds, self.iterations) == (None, None) {
            return "a search for capacity".to_owned();
        }
        let level = self
            .rate
            .map_or(units::counted(self.users, "user"), units::exact_rate);
        format!("{}{level}", if self.varies { "up to " } else { "" })
    }

    fn extent(&self) -> String {
        match (self.seconds, self.requests, self.iterations) {
            (Some(seconds), ..) => units::seconds(seconds),
            (_, Some(requests), _) => units::counted(requests, "request"),
            (.., all) => units::counted(all.unwrap_or_default(), "iteration"),
        }
    }
}

impl fmt::Display for Asked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.seconds, self.iterations) {
            (None, None) => f.write_str(&self.level()),
            _ => write!(f, "{} for {}", self.level(), self.extent()),
        }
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub second: u32,
    pub requests: u64,
    pub failed: u64,
    /// On average.
    pub users: f64,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub monitors: Vec<Usage>,
    /// The machines of the first few agents that make the load.
    #[serde(default)]
    pub agents: Vec<Usage>,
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
            monitors: Vec::new(),
            agents: Vec::new(),
        }
    }
}
