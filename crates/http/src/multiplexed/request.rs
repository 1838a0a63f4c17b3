//! One stream of a connection: what its request has yet to send, and what has come of its response.

use std::collections::VecDeque;
use std::task::Waker;

use bytes::Bytes;

use super::frames::{self, Broken, DATA, END_STREAM, LARGEST_PAYLOAD, Reason};
use super::heads::Fields;
use crate::KEPT_BUFFER;
use crate::codec::Response;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Sending {
    #[default]
    Open,
    /// All of the body is queued.
    Ending,
    Ended,
}

#[derive(Default)]
pub(super) struct RequestState {
    /// The id of its stream, which is 0 before and after that is open.
    pub id: u32,
    /// The method is HEAD.
    pub is_head: bool,
    pub sending: Sending,
    /// No part is empty.
    pub unsent: VecDeque<Bytes>,
    pub unsent_bytes: usize,
    /// How much may be sent. A new setting can take it below 0.
    pub send_window: i64,
    pub response: Option<Response>,
    /// The response's head and data, until they are taken.
    pub head: Vec<u8>,
    pub data: Vec<u8>,
    pub trailers: Vec<u8>,
    /// The bytes of the body that its `content-length` still promises.
    promised: Option<u64>,
    /// The bytes that have come, and that the server has got no room for again.
    pub unreleased: u32,
    pub end: Option<Result<(), Broken>>,
    /// The bytes of its frames that have gone and come, until they are taken.
    pub counts: [u64; 2],
    /// Who waits for the response, and who for `unsent` to go.
    pub reader: Option<Waker>,
    pub writer: Option<Waker>,
}

pub(super) fn wake(waiting: &mut Option<Waker>) {
    if let Some(waker) = waiting.take() {
        waker.wake();
    }
}

impl RequestState {
    /// Readies it for another request. Small buffers are kept.
    pub fn clear(&mut self) {
        let emptied = |buffer: &mut Vec<u8>| match buffer.capacity() > KEPT_BUFFER {
            true => Vec::new(),
            false => {
                buffer.clear();
                std::mem::take(buffer)
            }
        };
        *self = Self {
            head: emptied(&mut self.head),
            data: emptied(&mut self.data),
            ..Self::default()
        };
    }

    /// Writes one frame of the body, within the stream's window and the connection's. Returns whether it could.
    pub fn write_data(&mut self, shared_window: &mut i64, to: &mut Vec<u8>) -> bool {
        let room = (self.send_window.min(*shared_window)).clamp(0, LARGEST_PAYLOAD as i64);
        let first = self.unsent.front_mut();
        let part = first.map(|first| first.split_to(first.len().min(room as usize)));
        let part = part.unwrap_or_default();
        self.unsent.pop_front_if(|first| first.is_empty());
        let ends = self.unsent.is_empty() && self.sending == Sending::Ending;
        if part.is_empty() && !ends {
            return false;
        }
        let flags = if ends { END_STREAM } else { 0 };
        self.counts[0] += frames::write(to, [DATA, flags], self.id, &part);
        self.send_window -= part.len() as i64;
        *shared_window -= part.len() as i64;
        self.unsent_bytes -= part.len();
        if ends {
            self.sending = Sending::Ended;
        }
        if self.unsent.is_empty() {
            wake(&mut self.writer);
        }
        true
    }

    /// Takes a head or the trailers, whose lines are in `text`.
    pub fn take_fields(
        &mut self,
        fields: Fields,
        text: &mut Vec<u8>,
        ends: bool,
    ) -> Result<(), Reason> {
        text.extend_from_slice(b"\r\n\r\n");
        let status = fields.response.status;
        match (self.response, status) {
            _ if fields.is_malformed => return Err(Reason::PROTOCOL_ERROR),
            (None, 100 | 102..200) if !ends => return Ok(()),
            (None, 200..) => {
                let has_body = !self.is_head && !matches!(status, 204 | 304);
                self.promised = fields.length.filter(|_| has_body);
                self.response = Some(Response {
                    reusable: true,
                    has_events: fields.response.has_events && has_body && status < 300,
                    ..fields.response
                });
                std::mem::swap(&mut self.head, text);
            }
            (Some(_), 0) if ends => self.trailers = std::mem::take(text),
            _ => return Err(Reason::PROTOCOL_ERROR),
        }
        self.take_data(&[], ends)
    }

    pub fn take_data(&mut self, data: &[u8], ends: bool) -> Result<(), Reason> {
        let left = (self.promised).map(|bytes| bytes.checked_sub(data.len() as u64));
        let is_as_promised = left.is_none_or(|left| left.is_some_and(|left| left == 0 || !ends));
        if self.response.is_none() || !is_as_promised || self.is_head && !data.is_empty() {
            return Err(Reason::PROTOCOL_ERROR);
        }
        self.promised = left.flatten();
        self.data.extend_from_slice(data);
        wake(&mut self.reader);
        Ok(())
    }

    pub fn finish(&mut self, end: Result<(), Broken>) {
        // Whatever a server says, it has acted on a request that it has begun to answer.
        self.end = Some(end.map_err(|broken| match broken {
            Broken::Unheard if self.response.is_some() => Broken::By(broken.cause()),
            Broken::Refused if self.response.is_some() => Broken::Reset(Reason::REFUSED_STREAM),
            _ => broken,
        }));
        self.unsent.clear();
        (self.id, self.sending, self.unsent_bytes) = (0, Sending::Ended, 0);
        wake(&mut self.reader);
        wake(&mut self.writer);
    }
}
