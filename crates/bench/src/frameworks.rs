//! A public suite of each language beside its framework's own parallel mode, and a suite that waits on four agents.
//!
//! The rival of a command is the same command after `testrig test --`, with no other flag. Both are
//! pinned to the same two cores, and take turns in one folder. A first round stores durations and
//! fills the frameworks' caches. Debian's surefire can idle for up to ten seconds after a fork has
//! ended, and testrig avoids that wait, so its lead over Maven may not carry over to other builds.
//!
//! The ideal of the waiting tests is a quarter of their sum, with nothing added for starting.

use anyhow::Result;

use crate::agreement::{Suite, cpp, java, javascript, python, rust};
use crate::rounds::race;
use crate::table::{self, SECONDS, Target, row};
use crate::{Bench, lab};

/// Each command uses two cores by itself.
const SUITES: [(&str, Suite); 5] = [
    ("Django", python::IMPORT_EXPORT),
    ("jest", javascript::COMMANDER),
    ("ctest", cpp::LIBJPEG),
    ("Maven", java::CODEC),
    ("nextest", rust::RYU),
];

const AGENTS: u32 = 4;
const FILES: u32 = 24;
const TESTS_IN_A_FILE: u32 = 5;

pub fn measure(bench: &Bench) -> Result<()> {
    table::begin();
    for (framework, suite) in &SUITES {
        if bench.is_chosen(suite.name) {
            beside_its_framework(bench, framework, suite)?;
        }
    }
    if bench.is_chosen("waiting") {
        of_waiting_tests(bench)?;
    }
    Ok(())
}

fn beside_its_framework(bench: &Bench, framework: &str, suite: &Suite) -> Result<()> {
    let fetched = suite.fetch(bench)?;
    let folder = fetched.copy(bench, "timed")?;
    let cores = [bench.args.server_core, bench.args.generator_core];
    let rivals = [" testrig test --", ""].map(|prefix| {
        let mut command = bench.command(&format!("taskset -c {},{}{prefix}", cores[0], cores[1]));
        command
            .args(fetched.words())
            .current_dir(&folder)
            .env_remove("CARGO_TARGET_DIR");
        command
    });
    let [ours, theirs] = race(bench.few_rounds(), rivals)?;
    row(suite.title(), ours, SECONDS)
        .beside(framework, theirs)
        .target(Target::AtMost(1.1))
        .print();
    Ok(())
}

/// The longest files come last, so the order of the listing would end badly.
fn of_waiting_tests(bench: &Bench) -> Result<()> {
    let mut total = 0.0;
    for file in 1..=FILES {
        let seconds = f64::from(file) / 25.0;
        let test = |n| format!("    def test_{n}(self): time.sleep({seconds})\n");
        let tests: String = (0..TESTS_IN_A_FILE).map(test).collect();
        let code = format!("import time, unittest\nclass Waiting(unittest.TestCase):\n{tests}");
        bench.write(format!("waiting/test_{file:02}.py"), code)?;
        total += seconds * f64::from(TESTS_IN_A_FILE);
    }
    let _hub = lab::hub(bench)?;
    let _workers = lab::workers(bench, AGENTS, 1)?;
    let hub = lab::flag(bench)?;
    let mut command = bench.command(&format!(
        "testrig test {hub} --set agents.min={AGENTS} -- python3 -m unittest"
    ));
    command.current_dir(bench.path("waiting"));
    let [ours] = race(bench.few_rounds(), [command])?;
    let tests = FILES * TESTS_IN_A_FILE;
    let measure = format!("{tests} tests that wait, on {AGENTS} agents");
    row(measure, ours, SECONDS)
        .beside("the ideal", total / f64::from(AGENTS))
        .target(Target::AtMost(1.15))
        .print();
    Ok(())
}
