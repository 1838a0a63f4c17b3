//! What the hub has told us.

use std::collections::BTreeMap;

use testrig_client::Update;
use testrig_protocol::AgentName;
use testrig_protocol::view::{Point, RunView, Snapshot};
use testrig_protocol::worker::Counters;

#[derive(Debug, Default)]
pub(crate) struct State {
    /// Why the hub cannot be reached, while it cannot.
    pub lost: Option<String>,
    pub may_act: bool,
    /// `None` until the first one has come.
    pub snapshot: Option<Snapshot>,
    /// The run on show, and its seconds by their numbers.
    pub run: Option<Box<RunView>>,
    pub points: BTreeMap<u32, Point>,
    pub counters: Option<(AgentName, Vec<Counters>)>,
    /// What came of the last action. A success stays until the hub's own events tell of it.
    pub outcome: Option<Result<String, String>>,
}

impl State {
    pub fn update(&mut self, update: Update) {
        match update {
            Update::Connected(role) => (self.lost, self.may_act) = (None, role.may_act()),
            Update::Lost(error) => self.lost = Some(error.to_string()),
            Update::State(snapshot, run) => {
                if run.as_ref().map(|run| run.id) != self.run.as_ref().map(|run| run.id) {
                    self.points.clear();
                }
                self.outcome.take_if(|outcome| outcome.is_ok());
                (self.snapshot, self.run) = (Some(snapshot), run);
            }
            Update::Points(points) => {
                let numbered = points.into_iter().map(|point| (point.second, point));
                self.points.extend(numbered);
            }
            Update::Counters(agent, samples) => self.counters = Some((agent, samples)),
            Update::Outcome(outcome) => self.outcome = Some(outcome),
        }
    }
}
