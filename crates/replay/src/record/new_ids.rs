//! Finds the id of a record that was just added, in a later answer that shows other records too.

use std::ops::Range;

use regex::regex;
use testrig_plan::{PlainPath, Segment};

use super::fields::{Delimiters, Field};
use crate::rules::{Link, Part, Pattern, Pick, Source, template};
use crate::{Response, json};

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
    let mut links = ways.into_iter();
    links.find(|link| link.find(response).as_deref() == Some(&field.value))
}

/// In a list, the item must have what was sent.
fn in_json(text: &str, trail: &[Segment<'_>], sent: &[String]) -> Vec<Link> {
    let is_index = |step: &Segment<'_>| matches!(step, Segment::Index(_));
    let Some(at) = trail.iter().rposition(is_index) else {
        return Vec::new();
    };
    let item = json::find(&PlainPath::of(&trail[..=at]), text);
    let members = item.map(json::members).unwrap_or_default();
    let was_sent = |one: &&json::Member<'_>| sent.iter().any(|own| *own == json::text(one.value));
    let shared = members.iter().filter(was_sent).count();
    if shared == 0 || shared * 2 < sent.len().min(members.len() - 1) {
        return Vec::new();
    }
    let mut path = PlainPath::of(trail);
    path.0[at] = Segment::Any;
    let source = Source::Part(Part::Json(path), None, None);
    let way = |pick| Link::unnamed(source.clone(), Some(pick));
    [Pick::Largest, Pick::Last, Pick::First].map(way).into()
}

/// On a page, a message announces it, or its row has what was sent.
fn in_page(
    text: &str,
    span: Range<usize>,
    delimiters: Delimiters<'_>,
    sent: &[String],
) -> Vec<Link> {
    let news = regex!("(?i-u)success|(?:was|been|is) (?:added|created|saved)|notice|flash|alert");
    let near = text.floor_char_boundary(span.start.saturating_sub(NEAR))
        ..text.floor_char_boundary(span.end + NEAR);
    let lines = template::lines(&text[near.clone()]);
    let mut lines = lines.into_iter().map(|line| json::span(text, line));
    let Some(line) = lines.find(|line| line.contains(&span.start)) else {
        return Vec::new();
    };
    let group = match text[span.clone()].bytes().all(|byte| byte.is_ascii_digit()) {
        true => r"([0-9]+)(?-u:\b)".to_owned(),
        false => format!("([^{}]{{{},}})", delimiters.ends, span.len() * 3 / 4),
    };
    let way = |lead: &str, pick| {
        let pattern = Pattern::new(&format!("{}{group}", regex::escape(lead)), ["", ""]).ok()?;
        let source = Source::Part(Part::Body, Some(pattern), delimiters.coding);
        Some(Link::unnamed(source, pick))
    };
    let is_only = |Link { source, .. }: &Link| {
        let Source::Part(_, Some(pattern), _) = source else {
            return false;
        };
        let mut all = pattern.regex.captures_iter(text);
        all.all(|found| found[1] == text[span.clone()])
    };
    // A number or a value that was sent may be another next time.
    let start = text.ceil_char_boundary(line.start.max(span.start.saturating_sub(QUOTED)));
    let mut parts = text[start..span.start].rsplit(|letter: char| letter.is_ascii_digit());
    let lead = parts.next().unwrap_or_default();
    let is_announced = news.is_match(&text[line.clone()]);
    let is_listed = sent
        .iter()
        .any(|value| value.len() > 2 && text[line.clone()].contains(&**value));
    let announced = way(lead.trim_start(), None)
        .filter(|way| is_announced && lead.len() >= delimiters.before.len() && is_only(way));
    let is_path = delimiters.attribute.is_none() && !delimiters.before.is_empty();
    let mut ways = Vec::from_iter(announced);
    if is_path && (is_announced || is_listed) {
        for pick in [Pick::Largest, Pick::Last, Pick::First] {
            ways.extend(way(delimiters.before, Some(pick)));
        }
    }
    ways
}
