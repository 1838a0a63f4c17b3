use serde_json::{Value, json};

use crate::import::tests::{Files, assert_has};

fn collection(mut rest: Value) -> Files {
    rest["info"] = json!({ "name": "shop" });
    Files::new("a.json", rest.to_string())
}

fn with_environment(files: Files, values: Value) -> Files {
    let mut files = files.with("env.json", json!({ "values": values }).to_string());
    let path = files.import.file.with_file_name("env.json");
    files.import.environments.push(path.display().to_string());
    files
}

fn answered(request: Value, body: &str) -> Value {
    json!({ "request": request, "response": [{ "code": 200, "header": [{ "key": "Content-Type", "value": "application/json" }], "body": body }] })
}

#[test]
fn auth_is_inherited_through_folders_in_both_versions() {
    let item = |auth| json!({ "request": { "url": "a.test", "auth": auth } });
    let (requests, report) = collection(json!({
        "auth": { "type": "bearer", "bearer": [{ "key": "token", "value": "t" }] },
        "item": [
            { "item": [{ "request": "a.test" }, item(json!({ "type": "noauth" }))] },
            { "auth": { "type": "basic", "basic": { "username": "a", "password": "b" } }, "item": [{ "item": [item(json!(null))] }] },
            item(json!({ "type": "apikey", "apikey": [{ "key": "key", "value": "k" }, { "key": "value", "value": "a b" }, { "key": "in", "value": "query" }] })),
            item(json!({ "type": "oauth2", "oauth2": { "accessToken": "o" } })),
            item(json!({ "type": "awsv4" })),
        ],
    }))
    .requests();
    let endings = [
        "\nAuthorization: Bearer t",
        "",
        "\nAuthorization: Basic YTpi",
        "?k=a%20b",
        "\nAuthorization: Bearer o",
    ];
    assert_eq!(
        requests,
        endings.map(|end| format!("GET http://a.test/{end}"))
    );
    assert_has(&report, "dropped 1: its awsv4 authentication");
}

#[test]
fn the_environment_beats_the_collection_and_what_is_switched_off_is_left_out() {
    let url = json!({
        "raw": "stale", "host": ["{{base}}"], "path": ["users", ":id", ":other.json"],
        "variable": [{ "key": "id", "value": "{{user}}" }, { "key": "other", "value": 8 }],
        "query": [{ "key": "q", "value": "a&b" }, { "key": "off", "value": "1", "disabled": true }, { "key": "bare", "value": null }],
    });
    let headers = json!([{ "key": "A", "value": "{{kept}}" }, { "key": "B", "value": "2", "disabled": true }]);
    let files = collection(json!({
        "variable": [{ "key": "base", "value": "https://{{host_{{user}}}}/v1" }, { "key": "user", "value": "1" }, { "key": "kept", "value": "own" }],
        "item": [{ "request": { "url": url, "header": headers } }, { "name": "old", "disabled": true, "request": "a.test" }],
    }));
    let values = json!([{ "key": "host_7", "value": "a.test" }, { "key": "user", "value": 7 }, { "key": "kept", "value": "no", "enabled": false }]);
    let (requests, report) = with_environment(files, values).requests();
    assert_eq!(
        requests,
        ["GET https://a.test/v1/users/7/8.json?q=a%26b&bare\nA: own"]
    );
    assert_has(&report, "dropped 1: it is disabled (old)");
}

#[test]
fn each_mode_of_a_body_is_sent_with_its_type() {
    let fields = json!([{ "key": "a b", "value": "1&2" }, { "key": "off", "disabled": true }]);
    let upload = json!([{ "key": "f", "type": "file", "src": "/Users/ann/list.csv" }]);
    for (body, sent) in [
        (
            json!({ "mode": "raw", "raw": "{\"a\": \"//\"} // note", "options": { "raw": { "language": "json" } } }),
            "application/json\n\n{\"a\": \"//\"} ",
        ),
        (
            json!({ "mode": "raw", "raw": "a // b" }),
            "text/plain\n\na // b",
        ),
        (
            json!({ "mode": "urlencoded", "urlencoded": fields }),
            "application/x-www-form-urlencoded\n\na%20b=1%262",
        ),
        (
            json!({ "mode": "file", "file": { "src": "list.csv" } }),
            "text/csv\n\ntea,2",
        ),
        (
            json!({ "mode": "graphql", "graphql": { "query": "{ a(b: \"c\") }", "variables": "{\"d\": 1}" } }),
            "application/json\n\n{\"query\":\"{ a(b: \\\"c\\\") }\",\"variables\":{\"d\": 1}}",
        ),
        (
            json!({ "mode": "formdata", "formdata": upload }),
            "multipart/form-data; boundary=testrig-form-boundary\n\n--testrig-form-boundary\r\n\
            Content-Disposition: form-data; name=\"f\"; filename=\"list.csv\"\r\nContent-Type: text/csv\r\n\r\ntea,2\r\n--testrig-form-boundary--\r\n",
        ),
    ] {
        let items = ["POST", "GET"].map(
            |method| json!({ "request": { "method": method, "url": "a.test", "body": body } }),
        );
        let (requests, _) = collection(json!({ "item": items }))
            .with("list.csv", "tea,2")
            .requests();
        assert_eq!(
            requests,
            [
                &format!("POST http://a.test/\nContent-Type: {sent}"),
                "GET http://a.test/"
            ]
        );
    }
}

