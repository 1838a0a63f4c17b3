//! A request as a script has asked for it, and what came of it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use testrig_http::{Incoming, Outgoing, Peer};

use super::address::Address;
use super::asked::Reading;
use super::cookies::{self, Jar};
use super::error::RequestError;
use super::failure::StreamFailure;
use super::headers::Headers;
use crate::tags::Tags;

/// The statuses that are no failure.
pub(super) type Statuses = Rc<[RangeInclusive<i64>]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ResponseType {
    Text,
    Binary,
    None,
}

/// An entry of the param `cookies`.
pub(super) struct OwnCookie {
    pub name: String,
    pub value: String,
    /// Whether the jar's cookies of this name stay at home.
    pub replaces: bool,
}

pub(super) struct Request {
    pub method: Cow<'static, str>,
    pub address: Address,
    pub headers: Headers,
    /// An empty body is framed differently from none.
    pub body: Option<Bytes>,
    /// The codings of the param `compression`, in the order in which they are applied.
    pub compression: Vec<String>,
    pub cookies: Vec<OwnCookie>,
    pub jar: Rc<RefCell<Jar>>,
    pub is_digest: bool,
    /// The param `redirects`, if it is given.
    pub redirects: Option<u32>,
    /// The time for all hops together.
    pub timeout: Duration,
    pub response_type: ResponseType,
    pub expected: Option<Statuses>,
    pub throws: bool,
    pub tags: Tags,
}

impl Request {
    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| name.len() + value.len());
        self.address.as_str().len()
            + headers.sum::<usize>()
            + self.body.as_ref().map_or(0, Bytes::len)
    }

    /// The request's own cookies and then the jar's, after those that `header` already has.
    pub fn cookie_header(&self, address: &Address, mut header: String) -> Option<String> {
        for own in &self.cookies {
            cookies::append(&mut header, &own.name, &own.value);
        }
        for (name, value) in self.jar.borrow().sent_to(address) {
            if !self
                .cookies
                .iter()
                .any(|own| own.replaces && own.name == name)
            {
                cookies::append(&mut header, name, value);
            }
        }
        (!header.is_empty()).then_some(header)
    }
}

/// Where the time of one hop went, by k6's names.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timings {
    /// All the time before sending, with connecting and the handshake.
    pub blocked: Duration,
    pub connecting: Duration,
    pub tls_handshaking: Duration,
    pub sending: Duration,
    pub waiting: Duration,
    pub receiving: Duration,
}

impl Timings {
    pub fn duration(&self) -> Duration {
        self.sending + self.waiting + self.receiving
    }
}

pub(super) fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// One request on the wire, and its response.
#[derive(Default)]
pub(super) struct Exchange {
    pub outgoing: Option<Outgoing>,
    pub incoming: Incoming,
    /// With an error, the status is 0.
    pub error: Option<Box<RequestError>>,
    pub peer: Option<Peer>,
    pub timings: Timings,
    /// The body is over the limit, so only its start has been kept.
    pub is_cut: bool,
}

impl Exchange {
    pub fn fail(&mut self, error: RequestError) {
        (self.incoming.status, self.error) = (0, Some(error.into()));
    }

    pub fn status(&self) -> u16 {
        self.incoming.status
    }

    pub fn error_code(&self) -> u16 {
        match (&self.error, self.status()) {
            (Some(error), _) => error.code,
            (None, status @ 400..) => 1000 + status,
            _ => 0,
        }
    }

    /// The version of HTTP, and the status with its text. Both are empty after an error.
    pub fn status_line(&self) -> (&'static str, &[u8]) {
        let line = self.incoming.status_line();
        let (version, rest) = line.split_at(memchr::memchr(b' ', line).unwrap_or(0));
        match version {
            _ if self.error.is_some() => ("", &[]),
            b"HTTP/1.0" => ("HTTP/1.0", rest.trim_ascii()),
            b"HTTP/2" => ("HTTP/2.0", rest.trim_ascii()),
            _ => ("HTTP/1.1", rest.trim_ascii()),
        }
    }

    pub fn header_values(&self, name: &str) -> impl Iterator<Item = Cow<'_, str>> {
        let all = self.incoming.headers().filter(|_| self.error.is_none());
        all.filter(|(own, _)| own.eq_ignore_ascii_case(name.as_bytes()))
            .map(|(_, value)| String::from_utf8_lossy(value))
    }
}

/// What came of a request, after all its hops.
#[derive(Default)]
pub(super) struct Outcome {
    /// There is none if the script's arguments were wrong.
    pub request: Option<Request>,
    /// The URL of the last hop, unless it is the request's own.
    pub moved_to: Option<Address>,
    pub last: Exchange,
    pub reading: Reading,
    /// The outcome of a stream has only this, and the status or the error of `last`.
    pub stream: Option<Box<StreamFailure>>,
}

impl Outcome {
    pub fn address(&self) -> Option<&Address> {
        let own = self.request.as_ref().map(|request| &request.address);
        self.moved_to.as_ref().or(own)
    }

    pub fn url(&self) -> &str {
        self.address().map_or("", Address::as_str)
    }
}
