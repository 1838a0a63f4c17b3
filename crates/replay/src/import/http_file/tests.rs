use crate::import::tests::{Files, assert_has};

#[test]
fn requests_are_read_as_either_client_writes_them() {
    let text = r#"
@base = https://a.test
@q = a b
// a comment
{{base}}/short

### a title
# @no-redirect
get {{base}}/long
    /path
    ?q={{%q}}
    # &off=1
    &page=2 HTTP/1.1
# Off: 1
Authorization: Basic ann open sesame

###
@q = later
POST /form HTTP/1.1
Host: a.test:8443
Content-Type: application/x-www-form-urlencoded

a = {{q}} one &
b=2
&c=3

>> answer.json
###
PUT {{base}}/json
Content-Type: application/json

{
  // "off": 1,
  "a": {"b": {"c": "{{q}}"}}
}

> {%
  client.assert(response.status > 199);
%}

# the end
###
GRAPHQL {{base}}/graph

query { a }

{ "b": 1 }
###
curl {{base}}/curl \
  -d 'a={{q}}'
###
WEBSOCKET ws://a.test
###
Just some prose.
"#;
    let (requests, report) = Files::new("a.http", text).requests();
    let expected = [
        "GET https://a.test/short",
        "GET https://a.test/long/path?q=a%20b&page=2\nAuthorization: Basic YW5uOm9wZW4gc2VzYW1l",
        "POST https://a.test:8443/form\nHost: a.test:8443\nContent-Type: application/x-www-form-urlencoded\n\na=later%20one&b=2&c=3",
        "PUT https://a.test/json\nContent-Type: application/json\n\n{\n  \"a\": {\"b\": {\"c\": \"later\"}}\n}",
        "POST https://a.test/graph\nContent-Type: application/json\n\n{\"query\":\"query { a }\",\"variables\":{ \"b\": 1 }}",
        "POST https://a.test/curl\nContent-Type: application/x-www-form-urlencoded\n\na=later",
    ];
    assert_eq!(requests, expected);
    for part in [
        "kept 6 of 8",
        "not carried over: a response handler (line 37)",
        "does not start with a method and a URL (line 54)",
    ] {
        assert_has(&report, part);
    }
}

#[test]
fn a_body_takes_in_the_files_that_it_names() {
    let text = "@a = 1\nPOST a.test\nContent-Type: multipart/form-data; boundary=e\n\n--e\n\n< ./b.txt\n--e\n\n<@ b.txt\n--e--\n###\nPOST a.test\n\n< ../key";
    let (requests, report) = Files::new("a.http", text)
        .with("b.txt", "{{a}}")
        .with("../key", "private")
        .requests();
    assert!(
        requests[0].ends_with("\n\n--e\r\n\r\n{{a}}\r\n--e\r\n\r\n1\r\n--e--\r\n"),
        "{requests:?}"
    );
    assert_has(
        &report,
        "dropped 1: it sends the file ../key, which lies outside",
    );
}

#[test]
fn an_environment_is_chosen_by_name_and_its_private_values_are_secrets() {
    let mut files = Files::new("a.http", "GET {{host}}/{{version}}/{{user.name}}/{{own}}")
        .with("http-client.env.json", r#"{"$shared": {"version": "v1"}, "dev": {"host": "dev.test", "own": "public", "user": {"name": "ann"}}, "live": {"host": "live.test"}}"#)
        .with("http-client.private.env.json", r#"{"dev": {"own": "mine"}}"#);
    assert_has(&files.refusal(), "choose one with --env: dev, live");
    files.import.environments = vec!["test".to_owned()];
    assert_has(
        &files.refusal(),
        "no environment named test; use one of: dev, live",
    );
    files.import.environments = vec!["dev".to_owned()];
    assert_eq!(files.requests().0, ["GET http://dev.test/v1/ann/mine"]);
    let (plan, _) = files.plan();
    assert_has(&plan, "GET /v1/ann/{{ env.OWN }}");
    assert!(!plan.contains("mine"), "{plan}");
}

#[test]
fn vs_code_has_its_environments_in_its_settings_and_in_dotenv() {
    let settings = r#"{ // mine
      "rest-client.environmentVariables": {"$shared": {"a": "shared"}, "local": {"b": "{{$shared a}}", "c": "lost"},},
    }"#;
    let files = Files::new("a.rest", "@c = own\nGET a.test/{{b}}/{{c}}/{{$dotenv D}}");
    let files = files
        .with("../.vscode/settings.json", settings)
        .with(".env", "# note\nD=\"dot\"\n");
    assert_eq!(files.requests().0, ["GET http://a.test/shared/own/dot"]);
}

#[test]
fn a_plan_takes_from_each_answer_what_later_requests_refer_to() {
    let text = "@token = {{login.response.body.$.data.key}}\n# @name login\nPOST a.test/login\n\n> {% client.global.set('next', response.headers.valueOf('X-Next')) %}\n\
                ###\nGET a.test/me?from={{next}}\nAuthorization: Bearer {{token}}";
    let (plan, _) = Files::new("a.http", text).plan();
    for part in [
        r#"key = { json = "$.data.key" }"#,
        r#"next = { header = "X-Next" }"#,
        "GET /me?from={{ next }}",
        "Bearer {{ key }}",
    ] {
        assert_has(&plan, part);
    }
    assert!(!plan.contains("expect") && !plan.contains("env."), "{plan}");
}

#[test]
fn what_follows_a_request_without_a_separator_is_never_sent_as_its_body() {
    let text = "GET a.test/a\n###\nDELETE http://a.test/b\n\n?? status == 204\n\n@c = 1\n# @name next\nPOST http://a.test/{{c}}\n\n{}\n\n@d = 2\n\
                ###\nGET a.test/{{d}}\n###\nGET a.test/e\n\nSome prose.\n###\n# @disabled\nGET a.test/f";
    let (requests, report) = Files::new("a.http", text).requests();
    assert_eq!(
        requests,
        [
            "GET http://a.test/a",
            "DELETE http://a.test/b",
            "POST http://a.test/1\n\n{}",
            "GET http://a.test/2"
        ]
    );
    for part in [
        "an assertion (line 5)",
        "put ### between them",
        "it is disabled",
    ] {
        assert_has(&report, part);
    }
}
