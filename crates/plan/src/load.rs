//! A checked load.

use std::num::NonZeroU64;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shares::apportion;
use crate::{Http, Per, Period, Scalar, Scenario, Shape, Step, Threshold, Timeouts};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// Of users or, with `arrivals`, of iterations a second.
    pub shape: Shape,
    pub arrivals: Option<Arrivals>,
    /// In a search for capacity, that of each trial.
    pub extent: Extent,
    /// So many seconds at the start are left out of the figures.
    pub warmup: u32,
    pub finds_capacity: bool,
    pub seed: u64,
    pub http: Http,
    /// Each user starts with these.
    pub variables: Vec<(String, Scalar)>,
    pub scenarios: Vec<Scenario>,
    pub tables: Vec<Table>,
    /// The first has the ids of users.
    pub stocks: Vec<Stock>,
    pub thresholds: Vec<Threshold>,
    /// Whether any of them was asked for.
    pub has_own_thresholds: bool,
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

/// Numbers from 0 up, each of which the hub hands out once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stock {
    /// Whose rows they stand for.
    pub table: Option<usize>,
    /// Without one it is endless.
    pub size: Option<u64>,
    /// Scenarios, and how often each takes a number.
    pub takers: Vec<(usize, Per)>,
}

/// Rows of data, whose columns become variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// As the plan names its file.
    pub name: String,
    /// Only those that the plan uses are shipped.
    pub columns: Vec<String>,
    pub rows: u64,
    /// It has a JSON list on a line for each row. A `null` in it is no value.
    pub attachment: usize,
}

/// When a load is over.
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

impl Load {
    /// Of the whole run, if that is known.
    pub fn duration(&self) -> Option<Duration> {
        self.extent.duration().filter(|_| !self.finds_capacity)
    }

    /// The most users that it has at once, if it keeps to `shape`.
    pub fn most_users(&self, shape: &Shape) -> u32 {
        self.arrivals
            .map_or(shape.peak() as u32, |arrivals| arrivals.most_users)
    }

    pub fn weights(&self) -> Vec<u64> {
        self.scenarios
            .iter()
            .map(|scenario| scenario.weight.into())
            .collect()
    }

    pub fn runs_commands(&self) -> bool {
        self.scenarios
            .iter()
            .any(|scenario| scenario.command.is_some())
    }

    /// In the order of their numbers. A command has a number, and no step.
    pub fn steps(&self) -> impl Iterator<Item = (&Scenario, Option<&Step>)> {
        self.scenarios.iter().flat_map(|scenario| {
            (0..scenario.steps.len().max(1)).map(move |index| (scenario, scenario.steps.get(index)))
        })
    }

    /// Its step, if every iteration is that one request.
    pub fn only_request(&self) -> Option<&Step> {
        let mut steps = self.steps();
        let step = steps.next()?.1?;
        let plain = step.repeat == 1 && !step.once && step.conditions.is_empty();
        (plain && steps.next().is_none()).then_some(step)
    }

    /// Whether its users send as fast as they can.
    pub fn is_flat_out(&self) -> bool {
        let pauses = |(scenario, step): (&Scenario, Option<&Step>)| {
            scenario.pace.is_some() || !step.map_or(scenario.think, |step| step.think).is_none()
        };
        self.arrivals.is_none() && !self.steps().any(pauses)
    }

    /// The numbers of the steps that a threshold's name stands for: a scenario's, a step's, or
    /// both as `scenario/step`.
    pub fn steps_named(&self, name: &str) -> Vec<usize> {
        let named = self.steps().enumerate().filter(|(_, (scenario, step))| {
            let within = name
                .strip_prefix(&scenario.name)
                .and_then(|rest| rest.strip_prefix('/'));
            scenario.name == name
                || step.is_some_and(|step| step.name == name || within == Some(&step.name))
        });
        named.map(|(number, _)| number).collect()
    }

    pub(crate) fn longest_iteration(&self, timeouts: &Timeouts) -> Duration {
        let longest = |scenario: &Scenario| match scenario.command {
            Some(_) => timeouts.test.get(),
            None => (scenario.steps.iter())
                .map(|step| step.longest(timeouts.request.get()))
                .fold(Duration::ZERO, Duration::saturating_add),
        };
        let longest = self.scenarios.iter().map(longest).max();
        longest.unwrap_or_default().min(crate::time::LONGEST)
    }

    /// Says which table is certain to run out of unique rows, if the load keeps to `shape`.
    pub fn lack_of_rows(&self, shape: &Shape) -> Option<String> {
        let weights = self.weights();
        let (users, iterations) = match (self.arrivals, self.extent) {
            (None, Extent::Duration(_)) => (shape.peak(), shape.peak()),
            (None, Extent::Iterations(all)) => (shape.peak(), all.get() as f64),
            (Some(_), Extent::Duration(time)) => (1.0, shape.area(0.0, time.get().as_secs_f64())),
            (Some(_), Extent::Iterations(all)) => (1.0, all.get() as f64),
        };
        let [users, iterations] = [users, iterations].map(|all| apportion(all as u64, &weights));
        self.stocks.iter().find_map(|stock| {
            let needs = stock.takers.iter().map(|&(scenario, per)| match per {
                Per::User => users[scenario],
                Per::Iteration => iterations[scenario],
            });
            let (needed, size, name) = (needs.sum::<u64>(), stock.size?, &self.tables[stock.table?].name);
            (needed > size).then(|| format!("{name} has too few rows: this load takes at least {needed} unique ones, and it has {size}"))
        })
    }
}
