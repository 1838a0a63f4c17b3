//! Reading JUnit XML as tools really write it. Only elements count, never a header's figures.

use std::io::BufRead;
use std::time::Duration;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use testrig_protocol::suite::{Case, Outcome};

use super::report::{Cases, Reported};

const DEEPEST: usize = 1000;
/// The longest name of a suite, which is copied to each of its cases.
const LONGEST_NAME: usize = 1000;

fn attribute(element: &BytesStart, name: &str) -> String {
    let mut attributes = element.attributes();
    let found = attributes
        .with_checks(false)
        .flatten()
        .find(|one| one.key.as_ref() == name.as_bytes());
    found.map(|one| plain(&one.value)).unwrap_or_default()
}

/// A reference that XML does not know stays as it is written.
fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    unescape(&text).map_or(text.to_string(), Into::into)
}

/// Adds the cases of a report, as far as it can be read.
pub(super) fn read(xml: impl BufRead, cases: &mut Cases) -> Result<(), String> {
    let (mut reader, mut buffer) = (Reader::from_reader(xml), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    // The `name` of each open element, and the case that is being read, with its depth.
    let (mut open, mut current) = (Vec::<String>::new(), None::<(usize, Reported)>);
    loop {
        buffer.clear();
        let event = reader
            .read_event_into(&mut buffer)
            .map_err(|error| error.to_string())?;
        let output = current
            .as_mut()
            .map(|(_, reported)| &mut reported.case.output);
        match event {
            Event::Start(_) if open.len() == DEEPEST => {
                return Err("it is nested too deeply".to_owned());
            }
            Event::Start(element) => {
                let tag = element.local_name();
                // A failure outside any case is its suite's, as when a fixture fails.
                if current.is_none() && matches!(tag.as_ref(), b"testcase" | b"failure" | b"error")
                {
                    current = Some((open.len(), begin(&element, open.last())));
                }
                if let Some((depth, reported)) = &mut current
                    && open.len() <= *depth + 1
                {
                    note(&element, &mut reported.case);
                }
                let mut name = attribute(&element, "name");
                name.truncate(name.floor_char_boundary(LONGEST_NAME));
                open.push(name);
            }
            Event::End(_) => {
                open.pop();
                output
                    .into_iter()
                    .filter(|text| !text.is_empty())
                    .for_each(|text| text.push('\n'));
                if let Some(ended) = current.take_if(|(depth, _)| *depth == open.len()) {
                    cases.keep(finish(ended))?;
                }
            }
            Event::Text(text) if text.trim_ascii().is_empty() && text.contains(&b'\n') => {}
            Event::Text(text) => output
                .into_iter()
                .for_each(|output| *output += &String::from_utf8_lossy(&text)),
            Event::CData(text) => output
                .into_iter()
                .for_each(|output| *output += &String::from_utf8_lossy(&text)),
            Event::GeneralRef(name) => output
                .into_iter()
                .for_each(|output| *output += &plain(&[b"&", &*name, b";"].concat())),
            Event::Eof if open.is_empty() => return Ok(()),
            Event::Eof => return Err("it ends in the middle".to_owned()),
            _ => {}
        }
    }
}

fn begin(element: &BytesStart, suite: Option<&String>) -> Reported {
    let [name, class, file, status, result, time] =
        ["name", "classname", "file", "status", "result", "time"]
            .map(|name| attribute(element, name));
    let skips = ["notrun", "skipped", "suppressed", "disabled"];
    let skipped = skips.contains(&status.as_str()) || skips.contains(&result.as_str());
    let mut case = Case::new(
        if skipped {
            Outcome::Skipped
        } else {
            Outcome::Passed
        },
        "",
    );
    // A comma parts thousands where there is a point too, and is the point otherwise.
    let time = time.replace(',', if time.contains('.') { "" } else { "." });
    case.time = Duration::try_from_secs_f64(time.parse().unwrap_or(0.0)).unwrap_or_default();
    let suite = suite.cloned().unwrap_or_default();
    let name = if name.is_empty() { suite.clone() } else { name };
    let joined = |joint| {
        if class.is_empty() || class == name {
            name.clone()
        } else {
            format!("{class}{joint}{name}")
        }
    };
    Reported {
        names: vec![
            joined("."),
            joined("::"),
            joined("#"),
            joined(" "),
            name.clone(),
            file,
            class.clone(),
            suite,
        ],
        case,
    }
}

/// Records of earlier tries, such as `flakyFailure`, leave the outcome as it is.
fn note(element: &BytesStart, case: &mut Case) {
    let outcome = match element.local_name().as_ref() {
        b"failure" | b"error" => Outcome::Failed,
        b"skipped" => Outcome::Skipped,
        _ => return,
    };
    if !case.outcome.is_failure() {
        (case.outcome, case.message) = (outcome, attribute(element, "message"));
    }
}

fn finish((_, mut reported): (usize, Reported)) -> Reported {
    let case = &mut reported.case;
    if case.message.is_empty() && case.outcome.is_failure() {
        case.message = case
            .output
            .trim_start()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned();
    }
    reported.names.dedup();
    reported
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"<?xml version="1.0"?>
        <testsuites tests="1" failures="0"><testsuite name="outer"><testsuite name="inner">
          <testcase classname="a" name="x &amp; y" time="1,234.5"/>
          <testcase name="again"><flakyFailure message="once"><error/></flakyFailure></testcase>
          <testcase name="again"><failure>1 &lt; 0<![CDATA[ <so> ]]></failure><skipped/></testcase>
          <testcase name="off" status="notrun"/>
        </testsuite><error message="no fixture"/></testsuite></testsuites>"#;

    #[test]
    fn elements_count_whatever_the_header_says() {
        let mut cases = Cases::default();
        read(REPORT.as_bytes(), &mut cases).unwrap();
        let cases = cases.all;
        let seen: Vec<_> = cases
            .iter()
            .map(|one| format!("{} {}", one.names[0], one.case.outcome))
            .collect();
        assert_eq!(
            seen,
            [
                "a.x & y passed",
                "again passed",
                "again failed",
                "off skipped",
                "outer failed"
            ]
        );
        assert_eq!(cases[0].case.time.as_secs_f64(), 1234.5);
        assert_eq!(cases[2].case.message, "1 < 0 <so> ");
    }

    #[test]
    fn a_report_that_is_cut_anywhere_is_never_taken_for_whole() {
        for end in REPORT.find("<testsuites").unwrap() + 1..REPORT.len() {
            assert!(
                read(&REPORT.as_bytes()[..end], &mut Cases::default()).is_err(),
                "{end}"
            );
        }
    }
}
