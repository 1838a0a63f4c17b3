//! What speaks against a load.

pub(super) mod parts;
mod strain;
mod thresholds;

use std::collections::BTreeSet;

use testrig_metrics::names;
use testrig_plan::{Load, MetricSource};
use testrig_protocol::record::{Closing, Gap, LeaseState};
use testrig_protocol::view::LoadView;
use testrig_protocol::{Cause, Verdict, units};

use self::strain::MOST_NAMED;
use super::division::RAMP_STEP;
use super::figures::Figures;
use super::{capacity, script};
use crate::lease::Lease;
use crate::run::{Finding, Run};

/// A load that missed more than this percentage of what was asked is incomplete.
const MOST_MISSED: f64 = 5.0;

/// Whether somebody has asked for figures, and not just for all the load there is.
fn is_exacting(asked: &Load) -> bool {
    asked.has_own_thresholds || !asked.is_flat_out()
}

fn agents(run: &Run, wanted: impl Fn(&Lease) -> bool) -> String {
    let leases = run.leases.iter().filter(|lease| wanted(lease));
    units::list(leases.map(|lease| lease.record.agent.to_string()), 8)
}

/// What agents ran out of.
pub(crate) fn shortages(run: &Run) -> Vec<Finding> {
    let causes = BTreeSet::from_iter(run.leases.iter().flat_map(|one| &one.record.load.shortages));
    let findings = causes.into_iter().map(|cause| {
        let agents = agents(run, |lease| lease.record.load.shortages.contains(cause));
        (
            Verdict::Invalid,
            format!("{agents} ran {}; {}", cause.name(), cause.advice()),
        )
    });
    findings.collect()
}

/// A load that came to its end must also have run every step. A failure explains by itself why one did not.
pub(super) fn findings(run: &Run, figures: &Figures<'_>, load: &LoadView) -> Vec<Finding> {
    let mut findings = match figures.load.finds_capacity {
        true => Vec::from_iter(finding_of_search(run, load)),
        false => findings_of_figures(run, figures, load),
    };
    if run.is_complete() && findings.is_empty() {
        findings.extend(
            parts::unreached(figures)
                .into_iter()
                .map(|why| (Verdict::Incomplete, why)),
        );
    }
    findings
}

pub(super) fn findings_of_figures(
    run: &Run,
    figures: &Figures<'_>,
    load: &LoadView,
) -> Vec<Finding> {
    let (mut findings, asked) = (shortages(run), figures.load);
    if run.record.started.is_none() {
        return findings;
    }
    if is_exacting(asked) {
        let faults = strain::faults(run, figures, load).into_iter();
        findings.extend(faults.map(|reason| (Verdict::Invalid, reason)));
    }
    if run.leases.iter().any(Lease::has_worked) {
        let aborted = matches!(run.closing(), Some(Closing::Aborted(_)));
        let cut_short = matches!(
            run.closing(),
            Some(Closing::Exhausted(_) | Closing::GivenUp(_))
        );
        for (number, (threshold, outcome)) in
            asked.thresholds.iter().zip(&load.thresholds).enumerate()
        {
            // Samples that were lost with their worker, or never taken, say nothing about the target.
            let is_on_drops = threshold.scope().is_some() && threshold.figure().is_on_drops();
            let unmeasured = load.requests == 0 && !load.exact
                || (cut_short || is_on_drops) && outcome.value.is_none();
            let blame = if unmeasured {
                Verdict::Incomplete
            } else {
                Verdict::Failed
            };
            let is_told = aborted
                && threshold.aborts_after().is_some()
                && !threshold.figure().is_on_failures();
            if !outcome.passed && !is_told {
                findings.push((blame, thresholds::breach(run, figures, number, outcome)));
            }
        }
        let breaches = parts::breaches(figures, &load.thresholds).into_iter();
        findings.extend(breaches.map(|breach| (Verdict::Failed, breach.reason)));
        findings.extend(script::findings(run, figures, load));
    }
    let stalled = figures.overall.count(names::STALLED);
    if stalled > 0 && load.thresholds.iter().any(|outcome| !outcome.passed) {
        let agents = agents(run, |lease| lease.record.load.stalled > 0);
        let stalled = units::counted(stalled, "request");
        let reason = format!(
            "agent {agents} was frozen with {stalled} in flight, so the thresholds may have judged it and not the target; keep its machine from being paused"
        );
        findings.push((Verdict::Invalid, reason));
    }
    if load.missed_percent > MOST_MISSED {
        findings.push((Verdict::Incomplete, missed_in_words(asked, load)));
    }
    findings
}

