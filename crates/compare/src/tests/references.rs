//! Which run becomes a baseline, over whole histories.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use testrig_plan::Tolerance;
use testrig_protocol::Verdict;
use testrig_protocol::comparison::{Comparison, Drift};
use testrig_protocol::conditions::Conditions;
use testrig_protocol::view::RunView;

use super::{jitter, load, with_steps};
use crate::{Reference, compare_load};

/// The runs of one plan, judged as a hub does.
#[derive(Default)]
struct History {
    reference: Option<Reference>,
    runs: Vec<RunView>,
    tolerance: Option<f64>,
}

impl History {
    /// Of runs that had no baseline.
    fn of(times: &[f64]) -> Self {
        let mut history = Self::default();
        times.iter().for_each(|&ms| history.add(history.next(ms)));
        history
    }

    fn next(&self, ms: f64) -> RunView {
        load(self.runs.len() + 1, ms)
    }

    fn add(&mut self, run: RunView) {
        Reference::record(&mut self.reference, &run);
        self.runs.push(run);
    }

    fn judge(&mut self, mut run: RunView) -> Comparison {
        let reference = self.reference.as_ref().unwrap();
        let baseline = reference.baseline(self.tolerance.map(Tolerance));
        let comparison = compare_load(&baseline, &run).unwrap();
        if comparison.conclusion == Drift::Worse {
            (run.verdict, run.reasons) = (Some(Verdict::Failed), vec![comparison.headline()]);
        }
        run.comparison = Some(comparison.clone());
        self.add(run);
        comparison
    }

    /// The baseline of a run that takes `ms`, and the conclusion.
    fn run(&mut self, ms: f64) -> (u32, Drift) {
        let comparison = self.judge(self.next(ms));
        (comparison.before.0, comparison.conclusion)
    }

    fn accept(&mut self, id: usize) {
        self.reference = Some(Reference::accept(&self.runs[id - 1]).unwrap());
    }
}

#[test]
fn each_healthy_run_is_the_baseline_of_the_next() {
    let mut history = History::of(&[100.0, 102.0]);
    assert_eq!(
        [99.0, 101.0].map(|ms| history.run(ms)),
        [(2, Drift::Same), (3, Drift::Same)]
    );
}

#[test]
fn small_regressions_fail_once_they_add_up() {
    let mut history = History::of(&[100.0]);
    assert_eq!(history.run(108.0), (1, Drift::Same));
    let comparison = history.judge(history.next(116.0));
    assert_eq!(
        comparison.headline(),
        "worse than earlier runs, by drift: total rate went from 100/s in run 1 to 86.2/s (-14%), total p50 went from 100ms in run 1 to 116ms (+16%)"
    );
}

#[test]
fn a_creep_is_caught_however_slow_and_is_not_taken_for_noise() {
    for steady in [1, 4, 30] {
        for step in [0.1, 1.0, 2.0, 4.0, 9.0] {
            let (mut history, mut ms) = (History::of(&vec![100.0; steady]), 100.0);
            while history.run(ms + step).1 != Drift::Worse {
                ms += step;
                assert!(ms < 115.0, "{step} at a time, after {steady} steady runs");
            }
        }
    }
}

#[test]
fn slow_runs_that_had_no_baseline_do_not_become_one() {
    let histories: [&[f64]; 4] = [
        &[100.0, 130.0],
        &[100.0, 100.0, 100.0, 130.0, 130.0],
        &[100.0, 200.0, 100.0, 200.0, 100.0, 200.0, 200.0],
        &[vec![100.0], vec![130.0; 50]].concat(),
    ];
    for times in histories {
        let mut history = History::of(times);
        let comparison = history.judge(history.next(times[times.len() - 1]));
        assert_eq!(comparison.conclusion, Drift::Worse, "{times:?}");
        assert_eq!(times[comparison.before.0 as usize - 1], 100.0);
        assert!(comparison.notes.concat().contains("not taken"));
    }
}

#[test]
fn a_run_that_passed_by_a_wide_tolerance_is_no_baseline_under_the_usual_one() {
    let mut history = History::of(&[100.0]);
    history.tolerance = Some(50.0);
    assert_eq!(history.run(140.0), (1, Drift::Same));
    assert_eq!(history.run(140.0), (2, Drift::Same));
    history.tolerance = None;
    assert_eq!(history.run(140.0), (1, Drift::Worse));
}

#[test]
fn a_run_that_could_not_be_told_is_not_the_next_baseline_nor_the_first() {
    let mut history = History::of(&[100.0]);
    let mut short = history.next(100.0);
    short.load.as_mut().unwrap().requests = 10;
    assert_eq!(history.judge(short).conclusion, Drift::Unclear);
    assert_eq!(history.run(100.0), (1, Drift::Same));

    let mut none = None;
    Reference::record(&mut none, &history.runs[1]);
    assert_eq!(none, None);
}

