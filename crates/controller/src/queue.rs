//! Which agent serves which run, and why a run waits.
//!
//! A free agent goes to the first run in the queue that can use it, or else joins a running one.
//! An agent with nothing left to do stays in its run, ready for more, until another run can use it.

use std::collections::{BTreeMap, BTreeSet};

use testrig_plan::{Agents, Plan};
use testrig_protocol::record::Closing;
use testrig_protocol::{AgentName, LeaseId, RunId, units};

use crate::agent::Agent;
use crate::rig::Rig;
use crate::run::ActiveRun;

/// The most agents that one sentence names.
const NAMED: usize = 8;

fn place(run: &ActiveRun) -> RunId {
    run.record.place.unwrap_or(run.record.id)
}

/// The runs that have no agent, the first in the queue first.
pub(crate) fn waiting(runs: &BTreeMap<RunId, ActiveRun>) -> Vec<RunId> {
    let mut waiting = Vec::from_iter(
        runs.values()
            .filter(|run| run.takes_agents() && run.live().next().is_none()),
    );
    waiting.sort_by_key(|run| place(run));
    waiting.into_iter().map(|run| run.record.id).collect()
}

/// Lets a run change places with the one before it.
pub(crate) fn promote(
    runs: &mut BTreeMap<RunId, ActiveRun>,
    id: RunId,
    rig: &mut Rig,
) -> Result<String, String> {
    let queue = waiting(runs);
    let at = queue
        .iter()
        .position(|&one| one == id)
        .ok_or(format!("run {id} is not queued; see `testrig runs list`"))?;
    let ahead = queue[at
        .checked_sub(1)
        .ok_or(format!("run {id} is first in the queue already"))?];
    for (id, place) in [(id, place(&runs[&ahead])), (ahead, place(&runs[&id]))] {
        runs.entry(id)
            .and_modify(|run| run.record.place = Some(place));
        rig.journal.changes.runs.insert(id);
    }
    rig.reschedule = true;
    rig.note_about(Some(id), false, format!("moved ahead of run {ahead}"));
    Ok(format!(
        "run {id} is now number {at} in the queue, ahead of run {ahead}"
    ))
}

pub(crate) fn schedule(runs: &mut BTreeMap<RunId, ActiveRun>, rig: &mut Rig) {
    if !runs.values().any(|run| run.takes_agents()) {
        return;
    }
    let idle = rig
        .agents
        .values()
        .filter(|a| a.is_in_service() && a.lease.is_none());
    let mut free: BTreeSet<AgentName> = idle.map(|agent| agent.record.name.clone()).collect();
    let owners = BTreeMap::from_iter(runs.iter().map(|(&id, run)| (id, run.plan.clone())));
    let open = runs.values_mut().filter(|run| run.takes_agents());
    let (mut waiting, running): (Vec<_>, Vec<_>) =
        open.partition(|run| run.live().next().is_none());

    waiting.sort_by_key(|run| place(run));
    // The run for which each free agent is kept.
    let mut kept = BTreeMap::new();
    for run in waiting {
        let usable = usable_for(run, rig);
        let needed = run.agents_needed();
        let failed = run.failures().next().is_some();
        let mut fit = usable.clone();
        fit.retain(|agent| is_fit(agent, run));
        let in_service = fit.len();
        // If every agent that tried could not even begin, the absent ones are not worth the wait.
        let hopeless = in_service == 0 && run.record.started.is_none();
        if failed && (usable.is_empty() || hopeless) {
            let reason = all_failed(run);
            run.close(Closing::GivenUp(reason), rig);
        } else if usable.is_empty() && run.record.started.is_none() {
            let reason = no_match(&run.plan.agents, rig);
            run.close(Closing::GivenUp(reason), rig);
        } else if fit.iter().filter(|a| free.contains(&a.record.name)).count() >= needed {
            enlist_free(run, &mut free, rig);
        } else {
            let why = why_waiting(&run.plan, &usable, needed, &free, |agent| {
                let (what, id) = match agent.lease {
                    Some(lease) => ("busy with", lease.run),
                    None => ("kept for", *kept.get(&agent.record.name)?),
                };
                Some(match owners.get(&id)?.owner.as_str() {
                    "" => format!("{what} run {id}"),
                    owner => format!("{what} run {id} of {owner}"),
                })
            });
            // A waiting run's agents are kept for it, or small runs would starve it. That would be waste if
            // too few are in service.
            if in_service >= needed {
                kept.extend(
                    fit.iter()
                        .filter_map(|agent| Some((free.take(&agent.record.name)?, run.record.id))),
                );
            }
            if run.waiting.replace(why.clone()).is_none() {
                run.note(false, format!("waiting: {why}"), rig);
            }
        }
    }
    for run in running {
        enlist_free(run, &mut free, rig);
    }
    for (lease, next) in claims_on_spare_agents(runs, rig) {
        runs.entry(lease.run)
            .and_modify(|run| run.give_up(lease, next, rig));
    }
}

