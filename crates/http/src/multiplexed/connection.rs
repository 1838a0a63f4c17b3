//! The client's side of a connection, without I/O: its requests, and what it sends.
//! `receiving.rs` has what it does with the server's frames.

use std::collections::VecDeque;

use bytes::Bytes;
use testrig_protocol::Cause;

use super::frames::{self, *};
use super::heads::RequestHead;
use super::hpack::{Decoder, Encoder};
use super::request::{RequestState, Sending};
use crate::codec::LARGEST_HEAD;

/// Wide enough that flow control is not what is measured.
pub(crate) const WINDOW: u32 = 16 << 20;
/// Every window has this size, until a side says otherwise.
const FIRST_WINDOW: u32 = 65_535;
/// No more of a body is put into frames while so many bytes wait for the socket.
const ENOUGH_OUTPUT: usize = 48 << 10;

/// A request's place among those of its connection.
pub(super) type Place = usize;

#[derive(Default)]
pub(super) struct Connection {
    scheme: &'static str,
    /// The bytes for the socket.
    pub output: Vec<u8>,
    pub requests: Vec<RequestState>,
    free: Vec<Place>,
    /// The open streams, in the order of their ids.
    pub open: VecDeque<(u32, Place)>,
    /// The requests that wait for the server to allow another stream, with their heads.
    waiting: VecDeque<(Place, Vec<u8>)>,
    pub next_id: u32,
    /// A request may have something left to send.
    has_unsent: bool,
    /// It takes no new request.
    pub is_retired: bool,
    /// The server's limit on open streams, once its settings have come.
    pub most_streams: Option<usize>,
    /// What the server lets the connection send, and each new stream.
    pub send_window: i64,
    pub first_send_window: i64,
    /// What the server may send on a stream that is not read.
    pub stream_window: u32,
    /// The bytes that have come, and that the server has got no room for again.
    pub unreleased: u32,
    pub encoder: Encoder,
    pub decoder: Decoder,
    /// The start of a frame.
    pub partial_frame: Vec<u8>,
    /// The start of a block of fields, with its stream and whether it ends that.
    pub partial_block: Option<(u32, bool, Vec<u8>)>,
    /// The error with which the server has said that it goes away.
    pub farewell: Option<Reason>,
    /// Room to work in.
    pub text: Vec<u8>,
    block: Vec<u8>,
    /// The bytes that have gone and come for no request, until they are taken.
    pub counts: [u64; 2],
}

impl Connection {
    pub fn new(scheme: &'static str, stream_window: u32) -> Self {
        let (mut output, mut settings) = (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(), Vec::new());
        for (name, value) in [
            (ENABLE_PUSH, 0),
            (INITIAL_WINDOW_SIZE, stream_window),
            (MAX_HEADER_LIST_SIZE, LARGEST_HEAD as u32),
        ] {
            settings.extend(name.to_be_bytes());
            settings.extend(value.to_be_bytes());
        }
        frames::write(&mut output, [SETTINGS, 0], 0, &settings);
        let widening = (WINDOW - FIRST_WINDOW).to_be_bytes();
        frames::write(&mut output, [WINDOW_UPDATE, 0], 0, &widening);
        Self {
            scheme,
            counts: [output.len() as u64, 0],
            output,
            next_id: 1,
            send_window: FIRST_WINDOW.into(),
            first_send_window: FIRST_WINDOW.into(),
            stream_window,
            ..Self::default()
        }
    }

    /// Begins a request, whose head is the text of HTTP/1.1. It keeps its place until it is [forgotten](Self::forget).
    pub fn begin(&mut self, text: &[u8], has_body: bool) -> Result<Place, Broken> {
        let head = RequestHead::of(text).ok_or(Broken::By(Cause::Unfilled))?;
        if self.is_retired {
            return Err(Broken::Unheard);
        }
        let place = self.free.pop().unwrap_or_else(|| {
            // Most connections never have a second one.
            self.requests.reserve_exact(1);
            self.requests.push(RequestState::default());
            self.requests.len() - 1
        });
        if !has_body {
            self.requests[place].sending = Sending::Ended;
        }
        match self.waiting.is_empty() && self.has_room() {
            true => self.open_stream(place, &head),
            false => self.waiting.push_back((place, text.to_vec())),
        }
        Ok(place)
    }

    /// A server that has not named its limit yet is taken to allow one stream.
    fn has_room(&self) -> bool {
        self.open.len() < self.most_streams.unwrap_or(1)
    }

    fn open_stream(&mut self, place: Place, head: &RequestHead<'_>) {
        let (id, request, block) = (self.next_id, &mut self.requests[place], &mut self.block);
        (request.id, request.send_window) = (id, self.first_send_window);
        request.is_head = head.method == b"HEAD";
        block.clear();
        head.encode(self.scheme, &mut self.encoder, &mut self.text, block);
        let has_body = request.sending != Sending::Ended;
        let mut kind = [HEADERS, if has_body { 0 } else { END_STREAM }];
        let mut parts = block.chunks(LARGEST_PAYLOAD);
        while let Some(part) = parts.next() {
            kind[1] |= if parts.len() == 0 { END_HEADERS } else { 0 };
            request.counts[0] += frames::write(&mut self.output, kind, id, part);
            kind = [CONTINUATION, 0];
        }
        self.has_unsent |= has_body;
        self.open.push_back((id, place));
        self.next_id += 2;
        if self.next_id > MAX {
            self.retire();
        }
    }

