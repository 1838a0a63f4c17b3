//! The steps and scenarios of a load, each by itself: many good requests hide nothing of them.

use testrig_plan::{Figure, Load, Threshold, Unit};
use testrig_protocol::record::LoadRecord;
use testrig_protocol::tally::Tally;
use testrig_protocol::units;
use testrig_protocol::view::ThresholdView;

use super::thresholds::{commonest_failure, steps_of};

/// A limit on failures that holds for all requests together, and not for a part of them.
pub(crate) struct Breach {
    pub outcome: ThresholdView,
    pub reason: String,
}

struct Part {
    /// As a threshold names it.
    name: String,
    steps: Vec<usize>,
}

/// Each step, in order.
fn steps(load: &Load) -> impl Iterator<Item = Part> {
    load.steps()
        .enumerate()
        .map(|(number, (scenario, step))| Part {
            name: match step {
                None => scenario.name.clone(),
                Some(step)
                    if load
                        .steps_named(&step.name)
                        .iter()
                        .all(|one| scenario.step_numbers().contains(one)) =>
                {
                    step.name.clone()
                }
                Some(step) => format!("{}/{}", scenario.name, step.name),
            },
            steps: vec![number],
        })
}

impl Part {
    /// The thresholds on failures that are nearest to it: its own, its scenario's or the run's.
    /// They are none if they are its own, or if they expect failures.
    fn inherited<'a>(&self, load: &'a Load) -> Vec<&'a Threshold> {
        let all = load
            .thresholds
            .iter()
            .filter(|one| one.figure().is_on_failures());
        let mut around = Vec::from_iter(all.map(|one| (steps_of(one, load), one)));
        around.retain(|(steps, _)| self.steps.iter().all(|step| steps.contains(step)));
        let distance =
            |(steps, one): &(Vec<usize>, &Threshold)| (steps.len(), one.scope().is_none());
        let nearest = around.iter().map(distance).min();
        around.retain(|one| Some(distance(one)) == nearest);
        // Steps that share a name have its threshold together.
        let is_own = |(steps, one): &(Vec<usize>, &Threshold)| {
            steps.len() == self.steps.len() || one.scope() == Some(&self.name)
        };
        match around.iter().any(|one| is_own(one) || !one.1.is_ceiling()) {
            true => Vec::new(),
            false => around.into_iter().map(|(_, one)| one).collect(),
        }
    }

    fn breach(&self, load: &Load, books: &LoadRecord) -> Option<Breach> {
        let has_own_limit = |step: usize| {
            let mut own = load
                .thresholds
                .iter()
                .filter(|one| one.figure().is_on_failures())
                .map(|one| steps_of(one, load));
            own.any(|steps| {
                steps.contains(&step) && !self.steps.iter().all(|one| steps.contains(one))
            })
        };
        let tallies = self
            .steps
            .iter()
            .filter(|&&step| !has_own_limit(step))
            .map(|&step| counts_of(step, books));
        let (failed, all) = tallies.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        let limits = (failed > 0).then(|| self.inherited(load))?;
        let share = |count: u64| 100.0 * count as f64 / all as f64;
        // One stray failure is forgiven, however rare the step is.
        let counted = if failed == all { failed } else { failed - 1 };
        let expression = limits.into_iter().find_map(|limit| match limit.figure() {
            Figure::FailedPercent => (counted > 0 && !limit.holds(share(counted)))
                .then(|| limit.about(&self.name).to_string()),
            _ => (failed == all).then(|| format!("{}: failed < 100%", self.name)),
        })?;
        let cause = commonest_failure(&self.steps, load, books)
            .unwrap_or("it ran only in the warm-up".to_owned());
        Some(Breach {
            reason: format!(
                "`{expression}` did not hold ({} of {}): {cause}",
                units::count(failed),
                units::count(all)
            ),
            outcome: ThresholdView {
                expression,
                value: Some(share(failed)),
                unit: Unit::Percent,
                passed: false,
            },
        })
    }
}

/// How often a step has failed, and how often it has ended. The warm-up counts for one that has ended nowhere else.
fn counts_of(step: usize, books: &LoadRecord) -> (u64, u64) {
    let tally = books
        .measures
        .steps
        .get(&(step as u16))
        .filter(|tally| tally.outcomes() > 0);
    let warming = || books.warming.get(&(step as u16)).copied();
    tally
        .map(|tally| (tally.failed(), tally.outcomes()))
        .or_else(warming)
        .unwrap_or_default()
}

