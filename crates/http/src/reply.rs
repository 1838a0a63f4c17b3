//! Keeps as much of a response as its step needs.

use std::borrow::Cow;
use std::io::{self, Read};

use testrig_plan::StatusCheck;
use testrig_protocol::Cause;

use crate::body::{Body, Streams};
use crate::codec::{Part, Response};
use crate::message::is_redirect;
use crate::record::MASKED;
use crate::text;

/// The most bytes of a body that is checked, before and after it is decompressed.
const LARGEST_BODY: usize = 16 << 20;
/// The most bytes of a body that a script can read, before and after it is decompressed.
pub const LARGEST_DOWNLOAD: usize = 64 << 20;
/// The bytes that are kept of an unchecked body, for a sample.
const GLIMPSE: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Keep {
    /// Nothing is kept, unless the head turns out to matter.
    Nothing,
    /// The head, and a glimpse of the body.
    Start,
    /// All of a page in HTML, to see whether it asks the user to sign in.
    Page,
    /// All of a page or of JSON, to see whether it only looks like success.
    Document,
    All,
    /// All, up to a higher limit.
    Download,
}

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub head: Vec<u8>,
    pub body: Vec<u8>,
    pub sets_cookies: bool,
    /// The body is to be read as it comes, from `rest`.
    pub is_stream: bool,
    pub rest: Option<Box<Body>>,
    /// How much of the body is kept.
    room: usize,
    /// How much of the body there was.
    length: usize,
    decompressed: bool,
    /// As in [`Response`].
    plain_type: Option<[u32; 2]>,
}

/// What decides how much of a response is kept.
#[derive(Clone, Copy)]
pub(crate) struct KeepPolicy<'a> {
    pub keep: Keep,
    pub status: &'a StatusCheck,
    pub cookies: bool,
    pub redirects: bool,
    pub streams: Streams,
}

pub(crate) struct Line<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
}

impl Line<'_> {
    #[inline]
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }
}

/// Where a byte first is. Over the few bytes of a line, this is quicker than a call of `memchr`.
#[inline(always)]
fn position(wanted: u8, bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    let (words, rest) = bytes.as_chunks();
    for (number, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
        let zeros = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if zeros != 0 {
            return Some(8 * number + zeros.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|&byte| byte == wanted)?)
}

/// Each line with its end.
#[inline(always)]
pub(crate) fn whole_lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line;
        (line, text) = text.split_at(position(b'\n', text)? + 1);
        Some(line)
    })
}

#[inline]
pub(crate) fn header_lines(lines: &[u8]) -> impl Iterator<Item = Line<'_>> {
    whole_lines(lines).filter_map(|line| {
        let (name, value) = line.split_at(position(b':', line)?);
        Some(Line {
            name: name.trim_ascii(),
            value: value[1..].trim_ascii(),
        })
    })
}

impl Reply {
    /// A reply whose body is plain already.
    pub fn of_parts(head: Vec<u8>, body: Vec<u8>) -> Self {
        Self {
            head,
            body,
            decompressed: true,
            ..Self::default()
        }
    }

    #[inline]
    pub fn take(&mut self, part: Part<'_>, interest: KeepPolicy<'_>) {
        match part {
            Part::Head(
                head,
                Response {
                    status,
                    sets_cookies,
                    has_events,
                    plain_type,
                    ..
                },
            ) => {
                self.sets_cookies = sets_cookies && interest.cookies;
                let matters =
                    !interest.status.accepts(status) || interest.redirects && is_redirect(status);
                self.is_stream = match interest.streams {
                    Streams::Events => has_events,
                    Streams::None => false,
                    Streams::All => matches!(status, 200..=203 | 205..=299),
                    Streams::Upgrades => status == 101,
                };
                let kind = || content_type(head, plain_type);
                self.room = match interest.keep {
                    _ if self.is_stream => LARGEST_BODY,
                    Keep::All => LARGEST_BODY,
                    Keep::Download => LARGEST_DOWNLOAD,
                    Keep::Document if kind().is_none_or(is_document) => LARGEST_BODY,
                    Keep::Page if kind().is_some_and(is_page) => LARGEST_BODY,
                    Keep::Nothing if !matters => 0,
                    _ => GLIMPSE,
                };
                if self.room > 0 || self.sets_cookies {
                    self.head = plain_type.map_or_else(|| unfolded(head), |_| head.to_vec());
                    self.plain_type = plain_type;
                }
            }
            Part::Body(bytes) => {
                self.length += bytes.len();
                if self.room > self.body.len() {
                    self.body
                        .extend(&bytes[..bytes.len().min(self.room - self.body.len())]);
                }
            }
        }
    }

    pub fn headers(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        header_lines(&self.head)
            .filter(|line| line.is(name))
            .map(|line| line.value)
    }

    /// Whether more of the body was wanted than a glimpse.
    pub fn is_whole(&self) -> bool {
        self.room > GLIMPSE
    }

