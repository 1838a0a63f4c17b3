//! The messages between a worker and its hub.
//!
//! An [`Order`] states all that a worker should be doing, so the latest one is enough after any
//! break. A [`Report`] is kept and sent again until the hub says that it is stored.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_files::Content;
use testrig_plan::{Attributes, IpSwitching, Once, Plan, Secrets, Shape};

use crate::console::Console;
use crate::files::AgentUploads;
use crate::grant::{Grant, GrantUsage};
use crate::measures::{Readings, Sample};
use crate::pace::{HeartbeatPace, ReportPace};
use crate::replay::Findings;
use crate::suite::{
    Attempt, Build, Conclusion, EndOrder, Rules, SlotTime, SuiteEvidence, TestNumber, TestSequence,
};
use crate::token::Secret;
use crate::{AgentName, Cause, LeaseId, RunId, Weight};

pub const MOST_SLOTS: u32 = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromWorker {
    /// The first message of every connection.
    Hello(Hello),
    /// The first message of a build that only wants to know that it would be welcomed.
    Trial(Hello),
    Heartbeat {
        number: u64,
        /// The samples since the heartbeat before, oldest first.
        counters: Vec<Counters>,
        /// The counters of the watched programs that are running.
        processes: Vec<ProcessCounters>,
    },
    Report(Arc<Report>),
    /// The worker's network interfaces, each as its name and its addresses. They follow its hello, and a refresh.
    Interfaces(Vec<String>),
    /// The room on the worker's disk has changed.
    Disk(Option<Disk>),
    /// What came of the command with this number.
    CommandResult(u64, Result<String, String>),
    /// The worker is shutting down. It takes no new work, and ends what it has with a report.
    Goodbye,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToWorker {
    Welcome {
        lease: Duration,
        /// The identity of the hub's database, which the hub fills in. Another database uses the same ids for other runs.
        store: i64,
    },
    /// The worker should not try again.
    Refused {
        reason: String,
    },
    /// The worker is refused for now, but should try again: an admin may let it in.
    Barred {
        reason: String,
    },
    /// A numbered command, with the runs that have not finished, whose files are to stay.
    Command(u64, WorkerCommand, Vec<RunId>),
    /// The answer to a heartbeat. Work under any lease but this one has been given away.
    Renewed {
        heartbeat: u64,
        lease: Option<LeaseId>,
        /// The programs whose counters are wanted.
        watch: Vec<String>,
        pace: HeartbeatPace,
    },
    Order(Order),
    /// The reports of this lease are safe, up to and including `sequence`.
    Stored {
        lease: LeaseId,
        sequence: u64,
    },
}

/// What the hub asks of a worker, apart from its orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerCommand {
    Refresh,
    /// Delete temporary files.
    Clean,
    /// The worker answers at once, hands its work over, and starts again.
    Restart,
    Log,
    /// The answer is what this test has printed so far, or an error if it is not running.
    TestOutput(RunId, TestNumber),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub name: AgentName,
    pub secret: Secret,
    pub instance: Instance,
    pub weight: Weight,
    pub attributes: Attributes,
    /// How many tests the worker runs at once.
    pub slots: u32,
    /// The worker takes no work and no files.
    pub monitor_only: bool,
    /// The agent leaves the list when its worker goes.
    pub ephemeral: bool,
    pub version: String,
    pub disk: Option<Disk>,
}

/// The file system that holds a worker's data folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    pub free_bytes: u64,
    pub total_bytes: u64,
    /// The room for a deployment: what is free or the worker would delete, less a reserve. `None` sets no limit.
    pub room_bytes: Option<u64>,
}

impl Disk {
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.room_bytes.is_none_or(|room| room > bytes)
    }

    pub fn is_nearly_full(&self) -> bool {
        !self.has_room_for(0)
    }

    pub fn in_words(&self) -> String {
        let [free, total] = [self.free_bytes, self.total_bytes].map(crate::units::bytes);
        format!("{free} of {total}")
    }
}

/// Tells one process of a worker from the next. A lease belongs to one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance(pub u64);

