//! What the hub has told us.

use testrig_client::Update;
use testrig_protocol::AgentName;
use testrig_protocol::client::AuditEntry;
use testrig_protocol::token::Principal;
use testrig_protocol::view::{RunSummary, RunView, Snapshot};
use testrig_protocol::worker::Counters;

use crate::fleet::Fleet;

#[derive(Debug, Default)]
pub(crate) struct State {
    /// Why the hub cannot be reached, while it cannot.
    pub lost: Option<String>,
    pub principal: Option<Principal>,
    /// The history and the log of actions are kept fresh only while they are on show. The newest come first.
    pub history: Vec<RunSummary>,
    pub audit_log: Vec<AuditEntry>,
    /// `None` until the first one has come.
    pub snapshot: Option<Snapshot>,
    pub fleet: Fleet,
    /// The runs on show: the main one first, and no two of one kind.
    pub runs: Vec<RunView>,
    pub counters: Option<(AgentName, Vec<Counters>)>,
    /// What came of the last action. A success stays until the hub's own events tell of it.
    pub outcome: Option<Result<String, String>>,
}

impl State {
    /// The main run, once it has its result.
    pub fn finished(&self) -> Option<&RunView> {
        self.runs.first().filter(|run| run.verdict.is_some())
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Connected(principal) => (self.lost, self.principal) = (None, Some(principal)),
            Update::History(runs, audit_log) => (self.history, self.audit_log) = (runs, audit_log),
            Update::Lost(error) => self.lost = Some(error.to_string()),
            Update::State(mut snapshot, runs) => {
                self.fleet.update(&mut snapshot);
                (self.snapshot, self.runs) = (Some(snapshot), runs);
                self.outcome.take_if(|outcome| outcome.is_ok());
            }
            // The tabs of their kinds keep these.
            Update::Points(_) | Update::Tests(_) => {}
            Update::Counters(agent, samples) => self.counters = Some((agent, samples)),
            Update::Outcome(outcome) => self.outcome = Some(outcome),
        }
    }
}
