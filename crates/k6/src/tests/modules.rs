use crate::Settings;
use crate::testing::{Files, Run, block, run, run_with};

fn run_files(files: Files) -> Run {
    block(run_with(files, Settings::default()))
}

#[test]
fn a_fault_in_an_imported_file_is_refused_with_its_line() {
    for (line, message) in [
        (
            "import { browser } from 'k6/browser';",
            "the module `k6/browser` is not supported: testrig drives no browser",
        ),
        (
            "import sql from 'k6/x/sql';",
            "of k6's extensions, testrig has only k6/x/sse",
        ),
        (
            "export * from 'k6/experimental/redis';",
            "is not supported: testrig has k6, k6/",
        ),
        ("require('k6/secrets');", "pass a secret with -e"),
        ("import './missing.js';", "there is no file /missing.js"),
        (
            "import { absent } from './main.js';",
            "`./main.js` has no export `absent`",
        ),
        ("export const a = ;", "SyntaxError: "),
        (
            "export const a = open('missing.txt');",
            "there is no file /missing.txt",
        ),
        (
            "require('./broken.json');",
            "/broken.json is not valid JSON",
        ),
        ("require('./waits.js');", "awaits at its top level"),
        (
            "require('./circle.js');",
            "/circle.js imports /part.js, which is requiring it",
        ),
    ] {
        let files = Files::new("import './part.js';\nexport default () => {};")
            .with("/part.js", &format!("// import 'k6/browser';\n{line}\n"))
            .with("/broken.json", "{")
            .with("/waits.js", "await 1;\nexport {};")
            .with("/circle.js", "import './main.js';");
        let exception = run_files(files).exceptions.remove(0);
        assert!(exception.message.contains(message), "{line}: {exception}");
        assert!(
            exception.cause.ends_with(" at part.js:2"),
            "{line}: {exception}"
        );
    }
}

#[test]
fn json_can_be_imported_and_required() {
    let script = r#"import shop, { name } from "./shop.json"; import typed from "./shop.json" with { type: "json" };
        const required = require("./shop.json");
        export default () => console.log(shop, name, typed === shop, required === shop);"#;
    let ran = run_files(Files::new(script).with("/shop.json", r#"{"name":"A","default":1}"#));
    assert_eq!(ran.lines, [r#"{"name":"A","default":1} A true true"#]);
}

#[test]
fn a_script_can_be_commonjs() {
    let ran = run(
        "#!/usr/bin/env k6\nconst { check } = require('k6');\nmodule.exports = { options: { iterations: 2 }, default() { console.log(check(1, {})); } }; // end",
    );
    assert_eq!(ran.lines, ["true", "true"]);
}

#[test]
fn modules_run_in_the_order_of_their_imports() {
    let files = Files::new("import './a.js'; import { b } from './b.js'; export * from './c.js';")
        .with("/a.js", "console.log('a'); export {};")
        .with("/b.js", "console.log('b');")
        .with("/c.js", "console.log('c'); export { default } from './d.js'; export const setup = () => console.log('setup');")
        .with("/d.js", "console.log('d'); module.exports = 1;");
    assert_eq!(run_files(files).lines, ["a", "b", "d", "c", "setup"]);
}

#[test]
fn a_required_module_that_throws_can_be_caught() {
    let script = "for (const file of ['./es.js', './plain.js']) try { require(file); } catch (error) { console.log(error); }\nexport default () => {};";
    let ran = run_files(
        Files::new(script)
            .with("/es.js", "throw 1; export {};")
            .with("/plain.js", "throw 2;"),
    );
    assert_eq!(
        (ran.lines, ran.exceptions),
        (vec!["1".to_owned(), "2".to_owned()], vec![])
    );
}

#[test]
fn a_helper_opens_files_from_the_module_that_calls_it() {
    let files = Files::new("import { read } from './lib/read.js'; console.log(read('./note.txt')); export default () => {};")
        .with("/lib/read.js", "export const read = (path) => open(path);")
        .with("/note.txt", "beside the script");
    assert_eq!(run_files(files).lines, ["beside the script"]);
}

#[test]
fn init_code_that_can_never_finish_is_an_error() {
    let ran = run("await new Promise(() => {});\nexport default () => {};");
    assert!(ran.exceptions[0].message.contains("never settled"));
}

#[test]
fn standard_classes_are_there_however_a_script_comes_to_them() {
    for expression in [
        "new Date(4).getTime()",
        "new Set([1, 2, 3, 4]).size",
        "typeof WeakMap == 'function' && 4",
        r#"eval("new Ma" + "p([[0, 4]])").get(0)"#,
        "new Uint8ClampedArray(4).length",
        r#"globalThis["Int" + 32 + "Array"].BYTES_PER_ELEMENT"#,
        r#"open("./four.txt", "b").byteLength"#,
    ] {
        let files = Files::new(&format!(
            "console.log({expression}); export default () => {{}};"
        ));
        assert_eq!(
            run_files(files.with("/four.txt", "four")).lines,
            ["4"],
            "{expression}"
        );
    }
}
