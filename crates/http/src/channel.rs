//! One connection to a [`Server`], on which each request has its own timeout.

use std::cell::Cell;
use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use rustls::{CipherSuite, ProtocolVersion};
use testrig_plan::StatusCheck;
use testrig_protocol::Cause;
use url::Position;

use crate::client::{Client, Route};
use crate::endpoint::TargetServer;
use crate::message::Message;
use crate::reply::{Keep, KeepPolicy};
use crate::stream::Stream;
use crate::transfer::Transfer;
use crate::{Exchange, Incoming, Outgoing, Server, Start, Streams};

/// The other end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub address: SocketAddr,
    pub tls: Option<(ProtocolVersion, CipherSuite)>,
}

/// What came of a request on a channel.
#[derive(Debug)]
pub struct Delivery {
    pub exchange: Exchange,
    /// As much of the response as has come. Its status is 0 unless it is whole.
    pub incoming: Incoming,
    /// Why there is no response, with details.
    pub error: Option<(Cause, String)>,
    /// There is none if connecting has failed.
    pub peer: Option<Peer>,
    /// When the request's last byte had left. It is not taken in HTTP/2.
    pub sent_at: Option<Instant>,
}

/// Carries one request at a time, and connects when it has to.
pub struct Channel {
    server: Arc<Server>,
    client: Client,
    peer: Option<Peer>,
    /// The latest deadline and task that the client's timer has served.
    timed: Option<(Instant, Waker)>,
}

struct Trip<'a> {
    server: &'a Server,
    timeout: Duration,
    /// The peer of the connection that this request has made, if it has made one.
    peer: Cell<Option<Peer>>,
    sent_at: Cell<Option<Instant>>,
}

impl Route for Trip<'_> {
    fn endpoints(&self) -> &[TargetServer] {
        std::slice::from_ref(&self.server.0)
    }

    fn timeout(&self) -> Duration {
        self.timeout
    }

    fn note_connection(&self, stream: &Stream) {
        let (socket, tls) = match stream {
            Stream::Plain(socket) => (socket, None),
            Stream::Tls(stream) => {
                let (socket, session) = stream.get_ref();
                let cipher = session.negotiated_cipher_suite().map(|one| one.suite());
                (socket, session.protocol_version().zip(cipher))
            }
        };
        let address = socket.peer_addr().ok();
        self.peer.set(address.map(|address| Peer { address, tls }));
        self.sent_at.set(None);
    }

    fn note_progress(&self, is_all_sent: impl FnOnce() -> bool) {
        if self.sent_at.get().is_none() && is_all_sent() {
            self.sent_at.set(Some(Instant::now()));
        }
    }
}

impl Channel {
    pub fn new(server: Arc<Server>, source: Option<Ipv4Addr>) -> Self {
        let mut client = Client::default();
        client.source = source;
        Self {
            server,
            client,
            peer: None,
            timed: None,
        }
    }

    /// Whether the last request has left a connection for the next.
    pub fn is_connected(&self) -> bool {
        self.client.is_connected()
    }

    /// Like [`Self::is_connected`], after a look at whether the server has closed it since.
    pub async fn is_still_connected(&mut self) -> bool {
        poll_fn(|context| {
            self.client.drop_closed(context);
            Poll::Ready(self.is_connected())
        })
        .await
    }

    /// Another channel on the same connection, if that is in HTTP/2.
    pub fn share(&self) -> Option<Self> {
        self.client.share().map(|client| Self {
            server: self.server.clone(),
            client,
            peer: self.peer,
            timed: None,
        })
    }

    /// Sends a request, which may take `timeout` from its actual start. Unless `wants_body`, only
    /// the start of the response's body is kept. The future must stay in one task, and if it is
    /// dropped unfinished, the channel must be dropped too.
    pub async fn send(
        &mut self,
        request: &Outgoing,
        (wants_body, streams): (bool, Streams),
        start: Start,
        timeout: Duration,
    ) -> Delivery {
        let deadline = start.actual + timeout;
        poll_fn(|context| {
            self.ready_timer(deadline, context.waker());
            Poll::Ready(())
        })
        .await;
        let interest = KeepPolicy {
            keep: if wants_body {
                Keep::Download
            } else {
                Keep::Start
            },
            status: &StatusCheck::default(),
            cookies: true,
            redirects: false,
            streams,
        };
        let forwarded = for_proxy(&self.server.0, &request.0);
        let mut transfer = Transfer::new(forwarded.as_deref().unwrap_or(&request.0), interest);
        let trip = Trip {
            server: &self.server,
            timeout,
            peer: None.into(),
            sent_at: None.into(),
        };
        let result = self.client.send(&trip, &mut transfer, deadline).await;
        if !transfer.connecting.is_zero() {
            self.peer = trip.peer.get();
        }
        Delivery {
            exchange: Exchange::of(&transfer, result, start),
            peer: self.peer,
            sent_at: trip.sent_at.get(),
            error: result.err().map(|cause| (cause, transfer.detail)),
            incoming: Incoming {
                status: result.unwrap_or(0),
                reply: transfer.reply,
            },
        }
    }

    /// The client's timer serves one task, and only deadlines that come in order.
    fn ready_timer(&mut self, deadline: Instant, waker: &Waker) {
        match &mut self.timed {
            Some((latest, task)) if *latest <= deadline && task.will_wake(waker) => {
                *latest = deadline
            }
            timed => {
                *timed = Some((deadline, waker.clone()));
                self.client.timer = Default::default();
            }
        }
    }
}

/// The message with a whole URL and the proxy's credentials, if a proxy is to forward it.
fn for_proxy(server: &TargetServer, message: &Message) -> Option<Box<Message>> {
    let proxy = server.proxy.as_ref().filter(|proxy| !proxy.tunnels)?;
    let (line, rest) = (message.start).split_at(memchr::memchr(b'\n', &message.start)? + 1);
    let (method, target) = line.split_at(memchr::memchr(b' ', line)? + 1);
    let origin = server.url[..Position::BeforePath].as_bytes();
    Some(Box::new(Message {
        start: [method, origin, target, proxy.authorization.as_bytes(), rest].concat(),
        rest: message.rest.clone(),
        ..*message
    }))
}
