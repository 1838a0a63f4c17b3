//! ctest, in place and on a lab.

use crate::harness::{Lab, assert_has};

const GOOD: &str = "passed open
    passed reads
    passed writes
    passed close
    passed second
    passed first
    passed lock1
    passed lock2
    passed serial
    passed has surroundings
    passed expected
    passed matches
    skipped skips
    skipped off";
const BAD: &str = "failed fails
    failed forbidden
    crashed crashes
    timed_out slow
    failed unready
    failed cached
    failed missing";
const FIXTURE: &str = "passed open\npassed reads\npassed close";

fn configured(lab: Lab) -> Lab {
    lab.unpack(include_str!("projects/ctest.txt"));
    lab.shell("cmake -B build").finish().exits(0);
    lab
}

#[test]
#[ignore = "needs cmake"]
fn every_property_holds() {
    let lab = configured(Lab::without_hub());
    let line = "--workers 2 -- ctest --test-dir build -j4 -LE odd --output-junit report.xml";
    lab.try_suite(&[], line, 1);
    lab.assert_outcomes(&format!("{GOOD}\n{BAD}"));
    assert_eq!(lab.test("fails")["message"], "wrong total");
    assert_has(&lab.test("cached")["message"], "dependencies: unready");
    assert_has(&lab.test("missing")["message"], "no-such-program");
    assert_has(lab.read("build/report.xml"), r#"tests="21" failures="5""#);
}

#[test]
#[ignore = "needs cmake"]
fn flags_and_presets_count() {
    let lab = configured(Lab::without_hub());
    let run = |own: &str, flags: &str, code, outcomes: &str| {
        let line = format!("{own} -- ctest --test-dir build {flags}");
        lab.try_suite(&[], &line, code);
        lab.assert_outcomes(outcomes);
    };
    run("", "-R reads", 0, FIXTURE);
    run("--only second", "-E lock", 0, "passed second");
    run("--only open", "-R reads", 0, "passed open");
    run("", "-C Release -R release", 0, "passed release");
    run("", "-R once --repeat until-pass:2", 0, "flaky once");
    run("--retries 1", "-R once", 0, "flaky once");
    run("", "-R first --repeat until-fail:2", 0, "passed first");
    run("", "-R hangs --timeout 0.2", 1, "timed_out hangs");
    run("--set timeouts.test=1s", "-R hangs", 1, "timed_out hangs");
    let stopped = "failed fails\nnot_executed forbidden";
    run("", "-R ^f[ao] --stop-on-failure", 1, stopped);
    run("", "-R nothing", 3, "");
    run("", "-R nothing --no-tests=ignore", 0, "");
    run("", "-R off --no-tests=error", 1, "skipped off");

    lab.write("build/DartConfiguration.tcl", "TimeOut: 1\n");
    run("", "-R hangs", 1, "timed_out hangs");

    lab.try_suite(&[], "-- ctest --preset qa", 0);
    lab.assert_outcomes(&format!("{FIXTURE}\npassed preset"));
    assert_has(lab.read("build/qa.xml"), r#"tests="4""#);
    lab.run("test -- ctest -T Test").exits(2).says("dashboard");
}

#[test]
#[ignore = "needs cmake"]
fn a_lab_needs_a_setup_and_then_shares_the_tests() {
    let lab = configured(Lab::with_hub(""));
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 2"));
    let setup = r#"setup = "cmake -B build && cmake --build build""#;
    lab.run("test -- ctest --test-dir build")
        .exits(3)
        .says(setup);

    let run = |flags: &str, code| {
        let command = format!("command = 'ctest --test-dir build {flags}'");
        let plan = format!("[agents]\nmin = 2\n[deploy]\n{setup}\n[tests]\n{command}");
        lab.write("plan.toml", plan);
        lab.run("run plan.toml --out out").exits(code)
    };
    run("-j2 -LE odd --output-junit report.xml", 1);
    lab.assert_outcomes(&format!("{GOOD}\n{BAD}"));
    assert_has(lab.read("build/report.xml"), r#"tests="21" failures="5""#);
    assert_has(lab.tally("agent"), ", ");
    run("-L good", 0).says("add -j N");
    lab.assert_outcomes(GOOD);
    assert!(!lab.tally("agent").contains(','));
}

#[test]
#[ignore = "needs cmake and googletest"]
fn tests_that_are_discovered_in_a_googletest_binary_are_run() {
    let lab = Lab::without_hub();
    lab.unpack(
        "
--- CMakeLists.txt
cmake_minimum_required(VERSION 3.21)
set(CMAKE_CXX_COMPILER_WORKS TRUE)
project(shop CXX)
enable_testing()
include(GoogleTest)
add_executable(tests tests.cc)
target_link_libraries(tests gtest_main gtest pthread)
gtest_discover_tests(tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
--- tests.cc
#include <gtest/gtest.h>
TEST(Cart, Adds) {}
TEST(Cart, Totals) { FAIL(); }
TEST(Cart, Skips) { GTEST_SKIP(); }
TEST(Cart, DISABLED_Off) {}",
    );
    lab.shell("cmake -B build && cmake --build build")
        .finish()
        .exits(0);
    lab.try_suite(&[], "-- ctest --test-dir build -j2", 1);
    lab.assert_outcomes(
        "passed Cart.Adds\nfailed Cart.Totals\nskipped Cart.Skips\nskipped Cart.Off",
    );
}

#[test]
#[ignore = "needs cmake"]
fn a_filter_hides_no_failed_fixture_and_an_excluded_one_does_not_run() {
    let lab = Lab::without_hub();
    let project = "cmake_minimum_required(VERSION 3.21)
        project(shop NONE)
        enable_testing()
        add_test(NAME uses COMMAND true)
        add_test(NAME wipe COMMAND false)
        set_tests_properties(uses PROPERTIES FIXTURES_REQUIRED db)
        set_tests_properties(wipe PROPERTIES FIXTURES_CLEANUP db)";
    lab.write("CMakeLists.txt", project);
    lab.shell("cmake -B build").finish().exits(0);
    lab.try_suite(&[], "--filter uses -- ctest --test-dir build", 1);
    lab.assert_outcomes("passed uses\nfailed wipe");
    lab.try_suite(&[], "--exclude wipe -- ctest --test-dir build", 3)
        .says("wipe is excluded, but would run for the sake of uses");
}
