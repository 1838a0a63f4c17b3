//! Whether the figures of a load have really changed.

use std::collections::{BTreeMap, BTreeSet};

use testrig_plan::{Baseline, Mark, Measure, Tolerance};
use testrig_protocol::comparison::{Change, Comparison, Drift, Reading};
use testrig_protocol::view::{Latency, LoadView, RunView};
use testrig_protocol::{RunId, Verdict, units};

use crate::flaw;
use crate::noise::{FEWEST_RUNS, MOST_RUNS, noise};

/// In percent. Once the noise is known, half of it is the least change that counts.
const USUAL_TOLERANCE: f64 = 10.0;
/// Fewer more failures than this may be one dropped connection.
const FEWEST_FAILURES: f64 = 3.0;

type Key = (Option<(String, String)>, Measure);

/// What is particular to a measure.
struct Rule {
    /// Times the tolerance. A tail is less steady than a median.
    slack: f64,
    /// For a percentile, enough to have ten requests beyond it.
    fewest_requests: u64,
    /// A smaller difference, in its own unit, is within the jitter of a scheduler.
    least: f64,
}

fn rule(measure: Measure) -> Rule {
    let (slack, fewest_requests, least) = match measure {
        Measure::P50 => (1.0, 20, 0.05),
        Measure::P95 => (2.5, 200, 0.5),
        Measure::P99 => (5.0, 1000, 1.0),
        Measure::Rate => (1.0, 20, 0.0),
        _ => (1.0, 0, 0.0),
    };
    Rule {
        slack,
        fewest_requests,
        least,
    }
}

/// A share moves by points, and all else by ratios.
fn scaled(measure: Measure, value: f64) -> f64 {
    if measure == Measure::Failed {
        value
    } else {
        value.max(1e-6).ln()
    }
}

/// A tolerance on that scale.
fn width(measure: Measure, percent: f64) -> f64 {
    if measure == Measure::Failed {
        percent / 10.0
    } else {
        (percent * rule(measure).slack / 100.0).ln_1p()
    }
}

fn marks(load: &LoadView) -> Vec<Mark> {
    let mark = |step: &Option<_>, requests, (measure, value): (Measure, Option<f64>)| {
        Some(Mark {
            step: step.clone(),
            measure,
            value: value?,
            requests,
            noise: None,
        })
    };
    // The other figures of a search are those of its last trial.
    if let Some(search) = &load.capacity {
        return Vec::from_iter(mark(&None, load.requests, (Measure::Capacity, search.rate)));
    }
    let of = |step: Option<_>, ms: Latency, failed: u64, requests: u64| {
        let share = (requests > 0).then(|| 100.0 * failed as f64 / requests as f64);
        [
            (Measure::P50, ms.p50),
            (Measure::P95, ms.p95),
            (Measure::P99, ms.p99),
            (Measure::Failed, share),
        ]
        .map(|one| mark(&step, requests, one))
    };
    let steps = load.steps.iter().filter(|_| load.steps.len() > 1);
    let steps = steps.flat_map(|step| {
        of(
            Some((step.scenario.clone(), step.name.clone())),
            step.latency_ms,
            step.failed,
            step.requests,
        )
    });
    let rate = mark(&None, load.requests, (Measure::Rate, Some(load.rate)));
    [rate]
        .into_iter()
        .chain(of(None, load.latency_ms, load.failed, load.requests))
        .chain(steps)
        .flatten()
        .collect()
}

fn key(mark: &Mark) -> Key {
    (mark.step.clone(), mark.measure)
}

fn agents(run: &RunView) -> Vec<String> {
    run.agents
        .iter()
        .map(|agent| agent.name.to_string())
        .collect()
}

/// Whether two runs are of one plan: the same name, requests and level, for as long.
pub fn is_same_load(a: &RunView, b: &RunView) -> bool {
    let plan = |run: &RunView| {
        run.load
            .as_ref()
            .map(|load| (load.request.clone(), load.asked.to_string()))
    };
    a.name == b.name && plan(a) == plan(b)
}

/// What later runs are held against. The noise is that of `run` and of the first of `others` that
/// are of its plan and have passed.
pub fn baseline(run: &RunView, others: &[RunView], tolerance: Option<Tolerance>) -> Baseline {
    let Some(load) = &run.load else {
        return Baseline {
            run: run.id.0,
            ..Baseline::default()
        };
    };
    let others = others.iter().filter(|one| {
        one.id != run.id && one.verdict == Some(Verdict::Passed) && is_same_load(run, one)
    });
    let series = Vec::from_iter(
        [load]
            .into_iter()
            .chain(others.flat_map(|one| &one.load))
            .take(MOST_RUNS),
    );
    let mut values: BTreeMap<Key, Vec<f64>> = BTreeMap::new();
    for mark in series.iter().flat_map(|load| marks(load)) {
        values
            .entry(key(&mark))
            .or_default()
            .push(scaled(mark.measure, mark.value));
    }
    let with_noise = |mark: Mark| Mark {
        noise: values
            .remove(&key(&mark))
            .and_then(|values| noise(values, width(mark.measure, USUAL_TOLERANCE))),
        ..mark
    };
    Baseline {
        run: run.id.0,
        level: load.asked.level(),
        agents: agents(run),
        flaw: flaw(run),
        runs: series.len() as u32,
        tolerance,
        marks: marks(load).into_iter().map(with_noise).collect(),
    }
}

