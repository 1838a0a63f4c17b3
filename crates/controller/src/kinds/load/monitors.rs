//! The counters of agents and monitored machines, beside a load's seconds.

use std::time::Duration;

use testrig_protocol::record::LeaseState;
use testrig_protocol::view::{MonitorView, Usage};
use testrig_protocol::worker::Counters;

use crate::rig::Rig;
use crate::run::Run;

/// The most monitors, as every snapshot lists them.
const MOST_MONITORS: usize = 200;
/// The most agents whose counters are kept for each second.
const CHARTED_AGENTS: u32 = 16;

/// The second that a sample is of, which is the one that has just passed.
fn sampled_second(run: &Run, rig: &Rig) -> Option<u32> {
    Some(
        run.elapsed(rig.now)
            .checked_sub(Duration::from_millis(500))?
            .as_secs() as u32,
    )
}

/// Takes the samples of the agent that holds a lease. They are a second apart, and the last is new.
pub(crate) fn chart(run: &Run, lease: u32, samples: &[Counters], rig: &mut Rig) {
    let record = &run.leases[lease as usize].record;
    let is_charted = run.record.started.is_some()
        && run.is_open()
        && record.state == LeaseState::Working
        && record.position.id <= CHARTED_AGENTS;
    let Some(latest) = sampled_second(run, rig).filter(|_| is_charted) else {
        return;
    };
    for (second, &counters) in (0..=latest).rev().zip(samples.iter().rev()) {
        let all = &mut rig.journal.changes.batch.usage;
        let machines = all.entry((run.record.id, second)).or_default();
        (machines.agents).push(Usage::of_machine(&record.agent, counters));
    }
}

/// Takes a monitor's sample.
pub(crate) fn monitor(run: &mut Run, samples: impl Iterator<Item = Usage>, rig: &mut Rig) {
    let Some(second) = sampled_second(run, rig) else {
        return;
    };
    let monitors = &mut run.record.load.monitors;
    for usage in samples {
        let index = monitors
            .iter()
            .position(|one| one.is_about(&usage))
            .unwrap_or(monitors.len());
        if index == MOST_MONITORS {
            continue;
        }
        monitors.extend((index == monitors.len()).then(|| MonitorView::new(&usage)));
        monitors[index].add(&usage);
        rig.journal
            .changes
            .batch
            .usage
            .entry((run.record.id, second))
            .or_default()
            .monitors
            .push(usage);
    }
    monitors.sort_by_key(MonitorView::label);
    run.store(rig);
}

pub(super) fn warn_if_unmonitored(run: &mut Run, rig: &mut Rig) {
    let mut connected = rig.agents.values().filter(|agent| agent.link.is_some());
    if let Some(wanted) = &run.plan.agents.monitor
        && !connected.any(|agent| agent.is_monitor_for(&run.plan.agents))
    {
        run.warn(
            &format!("no connected agent matched `monitor` ({wanted}) at the start"),
            rig,
        );
    }
}
