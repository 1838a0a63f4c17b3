//! The `[tests]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{Framework, Invalid, Schedule, Split, Tests, Words};

use crate::draft::replace;

const BUCKET_SIZE: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");
const DIAGNOSED: u32 = 10;
const MOST_RETRIES: u32 = 100;

/// What one layer says of a suite, be it a file or the command line.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [tests]")]
#[schemars(inline)]
pub struct TestFlags {
    /// The command that runs it.
    pub command: Option<Words>,
    /// Its framework, if the command does not show it.
    #[schemars(extend("enum" = [
        "pytest", "unittest", "django", "jest", "vitest", "mocha", "node", "playwright", "cargo",
        "nextest", "libtest", "go", "ctest", "googletest", "junit", "maven", "generic",
    ]))]
    pub adapter: Option<String>,
    /// Prints one test id a line.
    pub list: Option<Words>,
    /// Runs {id} or {ids}.
    pub run: Option<Words>,
    /// How tests are put into buckets.
    pub schedule: Option<Schedule>,
    /// Whether the tests of a file, a test binary or a package stay together. Default: unit.
    pub split: Option<Split>,
    /// The tests in a fixed bucket. Default: 100.
    pub bucket_size: Option<NonZeroU32>,
    /// The most test processes at once on one agent.
    pub slots: Option<NonZeroU32>,
    /// How often a failed test is tried again.
    #[schemars(range(max = MOST_RETRIES))]
    pub retries: Option<u32>,
    /// Stop at the first failure.
    pub fail_fast: Option<bool>,
    /// Find out why tests fail.
    pub diagnose: Option<bool>,
    /// How many failures to diagnose. Default: 10.
    pub diagnose_limit: Option<u32>,
    /// Measure and merge coverage.
    pub coverage: Option<bool>,
    /// Build here, and ship the binaries. Default: true.
    pub build_once: Option<bool>,
    /// The ids of the only tests to run.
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
            let advice = format!("use {MOST_RETRIES} or fewer");
            return Err(Invalid::new("that is too many retries", advice));
        }
        if self.only.as_ref().is_some_and(Vec::is_empty) {
            let advice = "list an id, or remove the key";
            return Err(Invalid::new("`only` names no test", advice));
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
                let problem = "[tests] has both `command` and `run`";
                return Err(Invalid::new(problem, "keep one of them"));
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
