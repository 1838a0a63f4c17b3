//! Having the users of a script made before its load begins, so that their init code distorts no figure.

use testrig_plan::Load;
use testrig_protocol::worker::Task;

use crate::kinds::load::division::{divide_within, raise};
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

/// Divides the users that nobody is preparing among the agents without any. Returns whether all are made.
pub(crate) fn users(load: &Load, run: &mut Run, rig: &mut Rig) -> bool {
    let is_new = |lease: &Lease| lease.record.load.prepared.is_empty();
    let taken = |schedule: usize| -> u32 {
        let parts = run.live().map(|lease| &lease.record.load.prepared);
        parts.filter_map(|users| users.get(schedule)).sum()
    };
    let open = load.schedules.iter().enumerate().map(|(number, one)| {
        (one.rules.unwrap_or_default().prepared_users).saturating_sub(taken(number))
    });
    let open = Vec::from_iter(open);
    let members = run.leases.iter_mut();
    let mut members = Vec::from_iter(members.filter(|one| is_new(one) && one.can_be_steered(rig)));
    members.sort_by(|a, b| a.record.agent.cmp(&b.record.agent));
    let (weights, room): (Vec<u64>, Vec<u64>) = (members.iter().map(|one| &one.record))
        .map(|one| {
            (
                u64::from(one.weight.get()),
                u64::from(one.progress.most_users),
            )
        })
        .unzip();
    let parts = open
        .iter()
        .map(|&users| divide_within(users.into(), &weights, &room));
    let parts = Vec::from_iter(parts);
    for (index, member) in members.iter_mut().enumerate() {
        let part = &mut member.record.load;
        part.prepared = parts.iter().map(|users| users[index] as u32).collect();
        part.grants.resize_with(load.quotas.len(), Default::default);
        let count = load.most_at_once(&part.prepared).min(room[index]);
        raise(&mut part.grants[0], count, &mut run.record.load.quotas[0]);
        member.revise(rig);
        member.deadline = Some(rig.now + run.plan.timeouts.setup.get());
    }
    if !members.is_empty() {
        run.store(rig);
    }
    let has_prepared = |lease: &Lease| is_new(lease) || lease.record.progress.has_prepared_users;
    let is_waiting = |lease: &&mut Lease| lease.is_staying() && has_prepared(lease);
    (run.leases.iter_mut().filter(is_waiting)).for_each(|lease| lease.deadline = None);
    run.live().filter(|one| one.is_staying()).all(has_prepared)
}

pub(crate) fn task(run: &Run, lease: &Lease) -> Option<Task> {
    let (part, record) = (&lease.record.load, &run.record);
    let is_due = record.started.is_none() && !record.load.is_stopping && !part.prepared.is_empty();
    is_due.then(|| Task::PrepareUsers {
        users: part.prepared.clone(),
        ids: part.grants[0].clone(),
    })
}
