//! Handing out the ids of users and the rows of data, each of them once.
//!
//! A number goes back to its stock only when the worker that had it says that it will not use it.
//! So those of a lost worker never do.

use std::ops::Range;

use testrig_plan::{Load, Per, Stock};
use testrig_protocol::grant::{Grant, Use, count};
use testrig_protocol::units;

use crate::lease::Lease;
use crate::shares::divide;

/// Stands in for no end.
const ENDLESS: u64 = 1 << 52;

type Free = Vec<Range<u64>>;

pub(crate) fn full(load: &Load) -> Vec<Free> {
    let whole = |stock: &Stock| Vec::from_iter(Some(0..stock.size.unwrap_or(ENDLESS)));
    load.stocks.iter().map(whole).collect()
}

/// Takes up to `most` numbers from the front of `ranges`.
fn take_front(ranges: &mut Free, mut most: u64) -> Free {
    let mut taken = Vec::new();
    for range in ranges.iter_mut() {
        let length = most.min(range.end - range.start);
        taken.extend((length > 0).then(|| range.start..range.start + length));
        (range.start, most) = (range.start + length, most - length);
    }
    ranges.retain(|range| !range.is_empty());
    taken
}

/// Books what a worker has `used`. If it has `confirmed` the limit, what is beyond goes back.
pub(crate) fn settle(grant: &mut Grant, used: u64, confirmed: bool, free: &mut Free) {
    let used = used.clamp(grant.used, grant.held());
    take_front(&mut grant.ranges, used - grant.used);
    (grant.used, grant.limit) = (used, grant.limit.max(used));
    if confirmed && grant.limit < grant.held() {
        let kept = take_front(&mut grant.ranges, grant.limit - used);
        free.extend(std::mem::replace(&mut grant.ranges, kept));
        free.sort_by_key(|range| range.start);
        free.dedup_by(|next, range| {
            let joins = range.end == next.start;
            range.end = if joins { next.end } else { range.end };
            joins
        });
    }
}

/// Raises a grant's limit by as much of `more` as there is.
fn raise(grant: &mut Grant, more: u64, free: &mut Free) {
    let lacking = (grant.limit + more).saturating_sub(grant.held());
    grant.ranges.extend(take_front(free, lacking));
    grant.limit = (grant.limit + more).min(grant.held());
}

/// Each member's grants for its new mix, and for a block of iterations of its size. It fails if a
/// user waits for a row that nobody has.
pub(super) fn hand_out(
    load: &Load,
    stocks: &mut [Free],
    (members, others): (&[&mut Lease], &[&mut Lease]),
    mixes: &[Vec<u32>],
    sizes: &[u64],
) -> Result<Vec<Vec<Grant>>, String> {
    let grant_of = |lease: &Lease, stock: usize| {
        lease
            .record
            .load
            .grants
            .get(stock)
            .cloned()
            .unwrap_or_default()
    };
    let ahead = |grant: &Grant| grant.limit - grant.used;
    let (mut all, mut stocks_after) = (vec![Vec::new(); members.len()], stocks.to_vec());
    for (number, (stock, free)) in load.stocks.iter().zip(&mut stocks_after).enumerate() {
        let mut grants: Vec<_> = members
            .iter()
            .map(|member| grant_of(member, number))
            .collect();
        let is_starving = |(member, grant): (&&mut Lease, &Grant)| {
            let state = member.record.progress.stocks.get(number);
            state.is_some_and(|&Use { used, waiting }| waiting && used == grant.limit)
        };
        let starving: Vec<bool> = members.iter().zip(&grants).map(is_starving).collect();
        let hungry = starving.iter().filter(|&&one| one).count() as u64;
        let abroad = others
            .iter()
            .filter(|lease| lease.is_live())
            .map(|lease| grant_of(lease, number));
        let out: u64 = grants
            .iter()
            .cloned()
            .chain(abroad)
            .map(|grant| count(&grant.ranges))
            .sum();
        if let Some(table) = stock.table.filter(|_| hungry > 0 && count(free) + out == 0) {
            let (name, rows) = (
                &load.tables[table].name,
                units::count(load.tables[table].rows),
            );
            return Err(format!(
                "the {rows} unique rows of {name} ran out; add rows, or take them with order = \"cycle\""
            ));
        }
        let users_of =
            |mix: &[u32], scenario: usize| u64::from(mix.get(scenario).copied().unwrap_or(0));
        let is_exact =
            load.arrivals.is_none() && stock.takers.iter().all(|taker| taker.1 == Per::User);
        let takes = |mix: &[u32]| {
            mix.is_empty() || stock.takers.iter().any(|taker| users_of(mix, taker.0) > 0)
        };
        let weights: Vec<u64> = sizes
            .iter()
            .zip(mixes)
            .map(|(&size, mix)| size * u64::from(takes(mix)))
            .collect();
        let (left, portions) = (
            count(free),
            divide(
                count(free) + grants.iter().map(ahead).sum::<u64>(),
                &weights,
            ),
        );
        for (index, grant) in grants.iter_mut().enumerate() {
            let block = portions[index].min(sizes[index]);
            let more = match starving[index] {
                true => left.div_ceil(hungry).min(sizes[index].max(1)),
                false if hungry > 0 && stock.size.is_some() => {
                    // Call back half of what it has in hand, if that is the only way to feed another.
                    grant.limit -= if left == 0 && !members[index].owes_confirmation() {
                        ahead(grant).div_ceil(2)
                    } else {
                        0
                    };
                    0
                }
                false if is_exact => {
                    let (old, new) = (&members[index].record.load.mix, &mixes[index]);
                    let growth = |&(scenario, _): &(usize, Per)| {
                        users_of(new, scenario).saturating_sub(users_of(old, scenario))
                    };
                    stock.takers.iter().map(growth).sum()
                }
                false if ahead(grant) <= block / 2 => block - ahead(grant),
                false => 0,
            };
            raise(grant, more, free);
        }
        all.iter_mut()
            .zip(grants)
            .for_each(|(own, grant)| own.push(grant));
    }
    stocks.clone_from_slice(&stocks_after);
    Ok(all)
}
