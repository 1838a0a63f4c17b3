//! The `[tests]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{Framework, Invalid, Schedule, Split, TestPattern, Tests, Words};

use crate::draft::replace;
use crate::keys::OneOrMany;
use crate::test_rules::{self, RuleKeys, read_quarantine};

const BUCKET_SIZE: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");
const DIAGNOSED: u32 = 10;
pub(crate) const MOST_RETRIES: u32 = 100;
const MOST_REPEATS: u32 = 100_000;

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
    /// Run only the tests that match. In a pattern, * stands for any text.
    pub filter: Option<OneOrMany<TestPattern>>,
    /// Leave out the tests that match.
    pub exclude: Option<OneOrMany<TestPattern>>,
    /// Patterns of tests that run, but do not decide the verdict.
    #[serde(default)]
    pub quarantine: Vec<TestPattern>,
    /// A file with more of those, one a line.
    pub quarantine_file: Option<PathBuf>,
    /// What holds for the tests that match a pattern.
    #[serde(default)]
    pub rules: Vec<RuleKeys>,
    /// Run each test this often, and give its rate of failure.
    #[schemars(range(max = MOST_REPEATS))]
    pub repeat: Option<NonZeroU32>,
}

pub(crate) fn check_retries(retries: Option<u32>) -> Result<(), Invalid> {
    let advice = format!("use {MOST_RETRIES} or fewer");
    match retries > Some(MOST_RETRIES) {
        true => Err(Invalid::new("that is too many retries", advice)),
        false => Ok(()),
    }
}

fn patterns(given: Option<OneOrMany<TestPattern>>) -> Vec<TestPattern> {
    given.map(|given| given.0).unwrap_or_default()
}

impl TestFlags {
    /// The same keys, as a file in `folder` means them.
    pub(crate) fn within(mut self, folder: &Path) -> Self {
        self.quarantine_file = self.quarantine_file.map(|path| folder.join(path));
        self
    }

    /// Exclusions, quarantined tests and rules add up. The newer rules come first.
    pub(crate) fn lay(&mut self, newer: Self) {
        macro_rules! lay {
            ($($key:ident)*) => {
                let Self { $($key,)* exclude, quarantine, rules } = newer;
                let exclude = [self.exclude.take(), exclude].map(patterns).concat();
                self.exclude = Some(OneOrMany(exclude));
                self.quarantine.extend(quarantine);
                self.rules.splice(..0, rules);
                $(replace(&mut self.$key, $key.map(Some));)*
            };
        }
        lay!(command adapter list run schedule split bucket_size slots retries fail_fast diagnose
            diagnose_limit coverage build_once only filter quarantine_file repeat);
    }

    pub(crate) fn finish(mut self) -> Result<Tests, Invalid> {
        let framework = self.framework()?;
        check_retries(self.retries)?;
        if self.repeat.is_some_and(|times| times.get() > MOST_REPEATS) {
            let advice = format!("use {MOST_REPEATS} or fewer");
            return Err(Invalid::new("that is too many repeats", advice));
        }
        if let Some(path) = &self.quarantine_file {
            self.quarantine.extend(read_quarantine(path)?);
        }
        let (rules, groups) = test_rules::finish(self.rules)?;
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
            filter: patterns(self.filter).into(),
            exclude: patterns(self.exclude).into(),
            quarantine: self.quarantine.into(),
            rules,
            groups,
            repeat: self.repeat,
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
