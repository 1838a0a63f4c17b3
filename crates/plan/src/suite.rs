//! A checked test suite.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::Display;
use testrig_files::Content;

use crate::error::suggest;
use crate::{Invalid, TestGroup, TestPatterns, TestRule, Words, written_as_text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tests {
    pub framework: Framework,
    pub schedule: Schedule,
    pub split: Option<Split>,
    pub bucket_size: NonZeroU32,
    /// The most test processes at once on one agent.
    pub slots: Option<NonZeroU32>,
    pub retries: u32,
    pub fail_fast: bool,
    /// How many failures to diagnose.
    pub diagnose: u32,
    pub coverage: bool,
    /// Whether one agent of each platform builds for all. If not, every agent builds for itself.
    pub build_once: bool,
    /// If there are any, the ids of the only tests to run.
    pub only: Vec<String>,
    /// If there are any, the patterns of the only tests to run.
    pub filter: TestPatterns,
    pub exclude: TestPatterns,
    /// The results that do not decide the verdict.
    pub quarantine: TestPatterns,
    pub rules: Vec<TestRule>,
    pub groups: Vec<TestGroup>,
    /// How often each test runs, to find its rate of failure.
    pub repeat: Option<NonZeroU32>,
    /// What the submitter built, by platform.
    pub builds: BTreeMap<String, Content>,
    /// The project whose history of durations the suite shares.
    pub project: String,
    /// The submitter's copy of the deployed files, which the command may name.
    pub root: PathBuf,
    /// In a run that works in place, a temporary folder that all its workers share.
    pub common: Option<PathBuf>,
}

impl Tests {
    /// Whether the tests of a unit may run apart. The command may have asked for that itself.
    pub fn splits(&self, by_command: bool) -> bool {
        match self.split {
            Some(split) => split == Split::Test,
            None => by_command || self.schedule == Schedule::Fixed,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Framework {
    /// The name of the adapter. It is empty until one is chosen from the command.
    pub adapter: String,
    /// The command, which has placeholders for the generic adapter.
    pub command: Words,
    /// Prints one id a line. Without it, a generic command is one test.
    pub list: Option<Words>,
}

/// The smallest part of a suite that goes to a slot by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Split {
    /// A pytest file, a Rust test binary or a Go package.
    Unit,
    Test,
}

impl FromStr for Split {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().to_lowercase().as_str() {
            "unit" => Ok(Self::Unit),
            "test" => Ok(Self::Test),
            _ => Err(Invalid::new(
                format!("a suite cannot be split by `{text}`"),
                "write `test`, or `unit` for a file, a test binary or a package",
            )),
        }
    }
}

written_as_text!(Split, "\"unit\" or \"test\"");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Schedule {
    #[default]
    Balanced,
    Fixed,
}

impl FromStr for Schedule {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().to_lowercase().as_str() {
            "balanced" => Ok(Self::Balanced),
            "fixed" => Ok(Self::Fixed),
            _ => Err(Invalid::new(
                format!("there is no schedule `{text}`"),
                suggest(text, &["balanced", "fixed"]),
            )),
        }
    }
}

written_as_text!(Schedule, "\"balanced\" or \"fixed\"");
