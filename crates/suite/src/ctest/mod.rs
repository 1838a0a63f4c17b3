//! ctest. It runs and judges the tests itself, so all their properties hold.

mod listing;
mod options;
mod output;
mod presets;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use testrig_os::guard::Program;
use testrig_plan::{Invalid, Tests, Words};
use testrig_protocol::suite::{Conclusion, FrameworkVerdict, ListedTest, Rules};

use self::listing::Test;
use self::options::Options;
use crate::binaries::batch::{self, BatchRunner, Scheduler};
use crate::binaries::{MergedReport, Reader};
use crate::framework::{Framework, Key, Launcher, Listing, Runner, Setting, Slot};
use crate::{Evidence, Fault};

const NAME: &str = "ctest";

pub(crate) struct Ctest;

#[async_trait]
impl Framework for Ctest {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, command: &Words, _folder: &Path) -> bool {
        command.position_of(NAME).is_some()
    }

    fn check(&self, tests: &Tests) -> Result<(), Invalid> {
        options::check(tests)
    }

    fn variables(&self) -> &'static [&'static str] {
        &options::VARIABLES
    }

    async fn list(&self, setting: Arc<Setting>) -> Result<Listing, Fault> {
        let options = Options::new(&setting)?;
        let (folder, tests) = listing::list(&options, &setting).await?;
        let is_parallel = options.jobs != Some(1);
        let is_spread = batch::is_spread(&setting, is_parallel);
        let listed = tests.iter().map(|test| ListedTest {
            group: match is_spread {
                true => test.unit.map(|first| tests[first].name.clone()),
                false => Some(NAME.to_owned()),
            },
            ..ListedTest::alone(test.name.clone())
        });
        let listed = listed.collect();
        refuse_needed_exclusions(&tests, &setting.tests)?;
        let is_empty = tests.iter().all(|test| test.is_disabled);
        let asked = options
            .jobs
            .filter(|_| is_parallel || !setting.tests.splits(false));
        let jobs = batch::jobs(&setting, asked);
        let project_timeout = listing::project_timeout(&folder);
        let is_held_back = !is_spread && batch::has_several_copies(&setting) && !is_parallel;
        let note = "without -j, ctest runs one test at a time, so one agent runs them all; add -j N or --split test to spread them";
        Ok(Listing {
            tests: listed,
            known: Vec::new(),
            rules: Rules {
                most_failures: options.stops_on_failure.then_some(1),
                concludes: is_empty || options.junit.is_some(),
                ..batch::rules(is_spread)
            },
            notes: Vec::from_iter(is_held_back.then(|| note.to_owned())),
            patience: project_timeout,
            launcher: Arc::new(Shared {
                report: MergedReport {
                    setting: setting.clone(),
                    path: options.junit.as_ref().map(|path| folder.join(path)),
                },
                setting,
                options,
                tests,
                jobs,
                project_timeout,
                is_empty,
            }),
        })
    }
}

/// A test that another needs would run, although it is excluded.
fn refuse_needed_exclusions(all: &[Test], tests: &Tests) -> Result<(), Fault> {
    let excluded = (0..)
        .zip(all)
        .filter(|(_, test)| tests.exclude.matches(&test.name));
    for (key, test) in excluded.filter(|(_, test)| test.unit.is_some()) {
        let needs_it = |other: &&Test| {
            (other.needs.contains(&key) || test.is_fixture && other.unit == test.unit)
                && tests.is_chosen(&other.name)
        };
        if let Some(other) = all.iter().find(needs_it) {
            return Err(Fault::new(format!(
                "{} is excluded, but would run for the sake of {}; exclude both, or use ctest's -E and -FA",
                test.name, other.name
            )));
        }
    }
    Ok(())
}

