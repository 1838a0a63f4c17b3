//! The kinds of run, each named as its table in a plan is.

use serde::{Deserialize, Serialize};

use crate::Work;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Load,
    Tests,
    Replay,
    Model,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Load, Self::Tests, Self::Replay, Self::Model];
}

impl From<&Work> for Kind {
    fn from(work: &Work) -> Self {
        match work {
            Work::Load(_) => Self::Load,
            Work::Tests(_) => Self::Tests,
            Work::Replay(_) => Self::Replay,
            Work::Model(_) => Self::Model,
        }
    }
}
