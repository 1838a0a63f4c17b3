//! The secrets that `testrig_secrets` finds in a request or a response, and what a script has in their place.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use testrig_http::Escape;
use testrig_plan::Filter;
use testrig_secrets::{Found, HIDDEN, Mask, Secrecy, find, find_in_field, is_distinct, words};

use super::fields::{Field, Place, map_request};
use super::{Known, names, token_keys};
use crate::headers::SET_COOKIE;
use crate::placeholders::{self, HIDDEN_MARK};
use crate::rules::Coding;
use crate::{Request, Response, json, shapes};

/// A shorter value under a secret's name is data, as in `"pass": 12`.
const SHORTEST: usize = 4;
/// A longer value that no machine made up is more than a password.
const LONGEST_PASSWORD: usize = 100;
/// The most secrets of one response that are looked for where they have no name.
const MOST_ECHOED: usize = 50;
/// How much of what comes before a value tells where it stands.
const LEAD: usize = 12;

/// Stars and a short hash. It is the same in every run, so a change of the value is still seen.
fn sealed(value: &str) -> String {
    static MASK: LazyLock<Mask> = LazyLock::new(|| Mask::salted("script"));
    MASK.in_place_of(value)
}

/// The secrets in a text that are not placeholders already.
fn secrets(text: &str, place: Place<'_>) -> Vec<Found> {
    let mut found = match place {
        Place::Header(name) => find_in_field(name, text),
        _ => find(text),
    };
    if let Place::Header(_) = place {
        // The next cookie or attribute starts there.
        for one in &mut found {
            one.range.end -= usize::from(text[..one.range.end].ends_with(';'));
        }
    }
    let taken = Vec::from_iter(placeholders::find(text.as_bytes()).map(|blank| blank.span));
    // A client makes such a key up for each request.
    found.retain(|one| {
        !overlaps(&taken, &one.range) && !one.name.to_lowercase().contains("idempoten")
    });
    found
}

/// `spans` are in order.
fn overlaps(spans: &[Range<usize>], range: &Range<usize>) -> bool {
    let next = spans.partition_point(|span| span.end <= range.start);
    spans.get(next).is_some_and(|span| span.start < range.end)
}

/// The secrets in a text of a request, also within a value: in a query in JSON, in JSON in a form, in a URL.
pub(super) fn in_request<'a>(text: &'a str, place: Place<'_>) -> Vec<Field<'a>> {
    let unquoted = |text: &str| json::text(&format!("\"{text}\"")).into_owned();
    let field = |Found { range, name, .. }: Found| {
        let lead =
            &text[text.floor_char_boundary(range.start.saturating_sub(10 * LEAD))..range.start];
        let [lead, mut value, next] = [
            lead,
            &text[range.clone()],
            &text[range.end..text.ceil_char_boundary(range.end + 6)],
        ]
        .map(|part| match place.escape() {
            Escape::Component => placeholders::decoded(&part.replace('+', " ")).into_owned(),
            Escape::Xml => Coding::Html.undo(part).into_owned(),
            _ => part.to_owned(),
        });
        // A quote has 0, 1, 3 or 7 backslashes, by the strings that it stands in.
        let is_attribute = place.escape() == Escape::Xml && lead.ends_with("=\"");
        let quoted = lead.strip_suffix('"').filter(|_| !is_attribute);
        let backslashes = quoted.map(|rest| rest.len() - rest.trim_end_matches('\\').len());
        let quotes = backslashes.map_or(0, |count| 1 + (1 + count).ilog2().min(2) as u8);
        let own = u8::from(place.escape() == Escape::Json);
        (0..quotes.max(own)).for_each(|_| value = unquoted(&value));
        let mut words = lead.rsplit([' ', '"', '\n', '>']);
        let word = words.next().unwrap_or_default();
        let is_nested = place.escape() != Escape::Component || !text[..range.start].ends_with('=');
        let is_in_url =
            is_nested && (next.starts_with('@') || word.contains('?') && word.ends_with('='));
        let filter = match quotes.saturating_sub(own) {
            _ if is_in_url && place.escape() == Escape::Component => Filter::Url(2),
            _ if is_in_url => Filter::Url(1),
            0 => Filter::None,
            depth => Filter::Json(depth),
        };
        if is_in_url {
            value = placeholders::decoded(&value).into_owned();
        }
        Field {
            span: range,
            value: value.into(),
            label: name.into(),
            filter,
            is_secret: true,
            ..Field::default()
        }
    };
    secrets(text, place).into_iter().map(field).collect()
}

