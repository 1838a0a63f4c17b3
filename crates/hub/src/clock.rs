//! The hub's clock.

use std::time::{Instant, SystemTime};

use testrig_protocol::Time;

/// Reads the wall clock once, and counts from there, so a jump cannot end a lease or a run.
#[derive(Debug)]
pub(crate) struct Clock {
    started: Instant,
    /// The time since 1970 at that instant.
    offset: std::time::Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            offset: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    pub fn now(&self) -> Time {
        Time(0) + (self.offset + self.started.elapsed())
    }
}