/// What speaks against a search for capacity that came to its end.
fn finding_of_search(run: &Run, load: &LoadView) -> Option<Finding> {
    let search = load.capacity.as_ref().filter(|_| run.is_complete())?;
    let ceiling = capacity::ceiling(&search.trials)?;
    let (rate, why) = (
        units::exact_rate(ceiling.rate),
        ceiling.reason.as_deref().unwrap_or_default(),
    );
    match (ceiling.verdict, search.rate) {
        (Verdict::Invalid, _) => Some((
            Verdict::Invalid,
            format!("the rig reached its limit before the target did: at {rate}, {why}"),
        )),
        (_, None) => Some((
            Verdict::Failed,
            format!("no rate was confirmed: even at {rate}, {why}"),
        )),
        _ => None,
    }
}

/// How much of a finished load, which lasted `seconds`, was not made for want of agents. The schedule that lacks most counts.
pub(super) fn missed_percent(run: &Run, figures: &Figures<'_>, seconds: f64) -> f64 {
    let (load, closing) = (figures.load, run.closing());
    let limits_drops = script::metrics::thresholds(figures)
        .any(|(metric, _)| matches!(metric.source, MetricSource::Dropped(_)));
    let parts = load.schedules.iter().enumerate().map(|(number, schedule)| {
        let made = figures
            .totals
            .made
            .get(&number)
            .copied()
            .unwrap_or_default();
        let shape = load.shape_of(number, &figures.record.shape);
        let asked = |seconds: f64| {
            let end = load
                .end_of(schedule)
                .map_or(seconds, |end| end.as_secs_f64().min(seconds));
            let length = end - schedule.start_after.as_secs_f64();
            // A script's ramp is half a user below its line as it rises, and each user comes by an order.
            let is_stepped =
                schedule.rules.is_some() && schedule.arrivals.is_none() && shape.points() > 1;
            let below = shape.rising_time(length) / 2.0 + shape.peak() * RAMP_STEP;
            shape.area(0.0, length) - if is_stepped { below } else { 0.0 }
        };
        // Any other closing ends the run by the hub's clock, which is a little ahead of the workers'.
        let slack = if matches!(closing, None | Some(Closing::Complete)) {
            0.0
        } else {
            1.0
        };
        match (
            schedule.extent.iterations(),
            schedule
                .arrivals
                .map_or(made.user_seconds, |_| made.offered),
        ) {
            // The script's own threshold says how many of its iterations may lack.
            (Some(_), _)
                if limits_drops
                    && schedule
                        .deadline()
                        .is_some_and(|end| seconds + 1.0 >= end.as_secs_f64()) =>
            {
                1.0
            }
            (Some(all), _) if run.is_complete() => made.iterations as f64 / all as f64,
            (Some(_), _) => 1.0,
            _ if matches!(closing, Some(Closing::Exhausted(_))) => 1.0,
            (None, made) if made >= asked(seconds - slack) => 1.0,
            (None, made) => made / asked(seconds),
        }
    });
    (1e5 * (1.0 - parts.fold(1.0, f64::min))).round() / 1e3
}

