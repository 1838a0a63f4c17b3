//! HTTP/2. A message is translated from its HTTP/1.1 form, and the response into that.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use h2::Reason;
use h2::client::{Builder, SendRequest};
use testrig_protocol::Cause;

use crate::body::Body;
use crate::client::Transfer;
use crate::codec::{Part, Response, is_event_stream};
use crate::counted::{Counted, Counts};
use crate::endpoint::cause;
use crate::message::Message;
use crate::reply::header_lines;
use crate::stream::Stream;

/// Wide enough that flow control is not what is measured.
pub(crate) const WINDOW: u32 = 16 << 20;
const LARGEST_HEAD: u32 = 256 << 10;
/// RFC 9113 forbids these headers.
pub(crate) const OF_CONNECTIONS: [&str; 6] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "upgrade",
    "te",
    "host",
];

/// An HTTP/2 connection, which closes when its last clone is dropped.
#[derive(Clone)]
pub(crate) struct Multiplexed {
    pub requests: SendRequest<Bytes>,
    scheme: &'static str,
    counts: Arc<Counts>,
}

pub(crate) enum Broken {
    /// The server is known not to have acted on the request.
    Unheard,
    /// The server has seen the request, but is known not to have acted on it.
    Refused,
    /// The server has ended the stream, or the connection, with this error.
    Reset(Reason),
    By(Cause),
}

impl From<h2::Error> for Broken {
    fn from(error: h2::Error) -> Self {
        match (error.reason(), error.is_remote()) {
            (Some(Reason::NO_ERROR), true) if error.is_go_away() => Self::Unheard,
            (Some(Reason::REFUSED_STREAM), true) => Self::Refused,
            (Some(reason), true) => Self::Reset(reason),
            _ => Self::By(error.into_io().map_or(Cause::Malformed, cause)),
        }
    }
}

impl Broken {
    /// The cause of a request that is not sent again.
    pub fn cause(self) -> Cause {
        match self {
            Self::Unheard => Cause::Closed,
            Self::Refused | Self::Reset(_) => Cause::StreamReset,
            Self::By(cause) => cause,
        }
    }
}

impl Multiplexed {
    pub async fn open(stream: Stream, window: u32) -> Result<Self, Cause> {
        let scheme = if stream.is_secure() { "https" } else { "http" };
        let mut builder = Builder::new();
        builder
            .initial_window_size(window)
            .initial_connection_window_size(WINDOW)
            .max_header_list_size(LARGEST_HEAD)
            .enable_push(false);
        let counts = Arc::<Counts>::default();
        let socket = Counted {
            socket: stream.into_socket(),
            counts: counts.clone(),
        };
        let (requests, connection) = builder.handshake(socket).await.map_err(|_| Cause::Closed)?;
        tokio::spawn(connection);
        Ok(Self {
            requests,
            scheme,
            counts,
        })
    }

    /// The bytes that have gone and come since the last call.
    pub fn take_counts(&self) -> [u64; 2] {
        [&self.counts.sent, &self.counts.received].map(|count| count.swap(0, Relaxed))
    }

    pub async fn exchange(&mut self, transfer: &mut Transfer<'_>) -> Result<Response, Broken> {
        let (head, mut body) = self
            .translate(transfer.message)
            .ok_or(Broken::By(Cause::Unfilled))?;
        let ready = std::future::poll_fn(|context| self.requests.poll_ready(context));
        ready.await.map_err(|_| Broken::Unheard)?;
        body.retain(|part| !part.is_empty());
        let (response, mut outgoing) = self.requests.send_request(head, body.is_empty())?;
        let count = body.len();
        for (number, part) in (1..).zip(body) {
            // A server may answer without reading it all.
            let _ = outgoing.send_data(part, number == count);
        }
        let (head, mut incoming) = response.await?.into_parts();
        transfer.first_byte = Some(std::time::Instant::now());
        let mut text = Vec::with_capacity(512);
        let mut put = |parts: [&[u8]; 4]| parts.iter().for_each(|part| text.extend(*part));
        let reason = head.status.canonical_reason().unwrap_or_default();
        put([
            b"HTTP/2 ",
            head.status.as_str().as_bytes(),
            b" ",
            reason.as_bytes(),
        ]);
        for (name, value) in &head.headers {
            put([b"\r\n", name.as_ref(), b": ", value.as_bytes()]);
        }
        text.extend(b"\r\n\r\n");
        let response = Response {
            status: head.status.as_u16(),
            reusable: true,
            sets_cookies: head.headers.contains_key(http::header::SET_COOKIE),
            has_events: head.status.is_success()
                && head.status != 204
                && !transfer.message.is_head
                && (head.headers.get(http::header::CONTENT_TYPE))
                    .is_some_and(|kind| is_event_stream(kind.as_bytes())),
        };
        transfer
            .reply
            .take(Part::Head(&text, response), transfer.interest);
        if transfer.reply.is_stream {
            transfer.reply.rest = Some(Body::multiplexed(incoming, self.clone()));
            return Ok(response);
        }
        while let Some(data) = incoming.data().await {
            let data = data.map_err(|error| match error.into() {
                Broken::Unheard => Broken::By(Cause::Closed),
                Broken::Refused => Broken::Reset(Reason::REFUSED_STREAM),
                broken => broken,
            })?;
            transfer.reply.take(Part::Body(&data), transfer.interest);
            let _ = incoming.flow_control().release_capacity(data.len());
        }
        Ok(response)
    }

    fn translate(&self, message: &Message) -> Option<(http::Request<()>, Vec<Bytes>)> {
        let (head, mut body) = message
            .start
            .split_at(memchr::memmem::find(&message.start, b"\r\n\r\n")? + 4);
        let (first, lines) = head.split_at(memchr::memchr(b'\n', head)?);
        let mut words = first.split(|&byte| byte == b' ');
        let mut request = http::Request::builder().method(words.next()?);
        let host = header_lines(lines).find(|line| line.is("host"))?.value;
        request = request.uri([self.scheme.as_bytes(), b"://", host, words.next()?].concat());
        for line in
            header_lines(lines).filter(|line| !OF_CONNECTIONS.iter().any(|name| line.is(name)))
        {
            request = request.header(line.name, line.value);
        }
        // A script's empty body is a last chunk alone, and HTTP/2 has no chunks.
        if body == b"0\r\n\r\n" && request.headers_mut()?.remove("transfer-encoding").is_some() {
            body = &[];
        }
        let parts = [Bytes::copy_from_slice(body)]
            .into_iter()
            .chain(message.rest.iter().cloned());
        Some((request.body(()).ok()?, parts.collect()))
    }
}
