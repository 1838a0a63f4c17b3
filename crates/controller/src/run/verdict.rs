//! The one place where a verdict is decided. It follows from a run's records.

use testrig_protocol::Verdict;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::Stage;

use super::active::ActiveRun;
use super::body::Finding;
use crate::lease::Lease;

const MOST_WARNINGS: usize = 50;
const MOST_LOSSES: usize = 8;

impl ActiveRun {
    /// Gives a finished run its verdict, and every reason why that is not `passed`.
    pub(super) fn judge(&self, view: &mut RunView) {
        let mut findings = Vec::from_iter(self.closing().and_then(finding_of));
        findings.extend(self.body.findings(self, view));
        let losses = self
            .leases
            .iter()
            .filter_map(|lease| self.lost_files(lease));
        findings.extend(
            losses
                .take(MOST_LOSSES)
                .map(|why| (Verdict::Incomplete, why)),
        );
        let gravest = |findings: &[Finding]| {
            (findings.iter().map(|finding| finding.0).max()).or(Some(Verdict::Passed))
        };
        // The figures of a run that is not whole cannot be compared.
        view.verdict = gravest(&findings);
        findings.extend(self.body.compare(self, view));
        findings.sort_by_key(|(verdict, _)| std::cmp::Reverse(*verdict));
        view.verdict = gravest(&findings);
        view.reasons = findings.into_iter().map(|(_, reason)| reason).collect();
    }

    fn lost_files(&self, lease: &Lease) -> Option<String> {
        let agent = &lease.record.agent;
        match &lease.record.status.unsent {
            Some(what) => Some(format!("agent {agent} could not send {what}")),
            None => (self.body.has_lost_files(lease))
                .then(|| format!("agent {agent} was lost before it had sent its artifacts")),
        }
    }

    /// What went wrong without deciding the verdict by itself.
    pub(super) fn warnings(&self, view: &RunView) -> Vec<String> {
        let mut warnings =
            Vec::from_iter(self.leases.iter().flat_map(|lease| self.troubles(lease)));
        if warnings.len() > MOST_WARNINGS {
            let more = warnings.split_off(MOST_WARNINGS).len();
            warnings.push(format!("and {more} more"));
        }
        warnings.extend(self.record.warnings.iter().cloned());
        warnings.extend(self.body.warnings(self, view));
        warnings
    }

    fn troubles(&self, lease: &Lease) -> Vec<String> {
        let agent = &lease.record.agent;
        match &lease.record.state {
            // If the run never started, its failures are its reasons.
            LeaseState::Failed(why) if self.record.started.is_some() => {
                vec![format!("agent {agent} failed: {why}")]
            }
            LeaseState::Lost if lease.record.status.stage == Stage::Cleanup => {
                let outcome = "it has sent no artifacts and may not have cleaned up";
                vec![format!(
                    "agent {agent} was lost after its work, so {outcome}"
                )]
            }
            _ => self.body.troubles(lease),
        }
    }
}

fn finding_of(closing: &Closing) -> Option<Finding> {
    Some(match closing {
        Closing::Complete => return None,
        Closing::Stopped => (Verdict::Stopped, "a person stopped it".into()),
        Closing::Aborted(why) => (Verdict::Failed, why.clone()),
        Closing::GivenUp(why) | Closing::Exhausted(why) => (Verdict::Incomplete, why.clone()),
        Closing::Overtaxed(why) => (Verdict::Invalid, why.clone()),
    })
}
