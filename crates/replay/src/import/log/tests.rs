use proptest::prelude::*;

use super::line::read;
use crate::import::tests::{Files, assert_has, seeded};

fn line(request: &str, status: u16) -> String {
    format!("192.0.2.7 - - [29/Dec/2026:10:00:00 +0000] \"{request} HTTP/1.1\" {status} 120\n")
}

/// The name and the weight of each scenario.
fn weights(plan: &str) -> Vec<(String, i64)> {
    let plan: toml::Table = plan.parse().unwrap();
    let scenarios = plan["load"]["scenario"].as_array().unwrap().iter();
    Vec::from_iter(scenarios.map(|one| {
        (
            one["name"].as_str().unwrap().to_owned(),
            one["weight"].as_integer().unwrap(),
        )
    }))
}

#[test]
fn each_server_is_understood() {
    for (host, text) in [
        (
            "",
            r#"::1 - ann [29/Dec/2026:11:00:00 +0100] "GET /a?b=\x22 HTTP/1.1" 404 - "-" "me""#,
        ),
        (
            "a.test",
            r#"a.test:443 192.0.2.7 - - [29/Dec/2026:10:00:00 +0000] "GET /a?b=\" HTTP/2.0" 404 1 "http://\"" "me""#,
        ),
        (
            "",
            r#"192.0.2.7 - - [29/Dec/2026:10:00:00 +0000] "GET /a?b=\" HTTP/1.1" 404 1 "-" "me" 7 "web@docker" "http://10.0.0.2" 3ms"#,
        ),
        (
            "a.test",
            r#"{"ts":1798538400.5,"request":{"method":"GET","host":"a.test","uri":"/a?b=\"","headers":{"User-Agent":["me"]}},"status":404}"#,
        ),
        (
            "a.test",
            r#"{"DownstreamStatus":404,"OriginStatus":0,"RequestHost":"a.test","RequestMethod":"GET","RequestPath":"/a?b=\"","StartUTC":"2026-12-29T10:00:00.1Z","request_User-Agent":"me"}"#,
        ),
        (
            "",
            r#"{"time_local":"29/Dec/2026:10:00:00 +0000","request":"GET /a?b=\" HTTP/1.1","status":"404","http_user_agent":"me"}"#,
        ),
        (
            "",
            r#"{"@timestamp":"2026-12-29T10:00:00Z","method":"GET","uri":"/a","args":"b=\"","status":404,"userAgent":"me"}"#,
        ),
        (
            "",
            r#"{"log":"::1 - - [29/Dec/2026:10:00:00 +0000] \"GET /a?b=\\x22 HTTP/1.1\" 404 1 \"-\" \"me\"\n","stream":"stdout"}"#,
        ),
    ] {
        let logged = read(text.as_bytes()).unwrap();
        let found = (
            &*logged.host,
            &*logged.method,
            &*logged.target,
            logged.status,
            &*logged.agent,
            logged.time,
        );
        assert_eq!(
            found,
            (host, "GET", "/a?b=\"", 404, "me", Some(1_798_538_400)),
            "{text}"
        );
    }
}

#[test]
fn a_script_has_what_can_be_expected_again_and_writes_only_if_they_are_allowed() {
    let hits = [
        ("GET /a", 304),
        ("GET /b", 403),
        ("DELETE /c", 204),
        ("GET /d", 502),
        ("GET /e", 499),
        ("\\x16\\x03", 400),
        ("GET http://b.test/", 404),
    ];
    let text = format!(
        "started\n{}",
        String::from_iter(hits.map(|(request, status)| line(request, status)))
    );
    let mut files = Files::new("access.log", text);
    let (script, report) = files.script();
    let cases = script
        .cases
        .iter()
        .map(|case| (case.request.path.as_str(), case.response.status));
    assert_eq!(Vec::from_iter(cases), [("/a", 200), ("/b", 403)]);
    for part in [
        "kept 2 of 8",
        "pass --allow-writes to keep it (line 4)",
        "not a line of an access log (line 1)",
        "another host: b.test",
    ] {
        assert_has(&report, part);
    }
    files.import.allow_writes = true;
    assert_eq!(files.script().0.cases[2].request.line(), "DELETE /c");
}

