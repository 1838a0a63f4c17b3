//! What testrig needs to know of a test framework, and the table of those that it knows.
//!
//! A [`Framework`] is recognised, builds and lists. Listing gives a [`Launcher`], which stands for
//! the suite on one agent and gives each slot a [`Runner`]. They know a test by its [`Key`].

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use testrig_plan::{Invalid, Plan, Tests, Words, Work, suggest};
use testrig_protocol::suite::{Case, Conclusion, ListedTest, Rules};
use testrig_protocol::worker::AgentPosition;
use tokio::sync::watch;

use crate::limits::Limits;
use crate::live::LiveOutput;
use crate::results::Results;
use crate::supervisor::{EndRequests, Supervisor};
use crate::{Built, Fault, Place, generic, go, pytest, rust};

/// The first that recognises a command gets it.
const FRAMEWORKS: [&dyn Framework; 17] = [
    &rust::Nextest,
    &rust::Cargo,
    &go::Go,
    &crate::hosted::Hosted(&crate::python::Python::Unittest),
    &crate::hosted::Hosted(&crate::python::Python::Django),
    &crate::hosted::Hosted(&crate::javascript::JEST),
    &crate::hosted::Hosted(&crate::javascript::VITEST),
    &crate::hosted::Hosted(&crate::javascript::MOCHA),
    &crate::hosted::Hosted(&crate::javascript::NODE),
    &crate::hosted::Hosted(&crate::javascript::PLAYWRIGHT),
    &pytest::Pytest,
    &rust::Libtest,
    &crate::googletest::Googletest,
    &crate::ctest::Ctest,
    &crate::java::JUNIT,
    &crate::java::MAVEN,
    &generic::Generic,
];

/// A test's place in the [`Listing`] of its framework.
pub(crate) type Key = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binaries {
    None,
    /// The binaries are made once for each platform, and shipped.
    Built,
    /// The command names one, which is for whichever platform its owner made it.
    Given,
}

#[async_trait]
pub(crate) trait Framework: Sync {
    fn name(&self) -> &'static str;

    /// Programs are looked for in `folder`.
    fn recognises(&self, command: &Words, folder: &Path) -> bool;

    /// Refuses the flags and settings that it cannot honour.
    fn check(&self, tests: &Tests) -> Result<(), Invalid>;

    /// The same, for what the command means by the files in `folder`.
    fn check_project(&self, _command: &Words, _folder: &Path) -> Result<(), Invalid> {
        Ok(())
    }

    /// The variables that are as good as flags, so that the submitter's go with the command.
    fn variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The files beside the command that it reads, and that git is likely to ignore.
    fn inputs(&self, _command: &Words) -> &'static [&'static str] {
        &[]
    }

    /// Whether the filters reach the cases of a listed test.
    fn filters_cases(&self) -> bool {
        false
    }

    /// How to choose among the cases of a listed test, if testrig's filters cannot.
    fn own_filter(&self) -> Option<&'static str> {
        None
    }

    fn binaries(&self) -> Binaries {
        Binaries::None
    }

    /// A fault of the sources is no `Fault`, but a test that fails.
    async fn build(&self, _tests: &Tests, _place: &Place) -> Result<Built, Fault> {
        Ok(Built::default())
    }

    async fn list(&self, setting: Arc<Setting>) -> Result<Listing, Fault>;
}

/// What a suite has to work with on one agent.
pub(crate) struct Setting {
    pub tests: Tests,
    pub place: Place,
    pub position: AgentPosition,
    pub built: Built,
    /// The time limit of one test.
    pub limit: Duration,
    /// The start of the clock that the hub is told times on.
    pub epoch: Instant,
    /// The output of each slot.
    pub outputs: Vec<LiveOutput>,
    pub end_requests: watch::Sender<EndRequests>,
}

impl Setting {
    /// If this file is there at the conclusion, tests have failed and none of them counts. A plugin
    /// then leaves them out of its exit code, so that a gate shows through.
    pub fn excuse(&self) -> PathBuf {
        self.place.evidence(&self.tests).join("excused")
    }

    /// The slot with this number on its agent.
    pub fn slot(&self, number: u32) -> Slot {
        let supervisor = Supervisor {
            output: self
                .outputs
                .get(number as usize)
                .cloned()
                .unwrap_or_default(),
            requests: self.end_requests.subscribe(),
            guards: Default::default(),
        };
        let (mut place, number) = (self.place.clone(), self.position.first_slot + number);
        place.base.set("TESTRIG_SLOT", number.to_string());
        Slot {
            number,
            place,
            limit: self.limit,
            limits: Arc::default(),
            is_trial: false,
            supervisor,
        }
    }
}

