use crate::Settings;
use crate::testing::{Files, block, run, run_with};

#[test]
fn whatever_is_thrown_has_its_line() {
    for (statement, cause, message) in [
        (
            "null.id;",
            "TypeError",
            "TypeError: cannot read property 'id' of null",
        ),
        ("throw 'text';", "exception", "text"),
        ("throw { code: 7 };", "exception", r#"{"code":7}"#),
        ("fail('why');", "Error", "Error: why"),
        ("JSON.parse('[1,]');", "SyntaxError", "SyntaxError: "),
        ("Promise.reject('no');", "exception", "no"),
        (
            "Promise.reject(new RangeError('far'));",
            "RangeError",
            "RangeError: far",
        ),
        ("await 1; throw 'late';", "exception", "late"),
        (
            "setTimeout(() => { throw 'later'; }, 1);",
            "exception",
            "later",
        ),
        ("import('k6');", "Error", "Error: import() is not supported"),
    ] {
        let ran = run(&format!(
            "import {{ fail }} from 'k6';\nexport default async () => {{ try {{ throw 1; }} catch {{}}\n{statement}\n}};"
        ));
        let [exception] = &ran.exceptions[..] else {
            panic!("{statement}: {:?}", ran.exceptions);
        };
        assert!(exception.message.starts_with(message), "{exception:?}");
        if !statement.starts_with("import") {
            assert_eq!(
                exception.cause,
                format!("{cause} at main.js:3"),
                "{statement}"
            );
            assert_eq!(exception.location.as_ref().unwrap().text, statement);
        }
    }
}

#[test]
fn the_users_line_is_preferred_to_a_librarys() {
    let library =
        "exports.deep = function deep(n) { if (!n) throw new Error('low'); deep(n - 1); };";
    let files = Files::new(
        "import { deep } from 'https://lib.test/a.js';\nexport default () => { deep(15); };",
    );
    let ran = block(run_with(
        files.with("https://lib.test/a.js", library),
        Settings::default(),
    ));
    assert_eq!(ran.exceptions[0].cause, "Error at main.js:2");
    let innermost = ran.exceptions[0].stack.lines().next().unwrap();
    let column: usize = innermost
        .strip_prefix("at deep (https://lib.test/a.js:1:")
        .unwrap()
        .trim_end_matches(')')
        .parse()
        .unwrap();
    assert!(
        library[column - 1..].contains("Error('low')"),
        "{innermost}"
    );
}

#[test]
fn nothing_of_a_failed_iteration_runs_in_the_next() {
    let ran = run(r#"
        export const options = { iterations: 2 };
        export default () => {
            const own = __ITER;
            setTimeout(() => console.log("timer", own), 1);
            Promise.resolve().then(() => console.log("job", own));
            if (own === 0) throw new Error("first");
        };
    "#);
    assert_eq!(ran.lines, ["job 0", "job 1", "timer 1"]);
    assert_eq!(
        (
            ran.exceptions.len(),
            ran.series.all().count("script.iterations")
        ),
        (1, 2)
    );
}

#[test]
fn secrets_are_masked_in_exceptions_lines_and_checks() {
    let mut settings = Settings::default();
    settings.mask.add("hunter2-Xq81");
    let script = r#"import { check } from "k6";
        export default () => { const key = "hunter2-Xq81"; console.log({ key }); check(1, { [key]: true }); throw new Error(key); };"#;
    let ran = block(run_with(Files::new(script), settings));
    let all = format!("{:?} {:?} {:?}", ran.lines, ran.exceptions, ran.series);
    assert!(
        !all.contains("hunter2") && ran.exceptions[0].message.contains("***"),
        "{all}"
    );
}

#[test]
fn an_error_that_cannot_be_read_is_still_reported() {
    let ran = run("export default () => {\nthrow new Proxy({}, { get() { throw 1; } });\n};");
    assert_eq!(ran.exceptions[0].cause, "exception at main.js:2");
}

#[test]
fn no_script_catches_an_abort() {
    let ran = run(r#"
        import exec from "k6/execution";
        export default () => {
            const abort = () => { try { exec.test.abort("enough"); } finally { console.log("finally"); } };
            try { new Promise(abort); console.log("swallowed"); abort(); } catch { console.log("caught"); }
        };
    "#);
    assert!(ran.exceptions[0].is_abort);
    assert!(
        ran.measurements
            .abort
            .unwrap()
            .starts_with("test aborted: enough (main.js:4:")
    );
    assert_eq!(
        (ran.lines.len(), ran.series.all().count("script.iterations")),
        (0, 0)
    );
}

#[test]
fn a_test_that_is_marked_as_failed_goes_on() {
    let ran = run(
        "import exec from 'k6/execution';\nexport default () => { exec.test.fail('slow'); console.log('on'); };",
    );
    assert_eq!(ran.lines, ["test marked as failed: slow", "on"]);
    assert_eq!(
        ran.measurements.samples[0].cause,
        "exec.test.fail at main.js:2"
    );
}
