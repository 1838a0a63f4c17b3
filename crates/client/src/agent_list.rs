//! A client's copy of a rig's agents, which is fetched by page and then by change.

use std::collections::BTreeMap;
use std::sync::Arc;

use testrig_protocol::AgentName;
use testrig_protocol::view::{AgentEntry, AgentView, Snapshot};

use crate::{Client, Error};

/// Its revision means nothing to a hub that has been restarted, so it belongs to one connection.
#[derive(Default)]
pub(crate) struct AgentList {
    entries: BTreeMap<AgentName, AgentEntry>,
    revision: u64,
}

impl AgentList {
    pub async fn update(&mut self, client: &mut Client) -> Result<(), Error> {
        // No page says which agent has left.
        if self.fetch_changes(client).await? < self.entries.len() {
            *self = Self::default();
            self.fetch_changes(client).await?;
        }
        Ok(())
    }

    /// Returns how many agents the rig has.
    async fn fetch_changes(&mut self, client: &mut Client) -> Result<usize, Error> {
        let (mut after, mut revision) = (None, None);
        loop {
            let page = client.agent_page(after, self.revision).await?;
            let first = *revision.get_or_insert(page.revision);
            let entries = page.agents.into_iter();
            (self.entries).extend(entries.map(|entry| (entry.agent.name.clone(), entry)));
            after = page.next;
            if after.is_none() {
                self.revision = first;
                return Ok(page.total);
            }
        }
    }

    /// Gives a paged snapshot the lists that it lacks.
    pub fn complete(&self, snapshot: &mut Snapshot) {
        for AgentEntry { agent, parts } in self.entries.values() {
            snapshot.agents.push(agent.clone());
            for (id, part) in parts {
                if let Ok(index) = snapshot.runs.binary_search_by_key(id, |run| run.id) {
                    snapshot.runs[index].agents.push(part.clone());
                }
            }
        }
    }

    pub fn into_agents(self) -> Vec<AgentView> {
        let entries = self.entries.into_values();
        entries.map(|one| Arc::unwrap_or_clone(one.agent)).collect()
    }
}
