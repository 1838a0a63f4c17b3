//! The checks of a script, and the limit on those that it has no threshold for.

use std::cmp::Reverse;

use testrig_metrics::{Statistic, names};
use testrig_plan::Unit;
use testrig_protocol::units;
use testrig_protocol::view::{CheckView, ThresholdView};

use crate::kinds::load::figures::Figures;

/// The most checks that are named as reasons.
const MOST_NAMED: usize = 10;

/// The checks in a series. Those that failed most come first.
fn of_series(figures: &Figures<'_>, name: &str, are_hits_passes: bool) -> Vec<CheckView> {
    let groups = figures.overall.group_by([names::GROUP, names::CHECK]);
    let views = groups.into_iter().filter_map(|([group, check], series)| {
        let (hits, all) = series.rate(name);
        let passes = if are_hits_passes { hits } else { all - hits };
        (all > 0).then(|| CheckView {
            group: group.to_owned(),
            name: check.to_owned(),
            passes,
            fails: all - passes,
        })
    });
    let mut views = Vec::from_iter(views);
    views.sort_by_key(|one| Reverse(one.fails));
    views
}

pub(super) fn all(figures: &Figures<'_>) -> Vec<CheckView> {
    of_series(figures, names::CHECKS, true)
}

fn in_words(check: &CheckView) -> String {
    let [fails, all] = [check.fails, check.fails + check.passes].map(units::count);
    format!(
        "the check \"{}\" failed {fails} of {all} times",
        check.label()
    )
}

pub(crate) fn commonest_failure(figures: &Figures<'_>) -> Option<String> {
    (of_series(figures, names::FAILED_CHECKS, false).first()).map(in_words)
}

/// The run's limit on failed checks holds for each check, as that on failed requests does for each step.
/// Returns each breach, with its reason.
pub(crate) fn breaches(
    figures: &Figures<'_>,
    outcomes: &[ThresholdView],
) -> Vec<(ThresholdView, String)> {
    let mut own = figures.load.thresholds.iter().zip(outcomes);
    let limit = own.find(|(one, _)| {
        let is_a_share = one.figure().statistic == Statistic::Share;
        one.limits(names::FAILED_CHECKS) && one.scope().is_none() && is_a_share && one.is_ceiling()
    });
    let Some((limit, ThresholdView { passed: true, .. })) = limit else {
        return Vec::new();
    };
    let breach = |check: CheckView| {
        let share = |count: u64| 100.0 * count as f64 / (check.fails + check.passes) as f64;
        // One stray failure is forgiven, if the check has ever held.
        let counted = check.fails.saturating_sub(check.passes.min(1));
        (counted > 0 && !limit.holds(share(counted))).then(|| {
            let outcome = ThresholdView {
                expression: limit.about(&check.label()).to_string(),
                value: Some(share(check.fails)),
                unit: Unit::Percent,
                passed: false,
                worst_at: None,
            };
            (
                outcome,
                format!(
                    "`{limit}` did not hold for each check: {}",
                    in_words(&check)
                ),
            )
        })
    };
    let checks = of_series(figures, names::FAILED_CHECKS, false).into_iter();
    checks.filter_map(breach).take(MOST_NAMED).collect()
}