/// The request with a variable for each secret that was typed into it.
pub(crate) fn without_secrets(request: &Request) -> Request {
    map_request(request, |bytes, place| {
        let fields = in_request(str::from_utf8(bytes).unwrap_or_default(), place);
        let edits = fields.into_iter().map(|field| {
            let name = names::variable(&field.label);
            (field.span, field.filter.placeholder(&name))
        });
        placeholders::splice(bytes, edits)
    })
}

/// Whether a value under a secret's name is a label or a complaint, as in `"password": "Password is too short"`.
pub(super) fn is_prose(name: &str, value: &str, status: u16) -> bool {
    let (word, lower) = (words(name).pop().unwrap_or_default(), value.to_lowercase());
    let is_sentence = value.contains(' ') && !value.contains('\n');
    is_sentence && (status >= 400 || lower.contains(&word)) || lower == word && lower != value
}

/// The secrets in one text of a response, each with what stands for it. A token is made afresh, so any other may take
/// its place. What may as well be data, such as a `code`, is sealed.
fn in_response(
    text: &str,
    header: Option<&str>,
    response: &Response,
) -> Vec<(Range<usize>, Cow<'static, str>)> {
    let kind = response.content_type();
    let is_code = header.is_none() && (kind.contains("script") || kind.contains("css"));
    let is_cookie = header.is_some_and(|name| name.eq_ignore_ascii_case(SET_COOKIE));
    let stand_in = |Found { range, name, .. }: Found| {
        let value = &text[range.clone()];
        let is_generated = shapes::is_generated(value);
        let is_number = value.parse::<f64>().is_ok() && !text[range.end..].starts_with(['"', '\\']);
        let is_plain = value.len() <= LONGEST_PASSWORD && !value.contains(['<', '{', ';']);
        // Under `credentials`, a `scope` has a name of its own.
        let key = text[..range.start]
            .trim_end_matches([' ', '"'])
            .strip_suffix("\":");
        let is_member = key.is_some_and(|key| !key.ends_with(&name) && !key.ends_with("value"));
        let is_fresh = match Secrecy::of(&name) {
            _ if is_cookie => true,
            _ if value.len() < SHORTEST
                || is_prose(&name, value, response.status)
                || is_code && !is_generated =>
            {
                return None;
            }
            Secrecy::Certain => is_generated || is_plain && !is_member,
            _ if is_number => return None,
            Secrecy::Likely
                if is_generated || name.to_lowercase().ends_with("token") && is_plain =>
            {
                true
            }
            _ if !is_distinct(value) && value.chars().all(char::is_alphabetic) => return None,
            _ => name.starts_with("cookie_"),
        };
        Some(match is_fresh {
            true => (range, HIDDEN_MARK.into()),
            false => (range, sealed(value).into()),
        })
    };
    let place = header.map_or(Place::Body(Escape::None), Place::Header);
    let mut found = Vec::from_iter(secrets(text, place).into_iter().filter_map(stand_in));
    // Keys are sealed, so that those of one object stay apart.
    let mut keys = token_keys::find(text);
    keys.retain(|_| header.is_none());
    found.retain(|(span, _)| !overlaps(&keys, span));
    for span in keys {
        found.push((span.clone(), sealed(&text[span]).into()));
    }
    found.sort_by_key(|(span, _)| span.start);
    found
}

