//! Reading nextest. Its status lines show progress and plain passes, and its JUnit file has the last word.

use std::collections::{HashMap, HashSet};

use testrig_os::guard::{Excerpt, Finished};
use testrig_protocol::suite::{Case, Outcome};

use crate::binaries::{Element, Ending, ProcessReport, Progress, Reader};
use crate::framework::Key;
use crate::rust::cause;

/// With these, nextest prints a line when a test begins and ends, and none of a test's output.
pub(super) const FLAGS: [&str; 5] = [
    "--verbose",
    "--status-level=pass",
    "--final-status-level=none",
    "--failure-output=never",
    "--success-output=never",
];

pub(super) struct Output {
    /// The keys, by the id of a binary and the name of a test.
    keys: HashMap<(String, String), Key>,
    report: ProcessReport,
    passed: HashSet<Key>,
    /// What has been printed while a test ran alone, which is its own output under `--no-capture`.
    printed: HashMap<Key, Excerpt>,
}

/// The status, the binary and the test of a line such as `TRY 2 PASS [ 0.03s] (4/8) shop::api login`.
fn status_in(line: &str) -> Option<(&str, (String, String))> {
    let (status, rest) = line.split_once(" [")?;
    let mut rest = rest.split_once("] ")?.1;
    if rest.starts_with('(') {
        rest = rest.split_once(") ")?.1;
    }
    let (binary, name) = rest.trim_start().split_once(' ')?;
    Some((status.trim(), (binary.into(), name.trim_start().into())))
}

fn case_of(element: &Element, printed: Option<&Excerpt>) -> Case {
    let flaky = || element.child(&["flakyFailure", "flakyError"]);
    let (outcome, failure) = match element.child(&["failure", "error"]) {
        Some(failure) if failure.get("type").ends_with(" timeout") => (Outcome::TimedOut, failure),
        Some(failure) if failure.get("type").contains(" abort") => (Outcome::Crashed, failure),
        Some(failure) => (Outcome::Failed, failure),
        None => match flaky() {
            Some(failure) => (Outcome::Flaky, failure),
            None => return Case::new(Outcome::Passed, ""),
        },
    };
    let streams = flaky().unwrap_or(element).children.iter();
    let streams = streams.filter(|one| one.tag.starts_with("system-"));
    // nextest puts a remark in brackets in place of a stream that it does not have.
    let streams = streams.filter(|one| !one.text.starts_with("(std"));
    let mut output = String::from_iter(streams.map(|one| one.text.as_str()));
    if let Some(printed) = printed.filter(|_| output.is_empty()) {
        output = printed.to_string();
    }
    let message = match outcome {
        Outcome::TimedOut => "nextest ended it at its time limit",
        _ if failure.get("type").contains("exit code") && !cause(&output).is_empty() => {
            cause(&output)
        }
        _ if failure.get("message").is_empty() => failure.get("type"),
        _ => failure.get("message"),
    };
    Case {
        output: output.trim_matches('\n').to_owned(),
        ..Case::new(outcome, message)
    }
}

impl Output {
    pub fn new(keys: HashMap<(String, String), Key>, report: ProcessReport) -> Self {
        Self {
            keys,
            report,
            passed: HashSet::new(),
            printed: HashMap::new(),
        }
    }
}

impl Reader for Output {
    fn read(&mut self, line: &str, progress: &mut Progress) {
        let found =
            status_in(line).and_then(|(status, test)| Some((status, *self.keys.get(&test)?)));
        match found {
            Some(("PASS" | "LEAK", key)) if self.passed.insert(key) => {
                let time = progress.stop(key);
                self.printed.remove(&key);
                progress.pass(key, time, vec![Case::new(Outcome::Passed, "")]);
            }
            Some((status, key)) if status.ends_with("START") || status.starts_with("RETRY") => {
                progress.begin(key)
            }
            Some((_, key)) if !line.contains(" [>") => _ = progress.stop(key),
            None if progress.running.len() == 1 && !line.trim_start().starts_with("command: ") => {
                for &key in progress.running.keys() {
                    let printed = self.printed.entry(key).or_default();
                    printed.push(format!("{line}\n").as_bytes());
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, finished: &Finished, progress: &mut Progress) -> Ending {
        let Some(report) = self.report.take() else {
            let outcomes = self.keys.iter().filter_map(|((binary, name), key)| {
                let passed = self.passed.contains(key).then_some(Outcome::Passed);
                let running = progress.running.get(key).map(|_| Outcome::Crashed);
                Some((&**binary, &**name, passed.or(running)?))
            });
            self.report.keep_outcomes(outcomes);
            return Ending::Broken;
        };
        self.report.keep(&report);
        let mut ending = Ending::Whole;
        for (binary, element) in report.cases() {
            let name = element.get("name");
            let key = self.keys.get(&(binary.to_owned(), name.to_owned()));
            let mut case = case_of(element, key.and_then(|key| self.printed.get(key)));
            let has_failed = case.outcome.is_failure();
            match key {
                Some(_) if element.child(&["skipped"]).is_some() => {}
                Some(&key) if has_failed || !self.passed.contains(&key) => {
                    ending = if has_failed { Ending::Blamed } else { ending };
                    progress.ended.insert(key, (element.time(), vec![case]));
                }
                None if has_failed && binary.starts_with("@setup-script") => {
                    case.message = format!("the setup script {name} failed: {}", case.message);
                    case.output += &finished.output;
                    progress.outside = Some(case);
                }
                _ => {}
            }
        }
        ending
    }
}
