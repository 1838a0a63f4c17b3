//! Placeholders in a script's texts: `{{ name }}`, `{{ name | url }}`, and `{{ '{{' }}` for the braces.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use regex::bytes::regex;
use testrig_http::Escape;
use testrig_plan::Filter;

use crate::Response;

/// The server that is spoken to, as in `http://shop:8080`, and the part after the slashes.
pub(crate) const ORIGIN: &str = "origin";
pub(crate) const HOST: &str = "host";

/// In a response, any token under a secret's name.
pub(crate) const HIDDEN: &str = "hidden";
/// The marks that stand for a hidden token while answers are compared, and for a link with no value. JSON can hold them with or without quotes.
pub(crate) const HIDDEN_MARK: &str = "7307193551406001";
pub(crate) const MISSING_MARK: &str = "7307193551407001";
/// How people see a linked value that is missing.
pub(crate) const MISSING: &str = "(a linked value)";

/// Stored scripts have any other filter as text, unescaped.
fn is_for_scripts(filter: &Filter) -> bool {
    use Filter::{Decoded, Form, Json, Raw, Url};
    matches!(filter, Raw | Form | Decoded | Url(1..=2) | Json(1..=3))
}

pub(crate) struct Placeholder<'a> {
    pub span: Range<usize>,
    /// The placeholder for the braces themselves has no name.
    pub name: Option<&'a str>,
    pub filter: Filter,
}

/// A script holds recorded bytes, so whatever is not a name in braces is text, and never an error.
pub(crate) fn find(text: &[u8]) -> impl Iterator<Item = Placeholder<'_>> {
    let candidate =
        || regex!(r"\{\{ *(?:'\{\{'|([A-Za-z_][A-Za-z0-9_]*)(?: *\|([a-z |]+))?) *\}\}");
    let any = memchr::memmem::find(text, b"{{").map(|_| candidate().captures_iter(text));
    any.into_iter().flatten().filter_map(|found| {
        let group = |number| str::from_utf8(found.get(number)?.as_bytes()).ok();
        Some(Placeholder {
            span: found.get_match().range(),
            name: group(1),
            filter: match group(2) {
                Some(names) => Filter::named(names).filter(is_for_scripts)?,
                None => Filter::None,
            },
        })
    })
}

pub(crate) fn names(text: &[u8]) -> impl Iterator<Item = &str> {
    find(text).filter_map(|found| found.name)
}

/// A text in which nothing is a placeholder.
pub(crate) fn literal(text: &[u8]) -> Vec<u8> {
    let braces = find(text).map(|found| (found.span.start..found.span.start + 2, "{{ '{{' }}"));
    splice(text, braces)
}

/// A name with no value stays as it is written.
pub(crate) fn fill<'v>(
    text: &[u8],
    place: Escape,
    value_of: impl Fn(&str) -> Option<&'v str>,
) -> Vec<u8> {
    let filled = find(text).filter_map(|found| {
        let mut bytes = Vec::new();
        match found.name {
            Some(name) => place.write_filtered(value_of(name)?, found.filter, &mut bytes),
            None => bytes.extend(b"{{"),
        }
        Some((found.span, bytes))
    });
    splice(text, filled)
}

/// Makes the `edits`, which are in order. One that overlaps the one before is left out.
pub(crate) fn splice<T: AsRef<[u8]>>(
    text: &[u8],
    edits: impl IntoIterator<Item = (Range<usize>, T)>,
) -> Vec<u8> {
    let (mut spliced, mut done) = (Vec::with_capacity(text.len()), 0);
    for (span, replacement) in edits {
        if span.start >= done {
            spliced.extend(&text[done..span.start]);
            spliced.extend(replacement.as_ref());
            done = span.end;
        }
    }
    spliced.extend(&text[done..]);
    spliced
}

/// Makes `edits` that keep a text whole, as [`splice`] does.
pub(crate) fn splice_text<T: AsRef<[u8]>>(
    text: &str,
    edits: impl IntoIterator<Item = (Range<usize>, T)>,
) -> String {
    string(splice(text.as_bytes(), edits))
}

