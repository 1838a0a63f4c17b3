//! The hub's clock.

use std::time::{Instant, SystemTime};

use testrig_protocol::Time;
use testrig_protocol::record::Saved;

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

    /// Starts no earlier than the saved runs' last event. After the wall clock was set back, those runs would otherwise stand still.
    pub fn resume(saved: &Saved) -> Self {
        let moments = saved.runs.iter().flat_map(|run| {
            let reported = run
                .leases
                .iter()
                .filter_map(|lease| Some(run.record.started? + lease.progress.at));
            run.record
                .events
                .iter()
                .map(|event| event.at)
                .chain(reported)
        });
        let clock = Self::start();
        Self {
            offset: clock
                .offset
                .max(moments.max().unwrap_or_default().since(Time(0))),
            ..clock
        }
    }

    pub fn now(&self) -> Time {
        Time(0) + (self.offset + self.started.elapsed())
    }
}
