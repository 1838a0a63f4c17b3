//! Whether the rig, and not the target, shaped a load's figures.
//!
//! Every sign that is used here is one that a worker sees in itself. A slow target gives none of
//! them: waiting for it takes no CPU, and makes no alarm late.

use std::time::Duration;

use testrig_metrics::{Histogram, Statistic, names};
use testrig_plan::Unit;
use testrig_protocol::measures::Strain;
use testrig_protocol::units;
use testrig_protocol::view::LoadView;

use crate::kinds::load::figures::Figures;
use crate::kinds::load::script;
use crate::lease::Lease;
use crate::run::Run;

/// The most agents whose strain is spelled out.
pub(super) const MOST_NAMED: usize = 5;
/// A thread that is on a core, or in line for one, for this percentage of its time has none to spare.
const SATURATED: f64 = 90.0;
/// Lateness distorts the latency from this many milliseconds, and this part of the latency, at p90.
const DISTORTING: (f64, f64) = (25.0, 1.0 / 3.0);
/// With fewer samples, the p90 may be one hiccup of the machine. It then counts only from this many milliseconds.
const HICCUP: (u64, f64) = (20, 250.0);
/// The limits like [`DISTORTING`] for the figure of a threshold that would have held without lateness.
const DECIDING: (f64, f64) = (10.0, 0.25);
/// The percentage of iterations that an agent may drop through its own fault.
const MOST_DROPPED: f64 = 1.0;
/// The percentage of a thread's time for which it may stand still.
const MOST_STALLED: f64 = 20.0;

fn is_saturated(strain: &Strain) -> bool {
    strain.percent(strain.running + strain.queued) >= SATURATED
}

/// The agent, what it did, why, and the cure.
fn sentence(lease: &Lease, effect: &str) -> String {
    let strain = &lease.record.load.strain;
    let [running, queued] = [strain.running, strain.queued].map(|time| strain.percent(time));
    let cause = if is_saturated(strain) && running >= 2.0 * queued {
        format!("its load threads were at {running:.0}% CPU; add agents or cores, or ask for less")
    } else if queued >= MOST_STALLED {
        format!(
            "its load threads waited for a CPU {queued:.0}% of the time; move other programs, such as the target, off its machine, or add agents"
        )
    } else {
        "its load threads were held up, by bursts of work or by a pause of the machine; add agents, or give it a machine to itself".to_owned()
    };
    format!("agent {} {effect}: {cause}", lease.record.agent)
}

/// The leases whose strain is judged. A lost one is judged as missing instead.
fn judged(run: &Run) -> impl Iterator<Item = &Lease> {
    run.leases
        .iter()
        .filter(|lease| lease.has_worked() && lease.record.gap.is_none())
}

/// The reasons of the first few agents that kept the load from being made, or distorted its latency.
pub(super) fn faults(run: &Run, figures: &Figures<'_>, view: &LoadView) -> Vec<String> {
    let outcomes = figures
        .load
        .thresholds
        .iter()
        .zip(&view.thresholds)
        .enumerate();
    let breaches = Vec::from_iter(outcomes.filter(|(_, (_, outcome))| !outcome.passed));
    let on_drops = breaches
        .iter()
        .filter(|(_, (one, _))| one.figure().is_on_drops())
        .count();
    let too_many = view.iterations.due() as f64 * MOST_DROPPED / 100.0;
    let dropped_too_many = view.iterations.dropped as f64 > too_many || on_drops > 0;
    // If the target failed as well, more users would not have saved the run.
    let only_drops = on_drops > 0 && on_drops == breaches.len();
    let shortage = |lease: &Lease| ran_short(lease).filter(|_| only_drops);
    // The latency of a stream is its whole length, beside which any lateness is small.
    let first_event = figures.overall.trend(names::FIRST_EVENT).percentile(90.0);
    let fault = |lease: &Lease| {
        let (own, progress) = (&lease.record.load.strain, &lease.record.progress);
        let behind = own.skipped
            + if is_saturated(own) {
                own.crowded_out
            } else {
                0
            };
        if dropped_too_many && behind > 0 && behind * 100 >= view.iterations.dropped {
            let count = units::counted(behind, "iteration");
            return Some(sentence(
                lease,
                &format!("fell behind the rate, and dropped {count}"),
            ));
        }
        if shortage(lease).is_some() {
            return None;
        }
        let late = notable_lateness(&own.lateness);
        let latency = late.and_then(|_| lease.record.load.totals.latency.unpack().percentile(90.0));
        let latency = latency.into_iter().chain(first_event).reduce(f64::min);
        if late
            .zip(latency)
            .is_some_and(|(late, latency)| is_much(late, latency, DISTORTING))
        {
            let (late, latency) = (units::latency(late), units::latency(latency));
            return Some(sentence(
                lease,
                &format!("ran {late} late at p90, where the latency is {latency}"),
            ));
        }
        // A worker that was frozen as a whole reports that time as missed load.
        let paused = 100.0 * progress.paused.as_secs_f64() / view.seconds.max(1.0);
        if own.percent(own.stalled) - paused > MOST_STALLED && own.watched.as_secs() > 0 {
            return Some(sentence(
                lease,
                &format!(
                    "stood still for {:.0}% of the time",
                    own.percent(own.stalled)
                ),
            ));
        }
        let decided = breaches.iter().find(|(number, (_, outcome))| {
            (outcome.value).is_some_and(|value| decides(figures, lease, *number, value))
        });
        let decided = decided.map(|(_, (threshold, _))| threshold.to_string());
        let decided = decided.or_else(|| decided_of_script(figures, lease, view))?;
        Some(sentence(
            lease,
            &format!("may be why `{decided}` did not hold"),
        ))
    };
    judged(run)
        .flat_map(|lease| [fault(lease), shortage(lease)])
        .flatten()
        .take(MOST_NAMED)
        .collect()
}

