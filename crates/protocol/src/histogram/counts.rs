//! The buckets of a histogram, in memory and in HdrHistogram's V2 encoding.
//!
//! One agent's second fills few of its thousands of buckets, and a hub adds each such histogram to
//! several others. So what is read is kept as a list of the filled ones, until it is added to.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::serialization::{Serializer, V2Serializer};
use serde::{Deserialize, Serialize};

type Buckets = hdrhistogram::Histogram<u64>;

/// Significant digits.
const FINE: u8 = 3;
const COARSE: u8 = 2;
const GROWS: &str = "the histogram grows to hold any value";

#[derive(Clone, Debug)]
pub(super) enum Counts {
    All(Buckets),
    Filled {
        digits: u8,
        /// The least value of each bucket, and its count.
        list: Vec<(u64, u64)>,
        total: u64,
    },
}

fn empty(digits: u8) -> Buckets {
    Buckets::new(digits).expect("up to 5 digits are allowed")
}

impl Default for Counts {
    fn default() -> Self {
        Self::Filled {
            digits: FINE,
            list: Vec::new(),
            total: 0,
        }
    }
}

impl PartialEq for Counts {
    fn eq(&self, other: &Self) -> bool {
        self.buckets() == other.buckets()
    }
}

impl Counts {
    #[inline]
    pub fn len(&self) -> u64 {
        match self {
            Self::All(buckets) => buckets.len(),
            Self::Filled { total, .. } => *total,
        }
    }

    fn digits(&self) -> u8 {
        match self {
            Self::All(buckets) => buckets.sigfig(),
            Self::Filled { digits, .. } => *digits,
        }
    }

    pub fn buckets(&self) -> Cow<'_, Buckets> {
        match self {
            Self::All(buckets) => Cow::Borrowed(buckets),
            Self::Filled { digits, .. } => Cow::Owned(self.spread(*digits)),
        }
    }

    #[inline]
    pub fn buckets_mut(&mut self) -> &mut Buckets {
        if let Self::Filled { digits, .. } = *self {
            *self = Self::All(self.spread(digits));
        }
        match self {
            Self::All(buckets) => buckets,
            Self::Filled { .. } => unreachable!("it has just been spread"),
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.add_to(self.buckets_mut());
    }

    pub fn coarsen(&mut self) {
        if self.digits() > COARSE {
            *self = Self::All(self.spread(COARSE));
        }
    }

    #[cold]
    fn spread(&self, digits: u8) -> Buckets {
        let mut buckets = empty(digits);
        self.add_to(&mut buckets);
        buckets
    }

    fn add_to(&self, sum: &mut Buckets) {
        match self {
            Self::All(buckets) => sum.add(buckets).expect(GROWS),
            // The greatest goes first, so that the sum grows once.
            Self::Filled { list, .. } => list
                .iter()
                .rev()
                .for_each(|&(value, count)| sum.record_n(value, count).expect(GROWS)),
        }
    }

    /// After a header of 40 bytes, each number is the count of the next bucket or, if it is
    /// negative, so many empty ones.
    fn decode(bytes: &[u8]) -> Option<Self> {
        const COOKIE: [u8; 4] = [0x1c, 0x84, 0x93, 0x13];
        let (header, mut rest) = bytes.split_at_checked(40)?;
        let length = u32::try_from(rest.len()).ok()?.to_be_bytes();
        // The least value that it tells from 0 comes after the digits.
        if header[..4] != COOKIE || header[4..8] != length || header[16..24] != 1_u64.to_be_bytes()
        {
            return None;
        }
        let digits = header[15];
        // The first two runs of this many buckets have a width of 1, and each later run doubles it.
        let run: u64 = match digits {
            FINE => 1024,
            COARSE => 128,
            _ => return None,
        };
        let (mut list, mut total, mut bucket) = (Vec::with_capacity(rest.len() / 2), 0_u64, 0_u64);
        while !rest.is_empty() {
            let number = take_number(&mut rest)?;
            let amount = number.unsigned_abs();
            if number > 0 {
                let doublings = (bucket >> run.ilog2()).saturating_sub(1);
                let width = 1_u64.checked_shl(doublings.try_into().ok()?)?;
                let value = (bucket - doublings * run).checked_mul(width)?;
                list.push((i64::try_from(value).map(|_| value).ok()?, amount));
                total = total.checked_add(amount)?;
            }
            bucket = bucket.checked_add(if number < 0 { amount } else { 1 })?;
        }
        Some(Self::Filled {
            digits,
            list,
            total,
        })
    }
}

/// Zigzag, in seven bits to a byte. A ninth byte has eight.
fn take_number(bytes: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0;
    for shift in (0..=56).step_by(7) {
        let byte = *bytes.split_off_first()?;
        zigzag |= u64::from(if shift < 56 { byte & 0x7f } else { byte }) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

impl Serialize for Counts {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        let written = V2Serializer::new().serialize(&self.buckets(), &mut bytes);
        written.map_err(serde::ser::Error::custom)?;
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?).ok();
        let counts = bytes.and_then(|bytes| Self::decode(&bytes));
        counts.ok_or_else(|| serde::de::Error::custom("a histogram is damaged"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encode(buckets: &Buckets) -> Vec<u8> {
        let mut bytes = Vec::new();
        V2Serializer::new().serialize(buckets, &mut bytes).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 128,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_the_library_writes_is_read_back(
            digits in COARSE..=FINE,
            counts in vec((any::<u64>(), 2..64_u32, any::<u64>(), 8..64_u32), 0..30),
        ) {
            let mut buckets = empty(digits);
            for (value, less, count, fewer) in counts {
                buckets.record_n(value >> less, (count >> fewer) + 1).unwrap();
            }
            let read = Counts::decode(&encode(&buckets)).unwrap();
            prop_assert_eq!(read.len(), buckets.len());
            prop_assert_eq!(encode(&read.buckets())[40..].to_vec(), &encode(&buckets)[40..]);
        }

        #[test]
        fn any_bytes_are_refused_or_can_be_added(body in vec(any::<u8>(), 0..12)) {
            let mut bytes = [&encode(&empty(FINE))[..40], &body].concat();
            bytes[7] = body.len() as u8;
            prop_assert!(Counts::decode(&bytes[..bytes.len() - 1]).is_none());
            if let Some(read) = Counts::decode(&bytes) {
                prop_assert_eq!(read.buckets().len(), read.len());
            }
        }

        #[test]
        fn coarse_percentiles_are_within_a_hundredth(values in vec(0..90_000_000_u64, 1..200), percent in 0..=100_u8) {
            let (mut fine, mut coarse) = (Counts::default(), Counts::default());
            values.iter().for_each(|&value| fine.buckets_mut().record(value).unwrap());
            coarse.coarsen();
            coarse.add(&fine);
            let [fine, coarse] = [fine, coarse].map(|one| one.buckets().value_at_percentile(percent.into()));
            prop_assert!(fine.abs_diff(coarse) <= fine / 100);
        }
    }
}
