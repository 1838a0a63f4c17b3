//! As much of a response as its step needs.

use std::io::{self, Read};

use testrig_plan::StatusCheck;
use testrig_protocol::tally::Cause;

use crate::codec::{Part, Response};
use crate::message::is_redirect;

/// Of a body that is checked, before and after it is decompressed.
const LARGEST_BODY: usize = 16 << 20;
/// Of any other, for a sample.
const GLIMPSE: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Keep {
    /// Unless the head turns out to matter.
    Nothing,
    /// The head, and a glimpse of the body.
    Start,
    All,
}

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub head: Vec<u8>,
    pub body: Vec<u8>,
    pub sets_cookies: bool,
    /// How much of the body is kept.
    room: usize,
    /// How much of it there was.
    length: usize,
    decompressed: bool,
}

/// What decides how much of a response is kept.
#[derive(Clone, Copy)]
pub(crate) struct Interest<'a> {
    pub keep: Keep,
    pub status: &'a StatusCheck,
    pub cookies: bool,
    pub redirects: bool,
}

pub(crate) struct Line<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
}

impl Line<'_> {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }
}

pub(crate) fn header_lines(lines: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', lines).filter_map(move |end| {
        let line = &lines[std::mem::replace(&mut start, end + 1)..end];
        let (name, value) = line.split_at(line.iter().position(|&byte| byte == b':')?);
        Some(Line {
            name,
            value: value[1..].trim_ascii(),
        })
    })
}

impl Reply {
    #[inline]
    pub fn take(&mut self, part: Part<'_>, interest: Interest<'_>) {
        match part {
            Part::Head(
                head,
                Response {
                    status,
                    sets_cookies,
                    ..
                },
            ) => {
                self.sets_cookies = sets_cookies && interest.cookies;
                let matters =
                    !interest.status.accepts(status) || interest.redirects && is_redirect(status);
                self.room = match interest.keep {
                    Keep::All => LARGEST_BODY,
                    Keep::Nothing if !matters => 0,
                    _ => GLIMPSE,
                };
                if self.room > 0 || self.sets_cookies {
                    self.head = head.to_vec();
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

    /// Undoes the Content-Encoding. After a fault, the body is as much as could be made of it.
    pub fn decompress(&mut self) -> Result<(), Cause> {
        if std::mem::replace(&mut self.decompressed, true) {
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
            let read = decoder(coding, &self.body)
                .and_then(|decoder| decoder.take(self.room as u64 + 1).read_to_end(&mut plain));
            outcome = outcome.and(match read {
                Ok(length) if length > self.room => Err(Cause::TooLarge),
                Ok(_) => Ok(()),
                Err(_) => Err(Cause::Undecodable),
            });
            if outcome.is_ok() || !plain.is_empty() {
                self.body = plain;
            }
        }
        outcome
    }
}

fn decoder<'a>(coding: &[u8], bytes: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match coding {
        b"gzip" | b"x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
        b"deflate" => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
        b"br" => Box::new(brotli_decompressor::Decompressor::new(bytes, 4096)),
        b"zstd" => Box::new(zstd::Decoder::with_buffer(bytes)?),
        b"identity" | b"" => Box::new(bytes),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    })
}
