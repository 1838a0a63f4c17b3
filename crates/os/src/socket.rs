//! A socket's options, local sockets, and reads and writes for the hot path of a load.

use std::io;
use std::task::{Context, Poll, ready};

use tokio::net::{TcpSocket, TcpStream};

pub use crate::platform::socket::{poll_write, try_read};
pub use crate::platform::{connect, connect_local};

#[inline]
pub fn poll_read(
    socket: &TcpStream,
    context: &mut Context<'_>,
    buffer: &mut [u8],
) -> Poll<io::Result<usize>> {
    loop {
        ready!(socket.poll_read_ready(context))?;
        if let Some(read) = try_read(socket, buffer) {
            return Poll::Ready(read);
        }
    }
}

/// Lets a listener take its port at once after a restart. Windows allows that anyway, and the
/// option would let a second program take the port while the first still listens.
pub fn allow_restart(listener: &TcpSocket) -> io::Result<()> {
    listener.set_reuseaddr(cfg!(unix))
}

/// How a silent peer is found out. What is not given is left to the system.
#[derive(Debug)]
pub struct KeepAlive {
    pub idle_seconds: Option<u32>,
    pub interval_seconds: Option<u32>,
    pub probes: Option<u32>,
    /// How long what was sent may go without an acknowledgement.
    pub unanswered_millis: Option<u32>,
}

impl KeepAlive {
    pub fn apply(&self, socket: &TcpStream) -> io::Result<()> {
        crate::platform::socket::keep_alive(self, socket)
    }
}
