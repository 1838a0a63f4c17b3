//! The interface between a run and its kind.

use std::any::Any;
use std::fmt::Debug;
use std::time::Duration;

use testrig_files::Content;
use testrig_protocol::record::{Batch, Closing};
use testrig_protocol::suite::EndOrder;
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{Report, Task};
use testrig_protocol::{Time, Verdict};

use super::common::Run;
use crate::agent::Agent;
use crate::lease::Lease;
use crate::rig::Rig;

/// A verdict that a run may not be better than, and the reason.
pub(crate) type Finding = (Verdict, String);

/// How much a view of a run has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    /// A snapshot leaves the long lists out.
    Snapshot,
    Full,
    Result,
}

/// The part of a run that is particular to its kind. The first five methods are all that a simple kind needs.
pub(crate) trait Body: Any + Debug + Send {
    /// Takes a report that its lease has recorded. The lease ends afterwards, if the report says so.
    fn take_report(&mut self, run: &mut Run, report: Report, rig: &mut Rig);

    /// Hands out work, in a run that has started and is open.
    fn work(&mut self, run: &mut Run, rig: &mut Rig);

    /// What a working lease is to do.
    fn task(&self, run: &Run, lease: &Lease, now: Time) -> Task;

    /// Fills in the kind's part of a view. The view may have only some of the run's agents, or none.
    fn describe(&self, run: &Run, view: &mut RunView, detail: Detail, now: Time);

    /// What keeps a finished run from passing.
    fn findings(&self, run: &Run, view: &RunView) -> Vec<Finding>;

    fn reason_to_close(&self, run: &Run, now: Time) -> Option<Closing> {
        run.timed_out(run.elapsed(now)).filter(|_| run.is_open())
    }

    /// How long work in hand may take in a closed run. With `None`, no order to finish is due yet.
    fn closing_grace(&self, run: &Run, _now: Time) -> Option<Duration> {
        Some(run.plan.grace_to_stop())
    }

    /// Whether a closed run still needs its agents.
    fn holds_agents(&self, _run: &Run) -> bool {
        false
    }

    /// Whether the result could still change, although the run is closed and has no agent.
    fn is_busy(&self, _run: &Run) -> bool {
        false
    }

    /// The tests that a lease is to end, whatever its task.
    fn end_orders(&self, _lease: &Lease) -> Vec<EndOrder> {
        Vec::new()
    }

    /// Does what is due for agents that are not yet at work.
    fn prepare(&mut self, _run: &mut Run, _rig: &mut Rig) {}

    /// Whether the hub has all that it needs of a lease whose worker is ready.
    fn is_prepared(&self, _lease: &Lease) -> bool {
        true
    }

    /// How long the ready agents wait for the others. With `None`, all start together.
    fn longest_wait_for_others(&self) -> Option<Duration> {
        None
    }

    /// Is asked once enough agents are ready, until it agrees.
    fn may_start(&mut self, _run: &mut Run, _rig: &mut Rig) -> bool {
        true
    }

    /// Takes back the work of leases that are ending, or have ended.
    fn reclaim(&mut self, _run: &mut Run, _rig: &mut Rig) {}

    /// Has the last word each time that the run advances, open or closed.
    fn review(&mut self, _run: &mut Run, _rig: &mut Rig) {}

    /// Counts whatever was reported and still waits for other agents' reports, as the result is due.
    fn count_all(&mut self, _run: &mut Run, _rig: &mut Rig) {}

    /// Adds to a batch what the kind stores apart from the run's and the leases' records.
    fn store(&mut self, _run: &Run, _batch: &mut Batch, _now: Time) {}

    /// Whether the run has any work that an agent is fit for, now or later.
    fn can_use(&self, _run: &Run, _agent: &Agent) -> bool {
        true
    }

    /// Whether an agent that the run can use would find anything to do now.
    fn has_work_for(&self, _run: &Run, _agent: &Agent) -> bool {
        true
    }

    /// Whether the run ends sooner with more agents.
    fn gains_from_more_agents(&self) -> bool {
        false
    }

    /// The numbers of the leases that it could do without.
    fn spare_leases(&self) -> Vec<u32> {
        Vec::new()
    }

    /// Completes a new lease, before that is added to the run.
    fn enlist(&mut self, _run: &mut Run, _lease: &mut Lease, _rig: &mut Rig) {}

    /// Whether a lease is still of use.
    fn keeps(&self, _run: &Run, _lease: &Lease, _agent: &Agent) -> bool {
        true
    }

    /// Whether a lease's agent has proved unfit. It leaves at once, and is not asked again.
    fn is_benched(&self, _lease: &Lease) -> bool {
        false
    }

    /// The files that agents may fetch, beside those of the plan.
    fn shared_files(&self, _run: &Run) -> Vec<Content> {
        Vec::new()
    }

    /// Whether files that the run needs were lost with a lease.
    fn has_lost_files(&self, lease: &Lease) -> bool {
        lease.was_lost_at_work() && lease.record.status.has_artifacts
    }

    /// Holds a view with a verdict against the run's baseline. Returns any regression.
    fn compare(&self, _run: &Run, _view: &mut RunView) -> Option<Finding> {
        None
    }

    /// What went wrong with the work, without deciding the verdict.
    fn warnings(&self, _run: &Run, _view: &RunView) -> Vec<String> {
        Vec::new()
    }

    /// What went wrong with one lease, without deciding the verdict.
    fn troubles(&self, _lease: &Lease) -> Vec<String> {
        Vec::new()
    }
}
