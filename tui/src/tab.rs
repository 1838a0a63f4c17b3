//! The interface between the dashboard and its tabs.

use std::any::Any;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use testrig_client::Update;
use testrig_protocol::view::{AgentView, Kind, RunAgent, RunView};

use crate::Exit;
use crate::app::{App, Focus};
use crate::clipboard::Copyable;
use crate::keymap::Binding;
use crate::questions::Question;
use crate::views::agent_table::{self, Fields};

/// All that a tab does. A tab sets its name and `draw`, and takes what it can from [`Tab::DEFAULT`].
pub(crate) struct Tab {
    pub name: &'static str,
    /// Makes the tab's own state, which [`App::tab_state`] then finds by its type.
    pub state: fn() -> Box<dyn Any + Send>,
    /// Draws each of its panels through [`App::panel`].
    pub draw: fn(&App, Rect, &mut Buffer),
    /// Draws the selected item over the whole screen, for [`Focus::Output`].
    pub draw_selected: fn(&App, Rect, &mut Buffer),
    /// A count that follows the name, unless it is 0.
    pub badge: fn(&App) -> usize,
    pub run: ShownRun,
    /// The tab lists all agents, and its selection is one of them.
    pub lists_agents: bool,
    pub has_filter: bool,
    /// The tab is dimmed while the hub is lost.
    pub needs_hub: bool,
    pub needs_history: bool,
    /// The feed sends the selected agent's counters while the tab is open.
    pub needs_counters: bool,

    pub keys: &'static [Binding],
    /// These keys are also in every other tab's table, so their `word` decides where they work.
    pub global_keys: &'static [Binding],
    pub enter: KeyAction,
    /// Where this has no word, Esc goes back as usual.
    pub escape: KeyAction,
    /// Takes the keys that have no binding, for [`Focus::Editing`].
    pub type_key: fn(&mut App, KeyCode),
    /// What `y` offers besides the run's id and an open text, the likeliest first.
    pub copies: fn(&App) -> Vec<Copyable>,
    /// How many items there are to select from.
    pub items: fn(&App) -> usize,
    pub move_selection: fn(&mut App, isize),

    // The rest is called for every tab, also while another is open.
    /// Sees each update from the hub, before the common state takes it. It may take what only it needs.
    pub on_update: fn(&mut App, &mut Update),
    /// Keeps the selection valid, after each update and each key.
    pub fix_selection: fn(&mut App),
    /// Whether the dashboard is to stay open although its run has ended.
    pub stays_open: fn(&App) -> bool,
    /// What to ask before the dashboard closes.
    pub before_leaving: fn(&App) -> Option<Question>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShownRun {
    None,
    Main,
    Of(Kind),
}

/// What a key does on one tab. The fields are those of a [`Binding`].
pub(crate) struct KeyAction {
    pub word: fn(&App) -> Option<&'static str>,
    pub act: fn(&mut App) -> Option<Exit>,
}

impl Tab {
    pub const DEFAULT: Self = Self {
        name: "",
        state: || Box::new(()),
        draw: |_, _, _| {},
        draw_selected: |_, _, _| {},
        badge: |_| 0,
        run: ShownRun::None,
        lists_agents: false,
        has_filter: false,
        needs_hub: true,
        needs_history: false,
        needs_counters: false,
        keys: &[],
        global_keys: &[],
        enter: KeyAction::open(|app| {
            app.scroll.set(0);
            app.focus_on(Focus::Output)
        }),
        escape: KeyAction {
            word: |_| None,
            act: |_| None,
        },
        type_key: |_, _| {},
        copies: |_| Vec::new(),
        items: |_| 0,
        move_selection: |_, _| {},
        on_update: |_, _| {},
        fix_selection: |_| {},
        stays_open: |_| false,
        before_leaving: |_| None,
    };

    /// The defaults of a tab whose items are the agents.
    pub const OF_AGENTS: Self = Self {
        lists_agents: true,
        has_filter: true,
        enter: KeyAction::open(|app| app.focus_on(Focus::Detail)),
        items: |app| app.rows().len(),
        move_selection: App::select_agent,
        ..Self::DEFAULT
    };
}

impl PartialEq for Tab {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl KeyAction {
    /// Opens the selected item, if the tab has any.
    pub const fn open(act: fn(&mut App) -> Option<Exit>) -> Self {
        Self {
            word: |app| ((app.tab.items)(app) > 0).then_some("open"),
            act,
        }
    }
}

/// What a kind of run adds to the panels that all kinds share. The view of each kind implements it.
pub(crate) trait KindView {
    /// What the run does, unless its name says so.
    fn subject_line(&self, run: &RunView) -> Option<String>;

    /// The main figures in the run's panel. Its agents have `users` at work.
    fn figures(&self, run: &RunView, users: u64, width: usize) -> Vec<Line<'static>>;

    /// The progress in few words, and the lines of the small panel beside another run.
    fn summary(&self, run: &RunView, width: usize) -> (String, Vec<Line<'static>>);

    /// What is failing so far, in few words.
    fn failing(&self) -> Option<String>;

    /// Draws the middle of the Overview tab, through [`App::panel`].
    fn draw_overview(&self, app: &App, run: &RunView, area: Rect, buffer: &mut Buffer);

    /// What one agent is doing for the run, in few words.
    fn activity(&self, _agent: &AgentView, _part: &RunAgent) -> String {
        String::new()
    }

    fn overview_columns(&self) -> Fields {
        agent_table::OVERVIEW
    }

    /// The demo says with this which of its failures are meant.
    fn demo_note(&self) -> Option<&'static str> {
        None
    }

    /// Whether the figures say all that the reasons of a failed run would.
    fn explains_failure(&self) -> bool {
        false
    }

    /// Whether the run can go on without the command that submitted it.
    fn can_detach(&self) -> bool {
        true
    }
}
