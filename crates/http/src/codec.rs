//! The framing of HTTP/1.1 responses (RFC 9112), without I/O.
//!
//! Feed a [`Decoder`] the bytes as they come, split anywhere. It keeps a copy only of a head that
//! arrives in pieces, and each thread one of its latest.

use std::cell::RefCell;
use std::mem::MaybeUninit;

pub(crate) const LARGEST_HEAD: usize = 256 << 10;
const MOST_HEADERS: usize = 1024;

/// The bytes are not an HTTP/1 response, or its head is over the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// A whole response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// Whether the connection can carry another request.
    pub reusable: bool,
    pub sets_cookies: bool,
    /// It is a success whose body is `text/event-stream`.
    pub has_events: bool,
    /// Where the value of the last `Content-Type` starts and ends in the head, if that is all that a
    /// reader of the body needs: each header is one line, and none is `Content-Encoding`.
    pub(crate) plain_type: Option<[u32; 2]>,
}

/// What a [`Decoder`] passes on: the final head, and then the body in pieces.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    Head(&'a [u8], Response),
    Body(&'a [u8]),
}

/// Reads one response.
#[derive(Debug)]
pub struct Decoder {
    state: State,
    response: Response,
    to_head_request: bool,
    partial_head: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Head,
    Body {
        left: u64,
    },
    UntilClose,
    /// The size of a chunk, or `None` until its first digit.
    ChunkSize(Option<u64>),
    /// The rest of the size's line: extensions, and the line break.
    ChunkLine {
        size: u64,
    },
    Chunk {
        left: u64,
    },
    ChunkEnd,
    Trailers {
        at_line_start: bool,
    },
    Done,
}

impl Decoder {
    /// A response to a HEAD request has no body, whatever its headers say.
    #[inline]
    pub fn new(to_head_request: bool) -> Self {
        Self {
            state: State::Head,
            response: Response::default(),
            to_head_request,
            partial_head: Vec::new(),
        }
    }

