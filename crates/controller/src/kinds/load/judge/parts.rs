//! The steps and scenarios of a load, each by itself: many good requests hide nothing of them.

use testrig_metrics::{Statistic, names};
use testrig_plan::{Load, Threshold, Unit};
use testrig_protocol::units;
use testrig_protocol::view::{Iterations, ThresholdView};

use super::thresholds::commonest_failure;
use crate::kinds::load::figures::Figures;

/// A limit on failures that holds for all requests together, and not for a part of them.
pub(crate) struct Breach {
    pub outcome: ThresholdView,
    pub reason: String,
}

struct Part {
    /// The part's name in a threshold.
    name: String,
    steps: Vec<usize>,
}

/// The part of each step, in order.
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

/// The thresholds that set a limit on failures, each with its steps.
fn limits<'a>(figures: &Figures<'a>) -> impl Iterator<Item = (&'a [usize], &'a Threshold)> {
    let all = figures
        .scopes
        .iter()
        .map(|scope| &scope.steps[..])
        .zip(&figures.load.thresholds);
    all.filter(|(_, one)| one.limits_failures())
}

impl Part {
    /// The thresholds on failures that are nearest to it: its own, its scenario's or the run's.
    /// They are none if they are its own, or if they expect failures.
    fn inherited<'a>(&self, figures: &Figures<'a>) -> Vec<&'a Threshold> {
        let mut around = Vec::from_iter(limits(figures));
        around.retain(|(steps, _)| self.steps.iter().all(|step| steps.contains(step)));
        let distance = |(steps, one): &(&[usize], &Threshold)| (steps.len(), one.scope().is_none());
        let nearest = around.iter().map(distance).min();
        around.retain(|one| Some(distance(one)) == nearest);
        // Steps that share a name have its threshold together.
        let is_own = |(steps, one): &(&[usize], &Threshold)| {
            steps.len() == self.steps.len() || one.scope() == Some(&self.name)
        };
        match around.iter().any(|one| is_own(one) || !one.1.is_ceiling()) {
            true => Vec::new(),
            false => around.into_iter().map(|(_, one)| one).collect(),
        }
    }

    /// `counts` has how often each step has failed, and how often it has ended.
    fn breach(&self, figures: &Figures<'_>, counts: &[(u64, u64)]) -> Option<Breach> {
        let has_own_limit = |step: &usize| {
            limits(figures).any(|(steps, _)| {
                steps.contains(step) && !self.steps.iter().all(|one| steps.contains(one))
            })
        };
        let tallies = self
            .steps
            .iter()
            .filter(|step| !has_own_limit(step))
            .map(|&step| counts[step]);
        let (failed, all) = tallies.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        let limits = (failed > 0).then(|| self.inherited(figures))?;
        let share = |count: u64| 100.0 * count as f64 / all as f64;
        // One stray failure is forgiven, however rare the step is.
        let counted = if failed == all { failed } else { failed - 1 };
        let expression = limits
            .into_iter()
            .find_map(|limit| match limit.figure().statistic {
                Statistic::Share => (counted > 0 && !limit.holds(share(counted)))
                    .then(|| limit.about(&self.name).to_string()),
                _ => (failed == all).then(|| format!("{}: failed < 100%", self.name)),
            })?;
        let cause = commonest_failure(&self.steps, figures)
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
                worst_at: None,
            },
        })
    }
}

