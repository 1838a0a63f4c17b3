//! The one table of keys. It drives what they do, the footer and the help.

use crossterm::event::KeyCode::{
    self, BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up,
};
use crossterm::event::{KeyEvent, KeyModifiers};
use testrig_protocol::client::{AgentChange, Scale};

use crate::Exit;
use crate::app::{App, Focus, Order, Tab, rotate};
use crate::chores::Chore;
use crate::console::Field;
use crate::questions::{Choice, Question};

const CTRL_C: KeyCode = Char('\u{3}');
pub(crate) const CTRL_U: KeyCode = Char('\u{15}');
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
        act: |app, _| choose(app, Choice::Stop),
    },
    Binding {
        keys: &[Char('d')],
        short: "d",
        help: None,
        word: |app| offers(app, Choice::Detach).then_some("detach"),
        act: |app, _| choose(app, Choice::Detach),
    },
    Binding {
        keys: &[Char('y')],
        short: "y",
        help: None,
        word: |app| offers(app, Choice::Yes).then_some("yes"),
        act: |app, _| choose(app, Choice::Yes),
    },
    Binding {
        keys: &[Char('n')],
        short: "n",
        help: None,
        word: |app| offers(app, Choice::No).then_some("no"),
        act: |app, _| choose(app, Choice::No),
    },
    Binding {
        keys: &[Left, Right, Char('h'), Char('l'), KeyCode::Tab, BackTab],
        short: "←→",
        help: None,
        word: |app| matches!(app.focus, Focus::Asking(..)).then_some("move"),
        act: |app, key| {
            if let Focus::Asking(question, choice) = app.focus {
                app.focus = Focus::Asking(
                    question,
                    rotate(app.choices(question), choice, sideways(key)),
                );
            }
            None
        },
    },
    Binding {
        keys: &[Char('s')],
        short: "s",
        help: Some(("s c", "Console: send the request; capture the exchange")),
        word: |app| (in_console(app) && !app.console.is_busy).then_some("send"),
        act: |app, _| {
            app.begin(app.console.send());
            None
        },
    },
    Binding {
        keys: &[Char('c')],
        short: "c",
        help: None,
        word: |app| (in_console(app) && app.console.can_capture()).then_some("capture"),
        act: |app, _| {
            app.told = Some(Ok(app.console.capture()));
            None
        },
    },
    Binding {
        keys: &[Char('g')],
        short: "g",
        help: Some(("g x", "Console: generate a script from the queue; clear it")),
        word: |app| (in_console(app) && !app.console.queue.is_empty()).then_some("generate"),
        act: |app, _| app.generate(false),
    },
    Binding {
        keys: &[Char('r')],
        short: "r",
        help: Some(("r w", "Console: run the script; save the servers")),
        word: |app| (in_console(app) && !app.console.is_busy).then_some("run"),
        act: |app, _| {
            app.begin(app.console.run());
            None
        },
    },
    Binding {
        keys: &[Char('w')],
        short: "w",
        help: None,
        word: |app| in_console(app).then_some("save"),
        act: |app, _| {
            app.told = Some(app.console.save_config().map_err(|why| why.sentence()));
            None
        },
    },
    Binding {
        keys: &[KeyCode::Tab, BackTab],
        short: "Tab",
        help: None,
        word: |app| (app.focus == Focus::Editing).then_some("next field"),
        act: |app, key| {
            app.console.settle();
            app.console.field = rotate(&Field::ALL, app.console.field, sideways(key));
            None
        },
    },
    Binding {
        keys: &[CTRL_U],
        short: "^U",
        help: None,
        word: |app| (app.focus == Focus::Editing).then_some("erase"),
        act: edit_field,
    },
    Binding {
        keys: &[Char('a')],
        short: "a",
        help: Some(("a A", "Replay: accept the cause, or all, as known good")),
        word: |app| app.may_accept(false).then_some("accept"),
        act: |app, _| {
            app.accepting = app.selected_cause().map(|(_, one)| one.cause.clone());
            app.ask(Question::Accept)
        },
    },
    Binding {
        keys: &[Char('A')],
        short: "A",
        help: None,
        word: |app| app.may_accept(true).then_some("accept all"),
        act: |app, _| {
            app.accepting = None;
            app.ask(Question::Accept)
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
        help: Some(("↑ ↓ j k PgUp PgDn g G", "select, or scroll")),
        word: |app| match app.focus {
            Focus::Output => Some("scroll"),
            _ => (is_browsing(app) && app.selectable() > 1).then_some("select"),
        },
        act: |app, key| {
            match key {
                PageUp | PageDown if in_console(app) => app
                    .scroll
                    .update(|line| line.saturating_add_signed(distance(key))),
                _ => app.step(distance(key)),
            }
            None
        },
    },
    Binding {
        keys: &[Enter],
        short: "Enter",
        help: Some(("Enter", "open what is selected, or edit it")),
        word: |app| match app.focus {
            Focus::Tab if app.tab == Tab::Console => Some("edit"),
            Focus::Editing if app.console.field.has_lines() => Some("new line"),
            Focus::Editing => Some("done"),
            Focus::Tab => (app.selectable() > 0).then_some("open"),
            Focus::Filter => Some("keep"),
            Focus::Asking(..) => Some("choose"),
            Focus::Detail | Focus::Output | Focus::Help => None,
        },
        act: |app, _| match app.focus {
            Focus::Asking(_, choice) => choose(app, choice),
            Focus::Editing if app.console.field.has_lines() => edit_field(app, Char('\n')),
            Focus::Tab if app.tab == Tab::Console => focus(app, Focus::Editing),
            Focus::Tab if matches!(app.tab, Tab::Load | Tab::Tests | Tab::Replay) => {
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
            Focus::Tab if in_console(app) && app.console.is_busy => Some("cancel"),
            Focus::Editing => Some("done"),
            Focus::Tab if app.filter.is_empty() => None,
            Focus::Tab | Focus::Filter => Some("clear"),
            Focus::Detail | Focus::Output | Focus::Help => Some("back"),
            Focus::Asking(..) => Some("cancel"),
        },
        act: |app, _| {
            if in_console(app) {
                (app.console.is_busy, app.told) = (
                    false,
                    Some(Err("cancelled; what was sent may have arrived".to_owned())),
                );
                app.chores.push(Chore::Cancel);
            }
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
            Focus::Asking(..) | Focus::Filter | Focus::Editing => None,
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
            Char('5'),
            Char('6'),
            KeyCode::Tab,
            BackTab,
            Left,
            Right,
        ],
        short: "Tab",
        help: Some(("1 to 6 Tab ← →", "switch tabs")),
        word: |app| is_browsing(app).then_some("switch"),
        act: |app, key| {
            let before = app.tab;
            app.tab = match key.as_char().and_then(|digit| digit.to_digit(10)) {
                Some(number) => Tab::ALL[number as usize - 1],
                None => rotate(&Tab::ALL, app.tab, sideways(key)),
            };
            // A filter for agents says nothing of tests, and the other tabs have none.
            if (before == Tab::Tests) != (app.tab == Tab::Tests) || !has_filter(app) {
                app.filter.clear();
            }
            app.scroll.set(0);
            focus(app, Focus::Tab)
        },
    },
    Binding {
        keys: &[Char('/')],
        short: "/",
        help: Some(("/", "filter the agents or the tests")),
        word: |app| (app.focus == Focus::Tab && has_filter(app)).then_some("filter"),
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
    Binding {
        keys: &[Char('x')],
        short: "x",
        help: None,
        word: |app| (in_console(app) && !app.console.queue.is_empty()).then_some("clear"),
        act: |app, _| app.ask(Question::Clear),
    },
];

pub(crate) fn press(app: &mut App, key: KeyEvent) -> Option<Exit> {
    let key = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (Char('c'), KeyModifiers::CONTROL) => CTRL_C,
        (Char('u'), KeyModifiers::CONTROL) => CTRL_U,
        (code, KeyModifiers::NONE) => code,
        _ => return None,
    };
    app.state.outcome = None;
    // What led to a question is still to be read after it.
    app.told
        .take_if(|_| !matches!(app.focus, Focus::Asking(..)));
    let applies = |binding: &&Binding| binding.keys.contains(&key) && (binding.word)(app).is_some();
    let exit = match BINDINGS.iter().find(applies) {
        Some(binding) => (binding.act)(app, key),
        None if app.focus == Focus::Filter => edit_filter(app, key),
        None if app.focus == Focus::Editing => edit_field(app, key),
        None => None,
    };
    app.settle();
    exit
}

fn edit_filter(app: &mut App, key: KeyCode) -> Option<Exit> {
    match key {
        CTRL_C => return app.leave(),
        CTRL_U => app.filter.clear(),
        Char(letter) if app.filter.len() < LONGEST_FILTER => app.filter.push(letter),
        Backspace => _ = app.filter.pop(),
        _ => {}
    }
    None
}

fn is_browsing(app: &App) -> bool {
    matches!(app.focus, Focus::Tab | Focus::Detail | Focus::Output)
}

fn edit_field(app: &mut App, key: KeyCode) -> Option<Exit> {
    if key == CTRL_C {
        return app.leave();
    }
    app.console.fields[app.console.field as usize].press(key);
    None
}

fn in_console(app: &App) -> bool {
    app.focus == Focus::Tab && app.tab == Tab::Console
}

fn has_filter(app: &App) -> bool {
    matches!(app.tab, Tab::Overview | Tab::Agents | Tab::Tests)
}

fn offers(app: &App, choice: Choice) -> bool {
    matches!(app.focus, Focus::Asking(question, _) if app.choices(question).contains(&choice))
}

fn choose(app: &mut App, choice: Choice) -> Option<Exit> {
    match app.focus {
        Focus::Asking(question, _) => app.answer(question, choice),
        _ => None,
    }
}

fn focus(app: &mut App, focus: Focus) -> Option<Exit> {
    if std::mem::replace(&mut app.focus, focus) == Focus::Editing {
        app.console.settle();
    }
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
