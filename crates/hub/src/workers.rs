//! Carries messages between one worker and the dispatcher.

use std::pin::pin;
use std::time::Duration;

use axum::extract::ws::{Utf8Bytes, WebSocket};
use testrig_controller::{Connection, Input};
use testrig_protocol::token::Principal;
use testrig_protocol::units::printable;
use testrig_protocol::worker::{FromWorker, ToWorker};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use crate::handle::{DispatcherHandle, Outbox};
use crate::socket::{json, receive, send, unless};

const LONGEST_HELLO: Duration = Duration::from_secs(10);
const LAST_MESSAGES: Duration = Duration::from_secs(1);
/// With this many messages waiting for the dispatcher, a connection is not read.
const MOST_WAITING: usize = 4;

pub(crate) async fn serve(
    mut socket: WebSocket,
    dispatcher: &DispatcherHandle,
    principal: &Principal,
    revoked: impl Future<Output = ()>,
) -> Option<()> {
    let mut revoked = pin!(revoked);
    let first = timeout(LONGEST_HELLO, unless(&mut revoked, receive(&mut socket)))
        .await
        .ok()??;
    let mut hello = match parse(first)? {
        FromWorker::Hello(hello) => hello,
        // The agent belongs to the worker that holds the trial, so the controller hears nothing.
        FromWorker::Trial(_) => {
            let lease = Duration::ZERO;
            return send(&mut socket, json(&ToWorker::Welcome { lease, store: 0 })).await;
        }
        _ => return None,
    };
    hello.attributes.overlay(&principal.select);
    let hello = FromWorker::Hello(hello);
    let (connection, outbox) = dispatcher.connect().await?;
    dispatcher.tell(Input::Worker(connection, hello)).await?;
    unless(revoked, relay(socket, dispatcher, connection, outbox)).await;
    dispatcher.tell(Input::Closed(connection)).await
}

/// Heartbeats pass the messages that wait for the dispatcher, so a busy hub costs no lease.
async fn relay(
    socket: WebSocket,
    dispatcher: &DispatcherHandle,
    connection: Connection,
    outbox: Outbox,
) -> Option<()> {
    let (queue, mut waiting) = mpsc::channel(MOST_WAITING);
    let mut forward = pin!(async {
        while let Some(text) = waiting.recv().await {
            let input = || Some(Input::Worker(connection, parse(text)?));
            dispatcher.tell_lazily(input).await?;
        }
        None
    });
    tokio::select! {
        biased;
        _ = exchange(socket, dispatcher, connection, outbox, queue) => forward.await,
        end = &mut forward => end,
    }
}

async fn exchange(
    mut socket: WebSocket,
    dispatcher: &DispatcherHandle,
    connection: Connection,
    mut outbox: Outbox,
    queue: mpsc::Sender<Utf8Bytes>,
) -> Option<()> {
    loop {
        tokio::select! {
            biased;
            message = outbox.recv() => if send(&mut socket, json(&message?)).await.is_none() {
                break;
            },
            text = receive(&mut socket) => match text? {
                text if text.starts_with(r#"{"heartbeat":"#) => dispatcher.tell_urgently(Input::Worker(connection, parse(text)?)).await?,
                // A copy has no spare room, which counts when all workers' reports wait.
                text if dispatcher.is_busy() => queue.send(text.as_str().into()).await.ok()?,
                text => queue.send(text).await.ok()?,
            },
        }
    }
    // A send fails as soon as the worker has closed, when its last messages may still be unread.
    let deadline = Instant::now() + LAST_MESSAGES;
    while Instant::now() < deadline {
        let text = timeout_at(deadline, receive(&mut socket)).await.ok()??;
        queue.send(text).await.ok()?;
    }
    None
}

fn parse(text: Utf8Bytes) -> Option<FromWorker> {
    let unreadable = |error: &serde_json::Error| {
        tracing::warn!(
            "a worker sent an unreadable message: {:.200}",
            printable(&error.to_string())
        );
    };
    serde_json::from_str(&text).inspect_err(unreadable).ok()
}
