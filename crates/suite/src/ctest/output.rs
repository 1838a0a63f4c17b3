//! Reading what `ctest -V` prints. Each line of a test's own output begins with the test's number.
//!
//! Its JUnit file cannot stand in for this: that calls a test skipped whose executable is missing.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::time::Duration;

use testrig_os::guard::{Excerpt, Finished, telling_line};
use testrig_protocol::suite::{Case, Outcome};
use testrig_protocol::units::without_colour;

use crate::binaries::{Ending, ProcessReport, Progress, Reader};
use crate::framework::Key;
use crate::googletest::message_in;

/// What ctest says between a test's start and `Not Run`.
const OBSTACLES: [&str; 4] = [
    "Failed test dependencies:",
    "Unable to find ",
    "Failed to change working directory",
    "Test not available without configuration",
];

pub(super) struct Output {
    /// The key and the name of each test, by ctest's number.
    tests: HashMap<u32, (Key, String)>,
    /// A test may run again, so no result is final before the end.
    repeats: bool,
    report: ProcessReport,
    /// The output of each running test, by its number.
    outputs: HashMap<u32, Excerpt>,
    obstacle: String,
    results: BTreeMap<u32, (Duration, Case)>,
    has_summary: bool,
}

/// The number and the rest of a line such as `    Start  7: name`.
fn start_in(line: &str) -> Option<(u32, &str)> {
    let (number, name) = line.trim_start().strip_prefix("Start ")?.split_once(": ")?;
    Some((number.trim().parse().ok()?, name))
}

/// The number and the rest of a line such as ` 2/18 Test  #7: name ....***Failed    0.01 sec`.
fn end_in(line: &str) -> Option<(u32, &str)> {
    let line =
        line.trim_start_matches(|letter: char| letter.is_ascii_digit() || " /".contains(letter));
    let rest = line.strip_prefix("Test ")?.trim_start().strip_prefix('#')?;
    let (number, rest) = rest.split_once(": ")?;
    Some((number.parse().ok()?, rest))
}

/// googletest and Catch2 end on a count, which would make all failures look alike.
fn why_it_failed(output: &str) -> String {
    let messages = ["Failure", "FAILED:"].map(|kind| message_in(output, kind));
    let message = messages.into_iter().find(|message| !message.is_empty());
    message.unwrap_or_else(|| telling_line(output).to_owned())
}

/// `status` is what follows a test's name and its dots.
fn case_of(status: &str, output: String, obstacle: &str) -> Case {
    let status = status.trim_start_matches([' ', '.', '*']);
    let timed = status
        .strip_suffix(" sec")
        .and_then(|rest| rest.rsplit_once(' '));
    let status = timed.map_or(status, |(status, _)| status).trim();
    let (outcome, message) = match status {
        "Passed" => (Outcome::Passed, String::new()),
        "Skipped" => (Outcome::Skipped, String::new()),
        "Not Run (Disabled)" => (Outcome::Skipped, "disabled".to_owned()),
        "Not Run" => (Outcome::Failed, format!("ctest did not run it. {obstacle}")),
        "Failed" if output.trim().is_empty() => {
            (Outcome::Failed, "it failed, and printed nothing".to_owned())
        }
        "Failed" => (Outcome::Failed, why_it_failed(&output)),
        _ if status.starts_with("Passed ") => (Outcome::Passed, String::new()),
        _ if status.starts_with("Timeout") => (
            Outcome::TimedOut,
            "ctest ended it at its time limit".to_owned(),
        ),
        _ if status.contains("Exception") && !status.starts_with("Failed") => {
            (Outcome::Crashed, status.replace("***", ", "))
        }
        _ => (
            Outcome::Failed,
            status.trim_start_matches("Failed ").trim().to_owned(),
        ),
    };
    Case {
        output,
        ..Case::new(outcome, message)
    }
}

