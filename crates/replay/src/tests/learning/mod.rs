//! What is learned lets the server's own variety pass, and nothing else.

mod dates;
mod ids;
mod lists;
mod pages;
mod random;

use testrig_protocol::replay::Reason;

use super::*;
use crate::{Learned, Learner, Played};

fn played(answer: Response) -> Played {
    Played {
        reason: Some(Reason::Content),
        answer: Some(answer),
        ..Played::default()
    }
}

fn learn_in(document: &Document, answers: impl IntoIterator<Item = Response>) -> (Script, Learned) {
    let mut learner = Learner::default();
    learner.note_time(
        "2026-03-04T12:14:30Z"
            .parse::<jiff::Timestamp>()
            .unwrap()
            .into(),
    );
    answers
        .into_iter()
        .for_each(|answer| learner.take(0, played(answer)));
    let learned = learner.conclude(document).unwrap();
    (
        parse(placeholders::string(learned.bytes.clone())).script,
        learned,
    )
}

fn learn(old: &str, answers: &[&str]) -> (Script, Vec<String>) {
    let (script, learned) = learn_in(&document("", old), answers.iter().map(response));
    (script, learned.changes.into_keys().collect())
}

/// `make(0)` is recorded, and `make(1)` to `make(6)` are the passes. Those and the `good` must pass, and the `bad` must not.
#[track_caller]
fn check(make: impl Fn(usize) -> String, good: &[String], bad: &[String]) {
    let (script, learned) = learn_in(
        &document("", &make(0)),
        (1..=6).map(|pass| response(make(pass))),
    );
    let causes = |new: &String| causes_in(&script, &response(make(0)), &response(new));
    assert_eq!(learned.changes, [].into(), "{script}");
    for new in good {
        assert_eq!(causes(new), [""; 0], "{new}\n{script}");
    }
    for new in bad {
        assert_ne!(causes(new), [""; 0], "{new}\n{script}");
    }
}

fn product(id: usize) -> Value {
    match id {
        1..4 => {
            json!({"id": id, "name": (["tea", "jam", "rye"][id - 1]), "price": id + 2, "made": "2025-05-01T09:00:00Z"})
        }
        _ => {
            json!({"id": id, "name": "oat", "price": 1, "made": format!("2026-03-04T12:14:{id:02}Z")})
        }
    }
}

fn products(ids: impl IntoIterator<Item = usize>) -> String {
    Value::from_iter(ids.into_iter().map(product)).to_string()
}

