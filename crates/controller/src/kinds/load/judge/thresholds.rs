//! Why a threshold did not hold.

use testrig_metrics::names;
use testrig_protocol::units;
use testrig_protocol::view::ThresholdView;

use crate::kinds::load::figures::Figures;
use crate::kinds::load::script::checks;
use crate::run::Run;

pub(super) fn breach(
    run: &Run,
    figures: &Figures<'_>,
    number: usize,
    outcome: &ThresholdView,
) -> String {
    let (threshold, steps) = (
        &figures.load.thresholds[number],
        &figures.scopes[number].steps,
    );
    let breach = format!("`{threshold}` did not hold ({})", outcome.value_in_words());
    let strains = || run.leases.iter().map(|lease| &lease.record.load.strain);
    let is_crowded =
        strains().map(|one| one.crowded_out).sum::<u64>() > strains().map(|one| one.skipped).sum();
    let most_users = figures
        .load
        .schedules_of(steps)
        .filter_map(|one| Some(one.arrivals?.most_users))
        .min();
    let cause = match most_users {
        _ if outcome.value.is_none() && figures.overall.count(names::REQUESTS) == 0 => {
            Some("no request ended in the time that is measured; make the load longer, or its warm-up shorter".to_owned())
        }
        _ if outcome.value.is_none() && threshold.figure().is_on_drops() && figures.load.warmup > 0 => {
            Some("no iteration was due after the warm-up; start its scenario later, or make it longer".to_owned())
        }
        _ if outcome.value.is_none() && threshold.figure().is_on_failures() && has_only_cut_streams(figures, number) => {
            Some("the load ended before any stream had given all that its step waits for; check what it waits for, or make the load longer".to_owned())
        }
        _ if threshold.figure().series == names::EXCEPTIONS => commonest_exception(figures),
        _ if threshold.figure().series == names::FAILED_CHECKS => checks::commonest_failure(figures),
        Some(most) if threshold.figure().is_on_drops() && is_crowded && figures.load.script.is_some() => Some(format!(
            "every user was still busy with an earlier iteration; the scenario's maxVUs allows {}",
            units::count(most.into())
        )),
        _ if threshold.figure().is_on_failures() => commonest_failure(steps, figures),
        Some(most) if threshold.figure().is_on_drops() && is_crowded => Some(format!(
            "every user was still busy with an earlier iteration; load.max_users allows {}, if the agents have room for them",
            units::count(most.into())
        )),
        _ => None,
    };
    cause.map_or(breach.clone(), |cause| format!("{breach}: {cause}"))
}

/// Whether streams were read, where no step has passed or failed.
fn has_only_cut_streams(figures: &Figures<'_>, number: usize) -> bool {
    let series = figures.series_of(number);
    series.count(names::REQUESTS) > 0
        && names::OF_STREAMS
            .iter()
            .any(|name| series.value(name).is_some())
}

fn commonest_exception(figures: &Figures<'_>) -> Option<String> {
    let series = figures.all.filter(|tags| tags.get(names::STEP).is_none());
    let causes = series.by_tag(names::ERRORS, names::CAUSE);
    let (cause, _) = causes.into_iter().max_by_key(|one| one.1)?;
    let sample = figures.record.samples.iter().find(|one| one.cause == cause);
    Some(sample.map_or(cause, |one| &one.summary).to_owned())
}

/// The workload's own words for it are in a sample, unless the run had too many kinds to keep one.
pub(super) fn commonest_failure(steps: &[usize], figures: &Figures<'_>) -> Option<String> {
    let names = Vec::from_iter(figures.load.steps().map(|(scenario, step)| {
        (
            &scenario.name,
            step.map_or(&scenario.name, |step| &step.name),
        )
    }));
    let failures = steps.iter().flat_map(|&number| {
        let (causes, name) = (
            figures.steps[number].by_tag(names::ERRORS, names::CAUSE),
            names[number],
        );
        causes.into_iter().map(move |(cause, count)| {
            let mut samples = figures
                .record
                .samples
                .iter()
                .filter(|one| !one.summary.is_empty());
            let sample =
                samples.find(|one| (&one.scenario, &one.step) == name && one.cause == cause);
            (
                count,
                sample.is_some(),
                number,
                sample.map_or(cause, |one| &one.summary),
            )
        })
    });
    let (_, _, number, words) = failures.max()?;
    Some(match steps.len() {
        1 => words.to_owned(),
        _ => format!("in {}, {words}", names[number].1),
    })
}
