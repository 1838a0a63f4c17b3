//! What speaks against the execution of a model.

use testrig_protocol::Verdict;
use testrig_protocol::model::ModelView;
use testrig_protocol::record::{Closing, LeaseState};

use crate::lease::Lease;
use crate::run::Run;

pub(super) fn finding(run: &Run, model: &ModelView) -> Option<(Verdict, String)> {
    let is_short =
        model.progress < 1.0 && matches!(run.record.closed, Some((_, Closing::Complete)));
    let failure = model
        .failure
        .as_ref()
        .map(|failure| (Verdict::Failed, failure.headline()));
    failure.or(is_short.then(|| {
        (
            Verdict::Incomplete,
            "it ended before its goal was met".to_owned(),
        )
    }))
}

pub(super) fn trouble(Lease { record, .. }: &Lease) -> Option<String> {
    (record.state == LeaseState::Lost)
        .then(|| format!("agent {} was lost, with its executors", record.agent))
}
