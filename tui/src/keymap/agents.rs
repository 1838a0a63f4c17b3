//! The keys of the Agents tab. Each acts on the marked agents or, with none, the selected one.

use crossterm::event::KeyCode::Char;
use testrig_protocol::client::{Action, AgentChange, HubAction};
use testrig_protocol::token::Pass;

use super::{Binding, Help};
use crate::app::{App, Focus};
use crate::chores::Chore;
use crate::form::Purpose;

fn is_admin(app: &App) -> bool {
    app.acting().is_some_and(Pass::is_admin)
}

fn has_targets(app: &App) -> bool {
    app.acting().is_some() && !app.targets().is_empty()
}

fn cleans_all(app: &App) -> bool {
    app.focus == Focus::Tab && !app.has_marks()
}

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('e')],
        short: "e",
        help: Help::only_if(
            Pass::is_admin,
            "e",
            "edit the weight, attributes and IP switching",
        ),
        word: |app| has_targets(app).then_some("edit"),
        act: |app, _| app.open_form(Purpose::Edit(app.targets())),
    },
    Binding {
        keys: &[Char(' ')],
        short: "Space",
        help: Help::only_if(
            Pass::is_admin,
            "Space *",
            "mark it, or all on show, to act on several",
        ),
        word: |app| {
            (is_admin(app) && app.focus == Focus::Tab && app.selected().is_some()).then_some("mark")
        },
        act: |app, _| {
            app.mark(Vec::from_iter(
                app.selected().map(|row| row.agent.name.clone()),
            ));
            app.step(1);
            None
        },
    },
    Binding {
        keys: &[Char('r')],
        short: "r",
        help: Help::only_if(Pass::is_admin, "r", "restart the worker"),
        word: |app| has_targets(app).then_some("restart"),
        act: |app, _| {
            app.confirm(
                format!("Restart {}?", app.targets_in_words()),
                "Work in hand is finished or handed over first.",
                Action::Hub(HubAction::Restart(app.targets())),
            )
        },
    },
    Binding {
        keys: &[Char('l')],
        short: "l",
        help: Help::only_if(
            Pass::is_admin,
            "l u",
            "read the worker's log; refresh all workers",
        ),
        word: |app| {
            app.acting()
                .zip(app.selected())
                .filter(|(pass, row)| row.agent.connected && pass.manages(&row.agent.attributes))
                .map(|_| "log")
        },
        act: |app, _| {
            app.chores
                .extend(app.selected().map(|row| Chore::Log(row.agent.name.clone())));
            None
        },
    },
    Binding {
        keys: &[Char('O')],
        short: "O",
        help: Help::only_if(Pass::is_admin, "O", "take it offline, with a reason"),
        word: |app| has_targets(app).then_some("maintenance"),
        act: |app, _| app.open_form(Purpose::Offline(app.targets())),
    },
    Binding {
        keys: &[Char('x')],
        short: "x",
        help: Help::only_if(
            Pass::is_admin,
            "x A",
            "remove it; admit a removed or reinstalled one",
        ),
        word: |app| has_targets(app).then_some("remove"),
        act: |app, _| {
            app.confirm(
                format!("Remove {}?", app.targets_in_words()),
                "Its worker is refused until it is admitted again.",
                Action::Agents(app.targets(), AgentChange::Remove),
            )
        },
    },
    Binding {
        keys: &[Char('c')],
        short: "c",
        help: Help::only_if(
            Pass::is_admin,
            "c",
            "delete temporary files: of the marked, or all",
        ),
        word: |app| (has_targets(app) || is_admin(app) && cleans_all(app)).then_some("clean"),
        act: |app, _| {
            let (names, whose) = match cleans_all(app) {
                true => (Vec::new(), "everywhere".to_owned()),
                false => (app.targets(), format!("of {}", app.targets_in_words())),
            };
            app.confirm(
                format!("Delete the temporary files {whose}?"),
                "Those of running runs stay.",
                Action::Hub(HubAction::Clean(names)),
            )
        },
    },
    Binding {
        keys: &[Char('u')],
        short: "u",
        help: None,
        word: |app| is_admin(app).then_some("refresh"),
        act: |app, _| app.request(Action::Hub(HubAction::Refresh(Vec::new()))),
    },
    Binding {
        keys: &[Char('*')],
        short: "*",
        help: None,
        word: |app| (is_admin(app) && app.focus == Focus::Tab).then_some("mark all"),
        act: |app, _| {
            app.mark(
                app.rows()
                    .iter()
                    .map(|row| row.agent.name.clone())
                    .collect(),
            );
            None
        },
    },
    Binding {
        keys: &[Char('A')],
        short: "A",
        help: None,
        word: |app| is_admin(app).then_some("admit"),
        act: |app, _| app.open_form(Purpose::Admit),
    },
    Binding {
        keys: &[Char('R')],
        short: "R",
        help: Help::only_if(Pass::runs_the_rig, "R", "restart the hub and all workers"),
        word: |app| {
            app.acting()
                .filter(|pass| pass.runs_the_rig())
                .map(|_| "restart rig")
        },
        act: |app, _| {
            app.confirm(
                "Restart the hub and all its workers?".to_owned(),
                "The queue and the runs carry on.",
                Action::Hub(HubAction::RestartRig),
            )
        },
    },
];
