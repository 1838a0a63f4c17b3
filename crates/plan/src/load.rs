//! A checked load.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;
use testrig_metrics::names;

use crate::{
    Extent, Http, LoadSchedule, LoadScript, Per, Protocol, Scalar, Scenario, Shape, Step,
    Threshold, Timeouts,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub schedules: Vec<LoadSchedule>,
    /// The seconds at the start that are left out of the figures.
    pub warmup: u32,
    pub finds_capacity: bool,
    pub seed: u64,
    pub http: Http,
    /// Each user starts with these variables.
    pub variables: Vec<(String, Scalar)>,
    pub scenarios: Vec<Scenario>,
    /// One user goes through these scenarios before the load, and they are in no figure.
    pub setup: Vec<Scenario>,
    /// One user goes through these scenarios after the load.
    pub teardown: Vec<Scenario>,
    pub tables: Vec<Table>,
    /// The first quota has the ids of users.
    pub quotas: Vec<Quota>,
    pub thresholds: Vec<Threshold>,
    /// Whether any threshold was asked for.
    pub has_own_thresholds: bool,
    /// With a script, the scenarios have no steps until its requests name some.
    pub script: Option<LoadScript>,
}

/// The part of a load that runs once for the whole rig.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Once {
    Setup,
    Teardown,
}

/// Numbers from 0 up, each of which the hub hands out once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    /// The table whose rows the numbers stand for.
    pub table: Option<usize>,
    /// A quota without a size is endless.
    pub size: Option<u64>,
    /// Scenarios, and how often each takes a number.
    pub takers: Vec<(usize, Per)>,
}

impl Quota {
    /// The quota of user ids, from which each of a number of `scenarios` takes.
    pub fn of_user_ids(scenarios: usize) -> Self {
        let takers = Vec::from_iter((0..scenarios).map(|scenario| (scenario, Per::User)));
        Self {
            table: None,
            size: None,
            takers,
        }
    }
}

/// Rows of data, whose columns become variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The file's name in the plan.
    pub name: String,
    /// Only the columns that the plan uses are shipped.
    pub columns: Vec<String>,
    pub rows: u64,
    /// The attachment has a JSON list on a line for each row. A `null` in it is no value.
    pub attachment: usize,
}

impl Load {
    /// The most steps. Each has a histogram in every thread, and a row in every view.
    pub const MOST_STEPS: usize = 200;

    /// The most users at one time, if each schedule has these.
    pub fn most_at_once(&self, users: &[u32]) -> u64 {
        let spans = Vec::from_iter(self.schedules.iter().map(LoadSchedule::span).zip(users));
        let at = |moment| spans.iter().filter(move |one| one.0.contains(&moment));
        let sum = |moment| at(moment).map(|one| u64::from(*one.1)).sum();
        spans.iter().map(|one| sum(one.0.start)).max().unwrap_or(0)
    }

    /// The longest that an iteration of a script may go on, once it is no longer wanted.
    pub(crate) fn longest_grace(&self) -> Option<Duration> {
        let rules = self.schedules.iter().filter_map(|one| one.rules);
        (rules.map(|one| one.max_duration.unwrap_or_default() + one.graceful_stop)).max()
    }

    /// When a schedule ends, if that is known.
    pub fn end_of(&self, schedule: &LoadSchedule) -> Option<Duration> {
        let length = schedule.extent.duration().filter(|_| !self.finds_capacity);
        Some(schedule.start_after + length?)
    }

    /// The length of the whole run, if that is known.
    pub fn duration(&self) -> Option<Duration> {
        (self.schedules.iter()).try_fold(Duration::ZERO, |latest, one| {
            Some(latest.max(self.end_of(one)?))
        })
    }

    pub fn warmup_time(&self) -> Duration {
        Duration::from_secs(self.warmup.into())
    }

    /// The numbers of the schedules that have a rate.
    pub fn rate_schedules(&self) -> impl Iterator<Item = usize> {
        (0..self.schedules.len()).filter(|&one| self.schedules[one].arrivals.is_some())
    }

    /// `changed` replaces the shape of the first schedule.
    pub fn shape_of<'a>(&'a self, schedule: usize, changed: &'a Option<Shape>) -> &'a Shape {
        let changed = changed.as_ref().filter(|_| schedule == 0);
        changed.unwrap_or(&self.schedules[schedule].shape)
    }

    /// A schedule's level, so many seconds into the run.
    pub fn level_at(&self, schedule: &LoadSchedule, shape: &Shape, seconds: f64) -> f64 {
        let (start, end) = (schedule.start_after.as_secs_f64(), self.end_of(schedule));
        let is_on = seconds >= start && end.is_none_or(|end| seconds < end.as_secs_f64());
        if is_on {
            shape.level(seconds - start)
        } else {
            0.0
        }
    }

