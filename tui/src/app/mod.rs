//! What the person has chosen: the tab, the agent, the order, and what is open over them.

mod admin;
mod agents;
mod runs;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::mem::take;

use testrig_client::{Command, Update};
use testrig_protocol::{AgentName, RunId};

pub(crate) use self::agents::{Order, Row, UNWELL};
use crate::form::Form;
use crate::menu::Menu;
use crate::mouse::Targets;
use crate::panels::Panels;
use crate::questions::{Choice, Question};
use crate::state::State;
use crate::tab::Tab;
use crate::tabs::TABS;
use crate::tasks::{Callback, Computation, Outcome, Task};
use crate::views::pager::Pager;
use crate::{Exit, WatchMode};

/// What the keys go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Focus {
    Tab,
    /// The selected agent fills the screen.
    Detail,
    /// The tab's selected item fills the screen.
    Output,
    Filter,
    Help,
    /// A field of the tab is being typed into.
    Editing,
    Form,
    /// A log, or a long answer.
    Text,
    Asking(Choice),
}

pub(crate) struct App {
    pub state: State,
    pub hub: String,
    pub mode: WatchMode,
    pub tab: &'static Tab,
    tab_states: Vec<Box<dyn Any + Send>>,
    pub focus: Focus,
    pub order: Order,
    pub filter: String,
    /// The table of agents as it was last worked out, until the next snapshot.
    listing: RefCell<Option<agents::Listing>>,
    /// The selection is a name, so that a new order never moves an action to another agent.
    selected: Option<AgentName>,
    pub marked: BTreeSet<AgentName>,
    /// The first line on show of an output. Drawing keeps it within the text.
    pub scroll: Cell<usize>,
    pub pager: Pager,
    pub panels: Panels,
    pub targets: Targets,
    /// An open menu lies over whatever has the focus.
    pub menu: Option<Menu>,
    /// The text that the terminal is to put on the clipboard.
    pub copied: Option<String>,
    /// The agent whose counters the feed sends.
    inspected: Option<AgentName>,
    pub commands: Vec<Command>,
    /// The tasks that have not been started yet.
    pub tasks: Vec<Task>,
    pub computations: Vec<Computation>,
    /// The outcome of the last task. It stays until the next key.
    pub notice: Option<Outcome>,
    pub form: Option<Form>,
    pub question: Option<Question>,
    /// The title and the text for [`Focus::Text`].
    pub text: (String, String),
    /// The focus that Esc returns to from that text.
    pub beneath: Focus,
    /// The run that is shown in place of the current one.
    pub opened: Option<RunId>,
    /// The opened run as the feed knows it, and whether the feed sends the history.
    fed: (Option<RunId>, bool),
}

/// The item `by` places after `item`, going round.
pub(crate) fn rotate<T: Copy + PartialEq>(all: &[T], item: T, by: isize) -> T {
    let index = all.iter().position(|&one| one == item).unwrap_or(0);
    all[(index as isize + by).rem_euclid(all.len() as isize) as usize]
}

impl App {
    pub fn new(hub: String, mode: WatchMode) -> Self {
        Self {
            state: State::default(),
            hub,
            mode,
            tab: TABS[0],
            tab_states: TABS.iter().map(|tab| (tab.state)()).collect(),
            focus: Focus::Tab,
            order: Order::Name,
            filter: String::new(),
            listing: RefCell::default(),
            selected: None,
            marked: BTreeSet::new(),
            scroll: Cell::new(0),
            pager: Pager::default(),
            panels: Panels::default(),
            targets: Targets::default(),
            menu: None,
            copied: None,
            inspected: None,
            commands: Vec::new(),
            tasks: Vec::new(),
            computations: Vec::new(),
            notice: None,
            form: None,
            question: None,
            text: Default::default(),
            beneath: Focus::Tab,
            opened: None,
            fed: (None, false),
        }
    }

    pub fn tab_state<T: Any>(&self) -> &T {
        let mut all = self.tab_states.iter();
        all.find_map(|state| state.downcast_ref())
            .expect("a tab has made it")
    }

