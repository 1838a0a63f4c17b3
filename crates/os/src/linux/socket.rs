//! A socket's options, and reads and writes for the hot path of a load.
//!
//! Those go straight to the kernel. The C library's wrappers mark each call as one where a thread
//! may be cancelled, which testrig never does, at a cost of some percent of a request.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send, sockopt};
use tokio::io::{AsyncWrite, Interest};
use tokio::net::TcpStream;

use crate::socket::KeepAlive;

pub fn keep_alive(settings: &KeepAlive, socket: &TcpStream) -> io::Result<()> {
    sockopt::set_socket_keepalive(socket, true)?;
    if let Some(seconds) = settings.idle_seconds {
        sockopt::set_tcp_keepidle(socket, Duration::from_secs(seconds.into()))?;
    }
    if let Some(seconds) = settings.interval_seconds {
        sockopt::set_tcp_keepintvl(socket, Duration::from_secs(seconds.into()))?;
    }
    if let Some(probes) = settings.probes {
        sockopt::set_tcp_keepcnt(socket, probes)?;
    }
    if let Some(millis) = settings.unanswered_millis {
        sockopt::set_tcp_user_timeout(socket, millis)?;
    }
    Ok(())
}

/// There is nearly always room, so it tries before it asks.
#[inline]
pub fn poll_write(
    socket: &mut TcpStream,
    context: &mut Context<'_>,
    bytes: &[u8],
) -> Poll<io::Result<usize>> {
    match send(&*socket, bytes, SendFlags::NOSIGNAL) {
        Err(Errno::AGAIN) => Pin::new(socket).poll_write(context, bytes),
        sent => Poll::Ready(sent.map_err(io::Error::from)),
    }
}

/// `None` if nothing has come. Finding that out takes no system call, and leaves no waker.
#[inline]
pub fn try_read(socket: &TcpStream, buffer: &mut [u8]) -> Option<io::Result<usize>> {
    let (room, mut outcome) = (buffer.len(), None);
    let _ = socket.try_io(Interest::READABLE, || {
        let read = recv(socket, buffer, RecvFlags::empty()).map(|(length, _)| length);
        outcome = Some(read).filter(|read| *read != Err(Errno::AGAIN));
        // A read that leaves room has emptied the socket. Saying so saves the call that would find it empty.
        match read {
            Ok(length) if length == 0 || length == room => Ok(()),
            Ok(_) | Err(Errno::AGAIN) => Err(ErrorKind::WouldBlock.into()),
            Err(_) => Ok(()),
        }
    });
    outcome.map(|read| read.map_err(io::Error::from))
}