/// Where a runner's processes run.
#[derive(Clone)]
pub(crate) struct Slot {
    /// No other slot in the run has this number.
    pub number: u32,
    pub place: Place,
    /// The time limit of a test that no rule gives its own. See [`limit_of`](Self::limit_of).
    pub limit: Duration,
    pub limits: Arc<Limits>,
    /// What the slot runs counts for no report and no coverage.
    pub is_trial: bool,
    pub supervisor: Supervisor,
}

pub(crate) struct Listing {
    /// The members of a group are in the order in which they run.
    pub tests: Vec<ListedTest>,
    /// The results that were plain from the start, as that of a package which does not compile.
    pub known: Vec<(String, Case)>,
    pub rules: Rules,
    /// What people should know.
    pub notes: Vec<String>,
    /// How long the command itself lets a test take.
    pub patience: Option<Duration>,
    pub launcher: Arc<dyn Launcher>,
}

/// What the other agents have left for the one that concludes.
#[derive(Default)]
pub struct Evidence {
    /// Each folder is a copy of one agent's [`Place::evidence`].
    pub folders: Vec<PathBuf>,
    /// The id and the message of each failure that has no evidence.
    pub failures: Vec<(String, String)>,
}

#[async_trait]
pub(crate) trait Launcher: Send + Sync {
    fn runner(self: Arc<Self>, slot: Slot) -> Box<dyn Runner>;

    /// How many tests that are in no unit a runner takes at once.
    fn batch_size(&self) -> usize {
        1
    }

    /// Whether a runner takes all of a sequence at once, whatever units it has.
    fn mixes_units(&self) -> bool {
        false
    }

    /// A command that runs these tests in this order, without testrig.
    fn reproduction(&self, keys: &[Key]) -> String;

    /// Whether a test gives the result with this id, which does not begin with its own.
    fn gives(&self, _key: Key, _id: &str) -> bool {
        false
    }

    /// Whether a test stands for a file that could not be loaded, whose own tests are unknown.
    fn is_unusable(&self, _key: Key) -> bool {
        false
    }

    /// Words that are as good as the command's, and may name a file to write.
    fn further_words(&self) -> &[String] {
        &[]
    }

    /// Comes once, after all runners are closed, if the rules say that it concludes. Only the one
    /// agent that has the `others`' evidence is listened to; the rest just tidy up.
    async fn finish(&self, _others: Option<Evidence>) -> Result<Conclusion, Fault> {
        Ok(Conclusion::default())
    }

    /// An lcov file of what this agent has measured, with whole paths or paths from the command's folder.
    async fn coverage(&self) -> Result<Option<String>, Fault> {
        Ok(None)
    }
}

/// A runner's methods may be cancelled, which ends the process that they were using.
#[async_trait]
pub(crate) trait Runner: Send {
    /// Whether the runner could begin a test at once.
    fn is_warm(&self) -> bool {
        true
    }

    async fn warm(&mut self) {}

    /// Runs these tests in order, in one process if it can, and gives each a result unless the suite is
    /// halted. `next` is likely to follow.
    async fn run(&mut self, keys: &[Key], next: Option<Key>, results: &mut Results);

    /// Makes sure that the next test is the first of its process.
    async fn refresh(&mut self, _results: &mut Results) {}

    /// Ends the runner's process in good order, so that fixtures are torn down.
    async fn close(&mut self, _results: &mut Results) {}
}

fn named(name: &str) -> Result<&'static dyn Framework, Invalid> {
    let mut all = FRAMEWORKS.into_iter();
    all.find(|one| one.name().eq_ignore_ascii_case(name.trim()))
        .ok_or_else(|| {
            let advice = suggest(name, &FRAMEWORKS.map(Framework::name));
            Invalid::new(format!("there is no adapter `{name}`"), advice)
        })
}

pub(crate) fn of(tests: &Tests) -> Result<&'static dyn Framework, Fault> {
    named(&tests.framework.adapter).map_err(|invalid| Fault::new(invalid.sentence()))
}

fn recognise(command: &Words, folder: &Path) -> Result<&'static dyn Framework, Invalid> {
    let found = FRAMEWORKS
        .into_iter()
        .find(|one| one.recognises(command, folder));
    found.ok_or_else(|| match &command[..] {
        [one] if one.contains(' ') => Invalid::new(
            format!("{command} is one word here"),
            "give each word its own quotes, or leave out the brackets",
        ),
        _ => Invalid::new(
            format!("`{command}` is not a test command that testrig knows"),
            format!(
                "if it starts one, name that with --adapter; otherwise --adapter generic runs it as one test, and so does this plan: tests.run = {}",
                toml::Value::from(command.to_vec())
            ),
        ),
    })
}

