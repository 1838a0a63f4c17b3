//! What speaks against a replay.

use testrig_protocol::replay::{Findings, Reason, ReplayView};
use testrig_protocol::{Verdict, units};

use crate::run::Run;

pub(super) fn findings(run: &Run, replay: &ReplayView) -> Vec<(Verdict, String)> {
    let (mut findings, counts) = (Vec::new(), replay.counts);
    let cases = |count: u64| units::counted(count, "case");
    if counts.mismatched > 0 {
        let causes = replay.causes.iter().filter(|one| one.reason.is_mismatch());
        let more = if replay.causes.len() > Findings::MOST_CAUSES {
            " or more"
        } else {
            ""
        };
        let causes = units::counted(causes.count() as u64, "cause") + more;
        let reason = format!("{} mismatched, with {causes}", cases(counts.mismatched));
        findings.push((Verdict::Failed, reason));
    }
    if counts.errors > 0 {
        let causes = replay
            .causes
            .iter()
            .filter(|one| one.reason == Reason::Error);
        let causes = units::list(causes.map(|one| one.cause.clone()), 3);
        let reason = format!("{} had an error ({causes})", cases(counts.errors));
        findings.push((Verdict::Failed, reason));
    }
    if counts.blocked > 0 {
        let reason = format!(
            "{} could not be checked without a value from a failed one",
            cases(counts.blocked)
        );
        findings.push((Verdict::Incomplete, reason));
    }
    if counts.cases < replay.asked && run.is_complete() {
        let missing = units::count(replay.asked - counts.cases);
        let reason = format!(
            "there is no outcome for {missing} of {}, because an agent was lost or paused",
            cases(replay.asked)
        );
        findings.push((Verdict::Incomplete, reason));
    }
    findings
}

pub(super) fn warning(replay: &ReplayView) -> Option<String> {
    let secondary = replay
        .secondary
        .as_ref()
        .filter(|_| replay.on_secondary > 0)?;
    Some(format!(
        "the primary server {} could not be reached, so the secondary {secondary} took over for {}",
        replay.target,
        units::counted(replay.on_secondary, "case")
    ))
}
