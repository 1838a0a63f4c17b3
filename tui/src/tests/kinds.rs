//! The screens of suites, replays and models, and the list of runs.

use super::*;

fn failure(number: u32, id: &str, outcome: &str, output: &str) -> TestRecord {
    let time = json!({ "secs": 1, "nanos": 0 });
    let case =
        json!({ "outcome": outcome, "time": time, "message": "assert 7 == 9", "output": output });
    let attempt = json!({ "agent": "ash", "lease": 0, "serial": 1, "chain": 0, "time": time, "cases": [case], "void": false });
    let test = json!({ "number": number, "listed": { "id": id }, "environment": 0, "attempts": [attempt], "settled": true, "losses": 0 });
    serde_json::from_value(test).unwrap()
}

/// An app whose main run is a suite, with the load beside it.
fn suite_app(output: &str) -> App {
    let mut rig = rig();
    rig.runs.insert(
        0,
        serde_json::from_str(include_str!("../suite.json")).unwrap(),
    );
    let mut app = app_of(rig, WatchMode::Rig, Role::Admin);
    let failures = [
        (7, "tests/test_cart.py::test_total", "failed"),
        (9, "tests/test_tax.py::test_rate", "crashed"),
    ];
    tell_tests(
        &mut app,
        failures
            .map(|(number, id, outcome)| failure(number, id, outcome, output))
            .into(),
    );
    app
}

#[test]
fn each_screen_of_a_suite_at_80_by_24_and_at_any_size() {
    let output: String = (1..=40)
        .map(|n| format!("\x1b[31mline {n}\x1b[0m\t長い\n"))
        .collect();
    for (name, keys) in [
        ("suite_overview", "1"),
        ("tests", "4"),
        ("test_output", "4\rG"),
    ] {
        let mut app = suite_app(&output);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
        draws_at_any_size(&app);
    }
}

#[test]
fn a_panel_counts_the_runs_that_are_not_on_the_screen() {
    let mut app = suite_app("");
    assert!(!text(&app).contains("other run"));
    press(&mut app, "4");
    assert!(text(&app).contains("1 other run queued or running"));
}

#[test]
fn the_selection_stays_on_its_test_as_failures_come_and_a_filter_finds_others() {
    let mut app = suite_app("");
    press(&mut app, "4j");
    tell_tests(&mut app, vec![failure(1, "earlier", "failed", "")]);
    assert!(text(&app).contains("▶ tests/test_tax.py::test_rate"));
    press(&mut app, "/CART\r");
    assert!(text(&app).contains("▶ tests/test_cart.py") && !text(&app).contains("earlier"));
    press(&mut app, "o");
    assert_eq!(actions(&mut app), []);
}

#[test]
fn each_screen_of_a_replay_at_80_by_24_and_at_any_size() {
    for (name, keys) in [("three_runs", "1"), ("replay", "5"), ("difference", "5\r")] {
        let mut rig = rig();
        let others = [
            include_str!("../suite.json"),
            include_str!("../replay.json"),
        ];
        rig.runs
            .extend(others.map(|json| serde_json::from_str(json).unwrap()));
        let mut app = app_of(rig, WatchMode::Demo, Role::Admin);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
        draws_at_any_size(&app);
    }
}

#[test]
fn the_runs_tab_at_80_by_24_keeps_its_selection_as_the_queue_moves() {
    let run = |id: u32, state: &str, place: Option<u32>| {
        let waiting = place.map(|_| "ash is busy with run 12 of ann");
        let verdict = (state == "finished").then_some("failed");
        let summary = json!({ "id": id.to_string(), "name": "nightly", "kind": "tests", "state": state, "verdict": verdict, "waiting": waiting,
            "submitted_at": rig().now, "owner": "bob", "agents": [], "seconds": null, "place": place });
        serde_json::from_value(summary).unwrap()
    };
    let history = |[first, second]: [u32; 2]| {
        let runs = vec![
            run(14, "queued", Some(second)),
            run(13, "queued", Some(first)),
            run(12, "running", None),
            run(11, "finished", None),
        ];
        Update::History(runs, Vec::new())
    };
    let mut app = app();
    press(&mut app, "7");
    app.update(history([1, 2]));
    press(&mut app, "jj");
    insta::assert_snapshot!("runs", text(&app));
    app.update(history([2, 1]));
    press(&mut app, "x");
    assert!(text(&app).contains("Stop run 14 of bob"));
}

#[test]
fn each_screen_of_a_model_at_80_by_24_and_at_any_size() {
    let mut rig = rig();
    rig.runs = vec![serde_json::from_str(include_str!("../model.json")).unwrap()];
    for (name, keys, role) in [
        ("model", "6", Role::Admin),
        ("model_failure", "6\r", Role::Admin),
        ("model_overview", "1", Role::Admin),
        ("model_watched", "6ea", Role::Viewer),
    ] {
        let mut app = app_of(rig.clone(), WatchMode::Rig, role);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
        draws_at_any_size(&app);
    }
}
