//! Steps and their answers, and the messages that carry them between a hub and an executor.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_plan::{Invalid, written_as_text};

use crate::worker::Instance;
use crate::{LeaseId, RunId, units};

pub use testrig_plan::{ABORT, LAUNCH};

/// A walk's variables. Those that all its models share are named `global.NAME`.
pub type Data = serde_json::Map<String, serde_json::Value>;

/// A step as an executor reads it. The field names are a promise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub model: String,
    pub id: String,
    pub name: String,
    pub kind: StepKind,
    pub data: Data,
}

impl Step {
    /// [`LAUNCH`] or [`ABORT`].
    pub fn control(model: &str, name: &str) -> Self {
        Self {
            model: model.to_owned(),
            id: name.to_owned(),
            name: name.to_owned(),
            kind: StepKind::Control,
            data: Data::new(),
        }
    }

    pub fn is(&self, control: &str) -> bool {
        self.kind == StepKind::Control && self.name == control
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Vertex,
    Edge,
    Control,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Pass,
    Fail,
}

impl FromStr for Status {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().to_lowercase().as_str() {
            "pass" | "passed" | "success" | "ok" | "true" => Ok(Self::Pass),
            "fail" | "failed" | "failure" | "error" | "false" => Ok(Self::Fail),
            _ => Err(Invalid::new(
                format!("`{text:.40}` is no status"),
                "use pass or fail",
            )),
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
        })
    }
}

written_as_text!(Status, "\"pass\" or \"fail\"");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub status: Status,
    pub result: String,
    /// Variables to set.
    pub data: Data,
    /// What two failures share if they are the same one, where the result does not show it.
    pub cause: String,
    /// What the executor logged during a step that failed.
    pub output: String,
}

impl StepResult {
    pub fn failure(result: impl Into<String>) -> Self {
        Self {
            status: Status::Fail,
            result: result.into(),
            ..Self::default()
        }
    }

    /// The failure that stands for an answer that did not come.
    pub fn of_silence(limit: Duration) -> Self {
        Self::failure(format!(
            "its executor was silent past timeouts.test, which is {}",
            units::duration(limit)
        ))
    }
}

/// Which execution an executor wants.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WantedExecution {
    Run(RunId),
    /// The newest of this model, or the next to start within so long.
    Model(String, Duration),
    /// The execution of a worker's lease. Only the worker and its hub know the instance.
    Lease(LeaseId, Instance),
}

/// The first message of an executor's connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attach {
    pub wanted: WantedExecution,
    pub hello: ExecutorHello,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExecutorHello {
    pub name: String,
    /// A key that is the same each time that the executor attaches. An executor without one cannot come back.
    pub key: Option<Instance>,
    /// A step that failed as an earlier connection broke, which the hub may not have heard of.
    pub unheard: Option<(String, StepResult)>,
    /// The number of the lease of the executor's worker. The hub fills it in.
    pub lease: Option<u32>,
    /// The executor asks for each step in TestOptimal's protocol, so only the hub can time it. The hub fills it in.
    pub is_polling: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromExecutor {
    /// The result of a step, with whether the executor wants to leave.
    Answer(StepResult, bool),
    /// The executor's command cannot be started, for this reason.
    Unstarted(String),
}

/// What a hub tells an executor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToExecutor {
    /// The executor is attached to this run, whose steps may take this long.
    Welcome(RunId, Duration),
    /// The next step, with the number of its walk.
    Step(Step, u32),
    /// There is nothing more to do.
    Done,
    /// There is nothing more to do, and the execution has not taken the executor's last answer.
    TooLate,
    /// The executor was refused, or has been dropped, for this reason.
    Dismissed(String),
}
