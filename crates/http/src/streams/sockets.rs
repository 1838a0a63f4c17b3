//! A step over a WebSocket, and the sockets that a user keeps between its steps.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use testrig_load::{StreamFact, StreamMeter};
use testrig_plan::{Method, Payload, Protocol, Step};
use testrig_protocol::Cause;
use tokio::task::AbortHandle;
use tokio::time::timeout_at;

use super::reader::{Reader, Source, Stop};
use crate::body::Streams;
use crate::client::Transfer;
use crate::events::Event;
use crate::examine::Failure;
use crate::message::Request;
use crate::reply::{Keep, KeepPolicy, header_lines};
use crate::websocket::{Closed, Frame, Handshake, NORMAL, Socket};
use crate::{Driver, Exchange, Outcome, Session, Web};

/// The messages that are passed over before other tasks get their turn.
const BATCH: usize = 256;

/// The most bytes of the messages that a socket keeps between two steps. Older ones are dropped.
const MOST_KEPT: usize = 1 << 20;

/// Whether a step only listens, until a certain message has come. An earlier step may have caused that.
pub(crate) fn awaits_a_message(step: &Step) -> bool {
    let has_goal = step.stream.iter().any(|rules| rules.until.is_some());
    step.protocol() == Protocol::WebSocket && step.payload == Payload::None && has_goal
}

#[derive(Default)]
struct Unseen {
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

/// How many messages a step's server sends unasked on a new socket. Such a greeting would pass for
/// the answer to the first message, and each answer for that of the next.
#[derive(Debug, Default)]
pub(crate) struct Greeting {
    /// One more than the most messages that a greeting has had, or 0 while that is not known.
    learned: AtomicUsize,
}

impl Greeting {
    /// The wait for a greeting that may not come, and for the rest of one that has begun.
    const SHORT_WAIT: Duration = Duration::from_millis(100);
    /// The wait for a greeting that is known to come.
    const LONG_WAIT: Duration = Duration::from_secs(1);

