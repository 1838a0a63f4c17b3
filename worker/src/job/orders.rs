//! What a job is to be doing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_plan::Once;
use testrig_protocol::grant::Grant;
use testrig_protocol::pace::ReportPace;
use testrig_protocol::suite::{Build, EndOrder, SuiteEvidence, TestSequence};
use testrig_protocol::worker::{Instance, LoadAssignment, Order, Task};

/// The sum of all that a job has been told.
#[derive(Clone, Debug)]
pub(crate) struct Orders {
    pub revision: u32,
    /// How many orders have come, repeated ones too.
    pub received: u64,
    pub build: Build,
    pub sequences: Arc<[TestSequence]>,
    /// No test of the suite is to begin any more.
    pub halted: bool,
    pub to_end: Arc<[EndOrder]>,
    /// The other agents' evidence, once this job is to conclude the suite.
    pub gathered: Option<Arc<SuiteEvidence>>,
    /// The key with which executors attach, once they are ordered to start.
    pub walking: Option<Instance>,
    /// When a load began by this machine's clock. It is unknown until the load is ordered.
    pub origin: Option<Instant>,
    pub assignment: Arc<LoadAssignment>,
    pub pace: ReportPace,
    /// The variables of the load's setup, encrypted.
    pub variables: Option<Arc<str>>,
    /// The part of the load that this job is to run for the whole rig.
    pub once: Option<Once>,
    /// The users of each schedule to make before the load begins, and their ids.
    pub users_to_prepare: Option<Arc<(Vec<u32>, Grant)>>,
    /// When the load is to have ended, in a job that stays for the teardown.
    stop_at: Option<Instant>,
    pub changed: Instant,
    pub leased_until: Instant,
    pub give_up_at: Option<Instant>,
}

impl Orders {
    pub fn new(leased_until: Instant) -> Self {
        Self {
            revision: 0,
            received: 0,
            build: Build::Own,
            sequences: Arc::default(),
            halted: false,
            to_end: Arc::default(),
            gathered: None,
            walking: None,
            origin: None,
            variables: None,
            once: None,
            users_to_prepare: None,
            stop_at: None,
            assignment: Arc::default(),
            pace: ReportPace::default(),
            changed: Instant::now(),
            leased_until,
            give_up_at: None,
        }
    }

    pub fn obey(&mut self, order: Order) {
        self.received += 1;
        self.revision = order.revision;
        self.to_end = order.to_end.into();
        self.changed = Instant::now();
        match order.task {
            Task::Prepare { build, .. } => self.build = build,
            Task::Tests { sequences, halted } => {
                (self.sequences, self.halted) = (sequences.into(), halted)
            }
            Task::Conclude(gathered) => {
                (self.sequences, self.gathered) = (Arc::default(), Some(gathered.into()))
            }
            Task::Walk(instance) => self.walking = Some(instance),
            Task::Load {
                elapsed,
                mut assignment,
                pace,
            } => {
                let now = self.changed;
                self.origin
                    .get_or_insert(now.checked_sub(elapsed).unwrap_or(now));
                self.variables = assignment.variables.take().map(Arc::from);
                (self.assignment, self.pace) = (assignment.into(), pace);
            }
            Task::PrepareUsers { users, ids } => self.users_to_prepare = Some((users, ids).into()),
            Task::StopLoad { grace } => _ = self.stop_at.get_or_insert(self.changed + grace),
            Task::Once { role, variables } => {
                (self.once, self.variables) = (Some(role), variables.map(Arc::from))
            }
            Task::Finish { grace } => {
                self.sequences = Arc::default();
                self.finish(grace);
            }
        }
    }

    /// When requests in flight are given up, once the load has been told to end.
    pub fn end_of_load(&self) -> Option<Instant> {
        self.give_up_at.into_iter().chain(self.stop_at).min()
    }

    pub fn renew(&mut self, until: Instant) {
        (self.leased_until, self.changed) = (until, Instant::now());
    }

    /// Returns whether the job now ends sooner.
    pub fn finish(&mut self, grace: Duration) -> bool {
        let now = Instant::now();
        let sooner = self.give_up_at.is_none_or(|at| now + grace < at);
        if sooner {
            (self.give_up_at, self.changed) = (Some(now + grace), now);
        }
        sooner
    }
}
