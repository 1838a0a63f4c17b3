//! A text with its escapes undone, and the way back to where each byte was.

use std::ops::Range;
use std::rc::Rc;

/// The most escapes around each other that are looked through, as in JSON within JSON within a form.
const DEEPEST: usize = 3;
const LONGEST_ENTITY: usize = 34;
/// The bytes that start an escape in a URL, in a string literal and in HTML.
const STARTS: [u8; 3] = *b"%\\&";

pub(crate) struct Layer {
    pub text: Vec<u8>,
    /// The escapes that each pass from the original to this text has undone.
    passes: Vec<Rc<Vec<Undone>>>,
}

/// An escape: where it was before a pass, and where its meaning is after it.
struct Undone {
    before: Range<usize>,
    after: Range<usize>,
}

impl Layer {
    /// The place in the original of a part of this text.
    pub fn trace(&self, range: Range<usize>) -> Range<usize> {
        self.start_of(range.start)..self.start_of(range.end)
    }

    fn start_of(&self, at: usize) -> usize {
        self.passes.iter().rev().fold(at, |at, pass| {
            match pass[..pass.partition_point(|one| one.after.start <= at)].last() {
                None => at,
                Some(one) if at < one.after.end => one.before.start,
                Some(one) => one.before.end + (at - one.after.end),
            }
        })
    }

    /// The next layer, or `None` if the text has no escape that begins with one of `starts`.
    fn unescaped(&self, [first, second, third]: [u8; 3]) -> Option<Self> {
        let (mut text, mut pass, mut done) = (Vec::new(), Vec::new(), 0);
        let mut meaning = Vec::new();
        for at in memchr::memchr3_iter(first, second, third, &self.text) {
            let rest = &self.text[at..];
            let length = match rest[0] {
                _ if at < done => None,
                b'%' => byte(rest, 1, &mut meaning),
                b'&' => entity(rest, &mut meaning),
                _ => backslash(rest, &mut meaning),
            };
            if let Some(length) = length {
                text.extend_from_slice(&self.text[done..at]);
                done = at + length;
                pass.push(Undone {
                    before: at..done,
                    after: text.len()..text.len() + meaning.len(),
                });
                text.append(&mut meaning);
            }
        }
        if !pass.is_empty() {
            text.extend_from_slice(&self.text[done..]);
        }
        self.after(pass, text)
    }

    /// The text as the dashboard and the reports show it, or `None` if it has no code for a terminal.
    fn without_terminal_codes(&self) -> Option<Self> {
        let is_code = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        let whole = str::from_utf8(self.text.iter().any(is_code).then_some(&self.text)?).ok()?;
        let (mut text, mut pass, mut done) = (Vec::new(), Vec::new(), 0);
        let parts = whole
            .split_inclusive('\n')
            .flat_map(anstream::adapter::strip_str);
        for part in parts {
            let at = part.as_ptr().addr() - whole.as_ptr().addr();
            pass.extend((at > done).then_some(Undone {
                before: done..at,
                after: text.len()..text.len(),
            }));
            text.extend_from_slice(part.as_bytes());
            done = at + part.len();
        }
        self.after(pass, text)
    }

    fn after(&self, pass: Vec<Undone>, text: Vec<u8>) -> Option<Self> {
        (!pass.is_empty()).then(|| Self {
            text,
            passes: [&self.passes[..], &[Rc::new(pass)]].concat(),
        })
    }
}

/// The text itself, and each way to read it. The last is the plainest.
pub(crate) fn layers(text: &[u8]) -> Vec<Layer> {
    readings(Layer {
        text: text.to_vec(),
        passes: Vec::new(),
    })
}

/// The [`layers`] of a program's output, in which a colour may begin in the middle of a secret.
pub(crate) fn layers_of_output(text: &[u8]) -> Vec<Layer> {
    let mut all = layers(text);
    let shown = all[0].without_terminal_codes();
    all.extend(shown.into_iter().flat_map(readings));
    all
}

fn readings(first: Layer) -> Vec<Layer> {
    let mut layers = vec![first];
    // A value may hold what looks like an escape of another kind, so one or two kinds are also undone alone.
    let each_kind = |layer: &Layer| STARTS.map(|one| layer.unescaped([one; 3]));
    let mut alone = Vec::from_iter(each_kind(&layers[0]).into_iter().flatten());
    alone.extend(Vec::from_iter(alone.iter().flat_map(each_kind).flatten()));
    while layers.len() <= DEEPEST
        && let Some(plainer) = layers.last().and_then(|last| last.unescaped(STARTS))
    {
        layers.push(plainer);
    }
    for one in alone {
        if layers.iter().all(|known| known.text != one.text) {
            layers.insert(1, one);
        }
    }
    layers
}

fn number(hex: &[u8]) -> Option<u32> {
    let digit = |sum: u32, &byte: &u8| Some(sum << 4 | char::from(byte).to_digit(16)?);
    hex.iter().try_fold(0, digit)
}

/// Reads an escape whose two hexadecimal digits are at `start`. Returns its length, and adds its `meaning`.
fn byte(text: &[u8], start: usize, meaning: &mut Vec<u8>) -> Option<usize> {
    meaning.push(number(text.get(start..start + 2)?)? as u8);
    Some(start + 2)
}

/// Reads the entity at the start of `text`. Returns its length, and adds its `meaning`.
fn entity(text: &[u8], meaning: &mut Vec<u8>) -> Option<usize> {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'#';
    let mut after = text[1..].iter().take(LONGEST_ENTITY);
    let name = after.position(|byte| !is_name(byte))?;
    let written = Some(&text[..name + 2]).filter(|written| written.ends_with(b";"))?;
    let plain = htmlize::unescape_bytes_in(written, htmlize::Context::Attribute);
    (*plain != *written).then(|| {
        meaning.extend_from_slice(&plain);
        written.len()
    })
}

/// Reads the escape at the start of `text`, as JSON, Python and C write them. Returns its length, and adds its `meaning`.
fn backslash(text: &[u8], meaning: &mut Vec<u8>) -> Option<usize> {
    let plain = match *text.get(1)? {
        b'x' => return byte(text, 2, meaning),
        b'u' => {
            let unit = |at: usize| {
                let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
                Some(number(digits)? as u16)
            };
            let units = [unit(0)?].into_iter().chain(unit(6));
            let letter = char::decode_utf16(units).next()?.ok()?;
            meaning.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(6 * letter.len_utf16());
        }
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 8,
        b'f' => 12,
        sign if sign.is_ascii_punctuation() => sign,
        _ => return None,
    };
    meaning.push(plain);
    Some(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_letter_is_traced_back_through_all_its_escapes() {
        let parts = ["a", "%2541", r"\\u00e9", "b", "&amp;lt;", r"%5Cn", "c"];
        let text = parts.concat();
        let plainest = layers(text.as_bytes()).pop().unwrap();
        let plain = str::from_utf8(&plainest.text).unwrap();
        assert_eq!(plain, "aAéb<\nc");
        let places = (plain.char_indices()).map(|(at, letter)| at..at + letter.len_utf8());
        let traced = places.map(|place| &text[plainest.trace(place)]);
        assert_eq!(Vec::from_iter(traced), parts);
    }
}
