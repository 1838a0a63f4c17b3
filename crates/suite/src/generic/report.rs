//! What a command says of its tests, in JUnit XML or TAP, in a file or on its standard output.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek};
use std::path::Path;

use testrig_files::text::{decoding_reader, without_bom};
use testrig_protocol::suite::Case;
use testrig_protocol::units::without_colour;

use super::{junit, tap};
use crate::MOST_TESTS;
use crate::cases::MOST_OUTPUT;
use crate::lines::Lines;

/// A case of a report, with each name that an id may know it by. The first is its own.
pub(super) struct Reported {
    pub names: Vec<String>,
    pub case: Case,
}

#[derive(Default)]
pub(super) struct Cases {
    pub all: Vec<Reported>,
    pub is_overfull: bool,
    output: usize,
}

impl Cases {
    /// Only as much output is kept as an attempt can have, so memory does not grow with a report's size.
    pub fn keep(&mut self, mut reported: Reported) -> Result<(), String> {
        if self.all.len() == MOST_TESTS {
            self.is_overfull = true;
            return Err("it has over a million results; list smaller parts".to_owned());
        }
        let output = std::mem::take(&mut reported.case.output);
        if reported.case.outcome.is_notable() && self.output <= MOST_OUTPUT {
            reported.case.output = testrig_os::guard::Excerpt::of(&output);
            self.output += reported.case.output.len();
        }
        self.all.push(reported);
        Ok(())
    }
}

/// Gives `read` each line of a file, from its start, without colour.
fn each_line(file: &mut File, mut read: impl FnMut(&str)) -> io::Result<()> {
    file.rewind()?;
    let (mut bytes, mut lines) = (
        BufReader::with_capacity(1 << 16, decoding_reader(file)),
        Lines::default(),
    );
    let mut read = |line: &str| match without_bom(line) {
        line if line.contains('\x1b') => read(&without_colour(line)),
        line => read(line),
    };
    while let more @ [_, ..] = bytes.fill_buf()? {
        let length = more.len();
        lines.push(more, &mut read);
        bytes.consume(length);
    }
    lines.finish(read);
    Ok(())
}

/// Reads a report, or gives `None` if it is neither XML nor TAP. Among other output, XML only counts if it has a `testsuite`.
pub(super) fn read_file(
    mut file: File,
    is_output: bool,
    cases: &mut Cases,
) -> Option<Result<(), String>> {
    let (mut is_xml, mut has_suite, mut is_tap) = (None, false, false);
    let scanned = each_line(&mut file, |line| {
        is_xml = is_xml.or(line.trim_start().chars().next().map(|first| first == '<'));
        has_suite |= line.contains("<testsuite");
        // `prove -v` shows many streams, and has judged them itself.
        let is_judged = is_output && line.starts_with("Files=") && line.contains(", Tests=");
        is_tap = !is_judged && (is_tap || tap::is_tap(line));
    });
    let read = if is_xml == Some(true) && (has_suite || !is_output) {
        file.rewind()
            .map(|()| junit::read(BufReader::new(decoding_reader(file)), cases))
    } else if is_tap {
        let mut stream = tap::Stream::default();
        each_line(&mut file, |line| stream.read(line, cases)).map(|()| stream.end(cases))
    } else {
        return scanned.err().map(|error| Err(error.to_string()));
    };
    Some(read.unwrap_or_else(|error| Err(error.to_string())))
}

/// Some tools take `{report}` for a folder, and write a file for each class.
pub(super) fn read_path(path: &Path, cases: &mut Cases) -> Result<(), String> {
    if let Ok(entries) = fs::read_dir(path) {
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| {
            path.extension()
                .is_some_and(|end| end == "xml" || end == "tap")
        });
        paths.sort();
        return paths.iter().try_for_each(|path| read_path(path, cases));
    }
    match File::open(path) {
        Ok(file) => read_file(file, false, cases).unwrap_or(Err(
            "it is neither JUnit XML nor TAP, in UTF-8 or UTF-16".to_owned(),
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err("it was not written".to_owned())
        }
        Err(error) => Err(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use testrig_protocol::suite::Outcome;

    use super::*;

    #[test]
    fn tap_may_be_in_colour_and_begin_with_a_mark_of_its_encoding() {
        let (mut file, mut cases) = (tempfile::tempfile().unwrap(), Cases::default());
        write!(file, "\u{feff}1..1\r\n\x1b[31mnot ok\x1b[0m 1 - red").unwrap();
        assert_eq!(read_file(file, true, &mut cases), Some(Ok(())));
        let Reported { names, case } = &cases.all[0];
        assert_eq!((&*names[0], case.outcome), ("red", Outcome::Failed));
    }

    #[test]
    fn a_report_may_be_in_utf_16() {
        for report in [
            "1..1\r\nnot ok 1 - größe\r\n",
            "<?xml version='1.0' encoding='utf-16'?><testsuite><testcase name='größe'><failure/></testcase></testsuite>",
        ] {
            let (mut file, mut cases) = (tempfile::tempfile().unwrap(), Cases::default());
            let units = [0xfeff].into_iter().chain(report.encode_utf16());
            file.write_all(&Vec::from_iter(units.flat_map(u16::to_le_bytes)))
                .unwrap();
            assert_eq!(read_file(file, true, &mut cases), Some(Ok(())));
            let Reported { names, case } = &cases.all[0];
            assert_eq!((&*names[0], case.outcome), ("größe", Outcome::Failed));
        }
    }
}
