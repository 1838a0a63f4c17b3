//! Secrets that only answers show. A replay is given no value for those, so it takes each from the answer itself.

use std::collections::HashSet;
use std::ops::Range;

use crate::blanks::{self, Filter};
use crate::rules::{Link, Part, Pattern, Source};
use crate::script::Body;
use crate::{Recording, Response};

/// How many bytes before and after a secret tell its place.
const CONTEXT: [usize; 2] = [32, 6];
/// In a text with more, none is linked.
const MOST_IN_A_TEXT: usize = 50;

pub(super) fn link(recording: &mut Recording) {
    let mut filled = HashSet::<String>::from_iter(recording.script.variables());
    let links = recording.script.cases.iter().flat_map(|case| &case.links);
    filled.extend(links.map(|link| link.name.clone()));
    let supplied = recording.supplied.iter().map(|one| one.0.as_str());
    let unfilled = HashSet::from_iter(supplied.filter(|name| !filled.contains(*name)));
    let mut number = 0;
    for case in (recording.script.cases.iter_mut()).filter(|_| !unfilled.is_empty()) {
        let whole = case.response.clone();
        let mut linked = |part: Part, text: &str| {
            let (mut edits, mut links) = (Vec::new(), Vec::new());
            for source in sources(&part, text, &unfilled, &whole)? {
                number += 1;
                let name = format!("shown_secret_{number}");
                edits.push((source.0, Filter::Raw.placeholder(&name)));
                links.push(Link { name, ..source.1 });
            }
            case.links.extend(links);
            Some(blanks::splice(text.as_bytes(), edits))
        };
        // One that cannot be linked keeps its placeholder. The case then mismatches, and nothing goes unchecked.
        for (name, value) in &mut case.response.headers {
            if let Some(text) = linked(Part::Header(name.clone()), value) {
                *value = blanks::string(text);
            }
        }
        let has_one = blanks::names(whole.bytes()).any(|name| unfilled.contains(name));
        let text = whole.text().filter(|_| has_one);
        if let Some(bytes) = text.and_then(|text| linked(Part::Body, text)) {
            case.response.body = match whole.body {
                Body::Start(_) => Body::Start(bytes),
                _ => Body::Bytes(bytes),
            };
        }
    }
}

/// The place of each `unfilled` placeholder with a link that finds it, unless one cannot be found again.
fn sources(
    part: &Part,
    text: &str,
    unfilled: &HashSet<&str>,
    response: &Response,
) -> Option<Vec<(Range<usize>, Link)>> {
    let (all, mut found) = (Vec::from_iter(blanks::find(text.as_bytes())), Vec::new());
    for (at, blank) in all.iter().enumerate() {
        if !blank.name.is_some_and(|name| unfilled.contains(name)) {
            continue;
        }
        let Range { start, end } = blank.span;
        let from = all[..at].last().map_or(0, |other| other.span.end);
        let to = all.get(at + 1).map_or(text.len(), |other| other.span.start);
        let before =
            &text[text.ceil_char_boundary(from.max(start.saturating_sub(CONTEXT[0])))..start];
        let after = &text[end..text.floor_char_boundary(to.min(end + CONTEXT[1]))];
        // The neighbours in JSON or in markup may change.
        let before = &before[before.rfind([',', '{', '<', '\n']).map_or(0, |at| at + 1)..];
        let after = after
            .split_inclusive(['"', '<', '\n'])
            .next()
            .unwrap_or_default();
        let written = format!(
            r"{}{}((?:\\.|.)+?){}{}",
            if start == 0 { "^" } else { "" },
            regex::escape(before),
            regex::escape(after),
            if end == text.len() { "$" } else { "" },
        );
        let link = Link {
            name: String::new(),
            source: Source::Part(
                part.clone(),
                Some(Pattern::new(&written, ["", ""]).ok()?),
                None,
            ),
            pick: None,
        };
        if found.len() == MOST_IN_A_TEXT || link.find(response)? != text[start..end] {
            return None;
        }
        found.push((start..end, link));
    }
    Some(found)
}
