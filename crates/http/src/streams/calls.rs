//! A step that is a gRPC call.

use std::sync::OnceLock;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use testrig_load::{StreamFact, StreamMeter};
use testrig_plan::StatusCheck;
use testrig_protobuf::{Method, Schema};
use testrig_protocol::{Cause, units};
use tokio::sync::OnceCell;

use super::reader::{Reader, Source, Stop};
use crate::events::Event;
use crate::examine::Failure;
use crate::grpc::{Call, Channel, Dialer, Head, Status, lines};
use crate::message::Request;
use crate::multiplexed::is_of_the_connection;
use crate::reply::header_lines;
use crate::{Driver, Outcome, Session, Web};

/// What all users know of a step's call.
#[derive(Debug, Default)]
pub(crate) struct Rpc {
    /// If the plan has no schema, the first user to come asks the server.
    method: OnceCell<Method>,
    /// The call, if the step has nothing to fill in.
    ready: OnceLock<Outgoing>,
}

#[derive(Debug)]
struct Outgoing {
    head: Head,
    frames: Bytes,
    messages: usize,
}

impl Rpc {
    pub fn new(schema: Option<&Schema>, path: &str) -> Self {
        Self {
            method: OnceCell::new_with(schema.and_then(|schema| schema.method(path))),
            ready: OnceLock::new(),
        }
    }
}

fn failure_of(status: Status) -> Failure {
    (
        status
            .cause
            .map_or(Outcome::Rejected(status.code), Outcome::Error),
        status.message,
    )
}

/// A stream has no deadline, since it may be endless.
fn head_of(web: &Web, request: &Request, deadline: Option<Duration>) -> Result<Head, Failure> {
    let server = &web.endpoints[request.server];
    let unfit = |why: String| (Outcome::Error(Cause::Unfilled), why);
    let mut metadata = HeaderMap::new();
    for line in header_lines(&request.headers) {
        let pair = HeaderName::from_bytes(line.name)
            .ok()
            .zip(HeaderValue::from_bytes(line.value).ok());
        let (name, value) =
            pair.ok_or_else(|| unfit("a header cannot be sent as metadata".to_owned()))?;
        if !is_of_the_connection(name.as_ref(), line.value) {
            metadata.append(name, value);
        }
    }
    let basic = server
        .credentials
        .as_ref()
        .map(|pair| format!("Basic {pair}").try_into());
    if let Some(Ok(basic)) = basic {
        metadata.entry("authorization").or_insert(basic);
    }
    let authority = request.host().unwrap_or(server.url.authority());
    let url = format!("{}://{authority}{}", server.url.scheme(), request.path);
    Head::new(&url, metadata, deadline).map_err(unfit)
}

impl Outgoing {
    fn new(web: &Web, request: &Request, method: &Method) -> Result<Self, Failure> {
        let head = head_of(
            web,
            request,
            (!method.gives_a_stream()).then_some(web.timeout),
        )?;
        let unfit = |why| {
            (
                Outcome::Error(Cause::Schema),
                format!("the body cannot be sent: {why}"),
            )
        };
        let messages = method.encode_all(&request.body.whole()).map_err(unfit)?;
        let frames = Vec::from_iter(messages.iter().map(|one| head.frame(one))).concat();
        Ok(Self {
            head,
            frames: frames.into(),
            messages: messages.len(),
        })
    }
}

struct CallSource<'a> {
    call: Call,
    /// The method, if the messages are to be read as JSON.
    method: Option<&'a Method>,
    /// The meter, if the messages are to be counted.
    meter: Option<StreamMeter>,
    accepted: &'a StatusCheck,
    status: Option<Status>,
    heard: Instant,
}

impl Source for CallSource<'_> {
    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Event>, Failure>> {
        let message = match ready!(self.call.poll_message(context)) {
            Ok(message) => message,
            Err(status) => {
                let is_accepted = match self.accepted.listed() {
                    [] => status.code == Status::OK,
                    listed => status.cause.is_none() && listed.contains(&status.code),
                };
                let status = self.status.insert(status);
                return Poll::Ready(if is_accepted {
                    Ok(None)
                } else {
                    Err(failure_of(status.clone()))
                });
            }
        };
        if let Some(meter) = self.meter {
            self.heard = Instant::now();
            meter.note(self.heard, [StreamFact::MessageReceived]);
        }
        let json = self
            .method
            .map(|method| method.decode(&message))
            .transpose();
        let json = json.map_err(|why| {
            (
                Outcome::Error(Cause::Schema),
                format!("the answer cannot be read: {why}"),
            )
        })?;
        let data = json.map(|json| json.to_string().into_bytes());
        Poll::Ready(Ok(Some(Event::of_message(data.unwrap_or_default()))))
    }

    fn heard(&self) -> Instant {
        self.heard
    }
}

