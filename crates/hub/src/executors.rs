//! Finds an executor its execution, and carries steps and answers between them.

use std::time::Duration;

use axum::extract::ws::WebSocket;
use testrig_controller::Input;
use testrig_plan::{Model, Names};
use testrig_protocol::RunId;
use testrig_protocol::model::{
    Attach, ExecutorHello, Failure, FromExecutor, ToExecutor, WantedExecution,
};
use testrig_protocol::token::Principal;
use tokio::time::{Instant, timeout};

use crate::executions::ExecutionHandle;
use crate::socket::{json, receive, send};
use crate::state::HubState;

const LONGEST_HELLO: Duration = Duration::from_secs(10);

pub(crate) async fn serve(
    mut socket: WebSocket,
    hub: &HubState,
    principal: &Principal,
) -> Option<()> {
    let first = timeout(LONGEST_HELLO, receive(&mut socket)).await.ok()??;
    let Attach { wanted, hello } = serde_json::from_str(&first).ok()?;
    // A worker tells of such a failure in a report, under its lease.
    let late = match (&wanted, &hello.unheard) {
        (WantedExecution::Run(run), Some((step, answer))) => {
            Some((*run, Failure::at(step, &hello.name, answer)))
        }
        _ => None,
    };
    let found = tokio::select! {
        found = find_execution(wanted, hello.name.clone(), hub, principal) => found?,
        _ = receive(&mut socket) => return None,
    };
    let (attached, mut messages) = match found {
        Ok((execution, name, lease)) => execution.attach(ExecutorHello {
            name,
            lease,
            is_polling: false,
            ..hello
        }),
        Err(ToExecutor::Done) if hello.unheard.is_some() => {
            count_late(late, hub, principal).await;
            return send(&mut socket, json(&ToExecutor::TooLate)).await;
        }
        Err(message) => return send(&mut socket, json(&message)).await,
    };
    let (mut owes_answer, mut late) = (false, late);
    loop {
        tokio::select! {
            message = messages.recv() => {
                let message = message?;
                owes_answer = matches!(message, ToExecutor::Step(..));
                if message == ToExecutor::TooLate {
                    count_late(late.take(), hub, principal).await;
                }
                send(&mut socket, json(&message)).await?;
            }
            text = receive(&mut socket) => match serde_json::from_str(&text?).ok()? {
                FromExecutor::Answer(answer, is_leaving) => if std::mem::take(&mut owes_answer) {
                    attached.answer(answer, is_leaving);
                },
                FromExecutor::Unstarted(why) => {
                    attached.give_up(why);
                    return None;
                }
            },
        }
    }
}

/// Tells the controller of a failure that no execution is there to take.
async fn count_late(
    late: Option<(RunId, Failure)>,
    hub: &HubState,
    principal: &Principal,
) -> Option<()> {
    let (run, failure) = late?;
    let plan = hub.history.store.plan(run).await.ok()??;
    if plan.agents.select.lacks(&principal.select).is_some() {
        return None;
    }
    hub.dispatcher
        .tell(Input::LateFailure(run, failure.into()))
        .await
}

/// The execution, with the executor's name and lease, or else what to tell it.
async fn find_execution(
    wanted: WantedExecution,
    name: String,
    hub: &HubState,
    principal: &Principal,
) -> Option<Result<(ExecutionHandle, String, Option<u32>), ToExecutor>> {
    let refuse = |why: String| Some(Err(ToExecutor::Dismissed(why)));
    let is_allowed = |execution: &ExecutionHandle| {
        execution
            .plan
            .agents
            .select
            .lacks(&principal.select)
            .is_none()
    };
    match wanted {
        WantedExecution::Lease(lease, instance) => {
            let Some(agent) = hub
                .dispatcher
                .read(move |controller| controller.holder(lease, instance))
                .await?
            else {
                return refuse("its lease has ended".to_owned());
            };
            let name = format!("{agent}{}", name.find('/').map_or("", |at| &name[at..]));
            Some(
                of_run(lease.run, hub)
                    .await
                    .ok_or(ToExecutor::Done)
                    .map(|execution| (execution, name, Some(lease.number))),
            )
        }
        _ if !principal.may_submit() => {
            refuse("only a runner's or an admin's token can attach".to_owned())
        }
        WantedExecution::Run(run) => match of_run(run, hub).await {
            Some(execution) if !is_allowed(&execution) => {
                refuse(format!("run {run} is another team's"))
            }
            found => Some(
                found
                    .ok_or(ToExecutor::Done)
                    .map(|execution| (execution, name, None)),
            ),
        },
        WantedExecution::Model(model, wait) => {
            match of_model(&model, wait, is_allowed, hub).await {
                Some(execution) => Some(Ok((execution, name, None))),
                None => refuse(format!(
                    "no execution of {model:.200} is going on; start one with `testrig model drive`, or pass a longer --wait"
                )),
            }
        }
    }
}

/// Waits for an execution that is about to start. `None` if it has ended.
pub(crate) async fn of_run(run: RunId, hub: &HubState) -> Option<ExecutionHandle> {
    loop {
        let found = hub
            .executions
            .find(|all| all.into_iter().find(|one| one.run == run));
        if found.is_some()
            || !hub
                .dispatcher
                .read(move |controller| controller.is_open(run))
                .await?
        {
            return found;
        }
        hub.executions.change().await;
    }
}

/// The newest execution of a model, or the first to start within `wait`.
pub(crate) async fn of_model(
    name: &str,
    wait: Duration,
    fits: impl Fn(&ExecutionHandle) -> bool,
    hub: &HubState,
) -> Option<ExecutionHandle> {
    let began = Instant::now();
    loop {
        let open = hub.dispatcher.read(|controller| {
            let mut runs = controller.unfinished();
            runs.retain(|&run| controller.is_open(run));
            runs
        });
        let open = open.await?;
        let found = hub.executions.find(|all| {
            let all = all
                .into_iter()
                .filter(|one| fits(one) && open.contains(&one.run));
            let models = all.filter_map(|one| Some((one, one.plan.work.model()?)));
            Names::find(models, |(_, model): &(_, &Model)| &model.names, name).map(|(one, _)| one)
        });
        if found.is_some() || began.elapsed() >= wait {
            return found;
        }
        hub.executions.change().await;
    }
}
