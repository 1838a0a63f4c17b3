//! The one place where a verdict is decided. It follows from a run's books.

mod artifacts;
pub(crate) mod load;
mod model;
pub(crate) mod parts;
mod replay;
mod strain;
mod suite;
pub(crate) mod thresholds;

use testrig_plan::{Baseline, Work};
use testrig_protocol::Verdict;
use testrig_protocol::comparison::Drift;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::Stage;

use crate::lease::Lease;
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
    if let Some(baseline) = &run.plan.baseline {
        findings.extend(hold_against(baseline, view));
    }
    findings.sort_by_key(|(verdict, _)| std::cmp::Reverse(*verdict));
    view.verdict = gravest(&findings);
    view.reasons = findings.into_iter().map(|(_, reason)| reason).collect();
}

/// Gives a load its comparison, with the warnings of that. Returns the regression, if there is one.
fn hold_against(baseline: &Baseline, view: &mut RunView) -> Option<(Verdict, String)> {
    let comparison = testrig_compare::compare_load(baseline, view)?;
    view.warnings.extend(comparison.other_target());
    let (conclusion, headline) = (comparison.conclusion, comparison.headline());
    view.comparison = Some(comparison);
    let local = if baseline.is_local { " --local" } else { "" };
    let command = format!("`testrig runs accept {}{local}`", view.id);
    let is_scaled = view.conditions.as_ref().is_some_and(|own| own.scaled);
    let can_be_accepted = view.verdict == Some(Verdict::Passed) && !is_scaled;
    let advice = match (conclusion, &baseline.latest) {
        _ if !can_be_accepted => String::new(),
        (Drift::Worse, Some(_)) => format!("; if that is intended, run {command}"),
        (Drift::Worse, None) => {
            format!("; if that is intended, run {command} and use --baseline last")
        }
        (_, Some(_)) => format!("; it is not the next baseline unless you run {command}"),
        (_, None) => String::new(),
    };
    match conclusion {
        Drift::Worse => return Some((Verdict::Failed, headline + &advice)),
        Drift::Unclear => view.warnings.push(headline + &advice),
        _ => {}
    }
    None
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
    findings.extend(findings_of_work(run, view).unwrap_or_default());
    findings.extend(artifacts::findings(run));
    findings
}

/// `None` if the work never came to have books.
fn findings_of_work(run: &Run, view: &RunView) -> Option<Vec<(Verdict, String)>> {
    Some(match &run.plan.work {
        Work::Load(asked) if asked.finds_capacity => {
            let found = Vec::from_iter(load::finding_of_search(run, view.load.as_ref()?));
            load::with_unreached(found, run, asked)
        }
        Work::Load(asked) => {
            load::with_unreached(load::findings(run, asked, view.load.as_ref()?), run, asked)
        }
        Work::Tests(_) => suite::findings(run, run.suite.as_ref()?, view.suite.as_ref()?),
        Work::Replay(_) => replay::findings(run, view.replay.as_ref()?),
        Work::Model(_) => Vec::from_iter(model::finding(run, view.model.as_ref()?)),
    })
}

/// What went wrong without deciding the verdict by itself.
pub(crate) fn warnings(run: &Run, view: &RunView) -> Vec<String> {
    let mut warnings = Vec::from_iter(run.leases.iter().flat_map(|lease| troubles(run, lease)));
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(format!("and {more} more"));
    }
    warnings.extend(run.record.warnings.iter().cloned());
    warnings.extend(warnings_of_work(run, view).unwrap_or_default());
    warnings
}

fn warnings_of_work(run: &Run, view: &RunView) -> Option<Vec<String>> {
    let is_finished = view.finished_at.is_some();
    Some(match &run.plan.work {
        Work::Load(asked) => load::warnings(run, asked, view.load.as_ref()?, is_finished),
        Work::Tests(_) if is_finished => {
            suite::warnings(run, run.suite.as_ref()?, view.suite.as_ref()?)
        }
        Work::Replay(_) => Vec::from_iter(replay::warning(view.replay.as_ref()?)),
        Work::Tests(_) | Work::Model(_) => Vec::new(),
    })
}

fn troubles(run: &Run, lease: &Lease) -> Vec<String> {
    let agent = &lease.record.agent;
    match (&run.plan.work, &lease.record.state) {
        // If it never started, its failures are its reasons.
        (_, LeaseState::Failed(why)) if run.record.started.is_some() => {
            vec![format!("agent {agent} failed: {why}")]
        }
        (_, LeaseState::Lost) if lease.record.standing.stage == Stage::Cleanup => {
            let outcome = "it has sent no artifacts and may not have cleaned up";
            vec![format!(
                "agent {agent} was lost after its work, so {outcome}"
            )]
        }
        (Work::Load(_) | Work::Replay(_), LeaseState::Lost) if !lease.has_worked() => {
            vec![format!("agent {agent} was lost before it had begun")]
        }
        (Work::Load(asked), _) => load::troubles(lease, asked),
        (Work::Replay(asked), _) => load::troubles(lease, &asked.load),
        (Work::Model(_), _) => Vec::from_iter(model::trouble(lease)),
        (Work::Tests(tests), _) => Vec::from_iter(suite::trouble(lease, tests)),
    }
}