#[test]
fn a_value_may_be_only_of_the_kinds_that_it_was() {
    let cart = |rest: &str| format!(r#"{{"total":5{rest}}}"#);
    let eta = |value: &str| cart(&format!(r#","eta":{value}"#));
    let bad = [
        cart(""),
        eta("{}"),
        eta("\"20\""),
        eta("-1"),
        eta("[]"),
        eta("false"),
    ];
    check(
        |pass| eta(["20", "null", "35"][pass % 3]),
        &[eta("7")],
        &bad,
    );
    check(
        |pass| eta(["null", "20", "35"][pass % 3]),
        &[eta("7")],
        &bad,
    );
    let sometimes = |pass: usize| {
        if pass.is_multiple_of(2) {
            cart("")
        } else {
            eta(&pass.to_string())
        }
    };
    check(sometimes, &[eta("8")], &bad[1..]);
    check(|pass| sometimes(pass + 1), &[eta("8")], &bad[1..]);
    check(
        |pass| eta(["\"paid\"", "\"sent\""][pass % 2]),
        &[],
        &[eta("\"lost\""), eta("\"\"")],
    );
}

#[test]
fn today_is_learned_although_every_pass_had_the_same() {
    let text = |today: &str| format!("<p>Added {today}</p>\n<p>Founded March 4, 2020</p>\n");
    for (today, later) in [
        ("March 4, 2026, 12:14 p.m.", "Sept. 30, 2026, noon"),
        ("2026-03-04", "2026-03-05"),
    ] {
        check(
            |_| text(today),
            &[text(later)],
            &[
                text("None"),
                text(today).replace("2020", "2021"),
                text("1790000000"),
            ],
        );
        let object = |today: &str, due: &str| json!({"made": today, "due": due}).to_string();
        check(
            |_| object(today, "2026-06-01"),
            &[object(later, "2026-06-01")],
            &[object(today, "2026-06-02")],
        );
    }
}

#[test]
fn a_header_and_a_file_that_vary_keep_their_shape() {
    let answer = |headers: &str, body: &[u8]| Response {
        body: Body::Bytes(body.to_vec()),
        ..with_headers(headers, "")
    };
    let make = |pass: u8| {
        answer(
            &format!(
                "X-Took: {pass}\nSet-Cookie: a=1; Max-Age={}; Secure",
                900 - u32::from(pass) * 9
            ),
            &[0x89, b'P', b'N', b'G', 0, pass],
        )
    };
    let mut recorded = exchange("GET /", "", "", "");
    recorded.response = make(0);
    let document = parse(record(vec![recorded], "", "").script.to_string());
    let (script, _) = learn_in(&document, (1..7).map(make));
    assert_eq!(causes_in(&script, &make(0), &make(50)), [""; 0], "{script}");
    let bad = answer(
        "X-Took: none\nSet-Cookie: a=1; Max-Age=x; Secure",
        b"\0oops\0",
    );
    assert_eq!(causes_in(&script, &make(0), &bad).len(), 3, "{script}");
}

#[test]
fn loose_rules_are_tightened_and_others_stand() {
    let rules = r#"<rule json="$.items" is="list"/><rule json="$.eta" is="any"/><rule json="$.version" is="any"/>
        <rule json="$.debug" is="any"/><rule json="$.at" is="time"/><rule json="$.n" like="[0-9]"/>"#;
    let make = |pass: usize| {
        let (items, eta) = (products(1..5 + pass), ["1", "null"][pass % 2]);
        format!(
            r#"{{"items":{items},"eta":{eta},"version":"1.0","debug":{{}},"at":"2026-03-04T12:00:0{pass}Z","n":{pass}}}"#
        )
    };
    let passes = || (1..7).map(|pass| response(make(pass)));
    let (script, learned) = learn_in(&document(rules, &make(0)), passes());
    let causes = |from, to| {
        causes_in(
            &script,
            &response(make(0)),
            &response(make(3).replace(from, to)),
        )
        .len()
    };
    assert_eq!(
        [causes("1.0", "1.1"), causes("{}", "7")],
        [0; 2],
        "{script}"
    );
    let changes = [
        ("jam", "ham"),
        ("null", "[]"),
        ("\"1.0\"", "null"),
        ("2026-03-04T12:00:03Z", "12:00"),
        ("\"n\":3", "\"n\":33"),
    ];
    assert_eq!(
        changes.map(|(from, to)| causes(from, to)),
        [1; 5],
        "{script}"
    );
    assert_eq!((learned.removed.len(), learned.blind.len()), (4, 1));
    let (_, again) = learn_in(&parse(script.to_string()), passes());
    assert_eq!(
        Vec::from_iter(again.added.into_iter().map(|one| one.rule)),
        [""; 0]
    );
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
            r#"{"l":[1,7],"p":12}"#,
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
    let mut learner = Learner::default();
    learner.take(0, played(response(dated(1))));
    learner.take(1, played(response(dated(2))));
    let learned = parse(placeholders::string(
        learner.conclude(&parse(script.to_string())).unwrap().bytes,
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
fn a_steady_difference_is_a_change_and_is_not_learned() {
    let (script, changes) = learn(r#"{"p":12}"#, &[r#"{"p":13}"#, r#"{"p":13}"#]);
    assert_eq!(
        (script.rules.len(), changes),
        (0, vec!["`$.p` changed".to_owned()])
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, ..config() })]

    #[test]
    fn whatever_varies_no_rule_accepts_anything_and_a_steady_value_is_kept(all in prop::collection::vec(any_json(), 4)) {
        let texts = Vec::from_iter(all.iter().map(|value| json!([{"price": 12}, value]).to_string()));
        // The recording is among the passes, so every difference is one that varies.
        let (script, learned) = learn_in(&document("", &texts[0]), texts.iter().map(response));
        prop_assert_eq!(learned.changes, [].into(), "{}", script);
        prop_assert!(!script.to_string().contains("\"any\"") && !script.to_string().contains("\"list\""));
        for text in &texts {
            prop_assert!(!causes_in(&script, &response(&texts[0]), &response(text.replace("12", "13"))).is_empty(), "{}", script);
        }
    }

    #[test]
    fn any_lines_that_come_and_go_are_learned_and_a_steady_one_is_kept(all in prop::collection::vec("((a|b|<i>c</i>|[1-3])? ?\n){0,6}", 4)) {
        let texts = Vec::from_iter(all.iter().map(|lines| format!("{lines}price 12\n")));
        let (script, learned) = learn_in(&document("", &texts[0]), texts.iter().map(response));
        prop_assert_eq!(learned.changes, [].into(), "{}", script);
        for text in &texts {
            prop_assert!(!causes_in(&script, &response(&texts[0]), &response(text.replace("12", "13"))).is_empty(), "{}", script);
        }
    }
}
