//! What speaks against a load.

use testrig_plan::{Figure, Load, Threshold};
use testrig_protocol::record::{Closing, Gap, LeaseState};
use testrig_protocol::tally::Tally;
use testrig_protocol::view::{LoadView, ThresholdView};
use testrig_protocol::{Verdict, units};

use crate::lease::Lease;
use crate::run::Run;

/// A load that missed more than this percentage of what was asked is incomplete.
const MOST_MISSED: f64 = 5.0;

pub(super) fn findings(run: &Run, asked: &Load, load: &LoadView) -> Vec<(Verdict, String)> {
    let mut findings = Vec::new();
    for cause in run
        .record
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
    if run.leases.iter().any(Lease::has_worked) {
        // Samples that were lost with their worker say nothing about the target.
        let all_lost = load.requests == 0 && !load.exact;
        let blame = if all_lost {
            Verdict::Incomplete
        } else {
            Verdict::Failed
        };
        for (threshold, outcome) in asked.thresholds.iter().zip(&load.thresholds) {
            if !outcome.passed {
                findings.push((blame, breach(asked, &run.record.total, threshold, outcome)));
            }
        }
    }
    if run.record.total.stalled > 0 && load.thresholds.iter().any(|outcome| !outcome.passed) {
        let stalled = units::counted(run.record.total.stalled, "request");
        let reason = format!(
            "an agent was frozen with {stalled} in flight, so the thresholds may have judged it and not the target"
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

fn breach(load: &Load, total: &Tally, threshold: &Threshold, outcome: &ThresholdView) -> String {
    let breach = format!("`{threshold}` did not hold ({})", outcome.value_in_words());
    let on_failures = matches!(
        threshold.figure(),
        Figure::FailedPercent | Figure::FailedCount
    );
    match commonest_failure(load, total) {
        Some(cause) if on_failures => format!("{breach}: {cause}"),
        _ => breach,
    }
}

fn commonest_failure(load: &Load, total: &Tally) -> Option<String> {
    let server = load.step.url.url().authority();
    let errors = total.errors.iter().map(|(cause, count)| {
        (
            count,
            format!("{} at {server}; {}", cause.name(), cause.advice()),
        )
    });
    let statuses = total.rejected.iter();
    let statuses =
        statuses.map(|(status, count)| (count, format!("{server} answered with status {status}")));
    errors.chain(statuses).max().map(|(_, words)| words)
}

pub(crate) fn threshold(threshold: &Threshold, total: &Tally, rate: f64) -> ThresholdView {
    let (requests, failed) = (total.requests() as f64, total.failed() as f64);
    let value = match threshold.figure() {
        _ if total.requests() == 0 => None,
        Figure::Percentile(percent) => total.latency.percentile(percent),
        Figure::Mean => total.latency.mean(),
        Figure::FailedPercent => Some(100.0 * failed / requests),
        Figure::FailedCount => Some(failed),
        Figure::Rate => Some(rate),
        Figure::Requests => Some(requests),
    };
    ThresholdView {
        expression: threshold.to_string(),
        value,
        unit: threshold.figure().unit(),
        passed: value.is_some_and(|value| threshold.holds(value)),
    }
}

/// How much of a finished load, which lasted `seconds`, was not made for want of agents.
pub(crate) fn missed_percent(run: &Run, load: &Load, seconds: f64) -> f64 {
    let total = &run.record.total;
    let made = match (load.extent.iterations(), &run.record.closed) {
        (Some(all), Some((_, Closing::Complete))) => total.requests() as f64 / all as f64,
        (None, closed) if seconds > 0.0 => {
            let worked = total.user_time.as_secs_f64() / f64::from(load.users.get());
            // A stop ends the run by the hub's clock, which is a little ahead of the workers'.
            let stopped = matches!(closed, Some((_, Closing::Stopped)));
            if stopped && seconds - worked < 1.0 {
                1.0
            } else {
                worked / seconds
            }
        }
        _ => 1.0,
    };
    (1e5 * (1.0 - made).max(0.0)).round() / 1e3
}

pub(super) fn warnings(load: &LoadView) -> Vec<String> {
    let mut warnings = Vec::new();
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

pub(super) fn troubles(lease: &Lease) -> Vec<String> {
    let (name, paused) = (&lease.record.agent, lease.record.progress.paused);
    let mut troubles = Vec::new();
    if let Some(Gap { users, from, to }) = lease.record.gap {
        troubles.push(format!(
            "agent {name} was lost, which left a gap of {} for up to {}, after {} of the run",
            units::counted(users, "user"),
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
        troubles.push(format!(
            "agent {name} has file descriptors for only {most}, so it took no more"
        ));
    }
    if lease.record.state == LeaseState::Lost && lease.has_worked() {
        troubles.push(format!(
            "the last requests of agent {name} were never reported, so the server may have seen more than are counted"
        ));
    }
    troubles
}
