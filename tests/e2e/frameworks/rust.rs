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

#[test]
fn a_binary_shares_its_memory_and_one_thread_means_one_test_in_the_rig() {
    let lab = Lab::without_hub();
    let hold = "fn hold() { std::fs::File::create_new(\"lock\").unwrap(); std::thread::sleep(std::time::Duration::from_millis(200)); std::fs::remove_file(\"lock\").unwrap() }\n";
    let tests = |turn: &str| {
        format!(
            "{hold}static DB: std::sync::Mutex<()> = std::sync::Mutex::new(());\n#[test] fn a() {{ {turn} hold() }}\n#[test] fn b() {{ {turn} hold() }}"
        )
    };
    lab.try_suite(
        &[
            ("Cargo.toml", MANIFEST),
            ("src/lib.rs", &tests("let _turn = DB.lock();")),
        ],
        "--workers 2 -- cargo test",
        0,
    );
    lab.try_suite(
        &[("tests/api.rs", &tests(""))],
        "--workers 2 --slots 2 -- cargo test -- --test-threads=1",
        0,
    )
    .says("4 passed");
}

#[test]
fn among_threads_a_crash_or_a_hang_is_blamed_on_its_own_test() {
    let lab = Lab::without_hub();
    let source = "#[test] fn a_fails() { panic!(\"wrong total\") }
        #[test] fn b_hangs() { loop { std::thread::park() } }
        #[test] fn c_aborts() { std::process::abort() }
        #[test] fn d_prints() { std::process::Command::new(\"printf\").arg(\"test d_prints ... FAILED\").status().unwrap(); }
        #[test] fn e_passes() {}";
    lab.try_suite(
        &[("Cargo.toml", MANIFEST), ("src/lib.rs", source)],
        "--set timeouts.test=2s -- cargo test -- --test-threads 2",
        1,
    );
    lab.assert_outcomes("failed shop::a_fails\ntimed_out shop::b_hangs\ncrashed shop::c_aborts\npassed shop::d_prints\npassed shop::e_passes");
    assert_has(&lab.test("shop::a_fails")["message"], "wrong total");
}

#[test]
fn the_runner_and_the_variables_of_cargos_configuration_count_on_an_agent() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.write(".cargo/config.toml", "[env]\nLEAK = 'leak'");
    lab.write(
        "shop/.cargo/config.toml",
        "[target.'cfg(unix)']\nrunner = ['sh', 'check.sh']",
    );
    lab.write("shop/check.sh", "\"$@\" && [ ! -e leak ]");
    lab.write("shop/.gitignore", "target");
    lab.write("shop/Cargo.toml", MANIFEST);
    lab.write("shop/src/lib.rs", "#[test] fn a() { std::fs::write(std::env::var(\"LEAK\").unwrap(), \"\").unwrap() }\n#[test] fn b() {}");
    lab.write("shop/plan.toml", "[tests]\ncommand = 'cargo test'");
    lab.run("run shop/plan.toml --out out").exits(1);
    lab.assert_outcomes("passed shop::a\npassed shop::b\nfailed shop");
}
