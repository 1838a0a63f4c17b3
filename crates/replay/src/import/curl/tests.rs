use proptest::prelude::*;

use super::words::commands;
use crate::import::tests::{Files, assert_has, seeded};

fn requests(text: &str) -> (Vec<String>, String) {
    Files::new("a.txt", text)
        .with("b.csv", "tea,2\njam,3\n")
        .requests()
}

#[test]
fn what_each_browser_copies_is_one_and_the_same_request() {
    let copies = [
        "curl 'https://a.test/?q\\[\\]=1%20' \\\n  -H 'a: \"b\"' \\\n  -b 'c=1' \\\n  --data-raw $'{\"d\":\"it\\'s\\u0021 & \\\\n é\"}\\n' ;\n",
        "curl 'https://a.test/?q[]=1%20' --globoff -X POST -H 'a: \"b\"' -H 'Cookie: c=1' --data-raw $'{\"d\":\"it\\'s\\041 & \\\\n \\xc3\\xa9\"}\\x0a'\n",
        "curl ^\"https://a.test/?q^\\[^\\]=1^%^20^\" ^\r\n  -H ^\"a: ^\\^\"b^\\^\"^\" ^\r\n  -b ^\"c=1^\" ^\r\n  --data-raw ^\"^{^\\^\"d^\\^\":^\\^\"it's^! ^& ^\\^\\n ^é^\\^\"^}^\r\n\r\n^\" &\r\n",
        "curl.exe \"https://a.test/?q[]=1\"%\"20\" -g ^\n -H \"a: \"\"b\"\"\" -H \"Cookie: c=1\" --data-raw \"{\"\"d\"\":\"\"it's! & \\\\n é\"\"}^\n\n\"\n",
    ];
    let expected = "POST https://a.test/?q[]=1%20\na: \"b\"\nCookie: c=1\nContent-Type: application/x-www-form-urlencoded\n\n{\"d\":\"it's! & \\n é\"}\n";
    for copy in copies {
        assert_eq!(requests(&copy.repeat(2)).0, [expected; 2], "{copy}");
    }
}

