//! The keys of the Runs tab.

use crossterm::event::KeyCode::Char;
use testrig_protocol::client::{Action, HubAction};
use testrig_protocol::token::Principal;
use testrig_protocol::view::RunSummary;

use super::RunsTab;
use crate::Exit;
use crate::app::{App, Focus};
use crate::form::field;
use crate::keymap::{Binding, Help};
use crate::tasks::command;

fn allows(app: &App, rule: fn(&Principal, &RunSummary) -> bool) -> bool {
    app.acting()
        .zip(app.selected_run())
        .is_some_and(|(principal, run)| rule(principal, run))
}

fn has_ended(app: &App) -> bool {
    app.focus == Focus::Tab && app.selected_run().is_some_and(|run| run.verdict.is_some())
}

/// Shows what a command of this program prints.
fn show(app: &mut App, title: String, line: String) -> Option<Exit> {
    app.spawn(async move |context| {
        match command(
            &context.access,
            line.split(' ').map(str::to_owned).collect(),
        )
        .await
        {
            Ok(text) => context.update(|app| app.show_answer(title, text)).await,
            refusal => context.show(title, refusal).await,
        }
    });
    None
}

/// `testrig run` submits the plan, so that it starts just as it would from a shell.
fn open_start_form(app: &mut App) -> Option<Exit> {
    let fields = vec![
        field("plan", None, "its path, as in tests/load.toml"),
        field("config", None, "a run configuration, or none"),
    ];
    app.open_form("start a plan", fields, |form, app| {
        let plan = form.required(0)?;
        let mut words = vec!["run".to_owned(), "--detach".to_owned()];
        words.extend(form.text(1).map(|path| format!("--config={path}")));
        words.extend(["--".to_owned(), plan.clone()]);
        app.notice = Some(Ok("asking the hub".to_owned()));
        app.spawn(async move |context| {
            let id = command(&context.access, words).await;
            let outcome = id.map(|id| format!("{plan} is submitted as run {id}"));
            context.show(format!("start {plan}"), outcome).await;
        });
        Ok(())
    })
}

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('n')],
        help: Help::anywhere(Help::only_if(
            Principal::may_submit,
            "n",
            "start a plan, by its path",
        )),
        word: |app| {
            app.acting()
                .filter(|principal| principal.may_submit())
                .map(|_| "new")
        },
        act: |app, _| open_start_form(app),
    },
    Binding {
        keys: &[Char('x')],
        help: Help::only_if(Principal::may_submit, "x", "stop the run"),
        word: |app| {
            allows(app, |principal, run| {
                run.verdict.is_none() && principal.controls(&run.owner)
            })
            .then_some("stop")
        },
        act: |app, _| {
            let run = app.selected_run()?.clone();
            app.ask_to_stop(run.id, &run.owner, &run.name)
        },
    },
    Binding {
        keys: &[Char('u')],
        help: Help::only_if(Principal::runs_the_rig, "u", "move it up the queue"),
        word: |app| {
            allows(app, |principal, run| {
                run.place > Some(1) && principal.runs_the_rig()
            })
            .then_some("move up")
        },
        act: |app, _| app.request(Action::Promote(app.selected_run()?.id)),
    },
    Binding {
        keys: &[Char('r')],
        help: Help::only_if(Principal::may_submit, "r", "run it again"),
        word: |app| {
            allows(app, |principal, run| {
                run.verdict.is_some() && principal.may_submit()
            })
            .then_some("again")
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
        help: Help::of(
            "c",
            "compare it with the marked run, or else the one before",
        ),
        word: |app| has_ended(app).then_some("compare"),
        act: |app, _| {
            let run = app.selected_run()?;
            let is_earlier = |one: &&RunSummary| one.id < run.id && one.verdict.is_some();
            let (id, marked) = (run.id, app.tab_state::<RunsTab>().marked);
            let earlier = app.namesakes(run).find(is_earlier).map(|one| one.id);
            let Some(before) = marked.filter(|&marked| marked != id).or(earlier) else {
                let advice = "no earlier run has this name; mark one with Space";
                app.notice = Some(Err(advice.to_owned()));
                return None;
            };
            let title = format!("from run {before} to run {id}");
            show(app, title, format!("runs compare {before} {id}"))
        },
    },
    Binding {
        keys: &[Char(' ')],
        help: Help::of("Space", "mark it, to compare others with"),
        word: |app| has_ended(app).then_some("mark"),
        act: |app, _| {
            let run = app.selected_run()?.id;
            let marked = &mut app.tab_state_mut::<RunsTab>().marked;
            *marked = (*marked != Some(run)).then_some(run);
            None
        },
    },
    Binding {
        keys: &[Char('t')],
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
        help: Help::of("l", "read the whole log of actions"),
        word: |app| {
            (app.focus == Focus::Tab && !app.state.audit_log.is_empty()).then_some("actions")
        },
        act: |app, _| {
            let lines = app.state.audit_log.iter().map(|entry| {
                format!(
                    "{}  {} {}\n",
                    entry.at.to_the_second(),
                    entry.who,
                    entry.what
                )
            });
            app.show("actions".to_owned(), lines.collect());
            None
        },
    },
];
