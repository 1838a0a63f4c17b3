//! What an admin asks that takes more than the rig's rules: commands for workers, files, and tokens.

use std::time::Duration;

use testrig_plan::{Executors, Secrets};
use testrig_protocol::client::{Answer, HubAction};
use testrig_protocol::token::Principal;
use testrig_protocol::worker::WorkerCommand;
use testrig_protocol::{AgentName, RunId, units};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

use crate::clock::Clock;
use crate::runs::{store_failed, submit};
use crate::state::HubState;
use crate::{baselines, models, pruning};

/// The waits for a worker's answer end before the client's own wait does.
const QUICK: Duration = Duration::from_secs(3);
const SLOW: Duration = Duration::from_secs(20);

type Outcome = Result<String, String>;

pub(crate) async fn act(
    action: HubAction,
    hub: &HubState,
    principal: &Principal,
) -> Option<Answer> {
    let store = &hub.history.store;
    let outcome = match action {
        HubAction::CreateToken(_) | HubAction::RestartRig if hub.history.is_shared() => {
            Err("this rig is local, and ends with its command".to_owned())
        }
        HubAction::CreateToken(new) => hub
            .keyring
            .create(new, principal, store)
            .await
            .map(|token| token.to_string()),
        HubAction::RevokeToken(name) => hub.keyring.revoke(&name, store).await,
        HubAction::AddModel(names, graph) => models::add(names, graph, principal, store).await,
        HubAction::RemoveModel(name) => models::remove(&name, principal, store).await,
        HubAction::Prune(retention) => {
            return Some(match pruning::prune(retention, &hub.history).await {
                Ok(words) => Answer::Done(words),
                Err(error) => Answer::Failed(format!("the pruning was cut short: {error}")),
            });
        }
        HubAction::Repeat(run) => return repeat(run, hub, principal).await,
        HubAction::Accept(run) => return baselines::accept(run, hub, principal).await,
        HubAction::Refresh(names) => {
            return commands(names, WorkerCommand::Refresh, hub, principal).await;
        }
        HubAction::Restart(names) if names.is_empty() => {
            Err("name the agents to restart".to_owned())
        }
        HubAction::Restart(names) => {
            return commands(names, WorkerCommand::Restart, hub, principal).await;
        }
        HubAction::Clean(names) if names.is_empty() && principal.runs_the_rig() => {
            let (own, others) = tokio::join!(
                clean_hub(hub),
                commands(names, WorkerCommand::Clean, hub, principal)
            );
            let (Answer::Done(others) | Answer::Failed(others)) = others? else {
                return None;
            };
            own?.map(|own| format!("{own}\n{others}"))
        }
        HubAction::Clean(names) => {
            return commands(names, WorkerCommand::Clean, hub, principal).await;
        }
        HubAction::RestartRig => {
            let (Answer::Done(workers) | Answer::Failed(workers)) =
                commands(Vec::new(), WorkerCommand::Restart, hub, principal).await?
            else {
                return None;
            };
            Ok(format!("the hub is restarting\n{workers}"))
        }
    };
    Some(outcome.map_or_else(Answer::Refused, Answer::Done))
}

/// Sends a command to workers, all at once, and gives a line for each. It has failed if one that
/// is named did not do it or, with no names, if none did.
pub(crate) async fn commands(
    mut names: Vec<AgentName>,
    command: WorkerCommand,
    hub: &HubState,
    principal: &Principal,
) -> Option<Answer> {
    let agents = hub
        .dispatcher
        .read(|controller| controller.agents())
        .await?;
    if let Some(name) = names.iter().find(|name| {
        agents
            .binary_search_by_key(name, |agent| &agent.name)
            .is_err()
    }) {
        return Some(Answer::Refused(format!(
            "no agent is named {name}; see `testrig agents list`"
        )));
    }
    let is_for_all = names.is_empty();
    if is_for_all {
        names.extend(
            agents
                .into_iter()
                .filter(|agent| principal.manages(&agent.attributes))
                .map(|agent| agent.name),
        );
    }
    let asked = names.into_iter().map(|name| {
        let dispatcher = hub.dispatcher.clone();
        let patience = if command == WorkerCommand::Clean {
            SLOW
        } else {
            QUICK
        };
        async move {
            let outcome = match timeout(patience, dispatcher.command(name.clone(), command)).await {
                Ok(outcome) => outcome.unwrap_or(Err("its worker is not connected".to_owned())),
                Err(_) => Err(format!("no answer within {}", units::duration(patience))),
            };
            (name, outcome)
        }
    });
    let mut outcomes = JoinSet::from_iter(asked).join_all().await;
    // Failures come first, where they are seen.
    outcomes.sort_by(|a, b| (a.1.is_ok(), &a.0).cmp(&(b.1.is_ok(), &b.0)));
    let lines = outcomes.iter().map(|(name, outcome)| match outcome {
        Ok(log) if command == WorkerCommand::Log => log.clone(),
        Ok(text) | Err(text) => format!("{name}: {:.300}", units::printable(text)),
    });
    let text = Vec::from_iter(lines).join("\n");
    Some(
        match if is_for_all {
            outcomes.last()
        } else {
            outcomes.first()
        } {
            None => Answer::Done("there are no agents".to_owned()),
            Some((_, Ok(_))) => Answer::Done(text),
            Some((_, Err(_))) => Answer::Failed(text),
        },
    )
}

async fn clean_hub(hub: &HubState) -> Option<Outcome> {
    if hub.history.is_shared() {
        return Some(Ok(
            "the hub: its files may be those of other local runs, and stay".to_owned(),
        ));
    }
    let since = hub
        .dispatcher
        .read(|controller| controller.busy_since())
        .await?;
    let blobs = hub.history.blobs.clone();
    let busy = since.map(|since| Clock::start().now().since(since));
    let cleaned = spawn_blocking(move || blobs.clean(busy)).await.ok()?;
    Some(
        cleaned
            .map(|words| format!("the hub: {words}"))
            .map_err(|error| format!("the hub cannot delete its files: {error}")),
    )
}

async fn repeat(run: RunId, hub: &HubState, principal: &Principal) -> Option<Answer> {
    let refuse = |why: &str| {
        Some(Answer::Refused(format!(
            "run {run} cannot be run again: {why}"
        )))
    };
    let mut plan = match hub.history.store.plan(run).await {
        Ok(Some(plan)) => plan,
        Ok(None) => return refuse("there is no such run"),
        Err(error) => return refuse(&error.to_string()),
    };
    if plan
        .work
        .model()
        .is_some_and(|model| model.executors == Executors::Driven)
    {
        return refuse("its executor was that of `testrig model drive`; type that command again");
    }
    if !plan.secrets.is_empty() || plan.tls.client.is_some() {
        return refuse("its secrets ended with it; submit its plan again");
    }
    let (blobs, own) = (hub.history.blobs.clone(), plan.clone());
    if !spawn_blocking(move || blobs.has_files_of(&own))
        .await
        .ok()?
    {
        return refuse("its files have been deleted; submit its plan again");
    }
    if let Err(error) = baselines::renew(&mut plan, &hub.history.store).await {
        return Some(store_failed(error));
    }
    Some(
        match submit(plan.into(), Secrets::default(), hub, principal).await? {
            Answer::Submitted(id) => {
                Answer::Done(format!("run {run} is submitted again as run {id}"))
            }
            other => other,
        },
    )
}
