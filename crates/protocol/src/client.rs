//! The messages between a client (the dashboard or a command) and its hub.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_metrics::timeline::Interval;
use testrig_plan::{
    Attributes, Baseline, IpSwitching, Latest, Names, Plan, Rate, Secrets, Tolerance, Users,
};

use crate::conditions::Conditions;
use crate::model::{StoredModel, WalkSegment};
use crate::suite::{RunningTest, SuiteCharts, TestRecord, TestResult};
use crate::token::{IssuedToken, Principal};
use crate::view::{AgentPage, AgentView, Point, RunSummary, RunView, Snapshot};
use crate::worker::Counters;
use crate::{AgentName, RunFilter, RunId, Time, Weight, units};

/// A hub sends a watching client a snapshot at least this often, so silence means trouble.
pub const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// The most runs, points or tests in one answer.
pub const PAGE: u32 = 1000;

/// A hub answers the requests of one connection in their order. Those in `docs/api.md` are a promise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Send me snapshots from now on.
    Watch,
    /// The same, but in any rig that is not small they leave the lists of agents to [`Request::AgentPage`].
    WatchPaged,
    Agents,
    /// The agents whose names come `after` this one, and that have changed `since` a revision (at first, 0).
    AgentPage {
        after: Option<AgentName>,
        since: u64,
    },
    /// The newest runs whose ids are below `before`.
    Runs {
        #[serde(default)]
        filter: Box<RunFilter>,
        before: Option<RunId>,
        limit: u32,
    },
    Run(RunId),
    /// The seconds of a run that changed after the cursor of an earlier answer (at first, 0).
    Points {
        run: RunId,
        after: u64,
    },
    /// A page of the intervals of a run's timeline, from a second on. The page after the last is empty.
    Intervals {
        run: RunId,
        from: u32,
    },
    /// A page of a run's tests, or of only the `notable` ones. The page after the last is empty.
    Tests {
        run: RunId,
        after: u64,
        notable: bool,
    },
    /// A page of the results of a run's tests.
    Results {
        run: RunId,
        after: u64,
    },
    /// The map of a suite's tests, and the timeline of its slots.
    SuiteCharts(RunId),
    /// The end of what a running test has printed.
    Output(RunningTest),
    /// A page of the walks of a run's model.
    Walks {
        run: RunId,
        after: u64,
    },
    /// A run's plan, as it can be submitted again.
    Plan(RunId),
    /// What a new load is to be held against.
    Baseline(BaselineQuery),
    /// What a pruning would delete, in words.
    Expired(Retention),
    /// The model that a run has walked.
    ModelOf(RunId),
    /// A model that the hub keeps, by its name.
    Model(String),
    Models,
    Counters(AgentName),
    /// What the connection's token allows.
    #[serde(rename = "pass")]
    Principal,
    Tokens,
    /// The latest actions, the newest first.
    #[serde(rename = "deeds")]
    AuditLog,
    /// The latest lines of a worker's log.
    Log(AgentName),
    Submit(Box<Plan>, Secrets),
    Act(Action),
}

/// The load that a baseline is wanted for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaselineQuery {
    pub name: String,
    pub conditions: Conditions,
    pub latest: Latest,
    pub tolerance: Option<Tolerance>,
}

/// A change that a person makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Stop(RunId),
    Scale(RunId, Scale),
    /// Ends one running test, which then has failed.
    EndTest(RunningTest),
    /// Moves a run one place up the queue.
    Promote(RunId),
    /// Changes all of these agents, or none.
    Agents(Vec<AgentName>, AgentChange),
    Hub(HubAction),
}

/// An action that needs more than the rig's rules: files, processes or tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HubAction {
    /// Submit a run's plan again.
    Repeat(RunId),
    /// Make a load the baseline of those that follow.
    Accept(RunId),
    /// With no names, `Refresh` and `Clean` are for every agent within the token's reach.
    Refresh(Vec<AgentName>),
    /// With no names, the hub's files are cleaned too.
    Clean(Vec<AgentName>),
    Restart(Vec<AgentName>),
    RestartRig,
    /// The answer is the token.
    CreateToken(Principal),
    RevokeToken(String),
    /// Stores a model with its graph, in place of one of the same name.
    AddModel(Names, String),
    RemoveModel(String),
    Prune(Retention),
}

/// Which finished runs stay. One that is past either limit goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    /// How many runs are kept, of those that ended last.
    pub runs: Option<u32>,
    /// How long runs are kept after their end.
    pub age: Option<Duration>,
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits = [
            self.runs.map(|runs| format!("beyond the last {runs}")),
            self.age
                .map(|age| format!("older than {}", units::duration(age))),
        ];
        f.write_str(&Vec::from_iter(limits.into_iter().flatten()).join(" or "))
    }
}

/// An action that was carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditEntry {
    pub at: Time,
    /// The name of the token.
    pub who: String,
    pub what: String,
}

