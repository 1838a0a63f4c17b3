use std::sync::Arc;

use testrig_load::Meter;

use super::*;
use crate::testing::{default_scenario, user_id};
use crate::{Script, Submetric, Vm};

fn submetric(metric: &str, (tag, value): (&str, &str)) -> Submetric {
    Submetric {
        metric: metric.to_owned(),
        tags: vec![(tag.to_owned(), value.to_owned())],
        series: format!("{metric}{{{tag}:{value}}}"),
        has_threshold: true,
    }
}

#[test]
fn a_check_that_tells_statuses_apart_asks_for_a_404() {
    for check in [
        "check(r, { gone: (r) => r.status === 404 })",
        "check(r, { known: ({ status }) => [200, 404].includes(status) })",
        "check(r, { 'no crash': (r) => r.status < 500 })",
        "check(null, { gone: () => r.status === 404 })",
        "check(r.status, { gone: (status) => status === 404 })",
        "check(r, { 'is 404': r.status === 404 })",
        "const is = r.status === 404; get('/'); check(null, { 'expected status to equal 404': () => is })",
        "check(r, { gone: (r) => r.status === 404, text: (r) => r.body.length > 99 })",
    ] {
        let ran = run(&format!("const r = get('/404'); {check}"));
        assert_eq!(failed(&ran).0, 0, "{check}");
        assert_eq!(
            ran.series
                .all()
                .rate(&names::of_script("http_req_failed"))
                .0,
            1
        );
    }
}

#[test]
fn any_other_check_leaves_a_404_a_failure() {
    for check in [
        "",
        "check(r, { calm: (r) => r.status !== 429 })",
        "check(r, { 'is 404': (r) => r.status > 0 })",
        "check(r, { 'is 404': (r) => r.body === '' })",
        "check(r.status, { calm: (status) => status !== 429 })",
        "check(r.status, { '404 or whatever': (status) => status > 0 })",
        "check(404, { gone: (status) => status === 404 })",
        "check(r, { 'is not 404': r.status > 0 })",
        "check(r, { 'id is 14045': r.status > 0 })",
        "check(r, { gone: (r) => r.status === 404, fine: (r) => r.status === 200 })",
        "check(r, { fine: (r) => r.status === 200, gone: (r) => r.status === 404 })",
        "check(r, { odd: (r) => r.status === 404 || r.json().a })",
        "r.status; check(get('/'), { '200 or 404': (other) => other.status < 405 })",
        "r.status; const other = get('/'); check(null, { '200 or 404': other.status < 405 })",
        "r.status; check(get('/'), { 'is 404': true })",
        "r.status; const other = get('/404'); check(other, { a: (r) => r.status === 404 }); check(null, { 'is 404': true })",
        "const other = get('/'); check(null, { any: () => [r, other].some((one) => one.status === 200) })",
        "const other = get('/404'); check(null, { both: () => other.status === 404 && r.status !== 429 })",
    ] {
        assert_eq!(
            failed(&run(&format!("const r = get('/404'); {check}"))).0,
            1,
            "{check}"
        );
    }
}