#[test]
fn one_lucky_run_does_not_fail_the_healthy_ones_after_it() {
    let mut history = History::of(&[100.0]);
    let conclusions = [60.0, 100.0, 100.0, 60.0, 100.0].map(|ms| history.run(ms).1);
    assert_eq!(conclusions[..3], [Drift::Better, Drift::Same, Drift::Same]);
    assert!(!conclusions.contains(&Drift::Worse), "{conclusions:?}");
}

#[test]
fn a_gain_that_two_runs_show_cannot_be_lost_at_once_or_by_steps() {
    assert_eq!(History::of(&[100.0, 50.0, 50.0]).run(100.0).1, Drift::Worse);
    let mut history = History::of(&[100.0, 49.0, 50.0]);
    assert_eq!(
        [54.0, 58.0].map(|ms| history.run(ms).1),
        [Drift::Same, Drift::Worse]
    );
}

#[test]
fn a_gain_in_one_step_does_not_move_the_anchor_of_another() {
    let mut history = History::default();
    for [a, b] in [[100.0, 100.0], [50.0, 108.0], [50.0, 108.0]] {
        history.add(with_steps(
            history.next(10.0),
            &[("a", 50, a), ("b", 50, b)],
        ));
    }
    let steps = [("a", 50, 50.0), ("b", 50, 116.0)];
    let comparison = history.judge(with_steps(history.next(10.0), &steps));
    assert!(comparison.is_drift(), "{comparison:?}");
}

#[test]
fn a_step_that_was_added_later_has_an_anchor_too() {
    let mut history = History::of(&[10.0]);
    let conclusions = [100.0, 108.0, 116.0].map(|ms| {
        let run = with_steps(history.next(10.0), &[("a", 50, 10.0), ("new", 50, ms)]);
        history.judge(run).conclusion
    });
    assert_eq!(conclusions, [Drift::Changed, Drift::Same, Drift::Worse]);
}

#[test]
fn a_short_first_run_does_not_blind_the_anchor() {
    let (mut history, mut short) = (History::default(), load(1, 100.0));
    short.load.as_mut().unwrap().requests = 10;
    history.add(short);
    history.add(history.next(100.0));
    assert_eq!(
        [108.0, 116.0].map(|ms| history.run(ms).1),
        [Drift::Same, Drift::Worse]
    );
}

#[test]
fn a_baseline_too_short_to_compare_with_gives_way_only_to_a_run_that_is_no_slower() {
    let mut history = History::default();
    let at_a_rate = |history: &History, ms, requests| {
        let mut run = history.next(ms);
        let load = run.load.as_mut().unwrap();
        (load.requests, load.rate) = (requests, 100.0);
        run
    };
    history.add(at_a_rate(&history, 100.0, 10));
    let judge = |ms| {
        let comparison = history.judge(at_a_rate(&history, ms, 5000));
        (comparison.before.0, comparison.conclusion)
    };
    assert_eq!(
        [150.0, 100.0, 150.0].map(judge),
        [(1, Drift::Unclear), (1, Drift::Unclear), (3, Drift::Worse)]
    );
}

#[test]
fn an_accepted_run_is_the_baseline_and_the_anchor() {
    let mut history = History::of(&[100.0; 6]);
    assert_eq!(history.run(200.0), (6, Drift::Worse));
    history.accept(7);
    assert_eq!(
        [214.0, 230.0].map(|ms| history.run(ms)),
        [(7, Drift::Same), (8, Drift::Worse)]
    );
}

#[test]
fn a_run_with_another_fault_than_its_baseline_cannot_be_accepted() {
    let mut history = History::of(&[100.0]);
    history.run(200.0);
    let [mut broken, mut stopped, mut scaled] = [(); 3].map(|()| history.runs[1].clone());
    broken.reasons.insert(0, "p95 < 1ms did not hold".into());
    stopped.verdict = Some(Verdict::Stopped);
    scaled.conditions = Some(Conditions {
        scaled: true,
        ..Conditions::default()
    });
    assert_eq!(
        [broken, stopped, scaled].map(|run| Reference::accept(&run).unwrap_err()),
        [
            "it has failed whatever its baseline: p95 < 1ms did not hold and 1 more",
            "run 2 is stopped",
            "run 2 was scaled while it ran"
        ]
    );
}

#[test]
fn a_noisy_healthy_plan_rarely_fails_and_a_noisy_creep_is_caught() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let (mut false_alarms, mut caught) = (0, 0);
    for _ in 0..100 {
        let mut history = History::of(&[100.0 * jitter(&mut random)]);
        let mut is_worse = |ms: f64| history.run(ms * jitter(&mut random)).1 == Drift::Worse;
        false_alarms += (0..30).filter(|_| is_worse(100.0)).count();
        caught += usize::from((1..=25).any(|step| is_worse(100.0 + f64::from(step))));
    }
    assert!(
        false_alarms <= 30 && caught >= 98,
        "{false_alarms} of 3,000, {caught} of 100"
    );
}
