//! Steps whose answer is a row of events or messages: server-sent events, WebSocket and gRPC.
//!
//! Each protocol is a [`Source`]. One [`Reader`] times what comes from it, checks that, and decides
//! when to stop.

mod calls;
mod findings;
mod kept_sockets;
mod reader;
mod sockets;

use std::task::{Context, Poll, ready};
use std::time::Instant;

use testrig_load::{Ending, StreamFact, StreamMeter};
use testrig_plan::Protocol;

pub(crate) use self::calls::Rpc;
pub(crate) use self::findings::reads_events;
use self::kept_sockets::IdleSocket;
use self::reader::{Reader, Source};
pub(crate) use self::sockets::{Greeting, awaits_a_message};
use crate::events::{Event, Events};
use crate::examine::Failure;
use crate::message::{Message, Request};
use crate::reply::Reply;
use crate::{Action, Driver, Exchange, Outcome, Session, Start, Web, grpc};

/// A user's connections that are no plain HTTP.
#[derive(Default)]
pub(crate) struct Links {
    sockets: Vec<IdleSocket>,
    /// Each channel has the number of its server.
    channels: Vec<(usize, grpc::Channel)>,
}

struct EventSource(Events, StreamMeter);

impl Source for EventSource {
    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Event>, Failure>> {
        let Self(events, meter) = self;
        loop {
            let next = ready!(events.poll_next(context));
            let bytes = StreamFact::Bytes([0, std::mem::take(&mut events.body.received)]);
            let is_real = matches!(&next, Ok(Some(event)) if event.is_real());
            meter.note(
                events.heard,
                is_real
                    .then_some(StreamFact::Event)
                    .into_iter()
                    .chain([bytes]),
            );
            if is_real || !matches!(next, Ok(Some(_))) {
                return Poll::Ready(next.map_err(|cause| (Outcome::Error(cause), String::new())));
            }
        }
    }

    fn heard(&self) -> Instant {
        self.0.heard
    }
}

impl Session {
    /// Reads the events of a response, of which `exchange` and `head` have all up to the body.
    pub(crate) async fn read_events<D: Driver>(
        &mut self,
        (web, action): (&Web, &Action),
        (request, message): (&Request, &Message),
        (exchange, mut head): (Exchange, Reply),
        driver: &mut D,
    ) -> Ending {
        self.take_cookies(web, request, &head);
        (action.has_streamed).store(true, std::sync::atomic::Ordering::Relaxed);
        let events = Events::of(&mut head, exchange.end).expect("the response is a stream");
        let mut reader = Reader::new(web, action, exchange, D::TRACES);
        (reader.head, reader.first_byte) = (head, Some(exchange.end));
        let mut source = EventSource(events, reader.meter);
        let read = match exchange.outcome {
            Outcome::Accepted(status) if !action.step.expect.status.accepts(status) => {
                Err((Outcome::Rejected(status), String::new()))
            }
            _ => {
                reader
                    .read(&mut source, &mut self.client.timer, &self.scope, driver)
                    .await
            }
        };
        if let Some(stream) = source.0.body.into_reusable().filter(|_| !message.closes) {
            self.client.put_back(message.server, stream);
        }
        reader.record(read, message, self, driver)
    }

    /// Performs one try of a step over a WebSocket or gRPC.
    pub(crate) async fn converse<D: Driver>(
        &mut self,
        (web, action): (&Web, &Action),
        (request, message): (&Request, &Message),
        start: Start,
        driver: &mut D,
    ) -> Ending {
        let mut reader = Reader::new(web, action, Exchange::unsent(start), D::TRACES);
        let read = match action.protocol {
            Protocol::Grpc => self.call(web, request, &mut reader, driver).await,
            _ => self.talk(web, request, &mut reader, driver).await,
        };
        reader.record(read, message, self, driver)
    }
}
