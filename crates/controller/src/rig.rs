//! What all runs share: the time, the agents, the journal and the log of events.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use testrig_protocol::pace::SMALL_RIG;
use testrig_protocol::record::AgentRecord;
use testrig_protocol::view::Event;
use testrig_protocol::{AgentName, RunId, Time};

use crate::agent::Agent;
use crate::journal::Journal;
use crate::messages::Effect;

const EVENTS_KEPT: usize = 50;
/// A hub that is restarted needs about so long to greet an agent, and to take what that has kept.
const TIME_TO_RETURN: Duration = Duration::from_millis(2);

/// How much longer than a lease a hub that has just started waits for so many agents, which all dial at once.
pub(crate) fn time_to_return(agents: usize) -> Duration {
    TIME_TO_RETURN * agents.saturating_sub(SMALL_RIG) as u32
}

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
    /// The most agents of a rig that needs neither a slower pace nor pages.
    pub small: usize,
    /// The live leases of all runs, as of the latest decisions.
    pub at_work: usize,
    /// Counts the changes of agents, for the viewers that fetch them by page.
    pub revision: u64,
}

impl Rig {
    pub fn new(now: Time, term: Duration, agents: Vec<AgentRecord>) -> Self {
        let mut journal = Journal::default();
        let awaited_until = now + term + time_to_return(agents.len());
        let named = |mut record: AgentRecord| {
            // The agent was connected when the hub stopped, and how long ago that was is not known.
            if record.away_since.is_none() {
                record.away_since = Some(now);
                journal.changes.agents.insert(record.name.clone());
            }
            (record.name.clone(), Agent::new(record, awaited_until))
        };
        Self {
            now,
            term,
            agents: agents.into_iter().map(named).collect(),
            journal,
            events: VecDeque::new(),
            reschedule: true,
            small: SMALL_RIG,
            at_work: 0,
            revision: 1,
        }
    }

    /// Has viewers fetch an agent again.
    pub fn mark_changed(&mut self, name: &AgentName) {
        if let Some(agent) = self.agents.get_mut(name) {
            self.revision += 1;
            agent.revision = self.revision;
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
