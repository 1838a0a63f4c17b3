//! The frameworks with plugins, whose link to testrig differs on Windows.

use crate::harness::{Lab, assert_has};

const PYTHON_TESTS: &str = r#"
import os, subprocess, sys, time, unittest
from shop import price

class Cart(unittest.TestCase):
    def test_a_crashes(self):
        print("last words", flush=True)
        os._exit(0)

    def test_b_hangs(self): time.sleep(600)

    def test_fails(self):
        print("total \u2260 1")
        self.assertEqual(price(0), 1)

    @unittest.skip("no database")
    def test_skips(self): pass

    def test_sees_no_link(self):
        self.assertNotIn("TESTRIG_ANSWERS", os.environ)
        subprocess.run([sys.executable, "-c", "import sys; assert not sys.stdin.read()"], check=True)
"#;

/// Runs a command whose ids begin with `class`.
fn assert_python_outcomes(flags_and_command: &str, class: &str) -> Lab {
    let lab = Lab::without_hub();
    lab.write("shop/__init__.py", "def price(n):\n    return n\n");
    lab.write("tests/__init__.py", "");
    lab.write("tests/test_cart.py", PYTHON_TESTS);
    lab.run(&format!(
        "test --out out --set timeouts.test=10s {flags_and_command}"
    ))
    .exits(1);
    lab.assert_outcomes(&format!(
        "crashed {class}test_a_crashes
        timed_out {class}test_b_hangs
        failed {class}test_fails
        skipped {class}test_skips
        passed {class}test_sees_no_link"
    ));
    let output = |name: &str| lab.test(&format!("{class}{name}"))["output"].to_string();
    assert_has(output("test_a_crashes"), r"last words\n");
    assert_has(output("test_fails"), r"total ≠ 1\n");
    lab
}

#[test]
#[ignore = "needs Python with pytest and coverage"]
fn pytest_gives_the_ids_and_the_coverage_of_every_platform() {
    let command = "--slots 2 --coverage -- python.exe -m pytest tests";
    let lab = assert_python_outcomes(command, "tests/test_cart.py::Cart::");
    assert_has(lab.read("out/lcov.info"), "SF:shop/__init__.py\n");
    lab.run(r"test --out out --only '.\tests\test_cart.py::Cart::test_sees_no_link' -- python.exe -m pytest tests")
        .exits(0);
    assert_eq!(lab.tally("outcome"), "1 passed");
}

#[test]
#[ignore = "needs Python"]
fn unittest_gives_every_kind_of_outcome() {
    assert_python_outcomes("--slots 1 -- python -m unittest", "tests.test_cart.Cart.");
}

#[test]
#[ignore = "needs Node"]
fn a_batch_file_that_replaces_the_options_of_node_still_starts_the_plugin() {
    let lab = Lab::without_hub();
    let steps = "@set NODE_OPTIONS=--no-warnings\r\n@node --test\r\n@echo done> after\r\n";
    lab.write("steps.cmd", steps);
    lab.write(
        "test/cart.js",
        "const { test } = require('node:test');
        test('has the options', () => require('node:assert').equal(process.env.NODE_OPTIONS, '--no-warnings'));
        test('fails', () => { throw new Error('wrong total'); });
        test.skip('skips');",
    );
    lab.write(
        "test/exits.js",
        "require('node:test')('leaves', () => process.exit(0));",
    );
    lab.run("test --out out --slots 1 --adapter node -- steps")
        .exits(1);
    lab.assert_outcomes(
        "passed test/cart.js::has the options
        failed test/cart.js::fails
        skipped test/cart.js::skips
        crashed test/exits.js",
    );
    assert_has(lab.read("after"), "done");
}
