//! A WebSocket client. An idle socket holds no buffer, and nothing is read ahead of its user.

mod frames;
mod handshake;

use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;

use testrig_protocol::Cause;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

pub use self::frames::Frame;
use self::frames::{Decoder, LARGEST_CONTROL};
pub use self::handshake::Handshake;
use crate::KEPT_BUFFER;
use crate::stream::Stream;

pub const NORMAL: u16 = 1000;
pub const GOING_AWAY: u16 = 1001;
/// These two are never sent. They stand for a close frame without a code, and for no close frame.
const NO_CODE: u16 = 1005;
pub const ABNORMAL: u16 = 1006;
/// A peer that pings and does not read gets no more pongs once this much is unsent.
const MOST_UNSENT_PONGS: usize = 1 << 20;

/// How a socket has ended.
#[derive(Clone, Debug)]
pub struct Closed {
    pub code: u16,
    pub reason: String,
    /// Why this side has given the socket up.
    pub fault: Option<Cause>,
}

impl Closed {
    pub fn is_normal(&self) -> bool {
        [NORMAL, GOING_AWAY, NO_CODE].contains(&self.code)
    }
}

pub struct Socket {
    stream: Stream,
    decoder: Decoder,
    output: Vec<u8>,
    sent: usize,
    is_closing: bool,
    /// The bytes that were sent and received, until they are taken.
    pub bytes: [u64; 2],
    /// When the latest bytes came.
    pub heard: Instant,
}

impl Socket {
    fn new(stream: Stream, early: Vec<u8>, deflates: bool) -> Self {
        let mut decoder = Decoder::default();
        (decoder.input, decoder.allows_deflate) = (early, deflates);
        Self {
            stream,
            decoder,
            output: Vec::new(),
            sent: 0,
            is_closing: false,
            bytes: [0; 2],
            heard: Instant::now(),
        }
    }

    /// Queues a message. Polling sends it.
    pub fn send(&mut self, is_text: bool, data: &[u8]) {
        let kind = if is_text { Data::Text } else { Data::Binary };
        self.queue(OpCode::Data(kind), data, self.decoder.allows_deflate);
    }

    pub fn ping(&mut self, data: &[u8]) {
        self.queue(OpCode::Control(Control::Ping), data, false);
    }

    /// Queues the last frame.
    pub fn close(&mut self, code: u16, reason: &str) {
        let reason = &reason[..reason.floor_char_boundary(LARGEST_CONTROL - 2)];
        let payload = [&code.to_be_bytes(), reason.as_bytes()].concat();
        let payload = if code == NO_CODE { &[][..] } else { &payload };
        self.queue(OpCode::Control(Control::Close), payload, false);
        self.is_closing = true;
    }

    fn queue(&mut self, opcode: OpCode, payload: &[u8], deflates: bool) {
        if !self.is_closing {
            frames::encode(opcode, payload, deflates, &mut self.output);
        }
    }

    pub fn unsent(&self) -> usize {
        self.output.len() - self.sent
    }

    /// A broken connection counts as flushed, and shows when it is read.
    pub fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if self.output.is_empty() {
            return Poll::Ready(());
        }
        let before = self.sent;
        let sending = self.stream.poll_send(context, &self.output, &mut self.sent);
        self.bytes[0] += (self.sent - before) as u64;
        if sending.is_ready() {
            self.output.clear();
            self.output.shrink_to(KEPT_BUFFER);
            self.sent = 0;
        } else if self.sent > self.unsent() && self.unsent() > 0 {
            self.output.drain(..std::mem::take(&mut self.sent));
        }
        sending.map(drop)
    }

    /// Sends what is queued, and gives the next frame. Pings and the peer's close are answered.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Frame, Closed>> {
        let next = ready!(self.poll_frame(context));
        let (code, reason, fault) = match next {
            Ok(Frame::Close(code, reason)) => (code, reason, None),
            Ok(frame) => {
                if let Frame::Ping(data) = &frame
                    && self.unsent() < MOST_UNSENT_PONGS
                {
                    self.queue(OpCode::Control(Control::Pong), data, false);
                    let _ = self.poll_flush(context);
                }
                return Poll::Ready(Ok(frame));
            }
            Err(Cause::BadFrame) => (1002, String::new(), Some(Cause::BadFrame)),
            Err(Cause::LargeMessage) => (1009, String::new(), Some(Cause::LargeMessage)),
            Err(_) => (ABNORMAL, String::new(), None),
        };
        self.is_closing |= code == ABNORMAL;
        self.close_at_once(code);
        Poll::Ready(Err(Closed {
            code,
            reason,
            fault,
        }))
    }

    fn poll_frame(&mut self, context: &mut Context<'_>) -> Poll<Result<Frame, Cause>> {
        let _ = self.poll_flush(context);
        loop {
            if let Some(frame) = self.decoder.next()? {
                return Poll::Ready(Ok(frame));
            }
            ready!(self.stream.poll_read(context, |read| {
                self.bytes[1] += read.len() as u64;
                self.decoder.input.extend_from_slice(read);
                if read.is_empty() {
                    Err(Cause::Closed)
                } else {
                    Ok(())
                }
            }))?;
            self.heard = Instant::now();
        }
    }

    /// Sends a last frame if there is room for it, and waits for nothing.
    pub fn close_at_once(&mut self, code: u16) {
        self.close(code, "");
        let _ = self.poll_flush(&mut Context::from_waker(Waker::noop()));
    }

    /// Has a task woken once there is something for it to do, and reads nothing.
    pub(crate) fn hand_over(&mut self, waker: &Waker) {
        let is_quiet = self
            .stream
            .poll_readable(&mut Context::from_waker(waker))
            .is_pending();
        if !is_quiet || self.decoder.has_input() || !self.output.is_empty() {
            waker.wake_by_ref();
        }
    }
}
