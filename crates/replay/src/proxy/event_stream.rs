//! An event stream on its way from the server to the client.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::Frame;
use testrig_http::Body;

/// Reads from the server only when the client has room, so it holds no more than hyper's buffer.
pub(super) enum EventStream {
    Open(Box<Body>),
    /// An error makes hyper drop the client's connection without the last chunk.
    Cut,
}

impl hyper::body::Body for EventStream {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self::Open(body) = &mut *self else {
            return Poll::Ready(Some(Err(io::ErrorKind::UnexpectedEof.into())));
        };
        let mut bytes = Vec::new();
        match ready!(body.poll_more(context, &mut bytes)) {
            Ok(true) => Poll::Ready(Some(Ok(Frame::data(bytes.into())))),
            Ok(false) => Poll::Ready(None),
            Err(_) => {
                // At an error hyper discards what it has buffered, so it gets a turn to send that.
                *self = Self::Cut;
                context.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}
