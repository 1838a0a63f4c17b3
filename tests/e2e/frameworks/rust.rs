//! `cargo test`, and bare libtest binaries. They need only the toolchain.

use crate::harness::{Lab, assert_has};

const MANIFEST: &str =
    "[package]\nname = 'shop'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]";

#[test]
fn cargos_binaries_are_shipped_and_doctests_are_run() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.unpack(include_str!("projects/cargo.txt"));
    let line = "test --out out -- cargo test --workspace -- --skip hangs";
    lab.run(line).exits(1).says("building the tests");
    lab.assert_outcomes(
        "passed derive::links_to_std
        passed shop::a
        failed shop::ab
        skipped shop::ignored
        passed shop::panics
        crashed shop::exits
        passed shop:test:api::surroundings
        passed shop:test:custom
        passed shop/src/lib.rs - double (line 1)
        failed shop/src/lib.rs - double (line 5)
        passed shop/src/lib.rs - double (line 9)",
    );
    assert_has(&lab.test("shop::ab")["message"], "doubling");
    assert_eq!(lab.test("shop::ignored")["message"], "slow");

    lab.run("test --set timeouts.test=1s --out out -- cargo test -p shop --lib hangs")
        .exits(1);
    lab.assert_outcomes("timed_out shop::hangs");
    lab.run("test -- cargo test -p shop --lib nothing")
        .exits(3)
        .says("found no tests");
    lab.write("shop/tests/api.rs", "fn broken(");
    lab.run(line).exits(1).says("unclosed delimiter");
    lab.assert_outcomes("failed cargo build");
}

#[test]
fn one_agent_builds_for_a_platform_that_is_not_the_submitters() {
    let lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--attr arch=other"));
    lab.write("Cargo.toml", MANIFEST);
    lab.write(
        "src/lib.rs",
        (0..20)
            .map(|n| format!("#[test] fn t{n}() {{}}\n"))
            .collect::<String>(),
    );
    lab.run("test --schedule fixed --out out -- cargo test")
        .exits(0);
    assert_eq!(lab.tally("agent"), "10 a, 10 b");
    let built = [
        "target",
        "workers/a/cache/cargo-target",
        "workers/b/cache/cargo-target",
    ]
    .map(|path| lab.path(path).exists());
    assert_eq!(built, [false, true, false]);
}

#[test]
fn a_bare_binary_is_recognised_and_shipped_although_git_ignores_it() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.write(".gitignore", "checks");
    lab.write(
        "checks.rs",
        "#[test] fn a() {} #[test] fn ab() { panic!() } #[test] fn other() {}",
    );
    lab.shell("rustc --test checks.rs").finish().exits(0);
    lab.run("test --diagnose --out out -- ./checks a")
        .exits(1)
        .says("reproduce: ./checks --exact ab");
    lab.assert_outcomes("passed a\nfailed ab");
}

#[test]
#[ignore = "needs llvm-cov"]
fn merged_coverage_equals_a_single_machines() {
    let lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, ""));
    lab.write(".gitignore", "target\nout\nalone");
    lab.write("Cargo.toml", MANIFEST);
    let arms: String = (0..20).map(|n| format!("        {n} => {n},\n")).collect();
    let tests: String = (0..20)
        .map(|n| format!("#[test] fn t{n}() {{ price({n}); }}\n"))
        .collect();
    lab.write("src/lib.rs", format!("pub fn price(n: u32) -> u32 {{\n    match n {{\n{arms}        _ => 0,\n    }}\n}}\n{tests}"));
    lab.run("test --coverage --schedule fixed --out out -- cargo test")
        .exits(0);
    assert_eq!(lab.tally("agent"), "10 a, 10 b");
    lab.run("test --coverage --workers 1 --out alone -- cargo test")
        .exits(0);
    let merged = lab.covered("out/lcov.info");
    assert_eq!(merged, lab.covered("alone/lcov.info"));
    assert!(
        ["1,20", "3,1", "22,1", "23,0"]
            .iter()
            .all(|line| merged.contains(&format!("src/lib.rs:{line}"))),
        "{merged:?}"
    );
}
