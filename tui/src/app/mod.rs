//! What the person has chosen: the tab, the agent, the order, and what is open over them.

mod admin;
mod agents;
mod runs;
mod work;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::mem::take;

use testrig_client::{Command, Update};
use testrig_protocol::client::Action;
use testrig_protocol::{AgentName, RunId};

pub(crate) use self::agents::{Order, Row};
use crate::Tie;
use crate::chores::{Chore, News};
use crate::console::{Console, Field, Outcome, Shown};
use crate::form::Form;
use crate::questions::{Choice, Question};
use crate::state::State;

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

    /// The digit that opens it. `ALL` is in the order of the variants.
    pub fn number(self) -> usize {
        self as usize + 1
    }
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
    pub fn begin(&mut self, chore: Result<Chore, testrig_planfile::PlanError>) {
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
            Tab::Overview | Tab::Agents => self.rows().len(),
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

    pub fn step(&mut self, by: isize) {
        let moved = |index: usize, count: usize| index.saturating_add_signed(by).min(count - 1);
        if matches!(self.focus, Focus::Output | Focus::Text) {
            self.scroll.set(self.scroll.get().saturating_add_signed(by));
            return;
        }
        match self.tab {
            Tab::Overview | Tab::Agents | Tab::Model => {
                let rows = self.rows();
                if let Some(index) = self.position(&rows) {
                    self.selected = Some(rows[moved(index, rows.len())].agent.name.clone());
                }
            }
            Tab::Load => {
                self.selected_sample = moved(self.selected_sample, self.samples().len().max(1))
            }
            Tab::Tests => {
                let rows = self.test_rows();
                let row = self
                    .test_position(&rows)
                    .map(|index| rows[moved(index, rows.len())]);
                self.selected_test = row.map(|row| row.worst().id.clone());
            }
            Tab::Replay => {
                let index = self
                    .selected_cause()
                    .map(|(index, _)| moved(index, self.causes().len()));
                self.selected_cause = index.map(|index| self.causes()[index].cause.clone());
            }
            Tab::Runs => {
                let rows = self.run_rows();
                let index = rows.iter().position(|run| Some(run.id) == self.chosen_run);
                self.chosen_run = index.map(|index| rows[moved(index, rows.len())].id);
            }
            Tab::Console => {
                self.console.field =
                    Field::ALL[moved(self.console.field as usize, Field::ALL.len())]
            }
        }
    }
}

pub(crate) fn has_words(text: &str, filter: &str) -> bool {
    let text = text.to_lowercase();
    filter.split_whitespace().all(|word| text.contains(word))
}
