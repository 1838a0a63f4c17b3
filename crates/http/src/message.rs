//! A request with all its values filled in, and the bytes of it that go on the wire.

use std::io::Write;

use bytes::Bytes;
use testrig_plan::{Method, Protocol};
use testrig_protocol::Cause;
use url::{Position, Url};

use crate::Web;
use crate::byte_template::LARGE;
use crate::cookies::Pair;
use crate::record::MASKED;
use crate::reply::header_lines;

/// Why a request cannot be made, with the details.
pub(crate) type RequestError = (Cause, String);

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub server: usize,
    pub method: Method,
    pub path: String,
    /// The headers, as whole lines.
    pub headers: Vec<u8>,
    pub body: Vec<Bytes>,
    /// A cookie in the headers beats one of the same name in the jar.
    pub has_own_cookies: bool,
}

/// A request's bytes in HTTP/1.1.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub server: usize,
    /// The head and, if it is small, the body.
    pub start: Vec<u8>,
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

    /// `jar` has the cookies that the user sends there.
    pub fn to_message(&self, web: &Web, jar: &[Pair<'_>]) -> Message {
        let (method, length) = (
            self.method.as_str(),
            self.body.iter().map(Bytes::len).sum::<usize>(),
        );
        let inline = if length < LARGE { length } else { 0 };
        let mut start = Vec::with_capacity(
            128 + self.path.len() + self.headers.len() + 64 * jar.len() + inline,
        );
        let endpoint = &web.endpoints[self.server];
        let proxy = endpoint.proxy.as_ref().filter(|proxy| !proxy.tunnels);
        let origin = proxy.map_or("", |_| &endpoint.url[..Position::BeforePath]);
        let host = self.host().unwrap_or_else(|| endpoint.url.authority());
        let (mut credentials, mut closes) = (endpoint.credentials.as_ref(), false);
        // The message of a WebSocket step or of a call is only ever shown.
        let is_http = endpoint.protocol == Protocol::Http || self.method == Method::GET;
        let version = if is_http {
            " HTTP/1.1\r\nHost: "
        } else {
            "\r\nHost: "
        };
        let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| start.extend(*part));
        put(&[method, " ", origin, &self.path, version, host, "\r\n"].map(str::as_bytes));
        for line in header_lines(&self.headers)
            .filter(|line| !line.is("host") && (jar.is_empty() || !line.is("cookie")))
        {
            closes |= line.is("connection") && line.value.eq_ignore_ascii_case(b"close");
            credentials.take_if(|_| line.is("authorization"));
            put(&[line.name, b": ", line.value, b"\r\n"]);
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
            write!(start, "Content-Length: {length}\r\n").expect("memory can be written to");
        }
        start.extend(b"\r\n");
        let mut rest = Vec::new();
        match length < LARGE {
            true => self.body.iter().for_each(|part| start.extend(&**part)),
            false => rest.clone_from(&self.body),
        }
        Message {
            server: self.server,
            start,
            rest,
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
                Vec::new()
            } else {
                self.body.clone()
            },
            has_own_cookies: self.has_own_cookies,
        })
    }
}

pub(crate) fn host_among(lines: &[u8]) -> Option<&str> {
    str::from_utf8(header_lines(lines).find(|line| line.is("host"))?.value).ok()
}

impl Message {
    pub fn host(&self) -> &str {
        host_among(&self.start).unwrap_or_default()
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
