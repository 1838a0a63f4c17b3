//! The filled buckets of a histogram, and HdrHistogram's V2 encoding of them.

use std::hint::select_unpredictable;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

const COOKIE: [u8; 4] = [0x1c, 0x84, 0x93, 0x13];
const HEADER: usize = 40;
/// Filling its gaps makes a histogram at most this many times as large.
const MOST_PER_FILLED: usize = 16;

/// The significant digits that buckets keep of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
    Rough = 1,
    Coarse = 2,
    #[default]
    Fine = 3,
}

impl Precision {
    /// The first two runs of this many buckets have a width of 1, and each later run doubles it.
    #[inline]
    fn run(self) -> u32 {
        match self {
            Self::Rough => 16,
            Self::Coarse => 128,
            Self::Fine => 1024,
        }
    }

    #[inline]
    pub fn bucket_of(self, value: u64) -> u32 {
        let doublings = (value | u64::from(self.run())).ilog2() - self.run().ilog2();
        doublings * self.run() + (value >> doublings) as u32
    }

    /// The least and the greatest value in a bucket.
    pub fn values_of(self, bucket: u32) -> (u64, u64) {
        let doublings = (bucket >> self.run().ilog2()).saturating_sub(1);
        let least = u64::from(bucket - doublings * self.run()) << doublings;
        (least, least + ((1 << doublings) - 1))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Buckets {
    pub precision: Precision,
    /// The number and the count of each bucket that is not empty, in order. Only a sum whose gaps
    /// are filled has empty ones.
    pub filled: Vec<(u32, u64)>,
}

impl Buckets {
    /// The sum has the lesser precision of the two.
    pub fn add(&mut self, other: &Self) {
        if other.precision > self.precision {
            return self.add(&other.at(self.precision));
        } else if other.precision < self.precision {
            *self = self.at(other.precision);
        }
        if self.filled.is_empty() {
            return self.filled.clone_from(&other.filled);
        }
        // Each new bucket comes with the place before which it belongs.
        let (mut new, mut at, mut gaps) = (Vec::new(), 0, 0);
        for &(bucket, count) in &other.filled {
            // A sum has few gaps, so mostly there is no new one before this bucket.
            let latest = bucket as usize - gaps;
            if self.filled.get(latest).is_some_and(|own| own.0 == bucket) {
                at = latest;
            } else {
                let between = &self.filled[at..latest.min(self.filled.len())];
                at += between.partition_point(|own| own.0 < bucket);
                gaps = bucket as usize - at;
            }
            match self.filled.get_mut(at).filter(|own| own.0 == bucket) {
                Some(own) => own.1 = own.1.saturating_add(count),
                None => new.push((at, (bucket, count))),
            }
        }
        let mut end = self.filled.len();
        self.filled.resize(end + new.len(), (0, 0));
        for (before, &(at, filled)) in new.iter().enumerate().rev() {
            self.filled.copy_within(at..end, at + before + 1);
            (self.filled[at + before], end) = (filled, at);
        }
    }

    /// Adds the empty buckets between the filled ones, unless those are very few among them.
    pub fn fill_gaps(&mut self) {
        let (Some(&(first, _)), Some(&(last, _))) = (self.filled.first(), self.filled.last())
        else {
            return;
        };
        let length = self.filled.len();
        if (length + 1..=length * MOST_PER_FILLED).contains(&((last - first) as usize + 1)) {
            let mut all = Vec::from_iter((first..=last).map(|bucket| (bucket, 0)));
            for &(bucket, count) in &self.filled {
                all[(bucket - first) as usize].1 = count;
            }
            self.filled = all;
        }
    }

    /// The same samples with a lesser precision.
    pub fn at(&self, precision: Precision) -> Self {
        // Here and in the encoding, no branch depends on a bucket: no processor could foresee it.
        let (mut filled, mut length) = (vec![(0, 0); self.filled.len()], 0);
        let (mut last, mut sum) = (u32::MAX, 0_u64);
        for &(bucket, count) in &self.filled {
            let bucket = precision.bucket_of(self.precision.values_of(bucket).0);
            length += usize::from(bucket != last);
            sum = select_unpredictable(bucket == last, sum, 0).saturating_add(count);
            (filled[length - 1], last) = ((bucket, sum), bucket);
        }
        filled.truncate(length);
        filled.shrink_to_fit();
        Self { precision, filled }
    }

    /// After the header, each number is the count of the next bucket or, if it is negative, so many empty ones.
    pub fn encode(&self) -> Vec<u8> {
        let (mut bytes, mut next) = (Vec::with_capacity(HEADER + 3 * self.filled.len()), 0);
        bytes.resize(HEADER, 0);
        for &(bucket, count) in &self.filled {
            let start = bytes.len();
            put_number(-i64::from(bucket - next), &mut bytes);
            bytes.truncate(select_unpredictable(bucket > next, bytes.len(), start));
            put_number(count.try_into().unwrap_or(i64::MAX), &mut bytes);
            next = bucket + 1;
        }
        let greatest = self.precision.values_of(next.saturating_sub(1)).1.max(2);
        let sizes = [(bytes.len() - HEADER) as u32, 0, self.precision as u32].map(u32::to_be_bytes);
        let range = [1, greatest, 1_f64.to_bits()].map(u64::to_be_bytes);
        let header = [&COOKIE, sizes.as_flattened(), range.as_flattened()].concat();
        bytes[..HEADER].copy_from_slice(&header);
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (header, mut rest) = bytes.split_at_checked(HEADER)?;
        let length = u32::try_from(rest.len()).ok()?.to_be_bytes();
        let is_sound = header[..4] == COOKIE
            && header[4..8] == length
            && header[16..24] == 1_u64.to_be_bytes();
        let mut precisions = [Precision::Rough, Precision::Coarse, Precision::Fine].into_iter();
        let precision = precisions.find(|&one| is_sound && one as u8 == header[15])?;
        // The first byte of a count is even.
        let most = rest.iter().filter(|&byte| byte % 2 == 0).count();
        let (mut filled, mut length, mut bucket) = (vec![(0, 0); most + 1], 0, 0_u64);
        while let [first, others @ ..] = rest {
            let number = if *first < 0x80 {
                rest = others;
                unzigzag((*first).into())
            } else {
                let number;
                (number, rest) = long_number(rest)?;
                number
            };
            filled[length] = (bucket as u32, number as u64);
            length += usize::from(number > 0);
            bucket = bucket.saturating_add(number.min(-1).unsigned_abs());
        }
        filled.truncate(length);
        let end = u64::from(precision.bucket_of(u64::MAX)) + 1;
        (bucket <= end).then_some(Self { precision, filled })
    }
}

/// Zigzag, in seven bits to a byte. A ninth byte has eight.
#[inline(always)]
fn put_number(number: i64, bytes: &mut Vec<u8>) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    for _ in 0..8 {
        if zigzag < 0x80 {
            break;
        }
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
}

/// Returns the bytes after the number too.
fn long_number(mut bytes: &[u8]) -> Option<(i64, &[u8])> {
    let mut zigzag = 0;
    for shift in (0..=56).step_by(7) {
        let byte = *bytes.split_off_first()?;
        zigzag |= u64::from(if shift < 56 { byte & 0x7f } else { byte }) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some((unzigzag(zigzag), bytes))
}

#[inline]
fn unzigzag(zigzag: u64) -> i64 {
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

impl Serialize for Buckets {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(self.encode()))
    }
}

impl<'de> Deserialize<'de> for Buckets {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?).ok();
        let buckets = bytes.and_then(|bytes| Self::decode(&bytes));
        buckets.ok_or_else(|| serde::de::Error::custom("a histogram is damaged"))
    }
}

