//! One user's connections: sending a message on one, and reading the response.

use std::future::poll_fn;
use std::net::Ipv4Addr;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use h2::Reason;
use testrig_protocol::Cause;
use tokio::time::timeout_at;

use crate::Web;
use crate::body::Body;
use crate::codec::{Decoder, Response};
use crate::deadline::Deadline;
use crate::endpoint::{TargetServer, cause};
use crate::message::Message;
use crate::multiplexed::{Broken, Multiplexed, WINDOW};
use crate::reply::{KeepPolicy, Reply};
use crate::stream::{BUFFER, Stream};

/// A connection that closes later than this after a request was not idle: the server has dropped the request.
const LONGEST_CROSSING: Duration = Duration::from_secs(1);

enum Connection {
    Serial(Stream),
    Multiplexed(Box<Multiplexed>),
}

/// Where a client's messages go, and who hears how they get there.
pub(crate) trait Route {
    /// The servers, by the number that a message has.
    fn endpoints(&self) -> &[TargetServer];

    /// How long a request may take.
    fn timeout(&self) -> Duration;

    fn note_connection(&self, _stream: &Stream) {}

    /// Called whenever sending may have got further.
    #[inline(always)]
    fn note_progress(&self, _is_all_sent: impl FnOnce() -> bool) {}
}

impl Route for Web {
    #[inline(always)]
    fn endpoints(&self) -> &[TargetServer] {
        &self.endpoints
    }

    #[inline(always)]
    fn timeout(&self) -> Duration {
        self.timeout
    }
}

/// The route of all but a load's plain requests. Theirs is then the only call of its kind, and is inlined.
pub(crate) struct Aside<'a>(pub &'a Web);

impl Route for Aside<'_> {
    fn endpoints(&self) -> &[TargetServer] {
        &self.0.endpoints
    }

    fn timeout(&self) -> Duration {
        self.0.timeout
    }
}

/// Keeps a connection to each server alive between requests.
#[derive(Default)]
pub(crate) struct Client {
    pub source: Option<Ipv4Addr>,
    /// The open connections, indexed by server.
    connections: Vec<Option<Connection>>,
    /// The timer belongs to one task.
    pub timer: Deadline,
}

/// One request on its way out, and its response on its way in.
pub(crate) struct Transfer<'a> {
    pub message: &'a Message,
    pub interest: KeepPolicy<'a>,
    pub reply: Reply,
    pub sent: u64,
    pub received: u64,
    /// The request was sent a second time.
    pub retried: bool,
    pub connecting: Duration,
    pub securing: Duration,
    /// When the first byte came. It is not taken if the whole response came at once.
    pub first_byte: Option<Instant>,
    /// Details on why the request failed.
    pub detail: String,
}

impl Client {
    pub fn hang_up(&mut self) {
        self.connections.clear();
    }

    /// Whether the connection to the first server can carry another request, as far as is known.
    pub fn is_connected(&self) -> bool {
        matches!(self.connections[..], [Some(_), ..])
    }

    /// Takes back a connection whose stream has ended.
    pub fn put_back(&mut self, server: usize, stream: Stream) {
        if let Some(slot) = self.connections.get_mut(server) {
            *slot = Some(Connection::Serial(stream));
        }
    }

    /// Drops the connections that their servers have closed.
    pub fn drop_closed(&mut self, context: &mut Context<'_>) {
        for slot in &mut self.connections {
            let _ = drop_if_closed(slot, context);
        }
    }

    /// Another client on this one's only connection, if that is in HTTP/2.
    pub fn share(&self) -> Option<Self> {
        let [Some(Connection::Multiplexed(connection))] = &self.connections[..] else {
            return None;
        };
        Some(Self {
            source: self.source,
            connections: vec![Some(Connection::Multiplexed(connection.clone()))],
            timer: Deadline::default(),
        })
    }

