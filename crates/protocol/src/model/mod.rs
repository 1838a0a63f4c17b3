//! Model-based tests: what executors are told, what a hub stores, and what people see.

mod steps;
mod view;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::steps::{
    ABORT, Attach, Data, ExecutorHello, FromExecutor, LAUNCH, Status, Step, StepKind, StepResult,
    ToExecutor, WantedExecution,
};
pub use self::view::{
    Coverage, ElementView, ExecutorState, ExecutorView, Failure, ModelView, Moment,
};
use crate::Time;
use crate::worker::Instance;

/// A vertex or an edge, by its place among all those of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ElementId(pub u32);

impl ElementId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// All that an execution needs to go on after a restart, and all that it shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelProgress {
    pub view: ModelView,
    /// The progress of each goal.
    #[serde(rename = "legs")]
    pub goals: Vec<GoalProgress>,
    /// The executors that may have a step in hand, and come back to say that it failed.
    pub awaited: Vec<Instance>,
    /// The leases of the executors that workers have started.
    pub leases: Vec<(Instance, u32)>,
    pub ending: Option<Ending>,
}

/// How far a goal has got through its generators.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GoalProgress {
    /// The number of generators that are done.
    pub done: usize,
    /// The length of all walks, and their seconds, when the next one began.
    pub since: (u64, f64),
    /// The elements that the current generator was to reach, and has reached.
    pub reached: BTreeSet<ElementId>,
    /// A walk has gone its predefined path to the end.
    pub has_path: bool,
}

/// Why an execution is over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The goal is met, or a step has failed.
    Complete,
    /// The run was closed.
    Halted,
    GivenUp(String),
}

/// What an execution tells the controller.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelReport {
    pub progress: ModelProgress,
    /// The segments that were walked since the report before.
    pub segments: Vec<WalkSegment>,
    /// New events, each with whether it is a warning.
    pub events: Vec<(bool, String)>,
}

/// Elements that a walk went through in a row, and that its executor has answered for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WalkSegment {
    /// The walk's number, from 1.
    pub walk: u32,
    pub executor: String,
    /// The walk was made to shrink a failure.
    pub is_trial: bool,
    pub elements: Vec<ElementId>,
}

/// A model that a hub keeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredModel {
    #[serde(flatten)]
    pub names: testrig_plan::Names,
    pub vertices: usize,
    pub edges: usize,
    pub owner: String,
    pub added_at: Time,
}
