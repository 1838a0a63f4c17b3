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
}

impl LoadSchedule {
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
