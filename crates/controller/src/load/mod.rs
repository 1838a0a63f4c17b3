//! The rules of a load run: dividing its users, its rate and its iterations among agents.
//!
//! Shares shrink before others grow. Nothing is handed out while some worker may still be using
//! it, so the rig never makes more load than was asked for.

mod blocks;
pub(crate) mod capacity;
mod mix;
pub(crate) mod stocks;

use std::time::Duration;

use testrig_plan::{Extent, Load, Shape};
use testrig_protocol::record::{Closing, LeaseState, LoadRecord};
use testrig_protocol::tally::Cause;
use testrig_protocol::units;
use testrig_protocol::worker::Share;

use self::blocks::{block_sizes, block_sizes_of_users, blocks};
use crate::lease::Lease;
use crate::rig::Rig;
use crate::shares::{divide, divide_within};

/// A ramp of users moves in steps of this many seconds.
const RAMP_STEP: f64 = 0.2;

/// The plan's, unless it has been changed.
pub(crate) fn shape<'a>(load: &'a Load, books: &'a LoadRecord) -> &'a Shape {
    books.shape.as_ref().unwrap_or(&load.shape)
}

/// How many users there are to be, or at a rate may be. A ramp is never below its line.
pub(crate) fn users_at(load: &Load, shape: &Shape, elapsed: Duration) -> u32 {
    let at = elapsed.as_secs_f64();
    let step = (at / RAMP_STEP).floor() * RAMP_STEP;
    let level = match at < shape.end() {
        true => shape.level(step).max(shape.level(step + RAMP_STEP)),
        false => shape.level(at),
    };
    load.arrivals
        .map_or((level - 1e-6).ceil() as u32, |arrivals| arrivals.most_users)
}

/// Moves every share towards its due, as far as is safe now. Returns the dues in words, or
/// why the run cannot go on.
pub(crate) fn rebalance(
    load: &Load,
    books: &mut LoadRecord,
    elapsed: Duration,
    leases: &mut [Lease],
    rig: &mut Rig,
) -> Result<String, Closing> {
    let (mut members, others): (Vec<_>, Vec<_>) = leases
        .iter_mut()
        .partition(|lease| lease.can_be_steered(rig));
    for member in &mut members {
        member.record.weight = rig.agents[&member.record.agent].weight();
    }
    members.sort_by(|a, b| a.record.agent.cmp(&b.record.agent));

    let asked = u64::from(users_at(load, shape(load, books), elapsed));
    let whole = load.arrivals.map_or(0, |_| u64::from(Share::WHOLE_RATE));
    let (dues, rates) = dues(load, (asked, whole), &members, &others)?;

    let (sizes, portions) = match load.arrivals {
        Some(_) => (
            block_sizes(shape(load, books).peak() / whole as f64, &rates, 0.0),
            &rates,
        ),
        None => {
            let pace = books.made.iterations as f64 / books.made.user_time.as_secs_f64().max(1e-3);
            (block_sizes_of_users(pace, &dues, &members), &dues)
        }
    };
    let iterations = match load.extent.iterations() {
        Some(all) => {
            let theirs: u64 = others.iter().map(|l| l.record.held.iterations).sum();
            blocks(all.saturating_sub(theirs), &members, portions, &sizes)
        }
        None => vec![0; members.len()],
    };

    let grow = |all: u64, part: fn(Share) -> u32, dues: &[u64]| {
        let held = |lease: &&mut Lease| u64::from(part(lease.record.held));
        let mut room = all.saturating_sub(members.iter().chain(&others).map(held).sum());
        Vec::from_iter(
            members
                .iter()
                .zip(dues)
                .map(|(one, &due)| take(due, held(one), &mut room) as u32),
        )
    };
    let (users, parts) = (
        grow(asked, |share| share.users, &dues),
        grow(whole, |share| share.rate, &rates),
    );
    let mixes = match load.arrivals {
        Some(_) => vec![Vec::new(); members.len()],
        None => mix::divide(load, asked, &members, &others, &users),
    };
    let grants = stocks::hand_out(load, &mut books.stocks, (&members, &others), &mixes, &sizes);
    let grants = grants.map_err(Closing::Exhausted)?;
    for (index, (mix, grants)) in mixes.into_iter().zip(grants).enumerate() {
        let share = Share {
            users: users[index],
            iterations: iterations[index],
            rate: parts[index],
        };
        members[index].order(share, mix, grants, rig);
    }

    let words = |due: u64| match load.arrivals {
        Some(_) => units::share(due, whole),
        None => units::count(due),
    };
    let named = members.iter().zip(portions);
    Ok(units::list(
        named.map(|(m, &due)| format!("{} {}", m.record.agent, words(due))),
        5,
    ))
}

