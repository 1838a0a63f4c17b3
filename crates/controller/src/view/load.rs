//! A load as people see it.

use std::cmp::Reverse;
use std::time::Duration;

use testrig_plan::Load;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::tally::Tally;
use testrig_protocol::view::{Asked, ErrorCount, LoadView};

use super::LONGEST_LAG;
use crate::judge;
use crate::lease::Lease;
use crate::run::Run;

/// Of a load that began `span` ago.
pub(super) fn so_far(run: &Run, load: &Load, span: Duration) -> LoadView {
    let seconds = span.min(load.extent.duration().unwrap_or(Duration::MAX));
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

pub(super) fn result(run: &Run, load: &Load, span: Duration) -> LoadView {
    let seconds = match (&run.record.closed, load.extent.duration()) {
        (Some((_, Closing::Complete)), Some(duration)) => duration,
        (Some((_, Closing::Complete)), None) => {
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

pub(super) fn rate(total: &Tally, over: Duration) -> f64 {
    match over.is_zero() {
        true => 0.0,
        false => total.requests() as f64 / over.as_secs_f64(),
    }
}

fn describe(run: &Run, load: &Load, seconds: Duration, reported: Duration) -> LoadView {
    let total = &run.record.total;
    let rate = rate(total, reported);
    let mut statuses = total.accepted.clone();
    statuses.extend(&total.rejected);
    let rejected = total
        .rejected
        .iter()
        .map(|(status, count)| (format!("status {status}"), count));
    let errors = total
        .errors
        .iter()
        .map(|(cause, count)| (cause.name().to_owned(), count));
    let mut errors: Vec<_> = errors
        .chain(rejected)
        .map(|(cause, &count)| ErrorCount { cause, count })
        .collect();
    errors.sort_by_key(|error| Reverse(error.count));
    LoadView {
        request: format!("{} {}", load.step.method, load.step.url),
        asked: Asked {
            users: load.users.get(),
            seconds: load
                .extent
                .duration()
                .map(|duration| duration.as_secs_f64()),
            requests: load.extent.iterations(),
        },
        seconds: seconds.as_secs_f64(),
        whole_seconds: seconds.as_secs() as u32,
        requests: total.requests(),
        failed: total.failed(),
        rate,
        bytes_sent: total.bytes_sent,
        bytes_received: total.bytes_received,
        retried: total.retried,
        exact: !run
            .leases
            .iter()
            .any(|l| l.record.state == LeaseState::Lost && l.has_worked()),
        missed_percent: 0.0,
        latency_ms: (&total.latency).into(),
        thresholds: load
            .thresholds
            .iter()
            .map(|t| judge::load::threshold(t, total, rate))
            .collect(),
        statuses,
        errors,
    }
}
