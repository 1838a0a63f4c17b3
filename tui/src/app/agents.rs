//! The table of agents: its order, and which of them are selected or marked.

use std::cmp::Reverse;

use testrig_client::Command;
use testrig_protocol::client::{Action, AgentChange};
use testrig_protocol::view::{AgentState, AgentView, RunAgent};
use testrig_protocol::{AgentName, units};

use super::Focus;
use super::{App, Tab, has_words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Name,
    State,
    Weight,
    Users,
    Cpu,
    Memory,
}

impl Order {
    pub const ALL: [Self; 6] = [
        Self::Name,
        Self::State,
        Self::Weight,
        Self::Users,
        Self::Cpu,
        Self::Memory,
    ];

    /// The greatest figure comes first. Ties keep the order of the names.
    fn key(self, agent: &AgentView) -> Reverse<u64> {
        Reverse(match self {
            Self::Name => 0,
            Self::State => u64::MAX - agent.state as u64,
            Self::Weight => agent.weight.get().into(),
            Self::Users => agent.users.into(),
            Self::Cpu => (agent.cpu_percent * 10.0) as u64,
            Self::Memory => agent.memory_bytes,
        })
    }
}

/// An agent in a table, with its part in the run on show.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub agent: &'a AgentView,
    pub part: Option<&'a RunAgent>,
    pub is_marked: bool,
}

/// Every word of the filter must be in the agent's name, state or attributes.
pub(super) fn matches(agent: &AgentView, filter: &str) -> bool {
    has_words(
        &format!("{} {} {}", agent.name, agent.label(), agent.attributes),
        filter,
    )
}

impl App {
    /// The agents of this tab's table, in their order.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let run = match self.tab {
            Tab::Load => self.state.load().map(|(run, _)| run),
            _ => self.state.runs.first(),
        };
        let parts = run.map_or(&[][..], |run| &run.agents);
        let agents = self.state.snapshot.iter().flat_map(|rig| &rig.agents);
        let filter = self.filter.to_lowercase();
        let rows = agents.map(|agent| {
            let found = parts.binary_search_by(|part| part.name.cmp(&agent.name));
            let part = found.ok().map(|index| &parts[index]);
            Row {
                agent,
                part,
                is_marked: self.marked.contains(&agent.name),
            }
        });
        let mut rows: Vec<_> = rows
            .filter(|row| self.tab != Tab::Load || row.part.is_some())
            .filter(|row| filter.is_empty() || matches(row.agent, &filter))
            .collect();
        rows.sort_by_key(|row| self.order.key(row.agent));
        rows
    }

    pub fn position(&self, rows: &[Row<'_>]) -> Option<usize> {
        let name = self.selected.as_ref()?;
        rows.iter().position(|row| row.agent.name == *name)
    }

    pub fn selected(&self) -> Option<Row<'_>> {
        let rows = self.rows();
        Some(rows[self.position(&rows)?])
    }

    /// What `o` would do now.
    pub fn toggle(&self) -> Option<(Vec<AgentName>, AgentChange)> {
        let is_on_agents =
            self.acting().is_some() && matches!(self.tab, Tab::Overview | Tab::Agents);
        let names = Some(self.targets()).filter(|names| is_on_agents && !names.is_empty())?;
        let mut agents = self.state.snapshot.iter().flat_map(|rig| &rig.agents);
        let change = match agents.any(|agent| {
            agent.state != AgentState::Offline && names.binary_search(&agent.name).is_ok()
        }) {
            true => AgentChange::Offline(String::new()),
            false => AgentChange::Online,
        };
        Some((names, change))
    }

    pub fn send_toggle(&mut self) {
        let action = self
            .toggle()
            .map(|(names, change)| Action::Agents(names, change));
        self.commands.extend(action.map(Command::Act));
    }

    /// Whether the keys are for marked agents. One that the filter hides is never acted on.
    pub fn has_marks(&self) -> bool {
        self.focus != Focus::Detail
            && !self.marked.is_empty()
            && self.rows().iter().any(|row| row.is_marked)
    }

    /// Those or else the selected one, by name, if the person may change them all.
    pub fn targets(&self) -> Vec<AgentName> {
        let mut chosen = match self.has_marks() {
            true => Vec::from_iter(
                self.rows()
                    .into_iter()
                    .filter(|row| row.is_marked)
                    .map(|row| row.agent),
            ),
            false => Vec::from_iter(self.selected().map(|row| row.agent)),
        };
        chosen.sort_by_key(|agent| &agent.name);
        let is_allowed = self
            .state
            .pass
            .as_ref()
            .is_some_and(|pass| chosen.iter().all(|agent| pass.manages(&agent.attributes)));
        chosen
            .iter()
            .filter(|_| is_allowed)
            .map(|agent| agent.name.clone())
            .collect()
    }

    pub fn targets_in_words(&self) -> String {
        units::list(self.targets().iter().map(ToString::to_string), 3)
    }

    /// Marks them all or, if they all are, none.
    pub fn mark(&mut self, names: Vec<AgentName>) {
        match names.iter().all(|name| self.marked.contains(name)) {
            true => names.iter().for_each(|name| _ = self.marked.remove(name)),
            false => self.marked.extend(names),
        }
    }
}