/// `outcomes` start with those of the load's own thresholds. If a limit on failures did not hold, that says it all.
pub(crate) fn breaches(figures: &Figures<'_>, outcomes: &[ThresholdView]) -> Vec<Breach> {
    // The warm-up counts for a step that has ended nowhere else.
    let counts = figures
        .steps
        .iter()
        .zip(figures.warmup())
        .map(|(measured, warmup)| {
            Some(measured.rate(names::FAILED))
                .filter(|counts| counts.1 > 0)
                .unwrap_or(warmup.rate(names::FAILED))
        });
    let (load, counts) = (figures.load, Vec::from_iter(counts));
    let mut own = load.thresholds.iter().zip(outcomes);
    if counts.iter().all(|step| step.0 == 0)
        || own.any(|(one, outcome)| one.limits_failures() && !outcome.passed)
    {
        return Vec::new();
    }
    let mut of_steps = Vec::from_iter(steps(load).map(|step| step.breach(figures, &counts)));
    let scenarios = (load.scenarios.iter()).filter(|one| {
        one.steps.len() > 1 && of_steps[one.step_numbers()].iter().all(Option::is_none)
    });
    let of_scenarios = Vec::from_iter(scenarios.map(|scenario| {
        let part = Part {
            name: scenario.name.clone(),
            steps: scenario.step_numbers().collect(),
        };
        part.breach(figures, &counts)
            .or_else(|| never_passed(&part, figures))
    }));
    of_steps.extend(of_scenarios);
    of_steps.into_iter().flatten().collect()
}

/// Each of a scenario's steps may have failed just once, and yet no user got through it.
fn never_passed(part: &Part, figures: &Figures<'_>) -> Option<Breach> {
    let iterations = Iterations::of(
        &figures
            .all
            .filter(|tags| tags.get(names::SCENARIO) == Some(&part.name)),
    );
    let is_expected = |(steps, one): (&[usize], &Threshold)| {
        let is_within = one.scope().is_some() && steps.iter().any(|step| part.steps.contains(step));
        is_within
            || !one.is_ceiling()
            || one.figure().statistic == Statistic::Share && one.holds(100.0)
    };
    if iterations.passed > 0
        || iterations.failed <= iterations.interrupted
        || limits(figures).any(is_expected)
    {
        return None;
    }
    let expression = format!("{}: iterations > 0", part.name);
    Some(Breach {
        reason: format!(
            "no iteration of {} passed: {}",
            part.name,
            commonest_failure(&part.steps, figures)?
        ),
        outcome: ThresholdView {
            expression,
            value: Some(0.0),
            unit: Unit::Count,
            passed: false,
            worst_at: None,
        },
    })
}

/// What a script does is not known, so at least one iteration must have shown all of it.
fn unfinished_script(scenario: &str, figures: &Figures<'_>, after: &str) -> Option<String> {
    let series = (figures.all).filter(|tags| tags.get(names::SCENARIO) == Some(scenario));
    match Iterations::of(&series) {
        made if made.ended() > 0 || figures.load.finds_capacity => None,
        // An iteration may be a loop that only the scenario's end breaks.
        _ if series.rate(names::FAILED).1 + series.rate(names::CHECKS).1 > 0 => None,
        made if made.interrupted > 0 => Some(format!(
            "no iteration of {scenario} came to its end{after}; make the scenario or its gracefulStop longer"
        )),
        _ => Some(format!(
            "the scenario {scenario} never ran{after}; ask for more load"
        )),
    }
}

