//! One script is one run, however many agents share it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{metric, run, site, write};
use crate::harness::{Lab, Site, assert_has, until};

/// The numbers at one place of the paths that start with `name`, in order.
fn numbers(site: &Site, name: &str, place: usize) -> Vec<u64> {
    let lines = site
        .lines()
        .into_iter()
        .filter(|line| line.starts_with(&format!("GET /{name}/")));
    let mut all =
        Vec::from_iter(lines.map(|line| line.split('/').nth(place + 2).unwrap().parse().unwrap()));
    all.sort();
    all
}

#[test]
fn counts_and_numbers_are_exact_over_agents_that_have_none_of_the_files() {
    let (lab, site) = (Lab::with_hub(""), site());
    let _workers = [lab.worker("a", ""), lab.worker("b", "--weight 200")];
    lab.write("word.txt", "kept");
    let code = "const word = open('word.txt'), sizes = new Trend('size');
        export const options = { thresholds: { 'http_reqs{scenario:own}': ['count==24'], size: ['min==-1'] }, scenarios: {
            shared: { executor: 'shared-iterations', vus: 3, iterations: 50 },
            own: { executor: 'per-vu-iterations', vus: 6, iterations: 4 },
            paced: { executor: 'constant-arrival-rate', rate: 10, duration: '2s', preAllocatedVUs: 9 } } };
        export function setup() { http.post(URL); return { word } }
        export function teardown(data) { http.del(`${URL}/${data.word}`) }
        export default data => {
            sizes.add(exec.scenario.iterationInTest - 1);
            http.get(`${URL}/${exec.scenario.name}/${exec.scenario.iterationInTest}/${__VU}/${data.word}`) }
        export function handleSummary(data) { return { 'deep/summary.json': JSON.stringify(data), stdout: 'ours' } }";
    let output = run(&lab, &site, code, "--set agents.min=2").exits(0);
    assert_eq!(numbers(&site, "shared", 0), Vec::from_iter(0..50));
    assert_eq!(numbers(&site, "own", 0), Vec::from_iter(0..24));
    assert_eq!(BTreeSet::from_iter(numbers(&site, "paced", 0)).len(), 20);
    let own_users = numbers(&site, "own", 1);
    assert!(
        own_users.chunk_by(u64::eq).all(|same| same.len() == 4),
        "{own_users:?}"
    );
    let lines = site.lines();
    assert_eq!(
        (lines.len(), &*lines[0], &*lines[95]),
        (96, "POST /", "DELETE /kept")
    );
    assert!(
        [0, 1]
            .iter()
            .all(|&agent| lab.result()["agents"][agent]["requests"] != 0)
    );
    let summary: Value = serde_json::from_str(&lab.read("deep/summary.json")).unwrap();
    assert_eq!(
        (&*output.stdout, &summary["setup_data"]),
        ("ours", &json!({ "word": "kept" }))
    );
    assert_eq!(summary["metrics"]["http_reqs"]["values"]["count"], 96.0);
    assert_eq!(
        summary["metrics"]["size"]["thresholds"],
        json!({ "min==-1": { "ok": true } })
    );
}

#[test]
fn a_user_who_comes_back_keeps_its_number_and_its_state_and_ends_gracefully() {
    let (lab, site) = (Lab::without_hub(), site());
    let code = "let own = 0;
        export const options = { stages: [4, 0, 0, 4].flatMap(target => [{ duration: '0s', target }, { duration: '1s', target }]) };
        export default () => { if (own++ !== __ITER) throw 'lost'; http.get(`${URL}/in/${__VU}`); sleep(0.4); http.get(`${URL}/out/${__VU}`) }";
    run(&lab, &site, code, "--workers 2").exits(0);
    assert_eq!(
        BTreeSet::from_iter(numbers(&site, "in", 0)),
        BTreeSet::from([1, 2, 3, 4])
    );
    assert_eq!(numbers(&site, "in", 0), numbers(&site, "out", 0));
}

