//! Whether the figures of a load have really changed.

use std::collections::BTreeSet;

use testrig_plan::{Baseline, Mark, Measure, Tolerance};
use testrig_protocol::comparison::{Change, Comparison, Drift, Reading};
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, Verdict, units};

use crate::limit::{Assessment, assess, assess_drift, harm, or_usual, width};
use crate::marks::{by_key, figures, has_stopped_streaming, key};
use crate::noise::{FEWEST_RUNS, MOST_RUNS, Noise};

/// Whether two runs are of one plan: the same name, requests and level, for as long.
pub fn is_same_load(a: &RunView, b: &RunView) -> bool {
    let plan = |run: &RunView| {
        let load = run.load.as_ref()?;
        Some((load.request.clone(), load.asked.to_string()))
    };
    a.name == b.name && a.conditions == b.conditions && plan(a) == plan(b)
}

/// A run that was named as the baseline. The noise is that of `run` and of the first of `others`
/// that are of its plan and have passed.
pub fn baseline(run: &RunView, others: &[RunView], tolerance: Option<Tolerance>) -> Baseline {
    let others = others.iter().filter(|one| {
        one.id != run.id && one.verdict == Some(Verdict::Passed) && is_same_load(run, one)
    });
    let mut runs = Vec::from_iter([run].into_iter().chain(others).take(MOST_RUNS).map(figures));
    runs.sort_by_key(|one| one.run);
    let own = figures(run);
    let noise = Noise::of(runs.iter().flat_map(|one| &one.marks));
    Baseline {
        runs: runs.len() as u32,
        tolerance,
        marks: noise.added_to(&own.marks),
        ..own
    }
}

fn basis(baseline: &Baseline) -> Vec<String> {
    let tolerance = units::percent(or_usual(baseline.tolerance));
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

/// Why the figures of the two runs say nothing of each other.
fn obstacle(before: &Baseline, after: &Baseline) -> Option<String> {
    let exact = before.exact_level.as_ref().zip(after.exact_level.as_ref());
    let mut levels = [(&before.level, &after.level)].into_iter().chain(exact);
    let other_level = levels.find(|(old, new)| old != new).map(|(old, new)| {
        let (first, second) = (before.run, after.run);
        format!("run {first} asked for {old}, and run {second} for {new}")
    });
    before.flaw.clone().or(after.flaw.clone()).or(other_level)
}

fn change(subject: &str, measure: Measure, sides: [Option<&Mark>; 2]) -> Change {
    let readings = sides.map(|side| side.map(|mark| Reading::Figure(mark.value)));
    Change::new(subject.to_owned(), measure, readings, Drift::Changed)
}

fn assessed(subject: &str, [old, new]: [&Mark; 2], assessment: &Assessment) -> Change {
    Change {
        finding: assessment.finding,
        limit: Some(assessment.shown_limit(old.measure)),
        reason: assessment.reason.map(str::to_owned),
        ..change(subject, old.measure, [Some(old), Some(new)])
    }
}

/// One fast run may be luck. If the run before it was slower, a figure must be worse than that too.
/// Returns that run, if it saves the figure.
fn allow_for_luck(
    assessment: &mut Assessment,
    [old, new]: [&Mark; 2],
    previous: Option<&Mark>,
) -> Option<u32> {
    let previous = previous.filter(|_| assessment.finding == Drift::Worse)?;
    assessment.limit += harm(old, previous).max(0.0);
    (harm(old, new) <= assessment.limit).then(|| {
        assessment.finding = Drift::Same;
        previous.run
    })
}

/// The change since the anchor, if that is worse, or beyond the tolerance and cannot be told.
fn drift(subject: &str, [anchor, new]: [&Mark; 2], tolerance: Option<Tolerance>) -> Option<Change> {
    let assessment = assess_drift(anchor, new, tolerance);
    let matters = harm(anchor, new) > width(new.measure, or_usual(tolerance));
    (matters && assessment.finding >= Drift::Unclear).then(|| Change {
        since: Some(RunId(anchor.run)),
        ..assessed(subject, [anchor, new], &assessment)
    })
}

/// Compares a load with its baseline, or gives `None` if `run` is no load.
pub fn compare_load(baseline: &Baseline, run: &RunView) -> Option<Comparison> {
    let (load, now) = (run.load.as_ref()?, figures(run));
    let obstacle = obstacle(baseline, &now);
    let (old, new) = (by_key(&baseline.marks), by_key(&now.marks));
    let (previous, anchors) = (by_key(&baseline.previous), by_key(&baseline.anchors));
    let (mut changes, mut findings, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut slower_run = None;
    let keys = now.marks.iter().chain(&baseline.marks).map(key);
    for key in keys.filter(|key| seen.insert(key.clone())) {
        let ((step, measure), sides) = (&key, [&old, &new].map(|all| all.get(&key).copied()));
        let subject = (step.as_ref()).map_or("total".to_owned(), |(scenario, step)| {
            load.label(scenario, step)
        });
        let unclear = |reason: Option<&str>| Change {
            finding: Drift::Unclear,
            reason: reason.map(str::to_owned),
            ..change(&subject, *measure, sides)
        };
        let own = match sides {
            [Some(_), Some(_)] if obstacle.is_some() => Some(unclear(None)),
            [Some(old), Some(new)] => {
                let mut assessment = assess(old, new, baseline.tolerance);
                let previous = previous.get(&key).copied();
                slower_run = allow_for_luck(&mut assessment, [old, new], previous).or(slower_run);
                Some(assessed(&subject, [old, new], &assessment))
            }
            _ if step.is_none() => Some(unclear(Some("one run has no such figure"))),
            [Some(_), None] if *measure == Measure::P50 && has_stopped_streaming(&key, load) => {
                Some(Change {
                    finding: Drift::Worse,
                    ..unclear(Some("its answers are no streams any more"))
                })
            }
            // One line says that a step has come or gone.
            _ => (*measure == Measure::P50).then(|| change(&subject, *measure, sides)),
        };
        let drift = (anchors.get(&key).zip(sides[1]))
            .filter(|_| obstacle.is_none())
            .and_then(|(anchor, new)| drift(&subject, [anchor, new], baseline.tolerance))
            .filter(|drift| own.iter().all(|own| drift.finding > own.finding));
        // A tail or a rare step that cannot be told leaves the whole in no doubt.
        let is_main =
            step.is_none() && matches!(measure, Measure::Capacity | Measure::Rate | Measure::P50);
        for change in own.into_iter().chain(drift) {
            findings.extend(Some(change.finding).filter(|&one| is_main || one != Drift::Unclear));
            changes.push(change);
        }
    }
    let conclusion = findings.into_iter().max().filter(|_| obstacle.is_none());
    let mut notes = obstacle.map_or_else(|| basis(baseline), |why| vec![why]);
    notes.extend(baseline.notes.iter().cloned());
    notes.extend(slower_run.map(|slower| {
        let run = baseline.run;
        format!(
            "run {run} may have been lucky, so a figure must also be worse than in run {slower}"
        )
    }));
    notes.extend((now.agents != baseline.agents).then(|| "the runs had different agents".into()));
    let comparison = Comparison {
        before: RunId(baseline.run),
        after: run.id,
        conclusion: conclusion.unwrap_or(Drift::Unclear),
        targets: None,
        notes,
        changes,
    };
    Some(comparison.against([baseline.target.clone(), now.target]))
}
