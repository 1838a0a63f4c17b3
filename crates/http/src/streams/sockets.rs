//! A step over a WebSocket.

use std::future::poll_fn;
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use testrig_load::StreamFact;
use testrig_plan::{Method, Payload, Protocol, Step};
use testrig_protocol::Cause;
use tokio::time::timeout_at;

use super::kept_sockets::{BATCH, IdleSocket, OpenSocket, Unseen, failure_of};
use super::reader::{Reader, Stop};
use crate::body::Streams;
use crate::client::Aside;
use crate::examine::Failure;
use crate::message::Request;
use crate::reply::{Keep, KeepPolicy, header_lines};
use crate::transfer::Transfer;
use crate::websocket::{Closed, Handshake, NORMAL};
use crate::{Driver, Exchange, Outcome, Session, Web};

/// Whether a step only listens, until a certain message has come. An earlier step may have caused that.
pub(crate) fn awaits_a_message(step: &Step) -> bool {
    let has_goal = step.stream.iter().any(|rules| rules.until.is_some());
    step.protocol() == Protocol::WebSocket && step.payload == Payload::None && has_goal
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
        let (mut kept, sends) = (sockets[place].take(), action.step.payload != Payload::None);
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
            let body = request.body.whole();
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
            body: Default::default(),
            ..request.clone()
        };
        let interest = KeepPolicy {
            keep: Keep::Start,
            status: &Default::default(),
            cookies: web.cookies,
            redirects: false,
            streams: Streams::Upgrades,
        };
        let (message, start) = (
            self.message_of(web, &upgrade, Vec::new()),
            reader.exchange.start,
        );
        let mut transfer = Transfer::new(&message, interest);
        let result = self
            .client
            .send(&Aside(web), &mut transfer, reader.deadline())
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