/// The suite on one agent.
struct Shared {
    setting: Arc<Setting>,
    options: Options,
    /// The tests, indexed by their keys.
    tests: Vec<Test>,
    jobs: u32,
    project_timeout: Option<Duration>,
    /// No test is enabled.
    is_empty: bool,
    report: MergedReport,
}

impl Shared {
    /// The value of `-I` for these tests. Without a number that matches nothing, none would mean all.
    fn selection(&self, keys: &[Key]) -> String {
        let places = keys.iter().flat_map(|&key| self.tests[key].place);
        let places = String::from_iter(places.map(|place| format!(",{place}")));
        match places.as_str() {
            "" => format!("0,0,0,{}", i32::MAX),
            places => format!("0,0,0{places}"),
        }
    }
}

impl Scheduler for Shared {
    fn name(&self) -> &'static str {
        NAME
    }

    fn id(&self, key: Key) -> &str {
        &self.tests[key].name
    }

    fn batch(&self, keys: &[Key]) -> Vec<Key> {
        let (mut batch, mut unseen) = (BTreeSet::new(), keys.to_vec());
        while let Some(key) = unseen.pop() {
            if batch.insert(key) {
                unseen.extend(&self.tests[key].needs);
            }
        }
        Vec::from_iter(batch)
    }

    fn prepare(&self, keys: &[Key], slot: &Slot) -> Result<(Program, Box<dyn Reader>), Fault> {
        let report = self.report.for_process(slot);
        let selection = report.path.with_extension("tests");
        // ctest drops the last byte of this file.
        std::fs::write(&selection, self.selection(keys) + "\n")?;
        // A trial is about order.
        let is_serial = slot.is_trial || slot.has_grouped(keys);
        let jobs = if is_serial { 1 } else { self.jobs };
        let mut own = vec![
            "-V".to_owned(),
            "--no-tests=ignore".to_owned(),
            format!("-j{jobs}"),
            "-I".to_owned(),
            selection.display().to_string(),
        ];
        if !self.options.has_timeout {
            let limit = slot.limit_of(keys);
            let limit = limit.min(self.project_timeout.unwrap_or(limit));
            own.extend(["--timeout".to_owned(), limit.as_secs_f64().to_string()]);
        }
        if self.options.junit.is_some() {
            own.extend([
                "--output-junit".to_owned(),
                report.path.display().to_string(),
            ]);
        }
        if batch::fails_fast(&self.setting, slot) {
            own.push("--stop-on-failure".to_owned());
        }
        // ctest may add fixtures, so any test may show.
        let tests = self.tests.iter().zip(0..);
        let tests = tests.map(|(test, key)| (test.number, (key, test.name.clone())));
        let output = output::Output::new(tests.collect(), self.options.repeats, report);
        let program = self.options.program(&slot.place.base).with(own);
        Ok((program, Box::new(output)))
    }
}

#[async_trait]
impl Launcher for Shared {
    fn runner(self: Arc<Self>, slot: Slot) -> Box<dyn Runner> {
        Box::new(BatchRunner {
            scheduler: self,
            slot,
        })
    }

    fn mixes_units(&self) -> bool {
        true
    }

    fn reproduction(&self, keys: &[Key]) -> String {
        let own = ["-I".to_owned(), self.selection(&self.batch(keys))];
        testrig_plan::typed(&[&self.options.typed[..], &own].concat())
    }

    fn gives(&self, _key: Key, id: &str) -> bool {
        id == NAME
    }

    async fn finish(&self, others: Option<Evidence>) -> Result<Conclusion, Fault> {
        self.report.write(others)?;
        let verdict = match self.options.no_tests.as_deref() {
            _ if !self.is_empty => FrameworkVerdict::None,
            Some("ignore") => FrameworkVerdict::Passed,
            Some("error") => FrameworkVerdict::Failed("ctest found no tests".to_owned()),
            _ => FrameworkVerdict::Empty,
        };
        Ok(Conclusion {
            verdict,
            ..Conclusion::default()
        })
    }
}
