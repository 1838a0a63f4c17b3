//! Keys in JSON that are tokens, as in a map of sessions.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};
use testrig_plan::{PlainPath, Segment};
use testrig_secrets::Secrecy;

use super::names::singular;
use crate::shapes::{self, UUID, regex};

/// A shorter key is a token only in an object that is named for tokens.
const SHORTEST: usize = 20;

/// Whether `key` is one, in an object under the key `parent`.
fn is_token(key: &str, parent: &str) -> bool {
    /// Records have such ids. The second is MongoDB's.
    static RECORD: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!("^(?:{UUID}|[0-9a-f]{{24}})$")));
    if !shapes::is_generated(key) {
        return false;
    }
    let changes = |class: fn(&u8) -> bool| {
        let pairs = key.as_bytes().windows(2);
        pairs.filter(|two| class(&two[0]) != class(&two[1])).count()
    };
    // The name of a field changes far less often between letters and digits, or between cases.
    let is_random =
        changes(u8::is_ascii_digit) >= 4 || changes(u8::is_ascii_lowercase) * 5 >= key.len() * 2;
    let one = singular(parent);
    match Secrecy::of(&one) {
        Secrecy::None => {
            is_random && key.len() >= SHORTEST && !key.contains(['.', '/']) && !RECORD.is_match(key)
        }
        _ => is_random || one != parent,
    }
}

/// Whether the last step of a way into JSON is one.
pub(super) fn ends_in_one(trail: &[Segment<'_>]) -> bool {
    let [before @ .., Segment::Key(key)] = trail else {
        return false;
    };
    let parent = before.iter().rev().find_map(|step| match step {
        Segment::Key(parent) => Some(&**parent),
        _ => None,
    });
    is_token(key, parent.unwrap_or_default())
}

/// Where such keys are in a text, which may have placeholders and so be no JSON.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let likely = regex!(r#""[0-9A-Za-z_+/=.~%|-]{8,}"[ \t]*:"#);
    let part_pattern = regex!(r#""(?:[^"\\]|\\.)*"(?:[ \t]*:)?|[{}]"#);
    let key = |written| str::trim_end_matches(written, [':', ' ', '\t']).trim_matches('"');
    let is_likely = |found: regex::Match<'_>| shapes::is_generated(key(&text[found.range()]));
    if !text.trim_start().starts_with(['{', '[']) || !likely.find_iter(text).any(is_likely) {
        return Vec::new();
    }
    let (mut spans, mut parents, mut last) = (Vec::new(), Vec::new(), "");
    for part in part_pattern.find_iter(text) {
        match part.as_str() {
            "{" => parents.push(last),
            "}" => last = parents.pop().unwrap_or_default(),
            written if written.ends_with(':') => {
                last = key(written);
                if is_token(last, parents.last().copied().unwrap_or_default()) {
                    spans.push(crate::json::span(text, last));
                }
            }
            _ => {}
        }
    }
    spans
}

/// The path with `*` for each token, and for each key that `is_known`. `None` if it has neither.
pub(super) fn folded(path: &PlainPath, is_known: impl Fn(&str) -> bool) -> Option<PlainPath> {
    let steps = path.0.iter().enumerate().map(|(at, step)| match step {
        Segment::Key(key) if ends_in_one(&path.0[..=at]) || is_known(key) => Segment::Any,
        other => other.clone(),
    });
    Some(PlainPath(steps.collect())).filter(|folded| folded != path)
}