    /// Returns the status once the response is whole. `deadline` must be no earlier than that of
    /// the request before.
    pub async fn send(
        &mut self,
        route: &impl Route,
        transfer: &mut Transfer<'_>,
        deadline: Instant,
    ) -> Result<u16, Cause> {
        let message = transfer.message;
        if self.connections.is_empty() {
            self.connections = route.endpoints().iter().map(|_| None).collect();
        }
        let slot = &mut self.connections[message.server];
        poll_fn(|context| drop_if_closed(slot, context)).await;
        loop {
            let reused = slot.is_some();
            let connection = match slot {
                Some(connection) => connection,
                None => {
                    let endpoint = &route.endpoints()[message.server];
                    let made =
                        Box::pin(connect(route, endpoint, self.source, transfer, deadline)).await;
                    slot.insert(made.map_err(|cause| endpoint.cause_of_silence(cause))?)
                }
            };
            let (result, is_answered) = match connection {
                Connection::Serial(stream) => {
                    let mut serial = Serial::new(message);
                    let response = self.timer.bound(deadline, |context| {
                        let progress = serial.poll(transfer, stream, context);
                        route.note_progress(|| {
                            progress.is_pending() && message.part(serial.part).is_none()
                        });
                        progress
                    });
                    let result = response.await.unwrap_or(Err(Cause::Timeout));
                    if transfer.reply.is_stream {
                        return hand_over(slot, serial.decoder, &mut transfer.reply, result);
                    }
                    (result, transfer.received > 0)
                }
                Connection::Multiplexed(connection) => {
                    let mut exchange = Box::pin(connection.exchange(transfer));
                    let ended = self
                        .timer
                        .bound(deadline, |context| exchange.as_mut().poll(context))
                        .await;
                    drop(exchange);
                    let [sent, received] = connection.take_counts();
                    (transfer.sent, transfer.received) =
                        (transfer.sent + sent, transfer.received + received);
                    let mut reset = |reason: Reason| {
                        transfer.detail = format!("the server sent {reason:?}");
                        Err(Cause::StreamReset)
                    };
                    let result = match ended {
                        Some(Ok(response)) => Ok(response),
                        Some(Err(broken @ (Broken::Unheard | Broken::Refused))) if reused => {
                            transfer.retried |= matches!(broken, Broken::Refused);
                            *slot = None;
                            continue;
                        }
                        Some(Err(Broken::Unheard)) => Err(Cause::Reset),
                        Some(Err(Broken::Refused)) => reset(Reason::REFUSED_STREAM),
                        Some(Err(Broken::Reset(reason))) => reset(reason),
                        Some(Err(Broken::By(cause))) => Err(cause),
                        None => Err(Cause::Timeout),
                    };
                    (result, transfer.first_byte.is_some())
                }
            };
            let cause = match result {
                Ok(response) => {
                    if !response.reusable || message.closes {
                        *slot = None;
                    }
                    return Ok(response.status);
                }
                Err(cause) => cause,
            };
            *slot = None;
            // A server may close an idle connection just as a request sets out. That is no failure.
            let has_crossed = matches!(cause, Cause::Closed | Cause::Reset)
                && Instant::now() + route.timeout() < deadline + LONGEST_CROSSING;
            match (is_answered, reused) {
                (false, false) => {
                    return Err(route.endpoints()[message.server].cause_of_silence(cause));
                }
                (false, true) if has_crossed && message.is_idempotent => {
                    (transfer.retried, transfer.sent) = (true, 0)
                }
                _ => return Err(cause),
            }
        }
    }
}

/// Leaves the connection with the response, whose body is yet to be read.
#[cold]
fn hand_over(
    slot: &mut Option<Connection>,
    decoder: Decoder,
    reply: &mut Reply,
    result: Result<Response, Cause>,
) -> Result<u16, Cause> {
    if let (Some(Connection::Serial(stream)), Ok(_)) = (slot.take(), result) {
        reply.rest = Some(Body::serial(
            stream,
            decoder,
            std::mem::take(&mut reply.body),
        ));
    }
    result.map(|response| response.status)
}