    pub fn content_type(&self) -> Cow<'_, str> {
        text::of_header(content_type(&self.head, self.plain_type).unwrap_or_default())
    }

    /// The head and the start of the body, with secrets still in them.
    pub fn text(&self) -> String {
        let body = &self.body[..self.body.len().min(MASKED)];
        let text = text::of_header(&self.head) + text::of_body(&self.content_type(), body);
        text.replace("\r\n", "\n")
    }

    /// Undoes the Content-Encoding. After a fault, the body is as much as could be made of it.
    pub fn decompress(&mut self) -> Result<(), Cause> {
        if std::mem::replace(&mut self.decompressed, true) {
            return Ok(());
        }
        if self.plain_type.is_some() && self.length <= self.room {
            return Ok(());
        }
        let listed = self
            .headers("content-encoding")
            .flat_map(|value| value.split(|&byte| byte == b','));
        let codings: Vec<_> = listed
            .map(|coding| coding.trim_ascii().to_ascii_lowercase())
            .collect();
        let mut outcome = if self.length > self.room {
            Err(Cause::TooLarge)
        } else {
            Ok(())
        };
        for coding in codings.iter().rev().filter(|_| self.length > 0) {
            let mut plain = Vec::new();
            let read = decode(coding, &self.body, self.room + 1, &mut plain);
            outcome = outcome.and(match read {
                Ok(()) if plain.len() > self.room => Err(Cause::TooLarge),
                Ok(()) => Ok(()),
                Err(_) => Err(Cause::Undecodable),
            });
            if outcome.is_ok() || !plain.is_empty() {
                self.body = plain;
            }
        }
        outcome
    }
}

#[inline]
fn content_type(head: &[u8], place: Option<[u32; 2]>) -> Option<&[u8]> {
    match place {
        Some([_, 0]) => None,
        Some([start, end]) => head.get(start as usize..end as usize),
        None => Some(
            header_lines(head)
                .filter(|line| line.is("content-type"))
                .last()?
                .value,
        ),
    }
}

fn is_document(content_type: &[u8]) -> bool {
    text::is_textual(&text::of_header(content_type))
}

fn is_page(content_type: &[u8]) -> bool {
    (content_type.get(..9)).is_some_and(|start| start.eq_ignore_ascii_case(b"text/html"))
}

/// The head with each header on one line.
fn unfolded(head: &[u8]) -> Vec<u8> {
    let (mut joined, mut done) = (Vec::with_capacity(head.len()), 0);
    // A space before the first header continues nothing.
    for end in memchr::memchr_iter(b'\n', head).skip(1) {
        let indent = head[end + 1..]
            .iter()
            .take_while(|byte| b" \t".contains(byte))
            .count();
        if indent > 0 {
            joined.extend(head[done..end].trim_ascii_end());
            joined.push(b' ');
            done = end + 1 + indent;
        }
    }
    joined.extend(&head[done..]);
    joined
}

/// At most `most` bytes of a body that was stored under the `codings` of a `Content-Encoding`, in small letters.
pub fn decompress(codings: &str, body: &[u8], most: usize) -> Option<Vec<u8>> {
    codings.rsplit(',').try_fold(body.to_vec(), |body, coding| {
        let mut plain = Vec::new();
        decode(coding.trim().as_bytes(), &body, most, &mut plain).ok()?;
        Some(plain)
    })
}

/// Decompresses a body. As browsers do, it ignores what follows the end of a stream, and a coding that it does not know.
fn decode(coding: &[u8], mut bytes: &[u8], most: usize, plain: &mut Vec<u8>) -> io::Result<()> {
    use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

    let mut read = |decoder: &mut dyn Read| {
        decoder
            .take((most - plain.len()) as u64)
            .read_to_end(plain)
            .map(|_| plain.len() < most)
    };
    match (coding, bytes) {
        (b"gzip" | b"x-gzip", _) => {
            while read(&mut GzDecoder::new(&mut bytes))? && bytes.starts_with(&[0x1f, 0x8b]) {}
        }
        (b"deflate", &[method, flags, ..])
            if method & 15 == 8 && u16::from_be_bytes([method, flags]) % 31 == 0 =>
        {
            _ = read(&mut ZlibDecoder::new(bytes))?
        }
        (b"deflate", _) => _ = read(&mut DeflateDecoder::new(bytes))?,
        (b"br", _) => _ = read(&mut brotli_decompressor::Decompressor::new(bytes, 4096))?,
        (b"zstd", _) => _ = read(&mut zstd::Decoder::with_buffer(bytes)?)?,
        _ => _ = read(&mut bytes)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::codec::Decoder;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_head_that_is_called_plain_has_nothing_else_to_be_found(
            lines in r"( ?(Content-Type|content-type|Content-Encoding|X) ?:[ \t]?(a/b|c|\x01)? ?\r?\n){0,4}",
        ) {
            let (head, mut decoder) = (format!("HTTP/1.1 204 OK\r\n{lines}\r\n").into_bytes(), Decoder::new(false));
            if let Ok(Some(Response { plain_type: place @ Some(_), .. })) = decoder.feed(&head, |_| {}) {
                prop_assert_eq!(content_type(&head, place), content_type(&head, None));
                prop_assert_eq!(&unfolded(&head), &head);
                prop_assert!(!lines.contains("Encoding"));
            }
        }
    }
}