    /// Takes more bytes, and passes their parts on. Returns the response once it is whole.
    #[inline]
    pub fn feed(
        &mut self,
        mut input: &[u8],
        mut pass: impl FnMut(Part<'_>),
    ) -> Result<Option<Response>, Malformed> {
        while !input.is_empty() && self.state != State::Done {
            let used = match self.state {
                State::Head => self.head(input, &mut pass)?,
                State::UntilClose => {
                    pass(Part::Body(input));
                    input.len()
                }
                State::Body { left } | State::Chunk { left } => {
                    let taken = left.min(input.len() as u64);
                    pass(Part::Body(&input[..taken as usize]));
                    self.state = match (self.state, left - taken) {
                        (State::Body { .. }, 0) => State::Done,
                        (State::Body { .. }, left) => State::Body { left },
                        (_, 0) => State::ChunkEnd,
                        (_, left) => State::Chunk { left },
                    };
                    taken as usize
                }
                framing => {
                    self.state = after_framing_byte(framing, input[0])?;
                    1
                }
            };
            input = &input[used..];
        }
        // Bytes after the end answer no request, so nothing later on the connection can be trusted.
        if !input.is_empty() {
            self.response.reusable = false;
            // After a switch of protocols, they are the start of the new one.
            if self.response.status == 101 {
                pass(Part::Body(input));
            }
        }
        Ok((self.state == State::Done).then_some(self.response))
    }

    /// What the head has said.
    pub fn response(&self) -> Response {
        self.response
    }

    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    /// The connection has closed. Returns the response if that is how it was meant to end.
    pub fn close(&self) -> Option<Response> {
        (self.state == State::UntilClose).then_some(self.response)
    }

    /// Returns how much of `input` belongs to the head.
    fn head(&mut self, input: &[u8], pass: &mut impl FnMut(Part<'_>)) -> Result<usize, Malformed> {
        let earlier = self.partial_head.len();
        let within_limit = &input[..input.len().min(LARGEST_HEAD - earlier)];
        let head = if earlier == 0 {
            recall_or_parse_head(within_limit, self.to_head_request)?
        } else {
            self.partial_head.extend_from_slice(within_limit);
            parse_head(&self.partial_head, self.to_head_request)?
        };
        let Some((length, response, state)) = head else {
            if earlier + input.len() >= LARGEST_HEAD {
                return Err(Malformed);
            }
            if earlier == 0 {
                self.partial_head.extend_from_slice(input);
            }
            return Ok(input.len());
        };
        if state != State::Head {
            let bytes = if earlier == 0 {
                input
            } else {
                &self.partial_head
            };
            pass(Part::Head(&bytes[..length], response));
        }
        self.partial_head.clear();
        (self.response, self.state) = (response, state);
        Ok(length - earlier)
    }
}

/// The length of a whole head, what it says, and what follows it.
type Head = (usize, Response, State);

/// Under load, most heads are the same as the one before, byte for byte. Comparing is quicker than parsing.
#[inline]
fn recall_or_parse_head(bytes: &[u8], to_head_request: bool) -> Result<Option<Head>, Malformed> {
    struct Known {
        text: Vec<u8>,
        to_head_request: bool,
        head: Head,
    }
    thread_local! {
        static LATEST: RefCell<Option<Known>> = const { RefCell::new(None) };
    }
    LATEST.with_borrow_mut(|latest| match latest {
        Some(known)
            if known.to_head_request == to_head_request && bytes.starts_with(&known.text) =>
        {
            Ok(Some(known.head))
        }
        _ => Ok(parse_head(bytes, to_head_request)?.inspect(|&head| {
            let mut text = latest.take().map(|known| known.text).unwrap_or_default();
            bytes[..head.0].clone_into(&mut text);
            *latest = Some(Known {
                text,
                to_head_request,
                head,
            });
        })),
    })
}

fn parse_head(bytes: &[u8], to_head_request: bool) -> Result<Option<Head>, Malformed> {
    let mut headers = [const { MaybeUninit::uninit() }; MOST_HEADERS];
    let mut head = httparse::Response::new(&mut []);
    let parsed = httparse::ParserConfig::default()
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_spaces_after_header_name_in_responses(true)
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_space_before_first_header_name(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response_with_uninit_headers(&mut head, bytes, &mut headers);
    let httparse::Status::Complete(length) = parsed.map_err(|_| Malformed)? else {
        return Ok(None);
    };

    let (mut content_length, mut chunked, mut sets_cookies) = (None, None, false);
    let (mut keep_alive, mut close) = (head.version == Some(1), false);
    let (mut has_events, mut content_type) = (false, [0; 2]);
    let lines = memchr::memchr_iter(b'\n', &bytes[..length]).count();
    let mut is_plain = lines == head.headers.len() + 2;
    for header in head.headers.iter() {
        let is = |name: &str| header.name.eq_ignore_ascii_case(name);
        let items = || {
            header
                .value
                .split(|&byte| byte == b',')
                .map(<[u8]>::trim_ascii)
        };
        if is("content-length") {
            for item in items() {
                let number = decimal(item)?;
                if content_length
                    .replace(number)
                    .is_some_and(|other| other != number)
                {
                    return Err(Malformed);
                }
            }
        } else if is("transfer-encoding") {
            chunked = items()
                .rfind(|item| !item.is_empty() && !item.eq_ignore_ascii_case(b"identity"))
                .map(|last| last.eq_ignore_ascii_case(b"chunked"));
        } else if is("connection") {
            for item in items() {
                close |= item.eq_ignore_ascii_case(b"close");
                keep_alive |= item.eq_ignore_ascii_case(b"keep-alive");
            }
        } else if is("content-type") {
            has_events = is_event_stream(header.value);
            let start = (header.value.first()).and_then(|first| bytes.element_offset(first));
            content_type = start.map_or([length; 2], |start| [start, start + header.value.len()]);
        } else {
            is_plain &= !is("content-encoding");
            sets_cookies |= is("set-cookie");
        }
    }

    let status = head.code.ok_or(Malformed)?;
    let state = match (status, chunked, content_length) {
        (..100, ..) => return Err(Malformed),
        (100 | 102..200, ..) => State::Head,
        (101 | 204 | 304, ..) => State::Done,
        _ if to_head_request => State::Done,
        (_, Some(true), _) => State::ChunkSize(None),
        (_, None, Some(0)) => State::Done,
        (_, None, Some(left)) => State::Body { left },
        _ => State::UntilClose,
    };
    let reusable = keep_alive && !close && status != 101 && state != State::UntilClose;
    Ok(Some((
        length,
        Response {
            status,
            reusable,
            sets_cookies,
            has_events: has_events && matches!(status, 200..=203 | 205..=299) && !to_head_request,
            plain_type: is_plain.then(|| content_type.map(|at| at as u32)),
        },
        state,
    )))
}

pub(crate) fn is_event_stream(content_type: &[u8]) -> bool {
    let kind = content_type
        .split(|&byte| byte == b';')
        .next()
        .unwrap_or_default();
    kind.trim_ascii().eq_ignore_ascii_case(b"text/event-stream")
}

pub(crate) fn decimal(digits: &[u8]) -> Result<u64, Malformed> {
    let number = digits.iter().try_fold(0_u64, |number, &digit| {
        number
            .checked_mul(10)?
            .checked_add(char::from(digit).to_digit(10)?.into())
    });
    number.filter(|_| !digits.is_empty()).ok_or(Malformed)
}

/// Steps through the lines around chunks. They are a few bytes long, so one at a time will do.
fn after_framing_byte(state: State, byte: u8) -> Result<State, Malformed> {
    Ok(match (state, byte) {
        (
            State::ChunkSize(Some(0))
            | State::ChunkLine { size: 0 }
            | State::Trailers {
                at_line_start: false,
            },
            b'\n',
        ) => State::Trailers {
            at_line_start: true,
        },
        (State::ChunkSize(Some(size)) | State::ChunkLine { size }, b'\n') => {
            State::Chunk { left: size }
        }
        (State::ChunkSize(Some(size)), b'\r' | b';' | b' ' | b'\t') => State::ChunkLine { size },
        (State::ChunkSize(size), _) => {
            let digit = char::from(byte).to_digit(16).ok_or(Malformed)?;
            let shifted = size.unwrap_or(0).checked_mul(16).ok_or(Malformed)?;
            State::ChunkSize(Some(shifted + u64::from(digit)))
        }
        (State::ChunkLine { .. }, _) | (State::ChunkEnd | State::Trailers { .. }, b'\r') => state,
        (State::ChunkEnd, b'\n') => State::ChunkSize(None),
        (State::Trailers { .. }, b'\n') => State::Done,
        (State::Trailers { .. }, _) => State::Trailers {
            at_line_start: false,
        },
        _ => return Err(Malformed),
    })
}
