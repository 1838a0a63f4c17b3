//! The flags for a suite, which `test` and `run` share.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use testrig_client::Client;
use testrig_plan::{Plan, Schedule, Split, TestPattern, Work};
use testrig_planfile::{OneOrMany, TestFlags};
use testrig_protocol::suite::{Outcome as TestOutcome, TestRecord};
use testrig_protocol::view::Kind;
use testrig_protocol::{RunFilter, RunId, units};

use crate::failure::{Failure, Outcome};
use crate::output::tell;

#[derive(clap::Args)]
#[command(next_help_heading = "Tests")]
pub struct SuiteArgs {
    /// The framework, such as pytest, jest, maven, cargo or generic [default: chosen from the command]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// balanced, by the durations of earlier runs, or fixed [default: balanced]
    #[arg(long, value_name = "NAME")]
    schedule: Option<Schedule>,
    /// test, to spread the tests of a file, a test binary or a package over slots [default: unit]
    #[arg(long, value_name = "BY")]
    split: Option<Split>,
    /// The most test processes at once on one agent [default: its slots]
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroU32>,
    /// Try a failed test up to N more times; one that then passes is flaky
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// End the run at the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Tell why each test failed, by running it up to 5 more times in a fresh copy of the folder, which may have 1 GB
    #[arg(long)]
    diagnose: bool,
    /// Write the merged coverage of all agents to lcov.info, in the folder of --out
    #[arg(long)]
    coverage: bool,
    /// Run only the result, the test or the file with this id; may be repeated
    #[arg(long, value_name = "ID", value_parser = as_in_ids::<String>)]
    only: Vec<String>,
    /// Run only what failed, or never ran, in an earlier run [default: the last of this name]
    #[arg(long, value_name = "RUN", conflicts_with = "only")]
    only_failed: Option<Option<RunId>>,
    /// Run only the tests that match, where * stands for any text and \* for a star; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = as_in_ids::<TestPattern>)]
    filter: Vec<TestPattern>,
    /// Leave out the tests that match; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = as_in_ids::<TestPattern>)]
    exclude: Vec<TestPattern>,
    /// Run the tests that match, but keep them from deciding the verdict; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = as_in_ids::<TestPattern>)]
    quarantine: Vec<TestPattern>,
    /// The same for each pattern in this file, one a line
    #[arg(long, value_name = "FILE")]
    quarantine_file: Option<PathBuf>,
    /// Run each test N times, and give its rate of failure; any failure fails the run
    #[arg(long, value_name = "N", conflicts_with = "retries")]
    repeat: Option<NonZeroU32>,
}

/// Which run's failures to run again.
#[derive(Clone, Copy)]
pub struct Rerun(Option<RunId>);

impl SuiteArgs {
    pub fn split(self) -> (TestFlags, Option<Rerun>) {
        let given = |all: Vec<_>| (!all.is_empty()).then_some(OneOrMany(all));
        let flags = TestFlags {
            adapter: self.adapter,
            schedule: self.schedule,
            split: self.split,
            slots: self.slots,
            retries: self.retries,
            fail_fast: self.fail_fast.then_some(true),
            diagnose: self.diagnose.then_some(true),
            coverage: self.coverage.then_some(true),
            only: Some(self.only).filter(|only| !only.is_empty()),
            filter: given(self.filter),
            exclude: given(self.exclude),
            quarantine: self.quarantine,
            quarantine_file: self.quarantine_file,
            repeat: self.repeat,
            ..TestFlags::default()
        };
        (flags, self.only_failed.map(Rerun))
    }
}

/// Spells a path that a shell of Windows has completed, such as `.\tests\a.py::one`, as ids do.
fn as_in_ids<T: FromStr>(typed: &str) -> Result<T, T::Err> {
    let (path, rest) = typed.split_at(typed.find("::").unwrap_or(typed.len()));
    let slashed = testrig_files::names::with_slashes(path.as_ref());
    match slashed != path && Path::new(path).exists() {
        true => [slashed.trim_start_matches("./").trim_end_matches('/'), rest]
            .concat()
            .parse(),
        false => typed.parse(),
    }
}

impl Rerun {
    pub async fn narrow(self, plan: &mut Plan, client: &mut Client) -> Outcome<()> {
        let Work::Tests(tests) = &mut plan.work else {
            return Err(Failure::bad_input(
                "this plan is a load; leave out --only-failed",
            ));
        };
        let id = match self.0 {
            Some(id) => client.run(id).await?.id,
            None => {
                let filter = RunFilter::of_plan(&plan.name, Kind::Tests);
                let last = client.runs_where(1, None, &filter).await?.pop();
                let none = format!(
                    "no earlier run is named `{}`; give --only-failed an id from `testrig runs list`",
                    plan.name
                );
                last.ok_or(Failure::bad_input(none))?.id
            }
        };
        // Without those that never ran, a rerun could pass with tests missing.
        let mut earlier = std::collections::BTreeMap::new();
        let keep_failures = |page: Vec<TestRecord>| {
            for test in page {
                match test.outcomes().into_iter().max() >= Some(TestOutcome::NotExecuted) {
                    true => earlier.insert(test.number, test),
                    false => earlier.remove(&test.number),
                };
            }
        };
        client.pages_of_tests(id, 0, false, keep_failures).await?;
        if earlier.is_empty() {
            return Err(Failure::bad_input(format!(
                "no test failed in run {id}; leave out --only-failed"
            )));
        }
        let count = units::counted(earlier.len() as u64, "test");
        tell(format!("running {count} of run {id} again"));
        tests.only.clear();
        for test in earlier.into_values() {
            // A failure of a whole process has an id of its own, which stands for all that it ran.
            let cases = test.valid().flat_map(|attempt| &attempt.cases);
            let failed = cases.filter(|case| case.outcome.is_failure());
            let is_own =
                |id: &String| !id.starts_with(&test.listed.id) || id.ends_with(", together");
            let own = failed.filter_map(|case| case.id.clone()).find(is_own);
            tests.only.extend(own);
            tests.only.push(test.listed.id);
        }
        Ok(())
    }
}