pub(super) fn warnings(
    run: &Run,
    figures: &Figures<'_>,
    load: &LoadView,
    finished: bool,
) -> Vec<String> {
    let asked = figures.load;
    let mut warnings = Vec::new();
    if !asked.finds_capacity && (finished || load.seconds >= f64::from(asked.warmup + 2)) {
        // While the load runs, this is the notice that it may end as invalid.
        let (faults, is_reason) = (
            strain::faults(run, figures, load),
            finished && is_exacting(asked),
        );
        if faults.is_empty() && asked.is_flat_out() {
            warnings.extend(strain::limits(run).take(MOST_NAMED));
        }
        warnings.extend(faults.into_iter().filter(|_| !is_reason));
    }
    if finished && run.record.started.is_some() && load.seconds >= 3.0 {
        let is_seen = |name: &&String| {
            load.monitors
                .iter()
                .any(|one| one.process.as_ref() == Some(name))
        };
        let unseen = run
            .plan
            .agents
            .processes
            .iter()
            .filter(|name| !is_seen(name));
        warnings.extend(unseen.map(|name| format!("no monitor saw a process named {name}")));
    }
    let steps = figures.steps.iter().zip(asked.steps());
    warnings.extend(steps.filter_map(|(series, (_, step))| {
        let step = step.filter(|step| step.protocol() == testrig_plan::Protocol::WebSocket && step.stream.is_none())?;
        let sent = series.count(names::MESSAGES_SENT);
        (sent >= 10 && series.count(names::MESSAGES_RECEIVED) >= sent + sent / 2).then(|| format!(
            "{} got far more messages than it sent, so its latency may be that of other messages; name the answer with `until`",
            step.name
        ))
    }));
    let overtime =
        figures.overall.sum(names::REQUESTS) - figures.overall.sum(names::REQUESTS_IN_TIME);
    let overtime = overtime as u64;
    if finished && asked.rate_schedules().next().is_some() && overtime * 10 > load.requests.max(100)
    {
        warnings.push(format!(
            "{} of the requests ended after the time was up, and are in no rate; a longer duration shows whether the target keeps up",
            units::share(overtime, load.requests)
        ));
    }
    let unmeasured = load.thresholds.iter().filter(|one| {
        finished
            && run.record.started.is_some()
            && one.passed
            && one.value.is_none()
            && asked.script.is_some()
    });
    warnings.extend(
        unmeasured
            .map(|one| format!("`{}` held without any sample", one.expression))
            .take(MOST_NAMED),
    );
    if load.retried > 0 {
        warnings.push(format!(
            "{} had to be sent again, because the server refused an HTTP/2 stream, or closed a kept connection without answering; after a close, it may have seen both",
            units::counted(load.retried, "request")
        ));
    }
    // Below a tenth of a percent it is the moment that a handover takes.
    if (0.1..=MOST_MISSED).contains(&load.missed_percent) {
        warnings.push(missed_in_words(asked, load));
    }
    warnings
}

fn missed_in_words(asked: &Load, load: &LoadView) -> String {
    let late = asked.scenarios.iter().zip(&load.scenarios).find_map(|(scenario, view)| {
        let schedule = &asked.schedules[scenario.schedule];
        let (made, all) = (view.iterations.ended(), schedule.extent.iterations()?);
        let is_late = load.seconds + 1.0 >= schedule.deadline()?.as_secs_f64() && made < all;
        let (made, all) = (units::count(made), units::counted(all, "iteration"));
        is_late.then(|| format!("{} made {made} of {all} within its maxDuration; raise that, or set a threshold on dropped_iterations", scenario.name))
    });
    if let Some(late) = late {
        return late;
    }
    let whose = if asked.schedules.len() > 1 {
        "one scenario's"
    } else {
        "the"
    };
    let missed = units::percent(load.missed_percent);
    format!("{missed} of {whose} load was not made, because agents were missing or paused")
}

pub(super) fn troubles(lease: &Lease, asked: &Load) -> Vec<String> {
    let (name, paused) = (&lease.record.agent, lease.record.progress.paused);
    let mut troubles = Vec::new();
    if lease.record.state == LeaseState::Lost && !lease.has_worked() {
        return vec![format!("agent {name} was lost before it had begun")];
    }
    if let Some(Gap { from, to }) = lease.record.gap {
        troubles.push(format!(
            "agent {name} was lost, which left a gap of {} for up to {}, after {} of the run",
            match asked.rate_schedules().count() {
                0 => units::counted(lease.record.load.held.users(), "user"),
                all if all == asked.schedules.len() => "its share of the rate".to_owned(),
                _ => "its share of the load".to_owned(),
            },
            units::duration(to.saturating_sub(from)),
            units::duration(from),
        ));
    } else if !paused.is_zero() {
        let paused = units::duration(paused);
        troubles.push(format!(
            "agent {name} paused for {paused}, while it was frozen or could not reach the hub"
        ));
    }
    let most = lease.record.progress.most_users;
    if lease.has_worked() && lease.record.load.peak_users >= most {
        let most = units::counted(most, "user");
        let what = lease
            .record
            .progress
            .scarce
            .unwrap_or(Cause::NoDescriptors)
            .name()
            .trim_start_matches("out of ");
        troubles.push(format!(
            "agent {name} has {what} for only {most}, so it took no more"
        ));
    }
    if lease.record.state == LeaseState::Lost && lease.has_worked() {
        troubles.push(format!(
            "the last requests of agent {name} were never reported, so the server may have seen more than are counted"
        ));
    }
    troubles
}
