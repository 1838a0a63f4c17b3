//! The part of a run that every kind has: its plan, its record and its leases.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use testrig_plan::Plan;
use testrig_protocol::record::{Closing, LeaseState, RunRecord, SavedRun};
use testrig_protocol::view::{Event, RunState};
use testrig_protocol::worker::{AgentPosition, JobEnd};
use testrig_protocol::{Time, Verdict, Weight};

use crate::lease::Lease;
use crate::messages::Effect;
use crate::rig::Rig;

const EVENTS_KEPT: usize = 100;
const WARNINGS_KEPT: usize = 50;
const LONGEST_REMARK: usize = 500;

#[derive(Debug)]
pub(crate) struct Run {
    pub plan: Arc<Plan>,
    pub record: RunRecord,
    /// Each lease is at the index of its number.
    pub leases: Vec<Lease>,
    /// Why the run has no agents, and since when it has been without.
    pub waiting: Option<String>,
    pub(super) waiting_since: Option<Time>,
    /// Since when enough agents have been ready to start, while others were not.
    pub(super) ready_since: Option<Time>,
    /// Something has happened, so the run should advance.
    pub stale: bool,
    /// The verdict, once the run is judged. The run is forgotten when that is stored.
    pub verdict: Option<Verdict>,
}

impl Run {
    pub fn restore(saved: SavedRun, rig: &mut Rig) -> Self {
        let leases = saved.leases.into_iter();
        let run = Self {
            plan: saved.plan,
            record: saved.record,
            leases: leases.map(|record| Lease::restore(record, rig)).collect(),
            waiting: None,
            waiting_since: Some(rig.now),
            ready_since: None,
            stale: true,
            verdict: None,
        };
        for lease in run.live() {
            if let Some(agent) = rig.agents.get_mut(&lease.record.agent) {
                agent.lease = Some(lease.record.id);
            }
            // The lease's term may have grown, and a worker must not hear of that before it is stored.
            rig.journal.changes.leases.insert(lease.record.id);
        }
        rig.reschedule = true;
        run
    }

    pub fn live(&self) -> impl Iterator<Item = &Lease> {
        self.leases.iter().filter(|lease| lease.is_live())
    }

    pub fn is_open(&self) -> bool {
        self.record.closed.is_none()
    }

    pub fn takes_agents(&self) -> bool {
        self.is_open() && self.plan.needs_agents()
    }

    /// The time since the run's work began.
    pub fn elapsed(&self, now: Time) -> Duration {
        now.since(self.record.started.unwrap_or(now))
    }

    /// The time from the start of its work to its closing, or to `now`.
    pub fn lasted(&self, now: Time) -> Duration {
        self.elapsed(self.record.closed.as_ref().map_or(now, |closed| closed.0))
    }

    pub fn closing(&self) -> Option<&Closing> {
        self.record.closed.as_ref().map(|closed| &closed.1)
    }

    /// Whether the run was closed because its work was used up.
    pub fn is_complete(&self) -> bool {
        self.closing() == Some(&Closing::Complete)
    }

    /// The state of a run that has not finished.
    pub fn state(&self) -> RunState {
        match self.record.started.is_some() || self.live().next().is_some() {
            true => RunState::Running,
            false => RunState::Queued,
        }
    }

    /// The leases of each agent that has taken part, in the order of the agents' names.
    pub fn participants(&self) -> impl Iterator<Item = Vec<&Lease>> {
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for lease in &self.leases {
            if lease.has_worked() || lease.is_live() || lease.record.status.listing.is_some() {
                by_name.entry(&lease.record.agent).or_default().push(lease);
            }
        }
        by_name.into_values()
    }

    pub fn timed_out(&self, elapsed: Duration) -> Option<Closing> {
        let limit = self
            .plan
            .timeouts
            .run
            .filter(|limit| elapsed >= limit.get())?;
        let why = format!("the run took longer than timeouts.run, which is {limit}");
        Some(Closing::GivenUp(why))
    }

    /// An id is used again once its agent has left. A slot's number never is.
    pub(super) fn next_position(&self, weight: Weight, slots: u32) -> AgentPosition {
        let mut taken = Vec::from_iter(self.live().map(|lease| lease.record.position.id));
        taken.sort();
        let id = (1..)
            .zip(taken)
            .take_while(|(id, taken)| id == taken)
            .count() as u32
            + 1;
        let last = self.leases.last().map(|lease| lease.record.position);
        let first_slot = last.map_or(0, |position| position.first_slot + position.slots);
        AgentPosition {
            id,
            agents: 0,
            weight,
            first_slot,
            slots,
        }
    }

    /// Has the run's record stored with the next batch.
    pub fn store(&self, rig: &mut Rig) {
        rig.journal.changes.runs.insert(self.record.id);
    }

    pub fn note(&mut self, warning: bool, text: String, rig: &mut Rig) {
        rig.note_about(Some(self.record.id), warning, text.clone());
        if self.record.events.len() == EVENTS_KEPT {
            self.record.events.remove(0);
        }
        self.record.events.push(Event {
            at: rig.now,
            run: None,
            warning,
            text,
        });
        self.store(rig);
    }

    /// Gives a warning once, now and in the result.
    pub fn warn(&mut self, warning: &str, rig: &mut Rig) {
        let warning: String = warning.chars().take(LONGEST_REMARK).collect();
        if self.record.warnings.len() < WARNINGS_KEPT && !self.record.warnings.contains(&warning) {
            self.record.warnings.push(warning.clone());
            self.note(true, warning, rig);
        }
    }

    /// A run that has already been given up keeps its reason.
    pub fn close(&mut self, closing: Closing, rig: &mut Rig) {
        if let Some((_, Closing::GivenUp(_) | Closing::Overtaxed(_) | Closing::Aborted(_))) =
            self.record.closed
        {
            return;
        }
        let at = self
            .record
            .closed
            .as_ref()
            .map_or(rig.now, |closed| closed.0);
        self.record.closed = Some((at, closing));
        self.waiting = None;
        self.stale = true;
        rig.reschedule = true;
        self.store(rig);
        rig.journal.now(Effect::Refresh);
    }

    /// Ends a lease as its worker has.
    pub fn release(&mut self, index: usize, end: JobEnd, rig: &mut Rig) {
        let lease = &mut self.leases[index];
        if matches!(lease.record.state, LeaseState::Failed(_)) {
            return;
        }
        let name = lease.record.agent.clone();
        let state = match &end {
            JobEnd::Done => LeaseState::Done,
            JobEnd::Failed(why) => LeaseState::Failed(why.chars().take(LONGEST_REMARK).collect()),
        };
        lease.end(state.clone(), rig);
        self.stale = true;
        if let LeaseState::Failed(why) = state {
            self.note(true, format!("{name} failed: {why}"), rig);
        }
    }
}