pub(crate) fn places<'a>(
    text: &'a [u8],
    value: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    memchr::memmem::find_iter(text, value).map(|at| at..at + value.len())
}

/// Puts the placeholder where its mark is.
pub(crate) fn name_hidden(text: &[u8]) -> Vec<u8> {
    let named = |place| (place, Filter::None.placeholder(HIDDEN));
    splice(text, places(text, HIDDEN_MARK).map(named))
}

/// Converts what is known to be UTF-8, such as a text that has been spliced with other text.
pub(crate) fn string(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Long numbers in place of placeholders. They fit within a JSON string and outside one, so texts
/// can be compared and patched without their values.
#[derive(Default)]
pub(crate) struct PlaceholderNumbers(RefCell<Vec<String>>);

impl PlaceholderNumbers {
    const START: &str = "7307193551408";
    const DIGITS: usize = 5;
    /// The one for the braces themselves, which is the same in all texts.
    const BRACES: &str = "730719355140899999";

    pub fn put(&self, text: &[u8]) -> Vec<u8> {
        let mut known = self.0.borrow_mut();
        let numbers = find(text).map(|found| {
            let Some(written) = found.name.map(|name| found.filter.placeholder(name)) else {
                return (found.span, Self::BRACES.to_owned());
            };
            let number = known.iter().position(|one| *one == written);
            let number = number.unwrap_or(known.len());
            if number == known.len() {
                known.push(written);
            }
            let digits = format!("{}{number:0width$}", Self::START, width = Self::DIGITS);
            (found.span, digits)
        });
        splice(text, numbers)
    }

    pub fn put_in_text(&self, text: &str) -> String {
        string(self.put(text.as_bytes()))
    }

    pub fn put_in_response(&self, response: &Response) -> Response {
        response.map(|_, text| self.put(text))
    }

    pub fn take_out(&self, text: &[u8]) -> Vec<u8> {
        let placeholders = memchr::memmem::find_iter(text, Self::START).filter_map(|start| {
            let middle = start + Self::START.len();
            let end = middle + Self::DIGITS;
            if text[start..].starts_with(Self::BRACES.as_bytes()) {
                return Some((start..end, "{{ '{{' }}".to_owned()));
            }
            let number: usize = str::from_utf8(text.get(middle..end)?).ok()?.parse().ok()?;
            Some((start..end, self.0.borrow().get(number)?.clone()))
        });
        splice(text, placeholders)
    }

    pub fn show(&self, text: &str) -> String {
        string(self.take_out(text.as_bytes()))
    }

    /// The number that stands for `{{ origin }}`.
    pub fn origin(&self) -> String {
        self.put_in_text(&Filter::None.placeholder(ORIGIN))
    }

    /// The text with the braces that a server sent, in place of their stand-in.
    pub fn with_braces(text: &str) -> Cow<'_, str> {
        match text.contains(Self::BRACES) {
            true => text.replace(Self::BRACES, "{{").into(),
            false => text.into(),
        }
    }

    pub fn is_one(text: &str) -> bool {
        text.len() == Self::START.len() + Self::DIGITS && text.starts_with(Self::START)
    }

    pub fn is_in(text: &str) -> bool {
        text.contains(Self::START)
    }
}

pub(crate) fn decoded(text: &str) -> Cow<'_, str> {
    percent_decode_str(text)
        .decode_utf8()
        .unwrap_or(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str) -> String {
        string(fill(text.as_bytes(), Escape::None, |_| Some("a b")))
    }

    #[test]
    fn a_placeholder_is_filled_through_its_filter() {
        let text = "{{x}} {{ x|form }} {{{ x | url |url }} {{ '{{' }}";
        assert_eq!(filled(text), "a b a+b {a%2520b {{");
    }

    #[test]
    fn braces_that_only_a_plan_would_fill_are_text() {
        for text in [
            "{{ x | text }}",
            "{{ x | number }}",
            "{{ x | url | url | url }}",
            "{{ x | json | json | json | json }}",
            "{{ x | }}",
            "{{ user.id }}",
            "{{\tx }}",
        ] {
            assert_eq!(filled(text), text);
        }
    }
}
