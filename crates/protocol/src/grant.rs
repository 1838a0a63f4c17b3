//! Numbers that a lease has been given from a quota: ids of users, or rows of data.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The numbers have places, counted from the start of the lease, and are used in that order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The place of the first number in `ranges`. Those before it are known to be used.
    pub used: u64,
    pub ranges: Vec<Range<u64>>,
    /// How many may be used in all. Any beyond are being called back.
    pub limit: u64,
}

/// Where a worker stands with a grant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantUsage {
    pub used: u64,
    /// A user is waiting for a number.
    pub waiting: bool,
}

impl Grant {
    /// How many numbers the worker may have used, or may yet.
    pub fn held(&self) -> u64 {
        self.used + count(&self.ranges)
    }

    pub fn number_at(&self, place: u64) -> Option<u64> {
        let mut rest = place
            .checked_sub(self.used)
            .filter(|_| place < self.limit)?;
        self.ranges.iter().find_map(|range| {
            let found = (rest < range.end - range.start).then(|| range.start + rest);
            rest = rest.saturating_sub(range.end - range.start);
            found
        })
    }
}

pub fn count(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}
