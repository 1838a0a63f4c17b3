//! What the person has chosen: the tab, the agent, the order, and what is open over them.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::mem::take;

use testrig_client::{Command, Update};
use testrig_protocol::client::{Action, AgentChange, Scale};
use testrig_protocol::measures::Sample;
use testrig_protocol::view::{AgentState, AgentView, LoadView, RunAgent};
use testrig_protocol::{AgentName, RunId};

use testrig_protocol::replay::Finding;

use crate::Tie;
use crate::chores::{Chore, News};
use crate::console::{Console, Field, Outcome, Shown};
use crate::form::Form;
use crate::questions::{Choice, Question};
use crate::state::{State, TestRow};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tab {
    Overview,
    Agents,
    Load,
    Tests,
    Replay,
    Model,
    Runs,
    Console,
}

impl Tab {
    pub const ALL: [Self; 8] = [
        Self::Overview,
        Self::Agents,
        Self::Load,
        Self::Tests,
        Self::Replay,
        Self::Model,
        Self::Runs,
        Self::Console,
    ];
}

/// What the keys go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Focus {
    Tab,
    /// The selected agent fills the screen.
    Detail,
    /// The output of the selected test does, the sample of a failure, or the difference of a cause.
    Output,
    Filter,
    Help,
    /// A field of the Console.
    Editing,
    Form,
    /// A log, or a long answer.
    Text,
    Asking(Question, Choice),
}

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

pub(crate) struct App {
    pub state: State,
    pub hub: String,
    pub tie: Tie,
    pub tab: Tab,
    pub focus: Focus,
    pub order: Order,
    pub filter: String,
    /// By name, so that a new order never moves an action to another agent.
    selected: Option<AgentName>,
    selected_test: Option<String>,
    /// Among the load's samples, which are only ever added to.
    selected_sample: usize,
    /// The first line on show of an output. Drawing keeps it within the text.
    pub scroll: Cell<usize>,
    inspected: Option<AgentName>,
    commands: Vec<Command>,
    selected_cause: Option<String>,
    /// The cause that is being asked about. With none, it is all of them.
    pub accepting: Option<String>,
    pub console: Console,
    /// Those to start.
    pub chores: Vec<Chore>,
    /// What came of the last one. It stays until the next key.
    pub told: Option<Outcome>,
    pub marked: BTreeSet<AgentName>,
    pub form: Option<Form>,
    /// What is being asked about, in words, and what a yes does.
    pub pending: Option<(Vec<String>, Action)>,
    /// With its title.
    pub text: (String, String),
    /// Where going back from it leads.
    pub beneath: Focus,
    /// What Execute or Attach has started, in words, until its execution ends.
    pub executing: Option<String>,
    /// What was last typed into their forms.
    pub last_execution: [String; 2],
    pub chosen_run: Option<RunId>,
    /// The one that others are compared with.
    pub marked_run: Option<RunId>,
    /// The run that is shown in place of the current one.
    pub opened: Option<RunId>,
    /// What the feed has been told of that, and whether it sends the history.
    fed: (Option<RunId>, bool),
}

/// The item `by` places after `item`, going round.
pub(crate) fn rotate<T: Copy + PartialEq>(all: &[T], item: T, by: isize) -> T {
    let index = all.iter().position(|&one| one == item).unwrap_or(0);
    all[(index as isize + by).rem_euclid(all.len() as isize) as usize]
}

impl App {
    pub fn new(hub: String, tie: Tie) -> Self {
        Self {
            state: State::default(),
            hub,
            tie,
            tab: Tab::Overview,
            focus: Focus::Tab,
            order: Order::Name,
            filter: String::new(),
            selected: None,
            selected_test: None,
            selected_sample: 0,
            scroll: Cell::new(0),
            inspected: None,
            commands: Vec::new(),
            selected_cause: None,
            accepting: None,
            console: Console::default(),
            chores: Vec::new(),
            told: None,
            marked: BTreeSet::new(),
            form: None,
            pending: None,
            text: Default::default(),
            beneath: Focus::Tab,
            executing: None,
            last_execution: Default::default(),
            chosen_run: None,
            marked_run: None,
            opened: None,
            fed: (None, false),
        }
    }

    pub fn update(&mut self, update: Update) {
        self.state.update(update);
        self.settle();
    }

