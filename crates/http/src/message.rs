//! A request with all its values filled in, and the bytes of it that go on the wire.

use std::io::Write;

use bytes::Bytes;
use testrig_plan::Method;
use testrig_protocol::tally::Cause;

use crate::Web;
use crate::reply::header_lines;
use crate::stencil::LARGE;

/// Why a request cannot be made, with the details.
pub(crate) type Unsent = (Cause, String);

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub server: usize,
    pub method: Method,
    pub path: String,
    /// Whole lines.
    pub headers: Vec<u8>,
    pub body: Vec<Bytes>,
}

/// In HTTP/1.1.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub server: usize,
    /// The head and, if it is small, the body.
    pub start: Vec<u8>,
    pub rest: Vec<Bytes>,
    pub is_head: bool,
    pub is_idempotent: bool,
    /// It asks the server to close the connection afterwards.
    pub closes: bool,
}

pub(crate) fn is_redirect(status: u16) -> bool {
    matches!(status, 301..=303 | 307 | 308)
}

impl Request {
    /// `cookies` join any that it has in a header.
    pub fn to_message(&self, web: &Web, cookies: &str) -> Message {
        let (method, length) = (
            self.method.as_str(),
            self.body.iter().map(Bytes::len).sum::<usize>(),
        );
        let inline = if length < LARGE { length } else { 0 };
        let mut start =
            Vec::with_capacity(128 + self.path.len() + self.headers.len() + cookies.len() + inline);
        let own = |name| header_lines(&self.headers).find(|line| line.is(name));
        let host = own("host").map_or(web.authority(self.server).as_bytes(), |line| line.value);
        let (mut jar, mut closes) = (
            Some(cookies.as_bytes()).filter(|all| !all.is_empty()),
            false,
        );
        let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| start.extend(*part));
        put(&[
            method.as_bytes(),
            b" ",
            self.path.as_bytes(),
            b" HTTP/1.1\r\nHost: ",
            host,
            b"\r\n",
        ]);
        for line in header_lines(&self.headers).filter(|line| !line.is("host")) {
            closes |= line.is("connection") && line.value.eq_ignore_ascii_case(b"close");
            put(&[line.name, b": ", line.value]);
            jar.take_if(|_| line.is("cookie"))
                .into_iter()
                .for_each(|all| put(&[b"; ", all]));
            put(&[b"\r\n"]);
        }
        jar.into_iter()
            .for_each(|all| put(&[b"Cookie: ", all, b"\r\n"]));
        if length > 0 || matches!(method, "POST" | "PUT" | "PATCH") {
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
    pub fn redirected(&self, web: &Web, status: u16, location: &str) -> Result<Self, Unsent> {
        let (server, path) = web.resolve(self.server, &self.path, location)?;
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
        })
    }
}

impl Message {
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
