//! When the scenarios of a load run, and how hard.

use std::num::NonZeroU64;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Period, Shape};

/// The level and the time of one scenario, or of all that share the load's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadSchedule {
    /// Users or, with `arrivals`, iterations a second. Its time counts from the schedule's start.
    pub shape: Shape,
    pub arrivals: Option<Arrivals>,
    /// In a search for capacity, this is the extent of each trial.
    pub extent: Extent,
    pub start_after: Duration,
    /// Whether scenarios divide the schedule by their weights. Only the first schedule of a load can be shared.
    pub is_shared: bool,
    /// Without these rules, an iteration ends at its next request when its time is up.
    pub rules: Option<IterationRules>,
}

/// How the iterations of a script begin and end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IterationRules {
    /// How long an iteration may go on after its schedule's end.
    pub graceful_stop: Duration,
    /// How long an iteration may go on after its user has become one too many.
    pub graceful_ramp_down: Duration,
    /// A schedule that counts its iterations starts none after this time.
    pub max_duration: Option<Duration>,
    /// Each user makes this many of the iterations that are counted.
    pub per_user: Option<NonZeroU64>,
    /// So many users are made before the run starts.
    pub prepared_users: u32,
}

impl LoadSchedule {
    pub fn per_user(&self) -> Option<NonZeroU64> {
        self.rules?.per_user
    }

    /// How many turns the hub hands out. A turn is one iteration, or all of one user's.
    pub fn turns(&self) -> Option<u64> {
        Some(self.extent.iterations()? / self.per_user().unwrap_or(NonZeroU64::MIN))
    }

    /// When a schedule that counts its iterations ends, even if it has not made them.
    pub fn deadline(&self) -> Option<Duration> {
        Some(self.start_after + self.rules?.max_duration?)
    }

    /// The part of the run in which the schedule may have users.
    pub(crate) fn span(&self) -> std::ops::Range<Duration> {
        let end = (self.extent.duration().map(|time| self.start_after + time)).or(self.deadline());
        let grace = self.rules.unwrap_or_default().graceful_stop;
        self.start_after..end.unwrap_or(Duration::MAX).saturating_add(grace)
    }

    /// The most users that the schedule has at once, if it keeps to `shape`.
    pub fn most_users(&self, shape: &Shape) -> u32 {
        self.arrivals
            .map_or(shape.peak() as u32, |arrivals| arrivals.most_users)
    }
}

/// Iterations that start by the clock, whatever the target does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrivals {
    pub spacing: Spacing,
    /// An iteration that finds so many under way is dropped.
    pub most_users: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Spacing {
    #[default]
    Fixed,
    Poisson,
}

/// When a schedule is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    Duration(Period),
    Iterations(NonZeroU64),
}

impl Extent {
    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Duration(period) => Some(period.get()),
            Self::Iterations(_) => None,
        }
    }

    pub fn iterations(self) -> Option<u64> {
        match self {
            Self::Duration(_) => None,
            Self::Iterations(count) => Some(count.get()),
        }
    }
}
