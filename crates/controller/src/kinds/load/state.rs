//! What the hub holds of a load, beside its records.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use testrig_metrics::{MetricsSum, Tags};
use testrig_plan::{Load, Scope};
use testrig_protocol::Time;
use testrig_protocol::load_record::{LoadRecord, LoadTotals};
use testrig_protocol::pace::ReportPace;

use super::windows::WindowJudge;
use crate::lease::Lease;

/// Charts wait no longer than this many seconds for a silent agent.
pub(super) fn longest_lag(pace: ReportPace) -> u32 {
    2 + if pace.is_slow() { pace.seconds() } else { 0 }
}

#[derive(Debug)]
pub(crate) struct LoadBody {
    pub(super) load: Load,
    /// The word for the load's users in events.
    pub users_are: &'static str,
    pub(super) totals: LoadTotals,
    /// The series that have come since the last decisions. They are in no batch and no totals yet.
    pub(super) arrived: BTreeMap<u32, MetricsSum>,
    /// At a slow pace, the second up to which the totals have all agents' series.
    pub(super) counted_to: Option<u32>,
    pub(super) stored_at: Option<Time>,
    /// The totals have changed in a way that the stored series do not show.
    pub(super) must_store: bool,
    /// What each lease made in each of its latest seconds.
    pub(super) recent: BTreeMap<u32, BTreeMap<u32, Recent>>,
    /// The division of the users that was last announced.
    pub(super) division: String,
    /// The second up to which windows and the thresholds that may end it have been judged.
    pub(super) judged_to: u32,
    /// `None` while one more agent would find work. Otherwise the numbers of the leases that could go.
    pub(super) spare: Option<Vec<u32>>,
    /// The tags of each step.
    pub(super) step_tags: Vec<Tags>,
    /// The schedule of each scenario, by its name.
    pub(super) schedules: HashMap<String, usize>,
    /// What each threshold is about.
    pub(super) scopes: Vec<Scope>,
    /// The steps with `once`.
    pub(super) once_steps: Vec<Tags>,
}

#[derive(Debug, Default)]
pub(super) struct Recent {
    pub requests: u64,
    /// The iterations of each schedule.
    pub iterations: BTreeMap<usize, u64>,
}

impl LoadBody {
    pub(super) fn new(load: &Load, totals: LoadTotals) -> Self {
        let mut body = Self {
            load: load.clone(),
            users_are: "users",
            totals,
            arrived: BTreeMap::new(),
            counted_to: None,
            stored_at: None,
            must_store: false,
            recent: BTreeMap::new(),
            division: String::new(),
            judged_to: 0,
            spare: None,
            schedules: load
                .scenarios
                .iter()
                .map(|one| (one.name.clone(), one.schedule))
                .collect(),
            scopes: Vec::new(),
            once_steps: Vec::new(),
            step_tags: Vec::new(),
        };
        body.index_steps();
        body
    }

    /// Derives all that follows from the load's steps.
    pub(super) fn index_steps(&mut self) {
        let load = &self.load;
        self.step_tags = load.step_tags();
        let steps = load.steps().zip(&self.step_tags);
        let once_steps = steps.filter(|((_, step), _)| step.is_some_and(|step| step.once));
        self.once_steps = once_steps.map(|(_, tags)| tags.clone()).collect();
        self.scopes = Vec::from_iter(load.thresholds.iter().map(|one| load.scope(one.scope())));
    }

    /// The part of the run in which these steps are measured. In a search it is the latest trial's.
    pub(super) fn measured_time(&self, record: &LoadRecord, steps: &[usize]) -> Range<Duration> {
        let trial = Duration::from_secs(record.trial.map_or(0, |(_, start)| start.into()));
        // Beside other schedules, one with a count of iterations ends when it has made them.
        let active = self.load.active_time(steps, |number, count| {
            let made = self.totals.made.get(&number)?;
            let is_over = made.iterations >= count && self.load.schedules.len() > 1;
            is_over.then(|| Duration::new(made.last_second.into(), 999_000_000))
        });
        trial + active.start.max(self.load.warmup_time())..trial.saturating_add(active.end)
    }

    /// A judge for each threshold with `for`, with the threshold's number.
    pub(super) fn window_judges(&self, record: &LoadRecord) -> Vec<(usize, WindowJudge)> {
        let thresholds = self.load.thresholds.iter().zip(&self.scopes).enumerate();
        let judges = thresholds.filter_map(|(number, (threshold, scope))| {
            let (length, time) = (
                threshold.window()?,
                self.measured_time(record, &scope.steps),
            );
            Some((
                number,
                WindowJudge::new(threshold, self.load.figure_of(threshold), length, time),
            ))
        });
        judges.collect()
    }

    /// A lease's requests in the last of the run's first `seconds`, if that is recent.
    pub fn rate(&self, lease: &Lease, seconds: u32) -> f64 {
        let recent = self
            .recent
            .get(&lease.record.id.number)
            .zip(seconds.checked_sub(1));
        let made = recent.and_then(|(recent, last)| recent.get(&last));
        made.map_or(0.0, |made| made.requests as f64)
    }

    /// The most iterations of a schedule that a lease has ended in one of its latest seconds.
    pub(super) fn recent_pace(&self, lease: &Lease, schedule: usize) -> u64 {
        let recent = self
            .recent
            .get(&lease.record.id.number)
            .into_iter()
            .flat_map(BTreeMap::values);
        recent
            .filter_map(|made| made.iterations.get(&schedule).copied())
            .max()
            .unwrap_or(0)
    }
}
