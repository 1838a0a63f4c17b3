//! How a step reads an answer that is a row of events or messages.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::{Expect, Period};

/// Reading stops at the first of the count, the time and the event of `until`. Without any, it goes
/// on until the stream or the load ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StreamRules {
    pub count: Option<NonZeroU32>,
    pub time: Option<Period>,
    /// In these checks, an event's data is the body, and its name is the header `event`.
    pub until: Option<Expect>,
    /// Checks like those of `until`, for each event before that one.
    pub each: Expect,
    /// The fewest events with which the step passes, if that is not the usual number.
    pub least: Option<u32>,
}

impl StreamRules {
    pub const EVENT_HEADER: &str = "event";
}
