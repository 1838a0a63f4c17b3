//! Latencies, kept so that those of many agents and seconds add up without loss.

mod buckets;
mod packed;

use std::mem::take;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::buckets::{Buckets, Precision};
pub use self::packed::PackedHistogram;

/// An HDR histogram of microseconds, with the exact least, greatest and sum beside it. Its
/// percentiles are right to 0.1%. It holds only its filled buckets, so it is small and quick to add.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    counts: Buckets,
    min: u64,
    max: u64,
    sum: u64,
}

impl Histogram {
    /// Each bucket has its milliseconds and its count.
    pub(crate) fn of_buckets(buckets: impl Iterator<Item = (f64, u64)>) -> Self {
        let mut recorder = HistogramRecorder::default();
        for (micros, count) in buckets.map(|(ms, count)| ((ms * 1e3) as u64, count - 1)) {
            recorder.record_micros(micros);
            recorder.counts[Precision::Fine.bucket_of(micros) as usize] += count as u32;
            recorder.sum = recorder.sum.saturating_add(micros.saturating_mul(count));
        }
        recorder.take()
    }

    pub fn merge(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        self.min = if self.is_empty() {
            other.min
        } else {
            self.min.min(other.min)
        };
        self.max = self.max.max(other.max);
        self.sum = self.sum.saturating_add(other.sum);
        self.counts.add(&other.counts);
    }

    /// Makes the percentiles right to only 1%, in an eighth of the room.
    pub fn coarsen(&mut self) {
        self.reduce_to(Precision::Coarse);
    }

    /// Makes the percentiles right to only 7%, in an eighth of the room again.
    pub fn roughen(&mut self) {
        self.reduce_to(Precision::Rough);
    }

    fn reduce_to(&mut self, precision: Precision) {
        if self.counts.precision > precision {
            self.counts = self.counts.at(precision);
        }
    }

    /// Makes adding to it quick. Until [`drop_gaps`](Self::drop_gaps), it must only be added to.
    pub(crate) fn fill_gaps(&mut self) {
        self.counts.fill_gaps();
    }

    pub(crate) fn drop_gaps(&mut self) {
        self.counts.filled.retain(|bucket| bucket.1 > 0);
    }

    pub fn len(&self) -> u64 {
        (self.counts.filled.iter()).fold(0, |sum, bucket| bucket.1.saturating_add(sum))
    }

    pub fn is_empty(&self) -> bool {
        self.counts.filled.is_empty()
    }

    /// The greatest latency in each filled bucket, in milliseconds, with the bucket's count.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        self.counts.filled.iter().map(|&(bucket, count)| {
            let micros = self.counts.precision.values_of(bucket).1;
            (micros.min(self.max) as f64 / 1e3, count)
        })
    }

    /// A percentile in milliseconds. Percentiles 0 and 100 are the exact least and greatest.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        self.percentiles([percent])[0]
    }

    /// Several percentiles in one pass. They must be in rising order.
    pub fn percentiles<const N: usize>(&self, percents: [f64; N]) -> [Option<f64>; N] {
        let (all, filled) = (self.len() as f64, &self.counts.filled);
        let (mut seen, mut next) = (0_u64, 0);
        percents.map(|percent| {
            let rank = ((percent / 100.0 * all).ceil() as u64).max(1);
            while seen < rank {
                (seen, next) = (seen.saturating_add(filled.get(next)?.1), next + 1);
            }
            let micros = self.counts.precision.values_of(filled[next - 1].0).1;
            Some(
                if percent == 0.0 {
                    self.min
                } else {
                    micros.min(self.max)
                } as f64
                    / 1e3,
            )
        })
    }

    /// The mean in milliseconds.
    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty()).then(|| (self.sum as f64 / self.len() as f64).round() / 1e3)
    }
}

impl FromIterator<Duration> for Histogram {
    fn from_iter<I: IntoIterator<Item = Duration>>(latencies: I) -> Self {
        let mut recorder = HistogramRecorder::default();
        latencies.into_iter().for_each(|one| recorder.record(one));
        recorder.take()
    }
}

/// Makes histograms on the hot path. It has a count for every bucket, so a sample needs no search.
#[derive(Clone, Debug)]
pub struct HistogramRecorder {
    counts: Vec<u32>,
    min: u64,
    max: u64,
    sum: u64,
}

impl Default for HistogramRecorder {
    fn default() -> Self {
        Self {
            counts: Vec::new(),
            min: u64::MAX,
            max: 0,
            sum: 0,
        }
    }
}

impl HistogramRecorder {
    pub fn record(&mut self, latency: Duration) {
        self.record_micros(latency.as_micros() as u64);
    }

    #[inline]
    pub fn record_micros(&mut self, micros: u64) {
        (self.min, self.max) = (self.min.min(micros), self.max.max(micros));
        self.sum = self.sum.saturating_add(micros);
        let bucket = Precision::Fine.bucket_of(micros) as usize;
        if bucket >= self.counts.len() {
            self.counts.resize(bucket + 1, 0);
        }
        self.counts[bucket] += 1;
    }

    /// The samples since the last call.
    pub fn take(&mut self) -> Histogram {
        if self.min > self.max {
            return Histogram::default();
        }
        let precision = Precision::Fine;
        let buckets = precision.bucket_of(self.min)..=precision.bucket_of(self.max);
        let counts = buckets.map(|bucket| (bucket, take(&mut self.counts[bucket as usize]).into()));
        let filled = counts.filter(|&(_, count)| count > 0).collect();
        Histogram {
            counts: Buckets { precision, filled },
            min: std::mem::replace(&mut self.min, u64::MAX),
            max: take(&mut self.max),
            sum: take(&mut self.sum),
        }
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
                let histogram = part.iter().copied().map(Duration::from_micros).collect();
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
            merged.coarsen();
            prop_assert!((merged.percentile(percent as f64).unwrap() - found).abs() <= found / 100.0);
            merged.roughen();
            prop_assert!((over_the_wire(&merged).percentile(percent as f64).unwrap() - found).abs() <= found * 0.07);
        }
    }
}