    pub fn hear(&mut self, news: News) {
        match (news, &mut self.console.shown) {
            (News::Answered(exchange), _) => self.console.receive(*exchange),
            (News::Began(cases), shown) => *shown = Shown::Cases(Vec::new(), cases),
            (News::Played(request, played), Shown::Cases(cases, _)) => {
                cases.push((request, played))
            }
            (News::Played(..), _) => {}
            (News::Ended(outcome), _) => (self.console.is_busy, self.told) = (false, Some(outcome)),
            (News::Executed(news), _) => {
                self.executing = None;
                self.hear(*news);
            }
            (News::Done(outcome), _) => self.told = Some(outcome),
            // It is not to interrupt a person who has gone on to type or to answer.
            (News::Text(_, text), _) if !matches!(self.focus, Focus::Tab | Focus::Detail) => {
                self.told = Some(Ok(text))
            }
            (News::Text(title, text), _) => {
                self.told = None;
                self.show(title, text);
            }
            (News::Log(name, text), _) => {
                self.hear(News::Text(format!("the log of {name}"), text));
                self.scroll.set(usize::MAX);
            }
        }
    }

    /// Starts a chore of the Console, or says why it cannot.
    pub fn begin(&mut self, chore: Result<Chore, testrig_plan::PlanError>) {
        match chore {
            Ok(chore) => {
                (self.console.is_busy, self.console.shown) = (true, Shown::Nothing);
                self.scroll.set(0);
                self.chores.push(chore);
            }
            Err(why) => self.told = Some(Err(why.sentence())),
        }
    }

    /// Whether the end of its run is to close it. Somebody who is reading or capturing is not interrupted.
    pub fn may_close(&self) -> bool {
        let has_causes = match self.tab {
            Tab::Replay => !self.causes().is_empty(),
            Tab::Model => self
                .state
                .model()
                .is_some_and(|(_, model)| model.failure.is_some()),
            _ => false,
        };
        self.tie != Tie::None
            && !matches!(self.focus, Focus::Output | Focus::Text | Focus::Form)
            && self.tab != Tab::Console
            && !has_causes
            && !self.console.is_unsaved
    }

    pub fn causes(&self) -> &[Finding] {
        self.state
            .replay()
            .map_or(&[], |(_, replay)| &replay.causes)
    }

    /// Until a person chooses one, it is the first.
    pub fn selected_cause(&self) -> Option<(usize, &Finding)> {
        let chosen = self
            .causes()
            .iter()
            .position(|one| Some(&one.cause) == self.selected_cause.as_ref());
        self.causes().iter().enumerate().nth(chosen.unwrap_or(0))
    }

    /// Whether the replay on show has mismatches to accept: the selected cause, or else any.
    pub fn may_accept(&self, all: bool) -> bool {
        let is_over = self
            .state
            .replay()
            .is_some_and(|(run, _)| run.verdict.is_some());
        let is_fit = |one: &Finding| {
            one.reason.is_mismatch()
                && (all || one.cause != testrig_protocol::replay::Findings::OTHER)
        };
        let has_any = match all {
            true => self.causes().iter().any(is_fit),
            false => self.selected_cause().is_some_and(|(_, one)| is_fit(one)),
        };
        self.tab == Tab::Replay
            && matches!(self.focus, Focus::Tab | Focus::Output)
            && is_over
            && has_any
    }

    /// If the selected agent is not in the table, the first one takes its place.
    pub fn settle(&mut self) {
        if self.selected().is_none()
            && let Some(first) = self.rows().first()
        {
            self.selected = Some(first.agent.name.clone());
        }
        if self.tab == Tab::Runs {
            self.chosen_run = self.selected_run().map(|run| run.id);
        }
        if let Some(rig) = &self.state.snapshot {
            self.marked.retain(|name| {
                rig.agents
                    .binary_search_by_key(&name, |agent| &agent.name)
                    .is_ok()
            });
        }
        if self.selected_test().is_none() {
            self.selected_test = self.test_rows().first().map(|row| row.worst().id.clone());
            if self.focus == Focus::Output && self.tab == Tab::Tests {
                self.focus = Focus::Tab;
            }
        }
        if self.focus == Focus::Output && self.tab == Tab::Replay {
            // It stays on its cause while the counts put them in another order.
            self.selected_cause = self.selected_cause().map(|(_, one)| one.cause.clone());
            self.focus = self
                .selected_cause
                .as_ref()
                .map_or(Focus::Tab, |_| Focus::Output);
        }
        if self.selected_sample().is_none() {
            self.selected_sample = 0;
            if self.focus == Focus::Output && self.tab == Tab::Load {
                self.focus = Focus::Tab;
            }
        }
    }

    fn samples(&self) -> &[Sample] {
        self.state.load().map_or(&[], |(_, load)| &load.samples)
    }

    pub fn selected_sample(&self) -> Option<(usize, &Sample)> {
        Some((
            self.selected_sample,
            self.samples().get(self.selected_sample)?,
        ))
    }

