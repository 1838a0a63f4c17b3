//! What all runs share: the time, the agents, the journal and the log of events.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use testrig_protocol::record::AgentRecord;
use testrig_protocol::view::Event;
use testrig_protocol::{AgentName, RunId, Time};

use crate::agent::Agent;
use crate::journal::Journal;
use crate::messages::Effect;

const EVENTS_KEPT: usize = 50;

#[derive(Debug)]
pub(crate) struct Rig {
    pub now: Time,
    /// The length of a lease.
    pub term: Duration,
    pub agents: BTreeMap<AgentName, Agent>,
    pub journal: Journal,
    pub events: VecDeque<Event>,
    /// Something happened that may change which agent serves which run.
    pub reschedule: bool,
}

impl Rig {
    pub fn new(now: Time, term: Duration, agents: Vec<AgentRecord>) -> Self {
        let mut journal = Journal::default();
        let named = |mut record: AgentRecord| {
            // The agent was connected when the hub stopped, and how long ago that was is not known.
            if record.away_since.is_none() {
                record.away_since = Some(now);
                journal.changes.agents.insert(record.name.clone());
            }
            (record.name.clone(), Agent::new(record, now + term))
        };
        Self {
            now,
            term,
            agents: agents.into_iter().map(named).collect(),
            journal,
            events: VecDeque::new(),
            reschedule: true,
        }
    }

    /// The agents that have not been removed.
    pub fn listed(&self) -> impl Iterator<Item = &Agent> + Clone {
        self.agents.values().filter(|agent| !agent.record.removed)
    }

    pub fn note(&mut self, warning: bool, text: String) {
        self.note_about(None, warning, text);
    }

    pub fn note_about(&mut self, run: Option<RunId>, warning: bool, text: String) {
        let event = Event {
            at: self.now,
            run,
            warning,
            text,
        };
        if self.events.len() == EVENTS_KEPT {
            self.events.pop_front();
        }
        self.events.push_back(event.clone());
        self.journal.now(Effect::Log(event));
        self.journal.now(Effect::Refresh);
    }
}