impl Output {
    pub fn new(tests: HashMap<u32, (Key, String)>, repeats: bool, report: ProcessReport) -> Self {
        Self {
            tests,
            repeats,
            report,
            outputs: HashMap::new(),
            obstacle: String::new(),
            results: BTreeMap::new(),
            has_summary: false,
        }
    }

    fn note(&mut self, number: u32, rest: &str, progress: &mut Progress) -> Option<()> {
        let (key, name) = self.tests.get(&number)?;
        // A preset may have the name cut short.
        let status = (rest.strip_prefix(name.as_str()))
            .or_else(|| Some(&rest[rest.find("***").or(rest.rfind("   Passed"))?..]))?;
        let output = self.outputs.remove(&number)?.to_string();
        let mut case = case_of(status, output, &take(&mut self.obstacle));
        let mut time = progress.stop(*key);
        if let Some((before, earlier)) = self.results.remove(&number) {
            time += before;
            if case.outcome == Outcome::Passed && earlier.outcome.is_notable() {
                case = Case {
                    outcome: Outcome::Flaky,
                    ..earlier
                };
            }
        }
        if !self.repeats {
            progress.pass(*key, time, vec![case.clone()]);
            case.output = String::new();
        }
        self.results.insert(number, (time, case));
        Some(())
    }
}

impl Reader for Output {
    fn read(&mut self, line: &str, progress: &mut Progress) {
        let line = without_colour(line);
        let own = line
            .split_once(": ")
            .and_then(|(number, text)| Some((self.outputs.get_mut(&number.parse().ok()?)?, text)));
        if let Some((output, text)) = own {
            // This is the last of the lines in which ctest describes the test.
            match text.starts_with("Test timeout computed to be") {
                true => *output = Excerpt::default(),
                false => output.push(format!("{text}\n").as_bytes()),
            }
        } else if let Some((number, rest)) = start_in(&line) {
            let test = self.tests.get(&number);
            if let Some((key, _)) = test.filter(|(_, name)| rest.starts_with(name)) {
                self.outputs.insert(number, Excerpt::default());
                progress.begin(*key);
            }
        } else if let Some((number, rest)) = end_in(&line) {
            self.note(number, rest, progress);
        } else if OBSTACLES.iter().any(|start| line.starts_with(start)) {
            self.obstacle = line;
        } else {
            self.has_summary |=
                line.starts_with("Total Test time (real)") || line.contains("% tests passed");
        }
    }

    fn end(&mut self, finished: &Finished, progress: &mut Progress) -> Ending {
        (self.results).retain(|number, _| !self.outputs.contains_key(number));
        match self.report.take() {
            Some(report) => self.report.keep(&report),
            None => {
                let ended = self
                    .results
                    .iter()
                    .map(|(number, (_, case))| (number, case.outcome));
                let all = ended.chain(self.outputs.keys().map(|number| (number, Outcome::Crashed)));
                self.report.keep_outcomes(all.map(|(number, outcome)| {
                    let name = self.tests[number].1.as_str();
                    (name, name, outcome)
                }));
            }
        }
        let has_failed = (self.results.values()).any(|(_, case)| case.outcome.is_failure());
        let has_run = (self.results.values()).any(|(_, case)| case.message != "disabled");
        for (number, (time, case)) in take(&mut self.results).into_iter().filter(|_| self.repeats) {
            progress
                .ended
                .insert(self.tests[&number].0, (time, vec![case]));
        }
        match () {
            () if !has_run && finished.is_success() => Ending::Whole,
            () if !self.has_summary => Ending::Broken,
            () if has_failed => Ending::Blamed,
            () => Ending::Whole,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_has_the_message_of_its_assertion() {
        let googletest = "a.cc:5: Failure\nwrong\n[  FAILED  ] A.B (0 ms)\n\n 1 FAILED TEST\n";
        assert_eq!(why_it_failed(googletest), "wrong");
        let catch = "a.cc:5: FAILED:\n  REQUIRE( 1 == 2 )\n\ntest cases: 1 | 1 failed\n";
        assert_eq!(why_it_failed(catch), "REQUIRE( 1 == 2 )");
    }
}
