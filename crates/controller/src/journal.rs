//! Store, then acknowledge: what has changed, and the effects that wait for it to be stored.

use std::collections::BTreeSet;
use std::mem::take;

use testrig_protocol::record::Batch;
use testrig_protocol::{AgentName, LeaseId, RunId};

use crate::messages::Effect;

/// What has changed since the last batch. Records are copied once per batch, not per change.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub agents: BTreeSet<AgentName>,
    pub runs: BTreeSet<RunId>,
    pub leases: BTreeSet<LeaseId>,
    /// Leases whose worker needs its order.
    pub orders: BTreeSet<LeaseId>,
    /// The parts of the next batch that are kept nowhere else.
    pub batch: Batch,
}

#[derive(Debug, Default)]
pub(crate) struct Journal {
    pub changes: Changes,
    ready: Vec<Effect>,
    /// Effects that wait for the next batch.
    held: Vec<Effect>,
    /// The batch that is being stored: its effects, and the runs that it finishes.
    storing: Option<(Vec<Effect>, Vec<RunId>)>,
}

impl Journal {
    /// Releases an effect that depends on nothing stored.
    pub fn now(&mut self, effect: Effect) {
        self.ready.push(effect);
    }

    /// Holds an effect back until all changes so far are stored.
    pub fn once_stored(&mut self, effect: Effect) {
        self.held.push(effect);
    }

    pub fn is_storing(&self) -> bool {
        self.storing.is_some()
    }

    pub fn begin(&mut self, batch: Batch) {
        if batch.is_empty() {
            self.ready.append(&mut self.held);
        } else {
            let finished = batch.results.iter().map(|result| result.id).collect();
            self.storing = Some((take(&mut self.held), finished));
            self.ready.push(Effect::Store(batch));
        }
    }

    /// Releases what waited for the batch, and returns the runs that it finished.
    pub fn stored(&mut self) -> Vec<RunId> {
        let (effects, finished) = self.storing.take().unwrap_or_default();
        self.ready.extend(effects);
        finished
    }

    pub fn take_ready(&mut self) -> Vec<Effect> {
        take(&mut self.ready)
    }
}
