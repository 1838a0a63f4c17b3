//! The frames of HTTP/2 (RFC 9113), and its errors.

use std::fmt;

use testrig_protocol::Cause;

/// The bytes before a frame's payload.
pub(super) const PREFIX: usize = 9;
/// Every peer takes a payload of this size, and may send no larger one.
pub(super) const LARGEST_PAYLOAD: usize = 16 << 10;
/// The largest id of a stream, and the largest window.
pub(super) const MAX: u32 = u32::MAX >> 1;

pub(super) const DATA: u8 = 0;
pub(super) const HEADERS: u8 = 1;
pub(super) const RST_STREAM: u8 = 3;
pub(super) const SETTINGS: u8 = 4;
pub(super) const PUSH_PROMISE: u8 = 5;
pub(super) const PING: u8 = 6;
pub(super) const GOAWAY: u8 = 7;
pub(super) const WINDOW_UPDATE: u8 = 8;
pub(super) const CONTINUATION: u8 = 9;

pub(super) const ACK: u8 = 1;
pub(super) const END_STREAM: u8 = 1;
pub(super) const END_HEADERS: u8 = 4;
const PADDED: u8 = 8;
const PRIORITY: u8 = 0x20;

pub(super) const HEADER_TABLE_SIZE: u16 = 1;
pub(super) const ENABLE_PUSH: u16 = 2;
pub(super) const MAX_CONCURRENT_STREAMS: u16 = 3;
pub(super) const INITIAL_WINDOW_SIZE: u16 = 4;
pub(super) const MAX_HEADER_LIST_SIZE: u16 = 6;

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub kind: u8,
    pub flags: u8,
    pub id: u32,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes the first frame off `bytes`, if that is whole.
    #[inline]
    pub fn read(bytes: &mut &'a [u8]) -> Result<Option<Self>, Reason> {
        let Some((&[a, b, c, kind, flags, id @ ..], rest)) = bytes.split_first_chunk::<PREFIX>()
        else {
            return Ok(None);
        };
        let length = u32::from_be_bytes([0, a, b, c]) as usize;
        if length > LARGEST_PAYLOAD {
            return Err(Reason::FRAME_SIZE_ERROR);
        }
        Ok(rest.split_at_checked(length).map(|(payload, rest)| {
            *bytes = rest;
            Self {
                kind,
                flags,
                id: u32::from_be_bytes(id) & MAX,
                payload,
            }
        }))
    }

    /// The payload of data or of headers, without padding and priority.
    #[inline]
    pub fn content(self) -> Result<&'a [u8], Reason> {
        let (padding, rest) = match self.payload {
            all if self.flags & PADDED == 0 => (0, all),
            [padding, rest @ ..] => (usize::from(*padding), rest),
            [] => return Err(Reason::FRAME_SIZE_ERROR),
        };
        let has_priority = self.kind == HEADERS && self.flags & PRIORITY != 0;
        let (start, end) = (
            5 * usize::from(has_priority),
            rest.len().checked_sub(padding),
        );
        (end.and_then(|end| rest.get(start..end))).ok_or(Reason::PROTOCOL_ERROR)
    }

    /// The number that is the whole payload.
    pub fn number(self) -> Result<u32, Reason> {
        let bytes = self.payload.try_into().or(Err(Reason::FRAME_SIZE_ERROR));
        bytes.map(u32::from_be_bytes)
    }
}

/// Appends a frame, and returns its size.
#[inline]
pub(super) fn write(to: &mut Vec<u8>, [kind, flags]: [u8; 2], id: u32, payload: &[u8]) -> u64 {
    let ([_, a, b, c], [d, e, f, g]) = ((payload.len() as u32).to_be_bytes(), id.to_be_bytes());
    to.extend_from_slice(&[a, b, c, kind, flags, d, e, f, g]);
    to.extend_from_slice(payload);
    (PREFIX + payload.len()) as u64
}

/// An error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reason(pub u32);

impl Reason {
    pub const NO_ERROR: Self = Self(0);
    pub const PROTOCOL_ERROR: Self = Self(1);
    pub const FLOW_CONTROL_ERROR: Self = Self(3);
    pub const FRAME_SIZE_ERROR: Self = Self(6);
    pub const REFUSED_STREAM: Self = Self(7);
    pub const CANCEL: Self = Self(8);
    pub const COMPRESSION_ERROR: Self = Self(9);
    pub const ENHANCE_YOUR_CALM: Self = Self(11);
}

/// The errors of HTTP/2, in the order of their codes.
pub const STREAM_ERRORS: [&str; 14] = [
    "NO_ERROR",
    "PROTOCOL_ERROR",
    "INTERNAL_ERROR",
    "FLOW_CONTROL_ERROR",
    "SETTINGS_TIMEOUT",
    "STREAM_CLOSED",
    "FRAME_SIZE_ERROR",
    "REFUSED_STREAM",
    "CANCEL",
    "COMPRESSION_ERROR",
    "CONNECT_ERROR",
    "ENHANCE_YOUR_CALM",
    "INADEQUATE_SECURITY",
    "HTTP_1_1_REQUIRED",
];

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match STREAM_ERRORS.get(self.0 as usize) {
            Some(name) => f.write_str(name),
            None => write!(f, "the error code {}", self.0),
        }
    }
}

/// Why a request has no whole response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Broken {
    /// The server is known not to have acted on the request.
    Unheard,
    /// The server has seen the request, but is known not to have acted on it.
    Refused,
    /// The server has ended the stream, or the connection, with this error.
    Reset(Reason),
    By(Cause),
}

impl Broken {
    /// The cause of a request that is not sent again.
    pub fn cause(self) -> Cause {
        match self {
            Self::Unheard => Cause::Closed,
            Self::Refused | Self::Reset(_) => Cause::StreamReset,
            Self::By(cause) => cause,
        }
    }

    /// The error that the server has named, in words.
    pub fn detail(self) -> Option<String> {
        let reason = match self {
            Self::Refused => Reason::REFUSED_STREAM,
            Self::Reset(reason) => reason,
            Self::Unheard | Self::By(_) => return None,
        };
        Some(format!("the server sent {reason}"))
    }
}
