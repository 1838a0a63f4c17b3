//! The rules of a load run: dividing its users and iterations among agents.
//!
//! Shares shrink before others grow. Nothing is handed out while some worker may still be using
//! it, so the rig never makes more load than was asked for.

use std::time::Duration;

use testrig_plan::{Extent, Load};
use testrig_protocol::record::LeaseState;
use testrig_protocol::tally::{Cause, Tally};
use testrig_protocol::units;
use testrig_protocol::worker::Share;

use crate::lease::Lease;
use crate::rig::Rig;
use crate::shares::{divide, divide_within};

/// A worker is given iterations for about this long. It is what a lost worker takes with it.
const BLOCK: Duration = Duration::from_secs(2);
const LEAST_BLOCK_PER_USER: f64 = 4.0;

/// Moves every share towards its due, as far as is safe now. Returns the dues in words, or
/// why the agents cannot make them.
pub(crate) fn rebalance(
    load: &Load,
    total: &Tally,
    leases: &mut [Lease],
    rig: &mut Rig,
) -> Result<String, String> {
    let (mut members, others): (Vec<_>, Vec<_>) = leases
        .iter_mut()
        .partition(|lease| lease.can_be_steered(rig));
    for member in &mut members {
        member.record.weight = rig.agents[&member.record.agent].weight();
    }
    members.sort_by(|a, b| a.record.agent.cmp(&b.record.agent));

    let asked = u64::from(load.users.get());
    // A worker that cannot be reached goes on with its share until its lease ends.
    let live = others.iter().filter(|lease| lease.is_live());
    let out_of_reach: u64 = live.map(|l| u64::from(l.record.ordered.users)).sum();
    let weights: Vec<u64> = members
        .iter()
        .map(|m| m.record.weight.get().into())
        .collect();
    let limits: Vec<u64> = members
        .iter()
        .map(|m| m.record.progress.most_users.into())
        .collect();
    let (needed, most) = (asked.saturating_sub(out_of_reach), limits.iter().sum());
    let preparing = others
        .iter()
        .any(|l| l.record.state == LeaseState::Preparing);
    if needed > most && !members.is_empty() && !preparing {
        let names = units::list(members.iter().map(|m| m.record.agent.to_string()), 5);
        let (needed, most) = (units::count(needed), units::count(most));
        let cure = Cause::NoDescriptors.advice();
        return Err(format!(
            "there are file descriptors for {most} users on {names}, not for {needed}; {cure}"
        ));
    }
    let dues = divide_within(needed, &weights, &limits);

    let iterations = match load.extent.iterations() {
        Some(all) => {
            let theirs: u64 = others.iter().map(|l| l.record.held.iterations).sum();
            blocks(all.saturating_sub(theirs), total, &members, &dues)
        }
        None => vec![0; members.len()],
    };

    let held = members
        .iter()
        .chain(&others)
        .map(|l| u64::from(l.record.held.users));
    let mut room = asked.saturating_sub(held.sum());
    for ((member, &due), iterations) in members.iter_mut().zip(&dues).zip(iterations) {
        let users = take(due, member.record.held.users.into(), &mut room) as u32;
        member.order(Share { users, iterations }, rig);
    }

    let named = members.iter().zip(&dues);
    let named = named.map(|(m, &due)| format!("{} {}", m.record.agent, units::count(due)));
    Ok(units::list(named, 5))
}

/// As much of `wanted` as is `held` already or fits in `room`.
fn take(wanted: u64, held: u64, room: &mut u64) -> u64 {
    let more = wanted.saturating_sub(held).min(*room);
    *room -= more;
    wanted.min(held + more)
}

/// How many iterations each member may start in all, out of the `available` ones.
fn blocks(available: u64, total: &Tally, members: &[&mut Lease], users: &[u64]) -> Vec<u64> {
    let started = |lease: &Lease| lease.record.progress.using.iterations;
    let unstarted = available.saturating_sub(members.iter().map(|m| started(m)).sum());
    let portions = divide(unstarted, users);
    let mut pool = available.saturating_sub(members.iter().map(|m| m.record.held.iterations).sum());
    let pace = total.requests() as f64 / total.user_time.as_secs_f64().max(1e-3);
    let per_user = (pace * BLOCK.as_secs_f64()).max(LEAST_BLOCK_PER_USER);

    let mut short = false;
    let mut limits = Vec::with_capacity(members.len());
    for ((member, &portion), &users) in members.iter().zip(&portions).zip(users) {
        let block = portion.min((per_user * users as f64) as u64);
        let mut limit = member.record.ordered.iterations;
        if limit.saturating_sub(started(member)) < block.div_ceil(2) {
            let wanted = started(member) + block;
            limit = take(wanted, member.record.held.iterations, &mut pool);
            short |= limit < wanted;
        }
        limits.push(limit);
    }
    // Call back what others have beyond their portion, or one slow agent would hold up the end.
    if short {
        for ((limit, member), portion) in limits.iter_mut().zip(members).zip(portions) {
            *limit = (*limit).min(started(member) + portion);
        }
    }
    limits
}

/// Whether a load has nothing more to start, `elapsed` into it.
pub(crate) fn is_complete(load: &Load, elapsed: Duration, leases: &[Lease]) -> bool {
    let spent = |lease: &Lease| match lease.is_live() {
        true => lease.record.progress.using.iterations,
        false => lease.record.held.iterations,
    };
    match load.extent {
        Extent::Duration(duration) => {
            // A worker's clock may be a little ahead, and it ends its part by that clock.
            let ended = leases.iter().filter(|lease| !lease.is_live());
            let latest = ended.map(|lease| lease.record.progress.at).max();
            elapsed.max(latest.unwrap_or_default()) >= duration.get()
        }
        Extent::Iterations(all) => leases.iter().map(spent).sum::<u64>() >= all.get(),
    }
}
