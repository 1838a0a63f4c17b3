//! Scenarios with schedules of their own, transactions, timelines, and thresholds on series and windows.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Lab, Reply, Site, assert_has};

fn sum(timeline: &Value, field: &str) -> u64 {
    let intervals = timeline.as_array().unwrap().iter();
    intervals.map(|one| one[field].as_u64().unwrap()).sum()
}

#[test]
fn a_spike_runs_beside_a_background_and_each_has_its_timeline() {
    let (lab, site) = (Lab::with_hub(""), Site::calm());
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    lab.plan(&site.url, r#"
        [load]
        scenario = [
            { name = "steady", users = 3, duration = "4s", step = [{ request = "GET /steady" }] },
            { name = "spike", rate = 40, start_after = "2s", duration = "1s", step = [{ request = "GET /spike" }] },
            { name = "counted", users = 2, iterations = 5, step = [{ request = "GET /counted" }] },
        ]
    "#);
    let load = lab.run_plan("", 0);
    assert_eq!(
        [site.count("GET /spike"), site.count("GET /counted")],
        [40, 5]
    );
    let [steady, spike] = [0, 1].map(|number| &load["scenarios"][number]);
    assert_eq!(
        sum(&steady["timeline"], "count"),
        site.count("GET /steady") as u64
    );
    assert_eq!(steady["timeline"][2]["users"], 3.0);
    let busy = spike["timeline"].as_array().unwrap().iter();
    assert!(
        busy.filter(|one| one["count"] != 0)
            .all(|one| one["second"].as_u64() >= Some(2))
    );
    assert_eq!(sum(&load["steps"][1]["timeline"], "count"), 40);
    let intervals = load["latency_timeline"].as_array().unwrap().iter();
    let bands = intervals.flat_map(|one| one["bands"].as_array().unwrap());
    assert_eq!(
        bands.map(|band| band[1].as_u64().unwrap()).sum::<u64>(),
        site.visits().len() as u64
    );
}

#[test]
fn a_transaction_is_timed_without_its_pauses_and_fails_with_any_step() {
    let lab = Lab::without_hub();
    let site = Site::start(|visit| {
        let is_refused = visit.line == "GET /pay" && visit.earlier == 0;
        Reply::ok("")
            .status(if is_refused { 500 } else { 200 })
            .after(Site::CALM)
    });
    lab.plan(&site.url, r#"
        [load]
        users = 3
        iterations = 3
        thresholds = ["failed < 50%", "checkout: min > 590ms", "checkout: max < 3s", "checkout: failed == 0"]
        [[load.scenario]]
        step = [
            { request = "GET /cart", transaction = "checkout", think = "3s" },
            { request = "GET /pay", transaction = "checkout" },
            { request = "GET /thanks" },
        ]
    "#);
    let load = lab.run_plan("", 1);
    assert_eq!(
        [0, 1, 2, 3].map(|number| load["thresholds"][number]["passed"] == true),
        [true, true, true, false]
    );
    let checkout = &load["transactions"][0];
    assert_eq!(
        [
            sum(&checkout["timeline"], "count"),
            sum(&checkout["timeline"], "failed")
        ],
        [3, 1]
    );
    assert_has(lab.read("out/report.html"), "checkout");
}

#[test]
fn a_transaction_that_hangs_until_the_load_is_over_counts() {
    let lab = Lab::without_hub();
    let site = Site::start(|visit| {
        let hangs = visit.line == "GET /cart" && visit.earlier == 1;
        Reply::ok("").after(if hangs {
            Duration::from_secs(4)
        } else {
            Site::CALM
        })
    });
    lab.plan(&site.url, r#"
        [load]
        users = 1
        duration = "3s"
        thresholds = ["buy: max < 3s"]
        [[load.scenario]]
        step = [{ request = "GET /cart", transaction = "buy" }, { request = "GET /pay", transaction = "buy" }]
    "#);
    assert!(lab.run_plan("", 1)["thresholds"][0]["value"].as_f64() >= Some(4000.0));
}

#[test]
fn a_scenario_that_has_made_its_iterations_is_judged_no_longer() {
    let (lab, site) = (Lab::without_hub(), Site::calm());
    lab.plan(
        &site.url,
        r#"
        [load]
        thresholds = ["short: rate > 3 for 1s", "short: rate > 5"]
        scenario = [
            { name = "long", users = 1, duration = "6s", step = [{ request = "GET /" }] },
            { name = "short", rate = 10, iterations = 20, step = [{ request = "GET /" }] },
        ]
    "#,
    );
    lab.run_plan("", 0);
}

#[test]
fn a_window_shows_the_outage_that_the_whole_run_hides() {
    let lab = Lab::without_hub();
    let site = Site::start(|visit| {
        let is_down = (40..70).contains(&visit.earlier);
        Reply::ok("")
            .status(if is_down { 503 } else { 200 })
            .after(Site::CALM)
    });
    let thresholds = [
        "failed < 40%",
        "failed < 40% for 1s",
        "responses{status=5xx} == 30",
        "responses{status=429} == 0",
        "first_byte min < 290ms",
    ];
    let flags = thresholds
        .map(|one| format!("--threshold '{one}'"))
        .join(" ");
    lab.run(&format!(
        "load {} --rate 20 -d 5s {flags} --out out",
        site.url
    ))
    .exits(1);
    let judged = &lab.result()["load"]["thresholds"];
    assert_eq!(
        json!([0, 1, 2, 3, 4].map(|number| &judged[number]["passed"])),
        json!([true, false, true, true, false])
    );
    assert!(
        (2..=4).contains(&judged[1]["worst_at"].as_u64().unwrap()),
        "{judged}"
    );
}

#[test]
fn a_window_that_does_not_hold_can_end_the_run() {
    let site = Site::start(|_| Reply::ok("").after(Duration::from_millis(400)));
    let line = format!(
        "load {} --users 2 -d 1h --threshold 'p50 < 300ms for 2s, abort'",
        site.url
    );
    Lab::without_hub()
        .run(&line)
        .exits(1)
        .says("p50 < 300ms for 2s");
}