/// Whatever has come since the last response, such as a 408 for idling, answers no request.
#[inline]
fn drop_if_closed(slot: &mut Option<Connection>, context: &mut Context<'_>) -> Poll<()> {
    slot.take_if(|connection| match connection {
        Connection::Serial(stream) => stream.has_news(context),
        Connection::Multiplexed(_) => false,
    });
    Poll::Ready(())
}

async fn connect(
    route: &impl Route,
    endpoint: &TargetServer,
    source: Option<Ipv4Addr>,
    transfer: &mut Transfer<'_>,
    deadline: Instant,
) -> Result<Connection, Cause> {
    let start = Instant::now();
    let socket = timeout_at(
        deadline.into(),
        endpoint.reach(source, &mut transfer.detail),
    )
    .await;
    transfer.connecting = start.elapsed();
    let socket = socket.unwrap_or(Err(Cause::ConnectTimeout))?;
    let stream = timeout_at(
        deadline.into(),
        endpoint.secure(socket, transfer.message.host(), &mut transfer.detail),
    )
    .await;
    if !matches!(stream, Ok(Ok(Stream::Plain(_)))) {
        transfer.securing = start.elapsed() - transfer.connecting;
    }
    let stream = stream.unwrap_or(Err(Cause::ConnectTimeout))?;
    route.note_connection(&stream);
    Ok(match endpoint.multiplexes(&stream) {
        true => Connection::Multiplexed(Box::pin(Multiplexed::open(stream, WINDOW)).await?.into()),
        false => Connection::Serial(stream),
    })
}

impl<'a> Transfer<'a> {
    #[inline]
    pub fn new(message: &'a Message, interest: KeepPolicy<'a>) -> Self {
        Self {
            message,
            interest,
            reply: Reply::default(),
            sent: 0,
            received: 0,
            retried: false,
            connecting: Duration::ZERO,
            securing: Duration::ZERO,
            first_byte: None,
            detail: String::new(),
        }
    }
}

/// How far a transfer has got in HTTP/1.1.
struct Serial {
    decoder: Decoder,
    part: usize,
    /// The bytes sent of the current part.
    sent: usize,
}

impl Serial {
    #[inline]
    fn new(message: &Message) -> Self {
        Self {
            decoder: Decoder::new(message.is_head),
            part: 0,
            sent: 0,
        }
    }

    #[inline]
    fn poll(
        &mut self,
        transfer: &mut Transfer<'_>,
        stream: &mut Stream,
        context: &mut Context<'_>,
    ) -> Poll<Result<Response, Cause>> {
        // A server may answer, and close, before it has read a large body. So the answer is read
        // while the sending is stuck or has failed, and a broken connection shows there.
        while let Some(bytes) = transfer.message.part(self.part) {
            let before = self.sent;
            let sending = stream.poll_send(context, bytes, &mut self.sent);
            transfer.sent += (self.sent - before) as u64;
            if !matches!(sending, Poll::Ready(Ok(()))) {
                break;
            }
            (self.part, self.sent) = (self.part + 1, 0);
        }
        BUFFER.with_borrow_mut(|buffer| {
            loop {
                let bytes = ready!(stream.poll_receive(context, buffer)).map_err(cause)?;
                if bytes.is_empty() {
                    return Poll::Ready(self.decoder.close().ok_or(Cause::Closed));
                }
                transfer.received += bytes.len() as u64;
                let fed = self
                    .decoder
                    .feed(bytes, |part| transfer.reply.take(part, transfer.interest));
                if let Some(mut response) = fed.map_err(|_| Cause::Malformed)? {
                    response.reusable &= transfer.message.part(self.part).is_none();
                    return Poll::Ready(Ok(response));
                }
                if transfer.reply.is_stream {
                    return Poll::Ready(Ok(self.decoder.response()));
                }
                transfer.first_byte.get_or_insert_with(Instant::now);
            }
        })
    }
}
