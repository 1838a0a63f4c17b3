//! Finds the values in a text that are secret by their name or their shape.

use std::ops::Range;

use crate::escapes::{Layer, layers};
use crate::{HIDDEN, Secrecy, columns, is_distinct, pairs, shapes};

/// A shorter cookie, such as `lang=en`, would turn up elsewhere by chance.
const SHORTEST_SESSION: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub range: Range<usize>,
    /// False for a short cookie with an everyday name, which is masked only in its header.
    pub is_credential: bool,
    /// The name beside the secret, or a word for its shape.
    pub name: String,
}

impl Found {
    pub(crate) fn credential(name: &str, range: Range<usize>) -> Self {
        Self {
            range,
            name: name.to_owned(),
            is_credential: true,
        }
    }
}

pub(crate) fn is_session(name: &str, value: &[u8]) -> bool {
    value.len() >= SHORTEST_SESSION || Secrecy::of(name) >= Secrecy::Likely
}

/// Finds the secrets in a text, in order and apart from each other.
pub fn find(text: &str) -> Vec<Found> {
    in_layers(text, &layers(text.as_bytes()))
}

/// The credentials in a text that would not turn up by chance, each with its escapes and without them.
pub fn credentials_in(text: &str) -> Vec<String> {
    let found = find(text).into_iter().filter(|one| one.is_credential);
    let readings = found.flat_map(|one| layers(text[one.range].as_bytes()));
    let values = readings.filter_map(|layer| String::from_utf8(layer.text).ok());
    let unquoted = |line: &str| line.trim_matches(['"', '\\']).to_owned();
    let lines = values.flat_map(|value| Vec::from_iter(value.lines().map(unquoted)));
    lines.filter(|line| is_distinct(line)).collect()
}

/// Finds the secrets in the `value` of a header, a field or a variable that has this `name`.
pub fn find_in_field(name: &str, value: &str) -> Vec<Found> {
    let mut found = find(value);
    pairs::add_value(name, value.as_bytes(), 0..value.len(), &mut found);
    joined(value, found)
}

pub(crate) fn in_layers(text: &str, layers: &[Layer]) -> Vec<Found> {
    let mut all = Vec::new();
    for layer in layers {
        let mut found = Vec::new();
        pairs::find(&layer.text, &mut found);
        shapes::find(&layer.text, &mut found);
        columns::find(&layer.text, &mut found);
        all.extend(found.into_iter().map(|one| Found {
            range: layer.trace(one.range),
            ..one
        }));
    }
    joined(text, all)
}

/// Joins the finds that overlap, and drops what is masked already.
fn joined(text: &str, mut found: Vec<Found>) -> Vec<Found> {
    for Found { range, .. } in &mut found {
        *range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
    }
    found.retain(|one| !one.range.is_empty() && !is_masked(&text[one.range.clone()]));
    found.sort_by_key(|one| one.range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
            earlier.is_credential |= later.is_credential;
            if Secrecy::of(&later.name) > Secrecy::of(&earlier.name) {
                earlier.name = std::mem::take(&mut later.name);
            }
        }
        overlaps
    });
    found
}

fn is_masked(value: &str) -> bool {
    let tag = value
        .strip_prefix(HIDDEN)
        .map(|rest| rest.trim_matches('*'));
    tag.is_some_and(|tag| tag.len() <= 4 && tag.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
