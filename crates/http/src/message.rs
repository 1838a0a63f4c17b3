//! A request with all its values filled in, and the bytes of it that go on the wire.

use std::borrow::Cow;

use bytes::Bytes;
use testrig_plan::{Method, Protocol};
use testrig_protocol::Cause;
use url::{Position, Url};

use crate::Web;
use crate::byte_template::LARGE;
use crate::cookies::Pair;
use crate::record::MASKED;
use crate::reply::{header_lines, whole_lines};

/// Why a request cannot be made, with the details.
pub(crate) type RequestError = (Cause, String);

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub server: usize,
    pub method: Method,
    pub path: String,
    /// The headers, as whole lines with no space before their colons.
    pub headers: Vec<u8>,
    pub body: Content,
    /// A cookie in the headers beats one of the same name in the jar.
    pub has_own_cookies: bool,
}

/// A request's body, which is in one of the two fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Content {
    /// A large one is in parts, which are shared and not copied.
    shared: Vec<Bytes>,
    pub small: Vec<u8>,
}

impl Content {
    #[inline]
    pub fn new(mut shared: Vec<Bytes>, mut end: Vec<u8>) -> Self {
        if end.len() >= LARGE || !shared.is_empty() && !end.is_empty() {
            shared.push(std::mem::take(&mut end).into());
        }
        Self { shared, small: end }
    }

    pub fn whole(&self) -> Cow<'_, [u8]> {
        match &self.shared[..] {
            [] => Cow::Borrowed(&self.small),
            [only] => Cow::Borrowed(only),
            parts => parts.concat().into(),
        }
    }
}

/// A request's bytes in HTTP/1.1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Message {
    pub server: usize,
    /// The head and, if it is small, the body.
    pub start: Vec<u8>,
    /// How many bytes of `start` are the body's.
    pub inline: usize,
    pub rest: Vec<Bytes>,
    pub is_head: bool,
    pub is_idempotent: bool,
    /// The request asks the server to close the connection afterwards.
    pub closes: bool,
}

pub(crate) fn is_redirect(status: u16) -> bool {
    matches!(status, 301..=303 | 307 | 308)
}

impl Request {
    /// The request's Host header, if it has one.
    pub fn host(&self) -> Option<&str> {
        host_among(&self.headers)
    }

    pub fn url_for_cookies(&self, web: &Web) -> Url {
        web.url_for_cookies(self.server, self.host(), &self.path)
    }

