//! One request and its response, on a connection that stands.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use testrig_protocol::Cause;

use crate::body::Body;
use crate::codec::{Decoder, Part, Response};
use crate::endpoint::cause;
use crate::message::Message;
use crate::multiplexed::{Broken, Exchange};
use crate::reply::{KeepPolicy, Reply};
use crate::stream::{BUFFER, Stream};

/// One request on its way out, and its response on its way in.
pub(crate) struct Transfer<'a> {
    pub message: &'a Message,
    pub interest: KeepPolicy<'a>,
    pub reply: Reply,
    pub sent: u64,
    pub received: u64,
    /// The request was sent a second time.
    pub retried: bool,
    pub connecting: Duration,
    pub securing: Duration,
    /// When the first byte came. It is not taken if the whole response came at once.
    pub first_byte: Option<Instant>,
    /// Details on why the request failed.
    pub detail: String,
}

impl<'a> Transfer<'a> {
    #[inline]
    pub fn new(message: &'a Message, interest: KeepPolicy<'a>) -> Self {
        Self {
            message,
            interest,
            reply: Reply::default(),
            sent: 0,
            received: 0,
            retried: false,
            connecting: Duration::ZERO,
            securing: Duration::ZERO,
            first_byte: None,
            detail: String::new(),
        }
    }

    /// Is ready when the response is whole, or is to be read as it comes.
    pub fn poll_exchange(
        &mut self,
        exchange: &mut Exchange,
        response: &mut Option<Response>,
        context: &mut Context<'_>,
    ) -> Poll<Result<(), Broken>> {
        loop {
            let is_whole = ready!(exchange.poll(context, |part| {
                if let Part::Head(_, head) = part {
                    *response = Some(head);
                }
                self.reply.take(part, self.interest);
            }))?;
            if is_whole || self.reply.is_stream {
                return Poll::Ready(Ok(()));
            }
            self.first_byte.get_or_insert_with(Instant::now);
        }
    }

    pub fn end_exchange(&mut self, exchange: Exchange) {
        let [sent, received] = exchange.take_counts();
        (self.sent, self.received) = (self.sent + sent, self.received + received);
        if self.reply.is_stream {
            let early = std::mem::take(&mut self.reply.body);
            self.reply.rest = Some(Body::multiplexed(exchange, early));
        }
    }
}

/// How far a transfer has got in HTTP/1.1.
pub(crate) struct Serial {
    pub decoder: Decoder,
    pub part: usize,
    /// The bytes sent of the current part.
    sent: usize,
}

impl Serial {
    #[inline]
    pub fn new(message: &Message) -> Self {
        Self {
            decoder: Decoder::new(message.is_head),
            part: 0,
            sent: 0,
        }
    }

    #[inline]
    pub fn poll(
        &mut self,
        transfer: &mut Transfer<'_>,
        stream: &mut Stream,
        context: &mut Context<'_>,
    ) -> Poll<Result<Response, Cause>> {
        // A server may answer, and close, before it has read a large body. So the answer is read
        // while the sending is stuck or has failed, and a broken connection shows there.
        while let Some(bytes) = transfer.message.part(self.part) {
            let before = self.sent;
            let sending = stream.poll_send(context, bytes, &mut self.sent);
            transfer.sent += (self.sent - before) as u64;
            if !matches!(sending, Poll::Ready(Ok(()))) {
                break;
            }
            (self.part, self.sent) = (self.part + 1, 0);
        }
        BUFFER.with_borrow_mut(|buffer| {
            loop {
                let bytes = ready!(stream.poll_receive(context, buffer)).map_err(cause)?;
                if bytes.is_empty() {
                    return Poll::Ready(self.decoder.close().ok_or(Cause::Closed));
                }
                transfer.received += bytes.len() as u64;
                let fed = self
                    .decoder
                    .feed(bytes, |part| transfer.reply.take(part, transfer.interest));
                if let Some(mut response) = fed.map_err(|_| Cause::Malformed)? {
                    response.reusable &= transfer.message.part(self.part).is_none();
                    return Poll::Ready(Ok(response));
                }
                if transfer.reply.is_stream {
                    return Poll::Ready(Ok(self.decoder.response()));
                }
                transfer.first_byte.get_or_insert_with(Instant::now);
            }
        })
    }
}
