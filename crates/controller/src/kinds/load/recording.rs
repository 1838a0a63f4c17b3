//! Adding the series of a report to the run's totals, and to its agent's.

use std::collections::BTreeMap;
use std::mem::take;

use testrig_metrics::{Metrics, Tags, names};
use testrig_plan::Load;
use testrig_protocol::load_record::{Delivered, LoadRecord};
use testrig_protocol::measures::{Sample, Totals};
use testrig_protocol::record::SavedRun;
use testrig_protocol::worker::Report;
use testrig_protocol::{Cause, units};

use super::division::full_quotas;
use super::state::{LONGEST_LAG, LoadBody};
use crate::rig::Rig;
use crate::run::Run;

/// In a run with more leases, each agent's own percentiles are coarser. Their histograms are most
/// of what a hub holds and stores for such a load.
const MOST_FINE_LEASES: usize = 100;
/// In a run with more leases, the timeline of each agent has rough percentiles, so that it stays small.
const MOST_FINE_TIMELINES: usize = 16;

impl LoadBody {
    pub fn restore(load: &Load, saved: &mut SavedRun) -> Self {
        let (mut body, record) = (
            Self::new(load, take(&mut saved.totals)),
            &mut saved.record.load,
        );
        if record.quotas.is_empty() {
            record.quotas = full_quotas(load);
        }
        let mut totals = take(&mut body.totals);
        body.learn_steps(&mut totals.series);
        body.learn_steps(&mut totals.warmup);
        body.totals = totals;
        for (second, stored) in take(&mut saved.series) {
            let mut series = Metrics::default();
            series.merge_where(&stored, |_, tags| tags.get(names::AGENT).is_none());
            body.learn_steps(&mut series);
            body.add(record, second, &series);
        }
        body
    }

    pub(super) fn record_report(&mut self, run: &mut Run, report: Report, rig: &mut Rig) {
        let (id, number, is_crowded) = (
            run.record.id,
            report.lease.number,
            run.leases.len() > MOST_FINE_LEASES,
        );
        for (second, mut measures) in report.seconds {
            self.learn_steps(&mut measures.series);
            if measures.series.fit_into(&self.totals.series) {
                let most = units::count(Metrics::MOST_SERIES as u64);
                let other = Metrics::OTHER;
                run.warn(&format!("the load has over {most} series, so further statuses, causes and checks count as `{other}`"), rig);
            }
            let (series, part) = (
                measures.series.all(),
                &mut run.leases[number as usize].record.load,
            );
            let mut totals = Totals::of(&series);
            if self.add(&run.record.load, second, &measures.series) {
                if is_crowded {
                    part.totals.latency.coarsen();
                    part.strain.lateness.coarsen();
                }
                part.totals.merge(&totals);
                part.strain.merge(&measures.strain);
                part.stalled += series.count(names::STALLED);
                let causes = series.by_tag(names::ERRORS, names::CAUSE);
                let shortages = Cause::SHORTAGES.into_iter();
                part.shortages
                    .extend(shortages.filter(|one| causes.contains_key(one.name())));
            }
            let made = self.made_in(&measures.series);
            let recent = self
                .recent
                .entry(number)
                .or_default()
                .entry(second)
                .or_default();
            recent.requests += totals.requests;
            for (schedule, made) in made {
                *recent.iterations.entry(schedule).or_default() += made.iterations;
            }
            let batch = &mut rig.journal.changes.batch;
            batch
                .seconds
                .entry((id, second))
                .or_default()
                .merge(&totals);
            let log = batch.series.entry(id).or_default();
            let timeline = log.entry(second).or_default();
            timeline.merge(&measures.series);
            match run.leases.len() > MOST_FINE_TIMELINES {
                true => totals.latency.roughen(),
                false => totals.latency.coarsen(),
            }
            totals.add_to(timeline, &run.leases[number as usize].record.agent);
        }
        let latest = run.leases[number as usize].whole_seconds();
        if let Some(recent) = self.recent.get_mut(&number) {
            recent.retain(|&second, _| second + 2 + LONGEST_LAG >= latest);
        }
        if !report.samples.is_empty() {
            Sample::keep_new(&mut run.record.load.samples, report.samples);
            run.store(rig);
        }
    }

    /// Adds the series of one second to the totals. Returns whether that second is measured.
    fn add(&mut self, record: &LoadRecord, second: u32, series: &Metrics) -> bool {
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
        if second < start + self.load.warmup {
            if second >= start {
                self.add_warmup(series);
            }
            return false;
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
        true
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
    fn made_in(&self, series: &Metrics) -> BTreeMap<usize, Delivered> {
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
