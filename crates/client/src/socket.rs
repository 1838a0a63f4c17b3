//! One WebSocket connection to a hub, which carries JSON.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use testrig_protocol::handshake::{self, Door};
use testrig_protocol::token::Role;
use testrig_protocol::units::printable;
use testrig_tls::Trust;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::tungstenite::handshake::client::Response;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use crate::{Access, Address, Error};

const LONGEST_DIAL: Duration = Duration::from_secs(10);

trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

pub struct Socket {
    hub: Address,
    role: Role,
    version: String,
    stream: WebSocketStream<Box<dyn Transport>>,
}

impl Socket {
    pub async fn dial(access: &Access, door: Door) -> Result<Self, Error> {
        let silent = |_| Error::Unreachable(access.hub.clone(), "it does not answer".to_owned());
        let dial = async { Self::upgrade(access, door, connect(access).await?).await };
        tokio::time::timeout(LONGEST_DIAL, dial)
            .await
            .map_err(silent)?
    }

    async fn upgrade(
        access: &Access,
        door: Door,
        transport: Box<dyn Transport>,
    ) -> Result<Self, Error> {
        let hub = access.hub.clone();
        let not_a_hub = || Error::NotAHub(hub.clone());
        let uri = format!("{hub}{}", door.path())
            .parse()
            .map_err(|_| not_a_hub())?;
        let request = ClientRequestBuilder::new(uri)
            .with_header("authorization", format!("Bearer {}", access.token))
            .with_header(handshake::PROTOCOL_HEADER, handshake::PROTOCOL)
            .with_header(handshake::VERSION_HEADER, handshake::VERSION);
        let config = WebSocketConfig::default().read_buffer_size(handshake::READ_BUFFER);
        match client_async_with_config(request, transport, Some(config)).await {
            Ok((stream, response)) => {
                let role = Role::named(&header(&response, handshake::ROLE_HEADER))
                    .ok_or_else(not_a_hub)?;
                let version = header(&response, handshake::VERSION_HEADER);
                Ok(Self {
                    hub,
                    role,
                    version,
                    stream,
                })
            }
            Err(tungstenite::Error::Http(response)) => Err(refusal(hub, door, &response)),
            Err(_) => Err(not_a_hub()),
        }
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
        self.send_message(Message::text(text)).await
    }

    pub(crate) async fn send_message(&mut self, message: Message) -> Result<(), Error> {
        let sent = self.stream.send(message).await;
        sent.map_err(|_| self.lost("the connection broke"))
    }

    pub(crate) async fn receive_bytes(&mut self) -> Result<tungstenite::Bytes, Error> {
        match self.stream.next().await {
            Some(Ok(Message::Binary(bytes))) => Ok(bytes),
            _ => Err(self.lost("the connection closed")),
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

async fn connect(Access { hub, token }: &Access) -> Result<Box<dyn Transport>, Error> {
    let unreachable = |error: std::io::Error| {
        let why = match error.raw_os_error() {
            Some(_) => error.kind().to_string(),
            None => "its name cannot be resolved".to_owned(),
        };
        Error::Unreachable(hub.clone(), why)
    };
    let socket = TcpStream::connect((hub.host(), hub.port()))
        .await
        .map_err(unreachable)?;
    socket.set_nodelay(true).map_err(unreachable)?;
    if !hub.tls {
        return Ok(Box::new(socket));
    }
    let connector = TlsConnector::from(Arc::new(Trust::Key(token.fingerprint).into_config()));
    let name = hub
        .host()
        .to_owned()
        .try_into()
        .map_err(|_| Error::NotAHub(hub.clone()))?;
    match connector.connect(name, socket).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(match testrig_tls::cause(&error) {
            Some(rustls::Error::InvalidCertificate(_)) => Error::Untrusted(hub.clone()),
            _ => Error::NotAHub(hub.clone()),
        }),
    }
}

fn header(response: &Response, name: &str) -> String {
    let value = response
        .headers()
        .get(name)
        .and_then(|value| value.to_str().ok());
    printable(value.unwrap_or_default())
}

fn refusal(hub: Address, door: Door, response: &Response) -> Error {
    let protocol = header(response, handshake::PROTOCOL_HEADER);
    match response.status().as_u16() {
        _ if protocol.is_empty() => Error::NotAHub(hub),
        401 => Error::WrongToken(hub),
        403 => Error::WrongRole {
            role: header(response, handshake::ROLE_HEADER),
            needed: match door {
                Door::Worker => "worker token",
                Door::Build => "admin token, or its worker token",
                Door::Executor => "admin token, or a runner's",
                Door::Client | Door::Files => "admin token, or its viewer token to watch",
            },
        },
        _ if protocol != handshake::PROTOCOL => Error::WrongVersion {
            version: header(response, handshake::VERSION_HEADER),
            protocol,
        },
        _ => Error::NotAHub(hub),
    }
}
