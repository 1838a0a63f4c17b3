//! What a hub stores of a load that has not finished.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_metrics::{Gauge, Metrics, PackedHistogram, Value};
use testrig_plan::Shape;

use crate::Cause;
use crate::console::Console;
use crate::grant::Grant;
use crate::measures::{Sample, Strain};
use crate::pace::ReportPace;
use crate::view::{CapacityTrial, MonitorView, ThresholdView};
use crate::worker::{OnceResult, Shares};

/// The part of a run's record that is about its load. Its series are in [`LoadTotals`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadRecord {
    /// Replaces the shape of the first schedule, once a person or a search has changed that.
    pub shape: Option<Shape>,
    /// The steps that users came to in the earlier trials of a search.
    pub reached: BTreeSet<usize>,
    /// The threshold that ended the run, as it stood then.
    pub abort: Option<ThresholdView>,
    /// What is left of each of the load's quotas.
    #[serde(rename = "stocks")]
    pub quotas: Vec<Vec<Range<u64>>>,
    pub samples: Vec<Sample>,
    pub monitors: Vec<MonitorView>,
    /// The trials that have been judged.
    pub trials: Vec<CapacityTrial>,
    /// The rate of the latest trial, and the second at which it starts.
    pub trial: Option<(f64, u32)>,
    pub setup: Option<OnceRecord>,
    /// The agents have been told to end their load, and to stay for the teardown.
    pub is_stopping: bool,
    pub teardown: Option<OnceRecord>,
    /// The pace never quickens again, so no agent reports more slowly than this.
    pub pace: ReportPace,
}

/// A setup or a teardown that has been ordered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnceRecord {
    /// The number of the lease that is to run it.
    pub lease: u32,
    pub result: Option<OnceResult>,
}

/// The sums of a load's reports. They are large, so they are stored only every few seconds, and
/// what has come since is stored as it came.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadTotals {
    /// Every series, less the warm-up. In a search, they are of the latest trial.
    pub series: Metrics,
    /// The series summed over their scenarios and steps.
    pub overall: Metrics,
    /// The series `failed` in the warm-up.
    pub warmup: Metrics,
    /// How much load each schedule has made, with the warm-up.
    pub made: BTreeMap<usize, Delivered>,
    /// The windows of each threshold that has `for`, by its number.
    pub windows: BTreeMap<usize, Windows>,
    #[serde(skip_serializing_if = "Console::is_empty")]
    pub console: Console,
    /// Only the load of a script keeps these.
    pub users: UserCounts,
    /// At a slow pace, the seconds that only some agents have reported. No other field has them yet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uncounted: SeriesLog,
}

/// How many users the whole rig has had, second by second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UserCounts {
    /// The latest seconds, which some agents may not have reported yet.
    open: BTreeMap<u32, f64>,
    earlier: Option<Gauge>,
}

impl UserCounts {
    const MOST_OPEN: usize = 60;

    pub fn add(&mut self, second: u32, users: f64) {
        if self
            .earlier
            .is_none_or(|earlier| f64::from(second) > earlier.at)
        {
            *self.open.entry(second).or_default() += users;
        }
        if self.open.len() > Self::MOST_OPEN {
            self.earlier = self
                .open
                .pop_first()
                .into_iter()
                .fold(self.earlier, Self::with);
        }
    }

    fn with(sum: Option<Gauge>, (second, users): (u32, f64)) -> Option<Gauge> {
        let newer = Gauge::new(users.round(), second.into());
        let mut sum = sum.unwrap_or(newer);
        sum.merge(&newer);
        Some(sum)
    }

    /// The counts of the whole seconds before `end`.
    pub fn until(&self, end: Duration) -> Option<Gauge> {
        let whole = self.open.range(..end.as_secs() as u32);
        whole
            .map(|(&second, &users)| (second, users))
            .fold(self.earlier, Self::with)
    }
}

/// Series by the second of a run.
pub type SeriesLog = BTreeMap<u32, Metrics>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    pub user_seconds: f64,
    pub offered: f64,
    /// The iterations that passed or failed.
    pub iterations: u64,
    /// The latest second in which one of those iterations ended.
    pub last_second: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Windows {
    /// The threshold's series in each slice of time that a window still to be judged has.
    pub slices: BTreeMap<u32, Value>,
    /// The slice with which the next window starts.
    pub next: u32,
    /// The figure of the worst window so far, and the second at which that started.
    pub worst: Option<(f64, u32)>,
}

/// The part of a lease's record that is about a load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadPart {
    /// What the latest order allows.
    pub ordered: Shares,
    /// The most that the worker may be using, which is more than `ordered` until it confirms a cut.
    pub held: Shares,
    pub mix: Vec<u32>,
    pub grants: Vec<Grant>,
    /// The users of each schedule that the worker is to make before the load begins.
    pub prepared: Vec<u32>,
    pub peak_users: u32,
    /// The sum of the lease's reports, as far as they are in the run's series.
    pub totals: AgentTotals,
    pub strain: Strain,
    /// The requests that were in flight while its worker was frozen.
    pub stalled: u64,
    /// What the agent's machine ran out of.
    pub shortages: BTreeSet<Cause>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentTotals {
    pub requests: u64,
    pub failed: u64,
    pub latency: PackedHistogram,
}
