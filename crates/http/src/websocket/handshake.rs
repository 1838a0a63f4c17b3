//! The headers that ask for a WebSocket, and the check of the answer.

use tungstenite::handshake::client::generate_key;
use tungstenite::handshake::derive_accept_key;

use super::Socket;
use crate::Incoming;
use crate::reply::Reply;

/// Each message is compressed by itself, so an idle socket holds no window.
const DEFLATE: &str = "permessage-deflate; server_no_context_takeover; client_no_context_takeover";

pub struct Handshake {
    key: String,
    offers_deflate: bool,
}

impl Handshake {
    pub fn new(offers_deflate: bool) -> Self {
        Self {
            key: generate_key(),
            offers_deflate,
        }
    }

    pub fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let always = [
            ("Connection", "Upgrade"),
            ("Upgrade", "websocket"),
            ("Sec-Websocket-Key", &self.key),
            ("Sec-Websocket-Version", "13"),
        ];
        (always.into_iter()).chain(
            self.offers_deflate
                .then_some(("Sec-Websocket-Extensions", DEFLATE)),
        )
    }

    /// The error says what is wrong with the answer.
    pub fn accept(&self, answer: &mut Incoming) -> Result<Socket, &'static str> {
        self.accept_reply(&mut answer.reply)
    }

    pub(crate) fn accept_reply(&self, reply: &mut Reply) -> Result<Socket, &'static str> {
        let connection = reply.rest.take().and_then(|rest| rest.into_connection());
        let (stream, early) = connection.ok_or("the server did not switch protocols")?;
        let proof = derive_accept_key(self.key.as_bytes());
        if !reply.headers("sec-websocket-accept").eq([proof.as_bytes()]) {
            return Err("its Sec-WebSocket-Accept does not fit the key");
        }
        let extension = reply
            .headers("sec-websocket-extensions")
            .find(|one| !one.is_empty());
        let is_ours = |one: &[u8]| {
            self.offers_deflate
                && memchr::memmem::find(one, b"server_no_context_takeover").is_some()
        };
        match extension.is_none_or(is_ours) {
            true => Ok(Socket::new(stream, early, extension.is_some())),
            false => Err("the server chose an extension that was not offered"),
        }
    }
}
