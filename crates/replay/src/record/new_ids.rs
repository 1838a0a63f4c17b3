//! Finds the id of a record that was just added, in a later answer that shows other records too.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use testrig_plan::{PlainPath, Segment};

use super::fields::{Delimiters, Field};
use crate::Response;
use crate::json;
use crate::rules::template;
use crate::rules::{Link, Pick, Source};
use crate::rules::{Part, Pattern};
use crate::shapes::regex;

/// How many bytes around an id can announce it.
const NEAR: usize = 200;
/// The most bytes before an id that a link quotes.
const QUOTED: usize = 60;

/// A link for the id in `field`, which no earlier answer has shown. `sent` is what the last write had in its fields.
/// `None` if nothing says that the id is that write's.
pub(super) fn link(field: &Field<'_>, response: &Response, sent: &[String]) -> Option<Link> {
    let text = response.text()?;
    let ways = match (field.trail, field.delimiters) {
        (Some((trail, _)), None) => in_json(text, trail, sent),
        (None, Some(delimiters)) => in_page(text, field.span.clone(), delimiters, sent),
        _ => Vec::new(),
    };
    let mut links = ways.into_iter().map(|(source, pick)| Link {
        name: String::new(),
        source,
        pick,
    });
    links.find(|link| link.find(response).as_deref() == Some(&field.value))
}

type Way = (Source, Option<Pick>);

/// In a list, the item must have what was sent.
fn in_json(text: &str, trail: &[Segment<'_>], sent: &[String]) -> Vec<Way> {
    let Some(at) = trail
        .iter()
        .rposition(|step| matches!(step, Segment::Index(_)))
    else {
        return Vec::new();
    };
    let members = json::find(&PlainPath::of(&trail[..=at]), text)
        .map(json::members)
        .unwrap_or_default();
    let shared = members
        .iter()
        .filter(|one| sent.iter().any(|value| *value == json::text(one.value)))
        .count();
    if shared == 0 || shared * 2 < sent.len().min(members.len() - 1) {
        return Vec::new();
    }
    let mut path = PlainPath::of(trail);
    path.0[at] = Segment::Any;
    let way = |pick| {
        (
            Source::Part(Part::Json(path.clone()), None, None),
            Some(pick),
        )
    };
    [Pick::Largest, Pick::Last, Pick::First].map(way).into()
}

/// On a page, a message announces it, or its row has what was sent.
fn in_page(
    text: &str,
    span: Range<usize>,
    delimiters: Delimiters<'_>,
    sent: &[String],
) -> Vec<Way> {
    static NEWS: LazyLock<Regex> = LazyLock::new(|| {
        regex("(?i-u)success|(?:was|been|is) (?:added|created|saved)|notice|flash|alert")
    });
    let near = text.floor_char_boundary(span.start.saturating_sub(NEAR))
        ..text.floor_char_boundary(span.end + NEAR);
    let lines = template::lines(&text[near.clone()]);
    let is_own = |line: &&str| json::span(text, line).contains(&span.start);
    let Some(line) = lines
        .into_iter()
        .find(is_own)
        .map(|line| json::span(text, line))
    else {
        return Vec::new();
    };
    let group = match text[span.clone()].bytes().all(|byte| byte.is_ascii_digit()) {
        true => r"([0-9]+)(?-u:\b)".to_owned(),
        false => format!("([^{}]{{{},}})", delimiters.ends, span.len() * 3 / 4),
    };
    let way = |lead: &str, pick| {
        let pattern = Pattern::new(&format!("{}{group}", regex::escape(lead)), ["", ""]).ok()?;
        Some((
            Source::Part(Part::Body, Some(pattern), delimiters.coding),
            pick,
        ))
    };
    let is_only = |(source, _): &Way| {
        let Source::Part(_, Some(pattern), _) = source else {
            return false;
        };
        pattern
            .regex
            .captures_iter(text)
            .all(|found| found[1] == text[span.clone()])
    };
    // A number or a value that was sent may be another next time.
    let mut lead = &text
        [text.ceil_char_boundary(line.start.max(span.start.saturating_sub(QUOTED)))..span.start];
    lead = lead
        .rsplit(|letter: char| letter.is_ascii_digit())
        .next()
        .unwrap_or_default();
    let is_announced = NEWS.is_match(&text[line.clone()]);
    let is_listed = sent
        .iter()
        .any(|value| value.len() > 2 && text[line.clone()].contains(&**value));
    let announced = way(lead.trim_start(), None)
        .filter(|way| is_announced && lead.len() >= delimiters.before.len() && is_only(way));
    let picks = [Pick::Largest, Pick::Last, Pick::First]
        .into_iter()
        .filter(|_| (is_announced || is_listed) && !delimiters.before.is_empty());
    let is_path = delimiters.attribute.is_none();
    announced
        .into_iter()
        .chain(
            picks
                .filter(|_| is_path)
                .filter_map(|pick| way(delimiters.before, Some(pick))),
        )
        .collect()
}
