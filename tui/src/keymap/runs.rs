//! The keys of the Runs tab.

use crossterm::event::KeyCode::Char;
use testrig_protocol::client::{Action, HubAction};
use testrig_protocol::token::Pass;
use testrig_protocol::view::RunSummary;

use super::{Binding, Help};
use crate::Exit;
use crate::app::{App, Focus};
use crate::chores::Chore;
use crate::form::Purpose;

fn allows(app: &App, rule: fn(&Pass, &RunSummary) -> bool) -> bool {
    app.acting()
        .zip(app.selected_run())
        .is_some_and(|(pass, run)| rule(pass, run))
}

fn has_ended(app: &App) -> bool {
    app.focus == Focus::Tab && app.selected_run().is_some_and(|run| run.verdict.is_some())
}

fn show(app: &mut App, title: String, command: String) -> Option<Exit> {
    app.chores.push(Chore::Show(
        title,
        command.split(' ').map(str::to_owned).collect(),
    ));
    None
}

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('n')],
        short: "n",
        help: Help::only_if(Pass::may_submit, "n", "start a plan, by its path"),
        word: |app| app.acting().filter(|pass| pass.may_submit()).map(|_| "new"),
        act: |app, _| app.open_form(Purpose::Start),
    },
    Binding {
        keys: &[Char('x')],
        short: "x",
        help: Help::only_if(Pass::may_submit, "x", "stop the run"),
        word: |app| {
            allows(app, |pass, run| {
                run.verdict.is_none() && pass.controls(&run.owner)
            })
            .then_some("stop")
        },
        act: |app, _| {
            let run = app.selected_run()?;
            app.confirm(
                format!("Stop run {} of {}, {:.30}?", run.id, run.owner, run.name),
                "Its results so far are kept.",
                Action::Stop(run.id),
            )
        },
    },
    Binding {
        keys: &[Char('u')],
        short: "u",
        help: Help::only_if(Pass::runs_the_rig, "u", "move it up the queue"),
        word: |app| {
            allows(app, |pass, run| run.place > Some(1) && pass.runs_the_rig()).then_some("move up")
        },
        act: |app, _| app.request(Action::Promote(app.selected_run()?.id)),
    },
    Binding {
        keys: &[Char('r')],
        short: "r",
        help: Help::only_if(Pass::may_submit, "r", "run it again"),
        word: |app| {
            allows(app, |pass, run| run.verdict.is_some() && pass.may_submit()).then_some("again")
        },
        act: |app, _| {
            let run = app.selected_run()?;
            app.confirm(
                format!("Run {:.40} again?", run.name),
                "It has the same plan and files.",
                Action::Hub(HubAction::Repeat(run.id)),
            )
        },
    },
    Binding {
        keys: &[Char('c')],
        short: "c",
        help: Help::of(
            "c",
            "compare it with the marked run, or else the one before",
        ),
        word: |app| has_ended(app).then_some("compare"),
        act: |app, _| {
            let run = app.selected_run()?;
            let is_earlier = |one: &&RunSummary| {
                one.id < run.id
                    && one.verdict.is_some()
                    && (&one.name, one.kind) == (&run.name, run.kind)
            };
            match app.marked_run.filter(|&marked| marked != run.id).or(app
                .state
                .history
                .iter()
                .find(is_earlier)
                .map(|one| one.id))
            {
                Some(before) => show(
                    app,
                    format!("from run {before} to run {}", run.id),
                    format!("runs compare {before} {}", run.id),
                ),
                None => {
                    app.told = Some(Err(
                        "no earlier run has this name; mark one with Space".to_owned()
                    ));
                    None
                }
            }
        },
    },
    Binding {
        keys: &[Char(' ')],
        short: "Space",
        help: Help::of("Space", "mark it, to compare others with"),
        word: |app| has_ended(app).then_some("mark"),
        act: |app, _| {
            let run = app.selected_run()?.id;
            app.marked_run = (app.marked_run != Some(run)).then_some(run);
            None
        },
    },
    Binding {
        keys: &[Char('t')],
        short: "t",
        help: Help::of("t", "the trend of its plan"),
        word: |app| has_ended(app).then_some("trend"),
        act: |app, _| {
            show(
                app,
                "trend".to_owned(),
                format!("runs trend {}", app.selected_run()?.id),
            )
        },
    },
    Binding {
        keys: &[Char('l')],
        short: "l",
        help: Help::of("l", "read the whole log of actions"),
        word: |app| (app.focus == Focus::Tab && !app.state.deeds.is_empty()).then_some("actions"),
        act: |app, _| {
            let lines =
                app.state.deeds.iter().map(|deed| {
                    format!("{}  {} {}\n", deed.at.to_the_second(), deed.who, deed.what)
                });
            app.show("actions".to_owned(), lines.collect());
            None
        },
    },
];
