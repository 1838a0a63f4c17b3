//! Finding the records of a batch that the database will never take, so that the others can be stored.

use std::collections::BTreeSet;
use std::mem::take;

use serde_json::json;
use testrig_protocol::record::Batch;
use testrig_protocol::view::{Kind, RunState, RunView};
use testrig_protocol::{AgentName, RunId, Time, Verdict};

use crate::write::put_batch;
use crate::{Error, Store};

/// What can be stored without the rest of its batch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Agent(AgentName),
    Run(RunId),
    Durations,
}

impl Part {
    pub fn all_of(batch: &Batch) -> BTreeSet<Self> {
        let agents = (batch.agents.iter().map(|agent| &agent.name)).chain(&batch.forgotten);
        let runs = (batch.runs.iter().map(|run| run.id))
            .chain(batch.leases.iter().map(|lease| lease.id.run))
            .chain((batch.seconds.keys().chain(batch.usage.keys())).map(|key| key.0))
            .chain(batch.series.keys().chain(batch.totals.keys()).copied())
            .chain(batch.tests.iter().map(|test| test.0))
            .chain(batch.segments.iter().map(|segment| segment.0))
            .chain(batch.results.iter().map(|result| result.id));
        (agents.cloned().map(Self::Agent))
            .chain(runs.map(Self::Run))
            .chain([Self::Durations])
            .collect()
    }

    pub fn take_from(&self, batch: &mut Batch) -> Batch {
        let mut part = Batch::default();
        match self {
            Self::Durations => part.durations = take(&mut batch.durations),
            Self::Agent(name) => {
                (part.agents).extend(batch.agents.extract_if(.., |agent| agent.name == *name));
                (part.forgotten).extend(batch.forgotten.extract_if(.., |own| own == name));
            }
            &Self::Run(id) => {
                let seconds = (id, 0)..=(id, u32::MAX);
                (part.plans).extend(batch.plans.remove_entry(&id));
                (part.series).extend(batch.series.remove_entry(&id));
                (part.totals).extend(batch.totals.remove_entry(&id));
                (part.runs).extend(batch.runs.extract_if(.., |run| run.id == id));
                (part.leases).extend(batch.leases.extract_if(.., |lease| lease.id.run == id));
                (part.seconds).extend(batch.seconds.extract_if(seconds.clone(), |_, _| true));
                (part.usage).extend(batch.usage.extract_if(seconds, |_, _| true));
                (part.tests).extend(batch.tests.extract_if(.., |test| test.0 == id));
                (part.segments).extend(batch.segments.extract_if(.., |walk| walk.0 == id));
                (part.results).extend(batch.results.extract_if(.., |result| result.id == id));
            }
        }
        part
    }
}

impl Store {
    /// Tries each part alone, and stores none. Returns those that are refused, with why.
    pub async fn refused_parts(&self, mut batch: Batch) -> Result<Vec<(Part, String)>, Error> {
        let mut refused = Vec::new();
        for part in Part::all_of(&batch) {
            let mut trial = self.begin().await?;
            let outcome = put_batch(&mut trial, &part.take_from(&mut batch)).await;
            trial.rollback().await?;
            match outcome {
                Err(error) if error.is_of_a_record() => refused.push((part, error.to_string())),
                outcome => outcome?,
            }
        }
        Ok(refused)
    }
}

/// An incomplete result with none of its run's own text, which any database can hold.
pub fn bare_result(id: RunId, kind: Kind, submitted: Time, why: &str) -> RunView {
    let result = json!({
        "id": id, "name": format!("run {id}"), "kind": kind, "state": RunState::Finished,
        "verdict": Verdict::Incomplete, "reasons": [why], "warnings": [], "ending": false,
        "submitted_at": submitted, "finished_at": submitted, "agents": [], "events": [],
    });
    serde_json::from_value(result).expect("every other field of a result is optional")
}
