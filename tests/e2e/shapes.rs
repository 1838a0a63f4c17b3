//! Rates, stages, warm-up, scaling, thresholds, and the search for capacity.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Lab, Reply, Site, assert_has, until};

fn load(lab: &Lab, site: &Site, flags: &str, code: i32) -> Value {
    lab.run(&format!("load {} {flags} --out out", site.url))
        .exits(code);
    lab.result()["load"].take()
}

#[test]
fn a_rate_is_divided_by_weight_among_agents_and_among_scenarios() {
    let (lab, site) = (Lab::with_hub(""), Site::calm());
    let _workers = [
        lab.worker("a", "--weight 50"),
        lab.worker("b", "--weight 150"),
    ];
    lab.plan(&site.url, r#"
        [load]
        rate = 100
        duration = "4s"
        scenario = [{ weight = 4, step = [{ request = "GET /x" }] }, { step = [{ request = "GET /y" }] }]
    "#);
    assert_eq!(lab.run_plan("", 0)["iterations"]["passed"], 400);
    assert_eq!(
        [0, 1].map(|agent| lab.result()["agents"][agent]["requests"].take()),
        [100, 300]
    );
    assert!((78..=82).contains(&site.count("GET /y")) && site.visits().len() == 400);
}

#[test]
fn poisson_arrivals_vary_in_number_and_repeat_with_their_seed() {
    let (lab, site) = (Lab::without_hub(), Site::calm());
    let counts = [1, 1, 2].map(|seed| {
        load(
            &lab,
            &site,
            &format!("--rate 200 -d 1s --poisson --seed {seed}"),
            0,
        )["requests"]
            .as_u64()
            .unwrap()
    });
    assert!(
        counts[0] == counts[1] && counts[0] != counts[2],
        "{counts:?}"
    );
    assert!(counts.iter().all(|count| (150..250).contains(count)));
}

#[test]
fn a_stall_of_2_seconds_in_10_shows_in_p90_and_is_the_fault_of_the_target() {
    let first = OnceLock::new();
    let site = Site::start(move |visit| {
        let since = visit.at - *first.get_or_init(|| visit.at);
        let is_stalled = (4..6).contains(&since.as_secs());
        Reply::ok("").after(if is_stalled {
            Duration::from_secs(6) - since
        } else {
            Duration::ZERO
        })
    });
    let load = load(
        &Lab::without_hub(),
        &site,
        "--rate 100 -d 10s --threshold 'p90 < 500ms'",
        1,
    );
    assert!(load["latency_ms"]["p90"].as_f64() > Some(800.0));
    assert_eq!(
        (&load["requests"], &load["iterations"]["dropped"]),
        (&json!(1000), &json!(0))
    );
}

#[test]
fn iterations_that_find_no_user_are_counted_and_a_slow_target_is_not_invalid() {
    let (lab, site) = (
        Lab::without_hub(),
        Site::start(|_| Reply::ok("").after(Duration::from_secs(1))),
    );
    let load = load(&lab, &site, "--rate 50 -d 2s --max-users 5", 1);
    assert_eq!(load["iterations"]["dropped"], 100 - site.visits().len());
    assert!(site.visits().len() <= 10);
    assert_has(&lab.result()["reasons"], "`dropped < 1%` did not hold");
}

#[test]
fn stages_ramp_users_or_the_rate() {
    let (lab, site) = (Lab::without_hub(), Site::calm());
    lab.plan(&site.url, "[load]\nstages = [{ rate = 100, over = '2s' }, { rate = 100, over = '1s' }, { rate = 0, over = '1s' }]");
    assert_eq!(lab.run_plan("--workers 2", 0)["requests"], 250);

    lab.plan(&site.url, "[load]\nthink = '50ms'\nstages = [{ users = 40, over = '4s' }, { users = 40, over = '2s' }, { users = 0, over = '3s' }]");
    let load = lab.run_plan("--workers 2", 0);
    let users =
        [0, 2, 5, 8].map(|second| load["timeline"][second]["users"].as_f64().unwrap().round());
    assert!(
        users[0] < users[1] && users[1] < 40.0 && users[2] == 40.0 && users[3] < 30.0,
        "{users:?}"
    );
}

#[test]
fn the_warm_up_is_in_no_figure() {
    let site = Site::start(|visit| {
        Reply::ok("")
            .status(if visit.earlier < 5 { 503 } else { 200 })
            .after(Site::CALM)
    });
    let load = load(&Lab::without_hub(), &site, "--rate 20 -d 4s --warmup 2s", 0);
    let counted = load["requests"].as_u64().unwrap();
    assert!(site.visits().len() == 80 && (40..75).contains(&counted));
    assert_eq!(load["failed"], 0);
    assert!((10.0..counted as f64 / 2.0).contains(&load["rate"].as_f64().unwrap()));
}

#[test]
fn users_are_scaled_by_a_script_and_by_keys() {
    let (lab, site) = (Lab::with_hub(""), Site::plain());
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    let run = lab.detach(&format!("{} -u 4 --think 100ms -d 10m", site.url));
    lab.await_users([2, 2]);
    lab.run(&format!("runs scale {run} --users 20")).exits(0);
    lab.await_users([10, 10]);
    lab.run(&format!("runs scale {run} --rate 5"))
        .fails_in_a_sentence(2, "--users");
    let mut dashboard = lab.terminal("tui");
    dashboard.await_text("20 users");
    dashboard.press("+");
    lab.await_users([11, 11]);
    dashboard.press("--");
    lab.await_users([9, 9]);
    assert_eq!(lab.stop(&run)["load"]["requests"], site.visits().len());
}

#[test]
fn a_scaled_rate_outlasts_a_restart_of_the_hub() {
    let (mut lab, site) = (Lab::with_hub(""), Site::plain());
    let _a = lab.worker("a", "");
    let run = lab.detach(&format!("{} --rate 0.5 -d 10m", site.url));
    site.await_more(1);
    lab.run(&format!("runs scale {run} --rate 200")).exits(0);
    lab.restart_hub();
    let _b = lab.worker("b", "");
    let show = || lab.run(&format!("runs show {run} --json")).json();
    let shown = until(show, |run| {
        run["agents"][1]["requests"].as_u64() > Some(200)
    });
    assert_eq!(shown["load"]["asked"]["now"], 200.0);
}

#[test]
fn a_threshold_judges_only_its_scenario_or_step_and_can_end_the_run() {
    let site = Site::start(|visit| {
        Reply::ok("").after(if visit.line == "GET /slow" {
            Duration::from_secs(1)
        } else {
            Site::CALM
        })
    });
    let lab = Lab::without_hub();
    lab.plan(&site.url, r#"
        [load]
        users = 2
        duration = "10m"
        thresholds = ["look: min < 1s", "buy: max < 1s", "pay: min < 1s, abort", "cart: min < 1s, abort"]
        [[load.scenario]]
        name = "look"
        step = [{ request = "GET /" }]
        [[load.scenario]]
        name = "buy"
        step = [{ name = "cart", request = "GET /" }, { name = "pay", request = "GET /slow" }]
    "#);
    let load = lab.run_plan("", 1);
    assert_eq!(
        [0, 1, 2, 3].map(|n| load["thresholds"][n]["passed"].clone()),
        [true, false, false, true]
    );
    assert_has(
        &lab.result()["reasons"],
        "`pay: min < 1s, abort` ended the run",
    );
}

#[test]
fn the_capacity_of_a_server_that_admits_100_a_second_is_found() {
    // A bucket that fills at 100 a second, and holds 25.
    let bucket = Mutex::new((25.0_f64, Instant::now()));
    let site = Site::start(move |visit| {
        let (level, at) = &mut *bucket.lock().unwrap();
        (*level, *at) = (
            (*level + 100.0 * (visit.at - *at).as_secs_f64()).min(25.0),
            visit.at,
        );
        let is_admitted = *level >= 1.0;
        *level -= f64::from(is_admitted);
        Reply::ok("")
            .status(if is_admitted { 200 } else { 503 })
            .after(Site::CALM)
    });
    let lab = Lab::without_hub();
    let output = lab
        .run(&format!(
            "load {} --find-capacity --rate 80 -d 1s --out out",
            site.url
        ))
        .exits(0);
    let capacity = lab.result()["load"]["capacity"].take();
    let (rate, trials) = (&capacity["rate"], capacity["trials"].as_array().unwrap());
    assert!(
        (80.0..=130.0).contains(&rate.as_f64().unwrap()),
        "{capacity:#}"
    );
    assert_eq!(
        trials
            .iter()
            .filter(|trial| trial["rate"] == *rate && trial["verdict"] == "passed")
            .count(),
        2
    );
    assert_eq!(
        (&trials[1]["rate"], &trials[1]["verdict"]),
        (&json!(160.0), &json!("failed"))
    );
    output.says("160/s").says("p95");
}

#[test]
fn requests_that_end_after_the_time_is_up_are_in_no_rate() {
    let site = Site::start(|_| Reply::ok("{}").after(Duration::from_millis(2500)));
    let lab = Lab::without_hub();
    lab.plan(
        &site.url,
        "[load]\nrate = 100\nduration = '2s'\nthresholds = ['rate > 50']",
    );
    let load = lab.run_plan("", 1);
    assert_eq!(
        (load["requests"].as_u64(), load["rate"].as_f64()),
        (Some(200), Some(0.0))
    );
    assert_has(&lab.result()["warnings"], "ended after the time was up");
}
