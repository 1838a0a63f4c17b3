//! The `[tests]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use testrig_files::Content;

use crate::draft::replace;
use crate::error::suggest;
use crate::{Invalid, Words, written_as_text};

const BUCKET_SIZE: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");
const DIAGNOSED: u32 = 10;
const MOST_RETRIES: u32 = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tests {
    pub framework: Framework,
    pub schedule: Schedule,
    #[serde(default)]
    pub split: Option<Split>,
    pub bucket_size: NonZeroU32,
    /// The most test processes at once on one agent.
    pub slots: Option<NonZeroU32>,
    pub retries: u32,
    pub fail_fast: bool,
    /// How many failures to diagnose.
    pub diagnose: u32,
    pub coverage: bool,
    /// If not, every agent builds for itself.
    pub build_once: bool,
    /// If there are any, the ids of the only tests to run.
    pub only: Vec<String>,
    /// What the submitter built, by platform.
    pub builds: BTreeMap<String, Content>,
    /// Whose history of durations it shares.
    #[serde(default)]
    pub project: String,
    /// The submitter's copy of the deployed files, which the command may name.
    #[serde(default)]
    pub root: PathBuf,
    /// In a run that works in place, a temporary folder that all its workers share.
    #[serde(default)]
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
    /// The name of its adapter. It is empty until one is chosen from the command.
    pub adapter: String,
    /// For the generic adapter, with its placeholders.
    pub command: Words,
    /// Prints one id a line. Without it, a generic command is one test.
    pub list: Option<Words>,
}

/// The smallest part of a suite that goes to a slot by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl std::fmt::Display for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Unit => "unit",
            Self::Test => "test",
        })
    }
}

written_as_text!(Split, "\"unit\" or \"test\"");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

impl std::fmt::Display for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Balanced => "balanced",
            Self::Fixed => "fixed",
        })
    }
}

written_as_text!(Schedule, "\"balanced\" or \"fixed\"");

/// What one layer says of a suite, be it a file or the command line.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [tests]")]
pub struct TestFlags {
    pub command: Option<Words>,
    pub adapter: Option<String>,
    pub list: Option<Words>,
    pub run: Option<Words>,
    pub schedule: Option<Schedule>,
    pub split: Option<Split>,
    pub bucket_size: Option<NonZeroU32>,
    pub slots: Option<NonZeroU32>,
    pub retries: Option<u32>,
    pub fail_fast: Option<bool>,
    pub diagnose: Option<bool>,
    pub diagnose_limit: Option<u32>,
    pub coverage: Option<bool>,
    pub build_once: Option<bool>,
    pub only: Option<Vec<String>>,
}

impl TestFlags {
    pub(crate) fn lay(&mut self, newer: Self) {
        macro_rules! lay {
            ($($key:ident)*) => {
                let Self { $($key),* } = newer;
                $(replace(&mut self.$key, $key.map(Some));)*
            };
        }
        lay!(command adapter list run schedule split bucket_size slots retries fail_fast diagnose
            diagnose_limit coverage build_once only);
    }

    pub(crate) fn finish(self) -> Result<Tests, Invalid> {
        let framework = self.framework()?;
        if self.retries > Some(MOST_RETRIES) {
            return Err(Invalid::new(
                "that is too many retries",
                format!("use {MOST_RETRIES} or fewer"),
            ));
        }
        if self.only.as_ref().is_some_and(Vec::is_empty) {
            return Err(Invalid::new(
                "`only` names no test",
                "list an id, or remove the key",
            ));
        }
        Ok(Tests {
            framework,
            schedule: self.schedule.unwrap_or_default(),
            split: self.split,
            bucket_size: self.bucket_size.unwrap_or(BUCKET_SIZE),
            slots: self.slots,
            retries: self.retries.unwrap_or(0),
            fail_fast: self.fail_fast.unwrap_or(false),
            diagnose: match self.diagnose {
                Some(true) => self.diagnose_limit.unwrap_or(DIAGNOSED),
                _ => 0,
            },
            coverage: self.coverage.unwrap_or(false),
            build_once: self.build_once.unwrap_or(true),
            only: self.only.unwrap_or_default(),
            builds: BTreeMap::new(),
            project: String::new(),
            root: PathBuf::new(),
            common: None,
        })
    }

    fn framework(&self) -> Result<Framework, Invalid> {
        let command = match (&self.command, &self.run) {
            (Some(command), None) | (None, Some(command)) => command.clone(),
            (None, None) => {
                let advice = "add command = [\"pytest\", \"tests\"], or both `list` and `run`";
                return Err(Invalid::new("[tests] does not say what to run", advice));
            }
            _ => {
                return Err(Invalid::new(
                    "[tests] has both `command` and `run`",
                    "keep one of them",
                ));
            }
        };
        let generic = (self.run.is_some() || self.list.is_some()).then(|| "generic".to_owned());
        Ok(Framework {
            adapter: self.adapter.clone().or(generic).unwrap_or_default(),
            command,
            list: self.list.clone(),
        })
    }
}
