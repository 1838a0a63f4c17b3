//! pytest.

use crate::harness::{Lab, assert_has};

#[test]
#[ignore = "needs pytest"]
fn every_kind_of_outcome_is_right_and_a_crash_blames_only_its_test() {
    let lab = Lab::without_hub();
    lab.unpack(include_str!("projects/outcomes.txt"));
    lab.run("test --slots 1 --set timeouts.test=3s --out out -- pytest tests")
        .exits(1);
    lab.assert_outcomes(
        "failed tests/test_broken.py
        skipped tests/test_optional.py
        passed tests/test_kinds.py::test_values[1]
        failed tests/test_kinds.py::test_values[2]
        passed tests/test_kinds.py::test_values[a b::c]
        skipped tests/test_kinds.py::test_skipped
        skipped tests/test_kinds.py::test_expected_failure
        passed tests/test_kinds.py::test_unexpected_pass
        failed tests/test_kinds.py::test_strict
        failed tests/test_kinds.py::test_subtests
        passed tests/test_kinds.py::test_skipped_subtest
        failed tests/test_kinds.py::Old::test_subtests
        failed tests/test_kinds.py::test_setup
        failed tests/test_kinds.py::test_teardown
        crashed tests/test_kinds.py::test_exit
        crashed tests/test_kinds.py::test_signal
        timed_out tests/test_kinds.py::test_hang
        passed tests/test_kinds.py::test_nested_pytest
        failed tests/test_kinds.py::test_session_teardown",
    );
    assert_has(
        &lab.test("tests/test_kinds.py::test_exit")["output"],
        "last words",
    );
    assert_has(
        &lab.test("tests/test_kinds.py::test_hang")["output"],
        "in test_hang",
    );
    assert_has(
        &lab.test("tests/test_kinds.py::test_values[2]")["output"],
        "checking 2",
    );
    lab.run("test -- pytest tests/test_kinds.py -k nothing")
        .exits(3)
        .says("found no tests");
    lab.run("test -- pytest missing").exits(3).says("not found");
}

#[test]
#[ignore = "needs pytest"]
fn a_suite_for_xdist_works_with_it_and_without_and_pays_for_fixtures_once() {
    for flags in ["", "-p no:xdist"] {
        let lab = Lab::without_hub();
        lab.unpack(include_str!("projects/xdist.txt"));
        lab.run(&format!(
            "test --workers 2 --slots 2 -- python3 -m pytest {flags}"
        ))
        .exits(0)
        .says("74 passed");
        let distinct = |name| {
            lab.await_lines(name, 1)
                .into_iter()
                .collect::<std::collections::BTreeSet<_>>()
                .len()
        };
        assert!(lab.read("processes").lines().count() <= 1 + 4);
        assert_eq!(
            (distinct("grouped"), lab.read("grouped").lines().count()),
            (1, 10)
        );
        // The slot that runs the other file may come back to this one.
        assert!(lab.read("fixtures").lines().count() <= distinct("fixtures") + 1);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_hook_that_fails_the_session_fails_the_run() {
    let lab = Lab::without_hub();
    lab.write("test_one.py", "def test_one(): pass");
    lab.write(
        "conftest.py",
        "def pytest_sessionfinish(session): session.exitstatus = 1",
    );
    lab.run("test -- pytest")
        .exits(1)
        .says("pytest exited with code 1 at the end of its session");
}

#[test]
#[ignore = "needs pytest"]
fn ids_that_differ_between_processes_cost_only_their_own_tests() {
    let lab = Lab::without_hub();
    lab.write(
        "test_ids.py",
        "import os, pytest\n\
         def test_restart(): os._exit(1)\n\
         @pytest.mark.parametrize('n', [os.getpid()])\n\
         def test_stale(n): pass\n\
         @pytest.mark.parametrize('n', range(3000), ids=lambda n: str(n) * 200)\n\
         def test_long(n): pass\n\
         @pytest.mark.parametrize('pair', [str({'a', 'b', 'c', 'd', 'e'})])\n\
         def test_set(pair): pass\n",
    );
    lab.run("test --slots 1 --out out -- pytest")
        .exits(1)
        .says("its id differs between processes");
    assert_eq!(
        lab.tally("outcome"),
        "1 crashed, 1 not_executed, 3001 passed"
    );
}

#[test]
#[ignore = "needs pytest"]
fn a_polluter_is_found_and_the_command_reproduces_the_failure() {
    let lab = Lab::without_hub();
    let test = |name: &str, body: &str| format!("def test_{name}(): {body}\n");
    let tests = [
        test("a", "pass"),
        test("polluter", "STATE.append(1)"),
        test("b", "pass"),
        test("victim", "assert not STATE"),
    ];
    lab.write(
        "tests/test_order.py",
        "STATE = []\n".to_owned() + &tests.concat(),
    );
    lab.run("test --slots 1 --diagnose --out out -- pytest -q tests")
        .exits(1);
    let victim = lab.test("tests/test_order.py::test_victim");
    assert_eq!(victim["diagnosis"], "order_dependent");
    assert_eq!(victim["polluters"][0], "tests/test_order.py::test_polluter");
    lab.shell(victim["reproduce"].as_str().unwrap())
        .finish()
        .exits(1)
        .says("1 failed, 1 passed");

    lab.run("test --slots 1 --retries 1 -- pytest -q tests")
        .exits(0)
        .says("1 flaky");
}

#[test]
#[ignore = "needs pytest"]
fn merged_coverage_equals_that_of_coverage_py_alone() {
    let lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 2"));
    let branches: String = (0..21)
        .map(|n| format!("    if n == {n}:\n        return {n}\n"))
        .collect();
    lab.write("shop.py", format!("def price(n):\n{branches}"));
    lab.write("test_shop.py", "import pytest, shop\n@pytest.mark.parametrize('n', range(20))\ndef test_price(n): assert shop.price(n) == n\n");
    lab.run("test --coverage --schedule fixed --out out -- pytest --cov-fail-under=100 --cov")
        .exits(1)
        .says("Required test coverage of 100% not reached")
        .says("coverage: 9");
    assert_eq!(lab.tally("agent"), "10 a, 10 b");
    lab.shell("coverage run -m pytest test_shop.py && coverage lcov -o alone.info")
        .finish()
        .exits(0);
    assert_eq!(lab.covered("out/lcov.info"), lab.covered("alone.info"));
    assert!(lab.covered("out/lcov.info").contains("shop.py:43,0"));
    lab.run("test --coverage --schedule fixed --out out -- pytest")
        .exits(0);
    assert_eq!(lab.covered("out/lcov.info"), lab.covered("alone.info"));
    lab.run("test --schedule fixed -- coverage run -m pytest")
        .exits(0);
    lab.shell("coverage lcov -o returned.info")
        .finish()
        .exits(0);
    assert_eq!(lab.covered("returned.info"), lab.covered("alone.info"));
}
