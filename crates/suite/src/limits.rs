//! What the rules of a plan ask of the processes that run its tests.

use std::collections::HashMap;
use std::time::Duration;

use testrig_plan::{Period, Tests};
use testrig_protocol::suite::ListedTest;

use crate::framework::{Key, Slot};
use crate::suite::Entry;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Limit {
    pub timeout: Option<Duration>,
    /// The hub counts a slot as one member of a group, so no process may run two side by side.
    pub is_grouped: bool,
}

/// The limits of the tests that have any.
#[derive(Default)]
pub(crate) struct Limits(HashMap<Key, Limit>);

impl Limits {
    pub fn new(all: &[(ListedTest, Entry)], tests: &Tests) -> Self {
        let limits = all.iter().filter_map(|(ListedTest { id, .. }, entry)| {
            let mut rules = tests.rules.iter();
            let limit = Limit {
                timeout: tests.timeout_of(id).map(Period::get),
                is_grouped: rules.any(|rule| rule.group.is_some() && rule.covers(id)),
            };
            match entry {
                Entry::Run(key) if limit != Limit::default() => Some((*key, limit)),
                _ => None,
            }
        });
        Self(limits.collect())
    }

    pub fn of(&self, key: Key) -> Limit {
        self.0.get(&key).copied().unwrap_or_default()
    }
}

impl Slot {
    /// The longest time limit among these tests.
    pub fn limit_of<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Duration {
        let own = |key: &Key| self.limits.of(*key).timeout.unwrap_or(self.limit);
        keys.into_iter().map(own).max().unwrap_or(self.limit)
    }

    /// Whether a process must run these tests one at a time.
    pub fn has_grouped(&self, keys: &[Key]) -> bool {
        keys.iter().any(|&key| self.limits.of(key).is_grouped)
    }
}
