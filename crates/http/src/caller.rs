//! Requests that are sent as they are, and answers that are read whole: for replays and capture.

use std::net::Ipv4Addr;
use std::time::Duration;

use bytes::Bytes;
use testrig_plan::{Method, StatusCheck};
use testrig_protocol::Cause;

use crate::body::{Body, Streams};
use crate::byte_template::LARGE;
use crate::client::{Aside, Client};
use crate::events::Events;
use crate::message::{Content, Message, Request};
use crate::reply::{Keep, KeepPolicy, Reply, header_lines};
use crate::transfer::Transfer;
use crate::{Exchange, Start, Web};

const FOREVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A request that is ready for the wire.
#[derive(Debug)]
pub struct Outgoing(pub(crate) Message);

impl Outgoing {
    /// `path` must be escaped, and `headers` whole lines. It has no `Content-Length` among them.
    pub fn new(
        web: &Web,
        server: usize,
        method: &Method,
        path: String,
        headers: Vec<u8>,
        body: Vec<u8>,
    ) -> Self {
        let request = Request {
            server,
            method: method.clone(),
            path,
            headers,
            body: Content::new(Vec::new(), body),
            has_own_cookies: true,
        };
        Self(Message {
            // A write that may have arrived is never sent again, not even a PUT.
            is_idempotent: method.is_safe(),
            ..request.to_message(web, &[], Vec::new())
        })
    }

    /// A request for a [`Channel`](crate::Channel). `head` is in HTTP/1.1, with its framing and its
    /// empty line. With `closes`, the connection ends after the response.
    pub fn framed(mut head: Vec<u8>, body: &Bytes, closes: bool) -> Self {
        let is = |method: &str| head.starts_with(method.as_bytes());
        let is_head = is("HEAD ");
        let is_idempotent = ["GET ", "HEAD ", "OPTIONS ", "TRACE "].into_iter().any(is);
        let mut rest = Vec::new();
        match body.len() < LARGE {
            true => head.extend(&**body),
            false => rest.push(body.clone()),
        }
        Self(Message {
            server: 0,
            start: head,
            inline: if rest.is_empty() { body.len() } else { 0 },
            rest,
            is_head,
            is_idempotent,
            closes,
        })
    }

    /// The start of the request, with secrets still in it.
    pub fn text(&self) -> String {
        self.0.text()
    }
}

#[derive(Debug, Default)]
pub struct Incoming {
    pub status: u16,
    pub(crate) reply: Reply,
}

impl Incoming {
    /// The names and values of the headers.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let first = memchr::memchr(b'\n', &self.reply.head).unwrap_or(0);
        header_lines(&self.reply.head[first..]).map(|line| (line.name, line.value))
    }

    /// The names and values of the headers that are `wanted`, as text.
    pub fn texts_of_headers(&self, wanted: &dyn Fn(&[u8]) -> bool) -> Vec<(String, String)> {
        let (text, mut all) = (
            |bytes: &[u8]| crate::text::of_header(bytes).into_owned(),
            Vec::new(),
        );
        for (name, value) in self.headers() {
            if wanted(name) {
                all.push((text(name), text(value)));
            }
        }
        all
    }

    pub fn sets_cookies(&self) -> bool {
        self.reply.sets_cookies
    }

    /// The first line, such as `HTTP/1.1 200 OK`.
    pub fn status_line(&self) -> &[u8] {
        let mut lines = self.reply.head.split(|&byte| byte == b'\n');
        lines.next().unwrap_or_default().trim_ascii()
    }

    /// Undoes the Content-Encoding of [`Self::body`].
    pub fn decompress(&mut self) -> Result<(), Cause> {
        self.reply.decompress()
    }

    pub fn body(&self) -> &[u8] {
        &self.reply.body
    }

    /// The head and the start of the body, with secrets still in them.
    pub fn text(&self) -> String {
        self.reply.text()
    }

    /// The body, if it is to be read as it comes.
    pub fn take_stream(&mut self) -> Option<Box<Body>> {
        self.reply.rest.take()
    }

    /// That body as server-sent events.
    pub fn take_events(&mut self) -> Option<Events> {
        Events::of(&mut self.reply, std::time::Instant::now())
    }

    /// Takes the body, decompressed.
    pub fn take_body(&mut self) -> Result<Vec<u8>, Cause> {
        self.reply.decompress()?;
        Ok(std::mem::take(&mut self.reply.body))
    }
}

/// One client's connections. It belongs to one task.
#[derive(Default)]
pub struct Caller {
    client: Client,
    streams: Streams,
    /// This takes the place of the plan's timeout.
    timeout: Option<Duration>,
}

impl Caller {
    pub fn new(source: Option<Ipv4Addr>) -> Self {
        let mut caller = Self::default();
        caller.client.source = source;
        caller
    }

    /// A caller that hands these responses over as soon as their head has come.
    pub fn passing(streams: Streams) -> Self {
        Self {
            streams,
            ..Self::default()
        }
    }

    /// Waits for each response for as long as it takes.
    pub fn without_timeout(mut self) -> Self {
        self.timeout = Some(FOREVER);
        self
    }

    pub fn hang_up(&mut self) {
        self.client.hang_up();
    }

    /// Sends a request. Unless `wants_body`, the response's body is read and dropped.
    pub async fn call(
        &mut self,
        web: &Web,
        request: &Outgoing,
        wants_body: bool,
        start: Start,
    ) -> (Exchange, Result<Incoming, Cause>) {
        let interest = KeepPolicy {
            keep: if wants_body { Keep::All } else { Keep::Start },
            status: &StatusCheck::default(),
            cookies: true,
            redirects: false,
            streams: self.streams,
        };
        let mut transfer = Transfer::new(&request.0, interest);
        let deadline = start.actual + self.timeout.unwrap_or(web.timeout);
        let result = self.client.send(&Aside(web), &mut transfer, deadline).await;
        let (exchange, reply) = (Exchange::of(&transfer, result, start), transfer.reply);
        (exchange, result.map(|status| Incoming { status, reply }))
    }
}
