//! The Replay tab: its causes of mismatches, and accepting them as known good.

mod difference;
mod figures;
mod panels;

use std::path::Path;

use crossterm::event::KeyCode::Char;
use testrig_client::{Access, Transfer};
use testrig_protocol::replay::{Finding, Findings, ReplayView};
use testrig_protocol::units::counted;
use testrig_protocol::view::{Kind, RunView};
use testrig_replay::{Document, answers_in, save};

use crate::Exit;
use crate::app::{App, Focus, moved};
use crate::keymap::{Binding, Help, sideways};
use crate::questions::Question;
use crate::state::State;
use crate::tab::{ShownRun, Tab};
use crate::tasks::{Outcome, sentence};

pub(super) static TAB: Tab = Tab {
    name: "Replay",
    state: || Box::new(SelectedCause(None)),
    draw: panels::draw,
    draw_selected: difference::draw,
    run: ShownRun::Of(Kind::Replay),
    keys: KEYS,
    copies: |app| {
        let Some((_, finding)) = app.selected_cause() else {
            return Vec::new();
        };
        let case = finding
            .example
            .iter()
            .map(|one| ("the id of the first case", one.uuid.clone()));
        case.chain([("the cause", finding.cause.clone())]).collect()
    },
    items: |app| app.causes().len(),
    move_selection,
    fix_selection: |app| {
        // An open cause stays selected while the counts put the causes in another order.
        if *app.tab == TAB && app.focus == Focus::Output {
            move_selection(app, 0);
        }
    },
    stays_open: |app| *app.tab == TAB && !app.causes().is_empty(),
    ..Tab::DEFAULT
};

const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('l'), Char('h')],
        help: Help::of(
            "l h",
            "in a difference, go to the next cause; the cause before",
        ),
        word: |app| (app.focus == Focus::Output && app.causes().len() > 1).then_some("cause"),
        act: |app, key| {
            move_selection(app, sideways(key));
            app.scroll.set(0);
            app.focus_on(Focus::Output)
        },
    },
    Binding {
        keys: &[Char('a')],
        help: Help::of("a", "accept the cause as known good"),
        word: |app| app.may_accept(false).then_some("accept"),
        act: |app, _| {
            let cause = app.selected_cause().map(|(_, one)| one.cause.clone());
            ask_to_accept(app, cause)
        },
    },
    Binding {
        keys: &[Char('A')],
        help: Help::of("A", "accept all causes as known good"),
        word: |app| app.may_accept(true).then_some("accept all"),
        act: |app, _| ask_to_accept(app, None),
    },
];

struct SelectedCause(Option<String>);

impl State {
    fn replay(&self) -> Option<(&RunView, &ReplayView)> {
        self.runs
            .iter()
            .find_map(|run| Some((run, run.replay.as_ref()?)))
    }
}

impl App {
    fn causes(&self) -> &[Finding] {
        self.state
            .replay()
            .map_or(&[], |(_, replay)| &replay.causes)
    }

    /// The selected cause, which is the first until a person chooses one.
    fn selected_cause(&self) -> Option<(usize, &Finding)> {
        let chosen = self
            .causes()
            .iter()
            .position(|one| Some(&one.cause) == self.tab_state::<SelectedCause>().0.as_ref());
        self.causes().iter().enumerate().nth(chosen.unwrap_or(0))
    }

    /// Whether the replay on show has mismatches to accept: the selected cause, or else any.
    fn may_accept(&self, all: bool) -> bool {
        let is_over = self
            .state
            .replay()
            .is_some_and(|(run, _)| run.verdict.is_some());
        let is_fit =
            |one: &Finding| one.reason.is_mismatch() && (all || one.cause != Findings::OTHER);
        let has_any = match all {
            true => self.causes().iter().any(is_fit),
            false => self.selected_cause().is_some_and(|(_, one)| is_fit(one)),
        };
        matches!(self.focus, Focus::Tab | Focus::Output) && is_over && has_any
    }
}

fn move_selection(app: &mut App, by: isize) {
    let (causes, selected) = (app.causes(), app.selected_cause());
    let cause = selected.map(|(index, _)| causes[moved(index, by, causes.len())].cause.clone());
    if cause.is_none() {
        app.close_item(&TAB);
    }
    *app.tab_state_mut() = SelectedCause(cause);
}

/// Asks to accept one cause or, with `None`, all of them.
fn ask_to_accept(app: &mut App, cause: Option<String>) -> Option<Exit> {
    let (run, replay) = app.state.replay()?;
    let what = cause.as_deref().unwrap_or("Every mismatch of this run");
    let lines = vec![
        what.to_owned(),
        format!("This changes {}", replay.script.display()),
    ];
    let (run, script) = (run.clone(), replay.script.clone());
    let on_yes = |app: &mut App| {
        app.spawn(async move |context| {
            let outcome = accept(context.access.clone(), &run, &script, cause).await;
            context.update(|app| app.notice = Some(outcome)).await;
        });
        None
    };
    app.ask(Question::yes_or_no(
        "accept as the new known good?",
        lines,
        on_yes,
    ))
}

async fn accept(access: Access, run: &RunView, script: &Path, cause: Option<String>) -> Outcome {
    let document = Document::read(script).map_err(sentence)?;
    let replay_results = Transfer::new(access).replay_results(run).await;
    let answers =
        answers_in(replay_results.map_err(|error| error.to_string())?).map_err(sentence)?;
    let taken = testrig_replay::accept(&document, &answers, cause.as_deref()).map_err(sentence)?;
    if taken.cases > 0 {
        save(script, &taken.bytes).map_err(sentence)?;
    }
    let cases = counted(taken.cases as u64, "case");
    match taken.warning() {
        Some(warning) => Err(format!("changed {cases}, but {warning}")),
        None => Ok(format!("changed {cases} in {}", script.display())),
    }
}
