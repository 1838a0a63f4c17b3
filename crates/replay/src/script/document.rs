//! A script's file, and changes to it that leave all else as it is.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use testrig_files::text;
use testrig_plan::Invalid;
use testrig_planfile::{Draft, PlanError, ScriptFacts};

use super::xml::{Element, Elements};
use super::{Response, RulePlace, Script, read, write};
use crate::placeholders;
use crate::rules::Rule;

const LARGEST_FILE: u64 = 512 << 20;

type Edit = (Range<usize>, String);

/// Writes a file in one step.
pub fn save(path: &Path, bytes: &[u8]) -> Result<(), Invalid> {
    let failed = |error: io::Error| {
        let why = error.to_string();
        let why = why.split(" at path").next().unwrap_or_default();
        let problem = format!("cannot write {}: {why}", path.display());
        Invalid::new(problem, "choose another file")
    };
    testrig_os::files::rewrite(path, bytes).map_err(failed)
}

pub struct Document {
    pub script: Script,
    pub path: PathBuf,
    text: String,
    mark: Option<&'static Encoding>,
    /// The spans of the cases.
    spans: Vec<Range<usize>>,
    /// The spans of the rules outside the cases.
    rule_spans: Vec<Range<usize>>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, PlanError> {
        let bytes = text::read_bytes(path, LARGEST_FILE).map_err(Invalid::from)?;
        let text = text::decode(path, &bytes, UTF_8).map_err(Invalid::from)?;
        let (text, mark) = (text.into_owned(), Encoding::for_bom(&bytes));
        drop(bytes);
        Ok(Self {
            mark: mark.map(|(encoding, _)| encoding),
            ..Self::parse(path, text)?
        })
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, PlanError> {
        let (script, [spans, rule_spans]) = read::script(&text)
            .map_err(|(span, why)| PlanError::in_text(&path.to_string_lossy(), &text, span, why))?;
        Ok(Self {
            script,
            path: path.to_owned(),
            text,
            mark: None,
            spans,
            rule_spans,
        })
    }

    /// Gives a replay's draft this script. `configfile` takes the place of the script's own.
    pub fn give_to(self, draft: &mut Draft, configfile: Option<&Path>) -> Result<(), PlanError> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let facts = ScriptFacts {
            cases: self.script.cases.len() as u32,
            variables: self.script.variables(),
            control: self.script.control.keys.within(folder),
            bytes: self.text.into(),
        };
        draft.adopt(facts, configfile)
    }

    /// The script's file with these changes, in the encoding that it had.
    pub(crate) fn edited(&self, mut edits: Vec<Edit>) -> Vec<u8> {
        edits.sort_by_key(|(span, _)| (span.start, span.end));
        let first_line = self.text.split_once('\n');
        if first_line.is_some_and(|(line, _)| line.ends_with('\r')) {
            for (_, text) in &mut edits {
                *text = text.replace('\n', "\r\n");
            }
        }
        let text = placeholders::splice_text(&self.text, edits);
        let Some(mark) = self.mark else {
            return text.into();
        };
        let marked = format!("\u{feff}{text}");
        match mark {
            _ if mark == UTF_8 => marked.into(),
            _ if mark == UTF_16BE => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        }
    }

    /// A line break, and the spaces before `at` on its line.
    fn margin(&self, at: usize) -> String {
        let before = &self.text[..at];
        let start = before.trim_end_matches([' ', '\t']).len();
        format!("\n{}", &before[start..])
    }

    /// Puts rules before the first case, and before any comments on it.
    pub(crate) fn add_rules(&self, rules: &[Rule]) -> Edit {
        let mut before = self.text[..self.spans[0].start].trim_end();
        while before.ends_with("-->")
            && let Some(start) = before.rfind("<!--")
        {
            before = before[..start].trim_end();
        }
        let margin = self.margin(self.spans[0].start);
        let lines = rules.iter().map(|rule| format!("{margin}{rule}"));
        (before.len()..before.len(), lines.collect())
    }