/// One second of a machine's life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    /// A percentage of all cores together, or of a container's limit.
    pub cpu_percent: f32,
    pub memory_bytes: u64,
    pub memory_total_bytes: u64,
    /// Network and disk figures are bytes a second.
    pub network_received: u64,
    pub network_sent: u64,
    pub disk_read: u64,
    pub disk_written: u64,
}

/// One second of all the processes that have one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessCounters {
    pub name: String,
    /// A percentage of one core.
    pub cpu_percent: f32,
    pub memory_bytes: u64,
}

impl Counters {
    pub fn cpu_in_words(&self) -> String {
        format!("{:.0}%", self.cpu_percent)
    }

    pub fn memory_in_words(&self) -> String {
        let [used, total] = [self.memory_bytes, self.memory_total_bytes].map(crate::units::bytes);
        format!("{used} of {total}")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub lease: LeaseId,
    /// Rises with every change, so that a report can say which order it has carried out.
    pub revision: u32,
    pub task: Task,
    /// The tests that people want ended. A job that is finishing still runs tests, so they are no part of a task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to_end: Vec<EndOrder>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Get ready, and report when you are.
    Prepare {
        plan: Arc<Plan>,
        position: AgentPosition,
        build: Build,
        addresses: Option<IpSwitching>,
        /// The hub adds the secrets as it sends the order. Its controller never sees them.
        secrets: Secrets,
    },
    /// Run these tests, and start no other test. A unit in hand goes on, unless the suite is `halted`.
    Tests {
        sequences: Vec<TestSequence>,
        halted: bool,
    },
    /// All tests have run: let the framework have its last word.
    Conclude(SuiteEvidence),
    /// Attach executors to the run's execution, and show this.
    Walk(Instance),
    /// Make this part of a load that began `elapsed` ago.
    Load {
        elapsed: Duration,
        assignment: LoadAssignment,
        pace: ReportPace,
    },
    /// Make these users of each schedule before the load begins, with these ids.
    PrepareUsers { users: Vec<u32>, ids: Grant },
    /// End the load as for `Finish`, but stay for its teardown.
    StopLoad { grace: Duration },
    /// Run the load's setup, or its teardown with the variables of the setup.
    Once {
        role: Once,
        variables: Option<String>,
    },
    /// Start nothing new, give up on what is unfinished after `grace`, and report.
    Finish { grace: Duration },
}

/// An agent's place among the others of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentPosition {
    /// The agent's number, from 1 to `agents`.
    pub id: u32,
    pub agents: u32,
    pub weight: Weight,
    /// The agent's slots have the numbers from this one on, which no others in the run have.
    pub first_slot: u32,
    pub slots: u32,
}

/// An agent's part of one schedule of a load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub users: u32,
    /// How many iterations may start under the lease in all. Unused in a load with a duration.
    pub iterations: u64,
    /// How much of a rate is its own, in [`Share::WHOLE_RATE`] parts.
    pub rate: u32,
}

impl Share {
    pub const WHOLE_RATE: u32 = 1_000_000_000;
}

/// One share for each schedule of a load.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shares(Vec<Share>);

impl Shares {
    pub fn of(&self, schedule: usize) -> Share {
        self.0.get(schedule).copied().unwrap_or_default()
    }

    pub fn users(&self) -> u32 {
        self.0
            .iter()
            .fold(0, |sum, share| share.users.saturating_add(sum))
    }

    pub fn combine(&self, other: &Self, pair: impl Fn(Share, Share) -> Share) -> Self {
        let schedules = 0..self.0.len().max(other.0.len());
        schedules
            .map(|one| pair(self.of(one), other.of(one)))
            .collect()
    }
}

impl FromIterator<Share> for Shares {
    fn from_iter<I: IntoIterator<Item = Share>>(shares: I) -> Self {
        Self(shares.into_iter().collect())
    }
}

/// An agent's part of a load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadAssignment {
    pub shares: Shares,
    /// The users of each scenario. A scenario at a rate has none here.
    pub mix: Vec<u32>,
    /// A grant for each of the load's quotas.
    pub grants: Vec<Grant>,
    /// Replaces the shape of the first schedule, if that has a rate.
    pub shape: Option<Shape>,
    /// The variables of the load's setup, encrypted.
    pub variables: Option<String>,
}

