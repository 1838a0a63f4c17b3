//! Requests that are sent as they are, and answers that are read whole: for replays and capture.

use std::net::Ipv4Addr;

use testrig_plan::{Method, StatusCheck};
use testrig_protocol::Cause;

use crate::client::{Client, Transfer};
use crate::message::{Message, Request};
use crate::reply::{Keep, KeepPolicy, Reply, header_lines};
use crate::{Exchange, Start, Web};

/// A request that is ready for the wire.
#[derive(Debug)]
pub struct Outgoing(Message);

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
            body: vec![body.into()],
            has_own_cookies: true,
        };
        Self(Message {
            // A write that may have arrived is never sent again, not even a PUT.
            is_idempotent: method.is_safe(),
            ..request.to_message(web, &[])
        })
    }
}

#[derive(Debug)]
pub struct Incoming {
    pub status: u16,
    reply: Reply,
}

impl Incoming {
    /// The names and values of the headers.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let first = memchr::memchr(b'\n', &self.reply.head).unwrap_or(0);
        header_lines(&self.reply.head[first..]).map(|line| (line.name, line.value))
    }

    pub fn sets_cookies(&self) -> bool {
        self.reply.sets_cookies
    }

    /// Takes the body, decompressed.
    pub fn take_body(&mut self) -> Result<Vec<u8>, Cause> {
        self.reply.decompress()?;
        Ok(std::mem::take(&mut self.reply.body))
    }
}

/// One client's connections. It belongs to one task.
#[derive(Default)]
pub struct Caller(Client);

impl Caller {
    pub fn new(source: Option<Ipv4Addr>) -> Self {
        let mut caller = Self::default();
        caller.0.source = source;
        caller
    }

    pub fn hang_up(&mut self) {
        self.0.hang_up();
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
        };
        let mut transfer = Transfer::new(&request.0, interest);
        let result = self
            .0
            .send(web, &mut transfer, start.actual + web.timeout)
            .await;
        let (exchange, reply) = (Exchange::of(&transfer, result, start), transfer.reply);
        (exchange, result.map(|status| Incoming { status, reply }))
    }
}
