//! The filled buckets of a histogram, and HdrHistogram's V2 encoding of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

const COOKIE: [u8; 4] = [0x1c, 0x84, 0x93, 0x13];
const HEADER: usize = 40;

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
        let doublings = (bucket / self.run()).saturating_sub(1);
        let least = u64::from(bucket - doublings * self.run()) << doublings;
        (least, least + ((1 << doublings) - 1))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Buckets {
    pub precision: Precision,
    /// The number and the count of each bucket that is not empty, in order.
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
        // Each new bucket comes with the place before which it belongs.
        let (mut new, mut at) = (Vec::new(), 0);
        for &(bucket, count) in &other.filled {
            at += place_of(bucket, &self.filled[at..]);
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

    /// The same samples with a lesser precision.
    pub fn at(&self, precision: Precision) -> Self {
        let mut filled = Vec::<(u32, u64)>::new();
        for &(bucket, count) in &self.filled {
            let bucket = precision.bucket_of(self.precision.values_of(bucket).0);
            match filled.last_mut().filter(|last| last.0 == bucket) {
                Some(last) => last.1 = last.1.saturating_add(count),
                None => filled.push((bucket, count)),
            }
        }
        Self { precision, filled }
    }

    /// After the header, each number is the count of the next bucket or, if it is negative, so many empty ones.
    fn encode(&self) -> Vec<u8> {
        let (mut bytes, mut next) = (vec![0; HEADER], 0);
        for &(bucket, count) in &self.filled {
            if bucket > next {
                put_number(-i64::from(bucket - next), &mut bytes);
            }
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

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (header, mut rest) = bytes.split_at_checked(HEADER)?;
        let length = u32::try_from(rest.len()).ok()?.to_be_bytes();
        let is_sound = header[..4] == COOKIE
            && header[4..8] == length
            && header[16..24] == 1_u64.to_be_bytes();
        let mut precisions = [Precision::Rough, Precision::Coarse, Precision::Fine].into_iter();
        let precision = precisions.find(|&one| is_sound && one as u8 == header[15])?;
        let (mut filled, mut bucket) = (Vec::with_capacity(rest.len() / 2), 0_u32);
        while !rest.is_empty() {
            let number = take_number(&mut rest)?;
            filled.extend((number > 0).then_some((bucket, number.unsigned_abs())));
            bucket = bucket.checked_add(number.min(-1).unsigned_abs().try_into().ok()?)?;
        }
        (bucket <= precision.bucket_of(u64::MAX) + 1).then_some(Self { precision, filled })
    }
}

/// The number of buckets before this one. A sum has few gaps, so it is mostly the distance from the first.
#[inline]
fn place_of(bucket: u32, filled: &[(u32, u64)]) -> usize {
    let distance = filled
        .first()
        .map_or(0, |first| bucket.saturating_sub(first.0)) as usize;
    match filled.get(distance) {
        Some(own) if own.0 == bucket => distance,
        _ => filled[..distance.min(filled.len())].partition_point(|own| own.0 < bucket),
    }
}

/// Zigzag, in seven bits to a byte. A ninth byte has eight.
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
