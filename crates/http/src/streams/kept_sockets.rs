//! The sockets that a user keeps between its steps.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use testrig_load::{StreamFact, StreamMeter};
use tokio::task::AbortHandle;

use super::reader::Source;
use crate::Outcome;
use crate::events::Event;
use crate::examine::Failure;
use crate::message::Request;
use crate::websocket::{Closed, Frame, NORMAL, Socket};

/// The messages that are passed over before other tasks get their turn.
pub(super) const BATCH: usize = 256;

/// The most bytes of the messages that a socket keeps between two steps. Older ones are dropped.
const MOST_KEPT: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Unseen {
    messages: VecDeque<Vec<u8>>,
    bytes: usize,
}

impl Unseen {
    fn push(&mut self, message: Vec<u8>) {
        self.bytes += size_of::<Vec<u8>>() + message.len();
        self.messages.push_back(message);
        while self.bytes > MOST_KEPT && self.messages.len() > 1 {
            self.pop();
        }
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        let message = self.messages.pop_front()?;
        self.bytes -= size_of::<Vec<u8>>() + message.len();
        Some(message)
    }
}

/// A socket that counts itself. It closes in the normal way when it is dropped.
pub(super) struct OpenSocket {
    pub socket: Socket,
    pub opener: StreamMeter,
    /// The step that has used it last.
    pub meter: StreamMeter,
    pub closed: Option<Closed>,
    pub pinged: Option<Instant>,
    /// The head of the handshake's answer.
    pub head: Vec<u8>,
    pub unseen: Option<Box<Unseen>>,
}

pub(super) fn failure_of(closed: &Closed) -> Failure {
    let outcome = closed
        .fault
        .map_or(Outcome::Closed(closed.code), Outcome::Error);
    (outcome, closed.reason.clone())
}

impl OpenSocket {
    pub fn poll_message(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<u8>, Closed>> {
        let data = loop {
            match ready!(self.socket.poll_next(context)) {
                Ok(Frame::Text(text)) => break text.into_bytes(),
                Ok(Frame::Binary(data)) => break data,
                Ok(_) => {}
                Err(closed) => return Poll::Ready(Err(self.closed.insert(closed).clone())),
            }
        };
        let facts = [
            StreamFact::MessageReceived,
            StreamFact::Bytes(take(&mut self.socket.bytes)),
        ];
        self.meter.note(self.socket.heard, facts);
        Poll::Ready(Ok(data))
    }

    /// Passes over the messages that no step waits for, and is ready if the socket has closed.
    pub fn poll_idle(&mut self, context: &mut Context<'_>) -> Poll<()> {
        for _ in 0..BATCH {
            let closed = match (ready!(self.poll_message(context)), &mut self.unseen) {
                (Err(closed), _) => closed,
                (Ok(message), Some(unseen)) => {
                    unseen.push(message);
                    continue;
                }
                (Ok(_), None) => continue,
            };
            let outcome = failure_of(&closed).0;
            if let Some(kind) = outcome.kind_of_failure().filter(|_| !closed.is_normal()) {
                self.meter.fail(kind, || testrig_load::Failure {
                    cause: outcome.cause(None),
                    summary: format!("{} between two steps", outcome.cause(None)),
                    ..Default::default()
                });
            }
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Source for OpenSocket {
    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Event>, Failure>> {
        if let Some(message) = self.unseen.as_mut().and_then(|unseen| unseen.pop()) {
            return Poll::Ready(Ok(Some(Event::of_message(message))));
        }
        self.poll_message(context).map(|message| match message {
            Ok(data) => Ok(Some(Event::of_message(data))),
            Err(closed) if closed.is_normal() => Ok(None),
            Err(closed) => Err(failure_of(&closed)),
        })
    }

    fn heard(&self) -> Instant {
        self.socket.heard
    }

    fn seems_alive(&mut self) -> bool {
        self.socket.ping(&[]);
        (self.pinged.replace(Instant::now())).is_none_or(|last| last <= self.socket.heard)
    }

    fn awaits_a_sign(&mut self) -> bool {
        if self.pinged.is_some_and(|last| last > self.socket.heard) {
            return true;
        }
        self.socket.heard.elapsed() > Duration::from_secs(1) && self.seems_alive()
    }
}

impl Drop for OpenSocket {
    fn drop(&mut self) {
        let code = self.closed.as_ref().map_or(NORMAL, |closed| closed.code);
        self.socket.close_at_once(code);
        let facts = [
            StreamFact::Closed(code),
            StreamFact::Bytes(self.socket.bytes),
        ];
        self.opener.note(Instant::now(), facts);
    }
}

/// A user's socket to one URL. While no step uses it, a task of its own answers pings and sees it close.
pub(super) struct IdleSocket {
    pub server: usize,
    pub path: String,
    pub opener: usize,
    slot: Arc<Mutex<Slot>>,
    keeper: AbortHandle,
}

#[derive(Default)]
struct Slot {
    open: Option<Box<OpenSocket>>,
    keeper: Option<Waker>,
}

fn lock(slot: &Mutex<Slot>) -> MutexGuard<'_, Slot> {
    slot.lock().unwrap_or_else(PoisonError::into_inner)
}

impl IdleSocket {
    pub fn new(request: &Request, opener: usize) -> Self {
        let slot = Arc::<Mutex<Slot>>::default();
        let shared = slot.clone();
        let keeper = tokio::spawn(poll_fn(move |context| {
            let mut slot = lock(&shared);
            slot.keeper.get_or_insert_with(|| context.waker().clone());
            slot.open.take_if(|open| open.poll_idle(context).is_ready());
            Poll::<()>::Pending
        }));
        Self {
            server: request.server,
            path: request.path.clone(),
            opener,
            slot,
            keeper: keeper.abort_handle(),
        }
    }

    pub fn take(&self) -> Option<Box<OpenSocket>> {
        lock(&self.slot).open.take()
    }

    pub fn keep(&self, mut open: Box<OpenSocket>) {
        let mut slot = lock(&self.slot);
        (slot.keeper.iter()).for_each(|keeper| open.socket.hand_over(keeper));
        slot.open = Some(open);
    }
}

impl Drop for IdleSocket {
    fn drop(&mut self) {
        self.keeper.abort();
        // The server may have closed it first, with a code that fails.
        if let Some(mut open) = self.take() {
            let _ = open.poll_idle(&mut Context::from_waker(Waker::noop()));
        }
    }
}
