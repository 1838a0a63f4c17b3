//! Values that follow their name and a `:` or `=`: in headers, queries, forms, JSON, GraphQL,
//! configuration and logs. The text need not be whole or valid, since samples are cut.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::find::is_session;
use crate::{Found, Secrecy};

const LONGEST_NAME: usize = 100;
const SCHEMES: [&str; 4] = ["bearer", "basic", "token", "negotiate"];

/// What stands before a `:` or `=`.
struct Name<'a> {
    text: &'a str,
    is_quoted: bool,
    /// All that comes before the name.
    before: &'a [u8],
}

pub(crate) fn find(text: &[u8], found: &mut Vec<Found>) {
    // A long text has the same few names again and again.
    let (mut done, mut is_secret) = (0, BTreeMap::new());
    for at in memchr::memchr2_iter(b':', b'=', text) {
        if at >= done
            && let Some(name) = name_before(text, at)
            && *is_secret
                .entry(name.text)
                .or_insert_with(|| is_of_a_secret(name.text))
        {
            done = add_pair(text, &name, at, found);
        }
    }
}

/// Whether a field with this name may hold one.
fn is_of_a_secret(name: &str) -> bool {
    Secrecy::of(name) > Secrecy::None || is_cookie_header(name)
}

fn is_cookie_header(name: &str) -> bool {
    (["cookie", "set-cookie", "http_cookie"].iter()).any(|own| own.eq_ignore_ascii_case(name))
}

fn name_before(text: &[u8], sign: usize) -> Option<Name<'_>> {
    let start = sign.saturating_sub(LONGEST_NAME);
    let mut end = start + text[start..sign].iter().rposition(|&byte| byte != b' ')? + 1;
    // A name may stand in brackets, as in `data["password"] = `.
    end -= usize::from(text[..end].ends_with(b"\"]") || text[..end].ends_with(b"']"));
    let is_quoted = b"\"'".contains(&text[end - 1]);
    end -= usize::from(is_quoted);
    let is_part = |byte: &&u8| {
        byte.is_ascii_alphanumeric() || b"_-.[]".contains(byte) || is_quoted && **byte == b' '
    };
    let length = text[start..end].iter().rev().take_while(is_part).count();
    let (before, name) = text[..end].split_at(end - length);
    Some(Name {
        text: str::from_utf8(name).ok()?,
        is_quoted,
        before,
    })
}

/// The first place from `start` on whose byte `ends` it, or the end of the text.
fn until(text: &[u8], start: usize, ends: impl Fn(u8) -> bool) -> usize {
    let length = text[start..].iter().position(|&byte| ends(byte));
    length.map_or(text.len(), |length| start + length)
}

/// What is within the quotes that open at `open`.
pub(crate) fn quoted(text: &[u8], open: usize) -> Range<usize> {
    if let Some(rest) = text[open..].strip_prefix(b"\"\"\"") {
        return open + 3..open + 3 + memchr::memmem::find(rest, b"\"\"\"").unwrap_or(0);
    }
    let mut end = open + 1;
    while end < text.len() && ![text[open], b'\n'].contains(&text[end]) {
        end += 1 + usize::from(text[end] == b'\\');
    }
    open + 1..end.min(text.len())
}

