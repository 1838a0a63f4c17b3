//! Numbers of any sign and size, kept so that those of many agents and seconds add up.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// A bucket is a float without this many of its lowest bits.
const DROPPED_BITS: u32 = 38;
/// A number that is not whole loses this many more, which leaves it right to 0.05%.
const ROUNDED_BITS: u32 = 4;
/// A recorder sorts its samples into buckets when it has this many.
const MOST_UNSORTED: usize = 1 << 16;

/// Counts by bucket, with the exact least, greatest and sum. Whole numbers up to 32,768 are exact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    /// The filled buckets, in order.
    counts: Vec<(i32, u64)>,
    min: f64,
    max: f64,
    sum: f64,
}

fn bucket_of(number: f64) -> i32 {
    let more = if number.fract() == 0.0 {
        0
    } else {
        ROUNDED_BITS
    };
    let rounded = (number.abs().to_bits() + (1 << (DROPPED_BITS + more - 1)))
        >> (DROPPED_BITS + more)
        << more;
    rounded as i32 * number.signum() as i32
}

fn number_of(bucket: i32) -> f64 {
    f64::from_bits(u64::from(bucket.unsigned_abs()) << DROPPED_BITS) * f64::from(bucket.signum())
}

fn summed(sorted: impl Iterator<Item = (i32, u64)>) -> Vec<(i32, u64)> {
    let join = |a: (i32, u64), b: (i32, u64)| match a.0 == b.0 {
        true => Ok((a.0, a.1.saturating_add(b.1))),
        false => Err((a, b)),
    };
    sorted.coalesce(join).collect()
}

/// JSON has no infinity.
pub(crate) fn finite(sum: f64) -> f64 {
    sum.clamp(f64::MIN, f64::MAX)
}

impl Distribution {
    pub fn merge(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
        } else if !other.is_empty() {
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
            self.sum = finite(self.sum + other.sum);
            self.counts = summed(self.counts.iter().merge(&other.counts).copied());
        }
    }

    /// Joins this many neighbouring buckets of numbers that are not whole into one.
    pub(crate) fn join_buckets(&mut self, count: i32) {
        let count = count << ROUNDED_BITS;
        let rounded = |bucket: i32| (bucket.abs() + count / 2) / count * count * bucket.signum();
        self.counts = summed(self.counts.iter().map(|one| (rounded(one.0), one.1)));
    }

    pub fn len(&self) -> u64 {
        (self.counts.iter()).fold(0, |sum, bucket| bucket.1.saturating_add(sum))
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// The number that each filled bucket stands for, with the bucket's count.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        let number = |bucket| number_of(bucket).max(self.min).min(self.max);
        self.counts.iter().map(move |one| (number(one.0), one.1))
    }

    /// A percentile lies on the straight line between the two samples around its rank.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        let last = self.len().checked_sub(1)?;
        let sample = |rank: u64| {
            let mut seen = 0_u64;
            let found = self.buckets().find(|&(_, count)| {
                seen = seen.saturating_add(count);
                seen > rank
            });
            match found {
                _ if rank == 0 => self.min,
                Some((number, _)) if rank < last => number,
                _ => self.max,
            }
        };
        let rank = percent / 100.0 * last as f64;
        let [below, above] = [rank.floor(), rank.ceil()].map(|rank| sample(rank as u64));
        Some(finite(below + finite(above - below) * rank.fract()))
    }

    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty()).then(|| self.sum / self.len() as f64)
    }
}

impl FromIterator<f64> for Distribution {
    fn from_iter<I: IntoIterator<Item = f64>>(numbers: I) -> Self {
        let mut recorder = DistributionRecorder::default();
        numbers.into_iter().for_each(|one| recorder.record(one));
        recorder.take()
    }
}

#[derive(Clone, Debug, Default)]
pub struct DistributionRecorder {
    unsorted: Vec<f64>,
    sorted: Distribution,
}

impl DistributionRecorder {
    /// The number must be finite.
    #[inline]
    pub fn record(&mut self, number: f64) {
        self.unsorted.push(number);
        if self.unsorted.len() == MOST_UNSORTED {
            self.sort();
        }
    }

    fn sort(&mut self) {
        self.unsorted.sort_unstable_by(f64::total_cmp);
        if let (Some(&min), Some(&max)) = (self.unsorted.first(), self.unsorted.last()) {
            let sum = (self.unsorted.iter()).fold(0.0, |sum, one| finite(sum + one));
            // A whole number may lie between a neighbour and that one's coarser bucket.
            let buckets = self.unsorted.drain(..).map(|one| (bucket_of(one), 1));
            let counts = summed(buckets.sorted());
            self.sorted.merge(&Distribution {
                counts,
                min,
                max,
                sum,
            });
        }
    }

    /// The samples since the last call.
    pub fn take(&mut self) -> Distribution {
        self.sort();
        std::mem::take(&mut self.sorted)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_percentile_of_few_samples_lies_between_them() {
        let few = Distribution::from_iter([5.0, 0.0, 2.5]);
        let found = [0.0, 50.0, 90.0, 95.0, 100.0].map(|percent| few.percentile(percent).unwrap());
        assert_eq!(found, [0.0, 2.5, 4.5, 4.75, 5.0]);
    }

    #[test]
    fn a_whole_number_of_milliseconds_is_exact() {
        let all = Distribution::from_iter([1.0, 3001.0, 3001.0, 9000.0]);
        assert_eq!(all.percentile(50.0), Some(3001.0));
    }

    #[test]
    fn the_largest_numbers_survive_the_wire() {
        let huge = Distribution::from_iter([f64::MAX, f64::MAX, f64::MAX, f64::MIN]);
        let read: Distribution = serde_json::from_value(serde_json::json!(huge)).unwrap();
        assert_eq!(read.percentile(50.0), Some(f64::MAX));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn merged_parts_give_the_percentiles_of_all_samples(
            parts in vec(vec(prop_oneof![-1e-4..1e-4, -5e3..5e3, 0.0..1e15_f64], 1..100), 1..5),
            percent in 0.0..=100.0,
        ) {
            let mut merged = Distribution::default();
            parts.iter().for_each(|part| merged.merge(&part.iter().copied().collect()));
            let mut all = parts.concat();
            all.sort_by(f64::total_cmp);
            let rank: f64 = percent / 100.0 * (all.len() - 1) as f64;
            let (below, above) = (all[rank.floor() as usize], all[rank.ceil() as usize]);
            let exact = below + (above - below) * rank.fract();
            let error = (merged.percentile(percent).unwrap() - exact).abs();
            prop_assert!(error <= below.abs().max(above.abs()) * 0.0005);
        }
    }
}
