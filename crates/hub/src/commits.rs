//! Storing the controller's batches, whatever is in them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use testrig_controller::Input;
use testrig_protocol::RunId;
use testrig_protocol::record::Batch;
use testrig_store::{Part, bare_result};
use tokio::time::sleep;

use crate::handle::DispatcherHandle;
use crate::history::History;

const LOCAL_RETRIES: u64 = 2;
const RETRIES_PER_WARNING: u64 = 30;
const REFUSED: &str = "the database refused a record of this run";

/// Tries until the batch is stored. Meanwhile nothing is acknowledged, so workers keep their reports.
pub(crate) async fn commit(mut batch: Batch, history: Arc<History>, dispatcher: DispatcherHandle) {
    for &run in history.given_up().iter() {
        Part::Run(run).take_from(&mut batch);
    }
    let (mut attempt, mut refusals) = (0, BTreeMap::new());
    while let Err(error) = history.commit(&mut batch).await {
        if error.is_of_a_record()
            && let Ok(parts) = history.store.refused_parts(batch.clone()).await
            && !parts.is_empty()
        {
            for (part, why) in parts {
                leave_out(part, &why, &mut batch, &mut refusals, &dispatcher).await;
            }
            history.given_up().extend(refusals.keys());
            continue;
        }
        // Nobody looks after a local hub, and its command is waiting.
        if history.is_shared() && attempt == LOCAL_RETRIES {
            dispatcher
                .fail(format!("cannot store results: {error}"))
                .await;
            return;
        }
        if attempt % RETRIES_PER_WARNING == 0 {
            dispatcher.tell(Input::StoreFailed(error.to_string())).await;
        }
        attempt += 1;
        sleep(Duration::from_secs(1)).await;
    }
    dispatcher.tell_urgently(Input::Stored).await;
}

/// A run gets its result in place of what was refused, in the same batch, so that no restart can
/// go on with it. If that is refused too it gets a bare one, and then none.
async fn leave_out(
    part: Part,
    why: &str,
    batch: &mut Batch,
    refusals: &mut BTreeMap<RunId, u32>,
    dispatcher: &DispatcherHandle,
) {
    let mut refused = part.take_from(batch);
    let id = match part {
        Part::Run(id) => id,
        Part::Agent(name) => return tracing::warn!("a change to {name} cannot be stored: {why}"),
        Part::Durations => return tracing::warn!("durations of tests cannot be stored: {why}"),
    };
    let count = refusals.entry(id).or_default();
    *count += 1;
    match *count {
        1 => {
            let result = dispatcher.give_up(id, format!("{REFUSED}: {why:.300}"));
            batch.results.extend(result.await);
        }
        2 => batch.results.extend(refused.results.pop().map(|whole| {
            let mut bare = bare_result(id, whole.kind, whole.submitted_at, REFUSED);
            (bare.owner, bare.finished_at) = (whole.owner, whole.finished_at);
            bare
        })),
        _ => tracing::warn!(run = id.0, "run {id} can be given no result: {why}"),
    }
}