/// Reads what follows the sign at `sign`. Returns how far it has read.
fn add_pair(text: &[u8], name: &Name<'_>, sign: usize, found: &mut Vec<Found>) -> usize {
    let is_tight = text[sign] == b'=' && text[sign - 1] != b' ' && !name.is_quoted;
    let width = match &text[sign..] {
        [b'=', b'=', b' ', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return sign + 2,
        [b'=', b'>', ..] | [b':', b'=', ..] if !is_tight => 2,
        _ => 1,
    };
    let start = until(text, sign + width, |byte| {
        is_tight || !b" \t".contains(&byte)
    });
    // A form writes the space after a colon as a plus.
    let after_plus = until(text, start, |byte| byte != b'+');
    let is_form = text[sign] == b':'
        && text
            .get(after_plus)
            .is_some_and(|next| b"\"[{".contains(next));
    let start = if is_form { after_plus } else { start };
    let is_in_url = matches!(name.before.last(), Some(b'?' | b'&'));
    let value = match &text[start..] {
        [b'"' | b'\'', ..] if !is_in_url => quoted(text, start),
        [b'b', b'"' | b'\'', ..] if !is_tight => quoted(text, start + 1),
        [b'[' | b'{', ..] if !is_tight => return add_members(text, name.text, start, found),
        _ if is_tight => assigned(text, name, start),
        _ if name.is_quoted => start..until(text, start, |byte| !byte.is_ascii_digit()),
        _ => stated(text, name, start),
    };
    let count = found.len();
    add_value(name.text, text, value.clone(), found);
    // A value that is no secret as a whole may hold one, but a long one is not read again and again.
    match found.len() > count || value.len() > LONGEST_NAME {
        true => value.end,
        false => sign,
    }
}

/// The value in `name=value`. It is empty if that is source code.
fn assigned(text: &[u8], name: &Name<'_>, start: usize) -> Range<usize> {
    let mut end = until(text, start, |byte| {
        byte.is_ascii_whitespace() || b"&\"<".contains(&byte)
    });
    if name.before.ends_with(b"(") || name.before.ends_with(b", ") {
        let word = until(text, start, |byte| {
            !byte.is_ascii_alphabetic() && !b"_.".contains(&byte)
        });
        if text.get(word).is_some_and(|next| b"([,)".contains(next)) {
            return start..start;
        }
    }
    // A semicolon may end the value, as in a connection string.
    if let Some(next) = memchr::memchr(b';', &text[start..end]) {
        let word = until(text, start + next + 1, |byte| !byte.is_ascii_alphabetic());
        if word > start + next + 1 && text.get(word) == Some(&b'=') {
            end = start + next;
        }
    }
    let is_in_form = matches!(name.before.last(), None | Some(b'?' | b'&' | b'\n'));
    let tail: &[u8] = if is_in_form { b"'\\" } else { b"'\\,;)]}" };
    start
        ..end
            - text[start..end]
                .iter()
                .rev()
                .take_while(|byte| tail.contains(byte))
                .count()
}

/// The value in `name: value` or `name = value`. It is empty if that is prose or source code.
fn stated(text: &[u8], name: &Name<'_>, start: usize) -> Range<usize> {
    let lower = name.text.to_ascii_lowercase();
    if lower.contains('-') || lower.ends_with("authorization") || is_cookie_header(&lower) {
        let quote = name.before.last().filter(|byte| b"\"'".contains(byte));
        let end = until(text, start, |byte| {
            b"\r\n".contains(&byte) || Some(&byte) == quote
        });
        return start..start + text[start..end].trim_ascii_end().len();
    }
    let end = until(text, start, |byte| {
        byte.is_ascii_whitespace() || b"\"<".contains(&byte)
    });
    let tail = text[start..end].iter().rev();
    let word = &text[start..end - tail.take_while(|byte| b",;)}'\\".contains(byte)).count()];
    let letters = (word.iter())
        .take_while(|byte| byte.is_ascii_alphabetic() || b"_.$!".contains(byte))
        .count();
    let indent = name.before.iter().rev().take(LONGEST_NAME);
    let is_whole_line = matches!(text.get(start + word.len()), None | Some(b'\r' | b'\n'))
        && (indent.take_while(|&&byte| byte != b'\n')).all(|byte| b" \t<>-".contains(byte));
    let is_value = match word.get(letters) {
        Some(b'(' | b'[') => false,
        Some(_) => true,
        None => is_whole_line && word.iter().all(u8::is_ascii_alphabetic),
    };
    start..start + if is_value { word.len() } else { 0 }
}

/// The texts in the list or the object that opens at `open`. Returns where that ends.
fn add_members(text: &[u8], name: &str, open: usize, found: &mut Vec<Found>) -> usize {
    // The members of a `session` or of `keys` have names of their own.
    if text[open] == b'{' && Secrecy::of(name) < Secrecy::Certain {
        return open;
    }
    let (mut at, mut depth) = (open, 0);
    while at < text.len() {
        match text[at] {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => break,
            b']' | b'}' => depth -= 1,
            b'"' | b'\'' => {
                let member = quoted(text, at);
                at = member.end;
                let next = text[(at + 1).min(text.len())..].trim_ascii_start().first();
                // A sentence is a complaint about the field.
                let is_sentence = text[member.clone()].contains(&b' ')
                    && !is_cookie_header(name)
                    && without_scheme(text, member.clone()) == member;
                if next != Some(&b':') && !is_sentence {
                    add_value(name, text, member, found);
                }
            }
            b':' if let Some(inner) = name_before(text, at)
                && Secrecy::of(inner.text) > Secrecy::None
                && !matches!(text[at + 1..].trim_ascii_start().first(), Some(b'[' | b'{')) =>
            {
                add_pair(text, &inner, at, found);
            }
            _ => {}
        }
        at += 1;
    }
    at
}

/// What follows `Bearer` or the like, or else all of `value`.
fn without_scheme(text: &[u8], value: Range<usize>) -> Range<usize> {
    let space = until(&text[..value.end], value.start, |byte| byte == b' ');
    let is_scheme = |one: &&str| text[value.start..space].eq_ignore_ascii_case(one.as_bytes());
    match SCHEMES.iter().any(is_scheme) {
        true => (space + 1).min(value.end)..value.end,
        false => value,
    }
}

/// Adds what is secret in the `value` of a field with this `name`.
pub(crate) fn add_value(name: &str, text: &[u8], value: Range<usize>, found: &mut Vec<Found>) {
    if is_cookie_header(name) {
        // All but the first pair of a Set-Cookie are attributes.
        let most = if name.to_ascii_lowercase().starts_with("set") {
            1
        } else {
            usize::MAX
        };
        let mut start = value.start;
        for pair in text[value].split(|&byte| byte == b';').take(most) {
            let equals = memchr::memchr(b'=', pair).map_or(0, |at| at + 1);
            let own = String::from_utf8_lossy(pair[..equals].trim_ascii());
            let content = pair[equals..].trim_ascii();
            let content = content
                .strip_prefix(b"\"")
                .and_then(|rest| rest.strip_suffix(b"\""))
                .unwrap_or(content);
            let at = start + equals + memchr::memmem::find(&pair[equals..], content).unwrap_or(0);
            found.push(Found {
                range: at..at + content.len(),
                is_credential: is_session(&own, content),
                name: format!("cookie_{}", own.trim_end_matches('=')),
            });
            start += pair.len() + 1;
        }
        return;
    }
    let value = without_scheme(text, value);
    if Secrecy::of(name).covers(&text[value.clone()]) && !is_reference(&text[value.clone()]) {
        found.push(Found::credential(name, value));
    }
}

/// Whether a value is like `$TOKEN`, `${token}` and `{{ token }}`, which only say where a secret is.
fn is_reference(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        name.iter()
            .all(|&byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    match value {
        [b'$', b'{', .., b'}'] | [b'$', b'(', .., b')'] | [b'{', b'{', .., b'}', b'}'] => true,
        [b'$', name @ ..] => is_name(name),
        _ => value == b"{{",
    }
}
