//! What passes between the hub and a worker about tests.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_files::Content;
use testrig_plan::Attributes;

use super::{Outcome, TestNumber};

/// One entry of the listing that an agent uploads. No two have the same id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub id: String,
    /// Tests of one file are cheaper together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Tests of one group must share a process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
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
    /// It makes what it needs, for itself alone.
    #[default]
    Own,
    /// It makes them, and uploads them for the others.
    Share,
    /// Another is making them.
    Await,
    Use(Content),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Strand {
    pub number: u32,
    pub turns: Vec<Turn>,
}

/// An order to run a test once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub test: TestNumber,
    /// In the agent's own listing.
    pub index: u32,
    /// The revision of the first order that had it. A worker has seen it if it has seen that.
    pub since: u32,
    /// It has failed before, and is to run alone in a new process.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// If set, it runs in a new process, after the tests at these indexes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Vec<u32>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub test: TestNumber,
    /// Attempts of one lease with the same number ran in one process, or at least in one slot.
    pub chain: u32,
    pub time: Duration,
    pub cases: Vec<Case>,
    /// For a trial, a command that does the same without testrig.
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
    /// One line on why it did not pass.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Case {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self {
            id: None,
            outcome,
            time: Duration::ZERO,
            message: message.into(),
            output: String::new(),
        }
    }

    /// The outcome of an attempt. Without a result there is no pass.
    pub fn worst(cases: &[Self]) -> Outcome {
        let outcomes = cases.iter().map(|case| case.outcome);
        outcomes.max().unwrap_or(Outcome::NotExecuted)
    }
}
