//! What speaks against a load.

use testrig_plan::Load;
use testrig_protocol::record::{Closing, Gap, LeaseState};
use testrig_protocol::tally::Cause;
use testrig_protocol::view::LoadView;
use testrig_protocol::{Verdict, units};

use super::{parts, strain, thresholds};
use crate::lease::Lease;
use crate::load::{capacity, shape};
use crate::run::Run;

/// A load that missed more than this percentage of what was asked is incomplete.
const MOST_MISSED: f64 = 5.0;
/// The most agents whose strain is spelled out.
const MOST_NAMED: usize = 5;

/// Whether somebody has asked for figures, and not just for all the load there is.
fn is_exacting(asked: &Load) -> bool {
    asked.has_own_thresholds || !asked.is_flat_out()
}

/// What agents ran out of.
pub(super) fn shortages(run: &Run) -> Vec<(Verdict, String)> {
    let (mut findings, books) = (Vec::new(), &run.record.load);
    for cause in books
        .total
        .errors
        .keys()
        .filter(|cause| cause.is_the_rigs())
    {
        let struck = run
            .leases
            .iter()
            .filter(|l| l.record.total.errors.contains_key(cause));
        let agents = units::list(struck.map(|lease| lease.record.agent.to_string()), 8);
        let reason = format!("{agents} ran {}; {}", cause.name(), cause.advice());
        findings.push((Verdict::Invalid, reason));
    }
    findings
}

pub(crate) fn findings(run: &Run, asked: &Load, load: &LoadView) -> Vec<(Verdict, String)> {
    let (mut findings, books) = (shortages(run), &run.record.load);
    if is_exacting(asked) {
        let faults = strain::faults(run, asked, load)
            .into_iter()
            .take(MOST_NAMED);
        findings.extend(faults.map(|reason| (Verdict::Invalid, reason)));
    }
    if run.leases.iter().any(Lease::has_worked) {
        let aborted = matches!(run.record.closed, Some((_, Closing::Aborted(_))));
        let cut_short = matches!(
            run.record.closed,
            Some((_, Closing::Exhausted(_) | Closing::GivenUp(_)))
        );
        for (threshold, outcome) in asked.thresholds.iter().zip(&load.thresholds) {
            // Samples that were lost with their worker, or never taken, say nothing about the target.
            let unmeasured =
                load.requests == 0 && !load.exact || cut_short && outcome.value.is_none();
            let blame = if unmeasured {
                Verdict::Incomplete
            } else {
                Verdict::Failed
            };
            let is_told = aborted
                && threshold.aborts_after().is_some()
                && !threshold.figure().is_on_failures();
            if !outcome.passed && !is_told {
                findings.push((blame, thresholds::breach(threshold, outcome, asked, books)));
            }
        }
        let breaches = parts::breaches(asked, books, &load.thresholds).into_iter();
        findings.extend(breaches.map(|breach| (Verdict::Failed, breach.reason)));
    }
    if books.total.stalled > 0 && load.thresholds.iter().any(|outcome| !outcome.passed) {
        let frozen = run
            .leases
            .iter()
            .filter(|lease| lease.record.total.stalled > 0);
        let agents = units::list(frozen.map(|lease| lease.record.agent.to_string()), 8);
        let stalled = units::counted(books.total.stalled, "request");
        let reason = format!(
            "agent {agents} was frozen with {stalled} in flight, so the thresholds may have judged it and not the target; keep its machine from being paused"
        );
        findings.push((Verdict::Invalid, reason));
    }
    if load.missed_percent > MOST_MISSED {
        let missed = units::percent(load.missed_percent);
        let reason =
            format!("{missed} of the load was not made, because agents were missing or paused");
        findings.push((Verdict::Incomplete, reason));
    }
    findings
}

