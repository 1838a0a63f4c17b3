//! A load as people see it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use testrig_metrics::{Histogram, Selection, names};
use testrig_protocol::measures::Strain;
use testrig_protocol::view::{
    Asked, Capacity, ErrorCount, Iterations, LoadView, RunAgent, ScenarioView, SeriesView,
    StepView, StrainView, Timing, TransactionView,
};

use super::figures::Figures;
use super::state::{LoadBody, longest_lag};
use super::{capacity, division, judge, script};
use crate::lease::Lease;
use crate::run::{Detail, Run};

/// Every snapshot lists the stages, so only the first ones are marked.
const MOST_STAGES: usize = 100;

/// The view of a load that has `lasted` so long.
pub(super) fn describe(body: &LoadBody, run: &Run, lasted: Duration, detail: Detail) -> LoadView {
    let (load, is_result) = (&body.load, detail == Detail::Result);
    let progress = || run.leases.iter().map(|lease| &lease.record.progress);
    let counted_to = body.counted_to.filter(|_| !is_result);
    let counted = counted_to.map_or(Duration::MAX, |end| Duration::from_secs(end.into()));
    let last_request = progress()
        .map(|one| one.last_request.min(counted))
        .max()
        .unwrap_or_default();
    let seconds = match load.duration() {
        Some(duration) if is_result && run.is_complete() => duration,
        None if is_result && run.is_complete() && !load.finds_capacity => {
            let ends = load.schedules.iter().filter_map(|one| load.end_of(one));
            ends.fold(last_request, Duration::max)
        }
        duration => lasted.min(duration.unwrap_or(Duration::MAX)),
    };
    // Reports lag behind the clock, so a rate is taken over the time that they cover.
    let reported = match is_result {
        true => seconds,
        false => progress()
            .map(|one| one.at.min(counted))
            .max()
            .unwrap_or_default()
            .min(seconds),
    };
    let figures = Figures::new(body, run);
    let leases = if is_result { &[][..] } else { &run.leases };
    let times = [seconds, reported, last_request];
    let mut view = of_figures(&figures, leases, times, is_result);
    view.exact = !run.leases.iter().any(Lease::is_unaccounted) || run.record.started.is_none();
    view.script = script::describe(run, &figures, reported.max(last_request), detail);
    let reporting = run
        .live()
        .filter(|lease| !lease.record.progress.at.is_zero());
    if is_result {
        view.missed_percent = judge::missed_percent(run, &figures, view.seconds);
        view.series = SeriesView::all(&figures.all);
    } else if let Some(slowest) = counted_to.or(reporting.map(Lease::whole_seconds).min()) {
        let (latest, lag) = (view.whole_seconds, longest_lag(run.record.load.pace));
        view.whole_seconds = slowest.clamp(latest.saturating_sub(lag), latest);
    }
    view
}

fn of_figures(
    figures: &Figures<'_>,
    leases: &[Lease],
    [seconds, reported, last_request]: [Duration; 3],
    is_result: bool,
) -> LoadView {
    let Figures {
        load,
        record,
        overall,
        ..
    } = figures;
    let all_steps = Vec::from_iter(0..figures.steps.len());
    let measured = figures.measured(&all_steps, reported);
    let from =
        Duration::from_secs((load.warmup + record.trial.map_or(0, |(_, start)| start)).into());
    let thresholds = load
        .thresholds
        .iter()
        .enumerate()
        .map(|(number, one)| match &record.abort {
            Some(outcome) if outcome.expression == one.to_string() => outcome.clone(),
            _ => figures.measure(number, reported, is_result),
        });
    let mut thresholds = Vec::from_iter(thresholds);
    // The time of a script includes its graceful stop.
    thresholds.extend(script::metrics::thresholds(figures).map(|one| {
        let outcome = script::metrics::measure(figures, one, reported.max(last_request));
        let abort = record.abort.clone();
        abort
            .filter(|abort| abort.expression == outcome.expression)
            .unwrap_or(outcome)
    }));
    let breaches = judge::parts::breaches(figures, &thresholds);
    let of_checks = script::checks::breaches(figures, &thresholds);
    thresholds.extend(breaches.into_iter().map(|breach| breach.outcome));
    thresholds.extend(of_checks.into_iter().map(|(outcome, _)| outcome));
    LoadView {
        request: load.subject(),
        asked: asked(
            figures,
            leases,
            &Vec::from_iter(0..load.schedules.len()),
            seconds,
        ),
        seed: load.seed,
        warmup_seconds: load.warmup,
        stages: stages(figures),
        seconds: seconds.as_secs_f64(),
        whole_seconds: seconds.as_secs() as u32,
        requests: overall.count(names::REQUESTS),
        outcomes: outcomes(overall),
        failed: overall.count(names::FAILED),
        transfer_seconds: Some(
            last_request
                .saturating_sub(from)
                .max(measured)
                .as_secs_f64(),
        ),
        rate: per_second(overall.sum(names::REQUESTS_IN_TIME), measured),
        bytes_sent: overall.count(names::BYTES_SENT),
        bytes_received: overall.count(names::BYTES_RECEIVED),
        retried: overall.count(names::RETRIED),
        latency_ms: (&*overall.trend(names::LATENCY)).into(),
        first_byte_ms: (&*overall.trend(names::FIRST_BYTE)).into(),
        thresholds,
        statuses: statuses(overall),
        errors: errors(overall),
        iterations: Iterations::of(overall),
        time_ms: Timing::of(overall),
        scenarios: scenarios(figures, leases, seconds),
        steps: steps(figures, reported),
        transactions: transactions(figures, reported),
        streams: streams(overall),
        samples: record.samples.clone(),
        monitors: record.monitors.clone(),
        capacity: load.finds_capacity.then(|| Capacity {
            rate: match capacity::next(load.schedules[0].shape.peak(), &record.trials) {
                capacity::Step::Confirmed(rate) => Some(rate),
                _ => None,
            },
            trials: record.trials.clone(),
        }),
        ..LoadView::default()
    }
}

