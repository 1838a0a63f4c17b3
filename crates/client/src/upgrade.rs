//! The HTTP request that opens a WebSocket to a hub, and what each answer to it means.
//!
//! The WebSocket library's own handshake keeps the status of an HTTP/1.0 answer to itself, and
//! that is how several proxies report their errors.

use testrig_net::Head;
use testrig_protocol::handshake::{
    Endpoint, PROTOCOL, PROTOCOL_HEADER, ROLE_HEADER, VERSION, VERSION_HEADER,
};
use testrig_protocol::token::Role;
use testrig_protocol::units::printable;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use crate::{Access, Address, Error};

/// What something in front of a hub did with the request, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum GatewayFault {
    #[error(
        "a proxy there answers with status {0} in place of the hub; check that `testrig hub` is running behind it, and where the proxy sends requests"
    )]
    HubIsDown(u16),
    #[error(
        "a proxy or web server there answers with status 404; check the path, and that the proxy sends it to the hub"
    )]
    NotFound,
    #[error(
        "a proxy or web server there redirects to {1:.100} (status {0}); use the hub's final address or, if that is a login page, have the proxy let the hub's path through"
    )]
    Redirect(u16, String),
    #[error(
        "a proxy or web server there refuses with status {0}; have it let the hub's path through with no login of its own, and pass the Authorization header on"
    )]
    Denied(u16),
    #[error(
        "a proxy on the way does not pass WebSockets on (status {0}); have it send the Upgrade and Connection headers to the hub, over HTTP/1.1"
    )]
    NoWebSocket(u16),
}

/// Returns the token's role and the hub's version. What is left in `stream` is the WebSocket's.
pub(crate) async fn request(
    stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
    Access { hub, token }: &Access,
    endpoint: Endpoint,
) -> Result<(Role, String), Error> {
    let (key, not_a_hub) = (generate_key(), || Error::NotAHub(hub.clone()));
    let request = format!(
        "GET {}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: testrig/{VERSION}\r\n\
         Connection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\
         Authorization: Bearer {token}\r\n\
         {PROTOCOL_HEADER}: {PROTOCOL}\r\n{VERSION_HEADER}: {VERSION}\r\n\r\n",
        hub.path(),
        endpoint.path(),
        hub.host_header(),
    );
    let head = exchange(stream, &request).await.ok_or_else(not_a_hub)?;
    if head.status != 101 {
        return Err(refusal(hub.clone(), endpoint, &head));
    }
    Role::named(&header(&head, ROLE_HEADER))
        .filter(|_| header(&head, "sec-websocket-accept") == derive_accept_key(key.as_bytes()))
        .map(|role| (role, header(&head, VERSION_HEADER)))
        .ok_or_else(not_a_hub)
}

async fn exchange(
    stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
    request: &str,
) -> Option<Head> {
    stream.write_all(request.as_bytes()).await.ok()?;
    stream.flush().await.ok()?;
    let mut answer = Vec::new();
    loop {
        let buffered = stream.fill_buf().await.ok()?;
        let line = buffered.split_inclusive(|&byte| byte == b'\n').next()?;
        answer.extend(line);
        let length = line.len();
        stream.consume(length);
        if let Some(head) = Head::parse(&answer).ok()? {
            return Some(head);
        }
    }
}

fn header(head: &Head, name: &str) -> String {
    printable(head.headers(name).next().unwrap_or_default())
}

/// A hub names its protocol in every answer at an endpoint, so one without it is another server's.
fn refusal(hub: Address, endpoint: Endpoint, head: &Head) -> Error {
    let protocol = header(head, PROTOCOL_HEADER);
    match head.status {
        // This endpoint is asked only once a hub has answered at another endpoint, so that hub lacks this one.
        404 if endpoint == Endpoint::Build => Error::NotAHub(hub),
        _ if protocol.is_empty() => foreign_answer(hub, head),
        401 => Error::WrongToken(hub),
        403 => Error::WrongRole {
            role: header(head, ROLE_HEADER),
            needed: match endpoint {
                Endpoint::Worker => "worker token",
                Endpoint::Build => "admin token, or its worker token",
                Endpoint::Executor => "admin token, or a runner's",
                Endpoint::Client | Endpoint::Files => "admin token, or its viewer token to watch",
            },
        },
        _ if protocol != PROTOCOL => Error::WrongVersion {
            version: header(head, VERSION_HEADER),
            protocol,
        },
        status @ (400 | 426) => Error::Gateway(hub, GatewayFault::NoWebSocket(status)),
        status => Error::OtherServer(hub, status),
    }
}

fn foreign_answer(hub: Address, head: &Head) -> Error {
    let fault = match head.status {
        404 => GatewayFault::NotFound,
        status @ (401 | 403 | 407 | 511) => GatewayFault::Denied(status),
        status @ 500.. => GatewayFault::HubIsDown(status),
        status @ 300..=399 if let Some(to) = head.headers("location").next() => {
            // The query of a login page is long, and may hold a session.
            let to = to.split('?').next().unwrap_or_default();
            GatewayFault::Redirect(status, printable(to))
        }
        status => return Error::OtherServer(hub, status),
    };
    Error::Gateway(hub, fault)
}
