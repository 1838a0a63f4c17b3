//! The keys of questions and forms, which need no help.

use crossterm::event::KeyCode::{self, BackTab, Char, Down, Left, Right, Up};

use super::{Binding, CTRL_C, choose, offers, sideways};
use crate::app::{Focus, rotate};
use crate::questions::Choice;

pub(super) const KEYS: &[Binding] = &[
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
        keys: &[KeyCode::Tab, BackTab, Up, Down],
        short: "Tab",
        help: None,
        word: |app| {
            app.form()
                .filter(|form| form.fields.len() > 1)
                .map(|_| "next field")
        },
        act: |app, key| {
            app.form
                .iter_mut()
                .for_each(|form| form.step(if key == Up { -1 } else { sideways(key) }));
            None
        },
    },
    Binding {
        keys: &[Left, Right],
        short: "←→",
        help: None,
        word: |app| {
            app.form()
                .filter(|form| !form.fields[form.at].choices.is_empty())
                .map(|_| "choose")
        },
        act: |app, key| {
            app.form
                .iter_mut()
                .for_each(|form| form.choose(sideways(key)));
            None
        },
    },
];
