//! Submitting a run, and finding one, for every route that does so.

use testrig_controller::Input;
use testrig_plan::{Plan, Secrets};
use testrig_protocol::RunId;
use testrig_protocol::client::Answer;
use testrig_protocol::token::Principal;
use tokio::task::spawn_blocking;

use crate::rights;
use crate::state::HubState;

pub(crate) fn store_failed(error: impl std::fmt::Display) -> Answer {
    Answer::Failed(format!("the hub's database failed: {error}"))
}

pub(crate) fn no_such_run(id: RunId) -> Answer {
    Answer::Refused(format!("there is no run {id}; see `testrig runs list`"))
}

pub(crate) async fn submit(
    mut plan: Box<Plan>,
    mut secrets: Secrets,
    hub: &HubState,
    principal: &Principal,
) -> Option<Answer> {
    if let Err(why) = rights::confine(&mut plan, principal) {
        return Some(Answer::Refused(why));
    }
    let id = match hub.history.new_run().await {
        Ok(id) => id,
        Err(error) => return Some(store_failed(error)),
    };
    let history = hub.history.clone();
    secrets.add_variables_key(&plan);
    if let Err(error) = spawn_blocking(move || history.secrets.put(id, secrets))
        .await
        .ok()?
    {
        return Some(Answer::Failed(format!(
            "the hub cannot keep the run's secrets: {error}"
        )));
    }
    let answer = hub
        .dispatcher
        .ask(move |request_id| Input::Submit(request_id, id, plan.into()))
        .await?;
    if !matches!(answer, Answer::Submitted(_)) {
        hub.history.secrets.forget(id);
    }
    Some(answer)
}

/// The controller forgets a run only once its result is stored, so the controller or the store has it.
pub(crate) async fn find(id: RunId, hub: &HubState) -> Option<Answer> {
    let found = match hub
        .dispatcher
        .read(move |controller| controller.run(id))
        .await?
    {
        Some(live) => Ok(Some(live)),
        None => hub.history.store.result(id).await,
    };
    Some(match found {
        Ok(Some(run)) => Answer::Run(Box::new(run)),
        Ok(None)
            if hub.history.is_shared()
                && matches!(hub.history.store.plan(id).await, Ok(Some(_))) =>
        {
            Answer::Refused(format!(
                "run {id} has no result here; a local run can be followed only by its own command"
            ))
        }
        Ok(None) => no_such_run(id),
        Err(error) => store_failed(error),
    })
}