    /// One line with the cookies of the headers and of the `jar`, each name from only one of the two.
    fn write_cookies(&self, jar: &[Pair<'_>], to: &mut Vec<u8>) {
        let lines = header_lines(&self.headers).filter(|line| line.is("cookie"));
        let written = lines
            .flat_map(|line| line.value.split(|&byte| byte == b';'))
            .map(<[u8]>::trim_ascii);
        let mut written = Vec::from_iter(written.filter(|pair| !pair.is_empty()));
        let is_named = |pair: &[u8], name: &[u8]| {
            pair.strip_prefix(name)
                .is_some_and(|rest| rest.starts_with(b"="))
        };
        written.retain(|pair| {
            self.has_own_cookies || !jar.iter().any(|[name, _]| is_named(pair, name))
        });
        let kept = jar
            .iter()
            .filter(|[name, _]| !written.iter().any(|pair| is_named(pair, name)));
        let pairs = written
            .iter()
            .map(|pair| [*pair, b"", b""])
            .chain(kept.map(|[name, value]| [name, &b"="[..], value]));
        for (number, parts) in pairs.enumerate() {
            to.extend(if number == 0 { "Cookie: " } else { "; " }.as_bytes());
            parts.iter().for_each(|part| to.extend(*part));
        }
        to.extend(b"\r\n");
    }

    /// `jar` has the cookies that the user sends there. The message is written over `start`.
    pub fn to_message(&self, web: &Web, jar: &[Pair<'_>], mut start: Vec<u8>) -> Message {
        let (method, inline) = (self.method.as_str(), self.body.small.len());
        let length = inline + self.body.shared.iter().map(Bytes::len).sum::<usize>();
        start.clear();
        start.reserve(128 + self.path.len() + self.headers.len() + 64 * jar.len() + inline);
        let endpoint = &web.endpoints[self.server];
        let proxy = endpoint.proxy.as_ref().filter(|proxy| !proxy.tunnels);
        let (mut credentials, mut host, mut closes) = (endpoint.credentials.as_ref(), None, false);
        for line in whole_lines(&self.headers) {
            host = host.or(value_of("host:", line));
            closes |= value_of("connection:", line)
                .is_some_and(|value| value.eq_ignore_ascii_case(b"close"));
            credentials.take_if(|_| value_of("authorization:", line).is_some());
        }
        // The message of a WebSocket step or of a call is only ever shown.
        let is_http = endpoint.protocol == Protocol::Http || self.method == Method::GET;
        let version = if is_http {
            " HTTP/1.1\r\nHost: "
        } else {
            "\r\nHost: "
        };
        start.extend_from_slice(method.as_bytes());
        start.push(b' ');
        if proxy.is_some() {
            start.extend_from_slice(endpoint.url[..Position::BeforePath].as_bytes());
        }
        start.extend_from_slice(self.path.as_bytes());
        start.extend_from_slice(version.as_bytes());
        start.extend_from_slice(host.unwrap_or(endpoint.authority.as_bytes()));
        start.extend_from_slice(b"\r\n");
        let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| start.extend(*part));
        let is_moved = |line| {
            value_of("host:", line)
                .or(value_of("cookie:", line).filter(|_| !jar.is_empty()))
                .is_some()
        };
        match host.is_none() && jar.is_empty() {
            true => put(&[&self.headers]),
            false => (whole_lines(&self.headers).filter(|line| !is_moved(line)))
                .for_each(|line| put(&[line])),
        }
        if let Some(credentials) = credentials {
            put(&[b"Authorization: Basic ", credentials.as_bytes(), b"\r\n"]);
        }
        if let Some(proxy) = proxy {
            put(&[proxy.authorization.as_bytes()]);
        }
        if !jar.is_empty() {
            self.write_cookies(jar, &mut start);
        }
        if is_http && length > 0 || matches!(method, "POST" | "PUT" | "PATCH") {
            start.extend_from_slice(b"Content-Length: ");
            start.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
            start.extend_from_slice(b"\r\n");
        }
        start.extend(b"\r\n");
        start.extend_from_slice(&self.body.small);
        Message {
            server: self.server,
            start,
            inline,
            rest: self.body.shared.clone(),
            is_head: method == "HEAD",
            is_idempotent: self.method.is_idempotent(),
            closes,
        }
    }

    /// What a browser would send next. Another server is not told who is asking.
    pub fn redirected(&self, web: &Web, status: u16, location: &str) -> Result<Self, RequestError> {
        let (server, path) = web.resolve(
            &web.url(self.server, &self.path),
            location,
            (self.server, self.host()),
        )?;
        let becomes_get = match status {
            301 | 302 => self.method == Method::POST,
            _ => status == 303 && self.method.as_str() != "HEAD",
        };
        let mut dropped = Vec::new();
        if server != self.server {
            dropped.extend(["authorization", "cookie", "host"]);
        }
        if becomes_get {
            dropped.extend(["content-type", "content-encoding"]);
        }
        let kept =
            header_lines(&self.headers).filter(|line| !dropped.iter().any(|name| line.is(name)));
        Ok(Self {
            server,
            method: if becomes_get {
                Method::GET
            } else {
                self.method.clone()
            },
            path,
            headers: kept
                .flat_map(|line| [line.name, b": ", line.value, b"\r\n"].concat())
                .collect(),
            body: if becomes_get {
                Content::default()
            } else {
                self.body.clone()
            },
            has_own_cookies: self.has_own_cookies,
        })
    }
}

/// The value on a line that begins with `start`, which is in small letters.
#[inline(always)]
fn value_of<'a>(start: &str, line: &'a [u8]) -> Option<&'a [u8]> {
    let (own, value) = line.split_at_checked(start.len())?;
    let is_it = own.last() == Some(&b':') && own.eq_ignore_ascii_case(start.as_bytes());
    is_it.then(|| value.trim_ascii())
}

pub(crate) fn host_among(lines: &[u8]) -> Option<&str> {
    str::from_utf8(header_lines(lines).find(|line| line.is("host"))?.value).ok()
}

impl Message {
    pub fn host(&self) -> &str {
        host_among(&self.start).unwrap_or_default()
    }

    /// The head, and as much of the body as `start` has, without the framing of HTTP/1.1.
    #[inline]
    pub fn split(&self) -> (&[u8], &[u8]) {
        let (head, body) = self.start.split_at(self.start.len() - self.inline);
        // A script's empty body is a last chunk alone.
        let is_chunked = || header_lines(head).any(|line| line.is("transfer-encoding"));
        (
            head,
            if body == b"0\r\n\r\n" && is_chunked() {
                &[]
            } else {
                body
            },
        )
    }

    /// The start of the message, with secrets still in it.
    pub fn text(&self) -> String {
        let sent = Vec::from_iter(self.parts().flatten().take(MASKED).copied());
        String::from_utf8_lossy(&sent).replace("\r\n", "\n")
    }

    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        [&self.start[..]]
            .into_iter()
            .chain(self.rest.iter().map(|part| &**part))
    }

    #[inline]
    pub fn part(&self, index: usize) -> Option<&[u8]> {
        match index {
            0 => Some(&self.start),
            _ => self.rest.get(index - 1).map(|part| &**part),
        }
    }
}
