//! Choosing the baseline of a load, and accepting a run as the new one.

use std::collections::BTreeSet;

use testrig_compare::Reference;
use testrig_plan::{Baseline, Latest, Plan};
use testrig_protocol::RunId;
use testrig_protocol::client::{Answer, BaselineQuery};
use testrig_protocol::conditions::Conditions;
use testrig_protocol::token::Principal;
use testrig_store::{Error, Store};

use crate::runs::{self, store_failed};
use crate::state::HubState;

pub(crate) async fn choose(query: BaselineQuery, store: &Store) -> Result<Option<Baseline>, Error> {
    let branch = query.latest.branch.as_deref();
    let reference = store.reference(&query.name, &query.conditions, branch);
    Ok(reference.await?.map(|reference| Baseline {
        latest: Some(query.latest),
        ..reference.baseline(query.tolerance)
    }))
}

/// Gives a plan that is run again today's baseline, unless it named one by its id.
pub(crate) async fn renew(plan: &mut Plan, store: &Store) -> Result<(), Error> {
    if let Some(Baseline {
        latest: Some(latest),
        tolerance,
        ..
    }) = &plan.baseline
    {
        let query = BaselineQuery {
            name: plan.name.clone(),
            conditions: Conditions::of(plan, false),
            latest: latest.clone(),
            tolerance: *tolerance,
        };
        plan.baseline = choose(query, store).await?.or(plan.baseline.take());
    }
    Ok(())
}

pub(crate) async fn accept(id: RunId, hub: &HubState, principal: &Principal) -> Option<Answer> {
    let (run, store) = match runs::find(id, hub).await? {
        Answer::Run(run) => (run, &hub.history.store),
        refusal => return Some(refusal),
    };
    if !principal.controls(&run.owner) {
        return Some(Answer::Refused(format!(
            "the token {} may not accept run {id}, which belongs to {}; ask them, or an admin",
            principal.name, run.owner
        )));
    }
    let reference = match Reference::accept(&run) {
        Ok(reference) => reference,
        Err(why) => {
            return Some(Answer::Refused(format!(
                "run {id} cannot be a baseline: {why}; accept a load that has passed, or failed only by its baseline"
            )));
        }
    };
    let stored = async {
        // The run of a pull request is accepted for the branch that it was held against.
        let baseline = store.plan(id).await?.and_then(|plan| plan.baseline);
        let against = baseline.and_then(|baseline| baseline.latest);
        let against = against.and_then(|Latest { branch }| branch);
        let branches = run.origin.branch().into_iter().chain(against.as_deref());
        let branches = Vec::from_iter(BTreeSet::from_iter(branches));
        store
            .replace_references(&run, &branches, &reference)
            .await?;
        let choices = branches
            .iter()
            .map(|branch| format!(" and branch:{branch}"));
        Ok::<_, Error>(format!(
            "run {id} is now the baseline of {}{}, for --baseline last{}",
            run.name,
            run.conditions.clone().unwrap_or_default(),
            String::from_iter(choices)
        ))
    };
    Some(stored.await.map_or_else(store_failed, Answer::Done))
}
