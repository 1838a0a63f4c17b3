//! A load as people see it.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use testrig_plan::{Load, Step};

use testrig_protocol::record::{Closing, LoadRecord};
use testrig_protocol::tally::Tally;
use testrig_protocol::units;
use testrig_protocol::view::{
    Asked, Capacity, ErrorCount, LoadView, ScenarioView, StepView, StrainView,
};

use super::LONGEST_LAG;
use crate::judge;
use crate::lease::Lease;
use crate::load::{capacity, shape, users_at};
use crate::run::Run;

/// Of a load that began `span` ago.
pub(super) fn so_far(run: &Run, load: &Load, span: Duration) -> LoadView {
    let seconds = span.min(load.duration().unwrap_or(Duration::MAX));
    // Reports lag behind the clock, so the rate is taken over the time that they cover.
    let reported = run
        .leases
        .iter()
        .map(|lease| lease.record.progress.at)
        .max();
    let mut view = describe(
        run,
        load,
        seconds,
        reported.unwrap_or_default().min(seconds),
    );
    let reporting = run
        .live()
        .filter(|lease| !lease.record.progress.at.is_zero());
    if let Some(slowest) = reporting.map(Lease::whole_seconds).min() {
        let latest = view.whole_seconds;
        view.whole_seconds = slowest.clamp(latest.saturating_sub(LONGEST_LAG), latest);
    }
    view
}

pub(crate) fn result(run: &Run, load: &Load, span: Duration) -> LoadView {
    let seconds = match (&run.record.closed, load.duration()) {
        (Some((_, Closing::Complete)), Some(duration)) => duration,
        (Some((_, Closing::Complete)), None) if !load.finds_capacity => {
            let ends = run
                .leases
                .iter()
                .map(|lease| lease.record.progress.last_request);
            ends.max().unwrap_or_default()
        }
        (_, duration) => span.min(duration.unwrap_or(Duration::MAX)),
    };
    LoadView {
        missed_percent: judge::load::missed_percent(run, load, seconds.as_secs_f64()),
        ..describe(run, load, seconds, seconds)
    }
}

/// How many requests of these steps were not made in the time that is measured.
pub(crate) fn outside(steps: impl Iterator<Item = usize>, books: &LoadRecord) -> f64 {
    let of = |step: u16| {
        books.overtime.get(&step).map_or(0.0, |&count| count as f64)
            + books
                .measures
                .steps
                .get(&step)
                .map_or(0.0, |tally| tally.outside)
    };
    steps.map(|step| of(step as u16)).sum()
}

/// Of these steps, `over` the time that is measured.
pub(crate) fn rate(steps: &[usize], books: &LoadRecord, over: Duration) -> f64 {
    let tallies = steps
        .iter()
        .filter_map(|&step| books.measures.steps.get(&(step as u16)));
    let requests = tallies.map(Tally::requests).sum::<u64>() as f64;
    match over.is_zero() {
        true => 0.0,
        false => (requests - outside(steps.iter().copied(), books)).max(0.0) / over.as_secs_f64(),
    }
}

fn outcomes(tally: &Tally) -> Option<u64> {
    Some(tally.outcomes()).filter(|&outcomes| outcomes != tally.requests())
}

pub(super) fn strain(leases: &[&Lease]) -> Option<StrainView> {
    let (latest, earlier) = leases.split_last()?;
    let mut all = Cow::Borrowed(&latest.record.load.strain);
    earlier
        .iter()
        .for_each(|lease| all.to_mut().merge(&lease.record.load.strain));
    (!all.watched.is_zero()).then(|| StrainView {
        cpu_percent: all.percent(all.running).round(),
        waiting_for_cpu_percent: all.percent(all.queued).round(),
        lateness_ms: (&all.lateness).into(),
    })
}

fn statuses(tally: &Tally) -> BTreeMap<u16, u64> {
    let mut statuses = tally.accepted.clone();
    for (&status, count) in &tally.rejected {
        *statuses.entry(status).or_default() += count;
    }
    statuses
}

/// Sums those with the same cause, and puts the commonest first.
fn errors(all: impl Iterator<Item = (String, u64)>) -> Vec<ErrorCount> {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    all.for_each(|(cause, count)| *counts.entry(cause).or_default() += count);
    let mut errors: Vec<_> = counts
        .into_iter()
        .map(|(cause, count)| ErrorCount { cause, count })
        .collect();
    errors.sort_by_key(|error| Reverse(error.count));
    errors
}

