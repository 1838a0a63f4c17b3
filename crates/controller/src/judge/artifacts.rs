//! What speaks against a run whose agents could not leave their files.

use testrig_protocol::Verdict;

use crate::run::Run;

const MOST_NAMED: usize = 8;

pub(super) fn findings(run: &Run) -> impl Iterator<Item = (Verdict, String)> {
    let losses = run.leases.iter().filter_map(|lease| {
        let (agent, standing) = (&lease.record.agent, &lease.record.standing);
        // Tests that have run again have made their files again.
        let is_gone =
            lease.was_lost_with_files(run.plan.work.tests()) && !lease.record.suite.redone;
        match &standing.unsent {
            Some(what) => Some(format!("agent {agent} could not send {what}")),
            None => {
                is_gone.then(|| format!("agent {agent} was lost before it had sent its artifacts"))
            }
        }
    });
    losses
        .take(MOST_NAMED)
        .map(|why| (Verdict::Incomplete, why))
}