/// The finding, the change that it takes to count, and why it cannot be told.
fn weigh(old: &Mark, new: &Mark, tolerance: Option<Tolerance>) -> (Drift, f64, Option<String>) {
    let (measure, stated) = (old.measure, tolerance.map(|stated| stated.0));
    // If only one run has few requests, that is itself the change of the rate.
    let (rule, requests) = (
        rule(measure),
        if measure == Measure::Rate {
            old.requests.max(new.requests)
        } else {
            old.requests.min(new.requests)
        },
    );
    let matters = width(measure, stated.unwrap_or(USUAL_TOLERANCE));
    let limit = old.noise.map_or(matters, |noise| {
        noise.max(width(measure, stated.unwrap_or(USUAL_TOLERANCE / 2.0)))
    });
    let limit = limit.max(match measure {
        Measure::Failed => 100.0 * (FEWEST_FAILURES - 0.5) / requests.max(1) as f64,
        _ => (rule.least / old.value.min(new.value).max(1e-6)).ln_1p(),
    });
    let rise = scaled(measure, new.value) - scaled(measure, old.value);
    let harm = if matches!(measure, Measure::Rate | Measure::Capacity) {
        -rise
    } else {
        rise
    };
    let unclear = |why: &str| (Drift::Unclear, Some(why.to_owned()));
    let (finding, reason) = match harm {
        _ if requests < rule.fewest_requests => unclear("too few requests"),
        _ if harm > limit => (Drift::Worse, None),
        _ if -harm > limit => (Drift::Better, None),
        _ if old.noise > Some(2.0 * matters)
            || old.noise > Some(harm.abs()) && harm.abs() > matters =>
        {
            unclear("earlier runs vary too much")
        }
        _ => (Drift::Same, None),
    };
    let limit = if measure == Measure::Failed {
        limit
    } else {
        100.0 * limit.exp_m1()
    };
    (finding, (limit * 10.0).round() / 10.0, reason)
}

fn basis(baseline: &Baseline) -> Vec<String> {
    let tolerance = units::percent(
        baseline
            .tolerance
            .map_or(USUAL_TOLERANCE, |stated| stated.0),
    );
    match baseline.runs as usize {
        runs @ FEWEST_RUNS.. => vec![format!(
            "the limits follow from the spread of {runs} runs of this plan"
        )],
        runs => vec![
            format!("the limits follow from a tolerance of {tolerance}"),
            format!("with {FEWEST_RUNS} earlier runs, their spread is used; this plan has {runs}"),
        ],
    }
}

/// `None` if `run` is no load.
pub fn compare_load(baseline: &Baseline, run: &RunView) -> Option<Comparison> {
    let load = run.load.as_ref()?;
    let (before, level) = (RunId(baseline.run), load.asked.level());
    let other_level = (level != baseline.level).then(|| {
        format!(
            "run {before} asked for {}, and run {} for {level}",
            baseline.level, run.id
        )
    });
    let obstacle = baseline.flaw.clone().or(flaw(run)).or(other_level);
    let now = marks(load);
    let [old, new] = [&baseline.marks, &now]
        .map(|all| BTreeMap::from_iter(all.iter().map(|mark| (key(mark), mark))));
    let mut seen = BTreeSet::new();
    let keys = now
        .iter()
        .chain(&baseline.marks)
        .map(key)
        .filter(|key| seen.insert(key.clone()));
    let changes = keys.filter_map(|key| {
        let sides = [old.get(&key), new.get(&key)];
        let subject = key
            .0
            .as_ref()
            .map_or("total".to_owned(), |(scenario, step)| {
                load.label(scenario, step)
            });
        let mut change = Change::new(
            subject,
            key.1,
            sides.map(|side| side.map(|mark| Reading::Figure(mark.value))),
            Drift::Changed,
        );
        match (sides, &obstacle) {
            ([Some(_), Some(_)], Some(_)) => change.finding = Drift::Unclear,
            ([Some(old), Some(new)], None) => {
                let (finding, limit, reason) = weigh(old, new, baseline.tolerance);
                (change.finding, change.limit, change.reason) = (finding, Some(limit), reason);
            }
            _ if key.0.is_none() => {
                (change.finding, change.reason) = (
                    Drift::Unclear,
                    Some("one run has no such figure".to_owned()),
                )
            }
            // One line says that a step has come or gone.
            _ if key.1 != Measure::P50 => return None,
            _ => {}
        }
        // A tail or a rare step that cannot be told leaves the whole in no doubt.
        let is_main =
            key.0.is_none() && matches!(key.1, Measure::Capacity | Measure::Rate | Measure::P50);
        Some((change.finding != Drift::Unclear || is_main, change))
    });
    let (counts, changes): (Vec<_>, Vec<_>) = changes.unzip();
    let findings = changes
        .iter()
        .zip(counts)
        .filter(|(_, counts)| *counts)
        .map(|(change, _)| change.finding);
    let conclusion = findings
        .max()
        .filter(|_| obstacle.is_none())
        .unwrap_or(Drift::Unclear);
    let other_agents =
        (agents(run) != baseline.agents).then(|| "the runs had different agents".to_owned());
    let notes = obstacle
        .map_or_else(|| basis(baseline), |why| vec![why])
        .into_iter()
        .chain(other_agents)
        .collect();
    Some(Comparison {
        before,
        after: run.id,
        conclusion,
        notes,
        changes,
    })
}
