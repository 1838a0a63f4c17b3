//! Keeps proxies from cutting a connection that is idle, as a command's is while it builds.

use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use tokio::time::timeout;

use crate::routes::send_message;

/// Proxies and load balancers allow 30 seconds or more.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// The next frame, or `None` once the connection has ended. It is safe to cancel.
pub(crate) async fn next_message(socket: &mut WebSocket) -> Option<Message> {
    loop {
        match timeout(LONGEST_IDLE, socket.recv()).await {
            Ok(message) => return message?.ok(),
            // Unlike a ping it asks for no answer, which a busy peer would not give.
            Err(_) => send_message(socket, Message::Pong(Default::default())).await?,
        }
    }
}
