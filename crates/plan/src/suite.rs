//! The `[tests]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use testrig_files::Content;

use crate::draft::replace;
use crate::error::suggest;
use crate::{Adapter, Framework, Invalid, Words, written_as_text};

const BUCKET_SIZE: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");
const DIAGNOSED: u32 = 10;
const MOST_RETRIES: u32 = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tests {
    pub framework: Framework,
    pub schedule: Schedule,
    pub bucket_size: NonZeroU32,
    /// The most tests at once on one agent.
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
}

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
    pub adapter: Option<Adapter>,
    pub list: Option<Words>,
    pub run: Option<Words>,
    pub schedule: Option<Schedule>,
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
        lay!(command adapter list run schedule bucket_size slots retries fail_fast diagnose
            diagnose_limit coverage build_once only);
    }

    /// Programs are looked for in `folder`.
    pub(crate) fn finish(self, folder: &Path) -> Result<Tests, Invalid> {
        let framework = self.framework(folder)?;
        let (coverage, adapter) = (self.coverage.unwrap_or(false), framework.adapter);
        if coverage && matches!(adapter, Adapter::Go | Adapter::Generic) {
            return Err(Invalid::new(
                format!("the {adapter} adapter cannot measure coverage"),
                "have the tests write their own data to $TestLogsDir, which is collected",
            ));
        }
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
            bucket_size: self.bucket_size.unwrap_or(BUCKET_SIZE),
            slots: self.slots,
            retries: self.retries.unwrap_or(0),
            fail_fast: self.fail_fast.unwrap_or(false),
            diagnose: match self.diagnose {
                Some(true) => self.diagnose_limit.unwrap_or(DIAGNOSED),
                _ => 0,
            },
            coverage,
            build_once: self.build_once.unwrap_or(true),
            only: self.only.unwrap_or_default(),
            builds: BTreeMap::new(),
        })
    }

    fn framework(&self, folder: &Path) -> Result<Framework, Invalid> {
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
        let generic = (self.run.is_some() || self.list.is_some()).then_some(Adapter::Generic);
        let adapter = self
            .adapter
            .or(generic)
            .or_else(|| Adapter::of(&command, folder));
        let adapter = adapter.ok_or_else(|| {
            if command.len() == 1 && command[0].contains(' ') {
                return Invalid::new(format!("{command} is one word here"), "give each word its own quotes, or leave out the brackets");
            }
            Invalid::new(
                format!("`{command}` is not pytest, cargo test, go test or a libtest binary"),
                "if it starts one of them, name that with --adapter; otherwise give [tests] `list` and `run` in a plan, or run it as one test with --adapter generic",
            )
        })?;
        let framework = Framework {
            adapter,
            command,
            list: self.list.clone(),
        };
        fault(&framework).map_or(Ok(framework), |(problem, advice)| {
            Err(Invalid::new(problem, advice))
        })
    }
}

fn fault(
    Framework {
        adapter,
        command,
        list,
    }: &Framework,
) -> Option<(&'static str, &'static str)> {
    let (one, several) = (command.mentions("{id}"), command.mentions("{ids}"));
    let inside = |at: usize| command[at].contains("{ids}") && command[at] != "{ids}";
    Some(match adapter {
        Adapter::Generic if one && several => ("`run` has both {id} and {ids}", "keep one of them"),
        Adapter::Generic if list.is_some() && !one && !several => (
            "`run` has neither {id} nor {ids}, so it would run the whole suite for each test",
            "add one, as in run = [\"./check\", \"{id}\"]",
        ),
        Adapter::Generic if list.is_none() && (one || several) => (
            "`run` takes ids, and nothing lists them",
            "add list = [...], a command that prints one id a line",
        ),
        Adapter::Generic if (0..command.len()).any(|at| inside(at) && !command.is_script(at)) => (
            "{ids} becomes several arguments, so it cannot be part of one",
            "make it a word of its own, or use {id}",
        ),
        Adapter::Generic => return None,
        _ if list.is_some() => (
            "only the generic adapter takes `list`",
            "remove `list` or `adapter`",
        ),
        Adapter::Cargo if command.position_after("cargo", "test").is_none() => (
            "the cargo adapter needs `cargo test` in its command",
            "for a test binary, use the libtest adapter",
        ),
        Adapter::Go if command.position_after("go", "test").is_none() => (
            "the go adapter needs `go test` in its command",
            "write it as in `go test ./...`",
        ),
        _ => return None,
    })
}
