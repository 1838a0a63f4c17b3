//! Handing out the ids of users and the rows of data, each of them once.
//!
//! A number goes back to its quota only when the worker that had it says that it will not use it.
//! So those of a lost worker never do.

use std::ops::Range;

use testrig_plan::{Load, Per, Quota};
use testrig_protocol::grant::{Grant, GrantUsage, count};
use testrig_protocol::units;
use testrig_protocol::worker::Share;

use super::weights::divide;
use crate::lease::Lease;

/// The size of a quota that has no end.
const ENDLESS: u64 = 1 << 52;

type Free = Vec<Range<u64>>;

pub(crate) fn full_quotas(load: &Load) -> Vec<Free> {
    let whole = |quota: &Quota| Vec::from_iter(Some(0..quota.size.unwrap_or(ENDLESS)));
    load.quotas.iter().map(whole).collect()
}

/// Takes up to `most` numbers from the front of `ranges`.
fn take_front(ranges: &mut Free, mut most: u64) -> Free {
    let (mut taken, mut emptied) = (Vec::new(), 0);
    for range in ranges.iter_mut() {
        let length = most.min(range.end - range.start);
        taken.extend((length > 0).then(|| range.start..range.start + length));
        (range.start, most) = (range.start + length, most - length);
        if !range.is_empty() {
            break;
        }
        emptied += 1;
    }
    ranges.drain(..emptied);
    taken
}

/// Records what a worker has `used`. If it has `confirmed` the limit, what is beyond goes back.
/// Returns whether any has.
pub(crate) fn settle(grant: &mut Grant, used: u64, confirmed: bool, free: &mut Free) -> bool {
    let used = used.clamp(grant.used, grant.held());
    take_front(&mut grant.ranges, used - grant.used);
    (grant.used, grant.limit) = (used, grant.limit.max(used));
    let returns_some = confirmed && grant.limit < grant.held();
    if returns_some {
        let kept = take_front(&mut grant.ranges, grant.limit - used);
        for range in std::mem::replace(&mut grant.ranges, kept) {
            put_back(range, free);
        }
    }
    returns_some
}

/// Keeps the free ranges in order, and joins those that meet.
fn put_back(mut range: Range<u64>, free: &mut Free) {
    let first = free.partition_point(|one| one.end < range.start);
    let end = free.partition_point(|one| one.start <= range.end);
    for neighbour in &free[first..end] {
        range = range.start.min(neighbour.start)..range.end.max(neighbour.end);
    }
    free.splice(first..end, [range]);
}

/// Raises a grant's limit by as much of `more` as there is.
pub(crate) fn raise(grant: &mut Grant, more: u64, free: &mut Free) {
    let lacking = (grant.limit + more).saturating_sub(grant.held());
    grant.ranges.extend(take_front(free, lacking));
    grant.limit = (grant.limit + more).min(grant.held());
}

/// Each member's grants for its new mix, and for a block of iterations of its size. It fails if a
/// user waits for a row that nobody has.
pub(super) fn hand_out(
    load: &Load,
    quotas: &mut [Free],
    (members, others): (&[&mut Lease], &[&mut Lease]),
    (shares, mixes): (&[Vec<Share>], &[Vec<u32>]),
    sizes: &[u64],
) -> Result<Vec<Vec<Grant>>, String> {
    let (mut all, mut quotas_after) = (vec![Vec::new(); members.len()], quotas.to_vec());
    for (number, (quota, free)) in load.quotas.iter().zip(&mut quotas_after).enumerate() {
        let claims = members.iter().zip(mixes).zip(sizes);
        let claims = claims.map(|((lease, mix), &size)| Claim::new(lease, number, mix, size));
        let mut claims: Vec<_> = claims.collect();
        let live = members.iter().chain(others).filter(|lease| lease.is_live());
        let out = live.filter_map(|lease| lease.record.load.grants.get(number));
        if let Some(table) = quota.table.map(|table| &load.tables[table])
            && claims.iter().any(|claim| claim.is_starving)
            && count(free) + out.map(|grant| count(&grant.ranges)).sum::<u64>() == 0
        {
            let (name, rows) = (&table.name, units::count(table.rows));
            return Err(format!(
                "the {rows} unique rows of {name} ran out; add rows, or take them with order = \"cycle\""
            ));
        }
        match load.script {
            Some(_) if number == 0 => meet_with_few_ids(&mut claims, load, shares, free),
            _ => meet(&mut claims, load, quota, free),
        }
        all.iter_mut()
            .zip(claims)
            .for_each(|(own, claim)| own.push(claim.grant));
    }
    quotas.clone_from_slice(&quotas_after);
    Ok(all)
}

