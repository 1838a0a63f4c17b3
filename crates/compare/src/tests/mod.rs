mod rare_steps;
mod references;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use testrig_plan::Tolerance;
use testrig_protocol::Verdict;
use testrig_protocol::comparison::{Comparison, Drift};
use testrig_protocol::conditions::Conditions;
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::view::{RunView, Timing};

use crate::{baseline, compare_load, compare_outcomes};

/// A load of ten users on a server that takes `ms`.
fn load(id: usize, ms: f64) -> RunView {
    let load = json!({ "asked": { "users": 10, "seconds": 10.0 }, "requests": 5000, "rate": 1e4 / ms, "latency_ms": { "p50": ms, "p95": 2.0 * ms, "p99": 3.0 * ms } });
    let run = json!({ "id": id.to_string(), "name": "shop", "kind": "load", "state": "finished", "verdict": "passed", "reasons": [], "warnings": [], "ending": false,
        "submitted_at": "2026-01-01T00:00:00Z", "agents": [], "events": [], "load": load });
    serde_json::from_value(run).unwrap()
}

/// Each step is its name, its requests and its usual time.
fn with_steps(mut run: RunView, steps: &[(&str, u64, f64)]) -> RunView {
    let steps = steps.iter().map(|&(name, requests, ms)| {
        let latency = json!({ "min": 0.9 * ms, "p50": ms, "p95": 1.1 * ms, "max": 1.2 * ms });
        let step = json!({ "scenario": "buy", "name": name, "requests": requests, "failed": 0, "rate": 1.0,
            "latency_ms": latency, "time_ms": Timing::default(), "statuses": {}, "errors": [] });
        serde_json::from_value(step).unwrap()
    });
    run.load.as_mut().unwrap().steps = steps.collect();
    run
}

/// A factor with a spread of 2.5%. Twelve uniform numbers sum to a normal one.
fn jitter(random: &mut ChaCha8Rng) -> f64 {
    (0.025 * (0..12).map(|_| random.random::<f64>() - 0.5).sum::<f64>()).exp()
}

/// Holds a run against the last of `earlier`.
fn compare(earlier: &[f64], ms: f64, tolerance: Option<f64>) -> Comparison {
    let runs = Vec::from_iter(
        earlier
            .iter()
            .enumerate()
            .rev()
            .map(|(id, &ms)| load(id, ms)),
    );
    compare_load(
        &baseline(&runs[0], &runs, tolerance.map(Tolerance)),
        &load(99, ms),
    )
    .unwrap()
}

#[test]
fn with_few_runs_the_tolerance_decides() {
    let conclusions = [
        (10.9, None),
        (11.2, None),
        (8.5, None),
        (11.2, Some(15.0)),
        (10.3, Some(2.0)),
    ]
    .map(|(ms, tolerance)| compare(&[10.0], ms, tolerance).conclusion);
    assert_eq!(
        conclusions,
        [
            Drift::Same,
            Drift::Worse,
            Drift::Better,
            Drift::Same,
            Drift::Worse
        ]
    );
}

#[test]
fn a_steady_history_shows_a_small_change_and_a_wild_one_admits_that_it_cannot() {
    assert_eq!(
        compare(&[10.0, 10.1, 9.9, 10.05, 10.0], 10.7, None).conclusion,
        Drift::Worse
    );
    let wild = compare(&[10.0, 13.0, 8.0, 12.0, 10.0], 12.0, None);
    assert_eq!(
        wild.headline(),
        "cannot tell the change from run 4: earlier runs vary too much"
    );
}

#[test]
fn an_earlier_regression_does_not_hide_the_next() {
    assert_eq!(
        compare(&[10.0, 10.1, 12.0, 9.9, 10.05, 10.0], 12.0, None).conclusion,
        Drift::Worse
    );
}

#[test]
fn a_slowdown_that_starves_the_run_of_requests_is_worse() {
    let mut starved = load(2, 5000.0);
    starved.load.as_mut().unwrap().requests = 10;
    assert_eq!(
        compare_load(&baseline(&load(1, 10.0), &[], None), &starved)
            .unwrap()
            .conclusion,
        Drift::Worse
    );
}

