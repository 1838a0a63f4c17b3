//! What people and their scripts see. The field names here are a promise.

mod agent_page;
mod load;
mod monitor;
mod script;
mod series;
mod streams;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
pub use testrig_plan::Kind;
use testrig_plan::{Attributes, IpSwitching, Origin};

pub use self::agent_page::{AgentEntry, AgentPage};
pub use self::load::{
    Asked, Capacity, CapacityTrial, ErrorCount, Iterations, LoadView, Point, ScenarioView,
    StepView, ThresholdView, Timing, TransactionView,
};
pub use self::monitor::{MonitorView, Spread, Usage};
pub use self::script::{CheckView, MetricView, ScriptView};
pub use self::series::{HistogramView, IntervalView, Latency, SeriesView};
use crate::comparison::Comparison;
use crate::conditions::Conditions;
use crate::files::RunUploads;
use crate::model::ModelView;
use crate::replay::{Counts, ReplayView};
use crate::suite::{AgentTests, BucketView, SuiteView};
use crate::worker::{Counters, Disk, Stage};
use crate::{AgentName, RunId, Time, Verdict, Weight, units};

/// The rig at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub now: Time,
    pub agents: Vec<Arc<AgentView>>,
    /// The rig is large, so its agents and those of its runs are left out, to be fetched by page.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paged: bool,
    /// The queued and running runs, oldest first.
    pub runs: Vec<RunView>,
    /// The latest events, oldest first.
    pub events: Vec<Event>,
}

/// Something that happened, in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub at: Time,
    /// In the rig's log, the run that the event is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    pub warning: bool,
    pub text: String,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(run) = self.run {
            write!(f, "run {run}: ")?;
        }
        f.write_str(&units::printable(&self.text))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentView {
    pub name: AgentName,
    pub state: AgentState,
    /// The agent is finishing work in hand, and gets no more of it.
    pub draining: bool,
    pub connected: bool,
    pub weight: Weight,
    pub attributes: Attributes,
    pub run: Option<RunId>,
    /// The users that the agent's worker last reported.
    pub users: u32,
    pub cpu_percent: f32,
    pub memory_bytes: u64,
    /// The latest sample, while the agent is connected.
    pub counters: Option<Counters>,
    #[serde(default)]
    pub monitor_only: bool,
    /// The agent leaves the list when its worker goes.
    #[serde(default)]
    pub ephemeral: bool,
    #[serde(default)]
    pub ip_switching: Option<IpSwitching>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub offline_reason: String,
    /// The weight that an admin has set, in place of the worker's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_weight: Option<Weight>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub set_attributes: Attributes,
    /// The network interfaces, each as its name and its addresses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interfaces: Vec<String>,
    /// The version of the agent's latest worker.
    #[serde(default)]
    pub version: Option<String>,
    /// Why that is not the hub's version.
    #[serde(default)]
    pub upgrade: Option<String>,
    /// How many tests the agent runs at once.
    #[serde(default)]
    pub slots: Option<u32>,
    /// The agent's disk, while it is connected.
    #[serde(default)]
    pub disk: Option<Disk>,
    /// The seconds since the worker was last heard, unless that is connected.
    #[serde(default)]
    pub away_seconds: Option<u64>,
}

/// The attributes that every worker reports of its machine.
pub const MACHINE_ATTRIBUTES: [&str; 5] = ["os", "arch", "hostname", "cores", IP_SWITCHING];
/// The attribute that says, by `yes` or `no`, whether an agent's platform can add source addresses.
pub const IP_SWITCHING: &str = "ip_switching";

impl AgentView {
    /// The attributes that people gave come first: they are what tells agents apart.
    pub fn attributes_in_order(&self) -> Vec<(&str, &str)> {
        let mut attributes: Vec<_> = self.attributes.iter().collect();
        attributes.sort_by_key(|(name, _)| MACHINE_ATTRIBUTES.iter().position(|own| own == name));
        attributes
    }

    /// Who gave an attribute its value, or with none, the agent its weight.
    pub fn source_of(&self, attribute: Option<&str>) -> &'static str {
        match attribute {
            None if self.set_weight.is_some() => "admin",
            Some(name) if self.set_attributes.get(name).is_some() => "admin",
            Some(name) if MACHINE_ATTRIBUTES.contains(&name) => "machine",
            _ => "worker",
        }
    }

    /// The attributes as `name=value` pairs.
    pub fn attributes_in_words(&self) -> String {
        let pairs = self.attributes_in_order().into_iter();
        let pairs: Vec<_> = pairs
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        pairs.join(" ")
    }

    pub fn away_in_words(&self) -> Option<String> {
        Some(units::duration(Duration::from_secs(self.away_seconds?)))
    }

    /// Whether the agent takes no deployment for lack of room.
    pub fn is_nearly_full(&self) -> bool {
        self.disk.is_some_and(|disk| disk.is_nearly_full())
    }

    /// The agent's state in a word.
    pub fn label(&self) -> &'static str {
        match self.state {
            _ if self.draining => "draining",
            AgentState::Ready if self.monitor_only => "monitor",
            AgentState::Ready if self.is_nearly_full() => "disk full",
            AgentState::Ready => "ready",
            AgentState::Running => "running",
            AgentState::Waiting => "waiting",
            AgentState::Disconnected => "disconnected",
            AgentState::Offline => "offline",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Running,
    Ready,
    /// The agent's worker has another protocol, and cannot join yet.
    Waiting,
    Disconnected,
    Offline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Queued,
    Running,
    Finished,
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Finished => "finished",
        })
    }
}

