//! The one place where a verdict is decided. It follows from a run's books.

pub(crate) mod load;
mod model;
mod replay;
mod strain;
mod suite;
pub(crate) mod thresholds;

use testrig_plan::Work;
use testrig_protocol::Verdict;
use testrig_protocol::comparison::Drift;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::Stage;

use crate::run::Run;

const MOST_WARNINGS: usize = 50;

/// Gives a finished run its verdict, every reason why that is not `passed`, and its warnings.
pub(crate) fn conclude(run: &Run, view: &mut RunView) {
    view.warnings = warnings(run, view);
    let mut findings = findings(run, view);
    let gravest = |findings: &[(Verdict, String)]| {
        findings
            .iter()
            .map(|finding| finding.0)
            .max()
            .or(Some(Verdict::Passed))
    };
    // The figures of a run that is not whole cannot be compared.
    view.verdict = gravest(&findings);
    view.comparison = run
        .plan
        .baseline
        .as_ref()
        .and_then(|baseline| testrig_compare::compare_load(baseline, view));
    match &view.comparison {
        Some(one) if one.conclusion == Drift::Worse => {
            findings.push((Verdict::Failed, one.headline()))
        }
        Some(one) if one.conclusion == Drift::Unclear => view.warnings.push(one.headline()),
        _ => {}
    }
    findings.sort_by_key(|(verdict, _)| std::cmp::Reverse(*verdict));
    view.verdict = gravest(&findings);
    view.reasons = findings.into_iter().map(|(_, reason)| reason).collect();
}

fn findings(run: &Run, view: &RunView) -> Vec<(Verdict, String)> {
    let mut findings = Vec::from_iter(match &run.record.closed {
        Some((_, Closing::Stopped)) => Some((Verdict::Stopped, "a person stopped it".into())),
        Some((_, Closing::Aborted(why))) => Some((Verdict::Failed, why.clone())),
        Some((_, Closing::GivenUp(why) | Closing::Exhausted(why))) => {
            Some((Verdict::Incomplete, why.clone()))
        }
        Some((_, Closing::Overtaxed(why))) => Some((Verdict::Invalid, why.clone())),
        _ => None,
    });
    if let (Work::Load(asked), Some(made)) = (&run.plan.work, &view.load) {
        findings.extend(match asked.finds_capacity {
            true => Vec::from_iter(load::finding_of_search(run, made)),
            false => load::findings(run, asked, made),
        });
    }
    if let (Some(books), Some(shown)) = (&run.suite, &view.suite) {
        findings.extend(suite::findings(run, books, shown));
    }
    findings.extend(
        view.replay
            .iter()
            .flat_map(|shown| replay::findings(run, shown)),
    );
    findings.extend(
        view.model
            .as_ref()
            .and_then(|shown| model::finding(run, shown)),
    );
    findings
}

/// What went wrong without deciding the verdict by itself.
pub(crate) fn warnings(run: &Run, view: &RunView) -> Vec<String> {
    let troubles =
        run.leases
            .iter()
            .flat_map(|lease| match (&run.plan.work, &lease.record.state) {
                // If it never started, its failures are its reasons.
                (_, LeaseState::Failed(why)) if run.record.started.is_some() => {
                    vec![format!("agent {} failed: {why}", lease.record.agent)]
                }
                (_, LeaseState::Lost) if lease.record.standing.stage == Stage::Cleanup => {
vec![format!("agent {} was lost after its work, so it has sent no artifacts and may not have cleaned up", lease.record.agent)]
}
(Work::Load(_) | Work::Replay(_), LeaseState::Lost) if !lease.has_worked() => {
vec![format!("agent {} was lost before it had begun", lease.record.agent)]
}
(Work::Load(asked), _) => load::troubles(lease, asked),
                (Work::Replay(asked), _) => load::troubles(lease, &asked.load),
                (Work::Model(_), _) => Vec::from_iter(model::trouble(lease)),
                (Work::Tests(tests), _) => Vec::from_iter(suite::trouble(lease, tests)),
            });
    let mut warnings: Vec<String> = troubles.collect();
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(format!("and {more} more"));
    }
    warnings.extend(run.record.warnings.iter().cloned());
    warnings.extend(view.replay.as_ref().and_then(replay::warning));
    if let (Work::Load(asked), Some(made)) = (&run.plan.work, &view.load) {
        warnings.extend(load::warnings(run, asked, made, view.finished_at.is_some()));
    }
    if let (Some(books), Some(shown), Some(_)) = (&run.suite, &view.suite, view.finished_at) {
        warnings.extend(suite::warnings(run, books, shown));
    }
    warnings
}
