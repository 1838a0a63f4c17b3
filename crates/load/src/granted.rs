//! What a worker has been granted of one quota.

use testrig_protocol::grant::{Grant, GrantUsage};

#[derive(Debug, Default)]
pub(crate) struct GrantedQuota {
    grant: Grant,
    state: GrantUsage,
    /// More is asked for when so many have been used.
    low_mark: u64,
}

impl GrantedQuota {
    /// Users who were waiting try again after this, and say so if they still must.
    pub fn set(&mut self, grant: &Grant) {
        if self.grant != *grant {
            self.low_mark =
                self.state.used + grant.limit.saturating_sub(self.state.used).div_ceil(2);
            self.grant.clone_from(grant);
        }
        self.state.waiting = false;
    }

    /// The number that is next. With none, it notes that a user waits, and calls `ask` if that is news.
    pub fn peek(&mut self, ask: impl FnOnce()) -> Option<u64> {
        let next = self.grant.number_at(self.state.used);
        if next.is_none() && !std::mem::replace(&mut self.state.waiting, true) {
            ask();
        }
        next
    }

    /// Uses that number up, and calls `ask` at the half of a grant.
    pub fn take(&mut self, ask: impl FnOnce()) {
        self.state.used += 1;
        if self.state.used == self.low_mark {
            ask();
        }
    }

    pub fn state(&self) -> GrantUsage {
        self.state
    }
}