/// The leases that should end, each with the run that would get its agent.
fn claims_on_spare_agents(runs: &BTreeMap<RunId, ActiveRun>, rig: &Rig) -> Vec<(LeaseId, RunId)> {
    let spare = runs.values().flat_map(ActiveRun::spare_leases);
    let mut spare = BTreeMap::from_iter(spare.map(|lease| (&lease.record.agent, lease.record.id)));
    if spare.is_empty() {
        return Vec::new();
    }
    // Agents that are free or on their way out count first, so that no warm agent is given up in vain.
    let staying = runs
        .values()
        .flat_map(|run| run.live())
        .filter(|lease| lease.is_staying());
    let staying = BTreeSet::from_iter(staying.map(|lease| &lease.record.agent));
    let mut coming = BTreeSet::from_iter(rig.agents.keys().filter(|name| !staying.contains(name)));

    // A load that is going has all that it asked for. A suite ends sooner with more agents.
    let is_eager = |run: &&ActiveRun| {
        run.takes_agents() && (run.waiting.is_some() || run.body.gains_from_more_agents())
    };
    let mut eager = Vec::from_iter(runs.values().filter(is_eager));
    eager.sort_by_key(|run| (run.live().next().is_some(), place(run)));
    let mut claims = Vec::new();
    for run in eager {
        let mut wanted = usable_for(run, rig);
        wanted.retain(|agent| is_fit(agent, run));
        if wanted.len() < run.agents_needed() {
            continue;
        }
        wanted.retain(|agent| {
            run.has_work_for(agent) && agent.lease.is_none_or(|lease| lease.run != run.record.id)
        });
        let names = wanted.iter().map(|agent| &agent.record.name);
        let room = room_in(run);
        let expected = names
            .clone()
            .filter(|name| coming.remove(name))
            .take(room)
            .count();
        let taken = names
            .filter_map(|name| spare.remove(name))
            .take(room - expected);
        claims.extend(taken.map(|lease| (lease, run.record.id)));
    }
    claims
}

fn is_fit(agent: &Agent, run: &ActiveRun) -> bool {
    agent.is_in_service() && agent.disk_too_full_for(&run.plan).is_none()
}

/// How many more agents a run may have.
fn room_in(run: &ActiveRun) -> usize {
    run.plan.agents.max.map_or(usize::MAX, |max| {
        (max.get() as usize).saturating_sub(run.live().count())
    })
}

fn usable_for<'a>(run: &ActiveRun, rig: &'a Rig) -> Vec<&'a Agent> {
    let failed: BTreeSet<_> = run.failures().map(|(name, _)| name).collect();
    let matching = rig.agents.values().filter(|agent| run.can_use(agent));
    matching
        .filter(|agent| !failed.contains(&agent.record.name))
        .collect()
}

