//! What goes into a controller, and what comes out.

use std::sync::Arc;

use testrig_files::Content;
use testrig_plan::{Attributes, Plan};
use testrig_protocol::builds::Notice;
use testrig_protocol::client::{Action, Answer};
use testrig_protocol::model::{Failure, ModelProgress, ModelReport};
use testrig_protocol::record::Batch;
use testrig_protocol::suite::{CompactTest, RunningTest};
use testrig_protocol::view::Event;
use testrig_protocol::worker::{FromWorker, ToWorker};
use testrig_protocol::{AgentName, RunId};

/// A listing, with how long each test took the last time.
pub type TimedListing = Vec<CompactTest>;

/// A worker's connection. The hub never uses a number twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Connection(pub u64);

/// Ties an answer to the request that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestId(pub u64);

/// Something that happened.
#[derive(Clone, Debug)]
pub enum Input {
    Worker(Connection, FromWorker),
    /// A notice from a worker of another version, with the attributes that its token gives it.
    Notice(Connection, Notice, Attributes),
    Closed(Connection),
    Submit(RequestId, RunId, Arc<Plan>),
    Act(RequestId, Action),
    /// The token with this name wants a test ended.
    EndTest(RequestId, RunningTest, String),
    /// What came of an [`Effect::ReadListing`].
    Listing(RunId, Content, Result<TimedListing, String>),
    /// News from a run's execution. It is answered once it is stored.
    ModelReport(RequestId, RunId, Box<ModelReport>),
    /// The execution has crashed or is stuck, as this says.
    ExecutionFailed(RunId, String),
    /// A step of a run's model failed when its execution could no longer be told.
    LateFailure(RunId, Box<Failure>),
    /// The batch of the last [`Effect::Store`] is safe.
    Stored,
    /// The batch cannot be stored yet, for this reason. The hub keeps trying.
    StoreFailed(String),
    /// Time has passed. Deadlines are met as closely as ticks come.
    Tick,
}

/// Something to do.
#[derive(Debug)]
pub enum Effect {
    Send(Connection, ToWorker),
    Close(Connection),
    Answer(RequestId, Answer),
    /// Store this in one transaction. No other batch comes until it is stored.
    Store(Batch),
    /// Read this listing, which a worker has uploaded, and look up its tests' durations in this project.
    ReadListing(RunId, String, Content),
    /// Have a run's model executed, in a process of its own. It comes again whenever it changes.
    Execute(ExecutionOrder),
    /// Add a late failure to the stored result of a model's run. One from an agent counts only if that took part.
    Amend(RunId, Box<Failure>, Option<AgentName>),
    Log(Event),
    /// Viewers should see the new state without waiting for their next regular snapshot.
    Refresh,
    /// A run's result has been stored, so viewers need a new snapshot at once.
    Finished,
}

/// All that an execution should be doing.
#[derive(Debug)]
pub struct ExecutionOrder {
    pub run: RunId,
    pub plan: Arc<Plan>,
    /// The progress from which the execution goes on, if it has to be started.
    pub progress: Option<Box<ModelProgress>>,
    /// The numbers of the leases whose executors may walk.
    pub leases: Vec<u32>,
    /// The run has been closed.
    pub is_halted: bool,
}

/// The files that a lease may fetch are those of its plan, and of these builds and other agents' evidence.
#[derive(Debug)]
pub struct LeaseFiles {
    pub plan: Arc<Plan>,
    pub builds: Vec<Content>,
    pub is_live: bool,
}
