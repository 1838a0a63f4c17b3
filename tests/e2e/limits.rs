//! Input beyond the limits of the manual is refused, within little memory.

use std::fs::File;

use crate::harness::{Lab, assert_has};

const CAP: &str = "prlimit --data=200000000";
const DEEP: usize = 200_000;

fn nested(open: &str, close: &str) -> String {
    open.repeat(DEEP) + &close.repeat(DEEP)
}

#[track_caller]
fn assert_refused(lab: &Lab, line: &str, words: &str) {
    let output = lab.start_under(CAP, line).finish().exits(2).says(words);
    assert!(
        output.stderr.len() < 3000,
        "{line}: {} bytes",
        output.stderr.len()
    );
}

#[test]
fn a_file_that_is_too_large_is_refused_unread() {
    let lab = Lab::without_hub();
    for name in ["huge.toml", "huge.xml", "huge.json", "huge.har", "huge.csv"] {
        // An import tells a file's format by its start, because a log may have any size.
        lab.write(name, r#"{"log": {"entries": ["#);
        let file = File::options().write(true).open(lab.path(name));
        file.unwrap().set_len(3 << 30).unwrap();
    }
    lab.plan(
        "http://127.0.0.1:1",
        "[[load.scenario]]\ndata = { file = 'huge.csv' }\nstep = [{ request = 'GET /' }]",
    );
    for (line, limit) in [
        ("check huge.toml", "1 MiB"),
        ("check huge.xml", "512 MiB"),
        ("model check huge.json", "16 MiB"),
        ("script import huge.har -o script.xml", "512 MiB"),
        ("check plan.toml", "256 MiB"),
    ] {
        assert_refused(&lab, line, limit);
    }
}

#[test]
fn a_file_without_an_end_is_refused_at_its_limit() {
    let lab = Lab::without_hub();
    assert_refused(&lab, "run /dev/zero", "1 MiB");
    assert_refused(&lab, "model check /dev/zero", "16 MiB");
    assert_refused(
        &lab,
        "agents list --hub ws://127.0.0.1:1 --token-file /dev/zero",
        "token",
    );
}

#[test]
fn nesting_that_is_too_deep_is_refused() {
    let lab = Lab::without_hub();
    let step = |key: &str| {
        format!(
            "target = 'http://127.0.0.1:1'\n[[load.scenario]]\n[[load.scenario.step]]\nrequest = 'GET /'\n{key}"
        )
    };
    lab.door("");
    let files = [
        ("arrays.toml", step(&format!("json = {}", nested("[", "]")))),
        (
            "tables.toml",
            step(&format!("json{} = 1", ".a".repeat(DEEP))),
        ),
        (
            "path.toml",
            step(&format!(
                "expect = {{ json = {{ '$[?{}@.a{}]' = 1 }} }}",
                "(".repeat(DEEP),
                ")".repeat(DEEP)
            )),
        ),
        (
            "filters.toml",
            step(&format!(
                "expect = {{ json = {{ '${}{}' = 1 }} }}",
                "[?@".repeat(40),
                "]".repeat(40)
            )),
        ),
        (
            "pattern.toml",
            step(&format!(
                "extract = {{ a = {{ regex = '{}' }} }}",
                nested("(", ")")
            )),
        ),
        (
            "script.xml",
            format!(
                "<script version=\"1\">{}</script>",
                nested("<case>", "</case>")
            ),
        ),
        (
            "model.json",
            format!("{{\"models\": {}}}", nested("[", "]")),
        ),
        (
            "guard.json",
            lab.read("door.json")
                .replace("knocks > 0", &nested("(", ")")),
        ),
        (
            "generator.json",
            lab.read("door.json").replace(
                "edge_coverage(100)",
                &format!("{}length(1){}", "(".repeat(1000), ")".repeat(1000)),
            ),
        ),
    ];
    for (name, content) in files {
        lab.write(name, content);
        let output = lab.start_under(CAP, &format!("check {name}")).finish();
        assert!(
            matches!(output.code, Some(1 | 2)) && output.stdout.len() + output.stderr.len() < 3000,
            "{name}: {:?} {:.2000}{:.2000}",
            output.code,
            output.stdout,
            output.stderr
        );
    }
    lab.write(
        "deep.har",
        format!(r#"{{"log": {{"_more": {}, "entries": [{{"request": {{"method": "GET", "url": "http://shop.test/", "headers": []}}, "response": {{"status": 200, "headers": [], "content": {{}}}}}}]}}}}"#, nested("[", "]")), );
    // What is not needed is passed over, however deep it is.
    lab.start_under(CAP, "script import deep.har -o new.xml")
        .finish()
        .exits(0);
}

#[test]
fn a_report_or_a_listing_beyond_the_limits_passes_nothing() {
    let lab = Lab::without_hub();
    lab.write(
        "deep.xml",
        format!(
            "<testsuites>{}</testsuites>",
            nested("<testsuite>", "</testsuite>")
        ),
    );
    let script = "case $1 in deep) cp deep.xml $2;; large) truncate -s 600M $2;; many) yes ok | head -n 1000001 | sed 1i1..1000001 > $2;; esac";
    lab.write("plan.toml", format!("[tests]\nlist = ['printf', 'deep\\nlarge\\nmany\\n']\nrun = ['sh', '-c', '{script}', 'sh', '{{id}}', '{{report}}']"));
    lab.start_under("prlimit --data=500000000", "run plan.toml --out out")
        .finish()
        .exits(1);
    assert_has(&lab.test("deep")["message"], "nested");
    assert_has(&lab.test("large")["message"], "neither JUnit XML nor TAP");
    assert_has(&lab.test("many")["message"], "over a million results");
    lab.shell_suite("head -c 300M /dev/zero", "true", "");
    lab.start_under("prlimit --data=500000000", "run plan.toml")
        .finish()
        .exits(3)
        .says("64 MiB");
    lab.shell_suite("seq 1000001", "true", "");
    lab.run("run plan.toml")
        .exits(3)
        .says("over a million tests");
}
