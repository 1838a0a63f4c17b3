//! The keys of the Model tab.

use crossterm::event::KeyCode::Char;

use super::{Binding, Help};
use crate::app::Focus;
use crate::form::Purpose;
use crate::questions::Question;

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('e')],
        short: "e",
        help: Help::of("e", "start a model, with an executor here"),
        word: |app| (app.focus == Focus::Tab && app.may_execute()).then_some("execute"),
        act: |app, _| app.open_form(Purpose::Execute(app.last_execution.clone())),
    },
    Binding {
        keys: &[Char('a')],
        short: "a",
        help: Help::of("a", "attach an executor here to a running model"),
        word: |app| (app.focus == Focus::Tab && app.may_execute()).then_some("attach"),
        act: |app, _| {
            let running = app.state.model().filter(|(run, _)| run.verdict.is_none());
            let name = running
                .map(|(_, model)| model.name.clone())
                .unwrap_or_default();
            app.open_form(Purpose::Attach([name, app.last_execution[1].clone()]))
        },
    },
    Binding {
        keys: &[Char('x')],
        short: "x",
        help: Help::of("x", "end what either has started"),
        word: |app| (app.focus == Focus::Tab && app.executing.is_some()).then_some("stop"),
        act: |app, _| app.ask(Question::StopExecuting),
    },
];