    /// The highest level that these schedules have together, if there are any.
    pub fn peak<'a>(
        &self,
        schedules: impl Iterator<Item = (&'a LoadSchedule, &'a Shape)>,
    ) -> Option<f64> {
        let all = Vec::from_iter(schedules);
        if let [(_, only)] = all[..] {
            return Some(only.peak());
        }
        let corners = all.iter().flat_map(|(one, shape)| {
            let end = one.extent.duration().map(|time| time.as_secs_f64());
            let times = shape.times().chain(end);
            times.map(|time| time + one.start_after.as_secs_f64())
        });
        let sum = |at: f64| {
            let levels = all.iter().map(|(one, shape)| self.level_at(one, shape, at));
            levels.sum::<f64>()
        };
        let levels = corners.flat_map(|at| [sum(at - 1e-9), sum(at + 1e-9)]);
        Some((levels.reduce(f64::max)? * 1e3).round() / 1e3)
    }

    /// The schedule of each of these steps.
    pub fn schedules_of(&self, steps: &[usize]) -> impl Iterator<Item = &LoadSchedule> {
        steps.iter().map(|&step| {
            let scenario = self.scenarios.partition_point(|one| one.first_step <= step) - 1;
            &self.schedules[self.scenarios[scenario].schedule]
        })
    }

    /// The time from the first start to the last end among the schedules of these steps. `end_of_count`
    /// gets the number of a schedule with its count of iterations, and gives its end if that is known.
    pub fn active_time(
        &self,
        steps: &[usize],
        end_of_count: impl Fn(usize, u64) -> Option<Duration>,
    ) -> Range<Duration> {
        let end = |one: &LoadSchedule| match one.extent {
            Extent::Duration(time) => one.start_after + time.get(),
            Extent::Iterations(count) => (self.schedules.element_offset(one))
                .and_then(|number| end_of_count(number, count.get()))
                .unwrap_or(Duration::MAX),
        };
        let start = self.schedules_of(steps).map(|one| one.start_after).min();
        start.unwrap_or_default()..self.schedules_of(steps).map(end).max().unwrap_or_default()
    }

    /// The weight of each scenario in a schedule, which is 0 for those of other schedules.
    pub fn weights(&self, schedule: usize) -> Vec<u64> {
        let weight = |one: &Scenario| match one.schedule == schedule {
            true => one.weight.into(),
            false => 0,
        };
        self.scenarios.iter().map(weight).collect()
    }

    pub fn once(&self, role: Once) -> &[Scenario] {
        match role {
            Once::Setup => &self.setup,
            Once::Teardown => &self.teardown,
        }
    }

    /// The variables that the steps of its setup set.
    pub fn setup_variables(&self) -> BTreeSet<&str> {
        let steps = self.setup.iter().flat_map(|scenario| &scenario.steps);
        BTreeSet::from_iter(steps.flat_map(Step::variables).map(String::as_str))
    }

    pub(crate) fn all_scenarios_mut(&mut self) -> impl Iterator<Item = &mut Scenario> {
        let parts = [&mut self.scenarios, &mut self.setup, &mut self.teardown];
        parts.into_iter().flatten()
    }

    pub fn runs_commands(&self) -> bool {
        let parts = [&self.scenarios, &self.setup, &self.teardown];
        parts.into_iter().flatten().any(|one| one.command.is_some())
    }

    /// The steps in the order of their numbers. A command has a number, and no step.
    pub fn steps(&self) -> impl Iterator<Item = (&Scenario, Option<&Step>)> {
        self.scenarios.iter().flat_map(|scenario| {
            (0..scenario.steps.len().max(1)).map(move |index| (scenario, scenario.steps.get(index)))
        })
    }

    /// The load's step, if every iteration is that one request.
    pub fn only_request(&self) -> Option<&Step> {
        let mut steps = self.steps();
        let step = steps.next().filter(|_| self.script.is_none())?.1?;
        let plain = step.repeat == 1 && !step.once && step.conditions.is_empty();
        (plain && steps.next().is_none()).then_some(step)
    }

    /// Whether the users send as fast as they can, as those of a script may.
    pub fn is_flat_out(&self) -> bool {
        let pauses = |(scenario, step): (&Scenario, Option<&Step>)| {
            scenario.pace.is_some() || !step.map_or(scenario.think, |step| step.think).is_none()
        };
        self.rate_schedules().next().is_none() && !self.steps().any(pauses)
    }

    /// The load's request, or what its journeys are.
    pub fn subject(&self) -> String {
        let number = self.only_request().map_or(0, |step| step.server);
        let server = String::from_iter(self.http.servers.get(number).map(ToString::to_string));
        let (server, steps) = (server.trim_end_matches('/'), self.steps().count());
        match (self.only_request(), &self.scenarios[..]) {
            _ if let Some(script) = &self.script => script.file.clone(),
            (Some(step), _) if step.protocol() != Protocol::Http => {
                format!("{server}{}", step.path)
            }
            (Some(Step { method, path, .. }), _) => format!("{method} {server}{path}"),
            (_, [only]) if let Some(command) = &only.command => command.to_string(),
            (_, [_]) if steps == 1 => format!("1 step at {server}"),
            (_, [_]) => format!("{steps} steps at {server}"),
            (_, all) => format!("{} scenarios at {server}", all.len())
                .trim_end_matches(" at ")
                .to_owned(),
        }
    }

    /// Lets the run's limit on drops hold for each scenario with its own rate, so that no other scenario's iterations hide its drops.
    pub fn limit_drops_of_each_rate(&mut self) {
        let is_on_drops = |one: &&Threshold| one.limits(names::DROPPED);
        let limits = || self.thresholds.iter().filter(is_on_drops);
        let usual = limits().find(|one| one.scope().is_none() && one.is_ceiling());
        let own = self.scenarios.iter().filter(|scenario| {
            self.schedules.len() > 1
                && self.schedules[scenario.schedule].arrivals.is_some()
                && limits().all(|one| one.scope() != Some(&scenario.name))
        });
        let added = Vec::from_iter(own.filter_map(|scenario| Some(usual?.about(&scenario.name))));
        self.thresholds.extend(added);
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
}
