use std::io::Write;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::import::tests::{Files, assert_has};
use crate::script::Body;

const PICTURE: &[u8] = b"\x89PNG\xff\xfb\xf0\x00 and so on";

fn pairs(lines: &str) -> Value {
    let pairs = lines.lines().filter_map(|line| line.split_once(": "));
    Value::from_iter(pairs.map(|(name, value)| json!({ "name": name, "value": value })))
}

fn get(headers: &str, content: Value) -> Value {
    json!({
        "request": { "method": "GET", "url": "http://shop.test/" },
        "response": { "status": 200, "headers": pairs(headers), "content": content },
    })
}

fn post(headers: &str, data: Value) -> Value {
    let mut entry = get("", json!({ "text": "ok" }));
    entry["request"] = json!({ "method": "POST", "url": "http://shop.test/", "headers": pairs(headers), "postData": data });
    entry
}

fn har(creator: &str, entries: &[Value]) -> Files {
    Files::new(
        "a.har",
        json!({ "log": { "creator": { "name": creator }, "entries": entries } }).to_string(),
    )
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn body_of(files: &Files) -> (Body, String) {
    let (mut script, report) = files.script();
    (script.cases.remove(0).response.body, report)
}

#[test]
fn a_body_is_read_whatever_a_tool_has_made_of_it() {
    let base64 =
        |bytes: &[u8]| json!({ "text": BASE64_STANDARD.encode(bytes), "encoding": "base64" });
    let latin1 = |bytes: &[u8]| json!({ "text": String::from_iter(bytes.iter().map(|&byte| char::from(byte))), "size": bytes.len() });
    let (png, text) = ("Content-Type: image/png", "Content-Type: text/plain");
    let cases: [(&str, Value, &[u8]); 15] = [
        (png, base64(PICTURE), PICTURE),
        (
            png,
            json!({ "text": BASE64_URL_SAFE_NO_PAD.encode(PICTURE), "encoding": "BASE64" }),
            PICTURE,
        ),
        (
            png,
            json!({ "text": BASE64_STANDARD.encode(PICTURE) }),
            PICTURE,
        ),
        (png, latin1(PICTURE), PICTURE),
        (text, json!({ "text": "b2s=", "size": 2 }), b"ok"),
        (text, json!({ "text": "b2s=", "size": 4 }), b"b2s="),
        (
            text,
            json!({ "text": "not so!", "encoding": "base64" }),
            b"not so!",
        ),
        (
            text,
            json!({ "text": "true", "encoding": "base64", "size": 4 }),
            b"true",
        ),
        (text, latin1("café".as_bytes()), "café".as_bytes()),
        (
            text,
            json!({ "text": "café", "size": 4 }),
            "café".as_bytes(),
        ),
        (text, json!({ "text": "ok", "size": 5 }), b"ok"),
        (
            "Content-Type: text/plain; charset=latin1",
            base64(b"caf\xe9"),
            "café".as_bytes(),
        ),
        ("Content-Encoding: gzip", base64(&gzip(b"ok")), b"ok"),
        (
            "Content-Encoding: br\nContent-Type: image/png",
            base64(PICTURE),
            PICTURE,
        ),
        ("Content-Length: 0", json!({ "size": 0 }), b""),
    ];
    for (headers, content, expected) in cases {
        let (body, report) = body_of(&har("", &[get(headers, content.clone())]));
        assert_eq!(body, Body::Bytes(expected.into()), "{content}");
        assert_eq!(report.lines().count(), 1, "{report}");
    }
}

#[test]
fn a_body_that_is_not_whole_is_compared_as_far_as_it_goes_and_the_report_says_so() {
    let (start, limit) = (|text: &str| Body::Start(text.into()), "é".repeat(1 << 20));
    let cut_gzip = BASE64_STANDARD.encode(&gzip(b"some text")[..14]);
    for (headers, content, expected, remark) in [
        (
            "",
            json!({ "text": "{\"a\": [", "size": 90 }),
            start("{\"a\": ["),
            "cut short",
        ),
        (
            "Content-Length: 90",
            json!({ "text": "abc", "size": 3 }),
            start("abc"),
            "cut short",
        ),
        ("", json!({ "text": limit }), start(&limit), "cut short"),
        (
            "",
            json!({ "text": "ab\u{fffd}" }),
            start("ab"),
            "cut short",
        ),
        (
            "",
            json!({ "text": "YWLD", "encoding": "base64", "size": 90 }),
            start("ab"),
            "cut short",
        ),
        (
            "Content-Type: image/png",
            json!({ "text": "\u{fffd}PNG" }),
            Body::Unknown,
            "damaged",
        ),
        (
            "Content-Type: image/png",
            json!({ "text": "<removed>", "encoding": "base64" }),
            Body::Unknown,
            "not the base64",
        ),
        (
            "Content-Encoding: gzip",
            json!({ "text": cut_gzip, "encoding": "base64" }),
            Body::Unknown,
            "decompressed",
        ),
        (
            "Content-Length: 90",
            json!({ "text": "", "size": 0 }),
            Body::Unknown,
            "no recorded body",
        ),
        (
            "",
            json!({ "_file": "gone.json" }),
            Body::Unknown,
            "is missing",
        ),
        (
            "",
            json!({ "_file": "../key" }),
            Body::Unknown,
            "outside the folder",
        ),
    ] {
        let (body, report) = body_of(&har("", &[get(headers, content)]).with("../key", "private"));
        assert!(body == expected, "{remark}: {report}");
        assert_has(&report, remark);
    }
}

#[test]
fn attached_bodies_are_found_beside_the_file_and_in_a_zip_file() {
    let mut entry = post("", json!({ "text": "", "_file": "sent.txt" }));
    entry["response"]["content"] = json!({ "_sha1": "got.txt" });
    let beside = har("", &[entry])
        .with("sent.txt", "ping")
        .with("resources/got.txt", "pong");
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in ["a.har", "sent.txt", "resources/got.txt"] {
        archive
            .start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        let content = std::fs::read(beside.import.file.with_file_name(name)).unwrap();
        archive.write_all(&content).unwrap();
    }
    for files in [
        beside,
        Files::new("a.har.zip", archive.finish().unwrap().into_inner()),
    ] {
        let case = files.script().0.cases.remove(0);
        assert_eq!(
            (&case.request.body[..], case.response.bytes()),
            (&b"ping"[..], &b"pong"[..])
        );
    }
}

#[test]
fn the_parameters_of_a_form_are_encoded_exactly_once() {
    for (creator, headers, value, sent) in [
        ("WebInspector", "", "12+High+St%2C", "12+High+St%2C"),
        ("Firefox", "", "1+1", "1%2B1"),
        ("Firefox", "", "a%20b", "a%2520b"),
        ("", "", "ann+tag@a.test", "ann%2Btag%40a.test"),
        ("", "", "50% off", "50%25+off"),
        ("", "Content-Length: 7", "1+1", "1%2B1"),
        ("Firefox", "Content-Length: 5", "1+1", "1+1"),
    ] {
        let params =
            json!([{ "name": "a", "value": value }, { "name": null, "value": null }, null]);
        let (requests, _) = har(creator, &[post(headers, json!({ "params": params }))]).requests();
        assert!(
            requests[0].ends_with(&format!("\n\na={sent}")),
            "{requests:?}"
        );
    }
}

#[test]
fn a_request_whose_body_is_not_known_is_dropped() {
    let upload = "--e\r\nContent-Disposition: form-data; name=\"a\"; filename=\"a.png\"\r\n\r\n\r\n--e--\r\n";
    let multipart = "Content-Type: multipart/form-data; boundary=e";
    for (headers, data, why) in [
        ("Content-Length: 27", json!(null), "not recorded"),
        (
            "Content-Length: 27",
            json!({ "text": "{\"a\": " }),
            "cut short",
        ),
        (
            "Content-Length: 4",
            json!({ "text": "\u{fffd}PNG" }),
            "damaged",
        ),
        (multipart, json!({ "text": upload }), "lacks the file"),
        (
            multipart,
            json!({ "params": [{ "name": "a", "value": "(binary)" }] }),
            "lacks the file",
        ),
        ("", json!({ "_file": "gone" }), "is missing"),
    ] {
        let (requests, report) = har("", &[post(headers, data)]).requests();
        assert!(requests.is_empty(), "{requests:?}");
        assert_has(&report, why);
    }
}

#[test]
fn a_load_leaves_out_what_came_from_a_cache_and_a_script_has_it_once() {
    let fetched = get("", json!({ "text": "ok" }));
    for marks in [
        json!({ "_fromCache": "disk" }),
        json!({ "_fetchType": "Memory Cache" }),
        json!({ "time": 0 }),
    ] {
        let mut cached = fetched.clone();
        cached
            .as_object_mut()
            .unwrap()
            .extend(marks.as_object().unwrap().clone());
        let mut other = cached.clone();
        other["request"]["url"] = "http://shop.test/logo".into();
        let files = har("Firefox", &[fetched.clone(), cached, other]);
        assert_eq!(files.script().0.cases.len(), 2);
        assert_has(
            &files.plan().1,
            "dropped 2: the browser took it from its cache",
        );
    }
}

#[test]
fn fields_of_the_wrong_type_spoil_no_other_entry() {
    let odd = json!({
        "time": "", "startedDateTime": 5,
        "request": { "method": "get", "url": "http://shop.test/", "headers": [{ "name": "A", "value": 1 }], "cookies": null,
            "queryString": [{ "name": "q", "value": "a b" }], "bodySize": 320 },
        "response": { "status": "200", "redirectURL": null, "content": { "size": null, "text": { "a": 1 } } },
    });
    let (requests, report) = har("", &[json!({ "request": null }), odd]).requests();
    assert_eq!(requests, ["GET http://shop.test/?q=a+b\nA: 1"]);
    assert_has(&report, "dropped 1: it has no request");
}

#[test]
fn joined_cookies_are_parted_but_not_within_a_date() {
    let lines = ["a=1; Expires=Wed, 21 Oct 2026 07:28:00 GMT", "b=2,3", "c=4"];
    assert_eq!(super::separate_cookies(&lines.join(", ")), lines);
    assert_eq!(super::separate_cookies(&lines.join("\n")), lines);
}

#[test]
fn text_that_the_browser_has_decoded_is_neither_decoded_again_nor_left_garbled() {
    for (creator, headers, content, expected) in [
        (
            "Playwright",
            "Content-Type: text/html; charset=latin1",
            json!({ "_file": "a", "size": 5 }),
            "café",
        ),
        (
            "Playwright",
            "Content-Type: text/javascript",
            json!({ "text": "Ã©", "size": 4 }),
            "é",
        ),
        (
            "Playwright",
            "Content-Type: text/css\nContent-Length: 4",
            json!({ "text": "Ã©", "size": 4 }),
            "Ã©",
        ),
        (
            "WebInspector",
            "Content-Type: text/css",
            json!({ "text": "â‚¬", "size": 3 }),
            "€",
        ),
        (
            "WebInspector",
            "Content-Type: text/css",
            json!({ "text": "Ã©", "size": 4 }),
            "Ã©",
        ),
    ] {
        let (body, _) = body_of(&har(creator, &[get(headers, content)]).with("a", "café"));
        assert_eq!(body, Body::Bytes(expected.into()), "{creator}, {headers}");
    }
}
