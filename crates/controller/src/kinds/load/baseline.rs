//! Holding a finished load against its baseline.
//!
//! The baseline travels in the plan as figures with their noise, so the controller need not read the store.

use testrig_plan::Baseline;
use testrig_protocol::Verdict;
use testrig_protocol::comparison::Drift;
use testrig_protocol::view::RunView;

/// Gives a load its comparison, with the warnings of that. Returns the regression, if there is one.
pub(super) fn hold_against(baseline: &Baseline, view: &mut RunView) -> Option<(Verdict, String)> {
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
