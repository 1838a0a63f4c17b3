//! One call of any of the four kinds: the messages that it sends, and those that it gets.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use testrig_protocol::Cause;

use super::Status;
use super::head::{ENCODING, PREFIX, metadata_in};
use crate::LARGEST_MESSAGE;
use crate::codec::Part;
use crate::multiplexed::Exchange;

pub struct Call {
    exchange: Exchange,
    /// All of the answer has come.
    is_whole: bool,
    buffer: BytesMut,
    count: u64,
    pub headers: HeaderMap,
    pub trailers: HeaderMap,
    /// The most bytes of a message that is received.
    pub largest: usize,
    /// The server must answer with exactly one message.
    pub expects_one: bool,
    /// The times for connecting and for TLS, if this call has made its connection.
    pub connecting: [Duration; 2],
}

impl Call {
    pub(super) fn new(exchange: Exchange) -> Self {
        Self {
            exchange,
            is_whole: false,
            buffer: BytesMut::new(),
            count: 0,
            headers: HeaderMap::new(),
            trailers: HeaderMap::new(),
            largest: LARGEST_MESSAGE,
            expects_one: false,
            connecting: Default::default(),
        }
    }

    /// Sends all that the call has to say. A server may end it without reading that.
    pub fn send_all(&mut self, frames: Bytes) {
        self.exchange.send(frames, true);
    }

    /// Queues a frame, or with `None` the end.
    pub fn send(&mut self, frame: Option<Bytes>) {
        let ends = frame.is_none();
        self.exchange.send(frame.unwrap_or_default(), ends);
    }

    pub fn unsent(&self) -> usize {
        self.exchange.unsent()
    }

    /// A broken call counts as flushed, and shows when it is read.
    pub fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.exchange.poll_sent(context)
    }

    /// The bytes that have gone and come since the last time.
    pub fn take_counts(&self) -> [u64; 2] {
        self.exchange.take_counts()
    }

    /// Gives the next message, or else the status, which may be OK. After that it must not be polled.
    pub fn poll_message(&mut self, context: &mut Context<'_>) -> Poll<Result<Bytes, Status>> {
        loop {
            if let Some(message) = self.take_message()? {
                return Poll::Ready(Ok(message));
            }
            if self.is_whole {
                return Poll::Ready(Err(self.end(metadata_in(&self.exchange.trailers()))));
            }
            let mut status = None;
            self.is_whole = ready!(self.exchange.poll(context, |part| match part {
                Part::Head(head, response) => {
                    (self.headers, status) = (metadata_in(head), Some(response.status))
                }
                Part::Body(data) => self.buffer.extend_from_slice(data),
            }))?;
            let Some(status) = status else { continue };
            let is_bare = self.is_whole && self.buffer.is_empty();
            if is_bare
                && self.headers.contains_key("grpc-status")
                && self.exchange.trailers().is_empty()
            {
                let trailers = std::mem::take(&mut self.headers);
                return Poll::Ready(Err(self.end(trailers)));
            }
            let kind = self.headers.get(CONTENT_TYPE);
            let is_grpc = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
            if status != 200 || !is_grpc {
                let status = StatusCode::from_u16(status).expect("it was read as one");
                return Poll::Ready(Err(Status::of_http(status)));
            }
        }
    }

    /// Reads a call that gives one message.
    pub async fn answer(&mut self) -> Result<Bytes, Status> {
        self.expects_one = true;
        let message = std::future::poll_fn(|context| self.poll_message(context)).await?;
        match std::future::poll_fn(|context| self.poll_message(context)).await {
            Err(status) if status.code != Status::OK => Err(status),
            _ => Ok(message),
        }
    }

    fn take_message(&mut self) -> Result<Option<Bytes>, Status> {
        let Some(&[flag, a, b, c, d]) = self.buffer.first_chunk() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        self.vet_size(length)?;
        if self.buffer.len() < PREFIX + length {
            return Ok(None);
        }
        self.buffer.advance(PREFIX);
        let mut message = self.buffer.split_to(length).freeze();
        if flag != 0 {
            let coding = self
                .headers
                .get(ENCODING)
                .and_then(|coding| coding.to_str().ok());
            let coding = coding.filter(|coding| ["gzip", "deflate"].contains(coding));
            let plain =
                coding.and_then(|coding| crate::decompress(coding, &message, self.largest + 1));
            let why = "a message cannot be decompressed";
            message = plain
                .ok_or_else(|| Status::of_cause(Cause::Undecodable, why))?
                .into();
            self.vet_size(message.len())?;
        }
        self.count += 1;
        match self.expects_one && self.count > 1 {
            true => Err(Status::new(
                Status::INTERNAL,
                "the server sent a second answer",
            )),
            false => Ok(Some(message)),
        }
    }

    fn vet_size(&self, length: usize) -> Result<(), Status> {
        let largest = self.largest;
        let message = || format!("grpc: received message larger than max ({length} vs. {largest})");
        match length > largest {
            true => Err(Status::of_cause(Cause::LargeMessage, message())),
            false => Ok(()),
        }
    }

    fn end(&mut self, trailers: HeaderMap) -> Status {
        let status = Status::of_trailers(&trailers);
        self.trailers = trailers;
        match status.code {
            Status::OK if !self.buffer.is_empty() => {
                Status::new(Status::INTERNAL, "the last message is cut off")
            }
            Status::OK if self.expects_one && self.count == 0 => {
                Status::new(Status::INTERNAL, "the server sent no answer")
            }
            _ => status,
        }
    }
}