/// What came of a load's setup or teardown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OnceResult {
    /// The variables that a setup has set, encrypted.
    pub variables: Option<String>,
    pub failure: Option<Sample>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub lease: LeaseId,
    /// Counts the reports of a lease, from 1.
    pub sequence: u64,
    /// The latest order that the worker had carried out when it made this report.
    pub revision: u32,
    /// Set in the last report of a lease.
    pub end: Option<JobEnd>,
    pub progress: Progress,
    /// What was measured since the report before.
    pub seconds: Readings,
    pub samples: Vec<Sample>,
    pub once: Option<OnceResult>,
    pub update: JobUpdate,
}

/// All of a report that is not about a load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobUpdate {
    pub status: JobStatus,
    /// The tests that have begun and have no outcome yet.
    pub running: Vec<TestNumber>,
    /// Those of them that a process is at work on. The others wait for their turn, or for their process to end.
    pub executing: Vec<(TestNumber, SlotTime)>,
    /// The time of this report on the clock of each [`SlotTime`].
    pub clock: Option<Duration>,
    /// The attempts since the last report. `late` and `warnings` are also only the new ones.
    pub attempts: Vec<Attempt>,
    /// Failures of tests that were already reported, such as a fixture's at the end of its scope.
    pub late: Vec<Attempt>,
    pub warnings: Vec<String>,
    /// Replay findings since the last report.
    pub findings: Findings,
    /// What a script has printed since the last report.
    #[serde(default, skip_serializing_if = "Console::is_empty")]
    pub console: Console,
}

/// How far a worker has got with a lease. Each report states all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobStatus {
    pub stage: Stage,
    /// Bytes that the worker had to fetch, before compression.
    pub fetched: u64,
    /// What the worker has built for the others.
    pub built: Option<Content>,
    pub listing: Option<Content>,
    #[serde(default)]
    pub rules: Rules,
    /// Why the framework wants no more tests run, or a script wants its run ended.
    #[serde(default)]
    pub halt: Option<String>,
    /// What the worker has left for the agent that concludes the suite.
    #[serde(default)]
    pub evidence: Option<Content>,
    #[serde(default)]
    pub conclusion: Option<Conclusion>,
    #[serde(rename = "collected")]
    pub uploads: AgentUploads,
    /// The job's logs folder is not empty.
    #[serde(default)]
    pub has_artifacts: bool,
    /// What the worker was to collect and could not send, with why.
    #[serde(default)]
    pub unsent: Option<String>,
    /// The output of a setup, listing or cleanup that failed.
    pub output: String,
    /// A step of a model that failed when its execution could no longer be told.
    #[serde(default)]
    pub late_failure: Option<Box<crate::model::Failure>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Fetching {
        percent: u8,
    },
    Setup,
    Building,
    Listing,
    #[default]
    Ready,
    Cleanup,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fetching { percent } => write!(f, "fetching files {percent}%"),
            Self::Setup => f.write_str("setting up"),
            Self::Building => f.write_str("building"),
            Self::Listing => f.write_str("listing tests"),
            Self::Ready => f.write_str("ready"),
            Self::Cleanup => f.write_str("cleaning up"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobEnd {
    Done,
    Failed(String),
}

/// Where a worker stands with its share of a load.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How far into the run the report was made.
    pub at: Duration,
    /// The worker's users now, and the iterations that it has started.
    pub using: Shares,
    pub peak_users: u32,
    /// How many users the worker has room for, and what it would then run out of.
    pub most_users: u32,
    pub scarce: Option<Cause>,
    /// The usage of each of the load's quotas.
    #[serde(rename = "stocks")]
    pub quotas: Vec<GrantUsage>,
    /// The worker is running out of iterations, or of a quota.
    pub wants_more: bool,
    /// How long the load has been paused because its lease had run out.
    pub paused: Duration,
    /// How far into the run its latest request ended.
    pub last_request: Duration,
    /// The worker has made the users that it was to prepare.
    pub has_prepared_users: bool,
    /// The worker's load has ended, and nothing more will be measured.
    pub finished: bool,
}
