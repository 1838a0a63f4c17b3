//! What has changed between two suites, replays or executions of a model.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use testrig_plan::Measure;
use testrig_protocol::comparison::{Change, Comparison, Drift, Reading};
use testrig_protocol::model::ModelView;
use testrig_protocol::replay::ReplayView;
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::view::RunView;

use crate::flaw;

/// A test's time is mentioned if it has doubled or halved, by at least this many seconds.
const NOTABLE_SECONDS: f64 = 0.5;

/// Each run comes with the results of its tests. Only what has changed is listed, the worst first.
pub fn compare_outcomes(
    (before, old): (&RunView, &[TestResult]),
    (after, new): (&RunView, &[TestResult]),
) -> Comparison {
    let mut changes = tests([old, new]);
    if let (Some(old), Some(new)) = (&before.replay, &after.replay) {
        changes.extend(causes([old, new]));
    }
    if let (Some(old), Some(new)) = (&before.model, &after.model) {
        changes.extend(models([old, new]));
    }
    changes.sort_by_key(|change| Reverse(change.finding));
    let notes = Vec::from_iter([before, after].into_iter().filter_map(flaw));
    let doubt = notes.first().map_or(Drift::Same, |_| Drift::Unclear);
    let worst = changes.first().map(|change| change.finding);
    let conclusion = worst.unwrap_or(doubt).max(doubt);
    Comparison {
        before: before.id,
        after: after.id,
        conclusion,
        targets: None,
        notes,
        changes,
    }
    .against([before, after].map(|run| run.conditions.clone()?.target))
}

/// Every name of either side, with what each side has for it.
fn paired<T: Copy>(
    sides: [BTreeMap<String, T>; 2],
) -> impl Iterator<Item = (String, [Option<T>; 2])> {
    let names = BTreeSet::from_iter(sides.iter().flat_map(|side| side.keys().cloned()));
    names.into_iter().map(move |name| {
        let pair = sides.each_ref().map(|side| side.get(&name).copied());
        (name, pair)
    })
}

fn tests(sides: [&[TestResult]; 2]) -> Vec<Change> {
    let sides = sides.map(|all| {
        // The worst of several results with one name stands.
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|test| test.outcome);
        let named = |test| (TestResult::with_environment(test, &test.id), test);
        BTreeMap::from_iter(all.into_iter().map(named))
    });
    let changes = paired(sides).filter_map(|(name, pair)| {
        let outcomes = pair.map(|test| test.map(|test| test.outcome));
        let notable = outcomes.map(|outcome| outcome.filter(|one| one.is_notable()));
        let trouble = notable.map(|outcome| outcome.map(Outcome::is_failure));
        let finding = match (pair, outcomes) {
            ([Some(old), Some(new)], _) if old.outcome == new.outcome => {
                let (low, high) = (old.seconds.min(new.seconds), old.seconds.max(new.seconds));
                let times = [old, new].map(|test| Some(Reading::Figure(test.seconds)));
                return (high >= 2.0 * low && high - low >= NOTABLE_SECONDS)
                    .then(|| Change::new(name, Measure::Seconds, times, Drift::Changed));
            }
            (_, [Some(Outcome::NotExecuted), _] | [_, Some(Outcome::NotExecuted)]) => {
                Drift::Unclear
            }
            _ if trouble[1] > trouble[0] => Drift::Worse,
            (_, [_, Some(Outcome::Passed | Outcome::Flaky)]) if trouble[1] < trouble[0] => {
                Drift::Better
            }
            _ => Drift::Changed,
        };
        let words = outcomes.map(|outcome| Some(Reading::Word(outcome?.to_string())));
        Some(Change::new(name, Measure::Outcome, words, finding))
    });
    changes.collect()
}

/// Counts are for one pass of the script, so that threads and iterations play no part.
fn causes(sides: [&ReplayView; 2]) -> impl Iterator<Item = Change> {
    let sides = sides.map(|replay| {
        let passes = (f64::from(replay.numthreads) * f64::from(replay.numiterations)).max(1.0);
        let causes = replay.causes.iter();
        BTreeMap::from_iter(causes.map(|one| (one.cause.clone(), one.count as f64 / passes)))
    });
    paired(sides)
        .filter(|(_, [old, new])| old != new)
        .map(|(cause, counts)| {
            let finding = match counts {
                [None, _] => Drift::Worse,
                [_, None] => Drift::Better,
                _ => Drift::Changed,
            };
            let counts = counts.map(|count| Some(Reading::Figure(count.unwrap_or(0.0))));
            Change::new(cause, Measure::Cases, counts, finding)
        })
}

fn models(sides: [&ModelView; 2]) -> Vec<Change> {
    let steps = sides.map(|model| model.failure.as_ref().map(|one| (one.step.clone(), ())));
    let failed = steps.map(BTreeMap::from_iter);
    let failures = paired(failed)
        .filter(|(_, [old, new])| old != new)
        .map(|(step, pair)| {
            let words =
                pair.map(|failed| failed.map(|()| Reading::Word(Outcome::Failed.to_string())));
            // A walk ends at its first failure, which may hide the old one.
            let finding = match (pair, &sides[1].failure) {
                ([None, _], _) => Drift::Worse,
                (_, None) => Drift::Better,
                _ => Drift::Unclear,
            };
            Change::new(step, Measure::Outcome, words, finding)
        });
    let shares = sides.map(|model| {
        BTreeMap::from_iter(model.coverage.parts().map(|(noun, covered, all)| {
            (noun.to_owned(), 100.0 * f64::from(covered) / f64::from(all))
        }))
    });
    let coverage = paired(shares).filter(|(_, [old, new])| old != new);
    let coverage = coverage.map(|(noun, shares)| {
        let shares = shares.map(|share| share.map(Reading::Figure));
        Change::new(noun, Measure::Covered, shares, Drift::Changed)
    });
    failures.chain(coverage).collect()
}
