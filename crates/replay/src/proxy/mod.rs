//! A reverse proxy that records, and keeps a browser on itself.
//!
//! It reads each answer whole, apart from event streams and WebSockets. It passes those through as
//! they come, and only reports that it has.

mod event_stream;
mod relay;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use self::relay::{Connection, Relay};
use crate::{Exchange, Line};

/// The exchanges that may wait. When the queue is full, answers wait for the recorder.
const QUEUE: usize = 64;

/// What became of a request.
pub enum Captured {
    Recorded(Box<Exchange>),
    /// A stream has begun. The text is its request's method and path, with no secret.
    Passed(StreamKind, String),
    /// Which request is not recorded, and why.
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamKind {
    WebSocket,
    Events,
}

impl StreamKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::WebSocket => "WebSocket",
            Self::Events => "event stream",
        }
    }
}

/// A recording proxy, whose connections close when it is dropped.
pub struct Proxy {
    pub address: SocketAddr,
    captures: mpsc::Receiver<Captured>,
    _listening: JoinSet<()>,
}

impl Proxy {
    pub async fn start(address: &str, line: Line) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let (address, (sender, captures)) = (listener.local_addr()?, mpsc::channel(QUEUE));
        let relay = Arc::new(Relay {
            line,
            captures: sender,
        });
        let mut listening = JoinSet::new();
        listening.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                while connections.try_join_next().is_some() {}
                let Ok((socket, _)) = listener.accept().await else {
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                    continue;
                };
                connections.spawn(serve(socket, relay.clone()));
            }
        });
        Ok(Self {
            address,
            captures,
            _listening: listening,
        })
    }

    /// Waits for the next exchange. This is safe to cancel.
    pub async fn next(&mut self) -> Captured {
        let next = self.captures.recv().await;
        next.expect("it listens until it is dropped")
    }

    /// An exchange that has passed already. Whatever a client has been answered is among them.
    pub fn ready(&mut self) -> Option<Captured> {
        self.captures.try_recv().ok()
    }
}

/// Serves one client's connection, and then the WebSocket that it may have become.
async fn serve(socket: TcpStream, relay: Arc<Relay>) {
    let _ = socket.set_nodelay(true);
    let connection = Mutex::new(Connection::new());
    let service = service_fn(async |request| {
        Ok::<_, Infallible>(relay.serve(&mut *connection.lock().await, request).await)
    });
    let _ = http1::Builder::new()
        .title_case_headers(true)
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades()
        .await;
    if let Some((client, server)) = connection.into_inner().upgrade
        && let Ok(client) = client.await
    {
        let _ = server.splice(TokioIo::new(client)).await;
    }
}
