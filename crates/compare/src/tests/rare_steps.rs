//! Steps with too few requests for the usual limits.

use testrig_protocol::comparison::Drift;
use testrig_protocol::view::{RunView, StepView};

use super::{load, with_steps};
use crate::{baseline, compare_load};

fn run(requests: u64, ms: f64) -> RunView {
    with_steps(
        load(1, 10.0),
        &[("usual", 5000, 10.0), ("rare", requests, ms)],
    )
}

fn rare(run: &mut RunView) -> &mut StepView {
    &mut run.load.as_mut().unwrap().steps[1]
}

fn conclusion(before: &RunView, after: &RunView) -> Drift {
    let baseline = baseline(before, &[], None);
    compare_load(&baseline, after).unwrap().conclusion
}

#[test]
fn only_a_huge_change_counts() {
    for (requests, old, new, expected) in [
        (1, 20.0, 2000.0, Drift::Worse),
        (1, 200.0, 800.0, Drift::Same),
        (2, 1.0, 60.0, Drift::Same),
        (5, 200.0, 800.0, Drift::Worse),
        (5, 200.0, 500.0, Drift::Same),
        (5, 1.0, 100.0, Drift::Worse),
        (19, 1.0, 20.0, Drift::Same),
        (5, 2000.0, 20.0, Drift::Better),
    ] {
        assert_eq!(
            conclusion(&run(requests, old), &run(requests, new)),
            expected,
            "{requests} requests from {old} to {new}"
        );
    }
}

#[test]
fn a_median_that_flips_between_hits_and_misses_is_no_change() {
    let mut runs = [5.0, 300.0].map(|ms| run(5, ms));
    for run in &mut runs {
        let ms = &mut rare(run).latency_ms;
        (ms.min, ms.max) = (Some(5.0), Some(300.0));
    }
    assert_eq!(conclusion(&runs[0], &runs[1]), Drift::Same);
}

#[test]
fn one_cold_request_in_the_baseline_hides_nothing() {
    let mut before = run(5, 20.0);
    rare(&mut before).latency_ms.max = Some(3000.0);
    assert_eq!(conclusion(&before, &run(5, 2000.0)), Drift::Worse);
}

#[test]
fn a_huge_tail_counts_once_three_requests_are_in_it() {
    let conclusions = [59, 60].map(|requests| {
        let mut after = run(requests, 20.0);
        rare(&mut after).latency_ms.p95 = Some(3000.0);
        conclusion(&run(requests, 20.0), &after)
    });
    assert_eq!(conclusions, [Drift::Same, Drift::Worse]);
}

#[test]
fn a_step_that_now_fails_both_of_its_requests_is_worse() {
    let conclusions = [1, 2].map(|failed| {
        let mut after = run(2, 20.0);
        rare(&mut after).failed = failed;
        conclusion(&run(2, 20.0), &after)
    });
    assert_eq!(conclusions, [Drift::Same, Drift::Worse]);
}

#[test]
fn a_step_is_not_hidden_by_another_of_its_name() {
    let [before, after] =
        [20.0, 2000.0].map(|ms| with_steps(load(1, 10.0), &[("a", 5, ms), ("a", 5000, 10.0)]));
    assert_eq!(conclusion(&before, &after), Drift::Worse);
}
