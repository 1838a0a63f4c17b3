//! The Tests tab without a terminal.

use std::time::Duration;

use serde_json::{Value, json};
use testrig_client::Update;
use testrig_protocol::suite::{ChartData, TestRecord};
use testrig_protocol::token::Role;
use testrig_protocol::view::RunView;

use super::arrivals::BATCH;
use super::polling::{Reply, Topic};
use crate::WatchMode;
use crate::app::App;
use crate::tests::{
    app_of, draws_at_any_size, picture, press, rig, settle, shows, tell, tell_tests, text, text_at,
};

const HANGS: &str = "tests/test_stock.py::test_lock";

fn run(running: bool) -> RunView {
    let mut run: Value = serde_json::from_str(include_str!("../../suite.json")).unwrap();
    run["agents"][1]["stage"] = Value::Null;
    let tests = [
        json!({ "id": HANGS, "number": 140, "agent": "ash", "slot": 1, "seconds": 30, "usual_seconds": 0.2, "overdue": true }),
        json!({ "id": "tests/test_tax.py::test_zero", "number": 141, "agent": "ash", "seconds": 0.5, "usual_seconds": 1 }),
    ];
    run["suite"]["running"] = json!(tests[usize::from(!running)..]);
    serde_json::from_value(run).unwrap()
}

fn show(app: &mut App, run: RunView) {
    let mut rig = rig();
    rig.runs = vec![run];
    tell(app, rig);
}

/// A test that took a quarter of a second, and failed if it has a message.
fn record(number: u32, message: &str, place: &str) -> TestRecord {
    let time = json!({ "secs": 0, "nanos": 250_000_000 });
    let lines = |word: &str| String::from_iter((1..=40).map(|line| format!("{word} {line}\n")));
    let output = match place {
        "" => String::new(),
        _ => format!(
            "{}E   {message}\n\n{place}: Error\n{}",
            lines("before"),
            lines("after")
        ),
    };
    let outcome = if message.is_empty() {
        "passed"
    } else {
        "failed"
    };
    let case = json!({ "outcome": outcome, "time": time, "message": message, "output": output });
    let began = run_start() + Duration::from_millis(250) * number;
    let attempt = json!({ "agent": "ash", "lease": 0, "serial": 1, "chain": 0, "time": time, "cases": [case],
        "void": false, "span": { "slot": 0, "began": began, "micros": 250_000 } });
    let test = json!({ "number": number, "listed": { "id": format!("tests/test_cart.py::test_add[{number}]") },
        "environment": 0, "attempts": [attempt], "settled": true, "losses": 0 });
    serde_json::from_value(test).unwrap()
}

fn run_start() -> testrig_protocol::Time {
    serde_json::from_value(json!("2026-01-31T09:00:05Z")).unwrap()
}

/// The Tests tab of a suite with a hanging test, and 40 failures of 3 causes.
fn app(role: Role) -> App {
    let mut app = app_of(rig(), WatchMode::Rig, role);
    show(&mut app, run(true));
    let tests = Vec::from_iter((0..250).map(|number| match number {
        20..55 => record(
            number,
            &format!("ConnectionError: port {number} refused"),
            "shop/db.py:12",
        ),
        90..94 => record(
            number,
            &format!("assert {number} == 9"),
            "tests/test_cart.py:7",
        ),
        120 => record(number, "KeyError: 'price'", "shop/cart.py:31"),
        ..140 => record(number, "", ""),
        _ => TestRecord {
            settled: false,
            attempts: Vec::new(),
            ..record(number, "", "")
        },
    }));
    let mut data = ChartData::default();
    data.add(&tests);
    Reply::Charts(run(true).id, data.charts(&run(true))).apply(&mut app);
    tell_tests(&mut app, tests);
    press(&mut app, "4");
    app
}

fn followed(app: &App) -> Option<String> {
    match app.tests().pollers[1].topic()? {
        Topic::Output(test) => Some(test.test),
        Topic::Charts(..) => None,
    }
}

fn print(app: &mut App, output: &str) {
    let Some(Topic::Output(test)) = app.tests().pollers[1].topic() else {
        panic!("no test is followed");
    };
    Reply::Output(test, Ok(output.to_owned())).apply(app);
}

#[test]
fn each_screen_at_80_by_24_and_at_any_size() {
    for (name, keys) in [
        ("hanging", ""),
        ("cause", "jjj\rj"),
        ("error", "G\r"),
        ("ending", "e"),
        ("lanes", "zzzz"),
    ] {
        let mut app = app(Role::Admin);
        press(&mut app, keys);
        insta::assert_snapshot!(name, text(&app));
        draws_at_any_size(&app);
    }
}

