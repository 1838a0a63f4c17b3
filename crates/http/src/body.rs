//! The body of a response that is read as it comes.

use std::fmt;
use std::task::{Context, Poll, ready};

use testrig_protocol::Cause;

use crate::codec::{Decoder, Part};
use crate::multiplexed::{Broken, Exchange};
use crate::stream::Stream;

/// Which responses are handed over as soon as their head has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Streams {
    #[default]
    None,
    /// Those that declare themselves as `text/event-stream`.
    Events,
    /// Each success that has a body.
    All,
    /// Those that switch to another protocol.
    Upgrades,
}

pub struct Body {
    source: Source,
    /// The bytes that came with the head.
    early: Vec<u8>,
    /// The bytes on the wire since the head, until they are taken.
    pub received: u64,
}

enum Source {
    Serial(Stream, Decoder),
    Multiplexed(Exchange),
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}

impl Body {
    pub(crate) fn serial(stream: Stream, decoder: Decoder, early: Vec<u8>) -> Box<Self> {
        let source = Source::Serial(stream, decoder);
        Box::new(Self {
            source,
            early,
            received: 0,
        })
    }

    pub(crate) fn multiplexed(exchange: Exchange, early: Vec<u8>) -> Box<Self> {
        let source = Source::Multiplexed(exchange);
        Box::new(Self {
            source,
            early,
            received: 0,
        })
    }

    /// Appends what has come, which may be nothing. It gives false at the end.
    pub fn poll_more(
        &mut self,
        context: &mut Context<'_>,
        bytes: &mut Vec<u8>,
    ) -> Poll<Result<bool, Cause>> {
        if !self.early.is_empty() {
            bytes.extend(std::mem::take(&mut self.early));
            return Poll::Ready(Ok(true));
        }
        match &mut self.source {
            Source::Serial(_, decoder) if decoder.is_done() => Poll::Ready(Ok(false)),
            Source::Serial(stream, decoder) => stream.poll_read(context, |read| {
                self.received += read.len() as u64;
                if read.is_empty() {
                    return decoder.close().map(|_| false).ok_or(Cause::Closed);
                }
                let fed = decoder.feed(read, |part| {
                    if let Part::Body(part) = part {
                        bytes.extend_from_slice(part);
                    }
                });
                fed.map(|_| true).or(Err(Cause::Malformed))
            }),
            Source::Multiplexed(exchange) => {
                let before = bytes.len();
                let polled = exchange.poll(context, |part| {
                    if let Part::Body(part) = part {
                        bytes.extend_from_slice(part);
                    }
                });
                self.received += exchange.take_counts()[1];
                let is_whole = ready!(polled).map_err(Broken::cause)?;
                Poll::Ready(Ok(!is_whole || bytes.len() > before))
            }
        }
    }

    /// Whether the end of the body cannot be told from a lost connection.
    pub(crate) fn ends_by_closing(&self) -> bool {
        matches!(&self.source, Source::Serial(_, decoder) if decoder.close().is_some())
    }

    /// The connection, if it can carry another request.
    pub(crate) fn into_reusable(self) -> Option<Stream> {
        match self.source {
            Source::Serial(stream, decoder) if decoder.is_done() && decoder.response().reusable => {
                Some(stream)
            }
            _ => None,
        }
    }

    /// The connection of an upgrade, and what has come on it after the head.
    pub(crate) fn into_connection(self) -> Option<(Stream, Vec<u8>)> {
        match self.source {
            Source::Serial(stream, _) => Some((stream, self.early)),
            Source::Multiplexed(..) => None,
        }
    }

    /// Joins the connection of an upgrade to a client's, until either closes.
    pub async fn splice(
        self,
        mut client: impl tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin,
    ) -> std::io::Result<()> {
        use tokio::io::AsyncWriteExt;
        if let Some((stream, early)) = self.into_connection() {
            client.write_all(&early).await?;
            tokio::io::copy_bidirectional(&mut client, &mut stream.into_socket()).await?;
        }
        Ok(())
    }
}
