//! The keys that several tabs share.

use crossterm::event::KeyCode::{
    self, BackTab, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up,
};
use testrig_protocol::client::{AgentChange, Scale};
use testrig_protocol::token::Pass;

use super::{
    Binding, CTRL_C, Help, choose, distance, edit_field, focus, has_filter, in_console,
    is_browsing, sideways,
};
use crate::app::{Focus, Order, Tab, rotate};
use crate::chores::Chore;

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('o')],
        short: "o",
        help: Help::only_if(
            Pass::is_admin,
            "o",
            "take the agent offline, or bring it online",
        ),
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
        help: Help::only_if(
            Pass::may_submit,
            "+ -",
            "raise or lower the users, or the rate, by a tenth",
        ),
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
        help: Help::of("↑ ↓ j k PgUp PgDn g G", "select, or scroll"),
        word: |app| match app.focus {
            Focus::Output | Focus::Text => Some("scroll"),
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
        help: Help::of("Enter", "open what is selected, or edit it"),
        word: |app| match app.focus {
            Focus::Tab if app.tab == Tab::Console => Some("edit"),
            Focus::Editing if app.console.field.has_lines() => Some("new line"),
            Focus::Editing => Some("done"),
            Focus::Tab => (app.selectable() > 0).then_some("open"),
            Focus::Filter => Some("keep"),
            Focus::Asking(..) => Some("choose"),
            Focus::Form => Some("apply"),
            Focus::Detail | Focus::Output | Focus::Text | Focus::Help => None,
        },
        act: |app, _| match app.focus {
            Focus::Asking(_, choice) => choose(app, choice),
            Focus::Form => app.apply_form(),
            Focus::Tab if app.tab == Tab::Runs => {
                app.open_run(app.selected_run()?.id, app.selected_run()?.kind)
            }
            Focus::Editing if app.console.field.has_lines() => edit_field(app, Char('\n')),
            Focus::Tab if app.tab == Tab::Console => focus(app, Focus::Editing),
            Focus::Tab if matches!(app.tab, Tab::Load | Tab::Tests | Tab::Replay | Tab::Model) => {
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
        help: Help::of("Esc", "go back; clear the filter, marks or opened run"),
        word: |app| match app.focus {
            Focus::Tab if in_console(app) && app.console.is_busy => Some("cancel"),
            Focus::Editing => Some("done"),
            Focus::Tab if app.filter.is_empty() && !app.marked.is_empty() => Some("unmark"),
            Focus::Tab if app.filter.is_empty() => app.opened.map(|_| "current run"),
            Focus::Tab | Focus::Filter => Some("clear"),
            Focus::Detail | Focus::Output | Focus::Text | Focus::Help => Some("back"),
            Focus::Asking(..) | Focus::Form => Some("cancel"),
        },
        act: |app, _| {
            if app.focus == Focus::Text {
                return focus(app, app.beneath);
            }
            if in_console(app) && app.console.is_busy {
                (app.console.is_busy, app.told) = (
                    false,
                    Some(Err("cancelled; what was sent may have arrived".to_owned())),
                );
                app.chores.push(Chore::Cancel);
            }
            if app.focus == Focus::Tab
                && app.filter.is_empty()
                && std::mem::take(&mut app.marked).is_empty()
            {
                app.opened = None;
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
        help: Help::of("q Ctrl-C", "leave"),
        word: |app| match app.focus {
            Focus::Asking(..) | Focus::Filter | Focus::Editing | Focus::Form => None,
            _ => Some("quit"),
        },
        act: |app, _| app.leave(),
    },
    Binding {
        keys: &[Char('?')],
        short: "?",
        help: Help::of("?", "show or hide this help"),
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
            Char('7'),
            Char('8'),
            KeyCode::Tab,
            BackTab,
            Left,
            Right,
        ],
        short: "Tab",
        help: Help::of("1 to 8 Tab ← →", "switch tabs"),
        word: |app| is_browsing(app).then_some("switch"),
        act: |app, key| {
            let before = app.tab;
            app.tab = match key.as_char().and_then(|digit| digit.to_digit(10)) {
                Some(number) => Tab::ALL[number as usize - 1],
                None => rotate(&Tab::ALL, app.tab, sideways(key)),
            };
            // A filter for agents says nothing of tests or runs.
            if ![before, app.tab]
                .iter()
                .all(|tab| matches!(tab, Tab::Overview | Tab::Agents))
            {
                app.filter.clear();
            }
            app.marked.clear();
            app.scroll.set(0);
            focus(app, Focus::Tab)
        },
    },
    Binding {
        keys: &[Char(']')],
        short: "]",
        help: Help::of("]", "switch to the next running run"),
        word: |app| app.next_run().map(|_| "next run"),
        act: |app, _| {
            let (id, kind) = app.next_run()?;
            let tab = app.tab;
            app.open_run(id, kind);
            if tab == Tab::Overview {
                app.tab = tab;
            }
            None
        },
    },
    Binding {
        keys: &[Char('/')],
        short: "/",
        help: Help::of("/", "filter the agents, the tests or the runs"),
        word: |app| (app.focus == Focus::Tab && has_filter(app)).then_some("filter"),
        act: |app, _| focus(app, Focus::Filter),
    },
    Binding {
        keys: &[Char('s')],
        short: "s",
        help: Help::of("s", "sort agents by the next column"),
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