/// `outcomes` start with those of the load's own thresholds. If one on failures did not hold, that says it all.
pub(crate) fn breaches(load: &Load, books: &LoadRecord, outcomes: &[ThresholdView]) -> Vec<Breach> {
    let mut own = load.thresholds.iter().zip(outcomes);
    let has_failures = (0..load.steps().count()).any(|step| counts_of(step, books).0 > 0);
    if !has_failures || own.any(|(one, outcome)| one.figure().is_on_failures() && !outcome.passed) {
        return Vec::new();
    }
    let mut of_steps = Vec::from_iter(steps(load).map(|step| step.breach(load, books)));
    let scenarios = (0..).zip(&load.scenarios).filter(|(_, one)| {
        one.steps.len() > 1 && of_steps[one.step_numbers()].iter().all(Option::is_none)
    });
    let of_scenarios = Vec::from_iter(scenarios.map(|(number, scenario)| {
        let part = Part {
            name: scenario.name.clone(),
            steps: scenario.step_numbers().collect(),
        };
        part.breach(load, books)
            .or_else(|| never_passed(&part, number, load, books))
    }));
    of_steps.extend(of_scenarios);
    of_steps.into_iter().flatten().collect()
}

/// Each of a scenario's steps may have failed just once, and yet no user got through it.
fn never_passed(part: &Part, number: u16, load: &Load, books: &LoadRecord) -> Option<Breach> {
    let iterations = books.measures.scenarios.get(&number)?;
    let is_expected = |one: &Threshold| {
        let is_within = one.scope().is_some()
            && steps_of(one, load)
                .iter()
                .any(|step| part.steps.contains(step));
        one.figure().is_on_failures()
            && (is_within
                || !one.is_ceiling()
                || one.figure() == Figure::FailedPercent && one.holds(100.0))
    };
    if iterations.passed > 0
        || iterations.failed <= iterations.interrupted
        || load.thresholds.iter().any(is_expected)
    {
        return None;
    }
    let expression = format!("{}: iterations > 0", part.name);
    Some(Breach {
        reason: format!(
            "no iteration of {} passed: {}",
            part.name,
            commonest_failure(&part.steps, load, books)?
        ),
        outcome: ThresholdView {
            expression,
            value: Some(0.0),
            unit: Unit::Count,
            passed: false,
        },
    })
}

