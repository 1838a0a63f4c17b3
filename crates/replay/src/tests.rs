//! Scripts, comparison, linking and learning, without a server.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::compare::Lens;
use crate::script::Body;
use crate::{Document, Exchange, Lessons, Played, Request, Response, Script, blanks, record};

fn response(body: impl AsRef<[u8]>) -> Response {
    Response {
        status: 200,
        headers: Vec::new(),
        body: Body::Bytes(body.as_ref().to_vec()),
    }
}

fn parse(text: String) -> Document {
    Document::parse(Path::new("a.xml"), text).unwrap()
}

fn document(rules: &str, body: &str) -> Document {
    let case = format!(
        "<request path=\"/\"/><response status=\"200\"><body><![CDATA[{body}]]></body></response>"
    );
    parse(format!(
        "<script>{rules}<case uuid=\"1\">{case}</case></script>"
    ))
}

fn through<T>(script: &Script, work: impl FnOnce(Lens<'_>) -> T) -> T {
    let rules = Vec::from_iter(&script.rules);
    work(Lens {
        rules: &rules,
        ignore_content: false,
        origin: "http://h",
        show: &str::to_owned,
        most: usize::MAX,
    })
}

fn causes_in(script: &Script, old: &Response, new: &Response) -> Vec<String> {
    through(script, |lens| {
        lens.differences(old, new)
            .into_iter()
            .map(|one| one.cause)
            .collect()
    })
}

fn causes(rules: &str, old: &str, new: &str) -> Vec<String> {
    causes_in(&document(rules, "").script, &response(old), &response(new))
}

#[test]
fn json_differs_by_its_structure_and_every_digit_counts() {
    for (old, new, expected) in [
        (
            r#"{"a":1,"b":"é"}"#,
            r#"{ "b":"\u00e9", "a":1.0 }"#,
            &[][..],
        ),
        (
            "[12345678901234567890123]",
            "[12345678901234567890124]",
            &["`$[*]` changed"],
        ),
        (
            r#"{"a":{"b":1}}"#,
            r#"{"a":{"c":1}}"#,
            &["`$.a.b` is gone", "`$.a.c` is new"],
        ),
        (
            r#"{"a":null}"#,
            r#"{"a":[]}"#,
            &["`$.a` went from null to list"],
        ),
        ("[1,2,3]", "[0,1,2,3]", &["`$` has more items"]),
        ("[1,2,3]", "[3,1,2]", &["`$` is in another order"]),
        ("{}", "<html>", &["the body is no longer JSON"]),
        (
            "a\nprice 12 euros\nb\n",
            "a\nprice 13 euros\nb\n",
            &["the text went from `12` to `13`"],
        ),
        (
            "a\n",
            "a\r\n",
            &["the spaces or line ends of the text changed"],
        ),
        ("\0a", "\0b", &["the bytes of the body changed"]),
    ] {
        assert_eq!(causes("", old, new), expected, "{old} {new}");
    }
}

#[test]
fn a_rule_lets_a_value_vary_and_holds_it_to_its_shape() {
    let time = r#"<rule json="$..at" is="time"/>"#;
    let old = r#"{"x":{"at":"2026-01-31T09:00:00Z"}}"#;
    assert_eq!(
        causes(time, old, r#"{"x":{"at":"2027-02-01T10:00:00.5+01:00"}}"#),
        [""; 0]
    );
    assert_eq!(
        causes(time, old, r#"{"x":{"at":"soon"}}"#),
        ["`$.x.at` is no longer a time"]
    );
    assert_eq!(
        causes(time, old, r#"{"x":{"at":1790000000}}"#),
        ["`$.x.at` went from string to number"]
    );
    assert_eq!(causes(time, old, r#"{"x":{}}"#), ["`$.x.at` is gone"]);
    let order = r#"<rule json="$" is="unordered"/>"#;
    assert_eq!(
        causes(
            order,
            r#"[{"id":1,"p":5},{"id":2,"p":6}]"#,
            r#"[{"id":2,"p":7},{"id":1,"p":5}]"#
        ),
        ["`$[*].p` changed"]
    );
    assert_eq!(causes(order, "[1,1,2]", "[1,2,2]"), ["`$[*]` changed"]);
    let text = r#"<rule text="id {}," like="[a-z]{2}"/>"#;
    assert_eq!(causes(text, "id ab, 5", "id cd, 5"), [""; 0]);
    assert_eq!(
        causes(text, "id ab, 5", "id cd, 6"),
        ["the text went from `5` to `6`"]
    );
}

#[test]
fn only_the_meaning_of_a_header_counts() {
    let with = |name: &str, value: &str| Response {
        headers: vec![(name.into(), value.into())],
        ..response("")
    };
    let count =
        |name, old, new| causes_in(&Script::default(), &with(name, old), &with(name, new)).len();
    assert_eq!(
        count(
            "Content-Type",
            "application/json",
            "Application/JSON; charset=UTF-8"
        ),
        0
    );
    assert_eq!(count("Content-Type", "application/json", "text/html"), 1);
    assert_eq!(count("Location", "/a", "http://h/a"), 0);
    assert_eq!(count("Location", "/a", "/b"), 1);
    assert_eq!(count("Date", "today", "tomorrow"), 0);
}

fn learn(old: &str, answers: &[&str]) -> (Script, Vec<String>) {
    let (document, mut lessons) = (document("", old), Lessons::default());
    for answer in answers {
        let reason = Some(testrig_protocol::replay::Reason::Content);
        lessons.take(
            0,
            Played {
                reason,
                answer: Some(response(answer)),
                ..Played::default()
            },
        );
    }
    let learned = lessons.conclude(&document).unwrap();
    (
        parse(blanks::string(learned.bytes)).script,
        learned.changes.into_keys().collect(),
    )
}

#[test]
fn what_is_learned_lets_the_next_answer_pass_and_no_changed_price() {
    for [old, first, second, next] in [
        [
            r#"[{"v":1},{"v":12}]"#,
            r#"[{"v":2},{"v":12}]"#,
            r#"[{"v":3},{"v":12}]"#,
            r#"[{"v":4},{"v":12}]"#,
        ],
        [
            r#"{"m":"at 09:00:01 for 12"}"#,
            r#"{"m":"at 09:00:02 for 12"}"#,
            r#"{"m":"at 09:00:02 for 12"}"#,
            r#"{"m":"at 10:30:00 for 12"}"#,
        ],
        [
            r#"{"l":[1],"p":12}"#,
            r#"{"l":[1,2],"p":12}"#,
            r#"{"l":[1,2,3],"p":12}"#,
            r#"{"l":[],"p":12}"#,
        ],
        [
            r#"{"71":"x","p":12}"#,
            r#"{"72":"x","p":12}"#,
            r#"{"73":"x","p":12}"#,
            r#"{"74":"x","p":12}"#,
        ],
        [
            "a\nb\nc\n12\n",
            "b\nc\na\n12\n",
            "c\na\nb\n12\n",
            "b\na\nc\n12\n",
        ],
        [
            "<p>Took 2.30ms</p>\n<p>5.12</p>",
            "<p>Took 2.41ms</p>\n<p>5.12</p>",
            "<p>Took 3ms</p>\n<p>5.12</p>",
            "<p>Took 11.5ms</p>\n<p>5.12</p>",
        ],
        [
            "On 26/12/2026 20:27, 12",
            "On 26/12/2026 20:28, 12",
            "On 26/12/2026 20:28, 12",
            "On 01/01/2027 09:00, 12",
        ],
        [
            r#"{"l":["a","b",12]}"#,
            r#"{"l":[12,"b","a"]}"#,
            r#"{"l":["b",12,"a"]}"#,
            r#"{"l":["b","a",12]}"#,
        ],
        [
            "<b>n=Zm9v+/YQ==</b> 12",
            "<b>n=YmFy1Yg=</b> 12",
            "<b>n=c/c/c5</b> 12",
            "<b>n=d+d6d</b> 12",
        ],
        [
            "took 0.5ms, price 12",
            "took 1.25ms, price 12",
            "took 3.5ms, price 12",
            "took 7.125ms, price 12",
        ],
    ] {
        let (script, changes) = learn(old, &[first, second]);
        let causes = |new: &str| causes_in(&script, &response(old), &response(new));
        assert_eq!((changes, causes(next)), (vec![], vec![]), "{script}");
        let (start, end) = next.rsplit_once("12").unwrap();
        assert_eq!(causes(&format!("{start}13{end}")).len(), 1, "{script}");
    }
}

#[test]
fn a_rule_is_for_one_case_if_others_of_its_type_are_steady() {
    let dated = |day| format!(r#"{{"made":"2026-01-0{day}"}}"#);
    let script = record(
        ["GET /orders/1", "GET /orders/2"]
            .map(|line| exchange(line, "", "", &dated(1)))
            .into(),
        "",
        "",
    )
    .script;
    let mut lessons = Lessons::default();
    lessons.take(0, Played::default());
    lessons.take(
        1,
        Played {
            reason: Some(testrig_protocol::replay::Reason::Content),
            answer: Some(response(dated(2))),
            ..Played::default()
        },
    );
    let learned = parse(blanks::string(
        lessons.conclude(&parse(script.to_string())).unwrap().bytes,
    ))
    .script;
    assert_eq!(
        [
            &learned.rules,
            &learned.cases[0].rules,
            &learned.cases[1].rules
        ]
        .map(Vec::len),
        [0, 0, 1]
    );
}

#[test]
fn a_secret_is_found_in_a_fragment_a_path_an_element_and_an_undeclared_form() {
    let mut redirect = exchange(
        "GET /a;jsessionid=SECRET01",
        "",
        "",
        r#"{"session":"morning","tokens":["SECRET002"]}"#,
    );
    redirect
        .response
        .headers
        .push(("Location".into(), "/app#access_token=SECRET003".into()));
    let exchanges = vec![
        redirect,
        exchange(
            "POST /b",
            "Content-Type: text/xml",
            "<w:Password Type=\"t\">SECRET4</w:Password>",
            "",
        ),
        exchange(
            "POST /c",
            "",
            "user=a&pwd=SECRET+5",
            "<p>pwd=SECRET+5 is wrong</p>",
        ),
    ];
    let text = record(exchanges, "", "").script.to_string();
    assert!(
        !text.contains("SECRET") && text.contains("morning") && !text.contains("{{ pwd"),
        "{text}"
    );
}

#[test]
fn a_steady_difference_is_a_change_and_is_not_learned() {
    let (script, changes) = learn(r#"{"p":12}"#, &[r#"{"p":13}"#, r#"{"p":13}"#]);
    assert_eq!(
        (script.rules.len(), changes),
        (0, vec!["`$.p` changed".to_owned()])
    );
}

fn exchange(line: &str, headers: &str, body: &str, answer: &str) -> Exchange {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::typed(method, path, headers, body).unwrap();
    Exchange {
        origin: "https://shop.test".into(),
        request,
        response: response(answer),
        elapsed_ms: None,
    }
}

#[test]
fn a_short_id_is_linked_only_where_it_names_the_same_thing() {
    let exchanges = vec![
        exchange(
            "POST /orders",
            "",
            r#"{"item_id":1}"#,
            r#"{"id":1,"item_id":1,"count":1}"#,
        ),
        exchange("GET /items/1?page=1", "", "", r#"{"id":1}"#),
        exchange("GET /orders/1", "", "", r#"{"id":1,"self":"/orders/1"}"#),
    ];
    let cases = record(exchanges, "", "").script.cases;
    let texts = Vec::from_iter(
        cases
            .iter()
            .map(|case| format!("{} {}", case.request.path, case.response.text().unwrap())),
    );
    assert_eq!(
        texts,
        [
            r#"/orders {"id":{{ order_id }},"item_id":1,"count":1}"#,
            r#"/items/1?page=1 {"id":1}"#,
            r#"/orders/{{ order_id }} {"id":{{ order_id }},"self":"/orders/{{ order_id | url }}"}"#,
        ]
    );
}

#[test]
fn no_secret_is_left_in_a_recording() {
    let form =
        "--b\r\nContent-Disposition: form-data; name=\"user[password]\"\r\n\r\nSECRET1\r\n--b--";
    let exchanges = vec![
        exchange(
            "POST /in?api_key=SECRET2",
            "Authorization: Basic SECRET3\nCookie: a=SECRET4; _ga=SECRET5",
            form,
            r#"{"refresh_token":"SECRET6"}"#,
        ),
        exchange(
            "PUT /me",
            "X-Api-Key: SECRET7",
            r#"{"newPassword":"SECRET8\"/"}"#,
            "<p>it is SECRET8&quot;/, write to ann@shop.test</p>",
        ),
    ];
    let recording = record(exchanges, "", "");
    let text = recording.script.to_string();
    assert!(
        !text.contains("SECRET") && text.contains("ann@shop.test"),
        "{text}"
    );
    assert_eq!(
        recording.variables,
        [
            "api_key",
            "user_password",
            "basic_auth",
            "cookie_a",
            "new_password",
            "api_key_2"
        ]
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        (0..3).prop_map(Value::from),
        "[aé\"]{0,2}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-dé1]", inner, 0..4).prop_map(|map| json!(map))
        ]
    })
    .prop_map(|value| json!({ "v": value }))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 500, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn json_differs_just_when_its_values_do_and_accepting_each_cause_ends_that(old in any_json(), new in any_json()) {
        let (script, target) = (Script::default(), response(new.to_string()));
        let mut mended = response(format!("{old:#}"));
        prop_assert_eq!(causes_in(&script, &mended, &target).is_empty(), old == new);
        for _ in 0..100 {
            let Some(cause) = causes_in(&script, &mended, &target).pop() else { break };
            mended = through(&script, |lens| lens.mended(&mended, &target, |own| own == cause)).unwrap();
        }
        prop_assert_eq!(serde_json::from_slice::<Value>(mended.bytes()).unwrap(), new);
    }

    #[test]
    fn accepting_all_of_a_text_gives_the_new_one(old in "[ab\n]{0,20}", new in "[abc\n]{0,20}") {
        let mended = through(&Script::default(), |lens| lens.mended(&response(&old), &response(&new), |_| true));
        prop_assert_eq!(mended.unwrap_or(response(old)), response(new));
    }

    #[test]
    fn any_body_is_sent_and_expected_as_it_was_recorded(text in r"(\{\{|\}\}|[ a'<&\r\n\x00é]|\]\]>|'\{\{'){0,12}", bytes in any::<Vec<u8>>()) {
        for body in [text.into_bytes(), bytes] {
            let mut recorded = exchange("POST /", "", "", "");
            (recorded.request.body, recorded.response) = (body.clone(), response(&body));
            let script = record(vec![recorded], "a\"'\n<", "").script;
            prop_assert_eq!(&parse(script.to_string()).script, &script);
            for text in [&script.cases[0].request.body[..], script.cases[0].response.bytes()] {
                prop_assert_eq!(&blanks::fill(text, testrig_http::Escape::None, |_| Some("!")), &body);
            }
        }
    }

    #[test]
    fn a_damaged_script_is_read_or_refused_without_a_panic(at in 0..2500_usize, cut in 0..30_usize, patch in "[<>/&\"é =]{0,3}") {
        let mut text = record(vec![exchange("POST /", "Cookie: a=b", "é", r#"{"token":"abcd"}"#); 8], "", "").script.to_string();
        text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + cut), &patch);
        match Document::parse(Path::new("a.xml"), text) {
            Ok(document) => prop_assert!(!document.script.cases.is_empty()),
            Err(error) => prop_assert!(error.to_string().contains("a.xml:")),
        }
    }
}