    pub fn tab_state_mut<T: Any>(&mut self) -> &mut T {
        let mut all = self.tab_states.iter_mut();
        all.find_map(|state| state.downcast_mut())
            .expect("a tab has made it")
    }

    pub fn update(&mut self, mut update: Update) {
        TABS.iter()
            .for_each(|tab| (tab.on_update)(self, &mut update));
        if let Update::State(..) = update {
            self.listing.take();
        }
        self.state.update(update);
        self.fix_selection();
    }

    pub fn call(&mut self, callback: Callback) {
        callback(self);
        self.fix_selection();
    }

    pub fn focus_on(&mut self, focus: Focus) -> Option<Exit> {
        (self.focus, self.pager) = (focus, Pager::default());
        None
    }

    pub fn switch_to(&mut self, tab: &'static Tab) -> Option<Exit> {
        // A filter for agents says nothing of tests or runs.
        if !(self.tab.lists_agents && tab.lists_agents) {
            self.filter.clear();
        }
        (self.tab, self.panels) = (tab, Panels::default());
        self.marked.clear();
        self.scroll.set(0);
        self.focus_on(Focus::Tab)
    }

    /// A key or a click takes the outcome of the last action off the screen.
    pub fn dismiss_notice(&mut self) {
        self.state.outcome = None;
        // What led to a question is still to be read after it.
        self.notice
            .take_if(|_| !matches!(self.focus, Focus::Asking(..)));
    }

    /// Whether the hub is inside the command that shows the dashboard.
    pub fn is_local(&self) -> bool {
        matches!(self.mode, WatchMode::Local | WatchMode::Demo)
    }

    /// Goes back from the selected item of `tab`, which is gone.
    pub fn close_item(&mut self, tab: &Tab) {
        if self.tab == tab && self.focus == Focus::Output {
            self.focus = Focus::Tab;
        }
    }

    /// Whether the end of the run is to close the dashboard. Somebody who is reading is not interrupted.
    pub fn may_close(&self) -> bool {
        self.mode != WatchMode::Rig
            && self.menu.is_none()
            && !matches!(self.focus, Focus::Output | Focus::Text | Focus::Form)
            && !TABS.iter().any(|tab| (tab.stays_open)(self))
    }

    /// If the selected agent is not in the table, the first one takes its place. Each tab mends its own selection too.
    pub fn fix_selection(&mut self) {
        if self.selected().is_none()
            && let Some(first) = self.rows().get(0)
        {
            self.selected = Some(first.agent.name.clone());
        }
        if let Some(rig) = (self.state.snapshot.as_ref()).filter(|_| !self.marked.is_empty()) {
            let names = rig.agents.iter().map(|agent| &agent.name);
            let marked = names.filter(|name| self.marked.contains(name));
            self.marked = marked.cloned().collect();
        }
        self.panels.is_enlarged = self.panels.hides_the_rest();
        TABS.iter().for_each(|tab| (tab.fix_selection)(self));
    }

    /// What to tell the feed.
    pub fn take_commands(&mut self) -> Vec<Command> {
        let on_show = self.tab.needs_counters || self.focus == Focus::Detail;
        let inspected = self.selected.clone().filter(|_| on_show);
        if inspected != self.inspected {
            self.inspected.clone_from(&inspected);
            self.commands.push(Command::Inspect(inspected));
        }
        let (opened, has_history) =
            std::mem::replace(&mut self.fed, (self.opened, self.tab.needs_history));
        self.commands
            .extend((opened != self.fed.0).then_some(Command::Open(self.fed.0)));
        self.commands
            .extend((has_history != self.fed.1).then_some(Command::History(self.fed.1)));
        take(&mut self.commands)
    }
}

/// The index `by` places after `index`, within a list of `count` items.
pub(crate) fn moved(index: usize, by: isize, count: usize) -> usize {
    index.saturating_add_signed(by).min(count.saturating_sub(1))
}

pub(crate) fn has_words(text: &str, filter: &str) -> bool {
    let text = text.to_lowercase();
    filter.split_whitespace().all(|word| text.contains(word))
}
