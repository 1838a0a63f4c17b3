//! One agent's part in one run.

use std::time::Duration;

use testrig_protocol::record::{LeaseRecord, LeaseState};
use testrig_protocol::worker::{AgentPosition, Instance, JobStatus, Progress, Report, Stage};
use testrig_protocol::{LeaseId, Time};

use crate::agent::Agent;
use crate::messages::Connection;
use crate::rig::Rig;

#[derive(Debug)]
pub(crate) struct Lease {
    pub record: LeaseRecord,
    /// When the lease's work may be given away.
    pub expires: Time,
    /// When the worker must have done what it was told, if that has an end.
    pub deadline: Option<Time>,
    /// The revision of the lease's latest report.
    confirmed: u32,
}

/// Several times what looking up a name may take.
const LONGEST_PREPARATION: Duration = Duration::from_secs(30);

/// A worker's lease runs from when it sent a heartbeat, which is before the hub heard it. The
/// margin covers clocks that run at different speeds, and requests that are still in flight.
fn with_margin(term: Duration) -> Duration {
    term + term / 10
}

impl Lease {
    pub fn new(
        id: LeaseId,
        agent: &Agent,
        instance: Instance,
        position: AgentPosition,
        allowance: Duration,
        rig: &Rig,
    ) -> Self {
        let record = LeaseRecord {
            id,
            agent: agent.record.name.clone(),
            instance,
            weight: agent.weight(),
            term: rig.term,
            state: LeaseState::Preparing,
            revision: 0,
            lowered_in: 0,
            sequence: 0,
            progress: Progress::default(),
            gap: None,
            worked: false,
            allowance,
            position,
            status: JobStatus {
                stage: Stage::Fetching { percent: 0 },
                ..JobStatus::default()
            },
            suite: Default::default(),
            load: Default::default(),
            replay: Default::default(),
        };
        Self::restore(record, rig)
    }

    /// A stored lease counts as just renewed: its worker may have been answered a moment ago.
    pub fn restore(mut record: LeaseRecord, rig: &Rig) -> Self {
        record.term = record.term.max(rig.term);
        Self {
            expires: rig.now + with_margin(record.term),
            deadline: match record.state {
                LeaseState::Preparing => Some(rig.now + LONGEST_PREPARATION + record.allowance),
                LeaseState::Draining { grace } => {
                    Some(rig.now + grace + record.term + record.allowance)
                }
                _ => None,
            },
            confirmed: record.lowered_in,
            record,
        }
    }

    pub fn renew(&mut self, rig: &Rig) {
        self.expires = self.expires.max(rig.now + with_margin(rig.term));
    }

    /// Whether the lease's worker, however much it may be heard, has not done what it was told in time.
    pub fn is_overdue(&self, now: Time) -> bool {
        self.is_live() && self.deadline.is_some_and(|deadline| now >= deadline)
    }

    pub fn is_live(&self) -> bool {
        use LeaseState::{Done, Failed, Lost};
        !matches!(self.record.state, Done | Failed(_) | Lost)
    }

    /// Whether the lease is live, and has not been told to finish.
    pub fn is_staying(&self) -> bool {
        self.is_live() && !matches!(self.record.state, LeaseState::Draining { .. })
    }

    pub fn was_lost_at_work(&self) -> bool {
        self.record.state == LeaseState::Lost && self.has_worked()
    }

    pub fn longest_preparation(&self) -> Duration {
        LONGEST_PREPARATION + self.record.allowance
    }

    pub fn has_worked(&self) -> bool {
        self.record.worked
    }

    /// Whether the lease ended with work that its worker may not have reported.
    pub fn is_unaccounted(&self) -> bool {
        self.has_worked() && matches!(self.record.state, LeaseState::Lost | LeaseState::Failed(_))
    }

    /// Whether the worker may have work in hand, or a setup to undo. If not, the lease can be dropped at
    /// no cost.
    pub fn is_binding(&self) -> bool {
        self.has_worked() || !self.record.allowance.is_zero()
    }

    /// Whether something was taken away, and its worker has not yet said that it knows.
    pub fn owes_confirmation(&self) -> bool {
        self.confirmed < self.record.lowered_in
    }

    /// The connection of the process that holds it.
    pub fn connection(&self, rig: &Rig) -> Option<Connection> {
        let link = rig.agents.get(&self.record.agent)?.link?;
        (link.instance == self.record.instance).then_some(link.connection)
    }

    /// Whether a new share would reach it.
    pub fn can_be_steered(&self, rig: &Rig) -> bool {
        matches!(self.record.state, LeaseState::Ready | LeaseState::Working)
            && self.connection(rig).is_some()
    }

    /// Has a new order to work sent, and returns its revision.
    pub fn revise(&mut self, rig: &mut Rig) -> u32 {
        (self.record.state, self.record.worked) = (LeaseState::Working, true);
        self.deadline = None;
        self.record.revision += 1;
        self.send_order(rig);
        self.record.revision
    }

    /// Orders a binding lease to finish, or to finish sooner.
    pub fn drain(&mut self, grace: Duration, rig: &mut Rig) {
        if matches!(self.record.state, LeaseState::Draining { grace: given } if given <= grace) {
            return;
        }
        self.record.state = LeaseState::Draining { grace };
        self.deadline = Some(rig.now + grace + self.record.term + self.record.allowance);
        self.record.revision += 1;
        self.record.lowered_in = self.record.revision;
        self.send_order(rig);
    }

    pub fn send_order(&self, rig: &mut Rig) {
        rig.journal.changes.leases.insert(self.record.id);
        rig.journal.changes.orders.insert(self.record.id);
    }

    /// Ends the lease, and frees its agent.
    pub fn end(&mut self, state: LeaseState, rig: &mut Rig) {
        self.record.state = state;
        if let Some(agent) = rig.agents.get_mut(&self.record.agent) {
            agent.lease.take_if(|lease| *lease == self.record.id);
        }
        rig.mark_changed(&self.record.agent);
        rig.journal.changes.leases.insert(self.record.id);
        rig.reschedule = true;
    }

    /// Records the next report, and returns whether that has made it ready.
    pub fn record_report(&mut self, report: &Report) -> bool {
        let record = &mut self.record;
        self.confirmed = report.revision;
        record.status = report.update.status.clone();
        (record.sequence, record.progress) = (report.sequence, report.progress.clone());
        let is_ready = record.state == LeaseState::Preparing
            && record.status.stage == Stage::Ready
            && report.end.is_none();
        if is_ready {
            (record.state, self.deadline) = (LeaseState::Ready, None);
        }
        is_ready
    }

    /// How many seconds of the run it has reported in full.
    pub fn whole_seconds(&self) -> u32 {
        self.record.progress.at.as_secs() as u32
    }
}
