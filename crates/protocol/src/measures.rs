//! All that a worker measures of a load: its series, and its own strain.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_metrics::{Histogram, Metrics, Selection, Tags, Value, names};

use crate::AgentName;

/// Measures by the second of the run. A second may come in parts.
pub type Readings = BTreeMap<u32, Measures>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    pub series: Metrics,
    pub strain: Strain,
}

impl Measures {
    pub fn merge(&mut self, other: &Self) {
        self.series.merge(&other.series);
        self.strain.merge(&other.strain);
    }
}

/// The few figures of all steps together that are kept for every second, and for charted agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub requests: u64,
    pub failed: u64,
    pub user_seconds: f64,
    pub latency: Histogram,
}

impl Totals {
    pub fn of(series: &Selection<'_>) -> Self {
        Self {
            requests: series.count(names::REQUESTS),
            failed: series.count(names::FAILED),
            user_seconds: series.sum(names::USER_SECONDS),
            latency: series.trend(names::LATENCY).into_owned(),
        }
    }

    /// Adds these figures to a timeline's series, as those of one agent.
    pub fn add_to(self, series: &mut Metrics, agent: &AgentName) {
        let tags = Tags::default().with(names::AGENT, agent.as_str());
        for (name, value) in [
            (names::REQUESTS, Value::Counter(self.requests as f64)),
            (names::FAILED, Value::Counter(self.failed as f64)),
            (names::USER_SECONDS, Value::Counter(self.user_seconds)),
            (names::LATENCY, Value::Trend(self.latency)),
        ] {
            series.add(name, &tags, value);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.requests += other.requests;
        self.failed += other.failed;
        self.user_seconds += other.user_seconds;
        self.latency.merge(&other.latency);
    }
}

/// What a worker sees of its own load threads. Times are sums over them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strain {
    /// How late iterations started or, in a load of users, how late a regular alarm was heard.
    pub lateness: Histogram,
    pub watched: Duration,
    /// The time on a core.
    pub running: Duration,
    /// Ready to run, with no core to be had.
    pub queued: Duration,
    /// The time in long stretches in which the alarm was not heard.
    pub stalled: Duration,
    /// Iterations that were dropped because the thread was too far behind.
    pub skipped: u64,
    /// The iterations that were dropped because the agent had all the users that it may.
    pub crowded_out: u64,
}

impl Strain {
    pub fn merge(&mut self, other: &Self) {
        self.lateness.merge(&other.lateness);
        self.watched += other.watched;
        self.running += other.running;
        self.queued += other.queued;
        self.stalled += other.stalled;
        self.skipped += other.skipped;
        self.crowded_out += other.crowded_out;
    }

    /// `time` as a percentage of the time that was watched.
    pub fn percent(&self, time: Duration) -> f64 {
        (100.0 * time.as_secs_f64() / self.watched.as_secs_f64().max(1e-3)).min(100.0)
    }
}

/// One failure, with what was sent and what came back. Secrets are masked in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub scenario: String,
    pub step: String,
    /// The kind of failure. A run keeps the first sample of each kind of each step.
    pub cause: String,
    /// The cause as a run's reasons give it, with the server and the cure.
    #[serde(default)]
    pub summary: String,
    /// What was found in place of what was expected, or what to do.
    pub detail: String,
    pub request: String,
    pub response: String,
}

impl Sample {
    /// The most samples that a run keeps.
    pub const MOST: usize = 30;

    pub fn headline(&self) -> String {
        [&self.cause, "; ", &self.detail]
            .concat()
            .trim_end_matches("; ")
            .to_owned()
    }

    /// Adds those of `news` to `known` that are of a new kind, while there is room.
    pub fn keep_new(known: &mut Vec<Self>, news: Vec<Self>) {
        for new in news {
            let is_like = |old: &Self| {
                (&old.scenario, &old.step, &old.cause) == (&new.scenario, &new.step, &new.cause)
            };
            if known.len() < Self::MOST && !known.iter().any(is_like) {
                known.push(new);
            }
        }
    }
}
