//! A checked replay.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Load, Target};

/// The script is the plan's only attachment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// Threads are divided among agents as its users, and a pass of the script is an iteration.
    pub load: Load,
    /// Where the script is on the submitter's machine.
    pub script: PathBuf,
    pub cases: u32,
    pub target: Target,
    pub secondary: Option<Target>,
    pub testname: String,
    pub testnumber: Option<String>,
    pub ignore_content: bool,
    pub threads: u32,
    /// The passes of each thread.
    pub iterations: u32,
}

impl Replay {
    /// The targets, the primary first.
    pub fn targets(&self) -> Vec<Target> {
        let all = [&self.target].into_iter().chain(&self.secondary);
        all.cloned().collect()
    }

    /// How many cases there are to play in all.
    pub fn asked(&self) -> u64 {
        (u64::from(self.threads) * u64::from(self.iterations)).saturating_mul(self.cases.into())
    }
}
