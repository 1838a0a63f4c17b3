//! Users who share their connections.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, ThreadId};

use super::Multiplexed;

/// What the users of one group have in common: their thread, and their source address.
type Key = (ThreadId, Option<Ipv4Addr>);

/// Puts users into groups.
pub(crate) struct Sharing {
    size: usize,
    latest: Mutex<HashMap<Key, Weak<Group>>>,
}

/// A connection to each server. A user holds its lock while it makes one, and the others wait for that.
pub(crate) struct Group(pub Vec<tokio::sync::Mutex<Option<Multiplexed>>>);

impl Sharing {
    pub fn new(users: NonZeroU32) -> Self {
        Self {
            size: users.get() as usize,
            latest: Mutex::default(),
        }
    }

    /// A user belongs to the group for as long as it holds it.
    pub fn join(&self, source: Option<Ipv4Addr>, servers: usize) -> Arc<Group> {
        let mut all = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = all.entry((thread::current().id(), source)).or_default();
        let has_room = latest.strong_count() < self.size;
        latest.upgrade().filter(|_| has_room).unwrap_or_else(|| {
            let group = Arc::new(Group((0..servers).map(|_| None.into()).collect()));
            *latest = Arc::downgrade(&group);
            group
        })
    }
}
