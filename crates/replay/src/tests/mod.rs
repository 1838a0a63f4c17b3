//! Scripts, comparison, linking and learning, without a server.

mod comparing;
mod learning;
mod recording;

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::compare::CompareOptions;
use crate::script::Body;
use crate::{Document, Exchange, Request, Response, Script, placeholders, record};

fn response(body: impl AsRef<[u8]>) -> Response {
    Response {
        status: 200,
        headers: Vec::new(),
        body: Body::Bytes(body.as_ref().to_vec()),
    }
}

/// With `Name: value` on each line of `headers`.
fn with_headers(headers: &str, body: &str) -> Response {
    Response {
        headers: Request::typed("GET", "/", headers, "").unwrap().headers,
        ..response(body)
    }
}

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        cases: 500,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn parse(text: String) -> Document {
    Document::parse(Path::new("a.xml"), text).unwrap()
}

fn document(rules: &str, body: &str) -> Document {
    let body = body.replace('\r', "]]>&#13;<![CDATA[");
    let case = format!(
        "<request method=\"POST\" path=\"/\"/><response status=\"200\"><body><![CDATA[{body}]]></body></response>"
    );
    parse(format!(
        "<script>{rules}<case uuid=\"1\">{case}</case></script>"
    ))
}

fn through<T>(script: &Script, work: impl FnOnce(CompareOptions<'_>) -> T) -> T {
    let rules = Vec::from_iter(
        script
            .rules
            .iter()
            .chain(script.cases.iter().flat_map(|case| &case.rules)),
    );
    work(CompareOptions {
        origin: "http://h",
        ..CompareOptions::plain(&rules)
    })
}

fn causes_in(script: &Script, old: &Response, new: &Response) -> Vec<String> {
    through(script, |options| {
        options
            .differences(old, new)
            .into_iter()
            .map(|one| one.cause)
            .collect()
    })
}

fn causes(rules: &str, old: &str, new: &str) -> Vec<String> {
    causes_in(&document(rules, "").script, &response(old), &response(new))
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
    #![proptest_config(config())]

    #[test]
    fn json_differs_just_when_its_values_do_and_accepting_each_cause_ends_that(old in any_json(), new in any_json()) {
        let (script, target) = (Script::default(), response(new.to_string()));
        let mut mended = response(format!("{old:#}"));
        prop_assert_eq!(causes_in(&script, &mended, &target).is_empty(), old == new);
        for _ in 0..100 {
            let Some(cause) = causes_in(&script, &mended, &target).pop() else { break };
            mended = through(&script, |options| options.mended(&mended, &target, |own| own == cause)).unwrap();
        }
        prop_assert_eq!(serde_json::from_slice::<Value>(mended.bytes()).unwrap(), new);
    }

    #[test]
    fn objects_with_the_same_keys_are_judged_as_any_others(
        (old, new) in (any_json(), any_json()),
        (path, demand) in (r"\$(\.v|\.\.a|\.n|\.\*)?", "is='(any|whole|unordered|same)'|or='(1|absent)'"),
    ) {
        let (rule, old) = (format!("<rule json='{path}' {demand}/>"), json!({ "n": 1, "v": old["v"] }));
        for new in [json!({ "n": 1, "v": new["v"] }), json!({ "n": 2, "v": old["v"] })] {
            // A key that is spelled otherwise is not compared member by member.
            let spelled = new.to_string().replacen('n', r"\u006e", 1);
            let causes_of = |new: &str| causes(&rule, &format!("{old:#}"), new);
            prop_assert_eq!(causes_of(&new.to_string()), causes_of(&spelled));
        }
    }

    #[test]
    fn accepting_all_of_a_text_gives_the_new_one(old in "[ab\n]{0,20}", new in "[abc\n]{0,20}") {
        let mended = through(&Script::default(), |options| options.mended(&response(&old), &response(&new), |_| true));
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
                prop_assert_eq!(&placeholders::fill(text, testrig_http::Escape::None, |_| Some("!")), &body);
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