/// Prints an action as the audit log has it.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &[AgentName]| match names {
            [] => "all agents".to_owned(),
            _ => units::list(names.iter().map(ToString::to_string), 50),
        };
        f.write_str(&match self {
            Self::Stop(run) => format!("stopped run {run}"),
            Self::Scale(run, _) => format!("scaled run {run}"),
            Self::EndTest(RunningTest { run, test, agent }) => {
                format!("ended the test {test:.200} on {agent} in run {run}")
            }
            Self::Promote(run) => format!("moved run {run} up the queue"),
            Self::Agents(names, change) => change.in_words(&list(names)),
            Self::Hub(HubAction::Repeat(run)) => format!("ran run {run} again"),
            Self::Hub(HubAction::Accept(run)) => format!("accepted run {run} as the baseline"),
            Self::Hub(HubAction::Refresh(names)) => format!("refreshed {}", list(names)),
            Self::Hub(HubAction::Clean(names)) => {
                format!("deleted the temporary files of {}", list(names))
            }
            Self::Hub(HubAction::Restart(names)) => format!("restarted {}", list(names)),
            Self::Hub(HubAction::RestartRig) => "restarted the rig".to_owned(),
            Self::Hub(HubAction::CreateToken(Principal { name, role, select })) => {
                format!("created the {} token {name} {select}", role.name())
                    .trim_end()
                    .to_owned()
            }
            Self::Hub(HubAction::AddModel(names, _)) => {
                format!("stored the model {:.200}", names.name)
            }
            Self::Hub(HubAction::RemoveModel(name)) => format!("removed the model {name:.200}"),
            Self::Hub(HubAction::Prune(retention)) => format!("deleted the runs {retention}"),
            Self::Hub(HubAction::RevokeToken(name)) => format!("revoked the token {name}"),
        })
    }
}

/// What a load is to have from now on, in place of its plan's level or stages.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Users(Users),
    Rate(Rate),
    /// A tenth more than the load has now.
    Up,
    Down,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentChange {
    Online,
    /// Takes the agent offline, for a reason that may be empty.
    Offline(String),
    Set {
        /// First forget all that was set before.
        reset: bool,
        weight: Option<Weight>,
        attributes: Attributes,
        addresses: Option<IpSwitching>,
    },
    /// The agent's users go back to the machine's own address.
    NoAddresses,
    /// Take the agent off the list, and refuse its worker.
    Remove,
    /// Give the name to the next worker that claims it.
    Admit,
}

impl AgentChange {
    fn in_words(&self, agents: &str) -> String {
        match self {
            Self::Online => format!("brought {agents} online"),
            Self::Offline(reason) => format!("took {agents} offline: {reason:.200}")
                .trim_end_matches(": ")
                .to_owned(),
            Self::Set {
                reset,
                weight,
                attributes,
                addresses,
            } => {
                let parts = [
                    reset.then(|| "back to the worker's own".to_owned()),
                    weight.map(|weight| format!("weight {weight}")),
                    (!attributes.is_empty()).then(|| attributes.to_string()),
                    addresses.as_ref().map(ToString::to_string),
                ];
                format!(
                    "set {agents}: {}",
                    units::list(parts.into_iter().flatten(), 4)
                )
            }
            Self::NoAddresses => format!("took the source addresses from {agents}"),
            Self::Remove => format!("removed {agents}"),
            Self::Admit => format!("admitted {agents}"),
        }
    }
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
    /// The action is done and stored. The text says what happened.
    Done(String),
    /// Nothing was changed. The text says why, and what to do.
    Refused(String),
    /// The request was not carried out, through no fault of its own.
    Failed(String),
    Submitted(RunId),
    Agents(Vec<AgentView>),
    AgentPage(AgentPage),
    Runs(Vec<RunSummary>),
    Run(Box<RunView>),
    Intervals(Vec<Interval>),
    Points {
        points: Vec<Point>,
        cursor: u64,
    },
    Tests {
        tests: Vec<TestRecord>,
        cursor: u64,
    },
    /// How a hub sends [`Self::Tests`], so that it need not read what it has stored.
    #[serde(rename(serialize = "tests"), skip_deserializing)]
    StoredTests {
        tests: Box<serde_json::value::RawValue>,
        cursor: u64,
    },
    Results {
        tests: Vec<TestResult>,
        cursor: u64,
    },
    SuiteCharts(SuiteCharts),
    Output(String),
    Plan(Box<Plan>),
    Baseline(Option<Box<Baseline>>),
    Walks {
        segments: Vec<WalkSegment>,
        cursor: u64,
    },
    /// A model's names and its graph.
    Model(Names, String),
    Models(Vec<StoredModel>),
    /// The latest samples, oldest first.
    Counters(Vec<Counters>),
    #[serde(rename = "pass")]
    Principal(Principal),
    Tokens(Vec<IssuedToken>),
    #[serde(rename = "deeds")]
    AuditLog(Vec<AuditEntry>),
}
