//! `junit.xml`, by the schema that Jenkins and Maven use. It is never green unless the run passed.

use std::collections::BTreeMap;
use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::view::WorkView;
use testrig_protocol::{Verdict, units};

use crate::Results;

pub(crate) type Xml = Writer<Vec<u8>>;

/// Without colour codes, and without what XML cannot hold even as a reference.
pub(crate) fn clean(text: &str) -> String {
    let allowed = |c: char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    units::without_colour(text).replace(|c| !allowed(c), "\u{fffd}")
}

fn element_of(outcome: Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Passed => None,
        Outcome::Skipped => Some("skipped"),
        Outcome::Flaky => Some("flakyFailure"),
        Outcome::Failed => Some("failure"),
        Outcome::TimedOut | Outcome::Crashed | Outcome::NotExecuted => Some("error"),
    }
}

fn figures(tests: &[&TestResult]) -> [(&'static str, String); 5] {
    let count = |element| {
        tests
            .iter()
            .filter(|test| element_of(test.outcome) == Some(element))
            .count()
            .to_string()
    };
    let time = tests.iter().fold(0.0, |sum, test| sum + test.seconds);
    [
        ("tests", tests.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("time", format!("{time:.3}")),
        ("skipped", count("skipped")),
    ]
}

pub(crate) fn pairs<'a>(figures: &'a [(&str, String)]) -> impl Iterator<Item = (&'a str, &'a str)> {
    figures.iter().map(|(name, value)| (*name, value.as_str()))
}

pub(crate) fn write(results: &Results) -> io::Result<Vec<u8>> {
    let run = &results.run;
    let cases = match run.work() {
        None | Some(WorkView::Tests(_)) => Vec::new(),
        Some(WorkView::Load(load)) => Vec::from_iter(crate::load::as_tests(run, load)),
        Some(WorkView::Replay(_)) => crate::replay::as_tests(&results.papers),
        Some(WorkView::Model(model)) => Vec::from_iter(crate::model::as_tests(model)),
    };
    let mut tests: Vec<_> = results.tests().iter().chain(&cases).collect();
    // The thresholds of an invalid load would blame the target.
    let silent = run.verdict == Some(Verdict::Invalid)
        || run.verdict != Some(Verdict::Passed)
            && tests.iter().all(|test| test.outcome < Outcome::NotExecuted);
    let the_run = TestResult {
        message: format!("{}: {}", run.phase(), run.reasons.join("; "))
            .trim_end_matches(": ")
            .to_owned(),
        output: run.outputs.iter().map(|one| one.output.as_str()).collect(),
        ..TestResult::not_executed("testrig::the run".to_owned())
    };
    tests.extend(silent.then_some(&the_run));
    let mut suites: BTreeMap<String, Vec<&TestResult>> = BTreeMap::new();
    for &test in &tests {
        suites
            .entry(test.with_environment(&run.name))
            .or_default()
            .push(test);
    }
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let root = xml
        .create_element("testsuites")
        .with_attribute(("name", &*clean(&run.name)));
    root.with_attributes(pairs(&figures(&tests)[..4]))
        .write_inner_content(|xml| {
            for (name, tests) in &suites {
                let suite = xml
                    .create_element("testsuite")
                    .with_attribute(("name", &*clean(name)));
                let figures = figures(tests);
                let suite = suite.with_attributes(pairs(&figures));
                suite
                    .write_inner_content(|xml| tests.iter().try_for_each(|test| case(test, xml)))?;
            }
            Ok(())
        })?;
    Ok([xml.into_inner(), b"\n".to_vec()].concat())
}

fn case(test: &TestResult, xml: &mut Xml) -> io::Result<()> {
    // Parameters may hold anything, `::` too.
    let before_parameters = test.id.split('[').next().unwrap_or_default();
    let (class, name) = match before_parameters.rfind("::") {
        Some(at) => (&test.id[..at], &test.id[at + 2..]),
        None => ("tests", test.id.as_str()),
    };
    let names = [
        ("classname", clean(&test.with_environment(class))),
        ("name", clean(name)),
    ];
    let case = xml
        .create_element("testcase")
        .with_attributes(pairs(&names));
    let case = case.with_attribute(("time", &*format!("{:.3}", test.seconds)));
    let Some(element) = element_of(test.outcome) else {
        return case.write_empty().map(drop);
    };
    let message = if test.message.is_empty() {
        test.outcome.to_string()
    } else {
        clean(&test.message)
    };
    let text = clean(
        &[test.findings(), vec![test.output.clone()]]
            .concat()
            .join("\n"),
    );
    let written = case.write_inner_content(|xml| {
        let kind = test.outcome.to_string().replace(' ', "_");
        let inner = xml
            .create_element(element)
            .with_attributes([("type", &*kind), ("message", &*message)]);
        inner.write_text_content(BytesText::new(&text)).map(drop)
    });
    written.map(drop)
}