    /// Puts rules at the end of a case.
    pub(crate) fn add_rules_to(&self, case: usize, rules: &[Rule]) -> Edit {
        let Range { start, end } = self.spans[case];
        let tag = self.text[..end].rfind('<').unwrap_or(end);
        let margin = self.margin(start);
        let at = self.text[..tag].trim_end().len();
        let lines = rules.iter().map(|rule| format!("{margin}  {rule}"));
        (at..at, lines.collect())
    }

    /// Puts `rule` in the place of one, or takes that out with its line.
    pub(crate) fn replace_rule(&self, place: RulePlace, rule: Option<&Rule>) -> Edit {
        let span = match place.case {
            None => self.rule_spans[place.index].clone(),
            Some(case) => {
                let (whole, offset) = (self.element(case), self.spans[case].start);
                let own = whole.children_named("rule").nth(place.index);
                let span = &own.expect("it has been read").span;
                offset + span.start..offset + span.end
            }
        };
        let line_start = self.text[..span.start].trim_end().len();
        match rule {
            Some(rule) => (span, rule.to_string()),
            None => (line_start..span.end, String::new()),
        }
    }

    /// A case's element. Its places are from its start.
    fn element(&self, case: usize) -> Element {
        let mut elements = Elements::new(&self.text[self.spans[case].clone()]);
        let opened = elements.open(None).ok().flatten();
        let (mut whole, _) = opened.expect("it has been read");
        elements.fill(&mut whole, 2).expect("it has been read");
        whole
    }

    /// Gives a case another response, and touches only what differs.
    pub(crate) fn answer(&self, case: usize, new: &Response) -> Vec<Edit> {
        let (offset, old) = (self.spans[case].start, &self.script.cases[case].response);
        let source = &self.text[self.spans[case].clone()];
        let whole = self.element(case);
        let response = whole.children_named("response").next();
        let response = response.expect("a case has one");
        let children = |name| response.children_named(name);
        let margin = self.margin(offset + response.span.start);
        let with_its_line =
            |child: &Element| source[..child.span.start].trim_end().len()..child.span.end;
        let mut edits = Vec::new();
        // Lines that are in both stay. Each other old one takes a new one of its name, if one is left.
        let mut added = Vec::from_iter(&new.headers);
        let mut take = |fits: &dyn Fn(&&(String, String)) -> bool| {
            Some(added.remove(added.iter().position(fits)?))
        };
        let lines = children("header").zip(&old.headers);
        let changed = Vec::from_iter(lines.filter(|(_, header)| {
            take(&|one| one.0.eq_ignore_ascii_case(&header.0) && one.1 == header.1).is_none()
        }));
        for (child, (name, _)) in changed {
            let header = |value: &String| write::header(&(name.clone(), value.clone()));
            edits.push(match take(&|one| one.0.eq_ignore_ascii_case(name)) {
                Some((_, value)) => (child.span.clone(), header(value)),
                None => (with_its_line(child), String::new()),
            });
        }
        let mut added = Vec::from_iter(added.into_iter().map(write::header));
        match (children("body").next(), write::body(&new.body)) {
            _ if old.body == new.body => {}
            (Some(child), Some(body)) => edits.push((child.span.clone(), body)),
            (Some(child), None) => edits.push((with_its_line(child), String::new())),
            (None, body) => added.extend(body),
        }
        if old.status != new.status || !added.is_empty() {
            let name = &source[response.tag.start..][.."<response".len()];
            let mut text = format!("{name} status=\"{}\">", new.status);
            text.extend(added.iter().map(|line| format!("{margin}  {line}")));
            if response.tag == response.span {
                text += &format!("{margin}</response>");
            }
            edits.push((response.tag.clone(), text));
        }
        let in_file = |(span, text): Edit| (offset + span.start..offset + span.end, text);
        edits.into_iter().map(in_file).collect()
    }
}
