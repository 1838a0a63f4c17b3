//! A text with its escapes undone, and the way back to where each byte was.

use std::ops::Range;

/// So many escapes around each other are looked through, as in JSON within JSON within a form.
const DEEPEST: usize = 3;
const LONGEST_ENTITY: usize = 34;
/// The bytes that start an escape in a URL, in a string literal and in HTML.
const STARTS: [u8; 3] = *b"%\\&";

pub(crate) struct Layer {
    pub text: Vec<u8>,
    /// Where each byte starts in the original, and that one's length. It is empty for the original itself.
    starts: Vec<usize>,
}

impl Layer {
    /// The place in the original of a part of this text.
    pub fn trace(&self, range: Range<usize>) -> Range<usize> {
        self.start_of(range.start)..self.start_of(range.end)
    }

    fn start_of(&self, at: usize) -> usize {
        self.starts.get(at).copied().unwrap_or(at)
    }

    /// `None` if it has no escape that begins with one of `starts`.
    fn unescaped(&self, starts: &[u8]) -> Option<Self> {
        let escape_at = |at: usize| {
            let rest = Some(&self.text[at..]).filter(|rest| starts.contains(&rest[0]))?;
            match rest[0] {
                b'%' => Some((3, vec![number(rest.get(1..3)?)? as u8])),
                b'&' => entity(rest),
                _ => backslash(rest),
            }
        };
        memchr::memchr3_iter(b'%', b'\\', b'&', &self.text).find_map(escape_at)?;
        let (mut text, mut origins, mut at) = (Vec::new(), Vec::new(), 0);
        while at < self.text.len() {
            let start = self.start_of(at);
            match escape_at(at) {
                Some((length, bytes)) => {
                    text.extend(bytes);
                    at += length;
                }
                None => {
                    text.push(self.text[at]);
                    at += 1;
                }
            }
            origins.resize(text.len(), start);
        }
        origins.push(self.start_of(at));
        Some(Self {
            text,
            starts: origins,
        })
    }
}

/// The text itself, and each way to read it. The last is the plainest.
pub(crate) fn layers(text: &[u8]) -> Vec<Layer> {
    let mut layers = vec![Layer {
        text: text.to_vec(),
        starts: Vec::new(),
    }];
    // A value may hold what looks like an escape of another kind, so one or two kinds are also undone alone.
    let each_kind = |layer: &Layer| {
        STARTS
            .map(|one| layer.unescaped(&[one]))
            .into_iter()
            .flatten()
    };
    let mut alone = Vec::from_iter(each_kind(&layers[0]));
    alone.extend(Vec::from_iter(alone.iter().flat_map(each_kind)));
    while layers.len() <= DEEPEST
        && let Some(plainer) = layers.last().and_then(|last| last.unescaped(&STARTS))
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

/// The length of the entity at the start of `text`, and what it stands for.
fn entity(text: &[u8]) -> Option<(usize, Vec<u8>)> {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'#';
    let name = text[1..]
        .iter()
        .take(LONGEST_ENTITY)
        .position(|byte| !is_name(byte))?;
    let written = Some(&text[..name + 2]).filter(|written| written.ends_with(b";"))?;
    let plain = htmlize::unescape_bytes_in(written, htmlize::Context::Attribute);
    (*plain != *written).then(|| (written.len(), plain.into_owned()))
}

/// The length of the escape at the start of `text`, as JSON, Python and C write them, and what it stands for.
fn backslash(text: &[u8]) -> Option<(usize, Vec<u8>)> {
    let byte = match *text.get(1)? {
        b'x' => return Some((4, vec![number(text.get(2..4)?)? as u8])),
        b'u' => {
            let unit = |at: usize| {
                let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
                Some(number(digits)? as u16)
            };
            let units = [unit(0)?].into_iter().chain(unit(6));
            let letter = char::decode_utf16(units).next()?.ok()?;
            return Some((6 * letter.len_utf16(), letter.to_string().into()));
        }
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 8,
        b'f' => 12,
        sign if sign.is_ascii_punctuation() => sign,
        _ => return None,
    };
    Some((2, vec![byte]))
}