/// Each member's due of the `asked` users, and of the `whole` rate.
fn dues(
    load: &Load,
    (asked, whole): (u64, u64),
    members: &[&mut Lease],
    others: &[&mut Lease],
) -> Result<(Vec<u64>, Vec<u64>), Closing> {
    // A worker that cannot be reached goes on with its share until its lease ends.
    let within_reach = |all: u64, part: fn(Share) -> u32| {
        let live = others.iter().filter(|lease| lease.is_live());
        all.saturating_sub(
            live.map(|lease| u64::from(part(lease.record.ordered)))
                .sum(),
        )
    };
    let each = |figure: fn(&Lease) -> u32| {
        Vec::from_iter(members.iter().map(|one| u64::from(figure(one))))
    };
    let mut weights = each(|m| m.record.weight.get());
    let limits = each(|m| m.record.progress.most_users);
    let needed = within_reach(asked, |share| share.users);
    let least = load.arrivals.map_or(needed, |_| needed.min(1));
    let most = limits.iter().sum();
    let is_preparing = |lease: &&mut Lease| lease.record.state == LeaseState::Preparing;
    if least > most && !members.is_empty() && !others.iter().any(is_preparing) {
        return Err(Closing::Overtaxed(no_room(members, least, most)));
    }
    let users = divide_within(needed, &weights, &limits);
    for (weight, _) in weights.iter_mut().zip(&users).filter(|(_, due)| **due == 0) {
        *weight = 0;
    }
    Ok((
        users,
        divide(within_reach(whole, |share| share.rate), &weights),
    ))
}

fn no_room(members: &[&mut Lease], needed: u64, most: u64) -> String {
    let names = units::list(members.iter().map(|m| m.record.agent.to_string()), 5);
    let (needed, most) = (units::count(needed), units::count(most));
    let scarce = members
        .iter()
        .find_map(|m| m.record.progress.scarce)
        .unwrap_or(Cause::NoDescriptors);
    let what = scarce.name().trim_start_matches("out of ");
    format!(
        "there are {what} for {most} users on {names}, not for {needed}; {}",
        scarce.advice()
    )
}

/// As much of `wanted` as is `held` already or fits in `room`.
fn take(wanted: u64, held: u64, room: &mut u64) -> u64 {
    let more = wanted.saturating_sub(held).min(*room);
    *room -= more;
    wanted.min(held + more)
}

/// Whether a load has nothing more to start, `elapsed` into it.
pub(crate) fn is_complete(load: &Load, elapsed: Duration, leases: &[Lease]) -> bool {
    let spent = |lease: &Lease| match lease.is_live() {
        true => lease.record.progress.using.iterations,
        false => lease.record.held.iterations,
    };
    match load.extent {
        _ if load.finds_capacity => false,
        Extent::Duration(duration) => {
            // A worker's clock may be a little ahead, and it ends its part by that clock.
            let ended = leases.iter().filter(|lease| !lease.is_live());
            let latest = ended.map(|lease| lease.record.progress.at).max();
            elapsed.max(latest.unwrap_or_default()) >= duration.get()
        }
        Extent::Iterations(all) => leases.iter().map(spent).sum::<u64>() >= all.get(),
    }
}
