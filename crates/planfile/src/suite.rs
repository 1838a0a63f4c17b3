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
    /// The command that runs the suite, as you would type it. It runs in the plan's folder, without
    /// a shell.
    pub command: Option<Words>,
    /// The framework. Default: chosen from the command.
    #[schemars(extend("enum" = [
        "pytest", "unittest", "django", "jest", "vitest", "mocha", "node", "playwright", "cargo",
        "nextest", "libtest", "go", "ctest", "googletest", "junit", "maven", "generic",
    ]))]
    pub adapter: Option<String>,
    /// For any other framework, a command that prints one test id a line. Without it, `run` is one
    /// test.
    pub list: Option<Words>,
    /// For any other framework, a command that runs one `{id}`, or up to 100 `{ids}`. It may write
    /// JUnit XML or TAP to `{report}`.
    pub run: Option<Words>,
    /// `"balanced"` starts likely failures and long tests first, by earlier runs. `"fixed"` gives
    /// each agent one bucket at a time, in the order of the listing, and may part any two tests.
    /// Default: `"balanced"`.
    pub schedule: Option<Schedule>,
    /// With `"unit"`, the tests of a file, a class, a test binary or a package stay in one process.
    /// With `"test"`, any two may run apart. Default: `"unit"`.
    pub split: Option<Split>,
    /// The tests in a bucket of the fixed schedule. A smaller suite is divided evenly if every
    /// agent then gets 10 tests, or else into tens. Default: 100.
    pub bucket_size: Option<NonZeroU32>,
    /// The most test processes at once on one agent. Default: the worker's slots.
    pub slots: Option<NonZeroU32>,
    /// Further attempts after a failure, each in a new process on the same agent. A test that then
    /// passes is flaky. Default: 0.
    #[schemars(range(max = MOST_RETRIES))]
    pub retries: Option<u32>,
    /// End the run at the first failure. pytest first finishes the tests in hand. Default: false.
    pub fail_fast: Option<bool>,
    /// Run failures again after the suite, to tell why each failed. The verdict does not change.
    /// Default: false.
    pub diagnose: Option<bool>,
    /// How many failures to diagnose. Default: 10.
    pub diagnose_limit: Option<u32>,
    /// Merge the coverage of all agents into `lcov.info`, in the folder of `--out`. Default: false.
    pub coverage: Option<bool>,
    /// Build on this machine, and send the binaries. Otherwise every agent builds for itself.
    /// Default: true.
    pub build_once: Option<bool>,
    /// The only tests to run: ids that a result shows, or those of files, binaries or folders.
    /// Default: all.
    pub only: Option<Vec<String>>,
    /// Run only the tests that match a pattern, in which `*` stands for any text. `--filter`
    /// replaces this. Default: all.
    pub filter: Option<OneOrMany<TestPattern>>,
    /// Leave out the tests that match a pattern. `--exclude` adds to this.
    pub exclude: Option<OneOrMany<TestPattern>>,
    /// Patterns of tests that still run, but do not decide the verdict.
    #[serde(default)]
    pub quarantine: Vec<TestPattern>,
    /// A file with more such patterns, one a line. A line that starts with `#` is a comment.
    pub quarantine_file: Option<PathBuf>,
    /// Up to 64 rules, each for the tests that match a pattern. The first matching `timeout` and
    /// `retries` hold, and all matching groups and attributes do.
    #[serde(default)]
    pub rules: Vec<RuleKeys>,
    /// Run each test this often, and give its rate of failure. Any failure fails the run, despite
    /// `retries` and `quarantine`.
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
