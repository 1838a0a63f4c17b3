//! The table of agents: its order, and which of them are selected or marked.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use testrig_protocol::view::{AgentView, RunAgent, RunView};
use testrig_protocol::{AgentName, units};

use super::{App, Focus, has_words, moved};
use crate::fleet::Trouble;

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

/// Every word of the filter must be in the agent's name, state, trouble or attributes.
fn matches(agent: &AgentView, trouble: Option<&Trouble>, filter: &str) -> bool {
    let trouble = String::from_iter(trouble.map(|one| format!("{UNWELL} {}", one.words)));
    let state = agent.label();
    has_words(
        &format!("{} {state} {trouble} {}", agent.name, agent.attributes),
        filter,
    )
}

/// The places in the snapshot of a table's agents, with the filter and the order that chose them.
pub(super) struct Listing(String, Order, Arc<[usize]>);

/// The agents of a table, in their order. A large rig has far more than a screen shows, so a row
/// is made only when it is asked for.
pub(crate) struct Rows<'a> {
    app: &'a App,
    places: Arc<[usize]>,
}

impl<'a> Rows<'a> {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn agents(&self) -> impl Iterator<Item = &'a AgentView> + use<'a> {
        let (all, places) = (self.app.agents(), self.places.clone());
        (0..places.len()).map(move |index| &*all[places[index]])
    }

    pub fn get(&self, index: usize) -> Option<Row<'a>> {
        let app = self.app;
        let agent = &*app.agents()[*self.places.get(index)?];
        let (fleet, name) = (&app.state.fleet, &agent.name);
        Some(Row {
            agent,
            part: app.state.runs.first().and_then(|run| part_of(run, agent)),
            work: app.work_of(agent),
            trouble: fleet.troubles.get(name).map(|one| one.words.as_str()),
            cpu: fleet.cpu.get(name),
            is_marked: app.marked.contains(name),
        })
    }

    /// The index of the selected agent.
    pub fn position(&self) -> Option<usize> {
        let name = self.app.selected.as_ref()?;
        self.agents().position(|agent| agent.name == *name)
    }
}

fn part_of<'a>(run: &'a RunView, agent: &AgentView) -> Option<&'a RunAgent> {
    let found = (run.agents).binary_search_by(|part| part.name.cmp(&agent.name));
    Some(&run.agents[found.ok()?])
}

impl App {
    pub fn agents(&self) -> &[Arc<AgentView>] {
        self.state.snapshot.as_ref().map_or(&[], |rig| &rig.agents)
    }

    /// The run that an agent works for now, and its part in that.
    pub fn work_of(&self, agent: &AgentView) -> Option<(&RunView, &RunAgent)> {
        let (going, id) = (&self.state.snapshot.as_ref()?.runs, agent.run?);
        let run = going.iter().find(|run| run.id == id)?;
        Some((run, part_of(run, agent)?))
    }

    /// The agents of this tab's table.
    pub fn rows(&self) -> Rows<'_> {
        let mut listing = self.listing.borrow_mut();
        listing
            .take_if(|Listing(filter, order, _)| (&*filter, *order) != (&self.filter, self.order));
        let list = || Listing(self.filter.clone(), self.order, self.list_agents().into());
        Rows {
            app: self,
            places: listing.get_or_insert_with(list).2.clone(),
        }
    }

    fn list_agents(&self) -> Vec<usize> {
        let (agents, filter) = (self.agents(), self.filter.to_lowercase());
        let trouble = |at: usize| self.state.fleet.troubles.get(&agents[at].name);
        let mut places = Vec::from_iter(0..agents.len());
        places.retain(|&at| filter.is_empty() || matches(&agents[at], trouble(at), &filter));
        if filter == UNWELL {
            places.sort_by_cached_key(|&at| trouble(at).map(|one| one.ailment));
        }
        places.sort_by_cached_key(|&at| self.order.key(&agents[at]));
        places
    }

    pub fn selected(&self) -> Option<Row<'_>> {
        let rows = self.rows();
        rows.get(rows.position()?)
    }

    pub fn select_by_name(&mut self, name: AgentName) {
        self.selected = Some(name);
    }

    pub fn select_agent(&mut self, by: isize) {
        let rows = self.rows();
        let next = (rows.position()).and_then(|index| rows.get(moved(index, by, rows.len())));
        if let Some(name) = next.map(|row| row.agent.name.clone()) {
            self.selected = Some(name);
        }
    }

    fn marked_agents(&self) -> impl Iterator<Item = &AgentView> {
        (self.rows().agents()).filter(|agent| self.marked.contains(&agent.name))
    }

    /// Whether the keys are for marked agents. One that the filter hides is never acted on.
    pub fn has_marks(&self) -> bool {
        self.focus != Focus::Detail
            && !self.marked.is_empty()
            && self.marked_agents().next().is_some()
    }

    /// The marked agents or else the selected one, if the person may change them all.
    pub fn target_agents(&self) -> Vec<&AgentView> {
        let chosen = match self.has_marks() {
            true => Vec::from_iter(self.marked_agents()),
            false => Vec::from_iter(self.selected().map(|row| row.agent)),
        };
        let is_allowed = self.state.principal.as_ref().is_some_and(|principal| {
            chosen
                .iter()
                .all(|agent| principal.manages(&agent.attributes))
        });
        if is_allowed { chosen } else { Vec::new() }
    }

    /// The names of the [agents to act on](Self::target_agents), in order.
    pub fn targets(&self) -> Vec<AgentName> {
        let mut names = Vec::from_iter(self.target_agents().iter().map(|one| one.name.clone()));
        names.sort();
        names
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