fn enlist_free(run: &mut ActiveRun, free: &mut BTreeSet<AgentName>, rig: &mut Rig) {
    if free.is_empty() {
        return;
    }
    let usable = usable_for(run, rig).into_iter();
    let taken: Vec<_> = usable
        .filter(|agent| is_fit(agent, run) && run.has_work_for(agent))
        .filter_map(|agent| free.take(&agent.record.name))
        .take(room_in(run))
        .collect();
    run.enlist(&taken, rig);
}

fn all_failed(run: &ActiveRun) -> String {
    let mut by_cause: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (name, why) in run.failures() {
        by_cause.entry(why).or_default().push(name.to_string());
    }
    let causes = by_cause.into_iter();
    units::list(
        causes.map(|(why, names)| format!("{why} (on {})", units::list(names, NAMED))),
        3,
    )
}

fn no_match(wanted: &Agents, rig: &Rig) -> String {
    let Agents { select, matrix, .. } = wanted;
    if rig.listed().next().is_none() {
        return "this hub has no agents; start one with `testrig worker`".to_owned();
    }
    if rig.listed().any(|agent| agent.matches(select)) {
        if !rig.agents.values().any(|agent| agent.may_work_for(wanted)) {
            return "every agent that matches is a monitor, and does no work; start another with `testrig worker`".to_owned();
        }
        let names = matrix.join(" and ");
        return format!("no agent has {names}, which `matrix` names; see `testrig agents list`");
    }
    let ruled_out = rig.listed().filter_map(|agent| {
        let (name, _) = agent.attributes.lacks(select)?;
        Some(match agent.attributes.get(name) {
            Some(own) => format!("{} has {name}={own}", agent.record.name),
            None => format!("{} has no {name}", agent.record.name),
        })
    });
    format!(
        "no agent matches {select}: {}",
        units::list(ruled_out, NAMED)
    )
}

fn lack_of_room(agent: &Agent, plan: &Plan) -> Option<String> {
    let (name, disk) = (&agent.record.name, agent.disk_too_full_for(plan)?);
    let [free, size] = [disk.free_bytes, plan.deploy.size].map(units::bytes);
    Some(match disk.is_nearly_full() {
        true => format!("the disk of {name} is nearly full ({free} free)"),
        false => format!("the disk of {name} is too full for {size} of files ({free} free)"),
    })
}

fn why_waiting(
    plan: &Plan,
    usable: &[&Agent],
    needed: usize,
    free: &BTreeSet<AgentName>,
    held: impl Fn(&Agent) -> Option<String>,
) -> String {
    let mut taken = usable.to_vec();
    taken.retain(|agent| {
        !free.contains(&agent.record.name) || agent.disk_too_full_for(plan).is_some()
    });
    // Agents that will be free soon come first.
    taken.sort_by_key(|agent| !agent.is_in_service());
    let obstacles = taken.iter().map(|agent| {
        let name = &agent.record.name;
        match held(agent) {
            _ if !agent.record.offline_reason.is_empty() => {
                format!("{name} is offline ({})", agent.record.offline_reason)
            }
            _ if agent.record.offline => format!("{name} is offline"),
            _ if agent.link.is_some_and(|link| link.leaving) => {
                format!("{name} is shutting down or restarting")
            }
            _ if agent.link.is_none() && agent.upgrade.is_some() => {
                format!("{name} waits for the hub's version")
            }
            _ if !agent.is_in_service() => format!("{name} is disconnected"),
            Some(held) => format!("{name} is {held}"),
            None => lack_of_room(agent, plan).unwrap_or(format!("{name} is busy")),
        }
    });
    let obstacles = units::list(obstacles, NAMED);
    let free = usable.len() - taken.len();
    let count = format!("it needs {needed} agents and has {free}");
    match (needed, obstacles.is_empty()) {
        (1, true) => "no agent matches any more".to_owned(),
        (1, false) => obstacles,
        (_, true) => format!("{count}; no other matches"),
        (_, false) => format!("{count}; {obstacles}"),
    }
}
