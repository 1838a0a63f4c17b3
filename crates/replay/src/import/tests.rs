//! What holds for every format, and what the tests of each share.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::entry::Written;
use super::variables::Filler;
use super::*;
use crate::{Request, Script};

/// A folder with files. The first is the one that is imported.
pub(super) struct Files {
    pub folder: tempfile::TempDir,
    pub import: Import,
}

pub(super) fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

impl Files {
    pub fn new(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let import = Import {
            file: folder.path().join("inner").join(name),
            name: "test".to_owned(),
            ..Import::default()
        };
        Self { folder, import }.with(name, content)
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.import.file.with_file_name(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// With the lines of its report.
    pub fn run(&self) -> (Result<Imported, String>, String) {
        let (mut report, runtime) = (
            Report::default(),
            tokio::runtime::Builder::new_current_thread().build(),
        );
        let done = runtime
            .unwrap()
            .block_on(self.import.run(&mut report, &mut |_, _| {}));
        let done = done.map_err(|(Error::Input(why) | Error::Target(why))| why.sentence());
        (done, report.lines().join("\n"))
    }

    pub fn script(&self) -> (Script, String) {
        match self.run() {
            (Ok(Imported::Script(recording)), report) => (recording.script, report),
            (other, report) => panic!("{:?}\n{report}", other.err()),
        }
    }

    pub fn plan(mut self) -> (String, String) {
        self.import.as_plan = true;
        match self.run() {
            (Ok(Imported::Plan(plan)), report) => (plan.text, report),
            (other, report) => panic!("{:?}\n{report}", other.err()),
        }
    }

    pub fn refusal(&self) -> String {
        self.run().0.err().unwrap()
    }

    /// Each as it would be sent, on lines, without the headers that every request gets. And the report.
    pub fn requests(&self) -> (Vec<String>, String) {
        let mut input = Input::open(&self.import.file).unwrap();
        let (mut variables, mut report) =
            (Variables::given(&self.import.values), Report::default());
        let format = Format::of(&mut input).unwrap();
        let entries = self
            .import
            .entries(format, input, &mut variables, &mut report);
        let filled = entries.unwrap().into_iter().map(|entry| {
            (entry.sets.iter()).for_each(|(name, text)| variables.define(name, text, false));
            let filled = match entry.request {
                Written::Sent(server, request) => Ok((server, request)),
                Written::Template(template) => template.fill(&mut Filler::new(
                    &variables,
                    (1, jiff::Timestamp::UNIX_EPOCH),
                )),
            };
            filled.map_or_else(
                |why| why,
                |(server, request)| shown(&server.origin, &request),
            )
        });
        let filled = Vec::from_iter(filled);
        report.kept = filled.len();
        (filled, report.lines().join("\n"))
    }
}

fn shown(origin: &str, request: &Request) -> String {
    let headers = request
        .headers
        .iter()
        .map(|(name, value)| format!("\n{name}: {value}"));
    let headers =
        headers.filter(|line| !["\nUser-Agent: testrig", "\nAccept: */*"].contains(&&**line));
    let body = (!request.body.is_empty())
        .then(|| format!("\n\n{}", String::from_utf8_lossy(&request.body)));
    format!(
        "{} {origin}{}{}",
        request.method,
        request.path,
        String::from_iter(headers.chain(body))
    )
}

#[track_caller]
pub(super) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

const SAMPLES: [(&str, &str); 5] = [
    (
        "a.har",
        r#"{"log": {"entries": [{"request": {"method": "GET", "url": "http://a.test/café", "postData": {"params": [{"name": "a"}]}},
      "response": {"status": 200, "content": {"text": "b2s=", "encoding": "base64", "size": 2}}}]}}"#,
    ),
    (
        "a.json",
        r#"{"variable": [{"key": "a", "value": "http://a.test"}],
      "item": [{"request": {"url": {"host": ["{{a}}"], "path": [":b"], "variable": [{"key": "b", "value": "café"}]}}, "response": [{"code": 200}]}]}"#,
    ),
    (
        "a.http",
        "@a = http://a.test\n\n# @name b\nPOST {{a}}/café\nAccept: a/b\n\n{\n}\n\n> {% client.global.set('c', response.body.d) %}\n###\nGET {{a}}/{{c}}\n",
    ),
    (
        "a.txt",
        "curl 'http://a.test/café' \\\n  -H $'A: \\u0021' -F \"a=b;type=c\" ;\ncurl -sXPUT a.test\n",
    ),
    (
        "a.log",
        "::1 - - [29/Dec/2026:10:00:00 +0000] \"GET /caf\\xC3\\xA9?a;b HTTP/1.1\" 200 1 \"-\" \"b\"\n\n{\"request\":{\"method\":\"GET\",\"uri\":\"/é\"},\"status\":200}\n",
    ),
];

