//! Latencies, kept so that those of many agents and seconds add up without loss.

mod counts;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::counts::Counts;

/// An HDR histogram of microseconds, with the exact least, greatest and sum beside it. Its
/// percentiles are right to 0.1%.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    counts: Counts,
    min: u64,
    max: u64,
    sum: u64,
}

impl Histogram {
    #[inline]
    pub fn record(&mut self, latency: Duration) {
        let micros = latency.as_micros() as u64;
        self.widen(micros, micros, micros);
        let recorded = self.counts.buckets_mut().record(micros);
        recorded.expect("the histogram grows to hold any value");
    }

    pub fn merge(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        self.widen(other.min, other.max, other.sum);
        self.counts.add(&other.counts);
    }

    /// From now on its percentiles are right to 1%, and it takes an eighth of the room.
    pub fn coarsen(&mut self) {
        self.counts.coarsen();
    }

    #[inline]
    fn widen(&mut self, min: u64, max: u64, sum: u64) {
        self.min = if self.is_empty() {
            min
        } else {
            self.min.min(min)
        };
        self.max = self.max.max(max);
        self.sum = self.sum.saturating_add(sum);
    }

    pub fn len(&self) -> u64 {
        self.counts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// In milliseconds. Percentiles 0 and 100 are the exact least and greatest.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        self.percentiles([percent])[0]
    }

    pub fn percentiles<const N: usize>(&self, percents: [f64; N]) -> [Option<f64>; N] {
        if self.is_empty() {
            return [None; N];
        }
        let buckets = self.counts.buckets();
        percents.map(|percent| {
            let micros = match percent {
                0.0 => self.min,
                100.0 => self.max,
                _ => buckets.value_at_percentile(percent),
            };
            Some(micros.max(self.min).min(self.max) as f64 / 1e3)
        })
    }

    /// In milliseconds.
    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty()).then(|| (self.sum as f64 / self.len() as f64).round() / 1e3)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn merged_parts_give_the_percentiles_of_all_samples(
            parts in vec(vec(prop_oneof![0..5_000_u64, 0..90_000_000_u64], 0..200), 1..5),
            percent in 0..=100_usize,
        ) {
            let over_the_wire = |histogram: &Histogram| -> Histogram {
                serde_json::from_str(&serde_json::to_string(histogram).unwrap()).unwrap()
            };
            let mut merged = Histogram::default();
            for part in &parts {
                let mut histogram = Histogram::default();
                part.iter().for_each(|&micros| histogram.record(Duration::from_micros(micros)));
                merged.merge(&over_the_wire(&histogram));
                merged = over_the_wire(&merged);
            }
            let mut all = parts.concat();
            all.sort();
            prop_assume!(!all.is_empty());
            let ms = |index: usize| all[index.min(all.len() - 1)] as f64 / 1e3;
            // Where the rank is whole, floating point may pick the next sample.
            let rank = (percent * all.len()).div_ceil(100).max(1);
            let highest = if percent * all.len() % 100 == 0 { ms(rank) } else { ms(rank - 1) };
            let found = merged.percentile(percent as f64).unwrap();
            prop_assert!((ms(rank - 1)..=highest * 1.001).contains(&found), "{found}");
            prop_assert_eq!(merged.len(), all.len() as u64);
            prop_assert_eq!(merged.percentile(0.0), Some(ms(0)));
            prop_assert_eq!(merged.percentile(100.0), Some(ms(all.len())));
        }
    }
}
