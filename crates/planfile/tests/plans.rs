//! Plans as people write them, right and wrong.
#![cfg(test)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testrig_plan::{Load, Plan};
use testrig_planfile::{Draft, Flags, PlanError};

const PLAN: &str = r#"name = "checkout"
target = "http://127.0.0.1:8080/api"

[agents]
select = { os = "linux" }

[load]
users = 1000
duration = "2m"
thresholds = ["p95 < 300ms"]
seed = 7

[[load.scenario]]
think = "1s..3s"

[[load.scenario.step]]
request = "post /login"
headers = { Accept = "application/json" }
body = '{"user": {"id": 1}}'
expect = { status = 200 }
"#;

fn read(text: &str) -> Result<Plan, PlanError> {
    Draft::from_text("plan.toml", text)?.finish()
}

fn load(plan: &Plan) -> &Load {
    plan.work.load().unwrap()
}

fn thresholds(plan: &Plan) -> Vec<String> {
    load(plan)
        .thresholds
        .iter()
        .map(|t| t.to_string())
        .collect()
}

#[test]
fn a_plan_is_read_whole_and_survives_the_wire() {
    let plan = read(PLAN).unwrap();
    insta::assert_snapshot!(serde_json::to_string_pretty(&plan).unwrap());
    let wire = serde_json::to_string(&plan).unwrap();
    assert_eq!(serde_json::from_str::<Plan>(&wire).unwrap(), plan);
}

#[test]
fn a_plan_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", PLAN.replace('\n', "\r\n"));
    assert_eq!(read(&windows).unwrap(), read(PLAN).unwrap());
}

#[test]
fn a_threshold_on_failures_replaces_the_default_one() {
    assert_eq!(
        thresholds(&read(PLAN).unwrap()),
        ["p95 < 300ms", "failed < 1%"]
    );
    let own = read(&PLAN.replace("p95 < 300ms", "failed < 5%")).unwrap();
    assert_eq!(thresholds(&own), ["failed < 5%"]);
}

#[test]
fn flags_beat_the_configuration_which_beats_the_plan() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("nightly.toml");
    let configuration = "hub = 'lab:7420'\ntarget = 'http://configured'\n\
                         [timeouts]\nrequest = '7s'\ndrain = '7s'";
    std::fs::write(&path, configuration).unwrap();
    let mut draft = Draft::from_text("plan.toml", PLAN).unwrap();
    draft.configure(&path).unwrap();
    for assignment in ["timeouts.request=2s", "load.iterations=5", "name=2026"] {
        draft.set(assignment).unwrap();
    }
    let target = "http://flagged".parse().ok();
    draft
        .apply(Flags {
            target,
            ..Flags::default()
        })
        .unwrap();
    assert_eq!(draft.hub(), Some("lab:7420"));

    let plan = draft.finish().unwrap();
    assert_eq!(plan.name, "2026");
    assert_eq!(plan.timeouts.request.to_string(), "2s");
    assert_eq!(plan.timeouts.drain.to_string(), "7s");
    assert_eq!(load(&plan).schedules[0].extent.iterations(), Some(5));
    assert_eq!(
        load(&plan).http.servers,
        ["http://flagged".parse().unwrap()]
    );
    assert_eq!(load(&plan).scenarios[0].steps[0].path.as_str(), "/login");
}

