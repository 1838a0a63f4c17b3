//! Taking the series of a report, for its run and for its agent.

use std::mem::take;

use testrig_metrics::{Histogram, Metrics, names};
use testrig_plan::Load;
use testrig_protocol::Cause;
use testrig_protocol::load_record::LoadPart;
use testrig_protocol::measures::{Measures, Sample, Totals};
use testrig_protocol::pace::SMALL_RIG;
use testrig_protocol::record::SavedRun;
use testrig_protocol::worker::Report;

use super::division::full_quotas;
use super::state::{LoadBody, longest_lag};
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
        for (second, stored) in take(&mut saved.series) {
            let series = totals.uncounted.entry(second).or_default();
            series.merge_where(&stored, |_, tags| tags.get(names::AGENT).is_none());
        }
        let counted = [&mut totals.series, &mut totals.warmup].into_iter();
        for series in counted.chain(totals.uncounted.values_mut()) {
            body.learn_steps(series);
        }
        body.totals = totals;
        body
    }

    pub(super) fn record_report(&mut self, run: &mut Run, report: Report, rig: &mut Rig) {
        let (number, pace) = (report.lease.number, run.record.load.pace);
        let (index, is_crowded) = (number as usize, run.leases.len() > MOST_FINE_LEASES);
        let mut latency = None;
        for (second, mut measures) in report.seconds {
            self.learn_steps(&mut measures.series);
            self.bound_series(&mut measures.series, run, rig);
            if self.is_measured(&run.record.load, second) {
                let part = &mut run.leases[index].record.load;
                let latency = latency.get_or_insert_with(|| part.totals.latency.unpack());
                if is_crowded {
                    latency.coarsen();
                    part.strain.lateness.coarsen();
                }
                add_to_agent(part, latency, &measures);
            }
            self.note_recent(number, second, &measures.series);
            chart_agent(run, index, second, &measures.series, rig);
            self.arrived.entry(second).or_default().add(measures.series);
        }
        if let Some(latency) = latency {
            run.leases[index].record.load.totals.latency = latency.into();
        }
        if !pace.is_slow() {
            self.count_whole_seconds(run, rig);
        }
        let latest = run.leases[index].whole_seconds();
        if let Some(recent) = self.recent.get_mut(&number) {
            recent.retain(|&second, _| second + 2 + longest_lag(pace) >= latest);
        }
        if !report.samples.is_empty() {
            Sample::keep_new(&mut run.record.load.samples, report.samples);
            run.store(rig);
        }
    }

    fn note_recent(&mut self, lease: u32, second: u32, series: &Metrics) {
        let made = self.made_in(series);
        let recent = self.recent.entry(lease).or_default();
        let recent = recent.entry(second).or_default();
        recent.requests += series.all().count(names::REQUESTS);
        for (schedule, made) in made {
            *recent.iterations.entry(schedule).or_default() += made.iterations;
        }
    }
}

/// `latency` is the agent's own, unpacked.
fn add_to_agent(part: &mut LoadPart, latency: &mut Histogram, measures: &Measures) {
    let series = measures.series.all();
    latency.merge(&series.trend(names::LATENCY));
    part.totals.requests += series.count(names::REQUESTS);
    part.totals.failed += series.count(names::FAILED);
    part.strain.merge(&measures.strain);
    part.stalled += series.count(names::STALLED);
    let causes = series.by_tag(names::ERRORS, names::CAUSE);
    let shortages = Cause::SHORTAGES.into_iter();
    part.shortages
        .extend(shortages.filter(|one| causes.contains_key(one.name())));
}

/// Only as many agents as a small rig has get a timeline of their own.
fn chart_agent(run: &Run, lease: usize, second: u32, series: &Metrics, rig: &mut Rig) {
    let record = &run.leases[lease].record;
    if record.position.id as usize > SMALL_RIG {
        return;
    }
    let mut totals = Totals::of(&series.all());
    match run.leases.len() > MOST_FINE_TIMELINES {
        true => totals.latency.roughen(),
        false => totals.latency.coarsen(),
    }
    let log = rig.journal.changes.batch.series.entry(run.record.id);
    totals.add_to(log.or_default().entry(second).or_default(), &record.agent);
}