#[test]
fn a_probe_leaves_no_trace() {
    let ran = run("const test = (r) => { console.log('seen'); check(1, { inner: true }); return r.status === 404 };
        for (const _ of [1, 2]) { const r = get('/404'); check(r, { gone: test }); console.log(r.status) }");
    assert_eq!(ran.lines, ["seen", "404", "seen", "404"]);
    assert_eq!(
        (failed(&ran), ran.series.all().rate(names::CHECKS)),
        ((0, 2), (4, 4))
    );
}

#[test]
fn statuses_that_were_read_together_are_asked_for_one_by_one() {
    let body = "const [a, b, c] = http.batch(Array(3).fill(base + '/404'));
        check(null, { 'a is 404': a.status === 404, 'b is 404': b.status === 404 })";
    assert_eq!(failed(&run(body)), (1, 3));
}

#[test]
fn only_so_many_responses_wait_for_a_check() {
    let body = "const all = Array.from({ length: 1001 }, () => get('/404'));
        check(all[0], { gone: (r) => r.status === 404 }); check(all[1000], { gone: (r) => r.status === 404 })";
    assert_eq!(failed(&run(body)), (1000, 1001));
}

#[test]
fn each_hop_is_a_sample_with_its_own_tags_and_all_are_one_step() {
    let expected = [
        (("status", "302"), 1),
        (("method", "GET"), 3),
        (("error_code", "1404"), 1),
        (("proto", "HTTP/1.1"), 4),
        (("expected_response", "true"), 2),
        (("expected_response", "false"), 1),
        (("url", "${}/items/${}"), 1),
        (("name", "mine"), 1),
        (("own", "1"), 1),
        (("ip", "127.0.0.1"), 0),
        (("scenario", "default"), 4),
    ];
    let submetrics = Vec::from_iter(expected.map(|(tag, _)| submetric("http_reqs", tag)));
    let body = "http.post(base + '/away?/404', 'a'); http.get(http.url`${base}/items/${5}`);
        get('/', { tags: { name: 'mine', own: 1 }, responseCallback: null })";
    let settings = Settings {
        submetrics: submetrics.clone(),
        ..Settings::default()
    };
    let ran = run_on(&Server::plain(), settings, body);
    let counts = submetrics
        .iter()
        .map(|one| ran.series.all().count(&one.series));
    assert_eq!(Vec::from_iter(counts), expected.map(|(_, count)| count));
    assert_eq!(
        (
            failed(&ran),
            ran.series.all().rate(&names::of_script("http_req_failed"))
        ),
        ((1, 3), (1, 3))
    );
}

#[test]
fn the_response_callback_and_a_threshold_decide_what_fails_a_step() {
    let body = "http.setResponseCallback(http.expectedStatuses(404)); get('/404'); get('/');
        get('/500', { responseCallback: null }); get('/cut', { responseCallback: null });
        get('/503', { tags: { may: 'fail' } })";
    let submetrics = vec![submetric("http_req_failed", ("may", "fail"))];
    let ran = run_on(
        &Server::plain(),
        Settings {
            submetrics,
            ..Settings::default()
        },
        body,
    );
    let causes = ran.series.all().by_tag(names::ERRORS, names::CAUSE);
    assert_eq!(
        Vec::from_iter(causes.into_keys()),
        ["connection closed early", "status 200", "status 503"]
    );
    assert_eq!(failed(&ran).0, 2);
}

#[test]
fn wrong_arguments_fail_a_step_and_add_to_no_metric() {
    let ran = run("http.get(undefined); http.post(base, [1]); http.post(base, new Date())");
    assert_eq!(
        (
            failed(&ran),
            ran.series.all().count(&names::of_script("http_reqs"))
        ),
        ((3, 3), 0)
    );
    assert!(ran.measurements.samples[0].summary.contains("invalid URL"));
}

#[test]
fn a_sample_and_the_debug_output_have_no_secret() {
    let (server, mut settings) = (Server::plain(), settings(json!({"httpDebug": "full"})));
    settings.mask.add("given-by-flag");
    let body = "get('/login');
        http.post(base + '/given-by-flag/17/500', 'c00k1e0fthe5e55i0n t0ken0fthe5cript', { headers: { Authorization: 'Bearer t0ken0fthe5cript' } })";
    let ran = run_on(&server, settings, body);
    let sample = &ran.measurements.samples[0];
    assert_eq!(
        sample.step,
        format!("POST {}/***/{{id}}/{{id}}", &server.url["http://".len()..])
    );
    assert!(
        sample.response.starts_with("HTTP/1.1 500") && ran.lines[2].starts_with("Request:\nPOST /")
    );
    let shown = format!("{sample:?} {:?}", ran.lines);
    assert!(
        !["given-by", "c00k1e", "t0ken"]
            .iter()
            .any(|secret| shown.contains(secret)),
        "{shown}"
    );
}

#[test]
fn a_credential_from_a_server_is_masked_wherever_a_script_prints_it() {
    let server = Server::plain();
    let (fetch, many) = (
        "kept = get('/token').json();",
        "for (let i = 0; i < 20; i++) get('/');",
    );
    let once = format!("if (__ITER == 0) {fetch}");
    let send = "get('/', { headers: { Authorization: 'Bearer ' + kept.access_token } });";
    for (setup, body) in [
        (String::new(), format!("{many} {fetch}")),
        (String::new(), format!("{once} {many}")),
        (String::new(), format!("{many} {once} {many} {send}")),
        (
            format!("{many} {fetch} {many} return [kept.id, kept.access_token];"),
            "kept = { id: data[0], access_token: data[1] };".into(),
        ),
    ] {
        let script = format!(
            "import http from 'k6/http';
            export const options = {{ iterations: 2 }};
            const get = (path, params) => http.get('{}' + path, params);
            let kept;
            export function setup() {{ {setup} }}
            export default function (data) {{
                {body}
                if (__ITER == 0) return;
                console.log(kept.id, kept.access_token);
                throw new Error(`${{kept.id}} ${{kept.access_token}}`);
            }}",
            server.url
        );
        let ran = block(run_with(Files::new(&script), Settings::default()));
        assert_eq!(ran.lines, ["order-20931877 ***"], "{body}");
        assert_eq!(ran.exceptions[0].message, "Error: order-20931877 ***");
    }
    let cookie = run("console.log(get('/login').cookies.session[0].value)");
    assert_eq!(cookie.lines, ["***"]);
}

#[test]
fn an_interrupted_request_is_not_counted_and_its_connection_is_not_used_again() {
    let server = Server::plain();
    let script = Arc::new(script(&server, "get(__ITER ? '/' : '/hang')"));
    let (script, meter) = (
        Script::new(script, Settings::default()).unwrap(),
        Meter::alone("default"),
    );
    block(async {
        let (mut vm, scenario) = (
            Vm::start(&script, user_id(1), &meter).await.unwrap(),
            default_scenario(),
        );
        let arrived = async {
            while server.seen().heads.is_empty() {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            _ = vm.iterate(&scenario, Default::default(), None, &meter) => unreachable!("it hangs"),
            () = arrived => {}
        }
        vm.interrupt();
        vm.iterate(&scenario, Default::default(), None, &meter)
            .await
            .unwrap();
    });
    let taken = meter.take();
    let requests = taken
        .seconds
        .values()
        .map(|second| second.series.all().count(names::REQUESTS));
    assert_eq!(
        (
            requests.sum::<u64>(),
            taken.samples.len(),
            server.seen().peers.len()
        ),
        (1, 0, 2)
    );
}
