//! The keys of questions and forms, which need no help.

use crossterm::event::KeyCode::{self, BackTab, Char, Down, Left, Right, Up};

use super::{Binding, CTRL_C, sideways};
use crate::app::{App, Focus, rotate};
use crate::questions::Choice;

/// The choices of the question that is open, if any is.
fn choices(app: &App) -> &'static [Choice] {
    match (&app.question, app.focus) {
        (Some(question), Focus::Asking(_)) => question.choices,
        _ => &[],
    }
}

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('s'), CTRL_C],
        help: None,
        word: |app| choices(app).contains(&Choice::Stop).then_some("stop"),
        act: |app, _| app.answer(Choice::Stop),
    },
    Binding {
        keys: &[Char('d')],
        help: None,
        word: |app| choices(app).contains(&Choice::Detach).then_some("detach"),
        act: |app, _| app.answer(Choice::Detach),
    },
    Binding {
        keys: &[Char('y')],
        help: None,
        word: |app| choices(app).contains(&Choice::Yes).then_some("yes"),
        act: |app, _| app.answer(Choice::Yes),
    },
    Binding {
        keys: &[Char('n')],
        help: None,
        word: |app| choices(app).contains(&Choice::No).then_some("no"),
        act: |app, _| app.answer(Choice::No),
    },
    Binding {
        keys: &[Left, Right, Char('h'), Char('l'), KeyCode::Tab, BackTab],
        help: None,
        word: |app| matches!(app.focus, Focus::Asking(..)).then_some("move"),
        act: |app, key| {
            if let Focus::Asking(choice) = app.focus {
                app.focus = Focus::Asking(rotate(choices(app), choice, sideways(key)));
            }
            None
        },
    },
    Binding {
        keys: &[KeyCode::Tab, BackTab, Up, Down],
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
