//! One call of any of the four kinds: the messages that it sends, and those that it gets.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use h2::client::ResponseFuture;
use h2::{RecvStream, SendStream};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use testrig_protocol::Cause;

use super::Status;
use super::head::{ENCODING, PREFIX};
use crate::LARGEST_MESSAGE;
use crate::multiplexed::Multiplexed;

pub struct Call {
    connection: Multiplexed,
    outgoing: SendStream<Bytes>,
    /// The frames that wait for the server to make room. `None` stands for the end.
    unsent: VecDeque<Option<Bytes>>,
    unsent_bytes: usize,
    response: ResponseFuture,
    incoming: Option<RecvStream>,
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
    pub(super) fn new(
        connection: Multiplexed,
        (response, outgoing): (ResponseFuture, SendStream<Bytes>),
    ) -> Self {
        Self {
            connection,
            outgoing,
            unsent: VecDeque::new(),
            unsent_bytes: 0,
            response,
            incoming: None,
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
        let _ = self.outgoing.send_data(frames, true);
    }

    /// Queues a frame, or with `None` the end. Polling sends it.
    pub fn send(&mut self, frame: Option<Bytes>) {
        self.unsent_bytes += frame.as_ref().map_or(0, Bytes::len);
        self.unsent.push_back(frame);
    }

    pub fn unsent(&self) -> usize {
        self.unsent_bytes
    }

    /// A broken call counts as flushed, and shows when it is read.
    pub fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while let Some(next) = self.unsent.front_mut() {
            let Some(frame) = next else {
                let _ = self.outgoing.send_data(Bytes::new(), true);
                break;
            };
            self.outgoing.reserve_capacity(self.unsent_bytes);
            let room = match self.outgoing.capacity() {
                0 => match ready!(self.outgoing.poll_capacity(context)) {
                    Some(Ok(room)) => room,
                    _ => break,
                },
                room => room,
            };
            let part = frame.split_to(room.min(frame.len()));
            self.unsent_bytes -= part.len();
            if frame.is_empty() {
                self.unsent.pop_front();
            }
            if self.outgoing.send_data(part, false).is_err() {
                break;
            }
        }
        self.unsent.clear();
        self.unsent_bytes = 0;
        Poll::Ready(())
    }

    /// The bytes that have gone and come on its connection since the last time.
    pub fn take_counts(&self) -> [u64; 2] {
        self.connection.take_counts()
    }

    /// Gives the next message, or else the status, which may be OK. After that it must not be polled.
    pub fn poll_message(&mut self, context: &mut Context<'_>) -> Poll<Result<Bytes, Status>> {
        loop {
            if let Some(message) = self.take_message()? {
                return Poll::Ready(Ok(message));
            }
            let Some(incoming) = &mut self.incoming else {
                let (head, incoming) =
                    ready!(Pin::new(&mut self.response).poll(context))?.into_parts();
                let kind = head.headers.get(CONTENT_TYPE);
                let is_grpc =
                    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
                if incoming.is_end_stream() && head.headers.contains_key("grpc-status") {
                    return Poll::Ready(Err(self.end(head.headers)));
                }
                (self.headers, self.incoming) = (head.headers, Some(incoming));
                if head.status != 200 || !is_grpc {
                    return Poll::Ready(Err(Status::of_http(head.status)));
                }
                continue;
            };
            let heard = |error: h2::Error| Status {
                is_unheard: false,
                ..error.into()
            };
            let Some(data) = ready!(incoming.poll_data(context))
                .transpose()
                .map_err(heard)?
            else {
                let trailers = ready!(incoming.poll_trailers(context)).map_err(heard)?;
                return Poll::Ready(Err(self.end(trailers.unwrap_or_default())));
            };
            let _ = incoming.flow_control().release_capacity(data.len());
            self.buffer.extend_from_slice(&data);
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
