//! Answers one client's requests, and passes snapshots on to it.

use std::sync::Arc;

use axum::extract::ws::{Utf8Bytes, WebSocket};
use testrig_controller::Input;
use testrig_plan::{Plan, Secrets, Work};
use testrig_protocol::RunId;
use testrig_protocol::client::{Action, Answer, Deed, HubAction, Request, ToClient};
use testrig_protocol::token::Pass;
use testrig_protocol::units::printable;
use testrig_protocol::worker::Errand;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::clock::Clock;
use crate::routes::{Shared, json, receive, send};
use crate::{admin, baselines, models, pruning, rights};

type Snapshots = Option<watch::Receiver<Utf8Bytes>>;

pub(crate) async fn serve(mut socket: WebSocket, shared: &Arc<Shared>, pass: &Pass) -> Option<()> {
    let mut snapshots: Snapshots = None;
    loop {
        let text = tokio::select! {
            text = receive(&mut socket) => {
                let request = serde_json::from_str(&text?);
                let restarts = matches!(request, Ok(Request::Act(Action::Hub(HubAction::RestartRig))));
                let answer = match request {
                    Ok(request) => answer(request, shared, pass, &mut snapshots).await?,
                    Err(error) => Answer::Refused(format!("the hub cannot read this request: {error}")),
                };
                if restarts && matches!(answer, Answer::Done(_)) {
                    let _ = send(&mut socket, json(&ToClient::Answer(answer))).await;
                    shared.restart.notify_one();
                    continue;
                }
                json(&ToClient::Answer(answer))
            }
            Some(snapshot) = next(&mut snapshots) => snapshot,
        };
        send(&mut socket, text).await?;
    }
}

async fn next(snapshots: &mut Snapshots) -> Option<Utf8Bytes> {
    let snapshots = snapshots.as_mut()?;
    snapshots.changed().await.ok()?;
    Some(snapshots.borrow_and_update().clone())
}

pub(crate) fn store_failed(error: impl std::fmt::Display) -> Answer {
    Answer::Failed(format!("the hub's database failed: {error}"))
}

fn no_such_run(id: RunId) -> Answer {
    Answer::Refused(format!("there is no run {id}; see `testrig runs list`"))
}

async fn answer(
    request: Request,
    shared: &Arc<Shared>,
    pass: &Pass,
    snapshots: &mut Snapshots,
) -> Option<Answer> {
    let (dispatcher, store) = (&shared.dispatcher, &shared.history.store);
    if let Some((need, pass)) = rights::need_of(&request).map(|need| (need, pass.clone()))
        && let Err(why) = dispatcher
            .read(move |controller| rights::check(&pass, &need, controller))
            .await?
    {
        return Some(Answer::Refused(why));
    }
    Some(match request {
        Request::Submit(plan, secrets) => submit(plan, secrets, shared, pass).await?,
        Request::Act(action) => {
            // It is logged even if it ends this connection, as revoking one's own token does.
            let (shared, pass) = (shared.clone(), pass.clone());
            tokio::spawn(async move { act(action, &shared, &pass).await })
                .await
                .ok()??
        }
        Request::Pass => Answer::Pass(pass.clone()),
        Request::Tokens => Answer::Tokens(shared.keyring.list()),
        Request::Deeds => store.deeds().await.map_or_else(store_failed, Answer::Deeds),
        Request::Log(name) => admin::errands(vec![name], Errand::Log, shared, pass).await?,
        Request::Watch => {
            *snapshots = Some(dispatcher.watch().await?);
            Answer::Done("watching".to_owned())
        }
        Request::Agents => Answer::Agents(dispatcher.read(|controller| controller.agents()).await?),
        Request::Counters(name) => {
            Answer::Counters(dispatcher.read(move |c| c.counters(&name)).await?)
        }
        Request::Run(id) => run(id, shared).await?,
        Request::Runs { before, limit } => match store.runs(before, limit).await {
            Ok(stored) => Answer::Runs(
                dispatcher
                    .read(|controller| controller.update(stored))
                    .await?,
            ),
            Err(error) => store_failed(error),
        },
        Request::Tests {
            run,
            after,
            notable,
        } => match store.tests(run, after, notable).await {
            Ok((tests, cursor)) => Answer::Tests { tests, cursor },
            Err(error) => store_failed(error),
        },
        Request::Results { run, after } => results(run, after, shared).await?,
        Request::Plan(id) => match store.plan(id).await {
            Ok(Some(plan)) => Answer::Plan(plan.into()),
            Ok(None) => no_such_run(id),
            Err(error) => store_failed(error),
        },
        Request::Baseline(query) => baselines::choose(query, store)
            .await
            .map_or_else(store_failed, |found| Answer::Baseline(found.map(Box::new))),
        Request::Expired(retention) => pruning::rehearse(retention, &shared.history)
            .await
            .map_or_else(store_failed, Answer::Done),
        Request::Walks { run, after } => {
            store
                .stretches(run, after)
                .await
                .map_or_else(store_failed, |(stretches, cursor)| Answer::Walks {
                    stretches,
                    cursor,
                })
        }
        Request::Models => store
            .models()
            .await
            .map_or_else(store_failed, Answer::Models),
        Request::Model(name) => models::fetch(&name, store)
            .await
            .map_or_else(Answer::Refused, |(names, graph)| {
                Answer::Model(names, graph)
            }),
        Request::ModelOf(run) => match store.plan(run).await.map(|plan| plan.map(|plan| plan.work))
        {
            Ok(Some(Work::Model(model))) => Answer::Model(model.names, model.graph),
            Ok(_) => Answer::Refused(format!("run {run} has no model; see `testrig runs list`")),
            Err(error) => store_failed(error),
        },
        Request::Points { run, after } => match store.points(run, after).await {
            Ok((_, 0)) if let Answer::Refused(why) = self::run(run, shared).await? => {
                Answer::Refused(why)
            }
            Ok((points, cursor)) => Answer::Points { points, cursor },
            Err(error) => store_failed(error),
        },
    })
}

