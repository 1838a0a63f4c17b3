//! The bytes of one connection, with TLS or without.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use testrig_os::socket;
use testrig_protocol::Cause;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::endpoint::cause;

thread_local! {
    /// Bytes are decoded as soon as they are read, so all users of a thread share one buffer.
    pub(crate) static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 64 << 10]);
}

pub(crate) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

pub(crate) enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

impl Stream {
    pub fn is_secure(&self) -> bool {
        matches!(self, Self::Tls(_))
    }

    pub fn into_socket(self) -> Box<dyn Socket> {
        match self {
            Self::Plain(socket) => Box::new(socket),
            Self::Tls(socket) => socket,
        }
    }

    /// Ends the sending, as far as that takes no waiting.
    pub fn shut_down(&mut self, context: &mut Context<'_>) {
        if let Self::Tls(stream) = self {
            let _ = Pin::new(stream).poll_shutdown(context);
        }
    }

    /// Gives `take` what has arrived, which is nothing at the end of the stream.
    pub fn poll_read<T>(
        &mut self,
        context: &mut Context<'_>,
        take: impl FnOnce(&[u8]) -> Result<T, Cause>,
    ) -> Poll<Result<T, Cause>> {
        BUFFER.with_borrow_mut(|buffer| {
            (self.poll_receive(context, buffer)).map(|read| take(read.map_err(cause)?))
        })
    }

    /// Is ready if there may be something to read. TLS can hold bytes that have come already.
    pub fn poll_readable(&self, context: &mut Context<'_>) -> Poll<()> {
        match self {
            Self::Plain(socket) => socket.poll_read_ready(context).map(drop),
            Self::Tls(stream) => match stream.get_ref() {
                (socket, session) if session.wants_read() => {
                    socket.poll_read_ready(context).map(drop)
                }
                _ => Poll::Ready(()),
            },
        }
    }

    /// Sends what is left of `bytes` after the `sent` ones.
    #[inline]
    pub fn poll_send(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
        sent: &mut usize,
    ) -> Poll<io::Result<()>> {
        while *sent < bytes.len() {
            *sent += ready!(match self {
                Self::Plain(stream) => socket::poll_write(stream, context, &bytes[*sent..]),
                Self::Tls(stream) => Pin::new(stream).poll_write(context, &bytes[*sent..]),
            })?;
        }
        match self {
            Self::Plain(_) => Poll::Ready(Ok(())),
            Self::Tls(stream) => Pin::new(stream).poll_flush(context),
        }
    }

    /// Returns what has arrived, which is nothing at the end of the stream.
    #[inline]
    pub fn poll_receive<'a>(
        &mut self,
        context: &mut Context<'_>,
        buffer: &'a mut [u8],
    ) -> Poll<io::Result<&'a [u8]>> {
        let length = match self {
            Self::Plain(stream) => ready!(socket::poll_read(stream, context, buffer))?,
            Self::Tls(stream) => {
                let mut filled = ReadBuf::new(buffer);
                match ready!(Pin::new(stream).poll_read(context, &mut filled)) {
                    // Many servers close without TLS's close_notify. HTTP's framing shows a cut response.
                    Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                        return Poll::Ready(Err(error));
                    }
                    _ => filled.filled().len(),
                }
            }
        };
        Poll::Ready(Ok(&buffer[..length]))
    }

    /// Whether anything has come, or it has ended. Looking costs no system call unless so.
    #[inline]
    pub fn has_news(&mut self, context: &mut Context<'_>) -> bool {
        match self {
            Self::Plain(stream) => socket::try_read(stream, &mut [0]).is_some(),
            Self::Tls(_) => self.poll_receive(context, &mut [0]).is_ready(),
        }
    }
}