#[cfg(test)]
mod tests {
    use hdrhistogram::serialization::{Deserializer, Serializer, V2Serializer};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 128,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn hdrhistogram_has_the_same_buckets_and_the_same_encoding(
            digits in 2..=3_u8,
            counts in vec((any::<u64>(), 2..64_u32, any::<u64>(), 8..64_u32), 0..30),
        ) {
            let mut theirs = hdrhistogram::Histogram::<u64>::new(digits).unwrap();
            let mut ours = if digits == 2 { Buckets::default().at(Precision::Coarse) } else { Buckets::default() };
            for (value, less, count, fewer) in counts {
                let (value, count) = (value >> less, (count >> fewer) + 1);
                theirs.record_n(value, count).unwrap();
                let filled = vec![(Precision::Fine.bucket_of(value), count)];
                ours.add(&Buckets { precision: Precision::Fine, filled });
            }
            let mut bytes = Vec::new();
            V2Serializer::new().serialize(&theirs, &mut bytes).unwrap();
            prop_assert_eq!(&Buckets::decode(&bytes).unwrap(), &ours);
            let read = Deserializer::new().deserialize::<u64, _>(&mut &*ours.encode()).unwrap();
            prop_assert_eq!(read, theirs);
        }

        #[test]
        fn any_bytes_are_refused_or_can_be_added(body in vec(any::<u8>(), 0..12)) {
            let mut bytes = [Buckets::default().encode(), body.clone()].concat();
            bytes[7] = body.len() as u8;
            prop_assert!(Buckets::decode(&bytes[..bytes.len() - 1]).is_none());
            if let Some(read) = Buckets::decode(&bytes) {
                let mut sum = read.at(Precision::Coarse);
                sum.add(&read);
                prop_assert_eq!(sum.filled.len(), read.at(Precision::Coarse).filled.len());
            }
        }
    }
}
