//! Histograms that are many, and seldom read.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize, Serializer};

use super::{Buckets, Histogram};

/// A histogram in a tenth of the room. Its JSON is that of a [`Histogram`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Histogram")]
pub struct PackedHistogram {
    #[serde(serialize_with = "as_text")]
    counts: Box<[u8]>,
    min: u64,
    max: u64,
    sum: u64,
}

fn as_text<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&BASE64_STANDARD.encode(bytes))
}

impl PackedHistogram {
    pub fn unpack(&self) -> Histogram {
        Histogram {
            counts: Buckets::decode(&self.counts).expect("they were encoded here"),
            min: self.min,
            max: self.max,
            sum: self.sum,
        }
    }
}

impl From<Histogram> for PackedHistogram {
    fn from(histogram: Histogram) -> Self {
        Self {
            counts: histogram.counts.encode()[..].into(),
            min: histogram.min,
            max: histogram.max,
            sum: histogram.sum,
        }
    }
}

impl Default for PackedHistogram {
    fn default() -> Self {
        Histogram::default().into()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_packed_histogram_is_stored_as_any_other() {
        let plain = Histogram::from_iter((1..500).map(|n| Duration::from_micros(n * n)));
        let packed: PackedHistogram = serde_json::from_value(json!(plain)).unwrap();
        assert_eq!((json!(packed), packed.unpack()), (json!(plain), plain));
    }
}
