//! The hub's routes, and the check of token and version at each.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::http::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use testrig_protocol::handshake::{
    Endpoint, LARGEST_MESSAGE, PROTOCOL, PROTOCOL_HEADER, READ_BUFFER, ROLE_HEADER, VERSION,
    VERSION_HEADER, WORKER_FRAME,
};
use testrig_protocol::token::{Principal, Token};
use tokio::sync::watch;

use crate::socket::unless;
use crate::state::HubState;
use crate::{builds, clients, executors, files, metrics, workers};

const NO_TOKEN: (StatusCode, &str) = (
    StatusCode::UNAUTHORIZED,
    "send a token from the hub's `tokens` folder, as `Authorization: Bearer TOKEN`\n",
);
const LONGEST_CHECK: Duration = Duration::from_secs(2);

type Upgrade = Result<WebSocketUpgrade, WebSocketUpgradeRejection>;

pub(crate) fn routes(hub: &Arc<HubState>) -> Router {
    // The listener gives a connection only so long, so none is kept for a second request.
    let close = [(CONNECTION, "close")];
    let plain = Router::new()
        .route(
            "/healthz",
            get({
                let close = close.clone();
                async |hub| (close, health(hub).await)
            }),
        )
        .route(
            "/metrics",
            get(async |hub, headers| (close, scrape(hub, headers).await)),
        )
        .fallback(async |hub, headers| decline(hub, &headers, StatusCode::NOT_FOUND));
    [
        Endpoint::Worker,
        Endpoint::Client,
        Endpoint::Files,
        Endpoint::Executor,
        Endpoint::Build,
    ]
    .into_iter()
    .fold(plain, |router, endpoint| {
        let hub = hub.clone();
        let answer = move |headers: HeaderMap, upgrade: Upgrade| async move {
            (
                [(PROTOCOL_HEADER, PROTOCOL)],
                admit(hub, endpoint, &headers, upgrade),
            )
        };
        router.route(endpoint.path(), get(answer))
    })
    .method_not_allowed_fallback(async |hub, headers| {
        decline(hub, &headers, StatusCode::METHOD_NOT_ALLOWED)
    })
    .with_state(hub.clone())
}

/// Only a caller with a token learns which routes there are.
fn decline(State(hub): State<Arc<HubState>>, headers: &HeaderMap, status: StatusCode) -> Response {
    identify(&hub, headers)
        .map(|_| status)
        .ok_or(NO_TOKEN)
        .into_response()
}

/// This route needs no token, so its answer has no details.
async fn health(State(hub): State<Arc<HubState>>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(LONGEST_CHECK, hub.dispatcher.read(|_| ())).await {
        Ok(Some(())) if hub.history.is_healthy() => (StatusCode::OK, "ok\n"),
        Ok(Some(())) => (StatusCode::SERVICE_UNAVAILABLE, hub.history.trouble()),
        _ => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the hub is stuck or stopping\n",
        ),
    }
}

async fn scrape(State(hub): State<Arc<HubState>>, headers: HeaderMap) -> Response {
    match identify(&hub, &headers) {
        None => return NO_TOKEN.into_response(),
        Some((principal, _)) if !principal.role.may_use(Endpoint::Client) => {
            return (
                StatusCode::FORBIDDEN,
                "a worker's token cannot watch; use a viewer's\n",
            )
                .into_response();
        }
        Some(_) => {}
    }
    match hub
        .dispatcher
        .read(|controller| controller.snapshot())
        .await
        .map(|rig| metrics::render(&rig, &hub))
    {
        Some(Ok(text)) => (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            text,
        )
            .into_response(),
        _ => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

fn identify(hub: &HubState, headers: &HeaderMap) -> Option<(Principal, watch::Receiver<()>)> {
    let token = headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .strip_prefix("Bearer ")?;
    hub.keyring.principal_of(&token.parse::<Token>().ok()?)
}

fn admit(
    hub: Arc<HubState>,
    endpoint: Endpoint,
    headers: &HeaderMap,
    upgrade: Upgrade,
) -> Response {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let Some((principal, revocation)) = identify(&hub, headers) else {
        return NO_TOKEN.into_response();
    };
    // A client that names no protocol keeps to the documented messages, which every version speaks.
    let is_unversioned = endpoint == Endpoint::Client && header(PROTOCOL_HEADER).is_none();
    let role = principal.role;
    let response = if header(PROTOCOL_HEADER) != Some(PROTOCOL)
        && !is_unversioned
        && endpoint != Endpoint::Build
    {
        let [version, protocol] =
            [VERSION_HEADER, PROTOCOL_HEADER].map(|name| header(name).unwrap_or("unknown"));
        let advice = format!(
            "this hub runs testrig {VERSION} (protocol {PROTOCOL}) and its caller testrig {version} (protocol {protocol}); install the same version on both"
        );
        match endpoint {
            Endpoint::Worker => tracing::warn!(
                "refused a worker of testrig {version} (protocol {protocol}); unless it now upgrades itself or waits, install {VERSION} (protocol {PROTOCOL}) on it"
            ),
            _ => tracing::warn!("refused a connection: {advice}"),
        }
        (StatusCode::UPGRADE_REQUIRED, advice).into_response()
    } else if !role.may_use(endpoint) {
        StatusCode::FORBIDDEN.into_response()
    } else {
        upgrade
            .map(|upgrade| open(hub, endpoint, (principal, revocation), upgrade))
            .into_response()
    };
    (
        [(VERSION_HEADER, VERSION), (ROLE_HEADER, role.name())],
        response,
    )
        .into_response()
}

fn open(
    hub: Arc<HubState>,
    endpoint: Endpoint,
    (principal, mut revocation): (Principal, watch::Receiver<()>),
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade
        .read_buffer_size(match endpoint {
            Endpoint::Worker => WORKER_FRAME,
            _ => READ_BUFFER,
        })
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE)
        .on_upgrade(move |socket| async move {
            let revoked = async move { _ = revocation.changed().await };
            match endpoint {
                Endpoint::Worker => {
                    workers::serve(socket, &hub.dispatcher, &principal, revoked).await
                }
                Endpoint::Client => unless(revoked, clients::serve(socket, &hub, &principal)).await,
                Endpoint::Executor => {
                    unless(revoked, executors::serve(socket, &hub, &principal)).await
                }
                Endpoint::Build => {
                    builds::serve(socket, &hub.dispatcher, &hub.builds, &principal, revoked).await
                }
                Endpoint::Files => {
                    unless(revoked, files::serve(socket, &hub, principal.role)).await
                }
            };
        })
}
