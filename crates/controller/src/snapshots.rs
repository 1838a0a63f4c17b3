//! What viewers see of the rig. A large one's agents are not in its snapshots, and are fetched by
//! page as they change.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use testrig_protocol::AgentName;
use testrig_protocol::view::{AgentEntry, AgentPage, AgentView, Snapshot};

use crate::agent::Agent;
use crate::controller::Controller;
use crate::run::{ActiveRun, Detail};

/// Each agent's figures reach viewers once in so many ticks or, in a smaller rig, sooner.
const TICKS_PER_ROUND: usize = 50;
const FEWEST_PER_TICK: usize = 50;

/// The agents that have not been removed, and whose names come after this one.
fn listed_after<'a>(
    agents: &'a BTreeMap<AgentName, Agent>,
    after: Option<&AgentName>,
) -> impl Iterator<Item = &'a Agent> + use<'a> {
    let later = agents.range::<AgentName, _>((after.map_or(Unbounded, Excluded), Unbounded));
    later
        .map(|(_, agent)| agent)
        .filter(|agent| !agent.record.removed)
}

impl Controller {
    /// A snapshot that lists every agent.
    pub fn snapshot(&self) -> Snapshot {
        self.snapshot_of_up_to(usize::MAX)
    }

    /// A snapshot that lists the agents unless there are more than `most`.
    pub fn snapshot_of_up_to(&self, most: usize) -> Snapshot {
        let (now, paged) = (self.rig.now, self.agent_count() > most);
        let view = |run: &ActiveRun| match paged {
            true => run.view_without_agents(now),
            false => run.view(Detail::Snapshot, now),
        };
        let agents = if paged { Vec::new() } else { self.agents() };
        Snapshot {
            now,
            agents: agents.into_iter().map(Arc::new).collect(),
            paged,
            runs: self.runs.values().map(view).collect(),
            events: self.rig.events.iter().cloned().collect(),
        }
    }

    pub fn agent_count(&self) -> usize {
        self.rig.listed().count() + self.strangers.len()
    }

    pub fn agents(&self) -> Vec<AgentView> {
        let agents = self.changed_agents(None, 0, usize::MAX).into_iter();
        agents.map(|agent| self.view_of(agent)).collect()
    }

    /// The agents whose names come `after` this one, and that have changed `since` this revision.
    pub fn agent_page(&self, after: Option<&AgentName>, since: u64) -> AgentPage {
        let agents = self.changed_agents(after, since, AgentPage::MOST);
        let names = Vec::from_iter(agents.iter().map(|agent| &agent.record.name));
        let mut entries = Vec::from_iter(agents.iter().map(|agent| AgentEntry {
            agent: self.view_of(agent).into(),
            parts: Vec::new(),
        }));
        for (&id, run) in &self.runs {
            for part in run.parts_of(&names, self.rig.now) {
                let index = names.partition_point(|&name| *name < part.name);
                entries[index].parts.push((id, part));
            }
        }
        AgentPage {
            agents: entries,
            next: names.get(AgentPage::MOST - 1).map(|&name| name.clone()),
            revision: self.rig.revision,
            total: self.agent_count(),
        }
    }

    fn changed_agents(&self, after: Option<&AgentName>, since: u64, most: usize) -> Vec<&Agent> {
        let changed = [&self.rig.agents, &self.strangers]
            .into_iter()
            .flat_map(|all| {
                let later = listed_after(all, after);
                later.filter(|agent| agent.revision > since).take(most)
            });
        let mut agents = Vec::from_iter(changed);
        agents.sort_by_key(|agent| &agent.record.name);
        agents.truncate(most);
        agents
    }

    fn view_of(&self, agent: &Agent) -> AgentView {
        let lease = agent.lease.and_then(|id| self.lease(id));
        let users = lease.map(|lease| lease.record.progress.using.users());
        agent.view(users, self.rig.now)
    }

    /// Figures change all the time. So agents are marked for them in turn, and at once only for a new state.
    pub(crate) fn mark_next_agents(&mut self) {
        let (agents, last) = (&mut self.rig.agents, self.last_marked.take());
        let count = (agents.len() / TICKS_PER_ROUND).max(FEWEST_PER_TICK);
        self.rig.revision += 1;
        let next = agents.range_mut((last.map_or(Unbounded, Excluded), Unbounded));
        for (number, (name, agent)) in (1..=count).zip(next) {
            agent.revision = self.rig.revision;
            self.last_marked = (number == count).then(|| name.clone());
        }
    }
}
