//! Answers one client's requests, and passes snapshots on to it.

use std::sync::Arc;

use axum::extract::ws::{Utf8Bytes, WebSocket};
use testrig_controller::Input;
use testrig_plan::Work;
use testrig_protocol::RunId;
use testrig_protocol::client::{Action, Answer, AuditEntry, HubAction, Request, ToClient};
use testrig_protocol::token::Principal;
use testrig_protocol::units::printable;
use testrig_protocol::worker::WorkerCommand;
use tokio::sync::watch;

use crate::clock::Clock;
use crate::runs::{no_such_run, store_failed};
use crate::snapshots::Viewer;
use crate::socket::{json, receive, send};
use crate::state::HubState;
use crate::{admin, baselines, models, pruning, rights, runs};

type Snapshots = Option<watch::Receiver<Utf8Bytes>>;

pub(crate) async fn serve(
    mut socket: WebSocket,
    hub: &Arc<HubState>,
    principal: &Principal,
) -> Option<()> {
    let mut snapshots: Snapshots = None;
    loop {
        let text = tokio::select! {
            text = receive(&mut socket) => {
                let request = serde_json::from_str(&text?);
                let restarts = matches!(request, Ok(Request::Act(Action::Hub(HubAction::RestartRig))));
                let answer = match request {
                    Ok(request) => answer(request, hub, principal, &mut snapshots).await?,
                    Err(error) => Answer::Refused(format!("the hub cannot read this request: {error}")),
                };
                if restarts && matches!(answer, Answer::Done(_)) {
                    let _ = send(&mut socket, json(&ToClient::Answer(answer))).await;
                    hub.restart.notify_one();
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

async fn answer(
    request: Request,
    hub: &Arc<HubState>,
    principal: &Principal,
    snapshots: &mut Snapshots,
) -> Option<Answer> {
    let (dispatcher, store) = (&hub.dispatcher, &hub.history.store);
    if let Some((need, principal)) =
        rights::requirement_of(&request).map(|need| (need, principal.clone()))
        && let Err(why) = dispatcher
            .read(move |controller| rights::check(&principal, &need, controller))
            .await?
    {
        return Some(Answer::Refused(why));
    }
    Some(match request {
        Request::Submit(plan, secrets) => runs::submit(plan, secrets, hub, principal).await?,
        Request::Act(action) => {
            // The action is logged even if it ends this connection, as revoking one's own token does.
            let (hub, principal) = (hub.clone(), principal.clone());
            tokio::spawn(async move { act(action, &hub, &principal).await })
                .await
                .ok()??
        }
        Request::Principal => Answer::Principal(principal.clone()),
        Request::Tokens => Answer::Tokens(hub.keyring.list()),
        Request::AuditLog => store
            .audit_log()
            .await
            .map_or_else(store_failed, Answer::AuditLog),
        Request::Log(name) => {
            admin::commands(vec![name], WorkerCommand::Log, hub, principal).await?
        }
        Request::Watch | Request::WatchPaged => {
            let viewer = match request {
                Request::Watch => Viewer::Plain,
                _ => Viewer::Paging,
            };
            *snapshots = Some(dispatcher.watch(viewer).await?);
            Answer::Done("watching".to_owned())
        }
        Request::AgentPage { after, since } => {
            let page = dispatcher.read(move |c| c.agent_page(after.as_ref(), since));
            Answer::AgentPage(page.await?)
        }
        Request::Agents => Answer::Agents(dispatcher.read(|controller| controller.agents()).await?),
        Request::Counters(name) => {
            Answer::Counters(dispatcher.read(move |c| c.counters(&name)).await?)
        }
        Request::Run(id) => runs::find(id, hub).await?,
        Request::Runs {
            filter,
            before,
            limit,
        } => match store.runs(&filter, before, limit).await {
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
        } => match store.stored_tests(run, after, notable).await {
            Ok((tests, cursor)) => Answer::StoredTests { tests, cursor },
            Err(error) => store_failed(error),
        },
        Request::Results { run, after } => results(run, after, hub).await?,
        Request::SuiteCharts(id) => match runs::find(id, hub).await? {
            Answer::Run(run) => hub
                .suite_views
                .charts(run, store)
                .await
                .unwrap_or_else(store_failed),
            refusal => refusal,
        },
        Request::Output(test) => hub.suite_views.output(test, dispatcher).await?,
        Request::Plan(id) => match store.plan(id).await {
            Ok(Some(plan)) => Answer::Plan(plan.into()),
            Ok(None) => no_such_run(id),
            Err(error) => store_failed(error),
        },
        Request::Baseline(query) => baselines::choose(query, store)
            .await
            .map_or_else(store_failed, |found| Answer::Baseline(found.map(Box::new))),
        Request::Expired(retention) => pruning::dry_run(retention, &hub.history)
            .await
            .map_or_else(store_failed, Answer::Done),
        Request::Walks { run, after } => {
            store
                .segments(run, after)
                .await
                .map_or_else(store_failed, |(segments, cursor)| Answer::Walks {
                    segments,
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
        Request::Intervals { run, from } => {
            (store.intervals(run, from).await).map_or_else(store_failed, Answer::Intervals)
        }
        Request::Points { run, after } => match store.points(run, after).await {
            Ok((_, 0)) if let Answer::Refused(why) = runs::find(run, hub).await? => {
                Answer::Refused(why)
            }
            Ok((points, cursor)) => Answer::Points { points, cursor },
            Err(error) => store_failed(error),
        },
    })
}

/// What is done is logged before it is answered.
pub(crate) async fn act(
    mut action: Action,
    hub: &HubState,
    principal: &Principal,
) -> Option<Answer> {
    if let Err(why) = rights::confine_change(&mut action, principal) {
        return Some(Answer::Refused(why));
    }
    let mut entry = AuditEntry {
        at: Clock::start().now(),
        who: principal.name.clone(),
        what: action.to_string(),
    };
    let answer = match action {
        Action::Hub(action) => admin::act(action, hub, principal).await?,
        Action::EndTest(test) => {
            let by = principal.name.clone();
            let input = |request_id| Input::EndTest(request_id, test, by);
            hub.dispatcher.ask(input).await?
        }
        action => {
            hub.dispatcher
                .ask(|request_id| Input::Act(request_id, action))
                .await?
        }
    };
    // A worker that did not answer in time may still obey.
    if let Answer::Failed(why) = &answer {
        entry.what += &format!(
            ", or tried to ({:.200})",
            why.lines().next().unwrap_or_default()
        );
    }
    if !matches!(answer, Answer::Refused(_)) {
        tracing::info!("{} {}", entry.who, printable(&entry.what));
        if let Err(error) = hub.history.store.add_audit_entry(&entry).await {
            tracing::warn!("cannot store that action: {error}");
        }
        // A revocation must outlast the loss of SQLite's log, as by a copy of the main file alone.
        let _ = hub.history.store.checkpoint().await;
    }
    Some(answer)
}

async fn results(id: RunId, after: u64, hub: &HubState) -> Option<Answer> {
    let environments = match runs::find(id, hub).await? {
        Answer::Run(run) => run
            .suite
            .map(|suite| suite.environments)
            .unwrap_or_default(),
        refusal => return Some(refusal),
    };
    Some(match hub.history.store.tests(id, after, false).await {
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