/// What one member has of one quota, and what it is about to do.
struct Claim<'a> {
    lease: &'a Lease,
    grant: Grant,
    mix: &'a [u32],
    /// The size of a block of the member's iterations.
    size: u64,
    /// A user waits, and the grant is used up.
    is_starving: bool,
}

impl<'a> Claim<'a> {
    fn new(lease: &'a Lease, quota: usize, mix: &'a [u32], size: u64) -> Self {
        let grant = lease
            .record
            .load
            .grants
            .get(quota)
            .cloned()
            .unwrap_or_default();
        let state = lease.record.progress.quotas.get(quota);
        let is_starving =
            state.is_some_and(|&GrantUsage { used, waiting }| waiting && used == grant.limit);
        Self {
            lease,
            grant,
            mix,
            size,
            is_starving,
        }
    }

    fn in_hand(&self) -> u64 {
        self.grant.limit - self.grant.used
    }

    fn weight(&self, load: &Load, quota: &Quota) -> u64 {
        let mut scenarios = quota.takers.iter().map(|taker| taker.0);
        let takes = scenarios.any(|one| has_rate(load, one) || users_of(self.mix, one) > 0);
        self.size * u64::from(takes)
    }

    /// How many more of the member's users are to take from the quota.
    fn growth(&self, quota: &Quota) -> u64 {
        let old = &self.lease.record.load.mix;
        let growth = |&(scenario, _): &(usize, Per)| {
            users_of(self.mix, scenario).saturating_sub(users_of(old, scenario))
        };
        quota.takers.iter().map(growth).sum()
    }
}

fn has_rate(load: &Load, scenario: usize) -> bool {
    load.schedules[load.scenarios[scenario].schedule]
        .arrivals
        .is_some()
}

fn users_of(mix: &[u32], scenario: usize) -> u64 {
    mix.get(scenario).copied().unwrap_or(0).into()
}

/// Scripts use the ids of users as indexes, so those must leave few gaps. A worker keeps a user
/// that has ended for the next scenario, and needs only as many ids as it has users at one time.
fn meet_with_few_ids(claims: &mut [Claim], load: &Load, shares: &[Vec<Share>], free: &mut Free) {
    for (claim, shares) in claims.iter_mut().zip(shares) {
        let users = load.most_at_once(&Vec::from_iter(shares.iter().map(|one| one.users)));
        let lacking = users.saturating_sub(claim.grant.limit);
        let for_waiting = u64::from(claim.is_starving) * (1 + claim.grant.limit / 16);
        raise(&mut claim.grant, lacking.max(for_waiting), free);
    }
}

/// Meets the claims of starving members first. The others are topped up, within their portions of what is left.
fn meet(claims: &mut [Claim], load: &Load, quota: &Quota, free: &mut Free) {
    let starving = claims.iter().filter(|claim| claim.is_starving).count() as u64;
    let is_exact =
        (quota.takers.iter()).all(|&(one, per)| per == Per::User && !has_rate(load, one));
    let (left, weights) = (
        count(free),
        Vec::from_iter(claims.iter().map(|claim| claim.weight(load, quota))),
    );
    let portions = divide(
        left + claims.iter().map(Claim::in_hand).sum::<u64>(),
        &weights,
    );
    for (claim, portion) in claims.iter_mut().zip(portions) {
        let block = portion.min(claim.size);
        let more = match claim.is_starving {
            true => left.div_ceil(starving).min(claim.size.max(1)),
            false if starving > 0 && quota.size.is_some() => {
                // Call back half of what it has in hand, if that is the only way to feed another.
                if left == 0 && !claim.lease.owes_confirmation() {
                    claim.grant.limit -= claim.in_hand().div_ceil(2);
                }
                0
            }
            false if is_exact => claim.growth(quota),
            false if claim.in_hand() <= block / 2 => block - claim.in_hand(),
            false => 0,
        };
        raise(&mut claim.grant, more, free);
    }
}
