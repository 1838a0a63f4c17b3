//! Asking a proxy for a connection to a server.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Head, NotHttp};

#[derive(Debug, thiserror::Error)]
pub enum TunnelError {
    #[error("it answered with status {}", .0.status)]
    Refused(Head),
    #[error("its answer is not HTTP")]
    NotHttp,
    #[error(transparent)]
    Broken(#[from] io::Error),
}

/// The whole header line for these credentials, which are in base64. Without any, it is empty.
pub fn authorization_line(credentials: Option<&str>) -> String {
    let line = credentials.map(|pair| format!("Proxy-Authorization: Basic {pair}\r\n"));
    line.unwrap_or_default()
}

/// Turns a connection to a proxy into one to `server`, which is a host and a port. The proxy looks
/// the name up. `authorization` is an [`authorization_line`].
pub async fn tunnel(
    mut socket: TcpStream,
    server: &str,
    authorization: &str,
) -> Result<TcpStream, TunnelError> {
    let request = format!("CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n{authorization}\r\n");
    socket.write_all(request.as_bytes()).await?;
    let (mut answer, mut buffer) = (Vec::new(), vec![0; 1024]);
    loop {
        // What follows the head is the server's, which speaks first in HTTP/2.
        let length = socket.peek(&mut buffer).await?;
        let mut lines = buffer[..length].split_inclusive(|&byte| byte == b'\n');
        let length = lines
            .next()
            .ok_or(io::Error::from(ErrorKind::UnexpectedEof))?
            .len();
        socket.read_exact(&mut buffer[..length]).await?;
        answer.extend(&buffer[..length]);
        match Head::parse(&answer) {
            Ok(None) => {}
            Ok(Some(head)) if head.status / 100 == 2 => return Ok(socket),
            Ok(Some(head)) => return Err(TunnelError::Refused(head)),
            Err(NotHttp) => return Err(TunnelError::NotHttp),
        }
    }
}