#[test]
fn on_a_hub_a_script_sees_only_what_it_is_given_and_its_secrets_are_masked() {
    const TOKEN: &str = "kangaroo-and-quince-77";
    let (mut lab, site) = (Lab::with_hub(""), site());
    lab.environment.push(("OF_THE_SHELL", "seen".to_owned()));
    let _worker = lab.worker("a", "");
    let code = "export default () => { console.log(__ENV.OF_THE_SHELL, __ENV.API_TOKEN);
        http.get(`${URL}/500/${__ENV.API_TOKEN}`); throw new Error(__ENV.API_TOKEN) }";
    let output = run(&lab, &site, code, &format!("-e API_TOKEN={TOKEN}"))
        .exits(1)
        .says("info: undefined ***");
    assert_eq!(site.lines(), [format!("GET /500/{TOKEN}")]);
    assert!(!output.both().contains(TOKEN), "{}", output.both());
    assert_eq!(lab.files_with("", TOKEN), [""; 0]);
    run(&lab, &site, code, "--workers 1")
        .exits(1)
        .says("info: seen undefined");
}

#[test]
fn a_plan_names_a_script_that_is_scaled_and_outlasts_its_hub_and_an_agent() {
    let (mut lab, site) = (Lab::with_hub(""), site());
    let _workers = [lab.worker("a", ""), lab.worker("b", "")];
    write(
        &lab,
        "const last = new Gauge('last'); export const options = { vus: 2, duration: '1h' };
        export default () => { http.get(`${URL}/in/${__VU}`); last.add(__ITER); sleep(0.1) }",
    );
    lab.write(
        "plan.toml",
        format!(
            "[agents]\nmin = 2\n[load]\nscript = 'test.js'\nenv = {{ URL = '{}' }}",
            site.url
        ),
    );
    let id = lab.detach_plan();
    lab.await_users([1, 1]);
    lab.run(&format!("runs scale {id} --users 4")).exits(0);
    lab.await_users([2, 2]);
    lab.restart_hub();
    until(|| lab.run("agents offline a").code, |&code| code == Some(0));
    lab.await_users([0, 4]);
    let load = lab.stop(&id)["load"].take();
    assert_eq!(load["requests"], site.lines().len());
    assert_eq!(load["steps"][0]["requests"], load["requests"]);
}

#[test]
fn a_rate_replaces_the_scenario_and_a_second_run_is_held_against_the_first() {
    let (lab, site) = (Lab::without_hub(), Site::calm());
    let code =
        "export const options = { vus: 1, iterations: 1 }; export default () => { http.get(URL) }";
    run(&lab, &site, code, "--rate 20 -d 1s").exits(0);
    assert_eq!(metric(&lab, "iterations")["count"], 20.0);
    run(&lab, &site, code, "--rate 20 -d 1s --baseline last");
    assert!(lab.result()["comparison"].is_object(), "{}", lab.result());
}

#[test]
fn the_dashboard_shows_checks_and_the_console_and_opens_it() {
    let (lab, site) = (Lab::without_hub(), site());
    write(
        &lab,
        "export default () => { console.log('hello\\x1b[2J', __VU); check(http.get(URL), { 'is fine': r => r.status == 200 }); sleep(0.5) }",
    );
    let mut terminal = lab.terminal(&format!("run test.js -e URL={} -d 1h", site.url));
    terminal.await_text("requests");
    terminal.press("3");
    assert_has(terminal.await_text("hello 1"), "console");
    terminal.await_text("100% is fine");
    terminal.press("ooo");
    terminal.await_text("http_req_waiting");
}

#[test]
fn a_search_finds_the_rate_at_which_a_scripts_own_threshold_holds() {
    let lab = Lab::without_hub();
    let code = "const pace = new Counter('pace');
        export const options = { thresholds: { pace: ['count<130'] } };
        export default () => { pace.add(1) }";
    write(&lab, code);
    lab.run("run test.js --find-capacity --rate 80 -d 1s --out out")
        .exits(0);
    let capacity = lab.result()["load"]["capacity"].take();
    let rate = capacity["rate"].as_f64().unwrap();
    assert!((100.0..130.0).contains(&rate), "{capacity:#}");
}

#[test]
fn a_monitor_watches_a_script_and_runs_none_of_it() {
    let (lab, site) = (Lab::with_hub(""), site());
    let _workers = [
        lab.worker("a", ""),
        lab.worker("db", "--monitor-only --attr role=db"),
    ];
    let code = "export default () => { http.get(URL); sleep(0.1) }";
    run(&lab, &site, code, "-u 2 -d 3s --set agents.monitor.role=db").exits(0);
    let result = lab.result();
    assert_eq!(result["load"]["monitors"][0]["agent"], "db");
    assert_eq!(result["load"]["requests"], site.lines().len());
}
