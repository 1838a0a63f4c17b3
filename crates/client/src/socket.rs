//! One WebSocket connection to a hub, which carries JSON.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use testrig_protocol::handshake::{self, Endpoint};
use testrig_protocol::token::Role;
use tokio::io::BufReader;
use tokio::time::{Instant, timeout_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{self, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::transport::{self, SILENT, Transport};
use crate::{Access, Address, Error, upgrade};

const LONGEST_DIAL: Duration = Duration::from_secs(10);

pub struct Socket {
    hub: Address,
    endpoint: Endpoint,
    role: Role,
    version: String,
    stream: WebSocketStream<Box<dyn Transport>>,
}

impl Socket {
    pub async fn dial(access: &Access, endpoint: Endpoint) -> Result<Self, Error> {
        let (hub, deadline) = (access.hub.clone(), Instant::now() + LONGEST_DIAL);
        let mut stream = BufReader::new(transport::connect(access, deadline).await?);
        let welcome = timeout_at(deadline, upgrade::request(&mut stream, access, endpoint)).await;
        let (role, version) =
            welcome.map_err(|_| Error::Unreachable(hub.clone(), SILENT.to_owned()))??;
        let unread = stream.buffer().to_vec();
        // A hub sends each message as one frame, however large the rig that it is about.
        let config = WebSocketConfig::default()
            .read_buffer_size(handshake::READ_BUFFER)
            .max_frame_size(WebSocketConfig::default().max_message_size);
        let (stream, side) = (stream.into_inner(), protocol::Role::Client);
        let stream = WebSocketStream::from_partially_read(stream, unread, side, Some(config)).await;
        Ok(Self {
            hub,
            endpoint,
            role,
            version,
            stream,
        })
    }

    /// What the hub says that our token allows.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The hub's version of testrig.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), Error> {
        let text = serde_json::to_string(message).expect("messages are plain data");
        self.send_json(text).await
    }

    pub async fn send_json(&mut self, text: String) -> Result<(), Error> {
        if self.endpoint != Endpoint::Worker {
            return self.send_message(Message::text(text)).await;
        }
        let (mut rest, mut kind) = (tungstenite::Bytes::from(text), Data::Text);
        while rest.len() > handshake::WORKER_FRAME {
            let part = rest.split_to(handshake::WORKER_FRAME);
            let frame = Frame::message(part, OpCode::Data(kind), false);
            let sent = self.stream.feed(Message::Frame(frame)).await;
            sent.map_err(|_| self.lost("the connection broke"))?;
            kind = Data::Continue;
        }
        let last = Frame::message(rest, OpCode::Data(kind), true);
        self.send_message(Message::Frame(last)).await
    }

    pub(crate) async fn send_message(&mut self, message: Message) -> Result<(), Error> {
        let sent = self.stream.send(message).await;
        sent.map_err(|_| self.lost("the connection broke"))
    }

    pub(crate) async fn receive_bytes(&mut self) -> Result<tungstenite::Bytes, Error> {
        loop {
            match self.stream.next().await {
                Some(Ok(Message::Binary(bytes))) => return Ok(bytes),
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                _ => return Err(self.lost("the connection closed")),
            }
        }
    }

    /// Waits for the next message. It is safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        loop {
            match self.stream.next().await {
                Some(Ok(Message::Text(text))) => {
                    let unreadable =
                        |error| self.lost(&format!("it sent an unreadable message ({error})"));
                    return serde_json::from_str(&text).map_err(unreadable);
                }
                Some(Ok(_)) => {}
                _ => return Err(self.lost("the connection closed")),
            }
        }
    }

    pub fn lost(&self, why: &str) -> Error {
        Error::Lost(self.hub.clone(), why.to_owned())
    }
}
