//! The table of agents: its order, and which of them are selected or marked.

use std::cmp::Reverse;
use std::collections::VecDeque;

use testrig_protocol::view::{AgentView, RunAgent, RunView};
use testrig_protocol::{AgentName, units};

use super::{App, Focus, has_words, moved};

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
    /// The run that the agent works for now, and its part in that.
    pub work: Option<(&'a RunView, &'a RunAgent)>,
    /// What is wrong with the agent, if it is unwell.
    pub trouble: Option<&'a str>,
    pub cpu: Option<&'a VecDeque<f32>>,
    pub is_marked: bool,
}

/// The word of a filter that finds the agents that are unwell.
pub(crate) const UNWELL: &str = "unwell";

impl Row<'_> {
    /// Every word of the filter must be in the agent's name, state, trouble or attributes.
    fn matches(&self, filter: &str) -> bool {
        let trouble = String::from_iter(self.trouble.map(|why| format!("{UNWELL} {why}")));
        let (agent, state) = (self.agent, self.agent.label());
        has_words(
            &format!("{} {state} {trouble} {}", agent.name, agent.attributes),
            filter,
        )
    }
}

fn part_of<'a>(run: &'a RunView, agent: &AgentView) -> Option<&'a RunAgent> {
    let found = (run.agents).binary_search_by(|part| part.name.cmp(&agent.name));
    Some(&run.agents[found.ok()?])
}

impl App {
    /// The agents of this tab's table, in their order.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let run = self.state.runs.first();
        let going = self
            .state
            .snapshot
            .as_ref()
            .map_or(&[][..], |rig| &rig.runs);
        let agents = self.state.snapshot.iter().flat_map(|rig| &rig.agents);
        let filter = self.filter.to_lowercase();
        let rows = agents.map(|agent| {
            let own = going.iter().find(|run| Some(run.id) == agent.run);
            Row {
                agent,
                part: run.and_then(|run| part_of(run, agent)),
                work: own.and_then(|run| Some((run, part_of(run, agent)?))),
                trouble: self
                    .state
                    .fleet
                    .troubles
                    .get(&agent.name)
                    .map(|one| one.words.as_str()),
                cpu: self.state.fleet.cpu.get(&agent.name),
                is_marked: self.marked.contains(&agent.name),
            }
        });
        let mut rows: Vec<_> = rows
            .filter(|row| filter.is_empty() || row.matches(&filter))
            .collect();
        if filter == UNWELL {
            let troubles = &self.state.fleet.troubles;
            rows.sort_by_key(|row| troubles.get(&row.agent.name).map(|one| one.ailment));
        }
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

    pub fn select_by_name(&mut self, name: AgentName) {
        self.selected = Some(name);
    }

    pub fn select_agent(&mut self, by: isize) {
        let rows = self.rows();
        if let Some(index) = self.position(&rows) {
            self.selected = Some(rows[moved(index, by, rows.len())].agent.name.clone());
        }
    }

    /// Whether the keys are for marked agents. One that the filter hides is never acted on.
    pub fn has_marks(&self) -> bool {
        self.focus != Focus::Detail
            && !self.marked.is_empty()
            && self.rows().iter().any(|row| row.is_marked)
    }

    /// The marked agents or else the selected one, by name, if the person may change them all.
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
        let is_allowed = self.state.principal.as_ref().is_some_and(|principal| {
            chosen
                .iter()
                .all(|agent| principal.manages(&agent.attributes))
        });
        chosen
            .iter()
            .filter(|_| is_allowed)
            .map(|agent| agent.name.clone())
            .collect()
    }

    pub fn targets_in_words(&self) -> String {
        units::list(self.targets().iter().map(ToString::to_string), 3)
    }

    /// Marks the agents or, if they are all marked already, unmarks them.
    pub fn mark(&mut self, names: Vec<AgentName>) {
        match names.iter().all(|name| self.marked.contains(name)) {
            true => names.iter().for_each(|name| _ = self.marked.remove(name)),
            false => self.marked.extend(names),
        }
    }
}