/// Says what is missing of each scenario that did not wholly run.
pub(super) fn unreached(figures: &Figures<'_>) -> Vec<String> {
    let (load, is_reached) = (figures.load, |step: usize| figures.is_reached(step));
    let names = Vec::from_iter(steps(load).map(|step| step.name));
    let after = if load.warmup > 0 {
        " after the warm-up"
    } else {
        ""
    };
    let lacks = load.scenarios.iter().filter_map(|scenario| {
        if load.script.is_some() {
            return unfinished_script(&scenario.name, figures, after);
        }
        let first = scenario.step_numbers().find(|&number| !is_reached(number))?;
        Some(match figures.steps[first].count(names::REQUESTS) {
            1.. => format!("no user came to the end of the step {}{after}; make the load longer", names[first]),
            0 if scenario.step_numbers().any(is_reached) => {
                format!("no user reached the step {}{after}; make the load longer, or the thinking before it shorter", names[first])
            }
            0 => format!("the scenario {} never ran{after}; ask for more load, or raise its weight", scenario.name),
        })
    });
    lacks.collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use testrig_metrics::{Tags, Value};
    use testrig_planfile::Draft;
    use testrig_protocol::load_record::LoadRecord;

    use super::*;
    use crate::kinds::load::state::LoadBody;

    /// `browse` has the step `list`, and `buy` has `cart` and `pay`. Each has passed and failed so often.
    fn body_of(thresholds: &str, counts: [[u64; 2]; 3]) -> LoadBody {
        let text = format!(
            "target = 'http://127.0.0.1'\n[load]\nthresholds = [{thresholds}]\nscenario = [
                {{ name = 'browse', step = [{{ name = 'list', request = 'GET /' }}] }},
                {{ name = 'buy', step = [{{ name = 'cart', request = 'GET /' }}, {{ name = 'pay', request = 'GET /' }}] }}]"
        );
        let plan = Draft::from_text("plan", &text)
            .and_then(Draft::finish)
            .unwrap();
        let mut body = LoadBody::new(plan.work.load().unwrap(), Default::default());
        let series = &mut body.totals.series;
        for (tags, [passed, hits]) in body
            .step_tags
            .iter()
            .zip(counts)
            .filter(|one| one.1 != [0, 0])
        {
            series.add(
                names::FAILED,
                tags,
                Value::Rate {
                    hits,
                    all: passed + hits,
                },
            );
            series.add(
                names::REQUESTS,
                tags,
                Value::Counter((passed + hits) as f64),
            );
            let latency = [Duration::from_millis(1)].into_iter().collect();
            series.add(names::LATENCY, tags, Value::Trend(latency));
            let tags = tags.clone().with(names::CAUSE, "status 500");
            series.add(names::ERRORS, &tags, Value::Counter(hits as f64));
        }
        for (result, count) in [
            ("passed", counts[2][0]),
            ("failed", counts[1][1] + counts[2][1]),
        ] {
            let tags = Tags::from_iter([(names::SCENARIO, "buy"), (names::RESULT, result)]);
            series.add(names::ITERATIONS, &tags, Value::Counter(count as f64));
        }
        body.totals.overall.merge_overall(series);
        body
    }

    fn breached(thresholds: &str, [cart, pay]: [[u64; 2]; 2]) -> Vec<String> {
        let (body, record) = (
            body_of(thresholds, [[20_000, 0], cart, pay]),
            LoadRecord::default(),
        );
        let figures = Figures::of(&body, &record);
        let numbers = 0..body.load.thresholds.len();
        let outcomes =
            Vec::from_iter(numbers.map(|one| figures.measure(one, Duration::ZERO, true)));
        assert!(outcomes.iter().all(|one| one.passed), "{outcomes:?}");
        breaches(&figures, &outcomes)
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
    fn a_limit_on_a_window_lifts_no_limit_on_a_step() {
        assert_eq!(
            breached("'pay: failed < 60% for 5s'", [[50, 0], [25, 25]]),
            ["pay: failed < 1%"]
        );
    }

    #[test]
    fn stray_failures_of_several_steps_add_up_in_their_scenario() {
        assert_eq!(breached("", [[9, 1], [8, 1]]), ["buy: failed < 1%"]);
    }

    #[test]
    fn a_step_that_ran_only_in_the_warm_up_is_judged_by_that() {
        let mut body = body_of("", [[500, 0], [500, 0], [0, 0]]);
        for (step, all) in [(1, 9), (2, 3)] {
            let failed = Value::Rate { hits: all, all };
            body.totals
                .warmup
                .add(names::FAILED, &body.step_tags[step], failed);
        }
        let found = breaches(&Figures::of(&body, &LoadRecord::default()), &[]);
        assert_eq!(
            Vec::from_iter(found.iter().map(|one| &one.outcome.expression)),
            ["pay: failed < 1%"]
        );
    }

    #[test]
    fn a_step_is_reached_if_it_ended_or_was_skipped() {
        let (mut body, mut record) = (body_of("", [[0, 0], [1, 0], [0, 0]]), LoadRecord::default());
        let lacks = unreached(&Figures::of(&body, &record));
        assert!(
            lacks[0].contains("browse never ran") && lacks[1].contains("reached the step pay"),
            "{lacks:?}"
        );
        body.totals
            .series
            .add(names::SKIPPED, &body.step_tags[2], Value::Counter(1.0));
        record.reached.insert(0);
        assert!(unreached(&Figures::of(&body, &record)).is_empty());
    }
}
