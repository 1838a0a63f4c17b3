//! The Model tab: a model's execution, and the keys that start one here.

mod execute;
mod figures;
mod map;
mod panels;

use crossterm::event::KeyCode::Char;
use testrig_protocol::model::ModelView;
use testrig_protocol::token::Principal;
use testrig_protocol::view::{Kind, RunView};

use self::execute::Execution;
use crate::WatchMode;
use crate::app::{App, Focus};
use crate::keymap::{Binding, Help};
use crate::state::State;
use crate::tab::{ShownRun, Tab};

pub(super) static TAB: Tab = Tab {
    name: "Model",
    state: || Box::new(ModelTab::default()),
    draw: panels::draw,
    draw_selected: panels::details,
    run: ShownRun::Of(Kind::Model),
    keys: KEYS,
    items: |app| {
        let has_details =
            |model: &ModelView| model.failure.is_some() || !model.uncovered.is_empty();
        app.state
            .model()
            .is_some_and(|(_, model)| has_details(model))
            .into()
    },
    copies: |app| {
        let failure = app
            .state
            .model()
            .and_then(|(_, model)| model.failure.as_ref());
        Vec::from_iter(
            failure.map(|one| ("the command that replays the failure", one.replay.clone())),
        )
    },
    fix_selection: map::refresh,
    stays_open: |app| {
        let model = app.state.model().filter(|_| *app.tab == TAB);
        model.is_some_and(|(_, model)| model.failure.is_some())
    },
    before_leaving: execute::before_leaving,
    ..Tab::DEFAULT
};

const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('e')],
        help: Help::anywhere(Help::of("e", "start a model, with an executor here")),
        word: |app| (app.focus == Focus::Tab && app.may_execute()).then_some("execute"),
        act: |app, _| execute::open_execute_form(app),
    },
    Binding {
        keys: &[Char('a')],
        help: Help::anywhere(Help::of("a", "attach an executor here to a running model")),
        word: |app| (app.focus == Focus::Tab && app.may_execute()).then_some("attach"),
        act: |app, _| execute::open_attach_form(app),
    },
    Binding {
        keys: &[Char('x')],
        help: Help::of("x", "end what either has started"),
        word: |app| {
            (app.focus == Focus::Tab && app.execution().running.is_some()).then_some("stop")
        },
        act: |app, _| execute::ask_to_stop(app),
    },
];

#[derive(Default)]
struct ModelTab {
    execution: Execution,
    map: map::Map,
}

impl State {
    fn model(&self) -> Option<(&RunView, &ModelView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.model.as_ref()?)))
    }
}

impl App {
    fn execution(&self) -> &Execution {
        &self.tab_state::<ModelTab>().execution
    }

    fn execution_mut(&mut self) -> &mut Execution {
        &mut self.tab_state_mut::<ModelTab>().execution
    }

    /// Whether Execute and Attach can be used.
    fn may_execute(&self) -> bool {
        self.mode == WatchMode::Rig
            && self.execution().running.is_none()
            && self.state.lost.is_none()
            && self
                .state
                .principal
                .as_ref()
                .is_some_and(Principal::may_submit)
    }
}
