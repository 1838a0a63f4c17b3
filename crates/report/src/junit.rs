//! `junit.xml`, by the schema that Jenkins and Maven use. It is never green unless the run passed.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::view::RunView;
use testrig_protocol::{Verdict, units};

use crate::{Results, kinds};

/// Removes colour codes, and replaces what XML cannot hold even as a reference.
pub(crate) fn clean(text: &str) -> String {
    let allowed = |c: char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    units::without_colour(text).replace(|c| !allowed(c), "\u{fffd}")
}

/// quick-junit drops tabs, which would join the words around them.
fn text(text: &str) -> String {
    clean(text).replace('\t', "    ")
}

pub(crate) fn write(results: &Results) -> io::Result<Vec<u8>> {
    let run = &results.run;
    let mut tests = kinds::of(run).map_or(Vec::new(), |kind| kind.junit_cases(results));
    // The thresholds of an invalid load would blame the target.
    if run.verdict == Some(Verdict::Invalid)
        || run.verdict != Some(Verdict::Passed)
            && tests.iter().all(|test| test.outcome < Outcome::NotExecuted)
    {
        tests.push(run_as_test(run));
    }
    let mut suites: BTreeMap<String, Vec<&TestResult>> = BTreeMap::new();
    for test in &tests {
        let name = test.with_environment(&run.name);
        suites.entry(name).or_default().push(test);
    }
    let mut report = Report::new(text(&run.name));
    for (name, tests) in suites {
        let mut suite = TestSuite::new(text(&name));
        suite.set_time(duration(tests.iter().map(|test| test.seconds).sum()));
        suite.add_test_cases(tests.into_iter().map(case));
        report.add_test_suite(suite);
    }
    report.set_time(duration(tests.iter().map(|test| test.seconds).sum()));
    let xml = report.to_string().map_err(io::Error::other)?;
    // The schema allows no `skipped` on the root element, where quick-junit always writes it.
    let skipped = format!(r#" skipped="{}""#, report.skipped);
    Ok(xml.replacen(&skipped, "", 1).into())
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// The error that stands for a run which did not pass, where no test shows why.
fn run_as_test(run: &RunView) -> TestResult {
    let message = format!("{}: {}", run.phase(), run.reasons.join("; "));
    TestResult {
        message: message.trim_end_matches(": ").to_owned(),
        output: run.outputs.iter().map(|one| one.output.as_str()).collect(),
        ..TestResult::not_executed("testrig::the run".to_owned())
    }
}

fn case(test: &TestResult) -> TestCase {
    // Parameters may hold anything, `::` too.
    let before_parameters = test.id.split('[').next().unwrap_or_default();
    let (class, name) = match before_parameters.rfind("::") {
        Some(at) => (&test.id[..at], &test.id[at + 2..]),
        None => ("tests", test.id.as_str()),
    };
    // A CI server would take the runs of a repeated test for one.
    let repetition = String::from_iter(test.repetition.map(|number| format!(" (run {number})")));
    let mut case = TestCase::new(text(name) + &repetition, status(test));
    case.set_classname(text(&test.with_environment(class)));
    case.set_time(duration(test.seconds));
    case
}

fn status(test: &TestResult) -> TestCaseStatus {
    let mut status = match test.outcome {
        Outcome::Passed => return TestCaseStatus::success(),
        Outcome::Flaky => TestCaseStatus::success(),
        Outcome::Skipped | Outcome::Quarantined => TestCaseStatus::skipped(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::TimedOut | Outcome::Crashed | Outcome::NotExecuted => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
    };
    let kind = test.outcome.to_string().replace(' ', "_");
    let message = match test.message.is_empty() {
        true => test.outcome.to_string(),
        false if test.outcome == Outcome::Quarantined => {
            format!("failed in quarantine: {}", text(&test.message))
        }
        false => text(&test.message),
    };
    let lines = [test.findings(), vec![test.output.clone()]].concat();
    let details = text(&lines.join("\n"));
    if test.outcome == Outcome::Flaky {
        let mut failure = TestRerun::new(NonSuccessKind::Failure);
        failure.set_type(kind).set_message(message);
        failure.set_description(details);
        status.add_rerun(failure);
    } else {
        status.set_type(kind).set_message(message);
        status.set_description(details);
    }
    status
}
