//! What counts as a difference.

use super::*;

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

#[test]
fn every_header_is_compared_on_all_its_lines_but_those_of_the_way_there() {
    let sid = "Set-Cookie: sid=a1; Path=/; HttpOnly; Max-Age=3600";
    #[rustfmt::skip]
    let cases = [
        ("X-Total-Count: 3", "X-Total-Count: 0", "the header x-total-count changed"),
        ("X-Frame-Options: DENY", "", "the header x-frame-options is gone"),
        ("Link: <a>\nLink: <b>", "Link: <a>\nLink: <c>", "the header link changed"),
        ("Link: <a>\nLink: <b>", "link: <a>, <b>", ""),
        ("Cache-Control: private, no-store", "Cache-Control: No-Store\nCache-Control: private", ""),
        ("Vary: Accept-Encoding, Origin", "Vary: Origin", ""),
        ("Vary: Accept-Encoding, Origin", "Vary: Accept-Encoding", "the header vary changed"),
        ("Content-Security-Policy: script-src 'nonce-a'", "Content-Security-Policy: script-src 'nonce-b'", ""),
        ("Server: a\nCF-Ray: 1\nX-Request-ID: 1\nX-RateLimit-Remaining: 9\nETag: a\ntraceparent: 1", "", ""),
        (sid, "set-cookie: sid=b2; max-age=3599; httponly; path=/\nSet-Cookie: AWSALB=1", ""),
        (sid, "Set-Cookie: sid=a1; Path=/; Max-Age=3600", "the cookie sid has lost httponly"),
        (sid, "Set-Cookie: sid=a1; Path=/; HttpOnly; Max-Age=60", "the cookie sid went from max-age=3600 to 60"),
        (sid, "Set-Cookie: sid=; Path=/; HttpOnly; Max-Age=3600", "the cookie sid is now removed"),
        (sid, "", "the cookie sid is no longer set"),
        ("Set-Cookie: a=1\nSet-Cookie: b=1; Secure", "Set-Cookie: b=2\nSet-Cookie: a=2", "the cookie b has lost secure"),
        ("Set-Cookie: a=1; Domain=a.test; Expires=Wed, 04 Mar 2026 08:14:00 GMT", "Set-Cookie: a=1; Domain=b.test; Expires=Thu, 05 Mar 2026 08:14:00 GMT", ""),
        ("Set-Cookie: a=1; Expires=Tue, 04 Mar 2031 08:14:00 GMT", "Set-Cookie: a=1; Expires=Sun, 04 Mar 2001 08:14:00 GMT", "the cookie a expires in an earlier year"),
        ("Set-Cookie: a=1; Domain=a.test", "Set-Cookie: a=1", "the cookie a has lost domain"),
        ("Content-Type: text/html; charset=utf-8", "Content-Type: text/html", "the header content-type has lost its charset"),
    ];
    for (old, new, expected) in cases {
        let ([old, new], script) = (
            [old, new].map(|headers| with_headers(headers, "é")),
            Script::default(),
        );
        assert_eq!(
            causes_in(&script, &old, &new).join("; "),
            expected,
            "{new:?}"
        );
        let mended = through(&script, |options| options.mended(&old, &new, |_| true));
        assert_eq!(causes_in(&script, &mended.unwrap_or(old), &new), [""; 0]);
    }
}

#[test]
fn a_changing_list_names_what_is_wrong_and_accepting_that_ends_it() {
    let rules = r#"<rule json="$[+]" or='{"id":9,"n":"oat"}'/><rule json="$[+].id" is="whole"/>"#;
    let (script, old) = (
        document(rules, "").script,
        response(r#"[{"id":1,"n":"tea"},{"id":2,"n":"jam"}]"#),
    );
    #[rustfmt::skip]
    let cases = [
        (r#"[{"id":5,"n":"oat"},{"id":1,"n":"tea"},{"id":2,"n":"jam"}]"#, ""),
        (r#"[{"id":1,"n":"tea"},{"id":5,"n":"oat"}]"#, "`$` has lost an item"),
        (r#"[{"id":1,"n":"tea"},{"id":2,"n":"ham"},{"id":5,"n":"oat"}]"#, "`$[*].n` changed"),
        (r#"[{"id":2,"n":"jam"},{"id":1,"n":"tea"}]"#, "`$` is in another order"),
        (r#"[{"id":1,"n":"tea"},{"id":1,"n":"tea"},{"id":2,"n":"jam"}]"#, "`$` has gained an item of another kind"),
    ];
    for (new, expected) in cases {
        let new = response(new);
        assert_eq!(causes_in(&script, &old, &new).join("; "), expected);
        let mended = through(&script, |options| options.mended(&old, &new, |_| true));
        assert_eq!(
            causes_in(&script, &mended.unwrap_or(old.clone()), &new),
            [""; 0]
        );
    }
}

#[test]
fn the_loose_rules_of_a_script_keep_their_meaning() {
    let unordered = |new| {
        causes(
            r#"<rule is="unordered"/>"#,
            "<li>a</li><li>b</li>\nc\n",
            new,
        )
        .len()
    };
    assert_eq!(
        ["c\n<li>a</li><li>b</li>\n", "<li>b</li><li>a</li>\nc\n"].map(unordered),
        [0, 1]
    );
    assert_eq!(
        causes(r#"<rule json="$" is="list"/>"#, "[1]", "[]"),
        [""; 0]
    );
    assert_eq!(
        causes(r#"<rule json="$.a" is="any"/>"#, r#"{"a":1}"#, "{}"),
        [""; 0]
    );
    assert_eq!(
        causes(
            r#"<rule text="at {}" is="time"/>"#,
            "at 2026-01-31",
            "at 1790000000"
        ),
        [""; 0]
    );
}

#[test]
fn a_rule_that_cannot_mean_anything_is_refused() {
    #[rustfmt::skip]
    let cases = [
        (r#"json="$.a" or="maybe""#, "neither JSON"), (r#"json="$.a" is="unordered" least="1""#, "mean nothing"),
        (r#"line="a""#, "says what that is"), (r#"json="$[*].n" counts="$""#, "one value"), (r#"starts="8g""#, "hexadecimal"),
    ];
    for (rule, expected) in cases {
        let error = Document::parse(
            Path::new("a.xml"),
            format!("<script><rule {rule}/></script>"),
        );
        assert!(
            error.err().unwrap().to_string().contains(expected),
            "{rule}"
        );
    }
}

#[test]
fn a_hidden_token_stands_beside_the_recorded_one_as_a_difference_only_if_it_is_one() {
    let old = response(r#"{"price":1,"token":"3f2a9c1e-77aa-4bcd-9e00-abcdefabcdef"}"#);
    let new = response(r#"{"price":2,"token":"{{ hidden }}"}"#);
    let tokens = |rules: &str, causes: &[&str]| {
        let causes = Vec::from_iter(causes.iter().map(ToString::to_string));
        let rows = through(&document(rules, "").script, |options| {
            crate::compare::side_by_side(&old, &new, options.rules, &causes)
        });
        let lines = rows.into_iter().flatten().flatten();
        Vec::from_iter(lines.filter_map(|line| Some(line.split_once("token\": ")?.1.to_owned())))
    };
    let rule = r#"<rule json="$.token" is="uuid"/>"#;
    assert_eq!(tokens(rule, &["`$.price` changed"]), [r#""***""#; 2]);
    assert_eq!(
        tokens("", &["`$.price` changed", "`$.token` changed"]),
        [r#""***""#, r#""*** (another value)""#]
    );
}