    /// Queues a part of a request's body.
    pub fn send(&mut self, place: Place, data: Bytes, ends: bool) {
        let request = &mut self.requests[place];
        if request.sending == Sending::Open {
            request.unsent_bytes += data.len();
            (request.unsent).extend(Some(data).filter(|data| !data.is_empty()));
            if ends {
                request.sending = Sending::Ending;
            }
            self.has_unsent = true;
        }
    }

    /// Whether [`fill_output`](Self::fill_output) may leave something to send.
    pub fn may_have_output(&self) -> bool {
        !self.output.is_empty() || self.has_unsent || !self.waiting.is_empty() && self.has_room()
    }

    /// Adds the heads and the bodies that the server has room for.
    pub fn fill_output(&mut self) {
        while self.has_room()
            && let Some((place, text)) = self.waiting.pop_front()
        {
            self.open_stream(place, &RequestHead::of(&text).expect("it was read before"));
        }
        if !std::mem::take(&mut self.has_unsent) {
            return;
        }
        for &(_, place) in &self.open {
            let request = &mut self.requests[place];
            while self.output.len() < ENOUGH_OUTPUT
                && request.write_data(&mut self.send_window, &mut self.output)
            {}
            self.has_unsent |= !request.unsent.is_empty() || request.sending == Sending::Ending;
        }
    }

    /// Drops a request's data, which has been read. Returns whether the server is to hear that it may send more.
    #[inline]
    pub fn release(&mut self, place: Place) -> bool {
        let request = &mut self.requests[place];
        request.data.clear();
        let is_due = request.unreleased >= self.stream_window / 2 && request.id != 0;
        if is_due {
            let (id, room) = (request.id, std::mem::take(&mut request.unreleased));
            self.write([WINDOW_UPDATE, 0], id, &room.to_be_bytes());
        }
        is_due
    }

    /// Frees a request's place. Returns whether its stream was still open, and had to be cancelled.
    pub fn forget(&mut self, place: Place) -> bool {
        let is_open = self.requests[place].id != 0;
        if is_open {
            self.reset(place, Reason::CANCEL, Ok(()));
        } else if self.requests[place].end.is_none() {
            self.waiting.retain(|one| one.0 != place);
        }
        let request = &mut self.requests[place];
        self.counts = [0, 1].map(|way| self.counts[way] + request.counts[way]);
        request.clear();
        self.free.push(place);
        is_open
    }

    /// The bytes of a request that have gone and come since the last call, and those that were for none.
    #[inline]
    pub fn take_counts(&mut self, place: Place) -> [u64; 2] {
        let counts = [&mut self.counts, &mut self.requests[place].counts];
        let [shared, own] = counts.map(std::mem::take);
        [shared[0] + own[0], shared[1] + own[1]]
    }

    /// Takes no new request from now on. The open streams go on.
    pub fn retire(&mut self) {
        self.is_retired = true;
        for (place, _) in self.waiting.drain(..) {
            self.requests[place].finish(Err(Broken::Unheard));
        }
    }

    pub fn is_finished(&self) -> bool {
        self.is_retired && self.open.is_empty()
    }

    /// Ends every request, as nothing more will come.
    pub fn fail(&mut self, cause: Cause) {
        let broken = self.farewell.map_or(Broken::By(cause), Broken::Reset);
        self.end_streams_after(0, broken);
    }

    pub fn end_streams_after(&mut self, last: u32, broken: Broken) {
        self.retire();
        while let Some((_, place)) = self.open.pop_back_if(|(id, _)| *id > last) {
            self.requests[place].finish(Err(broken));
        }
    }

    /// Where an open stream is in `open`. The oldest is mostly the first to be answered.
    #[inline]
    pub fn position(&self, id: u32) -> Option<usize> {
        match self.open.front()?.0 == id {
            true => Some(0),
            false => self.open.binary_search_by_key(&id, |one| one.0).ok(),
        }
    }

    pub fn close_stream(&mut self, place: Place, end: Result<(), Broken>) {
        if let Some(position) = self.position(self.requests[place].id) {
            self.open.remove(position);
        }
        self.requests[place].finish(end);
    }

    pub fn reset(&mut self, place: Place, reason: Reason, end: Result<(), Broken>) {
        let id = self.requests[place].id;
        self.write([RST_STREAM, 0], id, &reason.0.to_be_bytes());
        self.close_stream(place, end);
    }

    pub fn say_goodbye(&mut self, reason: Reason) {
        self.write([GOAWAY, 0], 0, &u64::from(reason.0).to_be_bytes());
    }

    pub fn write(&mut self, kind: [u8; 2], id: u32, payload: &[u8]) {
        self.counts[0] += frames::write(&mut self.output, kind, id, payload);
    }
}
