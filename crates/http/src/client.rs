//! One user's connection: sending a request on it, and checking the answer.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use testrig_protocol::tally::{Cause, Outcome};

use crate::codec::{Decoder, Response};
use crate::deadline::Deadline;
use crate::endpoint::{Stream, cause};
use crate::{Endpoint, Request};

thread_local! {
    /// Bytes are decoded as soon as they are read, so all users of a thread share one buffer.
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 64 << 10]);
}

/// What came of a request.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub outcome: Outcome,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// It was sent a second time.
    pub retried: bool,
}

/// Keeps a connection alive between requests. It must stay within one task.
#[derive(Default)]
pub struct Client {
    stream: Option<Stream>,
    timer: Deadline,
}

impl Client {
    /// Sends a request, and waits for the whole response until `deadline`, which must be no
    /// earlier than that of the request before.
    pub async fn send(
        &mut self,
        endpoint: &Endpoint,
        request: &Request,
        deadline: Instant,
    ) -> Exchange {
        poll_fn(|context| self.drop_if_closed(context)).await;
        let mut retried = false;
        loop {
            let reused = self.stream.is_some();
            let mut transfer = Transfer::new(request);
            let stream = match &mut self.stream {
                Some(stream) => stream,
                None => match Box::pin(connect(endpoint, deadline)).await {
                    Ok(stream) => self.stream.insert(stream),
                    Err(cause) => return transfer.into_exchange(Err(cause), retried),
                },
            };
            let result = poll_fn(|context| match transfer.poll(stream, context) {
                Poll::Pending if self.timer.has_passed(deadline, context) => {
                    Poll::Ready(Err(Cause::Timeout))
                }
                progress => progress,
            })
            .await;
            if !result
                .is_ok_and(|response| response.reusable && transfer.is_sent && !request.closes)
            {
                self.stream = None;
            }
            // A server may close an idle connection just as a request sets out. That is no failure.
            let unanswered =
                transfer.received == 0 && matches!(result, Err(Cause::Closed | Cause::Reset));
            if !(reused && unanswered && request.is_idempotent) {
                return transfer.into_exchange(result, retried);
            }
            retried = true;
        }
    }

    /// Whatever has come since the last response, such as a 408 for idling, answers no request.
    /// Looking costs no system call unless something has.
    fn drop_if_closed(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.stream
            .take_if(|stream| stream.poll_receive(context, &mut [0]).is_ready());
        Poll::Ready(())
    }
}

async fn connect(endpoint: &Endpoint, deadline: Instant) -> Result<Stream, Cause> {
    let connected = tokio::time::timeout_at(deadline.into(), endpoint.connect()).await;
    connected.unwrap_or(Err(Cause::ConnectTimeout))
}

/// One request on its way out, and its response on its way in.
struct Transfer<'a> {
    request: &'a Request,
    decoder: Decoder,
    sent: usize,
    is_sent: bool,
    received: u64,
}

impl<'a> Transfer<'a> {
    #[inline]
    fn new(request: &'a Request) -> Self {
        Self {
            request,
            decoder: Decoder::new(request.is_head),
            sent: 0,
            is_sent: false,
            received: 0,
        }
    }

    #[inline]
    fn poll(
        &mut self,
        stream: &mut Stream,
        context: &mut Context<'_>,
    ) -> Poll<Result<Response, Cause>> {
        // A server may answer, and close, before it has read a large body. So the answer is read
        // while the sending is stuck or has failed, and a broken connection shows there.
        if !self.is_sent {
            let sending = stream.poll_send(context, &self.request.bytes, &mut self.sent);
            self.is_sent = matches!(sending, Poll::Ready(Ok(())));
        }
        BUFFER.with_borrow_mut(|buffer| {
            loop {
                let bytes = ready!(stream.poll_receive(context, buffer)).map_err(cause)?;
                if bytes.is_empty() {
                    return Poll::Ready(self.decoder.close().ok_or(Cause::Closed));
                }
                self.received += bytes.len() as u64;
                if let Some(response) = self
                    .decoder
                    .feed(bytes, |_| {})
                    .map_err(|_| Cause::Malformed)?
                {
                    return Poll::Ready(Ok(response));
                }
            }
        })
    }

    #[inline]
    fn into_exchange(self, result: Result<Response, Cause>, retried: bool) -> Exchange {
        Exchange {
            outcome: match result {
                Ok(Response { status, .. }) if self.request.check.accepts(status) => {
                    Outcome::Accepted(status)
                }
                Ok(Response { status, .. }) => Outcome::Rejected(status),
                Err(cause) => Outcome::Error(cause),
            },
            bytes_sent: self.sent as u64,
            bytes_received: self.received,
            retried,
        }
    }
}
