//! How many of each agent's users follow each scenario.

use testrig_plan::apportion;

use super::weights;
use crate::lease::Lease;

/// Adds the `users` that each member has of one schedule to its mix. The schedule's scenarios are
/// those with a weight. Their totals are divided for the whole rig, so no rounding on an agent bends them.
pub(super) fn divide(
    weights: &[u64],
    asked: u64,
    (members, others): (&[&mut Lease], &[&mut Lease]),
    users: &[u32],
    mixes: &mut [Vec<u32>],
) {
    let own = Vec::from_iter((0..weights.len()).filter(|&scenario| weights[scenario] > 0));
    let present = |lease: &Lease| {
        let mix = &lease.record.load.mix;
        Vec::from_iter(
            own.iter()
                .map(|&one| u64::from(mix.get(one).copied().unwrap_or(0))),
        )
    };
    let mut totals = apportion(asked, &Vec::from_iter(own.iter().map(|&one| weights[one])));
    for lease in others.iter().filter(|lease| lease.is_staying()) {
        let pairs = totals.iter_mut().zip(present(lease));
        pairs.for_each(|(total, theirs)| *total = total.saturating_sub(theirs));
    }
    let adjusted = adjust(
        members.iter().map(|one| present(one)).collect(),
        users,
        &totals,
    );
    for (mix, users) in mixes.iter_mut().zip(adjusted) {
        own.iter()
            .zip(users)
            .for_each(|(&scenario, users)| mix[scenario] = users as u32);
    }
}

/// Makes each row sum to its `users` and no column to more than its total, and ends as few users
/// as it can: each new one takes a new row of data, and logs in again.
fn adjust(mut mixes: Vec<Vec<u64>>, users: &[u32], totals: &[u64]) -> Vec<Vec<u64>> {
    let mut sums: Vec<u64> = (0..totals.len())
        .map(|n| mixes.iter().map(|mix| mix[n]).sum())
        .collect();
    // First go those that are too many in both ways.
    let cuts: [fn(u64, u64) -> u64; 2] = [u64::min, u64::max];
    for cut in cuts {
        for (mix, &due) in mixes.iter_mut().zip(users) {
            let mut spare = mix.iter().sum::<u64>().saturating_sub(due.into());
            for ((count, sum), &total) in mix.iter_mut().zip(&mut sums).zip(totals) {
                let ended = cut(spare, sum.saturating_sub(total)).min(*count);
                (*count, *sum, spare) = (*count - ended, *sum - ended, spare.saturating_sub(ended));
            }
        }
    }
    for (mix, &due) in mixes.iter_mut().zip(users) {
        let room: Vec<u64> = totals
            .iter()
            .zip(&sums)
            .map(|(total, sum)| total - sum)
            .collect();
        let lacking = (u64::from(due) - mix.iter().sum::<u64>()).min(room.iter().sum());
        for ((count, sum), more) in mix
            .iter_mut()
            .zip(&mut sums)
            .zip(weights::divide(lacking, &room))
        {
            (*count, *sum) = (*count + more, *sum + more);
        }
    }
    mixes
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn both_divisions_stay_exact_and_growth_ends_no_user(
            agents in vec(1..200_u64, 1..7),
            scenarios in vec(1..10_u64, 1..5),
            levels in vec(0..80_u64, 1..12),
        ) {
            let (mut mixes, mut before) = (vec![vec![0; scenarios.len()]; agents.len()], 0);
            for level in levels {
                let users: Vec<_> = apportion(level, &agents).into_iter().map(|n| n as u32).collect();
                let totals = apportion(level, &scenarios);
                let next = adjust(mixes.clone(), &users, &totals);
                prop_assert!(next.iter().map(|mix| mix.iter().sum::<u64>() as u32).eq(users));
                prop_assert!((0..totals.len()).map(|n| next.iter().map(|mix| mix[n]).sum::<u64>()).eq(totals));
                let kept = next.concat().iter().zip(mixes.concat()).all(|(&new, old)| new >= old);
                prop_assert!(kept || level < before);
                (mixes, before) = (next, level);
            }
        }
    }
}