fn subject(load: &Load) -> String {
    let server = load
        .http
        .servers
        .first()
        .map(|one| one.to_string())
        .unwrap_or_default();
    let server = server.trim_end_matches('/');
    let steps = units::counted(load.steps().count() as u64, "step");
    match (load.only_request(), &load.scenarios[..]) {
        (Some(Step { method, path, .. }), _) => format!("{method} {server}{path}"),
        (_, [only]) if let Some(command) = &only.command => command.to_string(),
        (_, [_]) => format!("{steps} at {server}"),
        (_, all) => format!("{} scenarios at {server}", all.len())
            .trim_end_matches(" at ")
            .to_owned(),
    }
}

fn asked(run: &Run, load: &Load, seconds: Duration) -> Asked {
    let (shape, iterations) = (shape(load, &run.record.load), load.extent.iterations());
    Asked {
        users: load.most_users(shape),
        rate: load.arrivals.map(|_| shape.peak()),
        now: load
            .arrivals
            .map_or(users_at(load, shape, seconds).into(), |_| {
                shape.level(seconds.as_secs_f64())
            }),
        varies: shape.points() > 1,
        seconds: load.duration().map(|duration| duration.as_secs_f64()),
        iterations,
        requests: load.only_request().and(iterations),
    }
}

fn describe(run: &Run, load: &Load, seconds: Duration, reported: Duration) -> LoadView {
    let (books, nothing) = (&run.record.load, Tally::default());
    let (total, warmup) = (&books.total, Duration::from_secs(load.warmup.into()));
    let from = Duration::from_secs(run.counts_from(load).into());
    let last_request = run
        .leases
        .iter()
        .map(|lease| lease.record.progress.last_request)
        .max()
        .unwrap_or_default();
    let measured = reported.saturating_sub(from);
    let measured = measured.min(
        load.extent
            .duration()
            .map_or(Duration::MAX, |all| all.saturating_sub(warmup)),
    );
    let steps = (0..).zip(load.steps()).map(|(number, (scenario, step))| {
        let tally = books.measures.steps.get(&number).unwrap_or(&nothing);
        StepView {
            scenario: scenario.name.clone(),
            name: step.map_or(&scenario.name, |step| &step.name).clone(),
            requests: tally.requests(),
            outcomes: outcomes(tally),
            failed: tally.failed(),
            rate: rate(&[number.into()], books, measured),
            latency_ms: (&tally.latency).into(),
            time_ms: tally.into(),
            statuses: statuses(tally),
            errors: errors(
                tally
                    .failures()
                    .map(|(outcome, count)| (outcome.cause(step), count)),
            ),
        }
    });
    let steps: Vec<_> = steps.collect();
    let scenarios = (0..)
        .zip(&load.scenarios)
        .map(|(number, scenario)| ScenarioView {
            name: scenario.name.clone(),
            weight: scenario.weight,
            iterations: books
                .measures
                .scenarios
                .get(&number)
                .copied()
                .unwrap_or_default(),
        });
    let thresholds = load.thresholds.iter().map(|one| match &books.abort {
        Some(outcome) if outcome.expression == one.to_string() => outcome.clone(),
        _ => judge::thresholds::measure(one, load, books, measured),
    });
    let mut thresholds = Vec::from_iter(thresholds);
    thresholds.extend(
        judge::parts::breaches(load, books, &thresholds)
            .into_iter()
            .map(|breach| breach.outcome),
    );
    LoadView {
        request: subject(load),
        asked: asked(run, load, seconds),
        seed: load.seed,
        warmup_seconds: load.warmup,
        seconds: seconds.as_secs_f64(),
        whole_seconds: seconds.as_secs() as u32,
        requests: total.requests(),
        outcomes: outcomes(total),
        failed: total.failed(),
        transfer_seconds: Some(
            last_request
                .saturating_sub(from)
                .max(measured)
                .as_secs_f64(),
        ),
        rate: steps.iter().map(|step| step.rate).sum(),
        bytes_sent: total.bytes_sent,
        bytes_received: total.bytes_received,
        retried: total.retried,
        exact: !run.leases.iter().any(Lease::is_unaccounted),
        missed_percent: 0.0,
        latency_ms: (&total.latency).into(),
        thresholds,
        statuses: statuses(total),
        errors: errors(
            steps
                .iter()
                .flat_map(|step| &step.errors)
                .map(|one| (one.cause.clone(), one.count)),
        ),
        iterations: books.measures.iterations(),
        time_ms: total.into(),
        scenarios: scenarios.collect(),
        steps,
        samples: books.samples.clone(),
        monitors: books.monitors.clone(),
        capacity: load.finds_capacity.then(|| Capacity {
            rate: match capacity::next(load.shape.peak(), &books.trials) {
                capacity::Step::Confirmed(rate) => Some(rate),
                _ => None,
            },
            trials: books.trials.clone(),
        }),
        timeline: Vec::new(),
    }
}
