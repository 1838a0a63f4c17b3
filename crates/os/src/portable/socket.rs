//! A socket's options, reads and writes, through the runtime.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;

use crate::socket::KeepAlive;

/// `unanswered_millis` has no effect here, as in PostgreSQL's own client.
pub fn keep_alive(settings: &KeepAlive, socket: &TcpStream) -> io::Result<()> {
    // Windows sets both times in one call, so its own defaults are spelled out.
    let seconds = |given: Option<u32>, usual| Duration::from_secs(given.unwrap_or(usual).into());
    let mut probing = TcpKeepalive::new()
        .with_time(seconds(settings.idle_seconds, 7200))
        .with_interval(seconds(settings.interval_seconds, 1));
    if let Some(probes) = settings.probes {
        probing = probing.with_retries(probes);
    }
    SockRef::from(socket).set_tcp_keepalive(&probing)
}

#[inline]
pub fn poll_write(
    socket: &mut TcpStream,
    context: &mut Context<'_>,
    bytes: &[u8],
) -> Poll<io::Result<usize>> {
    Pin::new(socket).poll_write(context, bytes)
}

/// `None` if nothing has come.
#[inline]
pub fn try_read(socket: &TcpStream, buffer: &mut [u8]) -> Option<io::Result<usize>> {
    match socket.try_read(buffer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => None,
        read => Some(read),
    }
}
