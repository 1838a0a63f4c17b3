//! What passes between the hub and a worker about tests.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_files::Content;
use testrig_plan::Attributes;

use super::{Outcome, TestNumber};

/// One entry of the listing that an agent uploads. No two have the same id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListedTest {
    pub id: String,
    /// Tests of one file are cheaper together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Tests of one group must share a process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl ListedTest {
    /// A test that is in no file and no group.
    pub fn alone(id: String) -> Self {
        let (file, group) = (None, None);
        Self { id, file, group }
    }

    /// The name that is the path of the test's source file, if any is.
    pub fn source(&self) -> &str {
        let file = self.file.as_deref().filter(|file| !file.is_empty());
        file.or(self.id.split("::").next()).unwrap_or_default()
    }
}

/// How a suite's command wants it run, as an agent has learned from the framework.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    /// The most processes at once on an agent.
    pub at_once: Option<u32>,
    /// Only one agent may be at work at a time, as the tests may share something beyond it.
    pub is_serial: bool,
    /// No test begins after so many have failed.
    pub most_failures: Option<u32>,
    /// The framework has a last step, for which one agent needs the evidence of all.
    pub concludes: bool,
    /// This agent should conclude the suite, because it has begun the session that others share.
    pub leads: bool,
    /// `tests.split` could take the suite's units apart.
    pub can_split: bool,
}

/// What the other agents have left for the one that concludes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteEvidence {
    pub evidence: Vec<Content>,
    /// The id and the message of each failure whose evidence was lost with its agent.
    pub failures: Vec<(String, String)>,
    /// Tests have failed, and none of those failures counts.
    #[serde(default)]
    pub excuses_failures: bool,
}

/// The framework's last word on the whole suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    #[serde(rename = "ruling")]
    pub verdict: FrameworkVerdict,
    /// What the framework has printed besides results, such as a table of coverage.
    pub summary: String,
}

impl Conclusion {
    /// Failed tests and a coverage gate give the same exit code. If the tests are excused, the gate still counts.
    pub fn reveal_gate(&mut self) {
        let is_gate = |line: &&str| {
            line.contains("threshold") && (line.contains("not met") || line.contains("not meet"))
        };
        if self.verdict == FrameworkVerdict::TestsFailed
            && let Some(line) = self.summary.lines().find(is_gate)
        {
            self.verdict = FrameworkVerdict::Failed(line.trim().to_owned());
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameworkVerdict {
    /// The outcomes of the tests decide.
    #[default]
    None,
    /// The framework fails the suite because tests have failed.
    TestsFailed,
    /// The framework has found no test to run.
    Empty,
    /// The framework fails the suite for this reason of its own.
    Failed(String),
    /// The framework passes the suite, although a test has failed or none has run.
    Passed,
}

/// Which agents can run each other's binaries.
pub fn platform(attributes: &Attributes) -> String {
    let parts = ["os", "arch"].map(|name| attributes.get(name).unwrap_or_default());
    parts.join("/").to_lowercase()
}

/// How an agent comes by its test binaries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Build {
    /// The agent makes what it needs, for itself alone.
    #[default]
    Own,
    /// The agent makes the binaries, and uploads them for the others.
    Share,
    /// Another agent is making the binaries.
    Await,
    Use(Content),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestSequence {
    pub number: u32,
    #[serde(with = "super::runs")]
    pub orders: Vec<TestOrder>,
}

/// An order to run a test once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestOrder {
    pub test: TestNumber,
    /// The test's index in the agent's own listing.
    pub index: u32,
    /// The revision of the first order that had it. A worker has seen it if it has seen that.
    pub since: u32,
    /// The test has failed before, and is to run alone in a new process.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// What has failed is the test's unit as a whole, so all of that runs with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_unit: bool,
    /// If set, the test runs in a new process, after the tests at these indexes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Vec<u32>>,
    /// The trial has a fresh copy of the folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
}

/// An order to end a test, if it is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndOrder {
    /// The test's index in the agent's own listing.
    pub index: u32,
    /// The name of the token that asks for it.
    pub by: String,
}

/// Where and when a test ran, by the clock of its job.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotTime {
    /// The slot's number on its agent, from 0.
    pub slot: u32,
    pub began: Duration,
    /// `None` while the test runs.
    pub ended: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub test: TestNumber,
    /// Attempts of one lease with the same number ran in one process, or at least in one slot.
    pub chain: u32,
    pub time: Duration,
    pub slot_time: Option<SlotTime>,
    pub cases: Vec<Case>,
    /// Cases that do not fit one report go ahead of the rest, in parts that are numbered from 1.
    /// The rest is then part 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<u32>,
    /// A command that does the same without testrig, if the attempt is a trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The result's id, unless that is the test's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub outcome: Outcome,
    pub time: Duration,
    /// One line on why the case did not pass.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excuse: Option<Excuse>,
}

/// Whether a failure of a case leaves the verdict alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Excuse {
    /// The hub marks each quarantined case, whatever its outcome.
    Quarantined,
    /// The failure is that of a fixture which other tests share, so no quarantine covers it.
    Denied,
}

impl Case {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self {
            id: None,
            outcome,
            time: Duration::ZERO,
            message: message.into(),
            output: String::new(),
            excuse: None,
        }
    }

    pub fn is_quarantined(&self) -> bool {
        self.excuse == Some(Excuse::Quarantined)
    }

    /// The case of a test that a person has ended.
    pub fn ended_by(name: &str) -> Self {
        Self::new(Outcome::Crashed, format!("it was ended by {name}"))
    }

    /// The outcome of an attempt. Without a result there is no pass.
    pub fn worst(cases: &[Self]) -> Outcome {
        let outcomes = cases.iter().map(|case| case.outcome);
        outcomes.max().unwrap_or(Outcome::NotExecuted)
    }
}
