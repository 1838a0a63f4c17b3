//! All that a worker measures of a load: its requests, its iterations, and itself.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::histogram::Histogram;
use crate::tally::Tally;

/// By the second of the run. A second may come in parts.
pub type Readings = BTreeMap<u32, Measures>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// By their numbers.
    pub steps: BTreeMap<u16, Tally>,
    pub scenarios: BTreeMap<u16, Iterations>,
    /// The sum, over all users, of the time that each was at work.
    pub user_time: Duration,
    /// How many arrivals the schedule held while the worker followed it. Chance plays no part.
    pub offered: f64,
    pub strain: Strain,
}

impl Measures {
    pub fn merge(&mut self, other: &Self) {
        for (&step, tally) in &other.steps {
            self.steps.entry(step).or_default().merge(tally);
        }
        for (&scenario, iterations) in &other.scenarios {
            self.scenarios
                .entry(scenario)
                .or_default()
                .merge(iterations);
        }
        self.user_time += other.user_time;
        self.offered += other.offered;
        self.strain.merge(&other.strain);
    }

    /// Adds all steps to one sum.
    pub fn add_to(&self, sum: &mut Tally) {
        sum.user_time += self.user_time;
        self.steps.values().for_each(|tally| sum.merge(tally));
    }

    pub fn iterations(&self) -> Iterations {
        let mut all = Iterations::default();
        self.scenarios.values().for_each(|one| all.merge(one));
        all
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Iterations {
    pub passed: u64,
    pub failed: u64,
    /// Its user left, or the load ended, in the middle of it.
    pub interrupted: u64,
    /// It was due, and could not start.
    pub dropped: u64,
}

impl Iterations {
    pub fn merge(&mut self, other: &Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.interrupted += other.interrupted;
        self.dropped += other.dropped;
    }

    /// Those that ran to their end, or to a failed step.
    pub fn ended(&self) -> u64 {
        self.passed + self.failed
    }

    pub fn due(&self) -> u64 {
        self.ended() + self.interrupted + self.dropped
    }
}

/// What a worker sees of its own load threads. Times are sums over them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strain {
    /// How late iterations started or, in a load of users, how late a regular alarm was heard.
    pub lateness: Histogram,
    pub watched: Duration,
    /// On a core.
    pub running: Duration,
    /// Ready to run, with no core to be had.
    pub queued: Duration,
    /// In long stretches in which the alarm was not heard.
    pub stalled: Duration,
    /// Iterations that were dropped because the thread was too far behind.
    pub skipped: u64,
    /// Those that were dropped because it had all the users that it may.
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub scenario: String,
    pub step: String,
    /// The kind of failure. A run keeps the first sample of each kind of each step.
    pub cause: String,
    /// What was found in place of what was expected, or what to do.
    pub detail: String,
    pub request: String,
    pub response: String,
}

impl Sample {
    /// A run keeps no more.
    pub const MOST: usize = 30;

    pub fn headline(&self) -> String {
        [&self.cause, "; ", &self.detail]
            .concat()
            .trim_end_matches("; ")
            .to_owned()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (&self.scenario, &self.step, &self.cause) == (&other.scenario, &other.step, &other.cause)
    }
}
