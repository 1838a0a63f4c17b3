//! The keys that several tabs share.

use crossterm::event::KeyCode::{
    self, BackTab, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up,
};
use testrig_protocol::token::Principal;

use super::{Binding, CTRL_C, Help, distance, is_browsing, is_reading, sideways};
use crate::app::{Focus, Order, rotate};
use crate::tab::ShownRun;
use crate::tabs::TABS;
use crate::{clipboard, palette};

pub(super) const KEYS: &[Binding] = &[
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
        help: Help::of("↑ ↓ j k", "select or scroll, also with PgUp, PgDn, g and G"),
        word: |app| match app.focus {
            Focus::Output | Focus::Text | Focus::Help => Some("scroll"),
            _ => (is_browsing(app) && (app.tab.items)(app) > 1).then_some("select"),
        },
        act: |app, key| {
            match app.focus {
                Focus::Output | Focus::Text | Focus::Help => {
                    app.pager.scrolled();
                    app.scroll
                        .update(|line| line.saturating_add_signed(distance(key)));
                }
                _ => (app.tab.move_selection)(app, distance(key)),
            }
            None
        },
    },
    Binding {
        keys: &[Enter],
        help: Help::of("Enter", "open what is selected, or edit it"),
        word: |app| match app.focus {
            Focus::Tab | Focus::Editing => (app.tab.enter.word)(app),
            Focus::Filter => Some("keep"),
            Focus::Asking(..) => Some("choose"),
            Focus::Form => Some("apply"),
            Focus::Detail | Focus::Output | Focus::Text | Focus::Help => None,
        },
        act: |app, _| match app.focus {
            Focus::Asking(choice) => app.answer(choice),
            Focus::Form => app.apply_form(),
            Focus::Tab | Focus::Editing => (app.tab.enter.act)(app),
            _ => app.focus_on(Focus::Tab),
        },
    },
    Binding {
        keys: &[Esc],
        help: Help::of("Esc", "go back, or clear the filter, marks or opened run"),
        word: |app| match app.focus {
            Focus::Tab if app.panels.is_enlarged => Some("all panels"),
            _ if let Some(word) = (app.tab.escape.word)(app) => Some(word),
            Focus::Editing => Some("done"),
            Focus::Tab if app.filter.is_empty() && !app.marked.is_empty() => Some("unmark"),
            Focus::Tab if app.filter.is_empty() => app.opened.map(|_| "current run"),
            Focus::Tab | Focus::Filter => Some("clear"),
            Focus::Detail | Focus::Output | Focus::Text | Focus::Help => Some("back"),
            Focus::Asking(..) | Focus::Form => Some("cancel"),
        },
        act: |app, _| {
            if app.focus == Focus::Text {
                return app.focus_on(app.beneath);
            }
            if app.focus == Focus::Tab && std::mem::take(&mut app.panels.is_enlarged) {
                return None;
            }
            if (app.tab.escape.word)(app).is_some() {
                return (app.tab.escape.act)(app);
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
            app.focus_on(Focus::Tab)
        },
    },
    Binding {
        keys: &[Char('q'), CTRL_C],
        help: Help::of("q Ctrl-C", "leave"),
        word: |app| match app.focus {
            Focus::Asking(..) | Focus::Filter | Focus::Editing | Focus::Form => None,
            _ => Some("quit"),
        },
        act: |app, _| app.leave(),
    },
    Binding {
        keys: &[Char('?')],
        help: Help::of("?", "show or hide this help"),
        word: |app| (is_browsing(app) || app.focus == Focus::Help).then_some("help"),
        act: |app, _| {
            app.scroll.set(0);
            match app.focus {
                Focus::Help => app.focus_on(Focus::Tab),
                _ => app.focus_on(Focus::Help),
            }
        },
    },
    Binding {
        keys: &[Char(':')],
        help: Help::of(":", "find any action, tab or agent by its name"),
        word: |app| is_browsing(app).then_some("actions"),
        act: |app, _| palette::open(app),
    },
    Binding {
        keys: &[Char('/')],
        help: Help::of("/", "search an open text"),
        word: |app| is_reading(app).then_some("search"),
        act: |app, _| {
            app.pager.query.clear();
            app.pager.scrolled();
            app.pager.is_typing = true;
            None
        },
    },
    Binding {
        keys: &[Char('n'), Char('N')],
        help: Help::of(
            "n N",
            "go to the next match, error or difference; the one before",
        ),
        word: |app| (is_reading(app) && app.pager.has_places()).then_some("next"),
        act: |app, key| {
            app.pager
                .step(if key == Char('n') { 1 } else { -1 }, &app.scroll);
            None
        },
    },
    Binding {
        keys: &[Char('z'), Char('Z')],
        help: Help::of(
            "z Z",
            "enlarge a panel, and then the next; the panel before",
        ),
        word: |app| {
            let word = if app.panels.is_enlarged {
                "next panel"
            } else {
                "enlarge"
            };
            (app.focus == Focus::Tab && app.panels.count() > 1).then_some(word)
        },
        act: |app, key| {
            app.panels.enlarge(if key == Char('z') { 1 } else { -1 });
            None
        },
    },
    Binding {
        keys: &[Char('y')],
        help: Help::of("y", "copy an id, an output or a command"),
        word: |app| is_browsing(app).then_some("copy"),
        act: |app, _| clipboard::open(app),
    },
    Binding {
        keys: &[Char('x')],
        help: Help::only_if(Principal::may_submit, "x", "stop the run on show"),
        word: |app| {
            let run = app.shown_run().filter(|run| run.verdict.is_none())?;
            (app.focus == Focus::Tab && app.acting()?.controls(&run.owner)).then_some("stop")
        },
        act: |app, _| {
            let run = app.shown_run()?;
            let (id, owner, name) = (run.id, run.owner.clone(), run.name.clone());
            app.ask_to_stop(id, &owner, &name)
        },
    },
    Binding {
        keys: &[
            KeyCode::Tab,
            Char('1'),
            Char('2'),
            Char('3'),
            Char('4'),
            Char('5'),
            Char('6'),
            Char('7'),
            Char('8'),
            Char('9'),
            BackTab,
            Left,
            Right,
        ],
        help: Help::of("1 to {tabs}", "switch tabs, also with Tab, ← and →"),
        word: |app| is_browsing(app).then_some("switch"),
        act: |app, key| {
            app.switch_to(match key.as_char().and_then(|digit| digit.to_digit(10)) {
                Some(number) => TABS.get(number as usize - 1)?,
                None => rotate(TABS, app.tab, sideways(key)),
            })
        },
    },
    Binding {
        keys: &[Char(']')],
        help: Help::of("]", "switch to the next running run"),
        word: |app| app.next_run().map(|_| "next run"),
        act: |app, _| {
            let (id, kind) = app.next_run()?;
            let tab = app.tab;
            app.open_run(id, kind);
            if tab.run == ShownRun::Main {
                app.tab = tab;
            }
            None
        },
    },
    Binding {
        keys: &[Char('/')],
        help: Help::of("/", "filter the list"),
        word: |app| (app.focus == Focus::Tab && app.tab.has_filter).then_some("filter"),
        act: |app, _| app.focus_on(Focus::Filter),
    },
    Binding {
        keys: &[Char('s')],
        help: Help::of("s", "sort agents by the next column"),
        word: |app| {
            (app.focus == Focus::Tab && app.tab.lists_agents && app.rows().len() > 1)
                .then_some("sort")
        },
        act: |app, _| {
            app.order = rotate(&Order::ALL, app.order, 1);
            None
        },
    },
];
