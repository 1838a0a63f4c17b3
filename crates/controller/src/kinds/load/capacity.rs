//! The search for the highest rate at which the thresholds hold: double it until they do not,
//! halve the gap until it is small, and try the best rate once more.

use testrig_plan::Rate;
use testrig_protocol::Verdict;
use testrig_protocol::view::CapacityTrial;

/// The search ends when a rate that failed is within this part of one that passed.
const PRECISION: f64 = 0.05;
const MOST_TRIALS: usize = 40;
/// If no rate passes, the search goes down to the first rate divided by this.
const DEEPEST: f64 = 100.0;
/// The search also stops when half of a trial would have fewer requests than this, which are too few to judge.
const FEWEST_REQUESTS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Try(f64),
    Confirmed(f64),
    /// No rate passed twice.
    Nothing,
}

/// The trial with the lowest rate that did not pass.
pub(crate) fn ceiling(trials: &[CapacityTrial]) -> Option<&CapacityTrial> {
    let failed = trials
        .iter()
        .filter(|trial| trial.verdict != Verdict::Passed);
    failed.min_by(|a, b| a.rate.total_cmp(&b.rate))
}

pub(crate) fn next(first: f64, trials: &[CapacityTrial]) -> Step {
    let high = ceiling(trials).map(|trial| trial.rate);
    let is_sparse = ceiling(trials).is_some_and(|trial| trial.requests < FEWEST_REQUESTS);
    let passed = || {
        trials
            .iter()
            .map(|trial| trial.rate)
            .filter(|&rate| high.is_none_or(|high| rate < high))
    };
    let rate = match (passed().reduce(f64::max), high) {
        (None, None) => first,
        (None, Some(high)) if high / 2.0 < (first / DEEPEST).max(Rate::LEAST) || is_sparse => {
            return Step::Nothing;
        }
        (None, Some(high)) => round(high / 2.0),
        (Some(low), None) if low * 2.0 <= Rate::MOST => low * 2.0,
        (Some(low), Some(high))
            if high - low > low * PRECISION && trials.len() + 2 < MOST_TRIALS =>
        {
            round(low.midpoint(high))
        }
        (Some(low), _) if passed().filter(|&rate| rate == low).count() > 1 => {
            return Step::Confirmed(low);
        }
        (Some(low), _) => low,
    };
    if trials.len() < MOST_TRIALS {
        Step::Try(rate)
    } else {
        Step::Nothing
    }
}

/// Rounds a rate to three digits.
fn round(rate: f64) -> f64 {
    format!("{rate:.2e}").parse().unwrap_or(rate)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn search(first: f64, mut holds: impl FnMut(f64) -> bool) -> Step {
        let mut trials = Vec::new();
        loop {
            let Step::Try(rate) = next(first, &trials) else {
                return next(first, &trials);
            };
            let verdict = if holds(rate) {
                Verdict::Passed
            } else {
                Verdict::Failed
            };
            let (requests, (reason, failed, dropped, latency_ms)) = (100, Default::default());
            trials.push(CapacityTrial {
                outcomes: None,
                rate,
                verdict,
                reason,
                requests,
                failed,
                dropped,
                latency_ms,
            });
        }
    }

    #[test]
    fn a_rate_that_passed_by_luck_is_not_the_answer() {
        let mut lucky = true;
        let found = search(100.0, |rate| {
            rate <= 150.0 || rate == 200.0 && std::mem::take(&mut lucky)
        });
        assert_eq!(found, Step::Confirmed(150.0));
        assert_eq!(search(100.0, |_| false), Step::Nothing);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_ends_just_below_the_true_capacity(capacity in 2.0..1e6, first in 1.0..100.0) {
            let found = search(first, |rate| rate <= capacity);
            prop_assert!(matches!(found, Step::Confirmed(rate) if rate <= capacity && rate * 1.05 >= capacity));
        }
    }
}
