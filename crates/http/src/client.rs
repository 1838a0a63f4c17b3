//! One user's connections: sending a message on one, and reading the response.

use std::future::poll_fn;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use testrig_protocol::Cause;
use tokio::time::timeout_at;

use crate::Web;
use crate::body::Body;
use crate::codec::{Decoder, Response};
use crate::deadline::Deadline;
use crate::endpoint::TargetServer;
use crate::multiplexed::{Broken, Group, Multiplexed, Sharing, WINDOW};
use crate::reply::Reply;
use crate::stream::Stream;
use crate::transfer::{Serial, Transfer};

/// A connection that closes later than this after a request was not idle: the server has dropped the request.
const LONGEST_CROSSING: Duration = Duration::from_secs(1);

enum Connection {
    Serial(Stream),
    Multiplexed(Multiplexed),
}

/// Where a client's messages go, and who hears how they get there.
pub(crate) trait Route {
    /// The servers, by the number that a message has.
    fn endpoints(&self) -> &[TargetServer];

    /// How long a request may take.
    fn timeout(&self) -> Duration;

    fn sharing(&self) -> Option<&Sharing> {
        None
    }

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

    fn sharing(&self) -> Option<&Sharing> {
        self.sharing.as_ref()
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

    fn sharing(&self) -> Option<&Sharing> {
        self.0.sharing.as_ref()
    }
}

/// Keeps a connection to each server alive between requests.
#[derive(Default)]
pub(crate) struct Client {
    pub source: Option<Ipv4Addr>,
    /// The open connections, indexed by server.
    connections: Vec<Option<Connection>>,
    /// The users that it shares them with.
    group: Option<Arc<Group>>,
    /// The timer belongs to one task.
    pub timer: Deadline,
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
            connections: vec![Some(Connection::Multiplexed(connection.share()))],
            ..Self::default()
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
        // The request has spent most of its time waiting for a stream, on a connection that was then given up.
        let mut is_late = false;
        loop {
            let reused = slot.is_some();
            let connection = match slot {
                Some(connection) => connection,
                None => {
                    let endpoint = &route.endpoints()[message.server];
                    let user = (self.source, &mut self.group);
                    let made = Box::pin(connect_or_join(route, user, transfer, deadline)).await;
                    slot.insert(made.map_err(|cause| match cause {
                        Cause::ConnectTimeout if is_late => Cause::Timeout,
                        _ => endpoint.cause_of_silence(cause),
                    })?)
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
                    // Every connection ends the wait of at least one request, so none goes round for ever.
                    let may_repeat = reused || connection.was_used();
                    let mut response = None;
                    let ended = match connection.send(message) {
                        Ok(mut exchange) => {
                            let whole = self.timer.bound(deadline, |context| {
                                transfer.poll_exchange(&mut exchange, &mut response, context)
                            });
                            let ended = whole.await;
                            transfer.end_exchange(exchange);
                            ended
                        }
                        Err(broken) => Some(Err(broken)),
                    };
                    let result = match ended {
                        Some(Ok(())) => response.ok_or(Cause::Malformed),
                        Some(Err(Broken::Unheard)) if may_repeat => {
                            is_late = Instant::now() + route.timeout() / 2 > deadline;
                            *slot = None;
                            continue;
                        }
                        Some(Err(Broken::Refused)) if may_repeat && !transfer.retried => {
                            connection.retire();
                            (transfer.retried, *slot) = (true, None);
                            continue;
                        }
                        Some(Err(Broken::Unheard)) => Err(Cause::Reset),
                        Some(Err(broken)) => {
                            transfer.detail = broken.detail().unwrap_or_default();
                            Err(broken.cause())
                        }
                        None => {
                            // It may be dead, and others may share it.
                            connection.retire();
                            Err(Cause::Timeout)
                        }
                    };
                    (result, response.is_some())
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

/// A user who shares its connections takes that of its group, and makes one only if that has none.
async fn connect_or_join(
    route: &impl Route,
    (source, group): (Option<Ipv4Addr>, &mut Option<Arc<Group>>),
    transfer: &mut Transfer<'_>,
    deadline: Instant,
) -> Result<Connection, Cause> {
    let (servers, server) = (route.endpoints(), transfer.message.server);
    let mut of_group = None;
    if let Some(sharing) = route.sharing().filter(|_| servers[server].prior_knowledge) {
        let (group, start) = (
            group.get_or_insert_with(|| sharing.join(source, servers.len())),
            Instant::now(),
        );
        let locked = timeout_at(deadline.into(), group.0[server].lock()).await;
        transfer.connecting = start.elapsed();
        let locked = of_group.insert(locked.or(Err(Cause::ConnectTimeout))?);
        if let Some(connection) = locked.as_ref().filter(|one| !one.is_retired()) {
            return Ok(Connection::Multiplexed(connection.clone()));
        }
    }
    let made = connect(route, &servers[server], source, transfer, deadline).await?;
    if let (Some(mut of_group), Connection::Multiplexed(connection)) = (of_group, &made) {
        *of_group = Some(connection.share());
    }
    Ok(made)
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
        true => Connection::Multiplexed(Multiplexed::open(stream, WINDOW)),
        false => Connection::Serial(stream),
    })
}
