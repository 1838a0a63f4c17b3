//! A store in memory. It is all that a restarted hub has.

use std::collections::BTreeMap;
use std::sync::Arc;

use testrig_plan::Plan;
use testrig_protocol::record::{AgentRecord, Batch, LeaseRecord, RunRecord, Saved, SavedRun};
use testrig_protocol::view::RunView;
use testrig_protocol::{AgentName, LeaseId, RunId};

#[derive(Default)]
pub struct Disk {
    pub agents: BTreeMap<AgentName, AgentRecord>,
    pub plans: BTreeMap<RunId, Arc<Plan>>,
    pub leases: BTreeMap<LeaseId, LeaseRecord>,
    pub results: BTreeMap<RunId, RunView>,
    /// The requests in all the stored seconds of each run.
    pub charted: BTreeMap<RunId, u64>,
    runs: BTreeMap<RunId, RunRecord>,
}

impl Disk {
    pub fn commit(&mut self, batch: Batch) {
        self.agents.extend(
            batch
                .agents
                .into_iter()
                .map(|agent| (agent.name.clone(), agent)),
        );
        self.plans.extend(batch.plans);
        self.runs
            .extend(batch.runs.into_iter().map(|run| (run.id, run)));
        self.leases
            .extend(batch.leases.into_iter().map(|lease| (lease.id, lease)));
        for (run, seconds) in batch.seconds {
            assert!(!self.results.contains_key(&run), "a finished run changed");
            *self.charted.entry(run).or_default() +=
                seconds.0.values().map(|t| t.requests()).sum::<u64>();
        }
        for result in batch.results {
            assert!(
                self.results.insert(result.id, result).is_none(),
                "a run was judged twice"
            );
        }
    }

    pub fn saved(&self) -> Saved {
        let unfinished = self
            .runs
            .values()
            .filter(|run| !self.results.contains_key(&run.id));
        let runs = unfinished.map(|run| SavedRun {
            plan: self.plans[&run.id].clone(),
            record: run.clone(),
            leases: self
                .leases
                .values()
                .filter(|l| l.id.run == run.id)
                .cloned()
                .collect(),
        });
        Saved {
            agents: self.agents.values().cloned().collect(),
            runs: runs.collect(),
        }
    }
}