    /// The run that `+` and `-` would scale now.
    pub fn scalable(&self) -> Option<(RunId, &LoadView)> {
        let (run, load) = self.state.load()?;
        let on_show =
            self.tab == Tab::Load || self.tab == Tab::Overview && self.state.runs[0].id == run.id;
        let allowed =
            self.acting().is_some_and(|pass| pass.controls(&run.owner)) && self.focus == Focus::Tab;
        let is_open = run.verdict.is_none() && !run.ending && load.capacity.is_none();
        (on_show && allowed && is_open).then_some((run.id, load))
    }

    pub fn send_scale(&mut self, scale: Scale) {
        let action = self.scalable().map(|(run, _)| Action::Scale(run, scale));
        self.commands.extend(action.map(Command::Act));
    }

    /// Those of the Tests tab. There, the filter is for tests.
    pub fn test_rows(&self) -> Vec<TestRow<'_>> {
        let filter = if self.tab == Tab::Tests {
            self.filter.to_lowercase()
        } else {
            String::new()
        };
        let wanted =
            |row: &TestRow<'_>| filter.is_empty() || has_words(&row.worst().headline(), &filter);
        self.state.test_rows().filter(wanted).collect()
    }

    pub fn test_position(&self, rows: &[TestRow<'_>]) -> Option<usize> {
        let id = self.selected_test.as_ref()?;
        rows.iter().position(|row| row.worst().id == *id)
    }

    pub fn selected_test(&self) -> Option<TestRow<'_>> {
        let rows = self.test_rows();
        Some(rows[self.test_position(&rows)?])
    }

    /// How many things there are to select from.
    pub fn selectable(&self) -> usize {
        match self.tab {
            Tab::Tests => self.test_rows().len(),
            Tab::Load => self.samples().len(),
            Tab::Replay => self.causes().len(),
            Tab::Model => self.state.model().map_or(0, |(_, model)| {
                usize::from(model.failure.is_some() || !model.uncovered.is_empty())
            }),
            Tab::Console => Field::ALL.len(),
            Tab::Runs => self.run_rows().len(),
            _ => self.rows().len(),
        }
    }

    /// What to tell the feed.
    pub fn take_commands(&mut self) -> Vec<Command> {
        let on_show = self.tab == Tab::Agents || self.focus == Focus::Detail;
        let inspected = self.selected.clone().filter(|_| on_show);
        if inspected != self.inspected {
            self.inspected.clone_from(&inspected);
            self.commands.push(Command::Inspect(inspected));
        }
        let (opened, has_history) =
            std::mem::replace(&mut self.fed, (self.opened, self.tab == Tab::Runs));
        self.commands
            .extend((opened != self.fed.0).then_some(Command::Open(self.fed.0)));
        self.commands
            .extend((has_history != self.fed.1).then_some(Command::History(self.fed.1)));
        take(&mut self.commands)
    }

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

    pub fn step(&mut self, by: isize) {
        let moved = |index: usize, count: usize| index.saturating_add_signed(by).min(count - 1);
        if matches!(self.focus, Focus::Output | Focus::Text) {
            self.scroll.set(self.scroll.get().saturating_add_signed(by));
        } else if self.tab == Tab::Runs {
            let rows = self.run_rows();
            let index = rows.iter().position(|run| Some(run.id) == self.chosen_run);
            self.chosen_run = index.map(|index| rows[moved(index, rows.len())].id);
        } else if self.tab == Tab::Console {
            self.console.field = Field::ALL[moved(self.console.field as usize, Field::ALL.len())];
        } else if self.tab == Tab::Replay {
            let index = self
                .selected_cause()
                .map(|(index, _)| moved(index, self.causes().len()));
            self.selected_cause = index.map(|index| self.causes()[index].cause.clone());
        } else if self.tab == Tab::Load {
            self.selected_sample = moved(self.selected_sample, self.samples().len().max(1));
        } else if self.tab == Tab::Tests {
            let rows = self.test_rows();
            let row = self
                .test_position(&rows)
                .map(|index| rows[moved(index, rows.len())]);
            self.selected_test = row.map(|row| row.worst().id.clone());
        } else {
            let rows = self.rows();
            if let Some(index) = self.position(&rows) {
                self.selected = Some(rows[moved(index, rows.len())].agent.name.clone());
            }
        }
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
}

/// Every word of the filter must be in the agent's name, state or attributes.
fn matches(agent: &AgentView, filter: &str) -> bool {
    has_words(
        &format!("{} {} {}", agent.name, agent.label(), agent.attributes),
        filter,
    )
}

pub(crate) fn has_words(text: &str, filter: &str) -> bool {
    let text = text.to_lowercase();
    filter.split_whitespace().all(|word| text.contains(word))
}
