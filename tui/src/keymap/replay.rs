//! The keys of the Replay tab.

use crossterm::event::KeyCode::Char;

use super::{Binding, Help};
use crate::questions::Question;

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('a')],
        short: "a",
        help: Help::of("a A", "accept the cause, or all, as known good"),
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
];
