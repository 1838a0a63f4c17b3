//! A load's setup and teardown, each of which one agent runs for the whole rig.
//!
//! The setup runs when all agents are ready, and never twice. For the teardown, all agents end
//! their load and stay. One of them then runs it, and another does if that one is lost.

use std::time::Duration;

use testrig_plan::{Load, Once};
use testrig_protocol::Verdict;
use testrig_protocol::load_record::OnceRecord;
use testrig_protocol::measures::Sample;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::worker::{OnceResult, Task};

use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::{Finding, Run};

fn result_of(record: &Option<OnceRecord>) -> Option<&OnceResult> {
    record.as_ref()?.result.as_ref()
}

fn is_running(record: &Option<OnceRecord>, run: &Run) -> bool {
    (record.as_ref())
        .is_some_and(|one| one.result.is_none() && run.leases[one.lease as usize].is_live())
}

fn failed(role: Once, failure: &Sample) -> String {
    format!(
        "the {role} failed: in {}, {}",
        failure.step, failure.summary
    )
}

pub(super) fn variables(run: &Run) -> Option<String> {
    result_of(&run.record.load.setup)?.variables.clone()
}

/// Has the first agent that can be reached run the setup or the teardown.
fn order(role: Once, run: &mut Run, rig: &mut Rig) {
    let Some(lease) = run
        .leases
        .iter_mut()
        .find(|lease| lease.can_be_steered(rig))
    else {
        return;
    };
    lease.revise(rig);
    let record = Some(OnceRecord {
        lease: lease.record.id.number,
        result: None,
    });
    let text = format!("{} runs the {role}", lease.record.agent);
    match role {
        Once::Setup => run.record.load.setup = record,
        Once::Teardown => run.record.load.teardown = record,
    }
    run.note(false, text, rig);
}

/// Gives a lease that has been told to do something a time for it, which a restart of the hub renews.
fn expect(lease: &mut Lease, time: Duration, rig: &Rig) {
    lease
        .deadline
        .get_or_insert(rig.now + time + lease.record.term);
}

/// Returns whether the load may start.
pub(super) fn set_up(load: &Load, run: &mut Run, rig: &mut Rig) -> bool {
    if run.record.load.setup.is_none() && !load.setup.is_empty() {
        order(Once::Setup, run, rig);
    }
    if let Some(OnceRecord {
        lease,
        result: None,
    }) = run.record.load.setup
    {
        expect(
            &mut run.leases[lease as usize],
            run.plan.timeouts.setup.get(),
            rig,
        );
    }
    load.setup.is_empty()
        || result_of(&run.record.load.setup).is_some_and(|one| one.failure.is_none())
}

/// Why a run that has not started cannot.
pub(super) fn reason_to_close(run: &Run) -> Option<Closing> {
    let setup = run.record.load.setup.as_ref()?;
    let lease = &run.leases[setup.lease as usize];
    match &setup.result {
        Some(result) => Some(Closing::Aborted(failed(
            Once::Setup,
            result.failure.as_ref()?,
        ))),
        None if lease.is_live() => None,
        None => Some(Closing::GivenUp(match &lease.record.state {
            LeaseState::Failed(why) => {
                format!("the setup did not end on {}: {why}", lease.record.agent)
            }
            _ => format!(
                "agent {} was lost during the setup, which is never run twice",
                lease.record.agent
            ),
        })),
    }
}

/// A teardown is owed once the setup or the load has begun.
pub(super) fn owes_teardown(load: &Load, run: &Run) -> bool {
    let record = &run.record;
    let has_begun = record.started.is_some() || record.load.setup.is_some();
    !load.teardown.is_empty() && has_begun && result_of(&record.load.teardown).is_none()
}

/// Moves a closed run towards its teardown. The load may take `grace` to end.
pub(super) fn tear_down(run: &mut Run, grace: Duration, rig: &mut Rig) {
    if is_running(&run.record.load.setup, run) {
        return;
    }
    let is_working = |lease: &&mut Lease| lease.record.state == LeaseState::Working;
    if !std::mem::replace(&mut run.record.load.is_stopping, true) {
        run.leases
            .iter_mut()
            .filter(is_working)
            .for_each(|lease| _ = lease.revise(rig));
        run.store(rig);
    }
    let holder = run.record.load.teardown.as_ref().map(|one| one.lease);
    for lease in run.leases.iter_mut().filter(is_working) {
        match lease.record.progress.finished {
            _ if holder == Some(lease.record.id.number) => {
                expect(lease, run.plan.timeouts.setup.get(), rig)
            }
            true => lease.deadline = None,
            false => expect(lease, grace, rig),
        }
    }
    let is_quiet = run
        .live()
        .all(|lease| !lease.has_worked() || lease.record.progress.finished);
    if is_quiet && !is_running(&run.record.load.teardown, run) {
        order(Once::Teardown, run, rig);
    }
}

/// What a working lease is to do, unless that is its part of the load.
pub(super) fn task(run: &Run, lease: &Lease, grace: Duration) -> Option<Task> {
    let record = &run.record.load;
    if (record.teardown.as_ref()).is_some_and(|one| one.lease == lease.record.id.number) {
        Some(Task::Once {
            role: Once::Teardown,
            variables: variables(run),
        })
    } else if record.is_stopping {
        Some(Task::StopLoad { grace })
    } else {
        (run.record.started.is_none()).then_some(Task::Once {
            role: Once::Setup,
            variables: None,
        })
    }
}

pub(super) fn take_result(run: &mut Run, lease: u32, result: OnceResult, rig: &mut Rig) {
    let record = &mut run.record.load;
    let ordered = [&mut record.setup, &mut record.teardown];
    let own = ordered
        .into_iter()
        .flatten()
        .find(|one| one.lease == lease && one.result.is_none());
    if let Some(own) = own {
        record.samples.splice(..0, result.failure.clone());
        own.result = Some(result);
        let lease = &mut run.leases[lease as usize];
        lease
            .deadline
            .take_if(|_| lease.record.state == LeaseState::Working);
        run.stale = true;
        run.store(rig);
    }
}

pub(super) fn finding(load: &Load, run: &Run) -> Option<Finding> {
    if owes_teardown(load, run) {
        return Some((
            Verdict::Incomplete,
            "no agent was left to run the teardown".to_owned(),
        ));
    }
    let failure = result_of(&run.record.load.teardown)?.failure.as_ref()?;
    // Without a whole setup, the target may not be at fault.
    let verdict = run
        .record
        .started
        .map_or(Verdict::Incomplete, |_| Verdict::Failed);
    Some((verdict, failed(Once::Teardown, failure)))
}
