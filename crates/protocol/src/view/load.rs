//! A load as people and their scripts see it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use testrig_metrics::timeline::Interval;
use testrig_metrics::{Selection, names};
use testrig_plan::{Unit, number_namesakes};

use super::monitor::{MonitorView, Usage};
use super::script::ScriptView;
use super::series::{HistogramView, IntervalView, Latency, SeriesView};
use crate::measures::Sample;
use crate::{Verdict, units};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadView {
    /// The method and the URL, or what the journeys are.
    pub request: String,
    pub asked: Asked,
    pub seed: u64,
    /// The seconds at the load's start that are in no figure.
    pub warmup_seconds: u32,
    /// The seconds at which a stage after the first begins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<f64>,
    /// How long the load has lasted, with its warm-up.
    pub seconds: f64,
    /// How many of the load's seconds every connected agent has reported in full.
    pub whole_seconds: u32,
    /// All requests that ended, the failed ones too.
    pub requests: u64,
    /// How often a step passed or failed, if that is not once for each request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<u64>,
    pub failed: u64,
    /// Requests a second.
    pub rate: f64,
    /// Requests in the latest whole second. Only a snapshot that lists no agents has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_rate: Option<f64>,
    /// The seconds from the end of the warm-up to that of the last request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer_seconds: Option<f64>,
    /// The bytes of HTTP that were sent, without TLS.
    pub bytes_sent: u64,
    /// The bytes of HTTP that were received, without TLS.
    pub bytes_received: u64,
    /// The requests that were sent a second time, because a kept connection closed without an answer.
    pub retried: u64,
    /// False if an agent was lost with requests that it had not reported.
    pub exact: bool,
    /// How much of what was asked was not made, because agents were missing.
    pub missed_percent: f64,
    pub latency_ms: Latency,
    pub first_byte_ms: Latency,
    /// The thresholds, and then the limits that did not hold for a step or a scenario.
    pub thresholds: Vec<ThresholdView>,
    /// The count for each status.
    pub statuses: BTreeMap<u16, u64>,
    /// The causes of failures, the commonest first.
    pub errors: Vec<ErrorCount>,
    pub iterations: Iterations,
    pub time_ms: Timing,
    pub scenarios: Vec<ScenarioView>,
    pub steps: Vec<StepView>,
    pub transactions: Vec<TransactionView>,
    /// The total of every series. Only a result has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub series: Vec<SeriesView>,
    /// The series of streams and sockets, each summed over all steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<SeriesView>,
    /// One failure of each kind.
    pub samples: Vec<Sample>,
    /// The machines and programs under test.
    pub monitors: Vec<MonitorView>,
    /// The result of `--find-capacity`.
    pub capacity: Option<Capacity>,
    /// The metrics, checks and console of a k6 script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<Box<ScriptView>>,
    /// Every second, with the warm-up. Only `result.json` has timelines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Point>,
    /// A histogram of latencies for each interval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub latency_timeline: Vec<HistogramView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioView {
    pub name: String,
    pub weight: u32,
    /// What the scenario's schedule asks for, if that is its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<Asked>,
    pub iterations: Iterations,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<IntervalView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransactionView {
    pub scenario: String,
    pub name: String,
    /// How often the transaction passed or failed.
    pub count: u64,
    pub failed: u64,
    pub rate: f64,
    pub time_ms: Latency,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<IntervalView>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Iterations {
    pub passed: u64,
    pub failed: u64,
    /// An iteration is interrupted if its user left, or the load ended, in the middle of it.
    pub interrupted: u64,
    /// An iteration is dropped if it was due, and could not start.
    pub dropped: u64,
}

impl Iterations {
    pub fn of(series: &Selection<'_>) -> Self {
        let results = series.by_tag(names::ITERATIONS, names::RESULT);
        let [passed, failed, interrupted] =
            names::RESULTS.map(|one| *results.get(one).unwrap_or(&0));
        Self {
            passed,
            failed,
            interrupted,
            dropped: series.count(names::DROPPED),
        }
    }

    /// The iterations that ran to their end, or to a failed step.
    pub fn ended(&self) -> u64 {
        self.passed + self.failed
    }

    pub fn due(&self) -> u64 {
        self.ended() + self.interrupted + self.dropped
    }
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
    #[serde(default)]
    pub first_byte_ms: Latency,
    pub time_ms: Timing,
    pub statuses: BTreeMap<u16, u64>,
    pub errors: Vec<ErrorCount>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<IntervalView>,
}

/// Where a request's time goes, on average, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// How long after its planned start a request began.
    pub late: f64,
    pub connect: f64,
    pub tls: f64,
    pub waiting: f64,
    pub reading: f64,
}

impl Timing {
    pub fn of(series: &Selection<'_>) -> Self {
        let count = series.sum(names::LATENCY).max(1.0);
        let [late, connect, tls, waiting, reading] =
            names::PHASES.map(|phase| (1e3 * series.sum(phase) / count).round() / 1e3);
        Self {
            late,
            connect,
            tls,
            waiting,
            reading,
        }
    }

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

/// A search for the highest rate at which the thresholds hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    /// The capacity, once it is confirmed.
    pub rate: Option<f64>,
    /// The trials, in the order in which they ran.
    pub trials: Vec<CapacityTrial>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CapacityTrial {
    /// Iterations a second.
    pub rate: f64,
    pub verdict: Verdict,
    /// Why the trial did not pass.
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

    /// What the plan has had happen so far, each with its second.
    pub fn milestones(&self) -> impl Iterator<Item = (f64, String)> {
        let stages = self
            .stages
            .iter()
            .map(|&second| (second, "a stage began".to_owned()));
        let scenarios = (self.scenarios.iter())
            .filter_map(|one| Some((one.asked?.start_after?, format!("{} began", one.name))));
        let warm = (self.warmup_seconds.into(), "the warm-up ended".to_owned());
        let all = stages.chain(scenarios).chain([warm]);
        all.filter(|&(second, _)| second > 0.0 && second < self.seconds)
    }

    /// The progress, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let part = match (self.asked.seconds, self.asked.iterations) {
            (Some(seconds), _) => self.seconds / seconds,
            (_, Some(all)) => self.iterations.ended() as f64 / all as f64,
            _ => 0.0,
        };
        part.min(1.0)
    }

    /// The progress in words, such as `12s of 2m` or `1,200 of 5,000 requests`.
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

    /// Adds the next interval to the timelines of its scenarios, steps, transactions and latencies.
    pub fn add_interval(&mut self, Interval { span, series }: &Interval) {
        let all = series.of_all_agents();
        let scenarios = all.group_by([names::SCENARIO]);
        for one in &mut self.scenarios {
            let own = scenarios.get(&[&*one.name]);
            one.timeline
                .extend(own.map(|own| IntervalView::of_requests(*span, own)));
        }
        let steps = all.group_by([names::SCENARIO, names::STEP]);
        let labels = number_namesakes(self.steps.iter().map(|one| (&*one.scenario, &*one.name)));
        for (one, label) in self.steps.iter_mut().zip(labels) {
            let own = steps.get(&[&*one.scenario, &*label]);
            one.timeline
                .extend(own.map(|own| IntervalView::of_requests(*span, own)));
        }
        let transactions = all.group_by([names::SCENARIO, names::TRANSACTION]);
        for one in &mut self.transactions {
            let own = transactions.get(&[&*one.scenario, &*one.name]);
            one.timeline
                .extend(own.map(|own| IntervalView::of_transactions(*span, own)));
        }
        for one in &mut self.streams {
            let own = all.filter(|tags| tags.get(names::CODE) == one.tags.get(names::CODE));
            one.timeline
                .push(IntervalView::of_series(*span, &own, &one.name));
        }
        self.latency_timeline
            .push(HistogramView::new(*span, &all.trend(names::LATENCY)));
    }

    /// A step's name, with its scenario's if there are several. Those of a script lose its first server.
    pub fn label(&self, scenario: &str, step: &str) -> String {
        fn parts(name: &str) -> Option<(&str, &str, &str)> {
            let (method, url) = name.split_once(' ')?;
            let (server, path) = url.split_once('/')?;
            (method.bytes().all(|byte| byte.is_ascii_uppercase())).then_some((method, server, path))
        }
        let first = || self.steps.iter().find_map(|one| Some(parts(&one.name)?.1));
        let step = &*match self.script.as_ref().and_then(|_| parts(step)) {
            Some((method, server, path)) if first() == Some(server) => format!("{method} /{path}"),
            _ => step.to_owned(),
        };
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
    /// The users or, at a rate, the most that there may be.
    pub users: u32,
    /// Iterations a second.
    pub rate: Option<f64>,
    /// The users or the rate just now.
    pub now: f64,
    /// Whether that changes over the run.
    pub varies: bool,
    pub seconds: Option<f64>,
    pub iterations: Option<u64>,
    /// The iterations that are asked for, if an iteration is one request.
    pub requests: Option<u64>,
    /// The seconds before a scenario with its own schedule starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_after: Option<f64>,
    /// Some scenarios have users and others a rate. `users` is then about the former alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mixed: bool,
}

impl Asked {
    /// The level in words, such as `50 users` or `up to 200/s`.
    pub fn level(&self) -> String {
        if self.is_a_search() {
            return "a search for capacity".to_owned();
        }
        let users = units::counted(self.users, "user");
        let level = match self.rate.map(units::exact_rate) {
            Some(rate) if self.mixed => format!("{users} and {rate}"),
            rate => rate.unwrap_or(users),
        };
        format!("{}{level}", if self.varies { "up to " } else { "" })
    }

    fn is_a_search(&self) -> bool {
        (self.seconds, self.iterations) == (None, None)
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
        f.write_str(&self.level())?;
        if !self.is_a_search() {
            write!(f, " for {}", self.extent())?;
        }
        (self.start_after).map_or(Ok(()), |start| {
            write!(f, ", after {}", units::seconds(start))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThresholdView {
    pub expression: String,
    /// `None` while there is no request, which does not pass.
    pub value: Option<f64>,
    pub unit: Unit,
    pub passed: bool,
    /// The second at which the worst window started, if the threshold has `for`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_at: Option<u32>,
}

impl ThresholdView {
    pub fn mark(&self) -> char {
        if self.passed { '✓' } else { '✗' }
    }

    pub fn value_in_words(&self) -> String {
        let value =
            (self.value).map_or("no samples".to_owned(), |one| units::figure(one, self.unit));
        let at = self
            .worst_at
            .map(|second| format!(" from {}", units::seconds(second.into())));
        value + &at.unwrap_or_default()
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
    /// The number of users, on average.
    pub users: f64,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub monitors: Vec<Usage>,
    /// The machines of the first few agents that make the load.
    #[serde(default)]
    pub agents: Vec<Usage>,
}
