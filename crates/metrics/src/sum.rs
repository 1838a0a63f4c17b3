//! Adding up the sets of very many agents.

use crate::{Histogram, Metrics};

/// Parts are added so many at a time, while the sum is in the processor's cache.
const AT_ONCE: usize = 16;

/// A sum to which a part is added more quickly than to a [`Metrics`], as its trends have few gaps.
#[derive(Debug, Default)]
pub struct MetricsSum {
    sum: Metrics,
    parts: u32,
    waiting: Vec<Metrics>,
}

impl MetricsSum {
    pub fn add(&mut self, part: Metrics) {
        self.waiting.push(part);
        if self.waiting.len() == AT_ONCE {
            self.add_waiting();
        }
    }

    fn add_waiting(&mut self) {
        for part in self.waiting.drain(..) {
            if self.parts.is_power_of_two() {
                self.sum.trends_mut().for_each(Histogram::fill_gaps);
            }
            self.sum.absorb(part);
            self.parts += 1;
        }
    }

    pub fn finish(mut self) -> Metrics {
        self.add_waiting();
        self.sum.trends_mut().for_each(Histogram::drop_gaps);
        self.sum
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Tags, Value, names};

    fn latencies(micros: &[u64]) -> Metrics {
        let times = micros.iter().copied().map(Duration::from_micros);
        let mut set = Metrics::default();
        set.add(
            names::LATENCY,
            &Tags::default(),
            Value::Trend(times.collect()),
        );
        set
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_sum_is_what_one_recorder_makes_of_all_samples(
            parts in vec(vec(prop_oneof![200 => 2_000..2_200_u64, 1 => 0..9_000_u64], 0..40), 1..20),
        ) {
            let mut sum = MetricsSum::default();
            parts.iter().for_each(|part| sum.add(latencies(part)));
            prop_assert_eq!(sum.finish(), latencies(&parts.concat()));
        }
    }
}
