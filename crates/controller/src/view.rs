//! The controller's state as people see it.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use testrig_protocol::AgentName;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::tally::Tally;
use testrig_protocol::view::{
    AgentView, Asked, ErrorCount, Kind, LoadView, RunAgent, RunState, RunView,
};

use crate::agent::Agent;
use crate::judge;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

/// Charts wait no longer than this for a silent agent's seconds.
pub(crate) const LONGEST_LAG: u32 = 2;

pub(crate) fn agent(agent: &Agent, lease: Option<&Lease>) -> AgentView {
    let counters = agent.samples.back().copied();
    AgentView {
        name: agent.record.name.clone(),
        state: agent.state(),
        draining: lease.is_some() && agent.is_withdrawn(),
        connected: agent.link.is_some(),
        weight: agent.weight(),
        attributes: agent.attributes.clone(),
        run: agent.lease.map(|lease| lease.run),
        users: lease.map_or(0, |lease| lease.record.progress.using.users),
        cpu_percent: counters.map_or(0.0, |counters| counters.cpu_percent),
        memory_bytes: counters.map_or(0, |counters| counters.memory_bytes),
        counters,
    }
}

/// A run that is not yet known to be finished.
pub(crate) fn so_far(run: &Run, rig: &Rig) -> RunView {
    let seconds = span(run, rig);
    // Reports lag behind the clock, so the rate is taken over the time that they cover.
    let reported = run
        .leases
        .iter()
        .map(|lease| lease.record.progress.at)
        .max();
    let mut load = load(run, seconds, reported.unwrap_or_default().min(seconds));
    let reporting = run
        .live()
        .filter(|lease| !lease.record.progress.at.is_zero());
    if let Some(slowest) = reporting.map(Lease::whole_seconds).min() {
        let latest = load.whole_seconds;
        load.whole_seconds = slowest.clamp(latest.saturating_sub(LONGEST_LAG), latest);
    }
    let whole = load.whole_seconds;
    let rate =
        |leases: &[&Lease], _: &Tally| leases.iter().map(|l| l.rate(whole)).sum::<u64>() as f64;
    describe(run, load, agents(run, rate))
}

pub(crate) fn result(run: &Run, rig: &Rig) -> RunView {
    let seconds = match (&run.record.closed, run.load().extent.duration()) {
        (Some((_, Closing::Complete)), Some(duration)) => duration,
        (Some((_, Closing::Complete)), None) => {
            let ends = run
                .leases
                .iter()
                .map(|lease| lease.record.progress.last_request);
            ends.max().unwrap_or_default()
        }
        _ => span(run, rig),
    };
    let mut load = load(run, seconds, seconds);
    load.missed_percent = judge::missed_percent(run, load.seconds);
    let (verdict, reasons) = judge::verdict(run, &load);
    RunView {
        state: RunState::Finished,
        verdict: Some(verdict),
        reasons,
        ending: false,
        finished_at: Some(rig.now),
        ..describe(run, load, agents(run, |_, total| rate(total, seconds)))
    }
}

/// Of a run that has not finished.
pub(crate) fn state(run: &Run) -> RunState {
    match run.record.started.is_some() || run.live().next().is_some() {
        true => RunState::Running,
        false => RunState::Queued,
    }
}

fn describe(run: &Run, load: LoadView, agents: Vec<RunAgent>) -> RunView {
    RunView {
        id: run.record.id,
        name: run.plan.name.clone(),
        kind: Kind::Load,
        state: state(run),
        verdict: None,
        reasons: Vec::new(),
        warnings: judge::warnings(run, &load),
        waiting: run.waiting.clone(),
        ending: !run.is_open(),
        submitted_at: run.record.submitted,
        started_at: run.record.started,
        finished_at: None,
        agents,
        load,
        events: run.record.events.clone(),
    }
}

/// How long the load has lasted by the hub's clock.
fn span(run: &Run, rig: &Rig) -> Duration {
    let end = run
        .record
        .closed
        .as_ref()
        .map_or(rig.now, |closed| closed.0);
    run.elapsed(end)
        .min(run.load().extent.duration().unwrap_or(Duration::MAX))
}

fn rate(total: &Tally, over: Duration) -> f64 {
    match over.is_zero() {
        true => 0.0,
        false => total.requests() as f64 / over.as_secs_f64(),
    }
}

fn load(run: &Run, seconds: Duration, reported: Duration) -> LoadView {
    let (load, total) = (run.load(), &run.record.total);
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
        exact: !run.leases.iter().any(is_lost),
        missed_percent: 0.0,
        latency_ms: (&total.latency).into(),
        thresholds: load
            .thresholds
            .iter()
            .map(|t| judge::threshold(t, total, rate))
            .collect(),
        statuses,
        errors,
    }
}

fn is_lost(lease: &Lease) -> bool {
    lease.record.state == LeaseState::Lost
}

/// One row for each agent, however many leases it has had.
fn agents(run: &Run, rate: impl Fn(&[&Lease], &Tally) -> f64) -> Vec<RunAgent> {
    let mut by_name: BTreeMap<&AgentName, Vec<&Lease>> = BTreeMap::new();
    for lease in run.leases.iter().filter(|l| l.has_worked() || l.is_live()) {
        by_name.entry(&lease.record.agent).or_default().push(lease);
    }
    let rows = by_name.into_iter().filter_map(|(name, leases)| {
        let (latest, earlier) = leases.split_last()?;
        let mut total = Cow::Borrowed(&latest.record.total);
        earlier
            .iter()
            .for_each(|lease| total.to_mut().merge(&lease.record.total));
        Some(RunAgent {
            name: name.clone(),
            weight: latest.record.weight,
            users: leases.iter().map(|lease| lease.record.peak_users).max()?,
            requests: total.requests(),
            failed: total.failed(),
            rate: rate(&leases, &total),
            latency_ms: (&total.latency).into(),
            lost: leases.iter().any(|lease| is_lost(lease)),
        })
    });
    rows.collect()
}
