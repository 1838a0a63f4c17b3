//! Dividing a whole number by weights.

use std::cmp::Reverse;

use testrig_plan::apportion;

/// Divides `total` so that the parts sum to it, and each is within one of its exact share.
///
/// What rounding down leaves goes to the largest remainders, and among equals to the earliest.
/// If every weight is zero, so is every part.
pub(crate) fn divide(total: u64, weights: &[u64]) -> Vec<u64> {
    let sum: u128 = weights.iter().map(|&weight| u128::from(weight)).sum();
    if sum == 0 {
        return vec![0; weights.len()];
    }
    let exact = |index: usize| u128::from(total) * u128::from(weights[index]);
    let mut parts: Vec<u64> = (0..weights.len())
        .map(|i| (exact(i) / sum) as u64)
        .collect();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|&index| Reverse(exact(index) % sum));
    let left = total - parts.iter().sum::<u64>();
    for &index in &order[..left as usize] {
        parts[index] += 1;
    }
    parts
}

/// Divides users so that no part is above its limit: what it cannot take goes to the others. If they
/// cannot either, the parts sum to less than `total`.
pub(crate) fn divide_within(mut total: u64, weights: &[u64], limits: &[u64]) -> Vec<u64> {
    let (mut weights, mut full) = (weights.to_vec(), vec![0; weights.len()]);
    loop {
        let parts = apportion(total, &weights);
        let over: Vec<usize> = (0..parts.len()).filter(|&i| parts[i] > limits[i]).collect();
        if over.is_empty() {
            return parts.into_iter().zip(full).map(|(a, b)| a + b).collect();
        }
        for index in over {
            (weights[index], full[index]) = (0, limits[index]);
            total -= limits[index];
        }
    }
}

/// Takes as much of `wanted` as is `held` already or fits in `room`.
pub(super) fn take(wanted: u64, held: u64, room: &mut u64) -> u64 {
    let more = wanted.saturating_sub(held).min(*room);
    *room -= more;
    wanted.min(held + more)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn limits_are_kept_and_all_that_fits_is_handed_out(
            total in 0..500_u64,
            agents in proptest::collection::vec((1..200_u64, 0..100_u64), 0..9),
        ) {
            let (weights, limits): (Vec<_>, Vec<_>) = agents.into_iter().unzip();
            let parts = divide_within(total, &weights, &limits);
            prop_assert_eq!(parts.iter().sum::<u64>(), total.min(limits.iter().sum()));
            prop_assert!(parts.iter().zip(&limits).all(|(part, limit)| part <= limit));
        }

        #[test]
        fn parts_sum_to_the_whole_and_are_within_one_of_exact(
            total in prop_oneof![0..50_u64, any::<u64>()],
            weights in proptest::collection::vec(prop_oneof![0..3_u64, 1..=1_000_000_u64], 1..40),
        ) {
            let sum = u128::from(weights.iter().sum::<u64>());
            prop_assume!(sum > 0);
            let parts = divide(total, &weights);
            prop_assert_eq!(parts.iter().sum::<u64>(), total);
            for (part, weight) in parts.into_iter().zip(weights) {
                let exact = u128::from(total) * u128::from(weight);
                prop_assert!((u128::from(part) * sum).abs_diff(exact) < sum);
            }
        }
    }
}
