//! Whether a token may do what it asks. Every request of a client passes through here.

use testrig_controller::Controller;
use testrig_plan::Plan;
use testrig_protocol::AgentName;
use testrig_protocol::client::{Action, AgentChange, HubAction, Request};
use testrig_protocol::token::{Principal, Role};

/// What a request needs.
pub(crate) enum Requirement {
    Submitting,
    /// The run must be the token's own.
    Run(testrig_protocol::RunId),
    /// The token must be an admin's, and reach these agents.
    Agents(Vec<AgentName>),
    TheRig,
}

/// `None` if anyone who may watch may ask it.
pub(crate) fn requirement_of(request: &Request) -> Option<Requirement> {
    Some(match request {
        Request::Watch
        | Request::WatchPaged
        | Request::Agents
        | Request::AgentPage { .. }
        | Request::Runs { .. }
        | Request::Run(_)
        | Request::Points { .. }
        | Request::Intervals { .. }
        | Request::Tests { .. }
        | Request::Results { .. }
        | Request::SuiteCharts(_)
        | Request::Output(_)
        | Request::Walks { .. }
        | Request::ModelOf(_)
        | Request::Model(_)
        | Request::Models
        | Request::Counters(_)
        | Request::Principal
        | Request::AuditLog => return None,
        Request::Submit(..)
        | Request::Plan(_)
        | Request::Baseline(_)
        | Request::Act(Action::Hub(
            HubAction::Repeat(_) | HubAction::AddModel(..) | HubAction::RemoveModel(_),
        )) => Requirement::Submitting,
        // The controller has forgotten a finished run, so the action itself checks the owner.
        Request::Act(Action::Hub(HubAction::Accept(_))) => Requirement::Submitting,
        Request::Act(Action::Stop(run) | Action::Scale(run, _)) => Requirement::Run(*run),
        Request::Act(Action::EndTest(test)) => Requirement::Run(test.run),
        Request::Log(name) => Requirement::Agents(vec![name.clone()]),
        Request::Act(
            Action::Agents(names, _)
            | Action::Hub(
                HubAction::Refresh(names) | HubAction::Clean(names) | HubAction::Restart(names),
            ),
        ) => Requirement::Agents(names.clone()),
        Request::Tokens
        | Request::Expired(_)
        | Request::Act(
            Action::Promote(_)
            | Action::Hub(
                HubAction::RestartRig
                | HubAction::Prune(_)
                | HubAction::CreateToken(_)
                | HubAction::RevokeToken(_),
            ),
        ) => Requirement::TheRig,
    })
}

/// A run or an agent that does not exist is left for the action to report.
pub(crate) fn check(
    principal: &Principal,
    need: &Requirement,
    controller: &Controller,
) -> Result<(), String> {
    let Principal { name, role, select } = principal;
    Err(match need {
        _ if !principal.may_submit() => format!(
            "a {} token can only watch; ask for a runner's or an admin's",
            role.name()
        ),
        Requirement::Run(run)
            if let Some(owner) = controller
                .owner(*run)
                .filter(|owner| !principal.controls(owner)) =>
        {
            format!(
                "the token {name} may not change run {run}, which belongs to {owner}; ask them, or an admin"
            )
        }
        Requirement::Agents(_) | Requirement::TheRig if *role != Role::Admin => {
            format!("the token {name} may not do this; ask an admin")
        }
        Requirement::Agents(names)
            if let Some(other) = names.iter().find(|one| {
                controller
                    .attributes(one)
                    .is_some_and(|own| !principal.manages(own))
            }) =>
        {
            format!("the token {name} may not change {other}; it reaches only agents with {select}")
        }
        Requirement::TheRig if !principal.runs_the_rig() => {
            format!("the token {name} may not do this; it reaches only agents with {select}")
        }
        _ => return Ok(()),
    })
}

/// Keeps an agent whose attributes a token sets within its reach, and so out of another team's.
pub(crate) fn confine_change(
    action: &mut Action,
    Principal { name, select, .. }: &Principal,
) -> Result<(), String> {
    if let Action::Agents(
        _,
        AgentChange::Set {
            reset, attributes, ..
        },
    ) = action
    {
        let mut confined = attributes.clone();
        confined.overlay(select);
        if let Some((key, value)) = confined.lacks(attributes) {
            return Err(format!(
                "the token {name} may not set {key}={value}; it reaches only agents with {select}"
            ));
        }
        if *reset {
            *attributes = confined;
        }
    }
    Ok(())
}

/// Makes a plan the token's own, and keeps it to the agents that the token reaches.
pub(crate) fn confine(
    plan: &mut Plan,
    Principal { name, select, .. }: &Principal,
) -> Result<(), String> {
    for wanted in [&mut plan.agents.select]
        .into_iter()
        .chain(&mut plan.agents.monitor)
    {
        let asked = wanted.clone();
        wanted.overlay(select);
        if let Some((key, value)) = wanted.lacks(&asked) {
            return Err(format!(
                "the token {name} may not use agents with {key}={value}; it reaches only those with {select}"
            ));
        }
    }
    plan.owner.clone_from(name);
    plan.origin.check().map_err(|why| why.sentence())
}
