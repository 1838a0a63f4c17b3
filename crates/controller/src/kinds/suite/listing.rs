//! Which tests an agent can run.

use testrig_protocol::suite::TestNumber;

const UNLISTED: u32 = u32::MAX;

/// The index that each test has in an agent's listing, at the index of the test's number.
#[derive(Debug)]
pub(crate) struct Listing(Vec<u32>);

impl Listing {
    pub fn index_of(&self, test: TestNumber) -> Option<u32> {
        let index = self.0.get(test.0 as usize).copied();
        index.filter(|&index| index != UNLISTED)
    }

    pub fn has(&self, test: TestNumber) -> bool {
        self.index_of(test).is_some()
    }
}

impl FromIterator<(TestNumber, u32)> for Listing {
    fn from_iter<T: IntoIterator<Item = (TestNumber, u32)>>(tests: T) -> Self {
        let mut indexes = Vec::new();
        for (TestNumber(number), index) in tests {
            indexes.resize(indexes.len().max(number as usize + 1), UNLISTED);
            indexes[number as usize] = index;
        }
        Self(indexes)
    }
}
