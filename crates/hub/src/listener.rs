//! Accepts connections, and bounds what one may cost before it has shown a token.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

/// More connections than this wait in the kernel's queue until a handshake ends.
const MOST_HANDSHAKES: usize = 512;
/// Half of what a caller waits, so one that is queued behind idle connections still gets in.
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(5);
const LARGEST_HEAD: usize = 16 << 10;

pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
) -> String {
    let handshakes = Arc::new(Semaphore::new(MOST_HANDSHAKES));
    while let Ok(permit) = handshakes.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => {
                let handshake = handshake(socket, tls.clone(), routes.clone());
                tokio::spawn(async move {
                    let _ = timeout(LONGEST_HANDSHAKE, handshake).await;
                    drop(permit);
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(500)).await;
            }
        }
    }
    "the hub stopped listening".to_owned()
}

/// Ends when the connection has become a WebSocket, which a task of its own then serves.
async fn handshake(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Router,
) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    match tls {
        Some(tls) => upgrade(tls.accept(socket).await?, routes).await,
        None => upgrade(socket, routes).await,
    }
    Ok(())
}

async fn upgrade(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, routes: Router) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request| routes.call(without_prefix(request)));
    let mut http = http1::Builder::new();
    let connection = http
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    let _ = connection.with_upgrades().await;
}

/// Not every reverse proxy can take its own path off a request. Every route has one segment, so
/// the last one is enough.
fn without_prefix<B>(mut request: Request<B>) -> Request<B> {
    let path = request.uri().path();
    let last = path.rfind('/').filter(|&at| at > 0).map(|at| &path[at..]);
    if let Some(Ok(route)) = last.map(str::parse) {
        *request.uri_mut() = route;
    }
    request
}