/// Adds what never ran in a load that came to its end. A failure explains that by itself.
pub(super) fn with_unreached(
    mut findings: Vec<(Verdict, String)>,
    run: &Run,
    asked: &Load,
) -> Vec<(Verdict, String)> {
    let is_complete = matches!(run.record.closed, Some((_, Closing::Complete)));
    if is_complete && findings.is_empty() {
        findings.extend(
            parts::unreached(asked, &run.record.load)
                .into_iter()
                .map(|reason| (Verdict::Incomplete, reason)),
        );
    }
    findings
}

/// What speaks against a search for capacity that came to its end.
pub(super) fn finding_of_search(run: &Run, load: &LoadView) -> Option<(Verdict, String)> {
    let search = load
        .capacity
        .as_ref()
        .filter(|_| matches!(run.record.closed, Some((_, Closing::Complete))))?;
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

/// How much of a finished load, which lasted `seconds`, was not made for want of agents.
pub(crate) fn missed_percent(run: &Run, load: &Load, seconds: f64) -> f64 {
    let (books, closing) = (
        &run.record.load,
        run.record.closed.as_ref().map(|closed| &closed.1),
    );
    let shape = shape(load, books);
    let made = match (load.extent.iterations(), closing) {
        (Some(all), Some(Closing::Complete)) => books.made.iterations as f64 / all as f64,
        (Some(_), _) | (_, Some(Closing::Exhausted(_))) => 1.0,
        // Any other closing ends the run by the hub's clock, which is a little ahead of the workers'.
        (None, closing) => {
            let slack = if matches!(closing, None | Some(Closing::Complete)) {
                0.0
            } else {
                1.0
            };
            let made = load
                .arrivals
                .map_or(books.made.user_time.as_secs_f64(), |_| books.made.offered);
            match made >= shape.area(0.0, seconds - slack) {
                true => 1.0,
                false => made / shape.area(0.0, seconds),
            }
        }
    };
    (1e5 * (1.0 - made).max(0.0)).round() / 1e3
}

pub(super) fn warnings(run: &Run, asked: &Load, load: &LoadView, finished: bool) -> Vec<String> {
    let mut warnings = Vec::new();
    if !asked.finds_capacity && (finished || load.seconds >= f64::from(asked.warmup + 2)) {
        // While it runs, this is the notice that it may end as invalid.
        let (faults, is_reason) = (
            strain::faults(run, asked, load),
            finished && is_exacting(asked),
        );
        if faults.is_empty() && asked.is_flat_out() {
            warnings.extend(strain::limits(run).take(MOST_NAMED));
        }
        warnings.extend(faults.into_iter().filter(|_| !is_reason).take(MOST_NAMED));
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
    let repeated = asked
        .steps()
        .enumerate()
        .filter(|(_, (_, step))| !step.is_some_and(|step| step.once));
    let overtime =
        crate::view::load::outside(repeated.map(|(number, _)| number), &run.record.load) as u64;
    if finished && asked.arrivals.is_some() && overtime * 10 > load.requests.max(100) {
        warnings.push(format!(
            "{} of the requests ended after the time was up, and are in no rate; a longer duration shows whether the target keeps up",
            units::share(overtime, load.requests)
        ));
    }
    if load.retried > 0 {
        warnings.push(format!(
            "{} had to be sent again, because the server closed a kept connection without answering; it may have seen both",
            units::counted(load.retried, "request")
        ));
    }
    // Below a tenth of a percent it is the moment that a handover takes.
    if (0.1..=MOST_MISSED).contains(&load.missed_percent) {
        let missed = units::percent(load.missed_percent);
        warnings.push(format!(
            "{missed} of the load was not made, because agents were missing or paused"
        ));
    }
    warnings
}

pub(super) fn troubles(lease: &Lease, asked: &Load) -> Vec<String> {
    let (name, paused) = (&lease.record.agent, lease.record.progress.paused);
    let mut troubles = Vec::new();
    if let Some(Gap { users, from, to }) = lease.record.gap {
        troubles.push(format!(
            "agent {name} was lost, which left a gap of {} for up to {}, after {} of the run",
            asked
                .arrivals
                .map_or(units::counted(users, "user"), |_| "its share of the rate"
                    .to_owned()),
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
    if lease.has_worked() && lease.record.peak_users >= most {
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
