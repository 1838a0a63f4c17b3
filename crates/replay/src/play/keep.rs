//! From an answer to the response that a script would hold.

use std::collections::HashMap;
use std::ops::Range;

use super::pass::Scope;
use crate::compare::as_json;
use crate::json::{self, DEEPEST, Kind};
use crate::placeholders::{self, PlaceholderNumbers};
use crate::script::Body;
use crate::{Case, Response, headers};

/// Whatever is still as it was `expected` keeps its recorded placeholder. Other values get one if they are known.
pub(super) fn keep(
    scope: Scope<'_>,
    case: &Case,
    expected: &Response,
    mut actual: Response,
) -> Response {
    (actual.headers).retain(|(name, value)| {
        headers::is_recorded(name, value)
            || case.response.header(name).is_some() && !headers::is_compared(name)
    });
    // Learning looks at the bytes of a file that varies.
    if !scope.replayer.is_learning {
        actual = actual.trimmed(|_, _| true);
    }
    if case.response.body == Body::Unknown {
        actual.body = Body::Unknown;
    }
    let numbers = PlaceholderNumbers::default();
    let recorded = numbers.put_in_response(&case.response);
    let restored = actual.map(|header, bytes| {
        let texts = [&recorded, expected, &actual]
            .map(|one| header.map_or_else(|| one.text(), |name| one.header(name)));
        let [Some(old), Some(filled), Some(new)] = texts else {
            return bytes.to_vec();
        };
        let mut edits = Vec::new();
        match [old, filled, new].map(|text| {
            as_json(expected, text).filter(|_| header.is_none() && PlaceholderNumbers::is_in(old))
        }) {
            [Some(old), Some(filled), Some(root)] => {
                in_json([old, filled, root], (new, 0), &mut edits)
            }
            _ if new.as_bytes() == bytes => in_lines([old, filled, new], &mut edits),
            _ => {}
        }
        edits.sort_by_key(|(span, _)| span.start);
        placeholders::splice(bytes, edits)
    });
    let blanked = scope.known().blank_response(&restored, &case.request.path);
    blanked.map(|_, text| placeholders::name_hidden(&numbers.take_out(text)))
}

fn in_lines<'a>([old, filled, new]: [&'a str; 3], edits: &mut Vec<(Range<usize>, &'a str)>) {
    let pairs = filled.lines().zip(old.lines());
    let pairs = pairs.filter(|(_, old)| PlaceholderNumbers::is_in(old));
    let recorded = HashMap::<_, _>::from_iter(pairs);
    if !recorded.is_empty() && old.lines().count() == filled.lines().count() {
        let edit = |line| Some((json::span(new, line), *recorded.get(line)?));
        edits.extend(new.lines().filter_map(edit));
    }
}

fn in_json<'a>(
    values: [&'a str; 3],
    (document, depth): (&str, usize),
    edits: &mut Vec<(Range<usize>, &'a str)>,
) {
    let [old, filled, new] = values;
    match Kind::of(new) {
        kind if kind != Kind::of(filled) || !PlaceholderNumbers::is_in(old) || depth >= DEEPEST => {
        }
        _ if json::canonical(filled) == json::canonical(new) => {
            edits.push((json::span(document, new), old))
        }
        Kind::Object => {
            let [old, filled, new] = values.map(json::members);
            let new = HashMap::<_, _>::from_iter(new.into_iter().map(|one| (one.key, one.value)));
            for (old, filled) in old.iter().zip(&filled) {
                new.get(&filled.key).into_iter().for_each(|new| {
                    in_json([old.value, filled.value, new], (document, depth + 1), edits)
                });
            }
        }
        Kind::List => {
            let [old, filled, new] = values.map(json::items);
            for ((old, filled), new) in old.into_iter().zip(filled).zip(new) {
                in_json([old, filled, new], (document, depth + 1), edits);
            }
        }
        _ => {}
    }
}