#[test]
fn a_file_reads_the_same_however_it_was_saved_and_whatever_its_name() {
    for (name, text) in SAMPLES {
        let expected = Files::new(name, text).requests().0;
        assert!(expected[0].contains("/caf%C3%A9"), "{expected:?}");
        let wide = Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        );
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(text.as_bytes()).unwrap();
        for files in [
            Files::new(
                name,
                format!("\u{feff}\r\n\r\n{}", text.replace('\n', "\r\n")),
            ),
            Files::new(&name.to_uppercase(), wide),
            Files::new(&format!("{name}.gz"), packed.finish().unwrap()),
            Files::new("export", text),
        ] {
            assert_eq!(files.requests().0, expected, "{:?}", files.import.file);
        }
    }
}

#[test]
fn a_file_of_another_kind_is_named_for_what_it_is() {
    for (text, problem) in [
        (&b" \n"[..], "is empty"),
        (b"<script/>", "is not a HAR file, a Postman collection"),
        (br#"{"name": "a", "values": []}"#, "with --env"),
        (br#"{"id": "a", "requests": []}"#, "version 1"),
        (b"curl a.test\rcurl b.test", "carriage return"),
        (b"Invoke-WebRequest -Uri a", "copy them as cURL"),
        (
            br#"{"log": {"entries": [{"request""#,
            "is not a HAR file: EOF",
        ),
        (
            br#"{"log": {"entries": "hunter2"}}"#,
            "wrong type at line 1",
        ),
        (b"curl a.test\ncurl a.test/\xe9", "a:2: this is not UTF-8"),
        (
            b"curl a.test",
            "holds no answers; name the known-good server with --target",
        ),
    ] {
        assert_has(&Files::new("a", text).refusal(), problem);
    }
    let deep = format!("{}{}", r#"{"item": ["#.repeat(10_000), "]}".repeat(10_000));
    assert_has(&Files::new("a", deep).refusal(), "recursion limit");
}

#[test]
fn a_file_that_is_named_must_lie_within_the_folder() {
    let files = Files::new("a.http", "")
        .with("../key", "private")
        .with("sub/body", "public");
    let outside = files.folder.path().join("key");
    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside, files.import.file.with_file_name("link")).unwrap();
    let folder = Input::open(&files.import.file).unwrap().folder;
    for name in [
        "../key",
        "sub/../../key",
        "..\\key",
        "link",
        outside.to_str().unwrap(),
        "sub",
        "",
    ] {
        assert!(folder.read(name).is_err(), "{name}");
    }
    assert_eq!(folder.read(".\\sub\\body").unwrap(), b"public");
}

#[test]
fn variables_that_never_end_drop_their_request() {
    let doubling = String::from_iter(
        (0..19).map(|n| format!("@v{n} = {}\n", format!("{{{{v{}}}}}", n + 1).repeat(9))),
    );
    for definitions in ["@v0 = a{{v1}}\n@v1 = {{v0}}\n", &doubling] {
        let (requests, _) = Files::new(
            "a.http",
            format!("{definitions}GET http://a.test/{{{{v0}}}}"),
        )
        .requests();
        assert_eq!(requests, ["its variables refer to each other without end"]);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_gives_a_script_that_can_be_read_or_an_error(
        sample in 0..SAMPLES.len(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, r#"[{}"'\\^$%é@#:;=/\n ]{0,3}|\{\{a\}\}|null"#), 1..4),
        as_plan: bool,
    ) {
        let (name, mut text) = (SAMPLES[sample].0, SAMPLES[sample].1.to_owned());
        for (place, length, new) in edits {
            let at = text.floor_char_boundary(place.index(text.len()));
            text.replace_range(at..text.ceil_char_boundary(at + length), &new);
        }
        let mut files = Files::new(name, text);
        files.import.as_plan = as_plan;
        if let (Ok(Imported::Script(recording)), _) = files.run() {
            let files = files.with("a.xml", recording.script.to_string());
            let read = crate::Document::read(&files.import.file.with_file_name("a.xml"));
            prop_assert_eq!(read.unwrap().script.cases.len(), recording.script.cases.len());
        }
    }
}

/// A collection with the variable `v`, whose first request has an example and a script.
fn collection(variable: serde_json::Value, script: &str, answer: &str, next: &str) -> Files {
    let item = |url: &str, script: &str, body: &str| {
        serde_json::json!({
            "request": { "method": "GET", "url": format!("http://a.test{url}") },
            "event": [{ "listen": "test", "script": { "exec": script } }],
            "response": [{ "code": 200, "body": body }],
        })
    };
    let items = [item("/a", script, answer), item(next, "", "{}")];
    let all = serde_json::json!({ "item": items, "variable": [variable] });
    Files::new("a.json", all.to_string())
}

fn secret(value: &str) -> serde_json::Value {
    serde_json::json!({ "key": "v", "value": value, "type": "secret" })
}

#[test]
fn a_variable_that_a_script_sets_in_an_unknown_way_loses_its_old_value() {
    for value in ["String(a + 1)", "pm.response.json().absent"] {
        let old = serde_json::json!({ "key": "v", "value": "4711" });
        let script = format!("pm.environment.set('v', {value});");
        let mut files = collection(old, &script, "{}", "/orders/{{v}}");
        assert_eq!(files.script().0.cases[1].request.path, "/orders/{{ v }}");
        files.import.values = vec![Supplied("v".into(), "5".into())];
        assert_eq!(files.script().0.cases[1].request.path, "/orders/5");
    }
}

#[test]
fn no_part_of_a_secret_is_written_and_a_replay_sends_the_same_bytes() {
    use testrig_http::Escape::Component;
    for value in [
        "ZZGrün+QQ",
        "ZZWinter#QQ",
        "ZZ p@ss&w=QQ",
        "ZZc\"li&e+/=QQ",
        "ZZa%2Bb/QQ",
    ] {
        for url in [
            "/b?x={{v}}&y=1",
            "/b/{{v}}/c",
            "/b/c{{v}}d",
            "/b?password={{v}}",
        ] {
            let files = collection(secret(value), "", "{}", url);
            let (script, _) = files.script();
            let path = &script.cases[1].request.path;
            let text = format!("{path} {}", script.cases[1].kind);
            assert!(!text.contains("ZZ") && !text.contains("QQ"), "{text}");
            let again = crate::placeholders::fill(path.as_bytes(), Component, |_| Some(value));
            let again = format!("GET http://a.test{}", crate::placeholders::string(again));
            assert_eq!(again, files.requests().0[1], "{path}");
        }
        let within = format!(
            "@api_key = {value}\n@url = http://a.test/b?x={{{{api_key}}}}\nGET {{{{url}}}}"
        );
        let (plan, _) = Files::new("a.http", within).plan();
        assert!(!plan.contains("ZZ") && !plan.contains("QQ"), "{plan}");
        let form = "POST http://a.test/\nContent-Type: application/x-www-form-urlencoded\n\nx={{client_secret}}&y=1";
        let (plan, _) = Files::new("a.http", format!("@client_secret = {value}\n{form}")).plan();
        assert!(!plan.contains("ZZ") && !plan.contains("QQ"), "{plan}");
    }
}

#[test]
fn a_secret_that_only_an_answer_shows_is_a_variable_of_a_script_and_not_of_a_plan() {
    for (value, answer) in [
        (
            "ZZ9 x\"y",
            r#"{"a": 1, "note": "it is ZZ9 x\"y, they say"}"#,
        ),
        ("ZZ9 xy", r#"[1, "it is late", "it is ZZ9 xy", "price 12"]"#),
        ("ZZ9x", r#"{"note": "it is ZZ9x."}"#),
    ] {
        let files = collection(secret(value), "", answer, "/b");
        let (script, _) = files.script();
        assert!(script.cases[0].links.is_empty() && !script.to_string().contains("ZZ9"));
        assert_eq!(script.variables(), ["v"]);
        let (body, place) = (script.cases[0].response.bytes(), testrig_http::Escape::Json);
        let expected = crate::placeholders::fill(body, place, |_| Some(value));
        assert_eq!(crate::placeholders::string(expected), answer);
        assert!(!files.plan().0.contains("env.V"));
    }
    let (script, _) = collection(secret("ZZ9 xy"), "", "{}", "/b").script();
    assert_eq!(script.variables(), [""; 0]);
}

#[test]
fn only_the_plan_of_a_har_file_names_the_host_of_the_file() {
    for (name, text) in &SAMPLES[..4] {
        let mut files = Files::new(name, text.replace("\"GET\"", "\"PUT\""));
        files.import.as_plan = true;
        let Ok(Imported::Plan(plan)) = files.run().0 else {
            panic!("{name} gives no plan");
        };
        assert_eq!(plan.text.contains("\ntarget = "), *name == "a.har");
        if *name == "a.har" {
            assert_has(&plan.advice("a.toml"), "http://a.test; 1 step writes");
        }
    }
}

#[test]
fn a_request_whose_method_is_overridden_is_a_write() {
    let get = testrig_plan::Method::GET;
    let header = [("X-HTTP-Method-Override".to_owned(), "DELETE".to_owned())];
    assert!(entry::is_write(&get, "/a", &header, b""));
    assert!(entry::is_write(&get, "/a?b=1&_method=delete", &[], b""));
    assert!(!entry::is_write(
        &get,
        "/a?_method=get&pay_method=card",
        &[],
        b""
    ));
}

#[test]
fn the_variable_of_basic_authentication_is_explained() {
    let mut files = Files::new("a.sh", "curl -u ann:hunter2 a.test");
    files.import.as_plan = true;
    let Ok(Imported::Plan(plan)) = files.run().0 else {
        panic!("it gives no plan");
    };
    assert_has(
        &advice_on(&plan.secrets[0]).unwrap(),
        "base64 of user:password",
    );
}
