//! What a hub stores: enough to rebuild its controller.
//!
//! Stores outlive versions. A new field needs `#[serde(default)]`, and none may be renamed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_plan::{Attributes, IpSwitching, Plan};

use crate::load_record::{LoadPart, LoadRecord, LoadTotals, SeriesLog};
use crate::measures::Totals;
use crate::model::{ModelProgress, WalkSegment};
use crate::replay::{Counts, Findings};
use crate::suite::{Build, CompactTest, Health, ProjectDurations, SuiteRecord};
use crate::token::Digest;
use crate::view::{Event, RunView, Usage};
use crate::worker::{AgentPosition, Instance, JobStatus, Progress};
use crate::{AgentName, LeaseId, RunId, Time, Weight};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub name: AgentName,
    /// The digest of the secret that the name is bound to. `None` lets the next worker have it.
    pub secret: Option<Digest>,
    pub offline: bool,
    /// What the worker says of itself.
    pub weight: Weight,
    pub attributes: Attributes,
    /// What a person has set, which wins.
    pub set_weight: Option<Weight>,
    pub set_attributes: Attributes,
    #[serde(default)]
    pub addresses: Option<IpSwitching>,
    #[serde(default)]
    pub monitor_only: bool,
    #[serde(default)]
    pub offline_reason: String,
    /// The agent is in no list, and its worker is refused.
    #[serde(default)]
    pub removed: bool,
    /// The agent is forgotten when its worker goes.
    #[serde(default)]
    pub ephemeral: bool,
    /// The version of its latest worker.
    #[serde(default)]
    pub version: Option<String>,
    #[serde(default)]
    pub slots: Option<u32>,
    /// When the agent's worker was last heard, unless that is connected.
    #[serde(default)]
    pub away_since: Option<Time>,
}

/// A run that has not finished. Its plan is stored once, beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub id: RunId,
    pub submitted: Time,
    /// When the work began.
    pub started: Option<Time>,
    /// When and why the run was told to end.
    pub closed: Option<(Time, Closing)>,
    pub events: Vec<Event>,
    /// When the run first had an agent.
    #[serde(default)]
    pub enlisted: Option<Time>,
    /// What workers have warned of.
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub suite: SuiteRecord,
    #[serde(default)]
    pub load: LoadRecord,
    #[serde(default)]
    pub replay: Findings,
    /// A model's progress, from the first report of its execution on.
    #[serde(default)]
    pub model: Option<Box<ModelProgress>>,
    /// A step of the model that failed when the execution could no longer be told.
    #[serde(default)]
    pub late_failure: Option<Box<crate::model::Failure>>,
    /// The run queues as if it had this id, once it has changed places with another run.
    #[serde(default)]
    pub place: Option<RunId>,
}

/// Why a run takes no more agents and starts no more work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    /// The run's time is up, its last iteration has started, or its last test has ended.
    Complete,
    Stopped,
    /// The run cannot go on, for this reason.
    GivenUp(String),
    /// An agent cannot make its share, for this reason.
    Overtaxed(String),
    /// A threshold did not hold, as this says, and was to end the run.
    Aborted(String),
    /// There are no unique rows left, as this says.
    Exhausted(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaseRecord {
    pub id: LeaseId,
    pub agent: AgentName,
    pub instance: Instance,
    pub weight: Weight,
    /// The longest that the worker may believe a heartbeat is good for.
    pub term: Duration,
    pub state: LeaseState,
    /// The revision of the latest order.
    pub revision: u32,
    /// The revision of the latest order that took something away.
    pub lowered_in: u32,
    /// The sequence number of the latest report.
    pub sequence: u64,
    pub progress: Progress,
    /// Set if the lease ran out, even if its last report came afterwards.
    pub gap: Option<Gap>,
    /// The lease has been given a share, or tests.
    #[serde(default)]
    pub worked: bool,
    /// How much longer the lease may take to prepare and to finish, because its plan deploys.
    #[serde(default)]
    pub allowance: Duration,
    #[serde(default, rename = "seat")]
    pub position: AgentPosition,
    #[serde(default, rename = "standing")]
    pub status: JobStatus,
    #[serde(default)]
    pub suite: SuitePart,
    #[serde(default)]
    pub load: LoadPart,
    #[serde(default)]
    pub replay: Counts,
}

/// What a lease has to do with a suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuitePart {
    pub environment: usize,
    pub platform: String,
    pub build: Build,
    /// The number of sequences that the lease has been given.
    #[serde(rename = "strands")]
    pub sequences: u32,
    pub health: Health,
    /// The lease has ended without leaving its evidence or its artifacts, and its passes have been made pending again.
    #[serde(default)]
    pub redone: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeaseState {
    Preparing,
    /// Prepared, and not yet given a share.
    Ready,
    Working,
    /// The worker was told to finish within `grace`.
    Draining {
        grace: Duration,
    },
    /// The lease's last report is in, or it never had a share.
    Done,
    Failed(String),
    /// The lease ran out, and its last report has not come.
    Lost,
}

/// The time for which an agent was silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// How far into the run its last report was.
    pub from: Duration,
    /// How far into the run its share was given away.
    pub to: Duration,
}

