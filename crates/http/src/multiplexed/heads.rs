//! Between heads as the text of HTTP/1.1, which is how the rest of this crate has them, and fields.

use super::hpack::Encoder;
use crate::codec::{LARGEST_HEAD, Response, decimal, is_event_stream};
use crate::reply::header_lines;

/// RFC 9113 forbids these headers, but for `te: trailers`. A pseudo-header takes the place of `host`.
pub(crate) fn is_of_the_connection(name: &[u8], value: &[u8]) -> bool {
    match name {
        b"connection" | b"keep-alive" | b"proxy-connection" | b"upgrade" => true,
        b"transfer-encoding" | b"host" => true,
        b"te" => value != b"trailers",
        _ => false,
    }
}

/// The parts of a request's head.
pub(super) struct RequestHead<'a> {
    pub method: &'a [u8],
    path: &'a [u8],
    host: &'a [u8],
    lines: &'a [u8],
}

impl<'a> RequestHead<'a> {
    /// `None` if HTTP/2 cannot carry it.
    pub fn of(text: &'a [u8]) -> Option<Self> {
        let (first, lines) = text.split_at(memchr::memchr(b'\n', text)? + 1);
        let is_space = |byte: &u8| *byte == b' ';
        let (method, rest) = first.split_at(first.iter().position(is_space)?);
        let path = rest.get(1..rest.iter().rposition(is_space)?)?;
        let host = header_lines(lines).find(|line| line.is("host"))?.value;
        let is_one_word = |word: &[u8]| !word.is_empty() && word.iter().all(|&byte| byte > b' ');
        (is_one_word(path) && is_one_word(host)).then_some(Self {
            method,
            path,
            host,
            lines,
        })
    }

    /// `name` is room to work in.
    pub fn encode(
        &self,
        scheme: &str,
        encoder: &mut Encoder,
        name: &mut Vec<u8>,
        to: &mut Vec<u8>,
    ) {
        encoder.begin_block(to);
        encoder.encode(b":method", self.method, to);
        encoder.encode(b":scheme", scheme.as_bytes(), to);
        encoder.encode(b":authority", self.host, to);
        encoder.encode(b":path", self.path, to);
        for line in header_lines(self.lines) {
            name.clear();
            name.extend(line.name.iter().map(u8::to_ascii_lowercase));
            if !is_of_the_connection(name, line.value) {
                encoder.encode(name, line.value, to);
            }
        }
    }
}

/// What the fields of a response, or its trailers, have said so far.
#[derive(Default)]
pub(super) struct Fields {
    /// Trailers have the status 0.
    pub response: Response,
    pub length: Option<u64>,
    pub is_malformed: bool,
}

impl Fields {
    /// Takes a field, and adds its line to `text`.
    #[inline]
    pub fn add(&mut self, name: &[u8], value: &[u8], text: &mut Vec<u8>) {
        if !self.is_malformed {
            self.is_malformed = self.try_add(name, value, text).is_none();
        }
    }

    #[inline]
    fn try_add(&mut self, name: &[u8], value: &[u8], text: &mut Vec<u8>) -> Option<()> {
        let value = value.trim_ascii();
        let (is_first, start) = (text.is_empty(), text.len() + name.len() + 4);
        let mut put =
            |parts: [&[u8]; 4]| parts.iter().for_each(|part| text.extend_from_slice(part));
        match name {
            b":status" if is_first => {
                let status = http::StatusCode::from_bytes(value).ok()?;
                let reason = status.canonical_reason().unwrap_or_default();
                put([b"HTTP/2 ", value, b" ", reason.as_bytes()]);
                (self.response.status, self.response.plain_type) = (status.as_u16(), Some([0; 2]));
                return Some(());
            }
            b"content-length" => {
                let length = decimal(value).ok()?;
                (*self.length.get_or_insert(length) == length).then_some(())?;
            }
            b"content-type" => {
                self.response.has_events = is_event_stream(value);
                let place = [start, start + value.len()].map(|at| at as u32);
                self.response.plain_type = self.response.plain_type.and(Some(place));
            }
            b"content-encoding" => self.response.plain_type = None,
            b"set-cookie" => self.response.sets_cookies = true,
            b"host" => {}
            _ if name.is_empty() || is_of_the_connection(name, value) => return None,
            _ => {}
        }
        // These would change the meaning of the text. No early end lets the compiler test many bytes at once.
        let is_in_name = |byte: u8| matches!(byte, b'!'..=b'9' | b';'..=b'@' | b'['..=b'~');
        let is_in_value = |byte: u8| !matches!(byte, 0 | b'\r' | b'\n');
        let is_valid = name.iter().fold(true, |all, &byte| all & is_in_name(byte))
            && (value.iter()).fold(true, |all, &byte| all & is_in_value(byte));
        put([b"\r\n", name, b": ", value]);
        (is_valid && text.len() <= LARGEST_HEAD).then_some(())
    }
}
