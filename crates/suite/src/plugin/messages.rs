//! What testrig and a plugin say to each other.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_protocol::suite::{Case, Excuse, ListedTest, Outcome};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order<'a> {
    /// The first order to a controller: whether it is to collect tests itself.
    Collect(bool),
    /// Answered by `Listed`.
    List(()),
    /// Answered by `Began` and `Result`, or by `Halt` alone. The test `next` is likely to follow.
    Run {
        id: &'a str,
        next: Option<&'a str>,
        /// Whether the test counts for reports. If not, it leaves no evidence.
        counts: bool,
    },
    /// Answered, for each test, by `Began`, its cases, and `Result` or `Done`; and then by `Idle`.
    /// If that comes early, the other tests are ordered again unless the suite is halted.
    RunAll {
        tests: Vec<OrderedTest<'a>>,
        next: Option<&'a str>,
    },
    /// Tear all fixtures down. Answered by `Idle`, as soon as tests have been collected.
    Rest(()),
    /// End the session, after taking in the evidence in these files and folders.
    Finish(&'a [PathBuf]),
    /// The last order to a hosted controller. Its verdict counts only if the evidence `is_whole`.
    Conclude {
        evidence: &'a [PathBuf],
        is_whole: bool,
        /// No failed test counts.
        is_forgiven: bool,
    },
}

#[derive(Serialize)]
pub(crate) struct OrderedTest<'a> {
    pub id: &'a str,
    /// Whether the test counts for reports. If not, it leaves no evidence.
    pub counts: bool,
    /// The cases that have had their turn, in a process that has died.
    pub skip: Vec<&'a str>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Message {
    Started(RunOptions),
    Listed(Collection),
    /// A fixture of the test before failed as it was torn down.
    Late(Verdict),
    /// The test has its id, unless it is the only one of its order.
    Began(Option<String>),
    /// A case of the running test has begun. Several may run at once.
    CaseBegan(String),
    Case(Verdict),
    /// The running test has ended, and has no result besides its cases.
    Done(()),
    /// The process wants to be replaced after this order.
    Retire(()),
    Warning(String),
    /// Why the suite cannot be run, or why the framework fails it in the end.
    Fault(String),
    /// No more tests should run, for this reason. It may come before a `Result`.
    Halt(String),
    Result(Verdict),
    Idle(()),
    /// The exit code that the tests alone would give. From a worker of pytest, it is that of its session.
    Expected(i32),
    /// The framework has exited with 0, and a later step of the command has failed.
    LaterStep(()),
}

/// What the command and the project's configuration ask for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RunOptions {
    /// Whether the command asks for several processes itself. `at_once` has the most that it wants.
    pub is_parallel: bool,
    pub at_once: Option<u32>,
    /// Whether the command asks for the tests of a file to be spread, or to be kept together.
    pub splits: Option<bool>,
    pub most_failures: Option<u32>,
    /// What only works in one process, if anything does.
    pub needs_one_process: Option<String>,
    /// How long a test may take.
    pub seconds: Option<f64>,
    /// The words that the configuration adds to the command.
    pub words: Vec<String>,
    /// Whether the plugin can skip cases, so that a test goes on after one of them has crashed.
    pub resumes: bool,
    #[serde(flatten)]
    pub setup: GlobalSetup,
}

/// What a hosted controller has prepared for the workers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GlobalSetup {
    /// A variable without a value is removed.
    pub variables: BTreeMap<String, Option<String>>,
    /// Only the plugin knows what this means.
    pub shared: serde_json::Value,
    /// What has failed, so that no test can run.
    pub failed: Option<String>,
    /// What that has printed.
    pub output: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Collection {
    pub tests: Vec<ListedTest>,
    /// Files that could not be loaded, or that skipped themselves. Each is run as a test.
    pub unusable: Vec<String>,
    /// What only works in one process, if anything does.
    pub needs_one_process: Option<String>,
    /// What would see only a part of the suite in several, unless the user knows better.
    pub prefers_one_process: Option<String>,
    /// The project has hooks of its own on the session, which may look at the tests that it has collected.
    pub has_own_hooks: bool,
    /// The words of the command that say where tests are, and the way to where ids start from.
    pub locations: Vec<String>,
    pub rootdir: PathBuf,
    /// The groups are the units already, so a file may have several.
    pub has_units: bool,
    /// What people should know.
    pub notes: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Verdict {
    id: Option<String>,
    outcome: Outcome,
    #[serde(default)]
    seconds: f64,
    #[serde(default)]
    message: String,
    #[serde(default)]
    output: String,
    /// What has failed is shared with other tests, as the teardown of a class is.
    #[serde(default)]
    is_shared: bool,
    /// The case has failed only because its subtests have, whose verdicts have come before.
    #[serde(default)]
    pub is_of_subtests: bool,
}

impl From<Verdict> for Case {
    fn from(verdict: Verdict) -> Self {
        Self {
            id: verdict.id,
            time: Duration::try_from_secs_f64(verdict.seconds).unwrap_or_default(),
            output: verdict.output,
            excuse: verdict.is_shared.then_some(Excuse::Denied),
            ..Self::new(verdict.outcome, verdict.message)
        }
    }
}