fn streams(overall: &Selection<'_>) -> Vec<SeriesView> {
    let own = names::OF_STREAMS.into_iter().flat_map(|name| {
        let all = overall.named(name);
        all.map(move |(tags, value)| SeriesView::new((name, tags, value)))
    });
    own.collect()
}

fn stages(figures: &Figures<'_>) -> Vec<f64> {
    let load = figures.load;
    let starts = load.schedules.iter().enumerate().flat_map(|(number, one)| {
        // A person who scales a load replaces the stages that were still to come.
        let followed = load.shape_of(number, &figures.record.shape);
        let planned = one.shape.times().take(MOST_STAGES);
        let kept = planned
            .zip(followed.times())
            .take_while(|(planned, followed)| planned == followed);
        kept.skip(1)
            .map(|(second, _)| one.start_after.as_secs_f64() + second)
    });
    let mut starts = Vec::from_iter(starts);
    starts.sort_by(f64::total_cmp);
    starts.dedup();
    starts.truncate(MOST_STAGES);
    starts
}

fn steps(figures: &Figures<'_>, reported: Duration) -> Vec<StepView> {
    let steps = figures.load.steps().zip(&figures.steps).enumerate();
    // A scenario of a script has no step until it has made a request.
    let steps = steps.filter(|(_, ((_, step), _))| step.is_some() || figures.load.script.is_none());
    let views = steps.map(|(number, ((scenario, step), series))| StepView {
        scenario: scenario.name.clone(),
        name: step.map_or(&scenario.name, |step| &step.name).clone(),
        requests: series.count(names::REQUESTS),
        outcomes: outcomes(series),
        failed: series.count(names::FAILED),
        rate: per_second(
            series.sum(names::REQUESTS_IN_TIME),
            figures.measured(&[number], reported),
        ),
        latency_ms: (&*series.trend(names::LATENCY)).into(),
        first_byte_ms: (&*series.trend(names::FIRST_BYTE)).into(),
        time_ms: Timing::of(series),
        statuses: statuses(series),
        errors: errors(series),
        timeline: Vec::new(),
    });
    views.collect()
}

fn scenarios(figures: &Figures<'_>, leases: &[Lease], seconds: Duration) -> Vec<ScenarioView> {
    let (load, groups) = (figures.load, figures.all.group_by([names::SCENARIO]));
    let views = load.scenarios.iter().map(|scenario| ScenarioView {
        name: scenario.name.clone(),
        weight: scenario.weight,
        asked: (!load.schedules[scenario.schedule].is_shared).then(|| {
            let schedule = &load.schedules[scenario.schedule];
            Asked {
                seconds: schedule.extent.duration().map(|time| time.as_secs_f64()),
                start_after: Some(schedule.start_after.as_secs_f64()).filter(|&start| start > 0.0),
                ..asked(figures, leases, &[scenario.schedule], seconds)
            }
        }),
        iterations: groups
            .get(&[&*scenario.name])
            .map(Iterations::of)
            .unwrap_or_default(),
        timeline: Vec::new(),
    });
    views.collect()
}

fn transactions(figures: &Figures<'_>, reported: Duration) -> Vec<TransactionView> {
    let mut groups = figures.all.group_by([names::SCENARIO, names::TRANSACTION]);
    let views = figures.load.transactions().map(|one| {
        let series = groups
            .remove(&[&*one.scenario.name, one.name])
            .unwrap_or_default();
        let (failed, count) = series.rate(names::TRANSACTION_FAILED);
        TransactionView {
            scenario: one.scenario.name.clone(),
            name: one.name.to_owned(),
            count,
            failed,
            rate: per_second(count as f64, figures.measured(&[one.steps.start], reported)),
            time_ms: (&*series.trend(names::TRANSACTION_TIME)).into(),
            timeline: Vec::new(),
        }
    });
    views.collect()
}

