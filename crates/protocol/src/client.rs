//! The messages between a client (the dashboard or a command) and its hub.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_plan::{Attributes, IpSwitching, Plan, Rate, Secrets, Users};

use crate::suite::TestRecord;
use crate::view::{AgentView, Point, RunSummary, RunView, Snapshot};
use crate::worker::Counters;
use crate::{AgentName, RunId, Weight};

/// A hub sends a watching client a snapshot at least this often, so silence means trouble.
pub const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// The most runs, points or tests in one answer.
pub const PAGE: u32 = 1000;

/// A hub answers the requests of one connection in their order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Send me snapshots from now on.
    Watch,
    Agents,
    /// The newest runs whose ids are below `before`.
    Runs {
        before: Option<RunId>,
        limit: u32,
    },
    Run(RunId),
    /// The seconds of a run that changed after the cursor of an earlier answer (at first, 0).
    Points {
        run: RunId,
        after: u64,
    },
    /// Likewise its tests, or only the `notable` ones. The page after the last is empty.
    Tests {
        run: RunId,
        after: u64,
        notable: bool,
    },
    Counters(AgentName),
    Submit(Box<Plan>, Secrets),
    Act(Action),
}

/// A change that a person makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Stop(RunId),
    Scale(RunId, Scale),
    Agent(AgentName, AgentChange),
}

/// What a load is to have from now on, in place of its plan's level or stages.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Users(Users),
    Rate(Rate),
    /// A tenth more than it has.
    Up,
    Down,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentChange {
    Online,
    Offline,
    Set {
        /// First forget all that was set before.
        reset: bool,
        weight: Option<Weight>,
        attributes: Attributes,
        addresses: Option<IpSwitching>,
    },
    /// Its users go back to the machine's own address.
    NoAddresses,
    /// Give the name to the next worker that claims it.
    Admit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToClient {
    Answer(Answer),
    Snapshot(Snapshot),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// It is done and stored. The text says what happened.
    Done(String),
    /// Nothing was changed. The text says why, and what to do.
    Refused(String),
    /// The same, but through no fault of the request.
    Failed(String),
    Submitted(RunId),
    Agents(Vec<AgentView>),
    Runs(Vec<RunSummary>),
    Run(Box<RunView>),
    Points {
        points: Vec<Point>,
        cursor: u64,
    },
    Tests {
        tests: Vec<TestRecord>,
        cursor: u64,
    },
    /// The latest samples, oldest first.
    Counters(Vec<Counters>),
}
