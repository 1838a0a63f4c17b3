//! A test that is running, as viewers see it and name it.

use serde::{Deserialize, Serialize};

use super::TestNumber;
use crate::{AgentName, RunId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub id: String,
    pub agent: AgentName,
    pub seconds: f64,
    #[serde(default)]
    pub number: TestNumber,
    /// The slot's number on its agent, from 0.
    #[serde(default)]
    pub slot: u32,
    /// How long the test took in the last run that had it.
    pub usual_seconds: Option<f64>,
    /// The test is far past its usual time.
    #[serde(default)]
    pub overdue: bool,
    /// The name of the token that is ending it.
    pub ended_by: Option<String>,
}

/// Names a running test in a request. In a matrix, one id may be running on several agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningTest {
    pub run: RunId,
    pub test: String,
    pub agent: AgentName,
}

impl RunningTest {
    /// The refusal for a test that is not running.
    pub fn absence(&self) -> String {
        let Self { run, test, agent } = self;
        format!("{test:.200} is not running on {agent} in run {run}; it may have finished")
    }
}
