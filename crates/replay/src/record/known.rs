//! Values that have names, and how they are taken out of a text.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use percent_encoding::{CONTROLS, utf8_percent_encode};
use testrig_http::Escape;
use testrig_plan::Filter;

use super::fields::{self, Field, Place};
use super::names::NameMeaning;
use super::secrets;
use crate::headers::SET_COOKIE;
use crate::placeholders::{self, HOST, ORIGIN};
use crate::{Request, Response, json, shapes};

/// The filters that are tried for the spelling of a recorded value, in this order.
const USUAL_FILTERS: [Filter; 6] = [
    Filter::None,
    Filter::Url(1),
    Filter::Form,
    Filter::Raw,
    Filter::Decoded,
    Filter::Json(1),
];

/// A shorter value is known only in a field with a fitting name.
const SHORTEST_ANYWHERE: usize = 6;
/// An id this long is the same thing under any name for an id.
pub(super) const LONG_ID: usize = 5;

/// Things by the values that they are about. `7` is one thing as an order, and another as an item.
pub(super) struct Index<T>(HashMap<String, Vec<(NameMeaning, T)>>);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Index<T> {
    pub fn insert(&mut self, value: &str, label: &str, thing: T) {
        let meaning = NameMeaning::of(label);
        let things = self.0.entry(value.to_owned()).or_default();
        things.retain(|(other, _)| *other != meaning);
        things.push((meaning, thing));
    }

    /// The latest entry for a value.
    pub fn find(&self, value: &str, label: &str) -> Option<&T> {
        let (things, meaning) = (self.0.get(value)?, NameMeaning::of(label));
        let is_unmistakable = shapes::is_generated(value);
        let fits = |other: &NameMeaning| {
            let same_noun = (&other.noun, other.is_id) == (&meaning.noun, meaning.is_id);
            is_unmistakable
                || same_noun
                || other.is_secret && meaning.is_secret
                || other.is_id && meaning.is_id && value.len() >= LONG_ID
        };
        Some(&things.iter().rfind(|(other, _)| fits(other))?.1)
    }
}

#[derive(Default)]
pub(crate) struct Known {
    /// Names, each with whether it is the decoded form of its value that is meant.
    names: Index<(String, bool)>,
    /// The name and the value for each way in which a long value may be written.
    spellings: HashMap<Vec<u8>, (String, String)>,
    /// The lengths of the spellings, by how they start.
    lengths: HashMap<[u8; SHORTEST_ANYWHERE], BTreeSet<usize>>,
    /// The names of declared secrets, by their values.
    declared: HashMap<String, String>,
    pub short: super::short::ShortSecrets,
    origin: String,
}

impl Known {
    pub fn set_origin(&mut self, origin: &str) {
        origin.clone_into(&mut self.origin);
    }

    /// A `supplied` value, such as a password, is known anywhere unless it is a short, plain word or number.
    pub fn add(&mut self, name: &str, value: &str, supplied: bool) {
        self.names
            .insert(&placeholders::decoded(value), name, (name.to_owned(), true));
        self.names.insert(value, name, (name.to_owned(), false));
        let is_plain =
            value.chars().all(char::is_alphabetic) || value.chars().all(char::is_numeric);
        if !(shapes::is_generated(value)
            || supplied && (!is_plain || value.len() >= 10) && NameMeaning::of(name).is_secret)
        {
            return;
        }
        self.add_spellings(name, value);
    }

