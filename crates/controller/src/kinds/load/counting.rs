//! Adding the series of all agents to a load's totals.
//!
//! At a slow pace, agents are seconds apart in what they have reported. A second is then stored as
//! it comes, but counted only once it is whole: a rate or a threshold must not see a part of it.

use std::collections::BTreeMap;
use std::mem::{replace, take};

use testrig_metrics::{Metrics, Tags, names};
use testrig_protocol::load_record::{Delivered, LoadRecord};
use testrig_protocol::measures::Totals;
use testrig_protocol::record::Batch;
use testrig_protocol::{RunId, units};

use super::state::{LoadBody, longest_lag};
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

/// How many seconds all agents that still make load have reported in full.
pub(super) fn whole_seconds(run: &Run) -> Option<u32> {
    let working = run
        .live()
        .filter(|lease| lease.has_worked() && !lease.record.progress.finished);
    working.map(Lease::whole_seconds).min()
}

impl LoadBody {
    /// Has what has arrived stored with this batch.
    pub(super) fn store_arrived(&mut self, id: RunId, batch: &mut Batch) {
        for (second, sum) in take(&mut self.arrived) {
            let series = sum.finish();
            let totals = batch.seconds.entry((id, second)).or_default();
            totals.merge(&Totals::of(&series.all()));
            let log = batch.series.entry(id).or_default();
            log.entry(second).or_default().merge(&series);
            let uncounted = self.totals.uncounted.entry(second);
            uncounted.or_default().absorb(series);
        }
    }

    /// Counts the seconds that need wait for no other agent.
    pub(super) fn count_whole_seconds(&mut self, run: &mut Run, rig: &mut Rig) {
        let (pace, now) = (run.record.load.pace, run.elapsed(rig.now).as_secs() as u32);
        let whole = pace.is_slow().then(|| whole_seconds(run)).flatten();
        // An agent that joins has reported nothing yet, and has nothing to report of earlier seconds.
        let least = now.saturating_sub(longest_lag(pace));
        self.counted_to = whole.map(|whole| whole.max(least).max(self.counted_to.unwrap_or(0)));
        self.count_until(self.counted_to.unwrap_or(u32::MAX), run, rig);
    }

    pub(super) fn count_until(&mut self, end: u32, run: &mut Run, rig: &mut Rig) {
        self.store_arrived(run.record.id, &mut rig.journal.changes.batch);
        let later = self.totals.uncounted.split_off(&end);
        for (second, mut series) in replace(&mut self.totals.uncounted, later) {
            self.bound_series(&mut series, run, rig);
            self.add(&run.record.load, second, &series);
        }
    }

    /// Keeps the number of the load's series within its limit, for these to be added.
    pub(super) fn bound_series(&self, series: &mut Metrics, run: &mut Run, rig: &mut Rig) {
        if series.fit_into(&self.totals.series) {
            let most = units::count(Metrics::MOST_SERIES as u64);
            let other = Metrics::OTHER;
            run.warn(&format!("the load has over {most} series, so further statuses, causes and checks count as `{other}`"), rig);
        }
    }

    /// Whether a second is after the warm-up.
    pub(super) fn is_measured(&self, record: &LoadRecord, second: u32) -> bool {
        second >= record.trial.map_or(0, |(_, start)| start) + self.load.warmup
    }

    /// Adds the series of one second to the totals.
    fn add(&mut self, record: &LoadRecord, second: u32, series: &Metrics) {
        for (schedule, new) in self.made_in(series) {
            let made = self.totals.made.entry(schedule).or_default();
            made.user_seconds += new.user_seconds;
            made.offered += new.offered;
            if self.load.script.is_some() {
                self.totals.users.add(second, new.user_seconds);
            }
            made.iterations += new.iterations;
            if new.iterations > 0 {
                made.last_second = made.last_second.max(second);
            }
        }
        let start = record.trial.map_or(0, |(_, start)| start);
        if !self.is_measured(record, second) {
            if second >= start {
                self.add_warmup(series);
            }
            return;
        }
        // The requests that end after a trial's time are in no rate.
        let length = record.trial.and(self.load.schedules[0].extent.duration());
        let is_late =
            length.is_some_and(|length| f64::from(second - start) >= length.as_secs_f64());
        let (over, mut timely) = (self.scenarios_over_at(record, second, series), None);
        if is_late || !over.is_empty() {
            let rest = timely.insert(Metrics::default());
            rest.merge_where(series, |name, tags| match name {
                names::REQUESTS_IN_TIME => !is_late,
                _ if self.timed_counters().contains(&name) => {
                    (tags.get(names::SCENARIO)).is_none_or(|own| !over.contains(&own))
                }
                _ => true,
            });
        }
        let series = timely.as_ref().unwrap_or(series);
        self.totals.series.merge(series);
        self.totals.overall.merge_overall(series);
        for (number, judge) in self.window_judges(record) {
            let own = series
                .all()
                .filter(|tags| self.scopes[number].contains(tags));
            judge.add(self.totals.windows.entry(number).or_default(), second, &own);
        }
    }

    /// The counters of streams that end with a scenario's time, so that their rates are true.
    /// A plan cuts its streams then, and a script's go on through the graceful stop.
    fn timed_counters(&self) -> &'static [&'static str] {
        use names::{EVENTS, MESSAGES_RECEIVED, MESSAGES_SENT, OPEN_SOCKETS};
        match self.load.script {
            Some(_) => &[OPEN_SOCKETS, EVENTS, MESSAGES_SENT, MESSAGES_RECEIVED],
            None => &[OPEN_SOCKETS],
        }
    }

    /// The scenarios whose time is up at this second, if the series have any timed counter.
    fn scenarios_over_at(&self, record: &LoadRecord, second: u32, series: &Metrics) -> Vec<&str> {
        let (all, now) = (series.all(), std::time::Duration::from_secs(second.into()));
        let has_any = (self.timed_counters().iter()).any(|name| all.named(name).next().is_some());
        let scenarios = self.load.scenarios.iter().filter(|one| {
            has_any
                && self.load.schedules[one.schedule]
                    .extent
                    .duration()
                    .is_some()
                && self.measured_time(record, &[one.first_step]).end <= now
        });
        scenarios.map(|one| &*one.name).collect()
    }

    /// Users pass a step with `once` in the warm-up or never, so its own figures have that too.
    fn add_warmup(&mut self, series: &Metrics) {
        let is_once = |tags: &Tags| {
            let is_its = |step: &Tags| step.iter().all(|(tag, value)| tags.get(tag) == Some(value));
            self.once_steps.iter().any(is_its)
        };
        let totals = &mut self.totals;
        totals.series.merge_where(series, |name, tags| {
            name != names::REQUESTS_IN_TIME && is_once(tags)
        });
        totals
            .warmup
            .merge_where(series, |name, _| name == names::FAILED);
    }

    /// How much load of each schedule these series show.
    pub(super) fn made_in(&self, series: &Metrics) -> BTreeMap<usize, Delivered> {
        let mut all: BTreeMap<usize, Delivered> = BTreeMap::new();
        let own = series.all().filter(|tags| tags.get(names::STEP).is_none());
        for ([scenario], series) in own.group_by([names::SCENARIO]) {
            if let Some(&schedule) = self.schedules.get(scenario) {
                let made = all.entry(schedule).or_default();
                made.user_seconds += series.sum(names::USER_SECONDS);
                made.offered += series.sum(names::OFFERED);
                made.iterations += testrig_protocol::view::Iterations::of(&series).ended();
            }
        }
        all
    }
}
