//! What a load has beside the usual, if its users run a script: steps that show only as it runs,
//! users that are made beforehand, and the script's own metrics, checks and thresholds.

pub(super) mod checks;
pub(super) mod metrics;
pub(super) mod prepare;
mod steps;

use std::time::Duration;

use testrig_metrics::{Selection, names};
use testrig_protocol::record::Closing;
use testrig_protocol::view::{LoadView, ScriptView};
use testrig_protocol::{Cause, Verdict, units};

use super::figures::Figures;
use crate::run::{Detail, Finding, Run};

/// A view of a run that is going on has no more checks than this.
const MOST_CHECKS: usize = 200;

pub(super) fn describe(
    run: &Run,
    figures: &Figures<'_>,
    reported: Duration,
    detail: Detail,
) -> Option<Box<ScriptView>> {
    let script = figures.load.script.as_ref()?;
    let (mut checks, is_result) = (checks::all(figures), detail == Detail::Result);
    checks.truncate(if is_result { usize::MAX } else { MOST_CHECKS });
    Some(Box::new(ScriptView {
        metrics: metrics::describe(figures, reported),
        checks,
        console: figures.totals.console.clone(),
        setup_data: super::once::variables(run).filter(|_| is_result && script.has_summary),
    }))
}

/// Why a user has ended the run.
pub(super) fn abort(run: &Run) -> Option<String> {
    let mut halts = run.leases.iter().map(|lease| &lease.record.status.halt);
    halts.find_map(Option::clone)
}

/// A user may end the run when that is closing already.
pub(super) fn late_abort(run: &Run) -> Option<Finding> {
    let is_told =
        |why: &String| matches!(run.closing(), Some(Closing::Aborted(told)) if told.contains(why));
    Some((Verdict::Failed, abort(run).filter(|why| !is_told(why))?))
}

/// The thresholds of the script's own that did not hold. Their outcomes follow those of the load's.
pub(super) fn findings(run: &Run, figures: &Figures<'_>, load: &LoadView) -> Vec<Finding> {
    let own = load.thresholds.iter().skip(figures.load.thresholds.len());
    let breaches = own.take(metrics::thresholds(figures).count());
    let is_told = |one: &&_| run.record.load.abort.as_ref() == Some(*one);
    let reasons = breaches
        .filter(|one| !one.passed && !is_told(one))
        .map(|one| {
            format!(
                "`{}` did not hold ({})",
                one.expression,
                one.value_in_words()
            )
        });
    let checks = checks::breaches(figures, &load.thresholds).into_iter();
    let reasons = reasons.chain(checks.map(|(_, reason)| reason));
    let reasons = reasons.chain(hang(run, figures));
    reasons.map(|reason| (Verdict::Failed, reason)).collect()
}

/// A user who waits for ever makes one request, which no share of requests would show. So these
/// count against the users, unless the plan has its own limit on errors.
fn hang(run: &Run, figures: &Figures<'_>) -> Option<String> {
    let cause = Cause::Unfinished.name();
    let of_step = |series: &Selection<'_>| {
        series
            .by_tag(names::ERRORS, names::CAUSE)
            .get(cause)
            .copied()
    };
    let (count, step) = (figures.steps.iter().map(of_step).zip(figures.load.steps()))
        .filter_map(|(count, (_, step))| Some((count?, &step?.name)))
        .fold((0, None), |(sum, first), (count, name)| {
            (sum + count, first.or(Some(name)))
        });
    let users: u64 = run
        .leases
        .iter()
        .map(|one| u64::from(one.record.load.peak_users))
        .sum();
    let has_own_limit = figures
        .load
        .thresholds
        .iter()
        .any(|one| one.limits(names::ERRORS));
    let step = step.filter(|_| run.is_complete() && !has_own_limit && count * 100 >= users)?;
    let limit = (figures.load.script.as_ref()).map_or("timeouts.drain", |_| "gracefulStop");
    Some(format!(
        "{} had no answer when the time was up, with {} in all, as in {step}; if the server may be this slow, raise {limit}",
        units::counted(count, "request"),
        units::counted(users, "user")
    ))
}
