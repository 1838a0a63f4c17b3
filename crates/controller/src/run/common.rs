//! The part of a run that every kind has: its plan, its record and its leases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use testrig_plan::Plan;
use testrig_protocol::record::{Closing, LeaseState, RunRecord, SavedRun};
use testrig_protocol::view::{Event, RunState};
use testrig_protocol::worker::{AgentPosition, JobEnd};
use testrig_protocol::{AgentName, Time, Verdict, Weight};

use crate::lease::Lease;
use crate::messages::Effect;
use crate::rig::{Rig, time_to_return};

const EVENTS_KEPT: usize = 100;
const WARNINGS_KEPT: usize = 50;
const LONGEST_REMARK: usize = 500;

#[derive(Debug)]
pub(crate) struct Run {
    pub plan: Arc<Plan>,
    pub record: RunRecord,
    /// Each lease is at the index of its number.
    pub leases: Vec<Lease>,
    /// The numbers of each agent's leases.
    numbers: BTreeMap<AgentName, Vec<u32>>,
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
        let mut run = Self {
            plan: saved.plan,
            record: saved.record,
            leases: Vec::with_capacity(saved.leases.len()),
            numbers: BTreeMap::new(),
            waiting: None,
            waiting_since: Some(rig.now),
            ready_since: None,
            stale: true,
            verdict: None,
        };
        for record in saved.leases {
            let mut lease = Lease::restore(record, rig);
            lease.expires = lease.expires + time_to_return(rig.agents.len());
            run.add(lease);
        }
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

    pub(super) fn add(&mut self, lease: Lease) {
        let numbers = self.numbers.entry(lease.record.agent.clone());
        numbers.or_default().push(self.leases.len() as u32);
        self.leases.push(lease);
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

    /// The agents that have had a lease, in order.
    pub(super) fn agent_names(&self) -> impl Iterator<Item = &AgentName> {
        self.numbers.keys()
    }

    /// The leases under which an agent has taken part.
    pub fn leases_of(&self, agent: &AgentName) -> Vec<&Lease> {
        let numbers = self.numbers.get(agent).into_iter().flatten();
        let leases = numbers.map(|&number| &self.leases[number as usize]);
        leases
            .filter(|one| one.has_worked() || one.is_live() || one.record.status.listing.is_some())
            .collect()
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

    /// The highest id among the positions of its agents.
    pub fn last_position(&self) -> u32 {
        let ids = self.live().map(|lease| lease.record.position.id);
        ids.max().unwrap_or(0)
    }

    /// The ids that no agent's position has. An id is used again once its agent has left.
    pub(super) fn free_positions(&self) -> impl Iterator<Item = u32> + use<> {
        let taken = BTreeSet::from_iter(self.live().map(|lease| lease.record.position.id));
        (1..).filter(move |id| !taken.contains(id))
    }

    /// A slot's number is never used again.
    pub(super) fn next_position(&self, id: u32, weight: Weight, slots: u32) -> AgentPosition {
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