/// A run in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub id: RunId,
    pub name: String,
    /// What TestOptimal's `saveStat` gave.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub kind: Kind,
    pub state: RunState,
    pub verdict: Option<Verdict>,
    pub submitted_at: Time,
    /// Why the run is waiting for agents.
    pub waiting: Option<String>,
    /// The name of the token that submitted the run.
    pub owner: String,
    pub agents: Vec<AgentName>,
    /// How many agents a brief list has left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_agents: Option<usize>,
    /// How long the run has worked.
    pub seconds: Option<f64>,
    /// The run's place in the queue, from 1.
    pub place: Option<u32>,
    #[serde(flatten)]
    pub origin: Origin,
}

impl RunSummary {
    /// The most agents that a brief list names for one run.
    pub const FIRST_AGENTS: usize = 12;
    /// A page of runs ends with the one that takes its names of agents past this.
    pub const AGENTS_IN_A_PAGE: usize = 40_000;

    pub fn agent_count(&self) -> usize {
        self.agents.len() + self.more_agents.unwrap_or(0)
    }

    /// The run's name, with any description.
    pub fn title(&self) -> String {
        match self.description.as_str() {
            "" => self.name.clone(),
            more => format!("{} ({more})", self.name),
        }
    }
}

/// A run so far or, once it has finished, its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunView {
    pub id: RunId,
    pub name: String,
    /// What TestOptimal's `saveStat` gave.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The name of the token that submitted it.
    #[serde(default)]
    pub owner: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub kind: Kind,
    pub state: RunState,
    /// `None` until the run has finished.
    pub verdict: Option<Verdict>,
    /// Everything that keeps the run from passing, the gravest first.
    pub reasons: Vec<String>,
    /// What went wrong without deciding the verdict.
    pub warnings: Vec<String>,
    /// Why the run is waiting for agents.
    pub waiting: Option<String>,
    /// The run starts no more work, and waits for the last of it.
    pub ending: bool,
    pub submitted_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub agents: Vec<RunAgent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<LoadView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<SuiteView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelView>,
    /// A suite's buckets. A snapshot has only those that are being worked on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buckets: Option<Vec<BucketView>>,
    /// The proxies that the run's requests go through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proxies: Vec<String>,
    /// The run's target and its level. Only a result has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    /// The run that this one is held against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<RunId>,
    /// The comparison with the baseline. The hub has it only for a load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// What was printed by each setup, listing or cleanup that failed. Not in a snapshot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<AgentOutput>,
    /// What agents have left with the hub. Only in a result, and not in `result.json`.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "belongings")]
    pub uploads: RunUploads,
    /// The last 100 things that happened.
    pub events: Vec<Event>,
}

/// What agents have printed. Those that printed the same share an entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentOutput {
    pub agents: Vec<AgentName>,
    pub output: String,
}

/// The part of a run that is particular to its kind.
#[derive(Clone, Copy)]
pub enum WorkView<'a> {
    Load(&'a LoadView),
    Tests(&'a SuiteView),
    Replay(&'a ReplayView),
    Model(&'a ModelView),
}

impl WorkView<'_> {
    /// The progress from 0 to 1, and in words.
    pub fn progress(self) -> (f64, String) {
        match self {
            Self::Load(load) => (load.progress(), load.progress_in_words()),
            Self::Tests(suite) => (suite.progress(), suite.progress_in_words()),
            Self::Replay(replay) => (replay.progress(), replay.progress_in_words()),
            Self::Model(model) => (model.progress, model.progress_in_words()),
        }
    }
}

impl RunView {
    pub fn work(&self) -> Option<WorkView<'_>> {
        match self.kind {
            Kind::Load => self.load.as_ref().map(WorkView::Load),
            Kind::Tests => self.suite.as_ref().map(WorkView::Tests),
            Kind::Replay => self.replay.as_ref().map(WorkView::Replay),
            Kind::Model => self.model.as_ref().map(WorkView::Model),
        }
    }

    /// Where the run stands, in a word.
    pub fn phase(&self) -> String {
        match self.verdict {
            Some(verdict) => verdict.to_string(),
            None if self.ending => "finishing".to_owned(),
            None if self.waiting.is_some() => "waiting".to_owned(),
            None if self.started_at.is_none() => "preparing".to_owned(),
            None => "running".to_owned(),
        }
    }

    /// Requests in the latest whole second or, in a result, on average.
    pub fn rate(&self) -> f64 {
        let load = self.load.as_ref();
        match (self.state, load.and_then(|load| load.latest_rate)) {
            (RunState::Finished, _) => load.map_or(0.0, |load| load.rate),
            (_, Some(rate)) => rate,
            _ => self.agents.iter().fold(0.0, |sum, agent| sum + agent.rate),
        }
    }
}

/// One agent's part in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunAgent {
    pub name: AgentName,
    pub weight: Weight,
    /// The most users that the agent had.
    pub users: u32,
    pub requests: u64,
    pub failed: u64,
    /// Requests in the agent's latest whole second or, in a result, on average.
    pub rate: f64,
    pub latency_ms: Latency,
    /// The agent's lease ran out, and its last work was never reported.
    pub lost: bool,
    /// What the agent is doing, before and after its work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// How much of the deployment the agent had to fetch.
    #[serde(default)]
    pub bytes_fetched: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<AgentTests>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Counts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strain: Option<StrainView>,
}

/// How hard an agent's load threads had it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StrainView {
    /// The share of the time for which the load's threads were busy, on average.
    pub cpu_percent: f64,
    /// The share of the time for which the threads waited for a core.
    pub waiting_for_cpu_percent: f64,
    pub lateness_ms: Latency,
}