/// What an agent had too few of for more users, if it dropped iterations for want of them.
fn ran_short(lease: &Lease) -> Option<String> {
    let (record, most) = (&lease.record, lease.record.progress.most_users);
    let scarce = record.progress.scarce?;
    (record.load.strain.crowded_out > 0 && record.load.peak_users >= most).then(|| {
        let users = units::counted(most, "user");
        format!(
            "agent {} ran {} at {users}; {}",
            record.agent,
            scarce.name(),
            scarce.advice()
        )
    })
}

/// The p90 in milliseconds, if it could distort a latency.
fn notable_lateness(lateness: &Histogram) -> Option<f64> {
    let least = match lateness.len() < HICCUP.0 {
        true => HICCUP.1,
        false => DISTORTING.0,
    };
    lateness.percentile(90.0).filter(|&late| late >= least)
}

fn is_much(late: f64, of: f64, (least, part): (f64, f64)) -> bool {
    late >= least && late >= of * part
}

/// Whether a threshold that failed at `value` might have held, but for this agent.
fn decides(figures: &Figures<'_>, lease: &Lease, number: usize, value: f64) -> bool {
    let (strain, load) = (&lease.record.load.strain, figures.load);
    let (threshold, figure) = (
        &load.thresholds[number],
        load.figure_of(&load.thresholds[number]),
    );
    let late = match (figure.statistic, figure.series) {
        (Statistic::Percentile(percent), _) => strain.lateness.percentile(percent),
        (Statistic::Mean, _) => strain.lateness.mean(),
        (_, names::REQUESTS | names::REQUESTS_IN_TIME | names::ITERATIONS) => {
            return load.is_flat_out() && is_saturated(strain) && threshold.holds(f64::INFINITY);
        }
        _ if figure.is_of_streams() => {
            return is_saturated(strain) && threshold.holds(f64::INFINITY);
        }
        _ => None,
    };
    let Some(late) = late.filter(|&late| is_much(late, value, DECIDING)) else {
        return false;
    };
    // No lateness excuses a target whose quickest answer was too slow.
    let series = figures.series_of(number);
    let quickest = series.trend(figure.series).percentile(0.0);
    quickest.is_some_and(|quickest| threshold.holds(quickest.max(value - late)))
}

/// A script's threshold on times that might have held, but for this agent.
fn decided_of_script(figures: &Figures<'_>, lease: &Lease, view: &LoadView) -> Option<String> {
    let outcomes = view.thresholds.iter().skip(figures.load.thresholds.len());
    let mut all = script::metrics::thresholds(figures).zip(outcomes);
    let lateness = &lease.record.load.strain.lateness;
    all.find_map(|((metric, threshold), outcome)| {
        let limit = &threshold.limit;
        let value = outcome
            .value
            .filter(|_| !outcome.passed && metric.unit == Unit::Ms)?;
        let percent = limit.aggregation.percent();
        let late = percent.map_or(lateness.mean(), |percent| lateness.percentile(percent));
        let late = late.filter(|&late| is_much(late, value, DECIDING))?;
        let series = figures.overall.value(&metric.series())?;
        let quickest = series.statistic(Statistic::Percentile(0.0), Duration::ZERO)?;
        (limit.is_ceiling() && limit.holds(Some(quickest.max(value - late))))
            .then(|| outcome.expression.clone())
    })
}

/// The agents that set the pace of a flat-out load.
pub(super) fn limits(run: &Run) -> impl Iterator<Item = String> {
    let saturated = judged(run).filter(|lease| is_saturated(&lease.record.load.strain));
    saturated.map(|lease| {
        sentence(
            lease,
            "had no time to spare, so the target may be able to take more",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_hiccup_in_a_short_load_is_no_lateness() {
        let is_late = |count: usize, milliseconds: u64| {
            let samples = std::iter::repeat_n(Duration::from_millis(milliseconds), count);
            notable_lateness(&samples.collect()).is_some()
        };
        assert!(!is_late(2, 40) && !is_late(50, 10));
        assert!(is_late(2, 400) && is_late(50, 40));
    }
}
