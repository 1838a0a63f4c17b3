//! The keys of the Agents tab. Each acts on the marked agents or, with none, the selected one.

use crossterm::event::KeyCode::Char;
use testrig_client::{Client, Command};
use testrig_protocol::AgentName;
use testrig_protocol::client::{Action, AgentChange, HubAction};
use testrig_protocol::token::Principal;
use testrig_protocol::view::AgentState;

use super::forms;
use super::grid::{COUNTERS, ChosenCounter};
use crate::app::{App, Focus, UNWELL};
use crate::keymap::{Binding, Help, is_browsing};
use crate::tasks::Context;

fn is_admin(app: &App) -> bool {
    app.acting().is_some_and(Principal::is_admin)
}

fn has_targets(app: &App) -> bool {
    app.acting().is_some() && !app.target_agents().is_empty()
}

fn cleans_all(app: &App) -> bool {
    app.focus == Focus::Tab && !app.has_marks()
}

/// What `o` would do now.
fn toggle(app: &App) -> Option<AgentChange> {
    let is_on_agents = app.acting().is_some() && app.tab.lists_agents;
    let agents = Some(app.target_agents()).filter(|all| is_on_agents && !all.is_empty())?;
    Some(
        match agents
            .iter()
            .any(|agent| agent.state != AgentState::Offline)
        {
            true => AgentChange::Offline(String::new()),
            false => AgentChange::Online,
        },
    )
}

async fn show_log(context: Context, name: AgentName) {
    let title = format!("the log of {name}");
    let log = async { Client::connect(&context.access).await?.log(name).await }.await;
    let show = |app: &mut App| match log {
        Ok(log) => {
            app.show_answer(title, log);
            app.scroll.set(usize::MAX);
        }
        Err(why) => app.notice = Some(Err(why.to_string())),
    };
    context.update(show).await;
}

pub(super) const GLOBAL_KEYS: &[Binding] = &[Binding {
    keys: &[Char('o')],
    help: Help::only_if(
        Principal::is_admin,
        "o",
        "take the agent offline, or bring it online",
    ),
    word: |app| match toggle(app).filter(|_| is_browsing(app))? {
        AgentChange::Online => Some("online"),
        _ => Some("offline"),
    },
    act: |app, _| {
        let (names, change) = (app.targets(), toggle(app)?);
        app.commands
            .push(Command::Act(Action::Agents(names, change)));
        None
    },
}];

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('!')],
        help: Help::anywhere(Help::of("!", "list only the agents that are unwell")),
        word: |app| {
            let has_any = !app.state.fleet.troubles.is_empty();
            (app.focus == Focus::Tab && has_any && app.filter != UNWELL).then_some("unwell")
        },
        act: |app, _| {
            UNWELL.clone_into(&mut app.filter);
            None
        },
    },
    Binding {
        keys: &[Char('m')],
        help: Help::anywhere(Help::of("m", "colour the fleet by the next counter")),
        word: |app| (app.focus == Focus::Tab && app.selected().is_some()).then_some("colour by"),
        act: |app, _| {
            let chosen = &mut app.tab_state_mut::<ChosenCounter>().0;
            *chosen = (*chosen + 1) % COUNTERS.len();
            None
        },
    },
    Binding {
        keys: &[Char('e')],
        help: Help::only_if(
            Principal::is_admin,
            "e",
            "edit the weight, attributes and IP switching",
        ),
        word: |app| has_targets(app).then_some("edit"),
        act: |app, _| forms::edit(app),
    },
    Binding {
        keys: &[Char(' ')],
        help: Help::only_if(
            Principal::is_admin,
            "Space",
            "mark the agent, to act on several",
        ),
        word: |app| {
            (is_admin(app) && app.focus == Focus::Tab && app.selected().is_some()).then_some("mark")
        },
        act: |app, _| {
            app.mark(Vec::from_iter(
                app.selected().map(|row| row.agent.name.clone()),
            ));
            app.select_agent(1);
            None
        },
    },
    Binding {
        keys: &[Char('r')],
        help: Help::only_if(Principal::is_admin, "r", "restart the worker"),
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
        help: Help::only_if(Principal::is_admin, "l", "read the worker's log"),
        word: |app| {
            app.acting()
                .zip(app.selected())
                .filter(|(principal, row)| {
                    row.agent.connected && principal.manages(&row.agent.attributes)
                })
                .map(|_| "log")
        },
        act: |app, _| {
            let name = app.selected()?.agent.name.clone();
            app.spawn(|context| show_log(context, name));
            None
        },
    },
    Binding {
        keys: &[Char('O')],
        help: Help::only_if(
            Principal::is_admin,
            "O",
            "take the agent offline, with a reason",
        ),
        word: |app| has_targets(app).then_some("maintenance"),
        act: |app, _| forms::take_offline(app),
    },
    Binding {
        keys: &[Char('x')],
        help: Help::only_if(Principal::is_admin, "x", "remove the agent"),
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
        help: Help::only_if(
            Principal::is_admin,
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
        help: Help::anywhere(Help::only_if(
            Principal::is_admin,
            "u",
            "refresh all workers",
        )),
        word: |app| is_admin(app).then_some("refresh"),
        act: |app, _| app.request(Action::Hub(HubAction::Refresh(Vec::new()))),
    },
    Binding {
        keys: &[Char('*')],
        help: Help::only_if(Principal::is_admin, "*", "mark all agents on show"),
        word: |app| (is_admin(app) && app.focus == Focus::Tab).then_some("mark all"),
        act: |app, _| {
            app.mark(
                app.rows()
                    .agents()
                    .map(|agent| agent.name.clone())
                    .collect(),
            );
            None
        },
    },
    Binding {
        keys: &[Char('A')],
        help: Help::anywhere(Help::only_if(
            Principal::is_admin,
            "A",
            "admit a removed or reinstalled agent",
        )),
        word: |app| is_admin(app).then_some("admit"),
        act: |app, _| forms::admit(app),
    },
    Binding {
        keys: &[Char('R')],
        help: Help::anywhere(Help::only_if(
            Principal::runs_the_rig,
            "R",
            "restart the hub and all workers",
        )),
        word: |app| {
            app.acting()
                .filter(|principal| principal.runs_the_rig())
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
