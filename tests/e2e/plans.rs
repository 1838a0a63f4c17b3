//! Writing and debugging a plan: `init`, `check` and `--once`.

use crate::harness::{Lab, Reply, Site};

#[test]
fn a_starter_plan_checks_and_runs_and_is_never_overwritten() {
    let (lab, site) = (Lab::without_hub(), Site::plain());
    for kind in ["load", "tests"] {
        lab.run(&format!("init {kind}")).exits(0);
        lab.run(&format!("check {kind}.toml"))
            .exits(0)
            .says("is fine");
        lab.run(&format!("init {kind}"))
            .fails_in_a_sentence(2, "exists already");
    }
    assert_eq!(
        lab.read("testrig.schema.json").trim(),
        lab.run("schema").stdout.trim()
    );
    lab.run(&format!("run load.toml --once --target {}", site.url))
        .exits(0);
    assert_eq!(site.lines(), ["GET /"]);
}

#[test]
fn check_points_at_a_variable_that_nothing_sets() {
    let lab = Lab::without_hub();
    lab.write("users.csv", "E-Mail;Password\na@b.test;x\n");
    lab.plan("http://127.0.0.1:1", "[[load.scenario]]\ndata = { file = 'users.csv' }\nstep = [{ request = 'GET /{{ e_mail }}/{{ pasword }}' }]");
    lab.run("check plan.toml")
        .exits(2)
        .says("plan.toml:4:")
        .says("`pasword`")
        .says("`password`");
}

#[test]
fn once_prints_each_request_response_check_and_value() {
    let (lab, site) = (
        Lab::with_hub(""),
        Site::start(|_| Reply::ok("{\"token\": \"t7\", \"note\": \"\\u001b\x7f\"}")),
    );
    lab.plan(&site.url, r#"
        [load]
        users = 500
        think = "10m"
        [[load.scenario]]
        step = [
            { name = "login", request = "POST /login", json = { a = 1 }, extract = { token = { json = "$.token" } } },
            { request = "GET /admin", if = "token == 'root'" },
            { request = "GET /cart/{{ token }}", expect = { body = "t7", json = { "$.token" = "t8" } } },
            { request = "GET /never" },
        ]
    "#);
    let brief = lab
        .run("run plan.toml --once")
        .exits(1)
        .says("> POST /login")
        .says("< content-length: 34");
    assert_eq!(
        brief.stdout.matches("> Host:").count(),
        1,
        "only a failure is shown whole"
    );
    let output = lab.run("run plan.toml --once --verbose").exits(1);
    let mut rest = &*output.stdout;
    for part in [
        "> POST /login HTTP/1.1",
        "> {\"a\":1}",
        "< HTTP/1.1 200 OK",
        "✓ status 200",
        "token = \"t7\"",
        "skipped: token == 'root'",
        "> GET /cart/t7",
        "✓ body contains 't7'",
        "✗ expected $.token == 't8'; found \"t7\"",
        "failed",
    ] {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no {part} in {}", output.stdout))
            .1;
    }
    assert!(!output.stdout.contains('\x7f'));
    assert_eq!(site.lines(), ["POST /login", "GET /cart/t7"].repeat(2));
}