#[test]
fn no_secret_reaches_a_script_or_a_plan_however_short_and_wherever_it_is() {
    let request = json!({
        "method": "POST", "url": "{{hook}}/v{{region}}?r={{region}}",
        "auth": { "type": "apikey", "apikey": { "key": "X-Tenant", "value": "plainword" } },
        "body": { "mode": "raw", "raw": "{\"n\": {{code}}, \"note\": \"see {{phrase}}!\", \"later\": \"{{blank}}\"}" },
    });
    let secrets = [
        ("hook", "https://hid.test/T0K3NinTheUrl99"),
        ("region", "zq"),
        ("code", "4711"),
        ("phrase", "open sesame"),
        ("unused", "Xk29fLq0pW"),
        ("blank", ""),
    ];
    let values =
        secrets.map(|(key, value)| json!({ "key": key, "value": value, "type": "secret" }));
    let files = collection(
        json!({ "item": [answered(request, r#"{"echo": "open sesame", "other": "Xk29fLq0pW", "hint": "it is 4711."}"#)] }),
    );
    let files = with_environment(files, values.into());
    let (script, report) = files.script();
    let mut variables = script.variables();
    variables.sort();
    assert_eq!(
        variables,
        [
            "api_key", "blank", "code", "hook_key", "phrase", "region", "unused"
        ]
    );
    assert_has(
        &script.cases[0].request.path,
        "/v{{ region }}?r={{ region }}",
    );
    let written = [
        format!(
            "{:?}",
            (&script.cases[0].request, script.cases[0].response.text())
        ),
        script.cases[0].kind.clone(),
        report,
        files.plan().0,
    ]
    .concat();
    let written = written + &String::from_utf8_lossy(&script.cases[0].request.body);
    for secret in [
        "hid.test",
        "T0K3N",
        "zq",
        "4711",
        "sesame",
        "Xk29f",
        "plainword",
    ] {
        assert!(!written.contains(secret), "{secret} in {written}");
    }
}

#[test]
fn what_a_script_takes_from_an_answer_is_linked_even_if_it_is_short() {
    let mut list = answered("a.test/items".into(), r#"[{"n": 7}, {"n": 8}]"#);
    let lines = [
        "pm.test('ok', () => pm.response.to.be.ok);",
        "pm.globals.set('pick', pm.response.json()[1].n);",
    ];
    (list["name"], list["event"]) = (
        "list".into(),
        json!([{ "listen": "test", "script": { "exec": lines } }]),
    );
    let files = collection(
        json!({ "item": [list, answered("a.test/stock/{{pick}}?page=8".into(), "{}")] }),
    );
    let (script, report) = files.script();
    assert_eq!(script.cases[1].request.path, "/stock/{{ pick }}?page=8");
    assert_eq!(
        script.cases[0].response.text(),
        Some(r#"[{"n": 7}, {"n": {{ pick }}}]"#)
    );
    assert_eq!(script.variables(), [""; 0]);
    assert_has(
        &report,
        "not carried over: a test script, but for the variables that it plainly sets (list)",
    );
    assert_has(
        &files.plan().0,
        r#"extract = { pick = { json = "$[1].n" } }"#,
    );
}

#[test]
fn each_example_of_another_request_is_a_case_and_success_comes_first() {
    let example = |code, path: &str| json!({ "code": code, "originalRequest": { "url": format!("{{{{base}}}}{path}") } });
    let examples = [
        example(404, "/items/0"),
        example(500, "/items/1"),
        example(200, "/items/1"),
        example(401, "/items/2"),
    ];
    let items = json!([{ "request": "{{base}}/items/9", "response": examples }, { "name": "bare", "request": "{{base}}/" }]);
    let (script, report) = collection(json!({ "item": items })).script();
    let cases = script
        .cases
        .iter()
        .map(|case| (case.request.path.as_str(), case.response.status));
    assert_eq!(
        Vec::from_iter(cases),
        [("/items/1", 200), ("/items/0", 404)]
    );
    assert_has(&report, "not carried over: a further example");
    assert_has(&report, "record that with --target (bare)");
}

#[test]
fn a_plan_makes_up_its_own_values() {
    let files = collection(
        json!({ "item": [answered("a.test/?a={{$guid}}&b={{$randomEmail}}".into(), "{}")] }),
    );
    assert_has(
        &files.script().1,
        "the one that was made up now ($guid, $randomEmail)",
    );
    assert_has(
        &files.plan().0,
        "GET /?a={{ random.uuid }}&b={{ random.string(12) }}@example.com",
    );
}
