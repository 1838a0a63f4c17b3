//! The hub's doors, and the check of token and version at each.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::http::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde::Serialize;
use testrig_protocol::handshake::{
    Door, LARGEST_MESSAGE, PROTOCOL, PROTOCOL_HEADER, READ_BUFFER, ROLE_HEADER, VERSION,
    VERSION_HEADER,
};
use testrig_protocol::token::{Pass, Token};

use tokio::sync::{Notify, watch};

use crate::builds::{self, Builds};
use crate::dispatcher::Handle;
use crate::executions::Executions;
use crate::history::History;
use crate::keyring::Keyring;
use crate::{clients, executors, files, metrics, workers};

/// A peer that reads nothing for this long is cut off.
const LONGEST_SEND: Duration = Duration::from_secs(30);

const NO_TOKEN: (StatusCode, &str) = (
    StatusCode::UNAUTHORIZED,
    "send a token from the hub's `tokens` folder, as `Authorization: Bearer TOKEN`\n",
);
const LONGEST_CHECK: Duration = Duration::from_secs(2);

/// What every connection can reach.
pub(crate) struct Shared {
    pub dispatcher: Handle,
    pub history: Arc<History>,
    pub executions: Executions,
    pub keyring: Keyring,
    pub builds: Builds,
    /// An admin has asked for that.
    pub restart: Notify,
    /// How many runs the webhook has heard of, and how many it has not.
    pub deliveries: [AtomicU64; 2],
}

type Upgrade = Result<WebSocketUpgrade, WebSocketUpgradeRejection>;

pub(crate) fn routes(shared: &Arc<Shared>) -> Router {
    // The listener gives a connection only so long, so none is kept for a second request.
    let close = [(CONNECTION, "close")];
    let plain = Router::new()
        .route(
            "/healthz",
            get({
                let close = close.clone();
                async |shared| (close, health(shared).await)
            }),
        )
        .route(
            "/metrics",
            get(async |shared, headers| (close, scrape(shared, headers).await)),
        )
        .fallback(async |shared, headers| decline(shared, &headers, StatusCode::NOT_FOUND));
    [
        Door::Worker,
        Door::Client,
        Door::Files,
        Door::Executor,
        Door::Build,
    ]
    .into_iter()
    .fold(plain, |router, door| {
        let shared = shared.clone();
        let answer = move |headers: HeaderMap, upgrade: Upgrade| async move {
            (
                [(PROTOCOL_HEADER, PROTOCOL)],
                admit(shared, door, &headers, upgrade),
            )
        };
        router.route(door.path(), get(answer))
    })
    .method_not_allowed_fallback(async |shared, headers| {
        decline(shared, &headers, StatusCode::METHOD_NOT_ALLOWED)
    })
    .with_state(shared.clone())
}

/// Only a caller with a token learns which routes there are.
fn decline(State(shared): State<Arc<Shared>>, headers: &HeaderMap, status: StatusCode) -> Response {
    identify(&shared, headers)
        .map(|_| status)
        .ok_or(NO_TOKEN)
        .into_response()
}

/// It needs no token, so it says no more than this.
async fn health(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(LONGEST_CHECK, shared.dispatcher.read(|_| ())).await {
        Ok(Some(())) if shared.history.is_healthy() => (StatusCode::OK, "ok\n"),
        Ok(Some(())) => (StatusCode::SERVICE_UNAVAILABLE, shared.history.trouble()),
        _ => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the hub is stuck or stopping\n",
        ),
    }
}