impl Known {
    /// `response` without the secrets that have no name here. One that the `expected` response has stays as that has it.
    pub fn hide(&self, response: &Response, expected: Option<&Response>) -> Response {
        let body = Place::body_of(response);
        let is_expected = |part: &str| {
            (expected.iter().flat_map(|one| one.texts()))
                .any(|old| memchr::memmem::find(old, part.as_bytes()).is_some())
        };
        let has_seals = is_expected(HIDDEN);
        response.map(|header, bytes| {
            let text = str::from_utf8(bytes).unwrap_or_default();
            let mut edits = in_response(text, header, response);
            if edits.is_empty() {
                return bytes.to_vec();
            }
            let named = self.edits(bytes, header.map_or(body, Place::Header), "", false);
            let mut named = Vec::from_iter(named.into_iter().map(|(span, _)| span));
            named.dedup_by(|next, kept| next.start < kept.end);
            edits.retain_mut(|(span, stand_in)| {
                let lead =
                    &text[text.floor_char_boundary(span.start.saturating_sub(LEAD))..span.start];
                let lead = lead.rsplit([',', '{']).next().unwrap_or_default();
                let value = &text[span.clone()];
                if has_seals && is_expected(&sealed(value)) {
                    *stand_in = sealed(value).into();
                }
                !overlaps(&named, span)
                    && !is_expected(&[if is_distinct(value) { "" } else { lead }, value].concat())
            });
            let distinct = edits
                .iter()
                .filter(|(span, _)| is_distinct(&text[span.clone()]));
            let echoes = Vec::from_iter(distinct.take(MOST_ECHOED).flat_map(|(span, stand_in)| {
                let places = text.match_indices(&text[span.clone()]);
                places.map(|(at, value)| (at..at + value.len(), stand_in.clone()))
            }));
            edits.extend(echoes);
            edits.sort_by_key(|(span, _)| span.start);
            let edits = edits
                .iter()
                .map(|(span, own)| (span.clone(), own.as_bytes()));
            placeholders::splice(bytes, edits)
        })
    }
}

/// A text for people, without the secrets that a script itself holds. `name` is that of its field, if it has one.
pub(crate) fn masked_field(name: &str, text: &str) -> String {
    let value = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(text);
    let (start, place) = (json::span(text, value).start, Place::Header(name));
    let is_secret = |one: &Found| {
        let value = &value[one.range.clone()];
        let is_data = Secrecy::of(&one.name) < Secrecy::Certain && !is_distinct(value);
        value.len() >= SHORTEST
            && !is_data
            && !is_prose(&one.name, value, 200)
            && value != placeholders::MISSING
    };
    let found = secrets(value, place).into_iter().filter(is_secret);
    let spans = found.map(|one| (start + one.range.start..start + one.range.end, HIDDEN));
    placeholders::splice_text(text, spans)
}

/// Seals the secrets that a script itself holds, in a response that others will see.
pub(crate) fn seal(response: &Response) -> Response {
    response.map(|header, bytes| {
        let text = str::from_utf8(bytes).unwrap_or_default();
        let found = in_response(text, header, response).into_iter();
        let spans = found.map(|(span, _)| span);
        // Stars in place of a number would be no JSON.
        let spans = spans.filter(|span| text[span.clone()].parse::<f64>().is_err());
        placeholders::splice(bytes, spans.map(|span| (span.clone(), sealed(&text[span]))))
    })
}

/// Undoes [`seal`] for the secrets that the `recorded` response has.
pub(crate) fn unseal(response: &Response, recorded: &Response) -> Response {
    response.map(|header, bytes| {
        let old = header.map_or_else(|| recorded.text(), |name| recorded.header(name));
        let text = str::from_utf8(bytes).unwrap_or_default();
        let Some(old) = old.filter(|_| text.contains(HIDDEN)) else {
            return bytes.to_vec();
        };
        let values = in_response(old, header, recorded).into_iter();
        let values = values.map(|(span, _)| (sealed(&old[span.clone()]), &old[span]));
        let (values, length) = (HashMap::<_, _>::from_iter(values), sealed("").len());
        let places = text.match_indices(HIDDEN).map(|(at, _)| at..at + length);
        let edits = places.filter_map(|span| Some((span.clone(), *values.get(text.get(span)?)?)));
        placeholders::splice(bytes, edits)
    })
}
