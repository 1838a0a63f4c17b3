//! What passes and what fails, with no option set.

use serde_json::{Value, json};

use super::{metric, run, site, write};
use crate::harness::{Lab, Server, assert_has};

#[test]
fn failed_requests_and_checks_fail_a_script_unless_its_own_threshold_allows_them() {
    let (lab, site) = (Lab::without_hub(), site());
    let script = |thresholds: &str, body: &str| {
        format!(
            "export const options = {{ iterations: 10, thresholds: {{ {thresholds} }} }}; export default () => {{ {body} }}"
        )
    };
    let (broken, wrong) = (
        "http.get(`${URL}/${__ITER < 2 ? 500 : 200}`)",
        "check(1, { odd: () => __ITER > 1 })",
    );
    for (thresholds, body, code, words) in [
        ("", broken, 1, "status 500"),
        (
            "http_req_failed: ['rate<0.5']",
            broken,
            0,
            "✓ http_req_failed: rate<0.5 (0.2)",
        ),
        (
            "http_req_failed: ['rate<0.1']",
            broken,
            1,
            "`http_req_failed: rate<0.1` did not hold (0.2)",
        ),
        (
            "'http_req_failed{method:POST}': ['rate<0.5']",
            broken,
            1,
            "`failed < 1%` did not hold",
        ),
        ("", wrong, 1, "the check \"odd\" failed 2 of 10 times"),
        ("checks: ['rate>0.7']", wrong, 0, "✓ checks: rate>0.7 (0.8)"),
    ] {
        run(&lab, &site, &script(thresholds, body), "")
            .exits(code)
            .says(words);
    }
}

#[test]
fn a_404_is_no_failure_only_if_a_passing_check_has_asked_for_it() {
    let (lab, site) = (Lab::without_hub(), site());
    let script = |check: &str| {
        format!(
            "export default () => {{ check(http.get(`${{URL}}/404`), {{ it: r => {check} }}) }}"
        )
    };
    run(&lab, &site, &script("r.status === 404"), "").exits(0);
    assert_eq!(metric(&lab, "http_req_failed")["rate"], 1.0);
    run(&lab, &site, &script("r.body.length > 0"), "")
        .exits(1)
        .says("status 404");
}

#[test]
fn a_check_that_looks_only_at_good_answers_excuses_no_bad_one() {
    let (lab, site) = (Lab::without_hub(), site());
    let code = "export default () => { check(http.get(`${URL}/500`), { id: r => r.status !== 200 || r.json('id') > 0 }) }";
    run(&lab, &site, code, "").exits(1).says("status 500");
}

#[test]
fn a_server_that_hangs_fails_the_run_although_the_thresholds_never_see_it() {
    let (lab, server) = (Lab::without_hub(), Server::start());
    write(&lab, "export const options = { thresholds: { http_req_failed: ['rate<0.01'] },
            scenarios: { a: { executor: 'constant-vus', vus: 2, duration: '2s', gracefulStop: '1s' } } };
        export default () => { http.get(`${URL}${__ITER < 1 ? '' : 'held'}`) }");
    let url = format!("{}/", server.url.trim_end_matches('/'));
    lab.run(&format!("run test.js -e URL={url}"))
        .exits(1)
        .says("2 requests had no answer when the time was up");
}

#[test]
fn an_exception_fails_the_run_and_is_counted_at_its_line_of_typescript() {
    let lab = Lab::without_hub();
    let code = "interface Cart {\n  items?: string[]\n}\nenum Size { Small }\nexport default function (): void {\n  const cart: Cart = {}\n  if (__ITER % 2 === Size.Small) cart.items!.push('a')\n}\n";
    lab.write("cart.ts", code);
    lab.run("run cart.ts -i 6 --out out")
        .exits(1)
        .says("cart.items!.push('a')");
    let load = &lab.result()["load"];
    assert_eq!(
        load["errors"],
        json!([{ "cause": "TypeError at cart.ts:7", "count": 3 }])
    );
    assert_eq!(
        (&load["iterations"]["passed"], &load["iterations"]["failed"]),
        (&json!(3), &json!(3))
    );
    lab.run("run cart.ts -i 6 --threshold 'exceptions < 4'")
        .exits(0);
}