/// What is done is logged before it is answered.
pub(crate) async fn act(mut action: Action, shared: &Shared, pass: &Pass) -> Option<Answer> {
    if let Err(why) = rights::confine_change(&mut action, pass) {
        return Some(Answer::Refused(why));
    }
    let mut deed = Deed {
        at: Clock::start().now(),
        who: pass.name.clone(),
        what: action.to_string(),
    };
    let answer = match action {
        Action::Hub(action) => admin::act(action, shared, pass).await?,
        action => {
            shared
                .dispatcher
                .ask(|ticket| Input::Act(ticket, action))
                .await?
        }
    };
    // A worker that did not answer in time may still obey.
    if let Answer::Failed(why) = &answer {
        deed.what += &format!(
            ", or tried to ({:.200})",
            why.lines().next().unwrap_or_default()
        );
    }
    if !matches!(answer, Answer::Refused(_)) {
        tracing::info!("{} {}", deed.who, printable(&deed.what));
        if let Err(error) = shared.history.store.add_deed(&deed).await {
            tracing::warn!("cannot store that action: {error}");
        }
    }
    Some(answer)
}

pub(crate) async fn submit(
    mut plan: Box<Plan>,
    secrets: Secrets,
    shared: &Shared,
    pass: &Pass,
) -> Option<Answer> {
    if let Err(why) = rights::confine(&mut plan, pass) {
        return Some(Answer::Refused(why));
    }
    let id = match shared.history.new_run().await {
        Ok(id) => id,
        Err(error) => return Some(store_failed(error)),
    };
    let history = shared.history.clone();
    if let Err(error) = spawn_blocking(move || history.vault.put(id, secrets))
        .await
        .ok()?
    {
        return Some(Answer::Failed(format!(
            "the hub cannot keep the run's secrets: {error}"
        )));
    }
    let answer = shared
        .dispatcher
        .ask(move |ticket| Input::Submit(ticket, id, plan.into()))
        .await?;
    if !matches!(answer, Answer::Submitted(_)) {
        shared.history.vault.forget(id);
    }
    Some(answer)
}

/// The controller forgets a run only once its result is stored, so one of the two has it.
pub(crate) async fn run(id: RunId, shared: &Shared) -> Option<Answer> {
    let found = match shared
        .dispatcher
        .read(move |controller| controller.run(id))
        .await?
    {
        Some(live) => Ok(Some(live)),
        None => shared.history.store.result(id).await,
    };
    Some(match found {
        Ok(Some(run)) => Answer::Run(Box::new(run)),
        Ok(None)
            if shared.history.is_shared()
                && matches!(shared.history.store.plan(id).await, Ok(Some(_))) =>
        {
            Answer::Refused(format!(
                "run {id} has no result here; a local run can be followed only by its own command"
            ))
        }
        Ok(None) => no_such_run(id),
        Err(error) => store_failed(error),
    })
}

async fn results(id: RunId, after: u64, shared: &Shared) -> Option<Answer> {
    let environments = match run(id, shared).await? {
        Answer::Run(run) => run
            .suite
            .map(|suite| suite.environments)
            .unwrap_or_default(),
        refusal => return Some(refusal),
    };
    Some(match shared.history.store.tests(id, after, false).await {
        Ok((tests, cursor)) => Answer::Results {
            tests: tests
                .iter()
                .flat_map(|test| test.results(&environments))
                .collect(),
            cursor,
        },
        Err(error) => store_failed(error),
    })
}