#[test]
fn another_level_or_an_invalid_run_cannot_be_told() {
    let (base, mut more, mut invalid) = (
        baseline(&load(1, 10.0), &[], None),
        load(2, 20.0),
        load(2, 20.0),
    );
    more.load.as_mut().unwrap().asked.users = 20;
    invalid.verdict = Some(Verdict::Invalid);
    assert_eq!(
        [more, invalid].map(|run| compare_load(&base, &run).unwrap().headline()),
        [
            "cannot tell the change from run 1: run 1 asked for 10 users, and run 2 for 20 users",
            "cannot tell the change from run 1: run 2 is invalid"
        ]
    );
}

#[test]
fn another_target_is_compared_and_named_but_other_pauses_cannot_be_told() {
    let run = |id, target: &str, level: &str| RunView {
        conditions: Some(Conditions {
            target: Some(target.to_owned()),
            level: Some(level.to_owned()),
            scaled: false,
        }),
        ..load(id, 10.0)
    };
    let base = baseline(&run(1, "http://a", "10 users"), &[], None);
    let elsewhere = compare_load(&base, &run(2, "http://b", "10 users")).unwrap();
    assert_eq!(
        elsewhere.headline(),
        "no change from run 1 (another target)"
    );
    assert_eq!(
        elsewhere.notes.last().unwrap(),
        "run 1 had another target than run 2: http://a, not http://b"
    );
    let gentler = compare_load(&base, &run(2, "http://a", "10 users, think 1s")).unwrap();
    assert_eq!(gentler.conclusion, Drift::Unclear);
}

#[test]
fn a_creep_since_a_named_baseline_does_not_widen_its_limits() {
    let runs = Vec::from_iter((0..10).map(|id| load(id, 100.0 + 2.0 * id as f64)));
    let comparison = compare_load(&baseline(&runs[0], &runs, None), &load(10, 120.0));
    assert_eq!(comparison.unwrap().conclusion, Drift::Worse);
}

#[test]
fn chance_is_rarely_flagged_and_a_fifth_more_nearly_always() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut run = |ms: f64| ms * jitter(&mut random);
    let mut flagged = [0, 0];
    for _ in 0..500 {
        let earlier = [10.0; 10].map(&mut run);
        for (count, ms) in flagged.iter_mut().zip([10.0, 12.0]) {
            *count += u32::from(compare(&earlier, run(ms), None).conclusion == Drift::Worse);
        }
    }
    assert!(flagged[0] <= 5 && flagged[1] >= 460, "{flagged:?}");
}

#[test]
fn tests_are_compared_by_their_outcomes() {
    use Outcome::*;
    let tests = |all: &[(&str, Outcome)]| {
        Vec::from_iter(all.iter().map(|&(id, outcome)| TestResult {
            outcome,
            ..TestResult::not_executed(id.to_owned())
        }))
    };
    let old = tests(&[
        ("broken", Passed),
        ("mended", Failed),
        ("hidden", Failed),
        ("gone", Passed),
        ("same", Failed),
        ("lost", Passed),
        ("shaky", Passed),
    ]);
    let new = tests(&[
        ("broken", Crashed),
        ("mended", Passed),
        ("hidden", Skipped),
        ("new", Passed),
        ("same", Failed),
        ("lost", NotExecuted),
        ("shaky", Flaky),
    ]);
    let changes = compare_outcomes((&load(1, 1.0), &old), (&load(2, 1.0), &new)).changes;
    assert_eq!(
        Vec::from_iter(
            changes
                .iter()
                .map(|one| format!("{} {}", one.subject, one.finding))
        )
        .join(", "),
        "broken worse, shaky worse, lost cannot tell, mended better, gone changed, hidden changed, new changed"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_run_like_its_baseline_is_never_flagged_and_a_slower_one_never_less(earlier in prop::collection::vec(0.01..1e3f64, 1..25), factor in 1.0..3.0f64) {
        let ms = earlier[earlier.len() - 1];
        prop_assert!(matches!(compare(&earlier, ms, None).conclusion, Drift::Same | Drift::Unclear));
        let [slower, slowest] = [factor, 2.0 * factor].map(|factor| compare(&earlier, ms * factor, None).conclusion);
        prop_assert!(slower != Drift::Better && slowest >= slower);
    }
}