#[test]
fn an_abort_ends_the_run_and_the_teardown_still_runs() {
    let (lab, site) = (Lab::without_hub(), site());
    let teardown = "export function teardown() { http.del(URL) }";
    let by_code =
        "export default () => { if (__ITER == 2) exec.test.abort('no stock'); sleep(0.01) }";
    run(&lab, &site, &format!("{teardown} {by_code}"), "-d 1h")
        .exits(1)
        .says("no stock");
    let by_threshold = "const c = new Counter('sold'); export default () => { c.add(1); sleep(0.05) }
        export const options = { thresholds: { sold: [{ threshold: 'count<2', abortOnFail: true }] } }";
    run(&lab, &site, &format!("{teardown}\n{by_threshold}"), "-d 1h")
        .exits(1)
        .says("`sold: count<2` ended the run");
    assert_eq!(site.lines(), ["DELETE /", "DELETE /"]);
}

#[test]
fn a_script_that_marks_itself_as_failed_goes_on_and_fails() {
    let (lab, site) = (Lab::without_hub(), site());
    for code in [
        "export default () => { exec.test.fail('too few'); http.get(URL) }",
        "export default () => { http.get(URL) }; export function teardown() { exec.test.fail('too few') }",
    ] {
        run(&lab, &site, code, "")
            .exits(1)
            .says("`exceptions == 0` did not hold (1): test marked as failed: too few");
    }
    assert_eq!(site.lines(), ["GET /"; 2]);
}

#[test]
fn a_setup_that_throws_starts_no_load() {
    let (lab, site) = (Lab::without_hub(), site());
    let code = "export function setup() { throw new Error('no login') } export default () => { http.get(URL) }";
    run(&lab, &site, code, "")
        .exits(1)
        .says("no login (test.js:2");
    assert_eq!(site.lines(), [""; 0]);
}

#[test]
fn iterations_that_never_end_are_no_pass() {
    let (lab, site) = (Lab::without_hub(), site());
    for (executor, words) in [
        (
            "'shared-iterations', iterations: 3, maxDuration: '1s'",
            "made 0 of 3 iterations within its maxDuration",
        ),
        (
            "'constant-vus', duration: '1s'",
            "no iteration of a came to its end",
        ),
    ] {
        let code = format!(
            "export const options = {{ scenarios: {{ a: {{ gracefulStop: '0s', executor: {executor} }} }} }}; export default () => sleep(1000)"
        );
        run(&lab, &site, &code, "").exits(3).says(words);
    }
}

#[test]
fn what_is_not_supported_is_refused_with_its_line_and_nothing_is_sent() {
    let (lab, site) = (Lab::without_hub(), site());
    for (code, flags, words) in [
        ("\n\nimport { browser } from 'k6/browser'", "", "test.js:2"),
        (
            "export const options = {\n  paused: true }",
            "",
            "test.js:3",
        ),
        (
            "export const options = { thresholds: {\n\n  http_req_durations: ['p(95)<1'] } }",
            "",
            "test.js:4",
        ),
        (
            "export const options = { scenarios: { a: { executor: 'constant-vus', duration: '1s', exec: 'buy' } } }",
            "",
            "no function `buy`",
        ),
        ("open('/etc/no/such/file')", "", "test.js:2"),
        ("", "--target http://localhost:1", "no use for a target"),
    ] {
        run(
            &lab,
            &site,
            &format!("{code}\nexport default () => {{ http.get(URL) }}"),
            flags,
        )
        .exits(2)
        .says(words);
    }
    assert_eq!(site.lines(), [""; 0]);
}

#[test]
fn once_tells_each_request_check_and_line() {
    let (lab, site) = (Lab::without_hub(), site());
    write(&lab, "export const options = { vus: 9, duration: '1h' }
        export function setup() { return { id: 7 } }
        export default data => { console.warn('careful'); check(http.get(`${URL}/items/${data.id}`), { empty: r => r.body == '' }) }");
    let told = lab
        .run(&format!("run test.js -e URL={} --once", site.url))
        .exits(1)
        .stdout;
    for part in ["warn: careful", "> GET ", "/items/7", "✗ empty", "failed"] {
        assert_has(&told, part);
    }
    assert_eq!(site.lines(), ["GET /items/7"]);
}

#[test]
fn the_starter_passes_and_endless_urls_make_few_steps() {
    let (lab, site) = (Lab::without_hub(), site());
    lab.run("init script").exits(0);
    lab.run(&format!("run script.js -e BASE_URL={} --once", site.url))
        .exits(0);
    let code =
        "export default () => { http.get(`${URL}/page-x${__ITER}y`, { tags: { n: __ITER } }) }";
    run(&lab, &site, code, "-i 400")
        .exits(0)
        .says("\nGET /page-x0y ");
    let steps = lab.result()["load"]["steps"].take();
    let requests = |step: &Value| step["requests"].as_u64().unwrap();
    let steps = steps.as_array().unwrap();
    assert_eq!(
        (steps.len(), steps.iter().map(requests).sum::<u64>()),
        (201, 400)
    );
}