impl Session {
    /// Sends all of the step's messages, and reads the answers.
    pub(super) async fn call<D: Driver>(
        &mut self,
        web: &Web,
        request: &Request,
        reader: &mut Reader<'_>,
        driver: &mut D,
    ) -> Result<Stop, Failure> {
        let (action, channels) = (
            reader.action,
            &mut self.links.get_or_insert_default().channels,
        );
        let place = channels
            .iter()
            .position(|one| one.0 == request.server)
            .unwrap_or_else(|| {
                channels.push((request.server, Channel::default()));
                channels.len() - 1
            });
        let (channel, source) = (&channels[place].1, self.client.source);
        let dialer = |deadline| Dialer {
            server: &web.endpoints[request.server],
            source,
            deadline,
        };
        let method = match action.rpc.method.get() {
            Some(method) => method,
            None => {
                let deadline = reader.deadline();
                let ask = || reflect(channel, dialer(deadline), web, request);
                let method = Box::pin(action.rpc.method.get_or_try_init(ask)).await?;
                reader.start_again();
                method
            }
        };
        let mut own = None;
        let outgoing = match (action.rpc.ready.get(), &action.ready) {
            (Some(ready), _) => ready,
            (None, None) => &*own.insert(Outgoing::new(web, request, method)?),
            (None, Some(_)) => {
                let made = Outgoing::new(web, request, method)?;
                action.rpc.ready.get_or_init(|| made)
            }
        };
        reader.is_single = !method.gives_a_stream();
        reader.awaits_status = reader.is_single || !action.step.expect.status.accepts(Status::OK);
        let meter = (method.gives_a_stream() || method.takes_a_stream()).then_some(reader.meter);
        let (read, source) = loop {
            let started = channel
                .start(dialer(reader.deadline()), &outgoing.head)
                .await;
            let mut call = started.map_err(failure_of)?;
            call.expects_one = reader.is_single;
            call.send_all(outgoing.frames.clone());
            let mut source = CallSource {
                call,
                method: reader.wants_data().then_some(method),
                meter,
                accepted: &action.step.expect.status,
                status: None,
                heard: reader.exchange.start.actual,
            };
            let read = reader
                .read(&mut source, &mut self.client.timer, &self.scope, driver)
                .await;
            // A server may end a connection just as a call sets out. That is no failure.
            let is_unheard = source
                .status
                .as_ref()
                .is_some_and(|status| status.is_unheard);
            if !is_unheard || std::mem::replace(&mut reader.exchange.retried, true) {
                break (read, source);
            }
        };
        let (exchange, call) = (&mut reader.exchange, &source.call);
        [exchange.bytes_sent, exchange.bytes_received] = call.take_counts();
        [exchange.phases.connect, exchange.phases.tls] =
            call.connecting.map(|time| time.as_nanos() as u64);
        let sent = std::iter::repeat_n(StreamFact::MessageSent, outgoing.messages);
        meter.inspect(|meter| meter.note(source.heard, sent));
        let status = source.status.filter(|status| status.cause.is_none());
        exchange.outcome = status
            .as_ref()
            .map_or(Outcome::Done, |status| Outcome::Accepted(status.code));
        if D::TRACES
            || read.is_err()
            || !action.step.expect.checks.is_empty()
            || !action.step.extract.is_empty()
        {
            let name = status
                .map(|status| units::status(status.code))
                .unwrap_or_default();
            reader.head.head = format!(
                "gRPC {name}\n{}{}\n",
                lines(&call.headers),
                lines(&call.trailers)
            )
            .into();
        }
        read
    }
}

async fn reflect(
    channel: &Channel,
    dialer: Dialer<'_>,
    web: &Web,
    request: &Request,
) -> Result<Method, Failure> {
    let (head, path) = (head_of(web, request, Some(web.timeout))?, &request.path);
    let schema = channel.reflect(dialer, &head, path.split('/').nth(1)).await;
    let unknown = || {
        (
            Outcome::Error(Cause::Schema),
            format!("the server's reflection has no method {path}"),
        )
    };
    schema.map_err(failure_of)?.method(path).ok_or_else(unknown)
}
