//! The one table of keys. It drives what they do, the footer and the help.

use crossterm::event::KeyCode::{
    self, BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up,
};
use crossterm::event::{KeyEvent, KeyModifiers};
use testrig_protocol::client::{AgentChange, Scale};

use crate::Exit;
use crate::app::{App, Choice, Focus, Order, Tab, rotate};

const CTRL_C: KeyCode = Char('\u{3}');
const PAGE: isize = 10;
const LONGEST_FILTER: usize = 100;

pub(crate) struct Binding {
    keys: &'static [KeyCode],
    /// The keys as the footer writes them.
    pub short: &'static str,
    /// The keys and their meaning as the help writes them. A prompt's own keys need none.
    pub help: Option<(&'static str, &'static str)>,
    /// The footer's word for what it does now. With none, it does nothing.
    pub word: fn(&App) -> Option<&'static str>,
    act: fn(&mut App, KeyCode) -> Option<Exit>,
}

/// The first that applies wins. The footer has them in this order, as far as it has room.
pub(crate) const BINDINGS: &[Binding] = &[
    Binding {
        keys: &[Char('s'), CTRL_C],
        short: "s",
        help: None,
        word: |app| offers(app, Choice::Stop).then_some("stop"),
        act: |app, _| app.choose(Choice::Stop),
    },
    Binding {
        keys: &[Char('d')],
        short: "d",
        help: None,
        word: |app| offers(app, Choice::Detach).then_some("detach"),
        act: |app, _| app.choose(Choice::Detach),
    },
    Binding {
        keys: &[Left, Right, Char('h'), Char('l'), KeyCode::Tab, BackTab],
        short: "←→",
        help: None,
        word: |app| offers(app, Choice::Cancel).then_some("move"),
        act: |app, key| {
            if let Focus::Leaving(choice) = app.focus {
                app.focus = Focus::Leaving(rotate(app.choices(), choice, sideways(key)));
            }
            None
        },
    },
    Binding {
        keys: &[Char('o')],
        short: "o",
        help: Some(("o", "take the agent offline, or bring it online")),
        word: |app| match app.toggle().filter(|_| is_browsing(app))? {
            (_, AgentChange::Online) => Some("online"),
            _ => Some("offline"),
        },
        act: |app, _| {
            app.send_toggle();
            None
        },
    },
    Binding {
        keys: &[Char('+'), Char('='), Char('-')],
        short: "+-",
        help: Some(("+ -", "raise or lower the users, or the rate, by a tenth")),
        word: |app| Some(app.scalable()?.1.asked.rate.map_or("users", |_| "rate")),
        act: |app, key| {
            app.send_scale(if key == Char('-') {
                Scale::Down
            } else {
                Scale::Up
            });
            None
        },
    },
    Binding {
        keys: &[
            Up,
            Down,
            Char('k'),
            Char('j'),
            PageUp,
            PageDown,
            Home,
            End,
            Char('g'),
            Char('G'),
        ],
        short: "↑↓",
        help: Some((
            "↑ ↓ j k PgUp PgDn g G",
            "select an agent, a failure or a test, or scroll",
        )),
        word: |app| match app.focus {
            Focus::Output => Some("scroll"),
            _ => (is_browsing(app) && app.selectable() > 1).then_some("select"),
        },
        act: |app, key| {
            app.step(distance(key));
            None
        },
    },
    Binding {
        keys: &[Enter],
        short: "Enter",
        help: Some(("Enter", "open the agent, the failure or the test's output")),
        word: |app| match app.focus {
            Focus::Tab => (app.selectable() > 0).then_some("open"),
            Focus::Filter => Some("keep"),
            Focus::Leaving(_) => Some("choose"),
            Focus::Detail | Focus::Output | Focus::Help => None,
        },
        act: |app, _| match app.focus {
            Focus::Leaving(choice) => app.choose(choice),
            Focus::Tab if matches!(app.tab, Tab::Load | Tab::Tests) => {
                app.scroll.set(0);
                focus(app, Focus::Output)
            }
            Focus::Tab => focus(app, Focus::Detail),
            _ => focus(app, Focus::Tab),
        },
    },
    Binding {
        keys: &[Esc],
        short: "Esc",
        help: Some(("Esc", "go back, or clear the filter")),
        word: |app| match app.focus {
            Focus::Tab if app.filter.is_empty() => None,
            Focus::Tab | Focus::Filter => Some("clear"),
            Focus::Detail | Focus::Output | Focus::Help => Some("back"),
            Focus::Leaving(_) => Some("cancel"),
        },
        act: |app, _| {
            if matches!(app.focus, Focus::Tab | Focus::Filter) {
                app.filter.clear();
            }
            focus(app, Focus::Tab)
        },
    },
    Binding {
        keys: &[Char('q'), CTRL_C],
        short: "q",
        help: Some(("q Ctrl-C", "leave")),
        word: |app| match app.focus {
            Focus::Leaving(_) | Focus::Filter => None,
            _ => Some("quit"),
        },
        act: |app, _| app.leave(),
    },
    Binding {
        keys: &[Char('?')],
        short: "?",
        help: Some(("?", "show or hide this help")),
        word: |app| (is_browsing(app) || app.focus == Focus::Help).then_some("help"),
        act: |app, _| match app.focus {
            Focus::Help => focus(app, Focus::Tab),
            _ => focus(app, Focus::Help),
        },
    },
    Binding {
        keys: &[
            Char('1'),
            Char('2'),
            Char('3'),
            Char('4'),
            KeyCode::Tab,
            BackTab,
            Left,
            Right,
        ],
        short: "Tab",
        help: Some(("1 2 3 4 Tab ← →", "switch tabs")),
        word: |app| is_browsing(app).then_some("switch"),
        act: |app, key| {
            let before = app.tab;
            app.tab = match key.as_char().and_then(|digit| digit.to_digit(10)) {
                Some(number) => Tab::ALL[number as usize - 1],
                None => rotate(&Tab::ALL, app.tab, sideways(key)),
            };
            // A filter for agents says nothing of tests, and the Load tab has none.
            if (before == Tab::Tests) != (app.tab == Tab::Tests) || app.tab == Tab::Load {
                app.filter.clear();
            }
            focus(app, Focus::Tab)
        },
    },
    Binding {
        keys: &[Char('/')],
        short: "/",
        help: Some(("/", "filter the agents or the tests")),
        word: |app| (app.focus == Focus::Tab && app.tab != Tab::Load).then_some("filter"),
        act: |app, _| focus(app, Focus::Filter),
    },
    Binding {
        keys: &[Char('s')],
        short: "s",
        help: Some(("s", "sort agents by the next column")),
        word: |app| {
            (app.focus == Focus::Tab
                && matches!(app.tab, Tab::Overview | Tab::Agents)
                && app.rows().len() > 1)
                .then_some("sort")
        },
        act: |app, _| {
            app.order = rotate(&Order::ALL, app.order, 1);
            None
        },
    },
];