#[test]
fn each_fault_is_underlined_with_advice() {
    let faults = [
        ("users = 1000", "userz = 1000"),
        ("users = 1000", "users = \"many\""),
        ("users = 1000", "users = 0"),
        ("users = 1000", "iterations = 5"),
        ("\"2m\"", "120"),
        ("\"2m\"", "\"120\""),
        ("\"2m\"", "2m"),
        ("\"2m\"", "“2m”"),
        ("users = 1000", "users =\u{a0}1000"),
        ("p95 < 300ms", "faild < 1%"),
        ("1s..3s", "3s..1s"),
        ("[agents]", "[agent]"),
        ("name = \"checkout\"", "users = 5"),
        ("target = \"http://", "target = \""),
        ("target =", "# target ="),
        ("post /login", "/login"),
        ("post /login", "GET http://elsewhere/login"),
        ("post /login", "GET /users/{{ id }}"),
        ("request = \"post /login\"", ""),
        ("application/json", "a\\r\\nb: c"),
        ("status = 200", "status = 2000"),
        ("[[load.scenario]]", "[load.scenario]"),
        ("think = \"1s..3s\"", "[[load.scenario]]"),
        ("users = 1000", "users = 1000\nrate = 5"),
        ("seed = 7", "warmup = \"2m\""),
        ("p95 < 300ms", "logon: p95 < 300ms"),
        ("post /login", "GET /{{ random.int(9) }}"),
        ("status = 200", "json = { \"$.id\" = { equal = 1 } }"),
        ("status = 200", "json = { id = 1 }"),
        (
            "expect = { status = 200 }",
            "extract = { id = { regex = '(' } }",
        ),
        ("expect = { status = 200 }", "json = { id = 1 }"),
        ("expect = { status = 200 }", "if = \"role == admin\""),
        ("think = \"1s..3s\"", "data = { file = \"absent.csv\" }"),
    ];
    let messages = faults.map(|(right, wrong)| {
        let error = read(&PLAN.replace(right, wrong)).unwrap_err();
        error.to_string()
    });
    insta::assert_snapshot!(messages.join("\n\n"));
}

#[test]
fn keys_of_a_scenario_that_would_be_ignored_are_refused() {
    let step = "step = [{ request = 'GET /' }]";
    for (load, scenario, message) in [
        ("", "start_after = '5s'", "cannot have a time of its own"),
        ("", "users = 1, weight = 2", "its weight would mean nothing"),
        ("", "users = 1, rate = 2", "both users and a rate"),
        ("", "users = 1, max_users = 2", "for a load at a rate"),
        ("users = 5", "users = 1", "none would take the load's"),
        (
            "duration = '5s'",
            "users = 1, duration = '1s'",
            "none would take the load's",
        ),
        (
            "duration = '5s'",
            "users = 1, start_after = '5s'",
            "would start after",
        ),
        (
            "iterations = 5",
            "users = 1",
            "cannot share the load's iterations",
        ),
        ("find_capacity = true", "rate = 1", "a search for capacity"),
        ("", "setup = true", "only a setup or a teardown"),
        ("", "setup = true, users = 1", "runs once"),
        (
            "",
            "setup = true, teardown = true",
            "both a setup and a teardown",
        ),
        ("thresholds = ['p95 < 1s for 30s']", "name = 'a'", "30s"),
        (
            "thresholds = ['transaction_time p95 < 1s']",
            "name = 'a'",
            "transaction",
        ),
    ] {
        let text =
            format!("target = 'http://a'\n[load]\n{load}\nscenario = [{{ {scenario}, {step} }}]");
        let error = read(&text).unwrap_err().to_string();
        let words = Vec::from_iter(error.split_whitespace()).join(" ");
        assert!(words.contains(message), "{error}");
    }
}

#[test]
fn a_variable_can_use_only_those_above_it() {
    let with = |lines: &str| read(&format!("{PLAN}[variables]\n{lines}"));
    with("z = 'x'\na = '{{ z }}'").unwrap();
    let message = with("a = '{{ z }}'\nz = 'x'").unwrap_err().to_string();
    assert!(message.contains("`a` needs `z` before"), "{message}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_plan_is_read_or_refused_by_name(
        at in 0..PLAN.len(),
        cut in 0..20_usize,
        inserted in "[\\[\\]{}=\"'.,#\n\r a-z0-9é\u{1b}-]{0,6}",
    ) {
        let text = format!("{}{inserted}{}", &PLAN[..at], &PLAN[PLAN.len().min(at + cut)..]);
        match read(&text) {
            Ok(plan) => {
                let wire = serde_json::to_string(&plan).unwrap();
                prop_assert_eq!(serde_json::from_str::<Plan>(&wire).unwrap(), plan);
            }
            Err(error) => {
                let message = error.to_string();
                prop_assert!(message.contains("plan.toml"), "{}", message);
            }
        }
    }
}