#[test]
fn options_make_the_request_that_curl_makes() {
    let form = "\nContent-Type: application/x-www-form-urlencoded\n\n";
    for (options, method, rest) in [
        ("-sSLXDELETE -o out > log 2>&1", "DELETE", String::new()),
        (
            "-I -H 'Empty;' -H 'Accept:' -A me",
            "HEAD",
            "\nEmpty: \nUser-Agent: me".into(),
        ),
        (
            "-d a=1 -d @b.csv --data-urlencode 'c=d e&' --data-raw @f",
            "POST",
            format!("{form}a=1&tea,2jam,3&c=d%20e%26&@f"),
        ),
        (
            "--data-binary @b.csv",
            "POST",
            format!("{form}tea,2\njam,3\n"),
        ),
        (
            "-G -d a=1 --url-query 'b=c d'",
            "GET",
            "?b=c%20d&a=1".into(),
        ),
        (
            "--json '{\"a\":' --json '\"{{b}}\"}'",
            "POST",
            "\nContent-Type: application/json\nAccept: application/json\n\n{\"a\":\"{{b}}\"}"
                .into(),
        ),
        ("-T b.csv", "PUT", "b.csv\n\ntea,2\njam,3\n".into()),
        (
            "-u a:b -e http://b.test -r 0-9",
            "GET",
            "\nReferer: http://b.test\nRange: bytes=0-9\nAuthorization: Basic YTpi".into(),
        ),
    ] {
        assert_eq!(
            requests(&format!("curl {options} a.test/")).0,
            [format!("{method} http://a.test/{rest}")]
        );
    }
    let (requests, _) = requests(r#"curl a.test -F 'a="1;2"' -F 'b=@b.csv;type=a/b;filename=c'"#);
    assert_has(&requests[0], "name=\"a\"\r\n\r\n1;2\r\n");
    assert_has(
        &requests[0],
        "name=\"b\"; filename=\"c\"\r\nContent-Type: a/b\r\n\r\ntea,2\n",
    );
}

#[test]
fn a_shell_script_gives_its_commands_and_lists_the_rest() {
    let (requests, report) = requests(
        "#!/bin/sh\nexport BASE=http://a.test\ncurl \"$BASE/a\" ${BASE}/b --next -d 1 $BASE/c | jq .\nA=$(date +%s)\ncurl -x proxy.test $BASE/'$d'\n\
         curl --new thing a.test\ncurl a.test/[1-9]\ncurl --digest -u a:b a.test\ncurl a.test -d \"`id`\"\ncurl a.test -d @../key\ncurl 'a.test",
    );
    let lines = Vec::from_iter(requests.iter().filter_map(|request| request.lines().next()));
    assert_eq!(
        lines,
        [
            "GET http://a.test/a",
            "GET http://a.test/b",
            "POST http://a.test/c",
            "GET http://a.test/$d"
        ]
    );
    for part in [
        "kept 4 of 10",
        "other than curl (line 3, line 4)",
        "the option --proxy",
        "--new is not known (line 6)",
        "a range of URLs",
        "--digest",
        "output of another command",
        "../key",
        "never closed (line 11)",
    ] {
        assert_has(&report, part);
    }
}

#[test]
fn credentials_become_variables() {
    let text = "curl -u ann:hunter2 a.test/a\ncurl http://bo:sesame@a.test/b?again=sesame\ncurl a.test/c -H \"X-Tenant: $TENANT_OF_NOBODY\" -b 'sid=s3ss10n'";
    let (plan, report) = Files::new("a.sh", text).plan();
    for secret in ["hunter2", "YW5u", "sesame", "Ym86", "s3ss10n"] {
        assert!(!(plan.clone() + &report).contains(secret), "{plan}");
    }
    assert_has(&plan, "{{ env.TENANT_OF_NOBODY }}");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_comes_back_from_the_quotes_of_bash_and_of_cmd(text in r#"[a1 '"\\^%&|$`!<>{}();#é😀\n]{1,12}"#) {
        let escaped = text.replace('\\', r"\\");
        let careted = escaped.replace('"', "\\\"").chars().map(|letter| match letter {
            '\n' => "^\n\n".to_owned(),
            _ if letter.is_ascii_alphanumeric() || " '`();".contains(letter) => letter.to_string(),
            _ => format!("^{letter}"),
        }).collect::<String>();
        for quoted in [
            format!("'{}'", text.replace('\'', r"'\''")),
            format!("$'{}'", escaped.replace('\'', r"\'").replace('\n', r"\n")),
            format!("^\"{careted}^\""),
        ] {
            let read = commands(&format!("curl {quoted} end"), false);
            prop_assert_eq!(&read[0].words[1..], [text.as_bytes(), b"end"], "{}", quoted);
        }
    }
}

#[test]
fn a_here_document_is_a_body_and_no_command() {
    let text = "A=1\ncurl -L --no-location a.test --data-binary @- <<EOF | jq\n$A \\$A\ncurl b.test\nEOF\ncurl a.test -d @- << 'EOF'\n$A\n'\nEOF";
    let bodies = requests(text)
        .0
        .into_iter()
        .map(|one| one.split_once("\n\n").unwrap().1.to_owned());
    assert_eq!(Vec::from_iter(bodies), ["1 $A\ncurl b.test\n", "$A'"]);
}

#[test]
fn a_command_within_a_condition_a_loop_or_a_function_is_listed_and_not_sent() {
    for block in [
        "if false; then\ncurl a.test/no\nfi",
        "for i in 1 2; do if a; then b; fi; curl a.test/no; done",
        "while a\ndo\n  curl a.test/no\ndone",
        "case $A in\nb)\ncurl a.test/no\n;;\nesac",
        "f() {\ncurl a.test/no\n}",
        "f () {\ncurl a.test/no\n}",
        "function f\n{\ncurl a.test/no\n}",
        "[ -n a ] && curl a.test/no",
        "grep -q a b && curl a.test/no",
        "grep -q a b &>/dev/null &&\n\n  curl a.test/no",
        "ping a || curl a.test/no",
        "true || curl a.test/no",
        "! true && curl a.test/no",
        "a && echo b && curl a.test/no",
        "a && echo b | curl a.test/no",
        "a | cat && curl a.test/no",
        "echo 1 | jq -re .a && curl a.test/no",
        "a && { b; curl a.test/no; }",
        "a && (b; curl a.test/no)",
        "(a) && curl a.test/no",
        "A=$(b) && curl a.test/no",
    ] {
        let (sent, report) = requests(&format!("{block}\ncurl a.test/yes"));
        assert_eq!(sent, ["GET http://a.test/yes"], "{block}");
        assert_has(&report, "dropped 1: it is within a condition");
    }
}

#[test]
fn a_command_is_sent_if_the_one_before_it_is_taken_to_succeed() {
    for (text, paths) in [
        ("curl a.test/1 && curl a.test/2", "12"),
        ("curl a.test/1 | jq . && sleep 1 &&\ncurl a.test/2", "12"),
        ("cd a && export B=2 && curl a.test/$B", "2"),
        ("a && b; curl a.test/1 & curl a.test/2", "12"),
        ("(curl a.test/1; curl a.test/2)", "12"),
        ("curl a.test/1 || curl a.test/2", "1"),
        ("curl a.test/1 | grep -q up && curl a.test/2", "1"),
        ("curl --new a.test/1 && curl a.test/2", ""),
    ] {
        let sent = requests(&format!("curl a.test/\n{text}")).0.concat();
        assert_eq!(sent.replace("GET http://a.test/", ""), paths, "{text}");
    }
}
