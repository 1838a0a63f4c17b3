//! How a run came out.

use std::fmt;

use serde::{Deserialize, Serialize};

/// When several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// All the work ran, and held.
    Passed,
    /// Nothing failed, but work was lost or never ran.
    Incomplete,
    /// A check or threshold failed.
    Failed,
    /// The rig could not make the load that was asked for.
    Invalid,
    /// A person stopped the run.
    Stopped,
}

impl Verdict {
    pub const ALL: [Self; 5] = [
        Self::Passed,
        Self::Failed,
        Self::Incomplete,
        Self::Invalid,
        Self::Stopped,
    ];

    /// The exit code of the command that ran it. Code 2 is for bad input, where nothing ran.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Incomplete => 3,
            Self::Invalid => 4,
            Self::Stopped => 130,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Stopped => "stopped",
        })
    }
}