/// Gives a suite's plan its adapter, and checks it against that. Its command starts in `folder`.
pub fn choose(plan: &mut Plan, folder: &Path) -> Result<(), Invalid> {
    let Work::Tests(tests) = &mut plan.work else {
        return Ok(());
    };
    let framework = match tests.framework.adapter.as_str() {
        "" => recognise(&tests.framework.command, folder)?,
        name => named(name)?,
    };
    if tests.framework.list.is_some() && framework.name() != generic::Generic.name() {
        return Err(Invalid::new(
            "only the generic adapter takes `list`",
            "remove `list` or `adapter`",
        ));
    }
    framework.name().clone_into(&mut tests.framework.adapter);
    tests.build_once &= framework.binaries() != Binaries::None;
    for &name in framework.variables() {
        if let Ok(value) = std::env::var(name) {
            plan.deploy.env.entry(name.to_owned()).or_insert(value);
        }
    }
    framework.check_project(&tests.framework.command, folder)?;
    framework.check(tests)
}

/// Refuses the first of `flags` that is in a table of flags, each with the reason against it.
pub(crate) fn refuse<'a>(
    flags: impl IntoIterator<Item = &'a String>,
    refused: &[(&str, &str)],
) -> Result<(), Invalid> {
    for flag in flags.into_iter().filter_map(|word| word.split('=').next()) {
        let mut rows = refused.iter();
        if let Some((_, why)) = rows.find(|(names, _)| names.split(' ').any(|name| name == flag)) {
            return Err(Invalid::new(
                format!("{flag} {why}"),
                "leave it out, or run that command without testrig",
            ));
        }
    }
    Ok(())
}

/// The framework's inputs in `folder`, to be deployed whether git ignores them or not.
pub fn inputs(tests: &Tests, folder: &Path) -> Vec<PathBuf> {
    let names = of(tests).map_or(&[][..], |framework| {
        framework.inputs(&tests.framework.command)
    });
    names
        .iter()
        .map(|name| folder.join(name))
        .filter(|path| path.is_file())
        .collect()
}

fn binaries_of(adapter: &str) -> Binaries {
    named(adapter).map_or(Binaries::None, Framework::binaries)
}

pub fn needs_binaries(tests: &Tests) -> bool {
    binaries_of(&tests.framework.adapter) != Binaries::None
}

/// Whether the binaries are there already, so that they are for any platform.
pub fn is_prebuilt(tests: &Tests) -> bool {
    binaries_of(&tests.framework.adapter) == Binaries::Given
}

/// Whether an adapter's coverage says how often a line ran, and not only that it did.
pub fn counts_hits(adapter: &str) -> bool {
    binaries_of(adapter) != Binaries::None
}

/// Makes a suite's binaries in `place`.
pub async fn build(tests: &Tests, place: &Place) -> Result<Built, Fault> {
    let mut built = of(tests)?.build(tests, place).await?;
    built.check_toolchain()?;
    built.root = match is_prebuilt(tests) {
        true => crate::platform::slashed(&place.root).into(),
        false => place.root.clone(),
    };
    Ok(built)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_the_variables_that_travel() {
        let mut rows = Vec::<(String, &[&str])>::new();
        for framework in FRAMEWORKS {
            let (name, variables) = (framework.name(), framework.variables());
            match rows.iter_mut().find(|row| row.1 == variables) {
                Some((names, _)) => *names += &format!(", {name}"),
                None if variables.is_empty() => {}
                None => rows.push((name.to_owned(), variables)),
            }
        }
        rows.sort();
        let row = |(names, all): (_, &[&str])| format!("| {names} | `{}` |", all.join("`, `"));
        let rows = Vec::from_iter(rows.into_iter().map(row));
        let page = include_str!("../../../docs/frameworks.md").lines();
        let table = page.skip_while(|line| *line != "| adapter | variables |");
        assert!(
            table.skip(2).eq(&rows),
            "docs/frameworks.md must end with these rows:\n{}",
            rows.join("\n")
        );
    }

    #[test]
    fn the_schema_of_plans_names_every_adapter() {
        let schema: serde_json::Value = serde_json::from_str(&testrig_planfile::schema()).unwrap();
        let named = &schema["properties"]["tests"]["properties"]["adapter"]["enum"];
        let (mut named, mut known) = (
            Vec::from_iter(
                named
                    .as_array()
                    .unwrap()
                    .iter()
                    .flat_map(|name| name.as_str()),
            ),
            FRAMEWORKS.map(Framework::name),
        );
        named.sort();
        known.sort();
        assert_eq!(named, known);
    }
}
