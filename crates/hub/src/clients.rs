//! Answers one client's requests, and passes snapshots on to it.

use axum::extract::ws::{Utf8Bytes, WebSocket};
use testrig_controller::Input;
use testrig_protocol::RunId;
use testrig_protocol::client::{Answer, Request, ToClient};
use testrig_protocol::plan::{Plan, Secrets};
use testrig_protocol::token::Role;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::routes::{Shared, json, receive, send};

type Snapshots = Option<watch::Receiver<Utf8Bytes>>;

pub(crate) async fn serve(mut socket: WebSocket, shared: &Shared, role: Role) -> Option<()> {
    let mut snapshots: Snapshots = None;
    loop {
        let text = tokio::select! {
            text = receive(&mut socket) => {
                let answer = match serde_json::from_str(&text?) {
                    Ok(request) => answer(request, shared, role, &mut snapshots).await?,
                    Err(error) => Answer::Refused(format!("the hub cannot read this request: {error}")),
                };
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

fn store_failed(error: impl std::fmt::Display) -> Answer {
    Answer::Failed(format!("the hub's database failed: {error}"))
}

async fn answer(
    request: Request,
    shared: &Shared,
    role: Role,
    snapshots: &mut Snapshots,
) -> Option<Answer> {
    let (dispatcher, store) = (&shared.dispatcher, &shared.history.store);
    Some(match request {
        Request::Submit(..) | Request::Act(_) if !role.may_act() => Answer::Refused(format!(
            "a {} token can only watch; use the hub's admin token",
            role.name()
        )),
        Request::Submit(plan, secrets) => submit(plan, secrets, shared).await?,
        Request::Act(action) => dispatcher.ask(|ticket| Input::Act(ticket, action)).await?,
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
        Request::Points { run, after } => match store.points(run, after).await {
            Ok((points, cursor)) => Answer::Points { points, cursor },
            Err(error) => store_failed(error),
        },
    })
}

async fn submit(plan: Box<Plan>, secrets: Secrets, shared: &Shared) -> Option<Answer> {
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
async fn run(id: RunId, shared: &Shared) -> Option<Answer> {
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
        Ok(None) if shared.history.is_shared() => Answer::Refused(format!(
            "run {id} has no result here; a local run can be followed only by its own command"
        )),
        Ok(None) => Answer::Refused(format!("there is no run {id}; see `testrig runs list`")),
        Err(error) => store_failed(error),
    })
}
