//! Dividing users by weights.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// A part's claim on the next user.
#[derive(PartialEq, Eq)]
struct Claim {
    weight: u64,
    has: u64,
    index: usize,
}

impl Ord for Claim {
    fn cmp(&self, other: &Self) -> Ordering {
        let against = |a: &Self, b: &Self| u128::from(a.weight) * (2 * u128::from(b.has) + 1);
        let by_need = against(self, other).cmp(&against(other, self));
        by_need.then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Claim {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Divides `total` by Webster's method. No part shrinks as the total grows, so a ramp never ends
/// one user to start another. If every weight is zero, so is every part.
pub fn apportion(total: u64, weights: &[u64]) -> Vec<u64> {
    let sum: u128 = weights.iter().map(|&weight| u128::from(weight)).sum();
    let mut parts = vec![0; weights.len()];
    if sum == 0 {
        return parts;
    }
    // Rounding the shares of a smaller total gives a start from which the method only adds.
    let safe = u128::from(total.saturating_sub(weights.len() as u64));
    let claims = weights.iter().enumerate().map(|(index, &weight)| Claim {
        weight,
        has: ((2 * safe * u128::from(weight) + sum) / (2 * sum)) as u64,
        index,
    });
    let mut claims: BinaryHeap<_> = claims.collect();
    for _ in claims.iter().map(|claim| claim.has).sum()..total {
        claims.peek_mut().expect("some weight is not zero").has += 1;
    }
    claims
        .into_iter()
        .for_each(|claim| parts[claim.index] = claim.has);
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn weights_50_and_100_divide_1000_users_into_333_and_667() {
        assert_eq!(apportion(1000, &[50, 100]), [333, 667]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn one_more_user_goes_to_one_part_and_moves_no_other(
            total in prop_oneof![0..60_u64, 0..10_000_000_u64],
            weights in proptest::collection::vec(prop_oneof![0..4_u64, 1..=1_000_000_u64], 1..12),
        ) {
            prop_assume!(weights.iter().any(|&weight| weight > 0));
            let [before, after] = [total, total + 1].map(|total| apportion(total, &weights));
            prop_assert_eq!(before.iter().sum::<u64>(), total);
            prop_assert!(before.iter().zip(&after).all(|(before, after)| before <= after));
            prop_assert!(weights.iter().zip(&after).all(|(&weight, &part)| weight > 0 || part == 0));
        }
    }
}
