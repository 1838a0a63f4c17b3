//! The figure that a threshold looks at, and why it did not hold.

use std::borrow::Cow;
use std::time::Duration;

use testrig_plan::{Figure, Load, Threshold};
use testrig_protocol::measures::Iterations;
use testrig_protocol::record::LoadRecord;
use testrig_protocol::tally::{Cause, Outcome, Tally};
use testrig_protocol::units;
use testrig_protocol::view::ThresholdView;

pub(super) fn steps_of(threshold: &Threshold, load: &Load) -> Vec<usize> {
    match threshold.scope() {
        Some(name) => load.steps_named(name),
        None => (0..load.steps().count()).collect(),
    }
}

/// The requests that it is about.
pub(super) fn tally<'a>(
    threshold: &Threshold,
    load: &Load,
    books: &'a LoadRecord,
) -> Cow<'a, Tally> {
    if threshold.scope().is_none() {
        return Cow::Borrowed(&books.total);
    }
    let mut sum = Tally::default();
    let tallies = steps_of(threshold, load)
        .into_iter()
        .filter_map(|step| books.measures.steps.get(&(step as u16)));
    tallies.for_each(|tally| sum.merge(tally));
    Cow::Owned(sum)
}

/// Over the `time` that has been measured.
pub(crate) fn measure(
    threshold: &Threshold,
    load: &Load,
    books: &LoadRecord,
    time: Duration,
) -> ThresholdView {
    let (tally, steps, mut iterations) = (
        tally(threshold, load, books),
        steps_of(threshold, load),
        Iterations::default(),
    );
    for (&number, own) in &books.measures.scenarios {
        let numbers = load
            .scenarios
            .get(usize::from(number))
            .map(|one| one.step_numbers());
        if numbers.is_some_and(|numbers| steps.iter().any(|step| numbers.contains(step))) {
            iterations.merge(own);
        }
    }
    let (requests, failed, dropped) = (
        tally.requests() as f64,
        tally.failed() as f64,
        iterations.dropped as f64,
    );
    let value = match threshold.figure() {
        Figure::DroppedPercent | Figure::DroppedCount if iterations.due() == 0 => None,
        Figure::DroppedPercent => Some(100.0 * dropped / iterations.due() as f64),
        Figure::DroppedCount => Some(dropped),
        _ if tally.requests() == 0 => None,
        Figure::Percentile(percent) => tally.latency.percentile(percent),
        Figure::Mean => tally.latency.mean(),
        Figure::FailedPercent => {
            (tally.outcomes() > 0).then(|| 100.0 * failed / tally.outcomes() as f64)
        }
        Figure::FailedCount => Some(failed),
        Figure::Rate => Some(crate::view::load::rate(&steps, books, time)),
        Figure::Requests => Some(requests),
        Figure::Iterations if threshold.is_ceiling() => Some(iterations.ended() as f64),
        Figure::Iterations => Some(iterations.passed as f64),
    };
    // The users of a search pass a step with `once` in its first trials, and keep what it gave them.
    let is_behind_them = |&number: &usize| {
        books.reached.contains(&(number as u16))
            && load
                .steps()
                .nth(number)
                .is_some_and(|(_, step)| step.is_some_and(|step| step.once))
    };
    ThresholdView {
        expression: threshold.to_string(),
        value,
        unit: threshold.figure().unit(),
        passed: value.map_or_else(
            || steps.iter().all(is_behind_them),
            |value| threshold.holds(value),
        ),
    }
}

pub(super) fn breach(
    threshold: &Threshold,
    outcome: &ThresholdView,
    load: &Load,
    books: &LoadRecord,
) -> String {
    let breach = format!("`{threshold}` did not hold ({})", outcome.value_in_words());
    let strain = &books.measures.strain;
    let cause = match load.arrivals {
        _ if outcome.value.is_none() && books.total.requests() == 0 => {
            Some("no request ended in the time that is measured; make the load longer, or its warm-up shorter".to_owned())
        }
        _ if threshold.figure().is_on_failures() => commonest_failure(&steps_of(threshold, load), load, books),
        Some(arrivals)
            if threshold.figure().is_on_drops() && strain.crowded_out > strain.skipped =>
        {
            Some(format!(
                "every user was still busy with an earlier iteration; load.max_users allows {}, if the agents have room for them",
                units::count(arrivals.most_users.into())
            ))
        }
        _ => None,
    };
    cause.map_or(breach.clone(), |cause| format!("{breach}: {cause}"))
}

pub(super) fn commonest_failure(
    steps: &[usize],
    load: &Load,
    books: &LoadRecord,
) -> Option<String> {
    let failures = steps.iter().flat_map(|&number| {
        let tally = books.measures.steps.get(&(number as u16));
        tally
            .into_iter()
            .flat_map(Tally::failures)
            .map(move |(outcome, count)| (count, number, outcome))
    });
    let (_, number, outcome) = failures.max()?;
    let (scenario, step) = load.steps().nth(number)?;
    let server = step.map_or("", |step| load.http.servers[step.server].url().authority());
    let words = match outcome {
        Outcome::Rejected(status) => format!("{server} answered with status {status}"),
        Outcome::Error(cause)
            if cause > Cause::NoAddress && cause != Cause::Other || step.is_none() =>
        {
            format!("{}; {}", cause.name(), cause.advice())
        }
        Outcome::Error(cause) => format!("{} at {server}; {}", cause.name(), cause.advice()),
        Outcome::Unmet(_, fault)
            if let Some(advice) = step.and_then(|step| step.how_to_expect(fault)) =>
        {
            format!("{}; {advice}", outcome.cause(step))
        }
        other => other.cause(step),
    };
    Some(match steps.len() {
        1 => words,
        _ => format!(
            "in {}, {words}",
            step.map_or(&scenario.name, |step| &step.name)
        ),
    })
}
