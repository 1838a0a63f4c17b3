//! What Enter, Esc, `e` and `y` do on the Tests tab.

use crossterm::event::KeyCode::Char;
use testrig_protocol::client::Action;
use testrig_protocol::suite::RunningTest;
use testrig_protocol::token::Principal;
use testrig_protocol::units;

use super::list::Row;
use super::state::{Selection, name_of};
use crate::Exit;
use crate::app::{App, Focus};
use crate::clipboard::Copyable;
use crate::keymap::{Binding, Help};
use crate::questions::{Choice, Question};
use crate::tab::KeyAction;

pub(super) const KEYS: &[Binding] = &[Binding {
    keys: &[Char('e')],
    help: Help::only_if(Principal::may_submit, "e", "end the selected running test"),
    word: |app| test_to_end(app).map(|_| "end test"),
    act: |app, _| ask_to_end(app),
}];

pub(super) const ENTER: KeyAction = KeyAction {
    word: |app| {
        Some(match app.tests().selection.as_ref()? {
            Selection::Running(_) => "follow",
            Selection::Row(Row::Cause(_), _) if !app.filter.is_empty() => return None,
            Selection::Row(Row::Cause(cause), _) if app.tests().list.expanded.contains(cause) => {
                "fold"
            }
            Selection::Row(Row::Cause(_), _) => "list tests",
            Selection::Row(..) => "open",
        })
    },
    act: |app| {
        if let Some(Row::Cause(cause)) = app.selected_row() {
            app.toggle_cause(cause);
            return None;
        }
        app.tests_mut().is_chosen = true;
        app.scroll.set(0);
        app.focus_on(Focus::Output)
    },
};

pub(super) const ESCAPE: KeyAction = KeyAction {
    word: |app| expanded_cause(app).map(|_| "fold"),
    act: |app| {
        app.toggle_cause(expanded_cause(app)?);
        None
    },
};

/// The cause that the selection lies in, if Esc can fold it.
fn expanded_cause(app: &App) -> Option<usize> {
    let (Row::Cause(cause)
    | Row::Test {
        cause: Some(cause), ..
    }) = app.selected_row()?
    else {
        return None;
    };
    let list = &app.tests().list;
    let is_expanded = list.expanded.contains(&cause) && list.causes[cause].entries.len() > 1;
    (is_expanded && app.focus == Focus::Tab && app.filter.is_empty()).then_some(cause)
}

fn test_to_end(app: &App) -> Option<RunningTest> {
    let (run, _) = app.state.suite()?;
    let may_act = matches!(app.focus, Focus::Tab | Focus::Output) && app.state.lost.is_none();
    let test = app
        .selected_running()
        .filter(|test| test.ended_by.is_none())?;
    (may_act && app.state.principal.as_ref()?.controls(&run.owner)).then(|| name_of(run.id, test))
}

fn ask_to_end(app: &mut App) -> Option<Exit> {
    let (test, time) = (test_to_end(app)?, app.selected_running()?.seconds);
    app.tests_mut().is_chosen = true;
    app.ask(Question {
        title: "end this test?",
        lines: vec![
            test.test.clone(),
            format!("It has run for {} on {}.", units::seconds(time), test.agent),
            "It will count as failed. The other tests go on.".to_owned(),
        ],
        choices: &[Choice::Cancel, Choice::Yes],
        on_answer: Box::new(|app, choice| {
            (choice == Choice::Yes).then(|| app.request(Action::EndTest(test)))?
        }),
    })
}

pub(super) fn copies(app: &App) -> Vec<Copyable> {
    let list = &app.tests().list;
    let row = match &app.tests().selection {
        Some(Selection::Running(test)) => return vec![("the test's id", test.id.clone())],
        Some(Selection::Row(row, _)) => *row,
        None => return Vec::new(),
    };
    let Some(&first) = list.results(row).first() else {
        return Vec::new();
    };
    let mut ids = Vec::from_iter(list.members(row).map(|one| one.result.id.as_str()));
    ids.dedup();
    let what = if ids.len() > 1 {
        "the ids of the tests"
    } else {
        "the test's id"
    };
    let only = testrig_plan::typed(&["--only".to_owned(), first.result.id.clone()]);
    // The command of a generic suite needs its plan.
    let suite = app
        .state
        .suite()
        .filter(|(_, suite)| suite.adapter != "generic");
    let command = suite.map(|(_, suite)| &suite.command);
    let command = command.map(|command| format!("testrig test {only} -- {command}"));
    let command = first.result.reproduce.clone().or(command);
    vec![
        (what, ids.join("\n")),
        ("the message", first.reason.clone()),
        ("the test's output", first.result.output.clone()),
        ("a command that runs the test", command.unwrap_or_default()),
    ]
}
