//! Finds an executor its execution, and carries steps and answers between them.

use std::time::Duration;

use axum::extract::ws::WebSocket;
use testrig_controller::Input;
use testrig_plan::{Model, Names};
use testrig_protocol::RunId;
use testrig_protocol::model::{Attach, Failure, FromExecutor, Introduction, Sought, Turn};
use testrig_protocol::token::Pass;
use tokio::time::{Instant, timeout};

use crate::executions::ExecutionHandle;
use crate::socket::{json, receive, send};
use crate::state::HubState;

const LONGEST_HELLO: Duration = Duration::from_secs(10);

pub(crate) async fn serve(mut socket: WebSocket, hub: &HubState, pass: &Pass) -> Option<()> {
    let first = timeout(LONGEST_HELLO, receive(&mut socket)).await.ok()??;
    let Attach {
        sought,
        introduction,
    } = serde_json::from_str(&first).ok()?;
    // A worker tells of such a failure in a report, under its lease.
    let late = match (&sought, &introduction.unheard) {
        (Sought::Run(run), Some((step, answer))) => {
            Some((*run, Failure::at(step, &introduction.name, answer)))
        }
        _ => None,
    };
    let found = tokio::select! {
        found = find_execution(sought, introduction.name.clone(), hub, pass) => found?,
        _ = receive(&mut socket) => return None,
    };
    let (attached, mut turns) = match found {
        Ok((execution, name, lease)) => execution.attach(Introduction {
            name,
            lease,
            is_polling: false,
            ..introduction
        }),
        Err(Turn::Done) if introduction.unheard.is_some() => {
            count_late(late, hub, pass).await;
            return send(&mut socket, json(&Turn::TooLate)).await;
        }
        Err(turn) => return send(&mut socket, json(&turn)).await,
    };
    let (mut owes_answer, mut late) = (false, late);
    loop {
        tokio::select! {
            turn = turns.recv() => {
                let turn = turn?;
                owes_answer = matches!(turn, Turn::Step(..));
                if turn == Turn::TooLate {
                    count_late(late.take(), hub, pass).await;
                }
                send(&mut socket, json(&turn)).await?;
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
async fn count_late(late: Option<(RunId, Failure)>, hub: &HubState, pass: &Pass) -> Option<()> {
    let (run, failure) = late?;
    let plan = hub.history.store.plan(run).await.ok()??;
    if plan.agents.select.lacks(&pass.select).is_some() {
        return None;
    }
    hub.dispatcher
        .tell(Input::LateFailure(run, failure.into()))
        .await
}

/// The execution, with the executor's name and lease, or else what to tell it.
async fn find_execution(
    sought: Sought,
    name: String,
    hub: &HubState,
    pass: &Pass,
) -> Option<Result<(ExecutionHandle, String, Option<u32>), Turn>> {
    let refuse = |why: String| Some(Err(Turn::Dismissed(why)));
    let is_allowed =
        |execution: &ExecutionHandle| execution.plan.agents.select.lacks(&pass.select).is_none();
    match sought {
        Sought::Lease(lease, instance) => {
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
                    .ok_or(Turn::Done)
                    .map(|execution| (execution, name, Some(lease.number))),
            )
        }
        _ if !pass.may_submit() => {
            refuse("only a runner's or an admin's token can attach".to_owned())
        }
        Sought::Run(run) => match of_run(run, hub).await {
            Some(execution) if !is_allowed(&execution) => {
                refuse(format!("run {run} is another team's"))
            }
            found => Some(
                found
                    .ok_or(Turn::Done)
                    .map(|execution| (execution, name, None)),
            ),
        },
        Sought::Model(model, wait) => match of_model(&model, wait, is_allowed, hub).await {
            Some(execution) => Some(Ok((execution, name, None))),
            None => refuse(format!(
                "no execution of {model:.200} is going on; start one with `testrig model drive`, or pass a longer --wait"
            )),
        },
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
