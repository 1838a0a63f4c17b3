//! Latencies, kept so that those of many agents and seconds add up without loss.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::serialization::{Deserializer, Serializer, V2Serializer};
use serde::{Deserialize, Serialize};

/// Percentiles are right to 0.1%.
const SIGNIFICANT_DIGITS: u8 = 3;

/// An HDR histogram of microseconds, with the exact least, greatest and sum beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    counts: hdrhistogram::Histogram<u64>,
    min: u64,
    max: u64,
    sum: u64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            counts: hdrhistogram::Histogram::new(SIGNIFICANT_DIGITS).expect("3 digits are allowed"),
            min: 0,
            max: 0,
            sum: 0,
        }
    }
}

impl Histogram {
    #[inline]
    pub fn record(&mut self, latency: Duration) {
        let micros = latency.as_micros() as u64;
        self.widen(micros, micros, micros);
        let recorded = self.counts.record(micros);
        recorded.expect("the histogram grows to hold any value");
    }

    pub fn merge(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        self.widen(other.min, other.max, other.sum);
        let added = self.counts.add(&other.counts);
        added.expect("the histogram grows to hold any value");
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
        self.counts.is_empty()
    }

    /// In milliseconds. Percentiles 0 and 100 are the exact least and greatest.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        let micros = match percent {
            _ if self.is_empty() => return None,
            0.0 => self.min,
            _ => self.counts.value_at_percentile(percent),
        };
        Some(micros.max(self.min).min(self.max) as f64 / 1e3)
    }

    /// In milliseconds.
    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty()).then(|| (self.sum as f64 / self.len() as f64).round() / 1e3)
    }
}

fn encode<S: serde::Serializer>(
    counts: &hdrhistogram::Histogram<u64>,
    to: S,
) -> Result<S::Ok, S::Error> {
    let mut bytes = Vec::new();
    let written = V2Serializer::new().serialize(counts, &mut bytes);
    written.map_err(serde::ser::Error::custom)?;
    to.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn decode<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<hdrhistogram::Histogram<u64>, D::Error> {
    use serde::de::Error;
    let text = String::deserialize(from)?;
    let bytes = BASE64_STANDARD.decode(text).map_err(D::Error::custom)?;
    let read = Deserializer::new().deserialize(&mut &bytes[..]);
    let mut counts: hdrhistogram::Histogram<u64> = read.map_err(D::Error::custom)?;
    counts.auto(true);
    Ok(counts)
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