/// For each scenario that did not wholly run, what is missing.
pub(super) fn unreached(load: &Load, books: &LoadRecord) -> Vec<String> {
    let tally = |number: usize| books.measures.steps.get(&(number as u16));
    let is_reached = |number: usize| {
        books.reached.contains(&(number as u16)) || tally(number).is_some_and(Tally::is_reached)
    };
    let names = Vec::from_iter(steps(load).map(|step| step.name));
    let after = if load.warmup > 0 {
        " after the warm-up"
    } else {
        ""
    };
    let lacks = load.scenarios.iter().filter_map(|scenario| {
        let first = scenario.step_numbers().find(|&number| !is_reached(number))?;
        Some(match tally(first) {
            Some(_) => format!("no user came to the end of the step {}{after}; make the load longer", names[first]),
            None if scenario.step_numbers().any(is_reached) => {
                format!("no user reached the step {}{after}; make the load longer, or the thinking before it shorter", names[first])
            }
            None => format!("the scenario {} never ran{after}; ask for more load, or raise its weight", scenario.name),
        })
    });
    lacks.collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use testrig_planfile::Draft;
    use testrig_protocol::measures::Iterations;
    use testrig_protocol::tally::{Outcome, RequestKind};

    use super::*;
    use crate::judge::thresholds::measure;

    /// `browse` has the step `list`, and `buy` has `cart` and `pay`. Each has passed and failed so often.
    fn books_of(thresholds: &str, counts: [[u64; 2]; 3]) -> (Load, LoadRecord) {
        let text = format!(
            "target = 'http://127.0.0.1'\n[load]\nthresholds = [{thresholds}]\nscenario = [
                {{ name = 'browse', step = [{{ name = 'list', request = 'GET /' }}] }},
                {{ name = 'buy', step = [{{ name = 'cart', request = 'GET /' }}, {{ name = 'pay', request = 'GET /' }}] }}]"
        );
        let plan = Draft::from_text("plan", &text)
            .and_then(Draft::finish)
            .unwrap();
        let mut books = LoadRecord::default();
        for (step, [passed, failed]) in (0..).zip(counts).filter(|(_, counts)| *counts != [0, 0]) {
            let tally = books.measures.steps.entry(step).or_default();
            for (outcome, count) in [
                (Outcome::Accepted(200), passed),
                (Outcome::Rejected(500), failed),
            ] {
                (0..count).for_each(|_| tally.record(outcome, RequestKind::Final, Duration::ZERO));
            }
        }
        let (passed, failed) = (counts[2][0], counts[1][1] + counts[2][1]);
        books.measures.scenarios.insert(
            1,
            Iterations {
                passed,
                failed,
                ..Iterations::default()
            },
        );
        books.measures.add_to(&mut books.total);
        (plan.work.load().unwrap().clone(), books)
    }

    fn breached(thresholds: &str, [cart, pay]: [[u64; 2]; 2]) -> Vec<String> {
        let (load, books) = books_of(thresholds, [[20_000, 0], cart, pay]);
        let outcomes = Vec::from_iter(
            load.thresholds
                .iter()
                .map(|one| measure(one, &load, &books, Duration::ZERO)),
        );
        assert!(outcomes.iter().all(|one| one.passed), "{outcomes:?}");
        breaches(&load, &books, &outcomes)
            .into_iter()
            .map(|one| one.outcome.expression)
            .collect()
    }

    #[test]
    fn the_runs_limit_holds_for_each_step_but_for_one_stray_failure() {
        assert!(breached("", [[5, 0], [4, 1]]).is_empty());
        assert!(breached("", [[1000, 0], [992, 8]]).is_empty());
        assert_eq!(breached("", [[50, 0], [48, 2]]), ["pay: failed < 1%"]);
        assert!(breached("'failed < 5%'", [[50, 0], [48, 2]]).is_empty());
    }

    #[test]
    fn a_step_that_never_succeeds_fails_under_any_limit_that_is_not_its_own() {
        assert_eq!(breached("", [[1, 0], [0, 1]]), ["pay: failed < 1%"]);
        assert_eq!(
            breached("'failed < 10'", [[3, 0], [0, 3]]),
            ["pay: failed < 100%"]
        );
        assert_eq!(
            breached("'buy: failed < 60%'", [[3, 0], [0, 3]]),
            ["pay: failed < 60%"]
        );
        assert_eq!(
            breached("'pay: p95 < 1s'", [[3, 0], [0, 3]]),
            ["pay: failed < 1%"]
        );
        assert!(breached("'pay: failed <= 100%'", [[3, 0], [0, 3]]).is_empty());
    }

    #[test]
    fn a_step_with_a_limit_of_its_own_does_not_fail_its_scenario() {
        assert!(breached("'pay: failed < 60%'", [[50, 0], [25, 25]]).is_empty());
        assert_eq!(
            breached("'pay: failed < 60%'", [[50, 10], [25, 25]]),
            ["cart: failed < 1%"]
        );
    }

    #[test]
    fn stray_failures_of_several_steps_add_up_in_their_scenario() {
        assert_eq!(breached("", [[9, 1], [8, 1]]), ["buy: failed < 1%"]);
    }

    #[test]
    fn a_step_that_ran_only_in_the_warm_up_is_judged_by_that() {
        let (load, mut books) = books_of("", [[500, 0], [500, 0], [0, 0]]);
        books.warming.extend([(1, (9, 9)), (2, (3, 3))]);
        let found = breaches(&load, &books, &[]);
        assert_eq!(
            Vec::from_iter(found.iter().map(|one| &one.outcome.expression)),
            ["pay: failed < 1%"]
        );
    }

    #[test]
    fn a_step_is_reached_if_it_ended_or_was_skipped() {
        let (load, mut books) = books_of("", [[0, 0], [1, 0], [0, 0]]);
        let lacks = unreached(&load, &books);
        assert!(
            lacks[0].contains("browse never ran") && lacks[1].contains("reached the step pay"),
            "{lacks:?}"
        );
        books.measures.steps.entry(2).or_default().skipped = 1;
        books.reached.insert(0);
        assert!(unreached(&load, &books).is_empty());
    }
}