async fn scrape(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Response {
    match identify(&shared, &headers) {
        None => return NO_TOKEN.into_response(),
        Some((pass, _)) if !pass.role.may_use(Door::Client) => {
            return (
                StatusCode::FORBIDDEN,
                "a worker's token cannot watch; use a viewer's\n",
            )
                .into_response();
        }
        Some(_) => {}
    }
    match shared
        .dispatcher
        .read(|controller| controller.snapshot())
        .await
        .map(|rig| metrics::render(&rig, &shared))
    {
        Some(Ok(text)) => (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            text,
        )
            .into_response(),
        _ => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

fn identify(shared: &Shared, headers: &HeaderMap) -> Option<(Pass, watch::Receiver<()>)> {
    let token = headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .strip_prefix("Bearer ")?;
    shared.keyring.pass_of(&token.parse::<Token>().ok()?)
}

fn admit(shared: Arc<Shared>, door: Door, headers: &HeaderMap, upgrade: Upgrade) -> Response {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let Some((pass, life)) = identify(&shared, headers) else {
        return NO_TOKEN.into_response();
    };
    // A client that names no protocol keeps to the documented messages, which every version speaks.
    let is_guest = door == Door::Client && header(PROTOCOL_HEADER).is_none();
    let role = pass.role;
    let response = if header(PROTOCOL_HEADER) != Some(PROTOCOL) && !is_guest && door != Door::Build
    {
        let [version, protocol] =
            [VERSION_HEADER, PROTOCOL_HEADER].map(|name| header(name).unwrap_or("unknown"));
        let advice = format!(
            "this hub runs testrig {VERSION} (protocol {PROTOCOL}) and its caller testrig {version} (protocol {protocol}); install the same version on both"
        );
        match door {
            Door::Worker => tracing::warn!(
                "refused a worker of testrig {version} (protocol {protocol}); unless it now upgrades itself or waits, install {VERSION} (protocol {PROTOCOL}) on it"
            ),
            _ => tracing::warn!("refused a connection: {advice}"),
        }
        (StatusCode::UPGRADE_REQUIRED, advice).into_response()
    } else if !role.may_use(door) {
        StatusCode::FORBIDDEN.into_response()
    } else {
        upgrade
            .map(|upgrade| open(shared, door, (pass, life), upgrade))
            .into_response()
    };
    (
        [(VERSION_HEADER, VERSION), (ROLE_HEADER, role.name())],
        response,
    )
        .into_response()
}

fn open(
    shared: Arc<Shared>,
    door: Door,
    (pass, mut life): (Pass, watch::Receiver<()>),
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade
        .read_buffer_size(READ_BUFFER)
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE)
        .on_upgrade(move |socket| async move {
            let revoked = async move { _ = life.changed().await };
            match door {
                Door::Worker => workers::serve(socket, &shared.dispatcher, &pass, revoked).await,
                Door::Client => unless(revoked, clients::serve(socket, &shared, &pass)).await,
                Door::Executor => unless(revoked, executors::serve(socket, &shared, &pass)).await,
                Door::Build => builds::serve(socket, &shared, &pass, revoked).await,
                Door::Files => unless(revoked, files::serve(socket, &shared, pass.role)).await,
            };
        })
}

pub(crate) async fn unless<T>(
    revoked: impl Future<Output = ()>,
    work: impl Future<Output = Option<T>>,
) -> Option<T> {
    tokio::select! {
        biased;
        () = revoked => None,
        outcome = work => outcome,
    }
}

pub(crate) fn json(message: &impl Serialize) -> Utf8Bytes {
    serde_json::to_string(message)
        .expect("messages are plain data")
        .into()
}

/// `None` if the connection is of no more use.
pub(crate) async fn send(socket: &mut WebSocket, text: Utf8Bytes) -> Option<()> {
    send_message(socket, Message::Text(text)).await
}

pub(crate) async fn send_message(socket: &mut WebSocket, message: Message) -> Option<()> {
    tokio::time::timeout(LONGEST_SEND, socket.send(message))
        .await
        .ok()?
        .ok()
}

/// The next message, or `None` once the connection has ended. It is safe to cancel.
pub(crate) async fn receive(socket: &mut WebSocket) -> Option<Utf8Bytes> {
    loop {
        if let Message::Text(text) = crate::keepalive::next_message(socket).await? {
            return Some(text);
        }
    }
}