/// What these schedules ask for together, `now` into the run.
fn asked(figures: &Figures<'_>, leases: &[Lease], schedules: &[usize], now: Duration) -> Asked {
    let (load, changed) = (figures.load, &figures.record.shape);
    let own = || {
        schedules
            .iter()
            .map(|&one| (&load.schedules[one], load.shape_of(one, changed)))
    };
    let of_kind = |has_rate: bool| own().filter(move |(one, _)| one.arrivals.is_some() == has_rate);
    let [users, rate] = [false, true].map(|has_rate| load.peak(of_kind(has_rate)));
    let is_alone = schedules.len() == 1;
    let level = |&number: &usize| {
        let (schedule, shape) = (&load.schedules[number], load.shape_of(number, changed));
        let is_spent = division::is_spent(load, number, leases);
        let live = leases.iter().filter(|lease| lease.is_live());
        let at_work = live.map(|lease| f64::from(lease.record.progress.using.of(number).users));
        match rate {
            // Once all its iterations have started, a schedule needs only the users that are still at work.
            None if is_spent => at_work.sum(),
            None => division::users_at(load, schedule, shape, now).into(),
            Some(_) if is_spent || schedule.arrivals.is_none() => 0.0,
            Some(_) if is_alone => {
                shape.level(now.saturating_sub(schedule.start_after).as_secs_f64())
            }
            Some(_) => load.level_at(schedule, shape, now.as_secs_f64()),
        }
    };
    let iterations = own()
        .filter_map(|(one, _)| one.extent.iterations())
        .reduce(u64::saturating_add);
    // Beside a schedule that has a length, a count of iterations is no measure of progress.
    let ends = own().filter_map(|(one, _)| load.end_of(one));
    let longest = ends.max().filter(|_| iterations.is_some());
    let iterations = iterations.filter(|_| longest.is_none());
    let times = || own().map(|(one, _)| (one.start_after, one.extent));
    Asked {
        users: users.map_or_else(
            || own().map(|(one, shape)| one.most_users(shape)).sum(),
            |users| users.round() as u32,
        ),
        rate,
        now: schedules
            .iter()
            .map(level)
            .fold(0.0, |sum, level: f64| sum + level),
        varies: own().any(|(_, shape)| shape.points() > 1)
            || times().any(|one| Some(one) != times().next()),
        seconds: load
            .duration()
            .or(longest)
            .map(|duration| duration.as_secs_f64()),
        iterations,
        requests: load.only_request().and(iterations),
        start_after: None,
        mixed: users.is_some() && rate.is_some(),
    }
}

/// Fills in an agent's row, but for its rate.
pub(super) fn describe_agent(row: &mut RunAgent, leases: &[&Lease]) {
    let (mut latency, mut strain) = (Histogram::default(), Strain::default());
    for part in leases.iter().map(|lease| &lease.record.load) {
        row.requests += part.totals.requests;
        row.failed += part.totals.failed;
        row.users = row.users.max(part.peak_users);
        latency.merge(&part.totals.latency.unpack());
        strain.merge(&part.strain);
    }
    row.latency_ms = (&latency).into();
    row.strain = (!strain.watched.is_zero()).then(|| StrainView {
        cpu_percent: strain.percent(strain.running).round(),
        waiting_for_cpu_percent: strain.percent(strain.queued).round(),
        lateness_ms: (&strain.lateness).into(),
    });
}

fn per_second(count: f64, time: Duration) -> f64 {
    if time.is_zero() {
        0.0
    } else {
        count.max(0.0) / time.as_secs_f64()
    }
}

fn outcomes(series: &Selection<'_>) -> Option<u64> {
    Some(series.rate(names::FAILED).1).filter(|&outcomes| outcomes != series.count(names::REQUESTS))
}

fn statuses(series: &Selection<'_>) -> BTreeMap<u16, u64> {
    let all = series.by_tag(names::RESPONSES, names::STATUS).into_iter();
    all.filter_map(|(status, count)| Some((status.parse().ok()?, count)))
        .collect()
}

/// The causes of failures, the commonest first.
fn errors(series: &Selection<'_>) -> Vec<ErrorCount> {
    let all = series.by_tag(names::ERRORS, names::CAUSE).into_iter();
    let mut errors = Vec::from_iter(all.map(|(cause, count)| ErrorCount {
        cause: cause.to_owned(),
        count,
    }));
    errors.sort_by_key(|error| Reverse(error.count));
    errors
}