pub(crate) fn press(app: &mut App, key: KeyEvent) -> Option<Exit> {
    let key = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (Char('c'), KeyModifiers::CONTROL) => CTRL_C,
        (code, KeyModifiers::NONE) => code,
        _ => return None,
    };
    app.state.outcome = None;
    let applies = |binding: &&Binding| binding.keys.contains(&key) && (binding.word)(app).is_some();
    let exit = match BINDINGS.iter().find(applies) {
        Some(binding) => (binding.act)(app, key),
        None if app.focus == Focus::Filter => edit_filter(app, key),
        None => None,
    };
    app.settle();
    exit
}

fn edit_filter(app: &mut App, key: KeyCode) -> Option<Exit> {
    match key {
        CTRL_C => return app.leave(),
        Char(letter) if app.filter.len() < LONGEST_FILTER => app.filter.push(letter),
        Backspace => _ = app.filter.pop(),
        _ => {}
    }
    None
}

fn is_browsing(app: &App) -> bool {
    matches!(app.focus, Focus::Tab | Focus::Detail | Focus::Output)
}

fn offers(app: &App, choice: Choice) -> bool {
    matches!(app.focus, Focus::Leaving(_)) && app.choices().contains(&choice)
}

fn focus(app: &mut App, focus: Focus) -> Option<Exit> {
    app.focus = focus;
    None
}

fn sideways(key: KeyCode) -> isize {
    if matches!(key, Left | Char('h') | BackTab) {
        -1
    } else {
        1
    }
}

fn distance(key: KeyCode) -> isize {
    match key {
        Home | Char('g') => isize::MIN,
        PageUp => -PAGE,
        Up | Char('k') => -1,
        PageDown => PAGE,
        End | Char('G') => isize::MAX,
        _ => 1,
    }
}
