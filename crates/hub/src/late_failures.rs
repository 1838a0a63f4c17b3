//! A step that failed, of which the hub hears only after its run has been judged.

use std::sync::Arc;
use std::time::Duration;

use testrig_protocol::model::Failure;
use testrig_protocol::view::RunView;
use testrig_protocol::{AgentName, RunId, Verdict, units};

use crate::history::History;

const RETRY: Duration = Duration::from_secs(1);

/// Fails the run's stored result, unless that has failed or was stopped. It tries until the store answers.
pub(crate) async fn amend(
    history: Arc<History>,
    run: RunId,
    failure: Box<Failure>,
    agent: Option<AgentName>,
) {
    let attempt = async || {
        let result = history.store.result(run).await?;
        if let Some(result) = result.and_then(|result| failed(result, &failure, agent.as_ref())) {
            history.store.amend(&result).await?;
            let headline = units::printable(&failure.headline());
            tracing::warn!(run = run.0, "run {run} has failed after all: {headline}");
        }
        Ok::<_, testrig_store::Error>(())
    };
    while attempt().await.is_err() {
        tokio::time::sleep(RETRY).await;
    }
}

fn failed(mut result: RunView, failure: &Failure, agent: Option<&AgentName>) -> Option<RunView> {
    let verdict = result
        .verdict
        .filter(|&verdict| verdict < Verdict::Failed)?;
    if agent.is_some_and(|agent| result.agents.iter().all(|own| own.name != *agent)) {
        return None;
    }
    result.model.as_mut()?.failure = Some(failure.clone());
    result.verdict = Some(Verdict::Failed);
    result.reasons.insert(0, failure.headline());
    result.warnings.push(format!(
        "the hub heard of that failure after the run had ended as {verdict}"
    ));
    Some(result)
}