#[test]
fn a_large_screen_has_every_panel_and_follows_the_selected_test() {
    let mut app = app(Role::Admin);
    picture(&app, 200, 50, true);
    show(&mut app, run(true));
    print(&mut app, "waiting for the lock\n");
    let screen = text_at(&app, 200, 50);
    insta::assert_snapshot!("large", screen);
}

#[test]
fn output_is_asked_for_only_while_it_is_on_show() {
    let mut app = app(Role::Viewer);
    text(&app);
    show(&mut app, run(true));
    assert_eq!(followed(&app), None);
    press(&mut app, "\r");
    assert_eq!(followed(&app).as_deref(), Some(HANGS));
    for count in [50, 60] {
        print(
            &mut app,
            &String::from_iter((1..=count).map(|line| format!("\x1b[2Jtry {line}\n"))),
        );
        assert!(text(&app).contains(&format!("│ try {count} ")));
    }
    press(&mut app, "1");
    assert!(app.tests().pollers.iter().all(|one| one.topic().is_none()));
}

#[test]
fn a_followed_test_stays_open_when_it_ends_and_then_shows_its_failure() {
    let mut app = app(Role::Admin);
    press(&mut app, "\r");
    print(&mut app, "last words");
    show(&mut app, run(false));
    let screen = text(&app);
    assert!(screen.contains("last words") && screen.contains("no longer running"));
    assert!(!screen.contains("e end test") && followed(&app).is_none());
    tell_tests(&mut app, vec![record(140, "OSError: gone", "a.py:1")]);
    assert!(text(&app).contains("▶ E   OSError: gone"));
}

#[test]
fn ending_asks_first_and_needs_the_right_to_stop_the_run() {
    for (role, keys, requests) in [
        (Role::Admin, "e\r", 0),
        (Role::Admin, "ey", 1),
        (Role::Admin, "Ge", 0),
        (Role::Viewer, "e", 0),
    ] {
        let mut app = app(role);
        let before = app.tasks.len();
        press(&mut app, keys);
        assert_eq!(
            (app.tasks.len() - before, app.question.is_some()),
            (requests, false),
            "{keys}"
        );
    }
}

#[test]
fn a_chosen_test_stays_on_show_when_others_join_its_cause() {
    let mut app = app(Role::Admin);
    press(&mut app, "G");
    tell_tests(
        &mut app,
        vec![record(1, "KeyError: 'tax'", "shop/cart.py:31")],
    );
    assert!(text(&app).contains("▶   tests/test_cart.py::test_add[120]"));
    press(&mut app, "\x1b");
    assert!(text(&app).contains("▶ ▸ 2 tests at shop/cart.py:31"));
    press(&mut app, "/assert");
    assert!(text(&app).contains("4 failures, 1 cause"));
}

#[test]
fn a_hundred_thousand_failures_are_grouped_by_cause() {
    let mut many = app(Role::Admin);
    let model = record(0, "no", "");
    let tests = (1000..101_000).map(|number| {
        let mut test = model.clone();
        (test.number.0, test.listed.id) = (number, number.to_string());
        test
    });
    tell_tests(&mut many, tests.collect());
    press(&mut many, "jj\rj");
    assert!(text(&many).contains("100,040 failures, 4 causes"));
}

#[test]
fn many_failures_join_the_list_in_batches_and_in_the_order_of_their_updates() {
    let (mut app, model) = (app(Role::Admin), record(0, "no", ""));
    let failures = (1000..1100 + BATCH as u32).map(|number| {
        let mut test = model.clone();
        (test.number.0, test.listed.id) = (number, number.to_string());
        test
    });
    app.update(Update::Tests(failures.collect()));
    app.update(Update::Tests(vec![record(1099 + BATCH as u32, "", "")]));
    shows(&app, "40 failures, 3 causes");
    let batch = app.computations.pop().unwrap();
    app.call(batch());
    shows(&app, "2,040 failures, 4 causes");
    settle(&mut app);
    shows(&app, "2,139 failures, 4 causes");
}

#[test]
fn failures_that_are_still_being_examined_stay_out_of_the_next_run() {
    let (mut app, mut next) = (app(Role::Admin), run(false));
    app.update(Update::Tests(vec![record(1, "no", "")]));
    next.id.0 += 1;
    show(&mut app, next);
    settle(&mut app);
    shows(&app, "No test has failed.");
}