#[test]
fn ids_and_names_are_grouped_and_routes_are_not() {
    let mut text = String::new();
    for number in 0..900 {
        let word = String::from_iter(
            [number % 26, number / 26 % 26, number / 676]
                .map(|digit| char::from(b'a' + digit as u8)),
        );
        for path in [
            format!("/items/{number}?page={}", number % 3),
            format!("/items/{number}.json"),
            format!("/orders/7d9f3c1e-5b0a-4c53-9a55-0d6f1b2c3{number:03}/lines"),
            format!(
                "/users/{}/posts",
                if number % 3 == 0 { "me" } else { &word }
            ),
            format!("/blog/about-{}", &word[..1]),
            format!("/api/v2/{}", ["cart", "search", "stock"][number % 3]),
        ] {
            text += &line(&format!("GET {path}"), 200);
        }
    }
    text += &(line("GET /items/7", 302).repeat(30)
        + &line("GET /.env", 404)
        + &line("GET /once", 200)
        + &line("GET /twice", 200));
    let (plan, report) = Files::new("access.log", text).plan();
    let mut found = weights(&plan);
    found.sort();
    let expected = [
        ("(other paths)", 2),
        ("/api/v2/cart", 300),
        ("/api/v2/search", 300),
        ("/api/v2/stock", 300),
        ("/blog/{name}", 900),
        ("/items/{id}", 900),
        ("/items/{id} (302)", 30),
        ("/items/{id}.json", 900),
        ("/orders/{id}/lines", 900),
        ("/users/me/posts", 300),
        ("/users/{name}/posts", 600),
    ];
    assert_eq!(
        found,
        expected.map(|(path, weight)| (format!("GET {path}"), weight))
    );
    assert_has(&report, "dropped 1: it was refused");
    assert!(!plan.contains("target"), "{plan}");
}

#[test]
fn no_token_of_a_log_reaches_a_script_a_plan_or_the_report() {
    let jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJlc2lnbmF0dXJl";
    let paths = [
        "/a?page=1&access_token=tok1".to_owned(),
        "/a?access_token=tok2&page=2".to_owned(),
        "/b?key=AIzaSyD4k9Qw7Lm2Zp5R8x0".to_owned(),
        "/c;jsessionid=9F8E7D6C5B4A?q=1".to_owned(),
        "/d?next=%2Fe%3Fpassword%3Dhunter2".to_owned(),
        format!("/f?state={jwt}"),
        format!("/g/{jwt}"),
        "/h?sig=Zm9vYmFy+8J3kQ%2Bw7Lm2Zp5R%3D".to_owned(),
        "/password/reset/Mg/q8Zr3LxW0pTn5VbK7mYc2Hd9/".to_owned(),
    ];
    let files = Files::new(
        "access.log",
        String::from_iter(paths.map(|path| line(&format!("GET {path}"), 200))),
    );
    let ((script, said), (plan, report)) = (files.script(), files.plan());
    assert_eq!(script.cases.len(), 9);
    let written = [script.to_string(), said, plan.clone(), report].concat();
    for secret in [
        "tok1", "tok2", "AIza", "9F8E7D", "hunter2", "c2lnbm", "q8Zr3L", "Zm9vYmFy",
    ] {
        assert!(!written.contains(secret), "{secret} in {written}");
    }
    assert_has(
        &plan,
        "/{{ path | raw }}access_token={{ env.ACCESS_TOKEN }}",
    );
}

#[test]
fn a_token_for_each_user_makes_only_a_few_variables() {
    let lines = (0..50).map(|user| line(&format!("GET /a?token=t0ken{user}&b=1"), 200));
    let (script, report) = Files::new("access.log", String::from_iter(lines)).script();
    assert_eq!(script.variables().len(), 5);
    assert_eq!(script.cases[49].request.path, "/a?token={{ token }}&b=1");
    assert_has(&report, "45 sent with the first of the log's many tokens");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn any_paths_give_a_plan_whose_weights_count_each_and_whose_placeholders_are_its_own(
        paths in prop::collection::vec(r#"/([ab1/?&'{}|é%:,]|\{\{env\.A\}\}|\\x22|\\x0A){0,6}"#, 1..300),
    ) {
        let text = String::from_iter(paths.iter().map(|path| line(&format!("GET {path}"), 200)));
        let (plan, _) = Files::new("access.log", text).plan();
        prop_assert_eq!(weights(&plan).iter().map(|(_, weight)| weight).sum::<i64>(), paths.len() as i64);
        prop_assert!(!plan.lines().any(|line| !line.starts_with("name") && line.contains("{{env")), "{}", plan);
    }
}