    /// Adds a value that is said to be secret. It is known in any field, under any name.
    pub fn add_declared(&mut self, name: &str, value: &str) {
        self.declared.insert(value.to_owned(), name.to_owned());
        self.add(name, value, true);
        self.add_spellings(name, value);
        // The value is also spelled as a client puts it into a URL, and as JSON in ASCII has it.
        let in_query = utf8_percent_encode(value, CONTROLS).to_string();
        let in_json = Escape::Json.spell(value, Filter::None);
        let in_ascii = in_json.encode_utf16().map(|unit| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        });
        let in_url = Escape::Url.spell(value, Filter::None);
        for spelling in [in_url, in_query, in_ascii.collect()] {
            self.add_spelling(spelling.into(), name, value);
        }
    }

    fn add_spelling(&mut self, spelling: Vec<u8>, name: &str, value: &str) {
        if let Some(start) = spelling.first_chunk() {
            let lengths = self.lengths.entry(*start).or_default();
            lengths.insert(spelling.len());
            self.spellings
                .insert(spelling, (name.to_owned(), value.to_owned()));
        }
    }

    /// The placeholder that gives these very bytes of a declared secret again.
    fn exact_placeholder(&self, written: &[u8], place: Escape) -> Option<String> {
        let (_, value) = self.spellings.get(written)?;
        let name = self.declared.get(value)?;
        let is_exact = |&filter: &Filter| place.spell(value, filter).as_bytes() == written;
        // Where nothing is escaped, the field knows best what another value would need.
        (written != place.spell(value, Filter::Url(1)).as_bytes())
            .then(|| USUAL_FILTERS.into_iter().find(is_exact))?
            .map(|filter| filter.placeholder(name))
    }

    fn add_spellings(&mut self, name: &str, value: &str) {
        for place in [Escape::None, Escape::Component, Escape::Json, Escape::Xml] {
            for filter in [Filter::None, Filter::Form, Filter::Decoded, Filter::Json(1)] {
                self.add_spelling(place.spell(value, filter).into(), name, value);
            }
        }
    }

    pub(super) fn placeholder(&self, field: &Field<'_>) -> Option<String> {
        if let Some(name) = self.declared.get(&*field.value) {
            return Some(field.filter.placeholder(name));
        }
        let (name, is_decoded) = self.names.find(&field.value, &field.label)?;
        Some(match is_decoded {
            true => Filter::Decoded.placeholder(name),
            false => field.filter.placeholder(name),
        })
    }

    /// Whether a text is the value of a secret that is known wherever it stands.
    pub(super) fn is_secret(&self, text: &str) -> bool {
        (self.spellings.get(text.as_bytes())).is_some_and(|(name, value)| {
            NameMeaning::of(name).is_secret || self.declared.contains_key(value)
        })
    }

    /// Long values, wherever a word starts with one. Binary data has no words: a length or a tag may be any byte.
    fn anywhere(&self, text: &[u8], place: Escape, edits: &mut Vec<(Range<usize>, String)>) {
        if self.lengths.is_empty() {
            return;
        }
        let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        let is_binary = text.iter().any(is_control) || str::from_utf8(text).is_err();
        let is_start = |&at: &usize| {
            at == 0
                || is_binary
                || !text[at - 1].is_ascii_alphanumeric()
                || at >= 3 && text[at - 3] == b'%'
                || at >= 2 && text[at - 2] == b'\\'
        };
        for at in (0..text.len()).filter(is_start) {
            let start = text[at..].first_chunk();
            let lengths = start.and_then(|start| self.lengths.get(start));
            let found = lengths.into_iter().flatten().rev().find_map(|&length| {
                let (spelling, next) = (text.get(at..at + length)?, text.get(at + length));
                self.spellings
                    .get_key_value(spelling)
                    .filter(|_| is_binary || !next.is_some_and(u8::is_ascii_alphanumeric))
            });
            if let Some((spelling, (name, value))) = found {
                let filter = USUAL_FILTERS
                    .into_iter()
                    .find(|&filter| place.spell(value, filter).as_bytes() == *spelling);
                let is_in_json = place == Escape::Json && spelling.contains(&b'\\');
                let filter = filter.unwrap_or(match is_in_json {
                    true => Filter::None,
                    false => Filter::Raw,
                });
                edits.push((at..at + spelling.len(), filter.placeholder(name)));
            }
        }
    }

    fn origins(&self, text: &[u8], place: Escape, edits: &mut Vec<(Range<usize>, String)>) {
        let Some(host) = host_of(&self.origin).filter(|_| !self.origin.is_empty()) else {
            return;
        };
        let mut add = |spelling: &str, placeholder: String, fits: &dyn Fn(&[u8], &[u8]) -> bool| {
            for span in placeholders::places(text, spelling) {
                let (before, after) = (&text[..span.start], &text[span.end..]);
                if !continues_a_host(after) && fits(before, after) {
                    edits.push((span, placeholder.clone()));
                }
            }
        };
        let plain = match place {
            Escape::Component => Filter::Raw,
            _ => Filter::None,
        };
        add(&self.origin, plain.placeholder(ORIGIN), &|_, _| true);
        let encoded = place.spell(&self.origin, Filter::Url(1));
        add(&encoded, Filter::Url(1).placeholder(ORIGIN), &|_, _| true);
        // A bare name may be part of a mail address or of prose, which stay as they are on any server.
        add(host, plain.placeholder(HOST), &|before, after| {
            let is_quoted = before.ends_with(b"\"") && after.starts_with(b"\"");
            let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'.';
            before.ends_with(b"//")
                || before.ends_with(br"\/\/")
                || is_quoted
                || host.contains(':') && !before.last().is_some_and(is_name)
        });
    }

    /// A placeholder for each value in `text`, in order. Of two that start together, the longer is first.
    pub(super) fn edits(
        &self,
        text: &[u8],
        place: Place<'_>,
        subject: &str,
        is_request: bool,
    ) -> Vec<(Range<usize>, String)> {
        let (mut edits, mut start) = (Vec::new(), 0);
        for chunk in text.utf8_chunks().filter(|_| !self.names.0.is_empty()) {
            let mut visit = |field: Field<'_>| {
                let span = start + field.span.start..start + field.span.end;
                let exact = (text.get(span.clone()))
                    .filter(|_| place.escape() == Escape::Component)
                    .and_then(|written| self.exact_placeholder(written, Escape::Component));
                let placeholder = exact.or_else(|| self.placeholder(&field));
                edits.extend(placeholder.map(|placeholder| (span, placeholder)));
            };
            fields::visit(chunk.valid(), place, subject, &mut visit);
            if is_request {
                secrets::in_request(chunk.valid(), place)
                    .into_iter()
                    .for_each(visit);
            }
            start += chunk.valid().len() + chunk.invalid().len();
        }
        self.anywhere(text, place.escape(), &mut edits);
        self.short.find(text, &mut edits);
        self.origins(text, place.escape(), &mut edits);
        if matches!(place, Place::Header(name) if name.eq_ignore_ascii_case(SET_COOKIE)) {
            let whole = str::from_utf8(text).unwrap_or_default();
            let attributes = whole.split(';').skip(1);
            for (name, host) in attributes.filter_map(|one| one.split_once('=')) {
                if name.trim().eq_ignore_ascii_case("domain") {
                    edits.push((json::span(whole, host), Filter::None.placeholder(HOST)));
                }
            }
        }
        edits.sort_by_key(|(span, _)| (span.start, usize::MAX - span.end));
        edits
    }

    /// `text` with a placeholder for each value, and with no other.
    fn blank(&self, text: &[u8], place: Place<'_>, subject: &str, is_request: bool) -> Vec<u8> {
        let text = placeholders::literal(text);
        placeholders::splice(&text, self.edits(&text, place, subject, is_request))
    }

    pub fn blank_request(&self, request: &Request) -> Request {
        let subject = fields::subject(&request.path);
        fields::map_request(request, |text, place| {
            self.blank(text, place, &subject, true)
        })
    }

    /// `path` is that of the response's request.
    pub fn blank_response(&self, response: &Response, path: &str) -> Response {
        let (subject, body) = (fields::subject(path), Place::body_of(response));
        response.map(|header, text| match header {
            None if response.text().is_none() => {
                let (text, mut edits) = (placeholders::literal(text), Vec::new());
                self.anywhere(&text, body.escape(), &mut edits);
                self.short.find(&text, &mut edits);
                edits.sort_by_key(|(span, _)| span.start);
                placeholders::splice(&text, edits)
            }
            _ => self.blank(text, header.map_or(body, Place::Header), &subject, false),
        })
    }

    /// A piece of a response, for people.
    pub fn show(&self, text: &str) -> String {
        // A piece has lost its key, so a secret must be known without one.
        let known = self.names.0.get(text.trim_matches('"'));
        let mut secrets = known.into_iter().flatten();
        if let Some((_, (name, _))) = secrets.find(|(meaning, _)| meaning.is_secret) {
            return text.replace(text.trim_matches('"'), &Filter::None.placeholder(name));
        }
        let place = Place::Body(if text.starts_with(['{', '[']) {
            Escape::Json
        } else {
            Escape::Xml
        });
        let blanked = placeholders::name_hidden(&self.blank(text.as_bytes(), place, "", false));
        placeholders::string(placeholders::fill(&blanked, Escape::None, |_| None))
            .replace(placeholders::MISSING_MARK, placeholders::MISSING)
    }
}

/// Whether the text `after` a host's name makes it a longer name, or adds a port.
pub(crate) fn continues_a_host(after: &[u8]) -> bool {
    matches!(after, [b'.' | b':' | b'-', next, ..] | [next, ..] if next.is_ascii_alphanumeric())
}

pub(crate) fn host_of(origin: &str) -> Option<&str> {
    origin.split('/').nth(2)
}
