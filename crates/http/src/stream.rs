//! The bytes of one connection, with TLS or without.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use testrig_os::socket;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

pub(crate) enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

impl Stream {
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
