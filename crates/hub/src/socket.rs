//! Sending and receiving on the WebSockets of all routes.

use std::time::Duration;

use axum::extract::ws::{Message, Utf8Bytes, WebSocket};
use serde::Serialize;
use tokio::time::timeout;

/// A peer that reads nothing for this long is cut off.
const LONGEST_SEND: Duration = Duration::from_secs(30);
/// Proxies cut a connection that is idle for 30 seconds or more, as a command's is while it builds.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// The next frame, or `None` once the connection has ended. It is safe to cancel.
async fn next_message(socket: &mut WebSocket) -> Option<Message> {
    loop {
        match timeout(LONGEST_IDLE, socket.recv()).await {
            Ok(message) => return message?.ok(),
            // Unlike a ping it asks for no answer, which a busy peer would not give.
            Err(_) => send_message(socket, Message::Pong(Default::default())).await?,
        }
    }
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
    timeout(LONGEST_SEND, socket.send(message)).await.ok()?.ok()
}

/// The next message, or `None` once the connection has ended. It is safe to cancel.
pub(crate) async fn receive(socket: &mut WebSocket) -> Option<Utf8Bytes> {
    loop {
        if let Message::Text(text) = next_message(socket).await? {
            return Some(text);
        }
    }
}
