//! `junit.xml`, by the schema that Jenkins and Maven use. It is never green unless the run passed.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_xml::escape::escape;
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::view::RunView;
use testrig_protocol::{Verdict, units};

use crate::{Results, kinds};

/// Removes colour codes, and replaces what XML cannot hold even as a reference.
pub(crate) fn clean(text: &str) -> String {
    let allowed = |c: char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    units::without_colour(text).replace(|c| !allowed(c), "\u{fffd}")
}

/// Text that can stand in an element or an attribute. A parser would make a space of a tab there.
fn text(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return escape(text).into_owned();
    }
    let mut text = clean(text).replace('\t', "    ");
    text.retain(|letter| letter == '\n' || !letter.is_control());
    escape(text).into_owned()
}

/// The element that says what became of a test, unless that has simply passed.
fn element_of(outcome: Outcome) -> Option<&'static str> {
    Some(match outcome {
        Outcome::Passed => return None,
        Outcome::Flaky => "flakyFailure",
        Outcome::Skipped | Outcome::Quarantined => "skipped",
        Outcome::Failed => "failure",
        Outcome::TimedOut | Outcome::Crashed | Outcome::NotExecuted => "error",
    })
}

/// The counts of the elements of the skipped tests, the failures and the errors, and the seconds of all tests.
fn totals(tests: &[&TestResult]) -> ([usize; 3], f64) {
    let count = |name| {
        let elements = tests.iter().map(|test| element_of(test.outcome));
        elements.filter(|element| *element == Some(name)).count()
    };
    let seconds = tests.iter().fold(0.0, |sum, test| sum + test.seconds);
    (["skipped", "failure", "error"].map(count), seconds)
}

pub(crate) fn write(results: &Results, to: &mut dyn Write) -> io::Result<()> {
    let run = &results.run;
    let others = kinds::of(run).map_or(Vec::new(), |kind| kind.junit_cases(results));
    let (mut tests, own) = (Vec::from_iter(results.tests()), run_as_test(run));
    tests.extend(&others);
    // The thresholds of an invalid load would blame the target.
    if run.verdict == Some(Verdict::Invalid)
        || run.verdict != Some(Verdict::Passed)
            && tests.iter().all(|test| test.outcome < Outcome::NotExecuted)
    {
        tests.push(&own);
    }
    let (name, count, ([_, failures, errors], time)) =
        (text(&run.name), tests.len(), totals(&tests));
    writeln!(to, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        to,
        r#"<testsuites name="{name}" tests="{count}" failures="{failures}" errors="{errors}" time="{time:.3}">"#
    )?;
    let mut suites: BTreeMap<String, Vec<&TestResult>> = BTreeMap::new();
    for tests in tests.chunk_by(|a, b| a.environment == b.environment) {
        let name = tests[0].with_environment(&run.name);
        suites.entry(name).or_default().extend(tests);
    }
    for (name, tests) in suites {
        let (name, count, ([skipped, failures, errors], time)) =
            (text(&name), tests.len(), totals(&tests));
        writeln!(
            to,
            r#"    <testsuite name="{name}" tests="{count}" skipped="{skipped}" errors="{errors}" failures="{failures}" time="{time:.3}">"#
        )?;
        tests.iter().try_for_each(|test| write_case(test, to))?;
        writeln!(to, "    </testsuite>")?;
    }
    writeln!(to, "</testsuites>")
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

fn write_case(test: &TestResult, to: &mut dyn Write) -> io::Result<()> {
    // Parameters may hold anything, `::` too.
    let before_parameters = test.id.split('[').next().unwrap_or_default();
    let (class, name) = match before_parameters.rfind("::") {
        Some(at) => (&test.id[..at], &test.id[at + 2..]),
        None => ("tests", test.id.as_str()),
    };
    // A CI server would take the runs of a repeated test for one.
    let repetition = String::from_iter(test.repetition.map(|number| format!(" (run {number})")));
    let (name, class) = (text(name), text(&test.with_environment(class)));
    write!(
        to,
        r#"        <testcase name="{name}{repetition}" classname="{class}" time="{:.3}""#,
        test.seconds
    )?;
    let Some(element) = element_of(test.outcome) else {
        return writeln!(to, "/>");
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
    writeln!(to, ">")?;
    writeln!(
        to,
        r#"            <{element} message="{message}" type="{kind}">{details}</{element}>"#
    )?;
    writeln!(to, "        </testcase>")
}
