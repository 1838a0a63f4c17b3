//! The keys of the Console.

use crossterm::event::KeyCode::{self, BackTab, Char};

use super::{Binding, CTRL_U, Help, edit_field, in_console, sideways};
use crate::app::{Focus, rotate};
use crate::console::Field;
use crate::questions::Question;

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('s')],
        short: "s",
        help: Help::of("s c", "send the request; capture the exchange"),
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
        help: Help::of("g x", "generate a script from the queue; clear it"),
        word: |app| (in_console(app) && !app.console.queue.is_empty()).then_some("generate"),
        act: |app, _| app.generate(false),
    },
    Binding {
        keys: &[Char('r')],
        short: "r",
        help: Help::of("r w", "run the script; save the servers"),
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
        keys: &[Char('x')],
        short: "x",
        help: None,
        word: |app| (in_console(app) && !app.console.queue.is_empty()).then_some("clear"),
        act: |app, _| app.ask(Question::Clear),
    },
];
