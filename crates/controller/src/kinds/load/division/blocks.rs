//! A load's iterations, granted in blocks ahead of need.

use std::time::Duration;

use super::holdings::{held, ordered};
use super::weights::{divide, take};
use crate::lease::Lease;

/// A worker is given iterations for about this long. It is what a lost worker takes with it.
const BLOCK: Duration = Duration::from_secs(2);
const LEAST_BLOCK_PER_USER: f64 = 4.0;

/// How many iterations each member is to have in hand, if each of its `units` makes `pace` a second.
pub(super) fn block_sizes(pace: f64, units: &[u64], least_per_unit: f64) -> Vec<u64> {
    let per_unit = (pace * BLOCK.as_secs_f64()).max(least_per_unit);
    let size =
        |&units: &u64| (per_unit * units as f64).max(LEAST_BLOCK_PER_USER * units.min(1) as f64);
    units.iter().map(|units| size(units) as u64).collect()
}

/// The sizes of blocks for members with so many `users`, who have made `pace` each over the whole run.
///
/// That average is slow to follow a target that has become quicker, and until it did the hub's
/// answers would set the pace. So what a member has made lately counts too.
pub(super) fn block_sizes_of_users(
    pace: f64,
    users: &[u64],
    recent: impl Iterator<Item = u64>,
) -> Vec<u64> {
    let sizes = block_sizes(pace, users, LEAST_BLOCK_PER_USER)
        .into_iter()
        .zip(recent);
    let size = |(usual, recent): (u64, u64)| match usual {
        0 => 0,
        _ => usual.max(recent * BLOCK.as_secs()),
    };
    sizes.map(size).collect()
}

/// How many iterations each member may start in all, out of the `available` ones.
pub(super) fn blocks(
    available: u64,
    (members, schedule): (&[&mut Lease], usize),
    weights: &[u64],
    sizes: &[u64],
) -> Vec<u64> {
    let started = |lease: &Lease| lease.record.progress.using.of(schedule).iterations;
    let unstarted = available.saturating_sub(members.iter().map(|m| started(m)).sum());
    let portions = divide(unstarted, weights);
    let mut pool =
        available.saturating_sub(members.iter().map(|m| held(m, schedule).iterations).sum());

    let mut short = false;
    let mut limits = Vec::with_capacity(members.len());
    for ((member, &portion), &size) in members.iter().zip(&portions).zip(sizes) {
        let block = portion.min(size);
        let mut limit = ordered(member, schedule).iterations;
        if limit.saturating_sub(started(member)) < block.div_ceil(2) {
            let wanted = started(member) + block;
            limit = take(wanted, held(member, schedule).iterations, &mut pool);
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