    async fn pass_over(&self, open: &mut OpenSocket) -> Result<(), Closed> {
        let known = self.learned.load(Relaxed).checked_sub(1);
        let mut end = Instant::now() + known.map_or(Self::SHORT_WAIT, |_| Self::LONG_WAIT);
        let mut count = 0;
        while count < known.unwrap_or(BATCH) {
            let next = timeout_at(end.into(), poll_fn(|context| open.poll_message(context)));
            if next.await.ok().transpose()?.is_none() {
                break;
            }
            if count == 0 {
                end = Instant::now() + Self::SHORT_WAIT;
            }
            count += 1;
        }
        self.learned.fetch_max(count + 1, Relaxed);
        // This greeting may be longer than the earlier ones.
        poll_fn(|context| {
            for _ in 0..BATCH {
                if open.poll_message(context)?.is_pending() {
                    break;
                }
            }
            Poll::Ready(Ok(()))
        })
        .await
    }
}

/// A socket that counts itself. It closes in the normal way when it is dropped.
struct OpenSocket {
    socket: Socket,
    opener: StreamMeter,
    /// The step that has used it last.
    meter: StreamMeter,
    closed: Option<Closed>,
    pinged: Option<Instant>,
    /// The head of the handshake's answer.
    head: Vec<u8>,
    unseen: Option<Box<Unseen>>,
}

fn failure_of(closed: &Closed) -> Failure {
    let outcome = closed
        .fault
        .map_or(Outcome::Closed(closed.code), Outcome::Error);
    (outcome, closed.reason.clone())
}

impl OpenSocket {
    fn poll_message(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<u8>, Closed>> {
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
    fn poll_idle(&mut self, context: &mut Context<'_>) -> Poll<()> {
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
    server: usize,
    path: String,
    opener: usize,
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
    fn new(request: &Request, opener: usize) -> Self {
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

    fn keep(&self, mut open: Box<OpenSocket>) {
        let mut slot = lock(&self.slot);
        (slot.keeper.iter()).for_each(|keeper| open.socket.hand_over(keeper));
        slot.open = Some(open);
    }
}

impl Drop for IdleSocket {
    fn drop(&mut self) {
        self.keeper.abort();
        // The server may have closed it first, with a code that fails.
        if let Some(mut open) = lock(&self.slot).open.take() {
            let _ = open.poll_idle(&mut Context::from_waker(Waker::noop()));
        }
    }
}

impl Session {
    /// Sends the step's message, if it has one, and reads what comes.
    pub(super) async fn talk<D: Driver>(
        &mut self,
        web: &Web,
        request: &Request,
        reader: &mut Reader<'_>,
        driver: &mut D,
    ) -> Result<Stop, Failure> {
        let (action, sockets) = (
            reader.action,
            &mut self.links.get_or_insert_default().sockets,
        );
        let is_its = |one: &IdleSocket| one.server == request.server && one.path == request.path;
        let place = sockets.iter().position(is_its).unwrap_or_else(|| {
            // A step whose URL changes keeps only its latest socket.
            sockets.retain(|one| one.opener != action.number);
            sockets.reserve_exact(1);
            sockets.push(IdleSocket::new(request, action.number));
            sockets.len() - 1
        });
        let (mut kept, sends) = (
            lock(&sockets[place].slot).open.take(),
            action.step.payload != Payload::None,
        );
        if sends {
            // What has come already is no answer.
            poll_fn(|context| Poll::Ready(kept.take_if(|open| open.poll_idle(context).is_ready())))
                .await;
        }
        let was_kept = kept.is_some();
        let mut open = match kept {
            Some(open) => open,
            None => Box::pin(self.open(web, request, reader, sends)).await?,
        };
        open.meter = reader.meter;
        if let Some(unseen) = open
            .unseen
            .as_mut()
            .filter(|_| !awaits_a_message(&action.step))
        {
            **unseen = Unseen::default();
        }
        if sends {
            let body = match &request.body[..] {
                [only] => Cow::Borrowed(&**only),
                parts => parts.concat().into(),
            };
            let is_text =
                !matches!(action.step.payload, Payload::File(_)) || str::from_utf8(&body).is_ok();
            open.socket.send(is_text, &body);
            reader
                .meter
                .note(reader.exchange.start.actual, [StreamFact::MessageSent]);
        }
        let read = reader
            .read(&mut *open, &mut self.client.timer, &self.scope, driver)
            .await;
        if D::TRACES
            || read.is_err()
            || !action.step.expect.checks.is_empty()
            || !action.step.extract.is_empty()
        {
            reader.head.head.clone_from(&open.head);
        }
        match (&open.closed, &read, &self.links) {
            // A server may close a socket in good order just as a message sets out. That is no failure.
            (Some(closed), Ok(_), _)
                if closed.code == NORMAL && was_kept && sends && reader.has_had_nothing() =>
            {
                drop(open);
                reader.exchange.retried = true;
                return Box::pin(self.talk(web, request, reader, driver)).await;
            }
            (Some(closed), &Ok(stop), _)
                if reader.shortfall(stop).is_some() || reader.is_left_early(closed.code) =>
            {
                return Err(failure_of(closed));
            }
            // After a failure or a cut, a late answer would pass for that of the next message.
            (None, Ok(Stop::Whole | Stop::TimeIsUp), Some(links)) => {
                links.sockets[place].keep(open)
            }
            _ => {}
        }
        read
    }

    async fn open(
        &mut self,
        web: &Web,
        request: &Request,
        reader: &mut Reader<'_>,
        sends: bool,
    ) -> Result<Box<OpenSocket>, Failure> {
        const EXTENSIONS: &str = "sec-websocket-extensions";
        let own = || header_lines(&request.headers);
        let handshake = Handshake::new(own().any(|line| line.is(EXTENSIONS)));
        let is_replaced = |name: &[u8]| {
            handshake
                .headers()
                .any(|one| one.0.as_bytes().eq_ignore_ascii_case(name))
        };
        let own = own()
            .filter(|line| !is_replaced(line.name))
            .map(|line| (line.name, line.value));
        let added = handshake
            .headers()
            .map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let upgrade = Request {
            method: Method::GET,
            headers: own
                .chain(added)
                .flat_map(|(name, value)| [name, b": ", value, b"\r\n"].concat())
                .collect(),
            body: Vec::new(),
            ..request.clone()
        };
        let interest = KeepPolicy {
            keep: Keep::Start,
            status: &Default::default(),
            cookies: web.cookies,
            redirects: false,
            streams: Streams::Upgrades,
        };
        let (message, start) = (self.message_of(web, &upgrade), reader.exchange.start);
        let mut transfer = Transfer::new(&message, interest);
        let result = self
            .client
            .send(web, &mut transfer, reader.deadline())
            .await;
        let exchange = Exchange::of(&transfer, result, start);
        self.take_cookies(web, request, &transfer.reply);
        let accepted = match result {
            Ok(101) => (handshake.accept_reply(&mut transfer.reply))
                .map_err(|why| (Outcome::Error(Cause::NoUpgrade), why.to_owned())),
            Ok(status @ 400..) => Err((Outcome::Rejected(status), String::new())),
            Ok(status) => Err((
                Outcome::Error(Cause::NoUpgrade),
                format!("the status was {status}"),
            )),
            Err(cause) => Err((Outcome::Error(cause), take(&mut transfer.detail))),
        };
        let socket = match accepted {
            Ok(socket) => socket,
            Err(failure) => {
                (reader.exchange, reader.head) = (exchange, transfer.reply);
                return Err(failure);
            }
        };
        let bytes = StreamFact::Bytes([exchange.bytes_sent, exchange.bytes_received]);
        (reader.meter).note(
            exchange.end,
            [StreamFact::Opened(exchange.end - start.actual), bytes],
        );
        let mut open = Box::new(OpenSocket {
            socket,
            opener: reader.meter,
            meter: reader.meter,
            closed: None,
            pinged: None,
            head: take(&mut transfer.reply.head),
            unseen: reader.action.keeps_messages.then(Box::default),
        });
        if sends {
            (reader.action.greeting.pass_over(&mut open).await)
                .map_err(|closed| failure_of(&closed))?;
            reader.start_again();
        }
        Ok(open)
    }
}
