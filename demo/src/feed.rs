//! The shop's live feed of prices, as server-sent events or over a WebSocket.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;

use crate::ask_database;

const PRICES: [(&str, u32); 3] = [("kettle", 24), ("teapot", 18), ("mug", 7)];
const PAUSE: Duration = Duration::from_millis(200);

/// The first price comes at once, and the others follow for as long as anyone listens.
fn changes(opened: Instant) -> impl Stream<Item = String> {
    stream::unfold(Duration::ZERO, move |pause| async move {
        tokio::time::sleep(pause).await;
        ask_database(opened, 1.0).await;
        let (item, usual) = PRICES[rand::random_range(..PRICES.len())];
        let change = json!({ "item": item, "price": usual - rand::random_range(0..3) });
        Some((change.to_string(), PAUSE))
    })
}

pub(crate) async fn prices(
    State(opened): State<Instant>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    let event = |change| Ok::<_, Infallible>(Event::default().event("price").data(change));
    match upgrade {
        Ok(upgrade) => upgrade.on_upgrade(move |socket| send_prices(socket, opened)),
        Err(_) => Sse::new(changes(opened).map(event)).into_response(),
    }
}

async fn send_prices(socket: WebSocket, opened: Instant) {
    let (outgoing, incoming) = socket.split();
    let messages = changes(opened).map(|change| Ok(Message::text(change)));
    // Reading answers the client's pings and its close.
    tokio::select! {
        _ = messages.forward(outgoing) => {}
        _ = incoming.count() => {}
    }
}