/// Changes that are stored together or not at all.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub agents: Vec<AgentRecord>,
    /// Agents to be deleted, before the changed ones are stored.
    pub forgotten: Vec<AgentName>,
    /// Runs that are new to the store.
    pub plans: BTreeMap<RunId, Arc<Plan>>,
    pub runs: Vec<RunRecord>,
    pub leases: Vec<LeaseRecord>,
    /// Totals to be added to what is stored for the same seconds.
    pub seconds: BTreeMap<(RunId, u32), Totals>,
    /// The series that have come since the last batch.
    pub series: BTreeMap<RunId, SeriesLog>,
    /// Each entry replaces a run's stored totals, and has all its series so far, those of this batch too.
    pub totals: BTreeMap<RunId, LoadTotals>,
    /// Counters by the second. Each replaces what is stored for the same machine or program.
    pub usage: BTreeMap<(RunId, u32), Machines>,
    pub tests: Vec<(RunId, CompactTest)>,
    pub segments: Vec<(RunId, WalkSegment)>,
    pub durations: Vec<ProjectDurations>,
    /// Each result replaces its run's record and leases.
    pub results: Vec<RunView>,
    /// Whether a webhook is to hear of those.
    pub announces: bool,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        let Self {
            agents,
            forgotten,
            plans,
            runs,
            leases,
            seconds,
            series,
            totals,
            usage,
            tests,
            segments,
            durations,
            results,
            announces: _,
        } = self;
        let parts = [
            agents.len(),
            forgotten.len(),
            plans.len(),
            runs.len(),
            leases.len(),
            seconds.len(),
            series.len(),
            totals.len(),
            usage.len(),
            tests.len(),
            segments.len(),
            durations.len(),
            results.len(),
        ];
        parts.iter().all(|&length| length == 0)
    }
}

/// The counters of one second of a load.
#[derive(Clone, Debug, Default)]
pub struct Machines {
    pub monitors: Vec<Usage>,
    pub agents: Vec<Usage>,
}

/// What a store holds of the agents and of the runs that have not finished.
#[derive(Clone, Debug, Default)]
pub struct Saved {
    pub agents: Vec<AgentRecord>,
    pub runs: Vec<SavedRun>,
}

#[derive(Clone, Debug)]
pub struct SavedRun {
    pub plan: Arc<Plan>,
    pub record: RunRecord,
    /// The leases in the order of their numbers, which start at 0.
    pub leases: Vec<LeaseRecord>,
    /// The tests in the order of their numbers.
    pub tests: Vec<CompactTest>,
    pub totals: LoadTotals,
    /// The series that are not in the totals yet.
    pub series: SeriesLog,
}

impl SavedRun {
    /// A run that has just been submitted.
    pub fn new(id: RunId, plan: Arc<Plan>, submitted: Time) -> Self {
        let record = RunRecord {
            id,
            submitted,
            started: None,
            closed: None,
            events: Vec::new(),
            enlisted: None,
            warnings: Vec::new(),
            suite: SuiteRecord::default(),
            load: LoadRecord::default(),
            replay: Findings::default(),
            model: None,
            late_failure: None,
            place: None,
        };
        let (leases, tests, totals, series) = Default::default();
        Self {
            plan,
            record,
            leases,
            tests,
            totals,
            series,
        }
    }
}
