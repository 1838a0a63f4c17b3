//! The client for HTTP/2, which gRPC uses too. It takes and gives heads as the text of HTTP/1.1.
//!
//! A [`Connection`] is the protocol, without I/O. [`Multiplexed`] joins one to a socket, and to a task
//! that reads from that. An [`Exchange`] is one request on it. A request that has a connection to itself
//! is written at once. Where several share one, the task writes, and so gathers those that are ready together.

mod connection;
mod frames;
mod heads;
mod hpack;
mod huffman;
mod receiving;
mod request;
mod sharing;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use testrig_protocol::Cause;

pub(crate) use self::connection::WINDOW;
use self::connection::{Connection, Place};
pub(crate) use self::frames::Broken;
use self::frames::Reason;
pub use self::frames::STREAM_ERRORS;
pub(crate) use self::heads::is_of_the_connection;
pub(crate) use self::sharing::{Group, Sharing};
use crate::codec::Part;
use crate::endpoint::cause;
use crate::message::Message;
use crate::stream::{BUFFER, Stream};

/// After it has read so much, a connection's task lets the readers of the responses take it.
const READ_AT_ONCE: usize = 64 << 10;
/// The room that the output keeps while it is empty.
const KEPT_OUTPUT: usize = 4 << 10;

/// An HTTP/2 connection, which closes when its last clone and its last exchange are dropped.
#[derive(Clone)]
pub(crate) struct Multiplexed(Arc<Owner>);

struct Owner(Arc<Mutex<Link>>);

struct Link {
    connection: Connection,
    /// There is none once the connection has ended.
    socket: Option<Stream>,
    task: Waker,
    is_shared: bool,
}

fn lock(link: &Mutex<Link>) -> MutexGuard<'_, Link> {
    link.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Multiplexed {
    /// The server may send `window` bytes of a response that is not read.
    pub fn open(socket: Stream, window: u32) -> Self {
        let scheme = if socket.is_secure() { "https" } else { "http" };
        let link = Arc::new(Mutex::new(Link {
            connection: Connection::new(scheme, window),
            socket: Some(socket),
            task: Waker::noop().clone(),
            is_shared: false,
        }));
        let served = link.clone();
        tokio::spawn(poll_fn(move |context| lock(&served).serve(context)));
        Self(Arc::new(Owner(link)))
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        lock(&self.0.0)
    }

    /// A clone for requests that overlap with this one's.
    pub fn share(&self) -> Self {
        self.link().is_shared = true;
        self.clone()
    }

    pub fn was_used(&self) -> bool {
        !self.link().connection.requests.is_empty()
    }

    pub fn is_retired(&self) -> bool {
        self.link().connection.is_retired
    }

    /// Lets no further request begin on it.
    pub fn retire(&self) {
        self.0.retire();
    }

    /// Begins a request whose body is yet to be [sent](Exchange::send).
    pub fn begin(&self, head: &[u8]) -> Result<Exchange, Broken> {
        self.exchange(|connection| connection.begin(head, true))
    }

    pub fn send(&self, message: &Message) -> Result<Exchange, Broken> {
        let (head, body) = message.split();
        let has_body = !body.is_empty() || !message.rest.is_empty();
        self.exchange(|connection| {
            let place = connection.begin(head, has_body)?;
            if has_body {
                connection.send(place, Bytes::copy_from_slice(body), false);
                (message.rest.iter()).for_each(|part| connection.send(place, part.clone(), false));
                connection.send(place, Bytes::new(), true);
            }
            Ok(place)
        })
    }

    fn exchange(
        &self,
        begin: impl FnOnce(&mut Connection) -> Result<Place, Broken>,
    ) -> Result<Exchange, Broken> {
        let mut link = self.link();
        let place = begin(&mut link.connection)?;
        link.flush();
        Ok(Exchange {
            connection: self.clone(),
            place,
        })
    }
}

impl Owner {
    fn retire(&self) {
        let mut link = lock(&self.0);
        link.connection.retire();
        link.flush();
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.retire();
    }
}

impl Link {
    /// The work of the connection's task.
    fn serve(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.task.clone_from(context.waker());
        let read = self.read(context);
        self.write();
        if !self.connection.is_finished() {
            return Poll::Pending;
        }
        (self.connection).say_goodbye(read.err().unwrap_or(Reason::NO_ERROR));
        self.write();
        if let Some(mut socket) = self.socket.take() {
            socket.shut_down(context);
        }
        Poll::Ready(())
    }

    fn read(&mut self, context: &mut Context<'_>) -> Result<(), Reason> {
        let (Some(socket), connection) = (&mut self.socket, &mut self.connection) else {
            return Ok(());
        };
        BUFFER.with_borrow_mut(|buffer| {
            let mut read = 0;
            while read < READ_AT_ONCE {
                let end = match socket.poll_receive(context, buffer) {
                    Poll::Pending => return Ok(()),
                    Poll::Ready(Ok([])) => Cause::Closed,
                    Poll::Ready(Err(error)) => cause(error),
                    Poll::Ready(Ok(bytes)) => {
                        read += bytes.len();
                        connection.receive(bytes)?;
                        continue;
                    }
                };
                connection.fail(end);
                return Ok(());
            }
            context.waker().wake_by_ref();
            Ok(())
        })
    }

    /// Whoever calls it, it is the connection's task that is woken when the socket has room again.
    fn write(&mut self) {
        let (Some(socket), connection) = (&mut self.socket, &mut self.connection) else {
            return;
        };
        let context = &mut Context::from_waker(&self.task);
        loop {
            connection.fill_output();
            let mut sent = 0;
            let sending = socket.poll_send(context, &connection.output, &mut sent);
            connection.output.drain(..sent);
            match sending {
                Poll::Ready(Ok(())) if sent > 0 && connection.may_have_output() => {}
                Poll::Ready(Ok(())) => return connection.output.shrink_to(KEPT_OUTPUT),
                // A server may answer before it closes. So it is the reading that ends the requests.
                Poll::Ready(Err(_)) => return connection.retire(),
                Poll::Pending => return,
            }
        }
    }

    /// Sees to it that what has been queued goes out.
    #[inline]
    fn flush(&mut self) {
        let has_output = self.connection.may_have_output();
        if has_output && !self.is_shared {
            self.write();
        }
        if has_output && self.is_shared || self.connection.is_finished() {
            self.task.wake_by_ref();
        }
    }
}

/// One request and its response. Dropping it before that has ended cancels it.
pub(crate) struct Exchange {
    connection: Multiplexed,
    place: Place,
}

impl Exchange {
    /// Queues a part of the request's body. A server may end the exchange without reading that.
    pub fn send(&self, data: Bytes, ends: bool) {
        let mut link = self.connection.link();
        link.connection.send(self.place, data, ends);
        link.flush();
    }

    /// The bytes of the body that wait for the server to make room.
    pub fn unsent(&self) -> usize {
        self.connection.link().connection.requests[self.place].unsent_bytes
    }

    /// Is ready when nothing is [`unsent`](Self::unsent), as it is once the exchange has ended.
    pub fn poll_sent(&self, context: &mut Context<'_>) -> Poll<()> {
        let request = &mut self.connection.link().connection.requests[self.place];
        if request.unsent_bytes == 0 {
            return Poll::Ready(());
        }
        request.writer = Some(context.waker().clone());
        Poll::Pending
    }

    /// Passes on what has come of the response. Gives whether that is now whole.
    #[inline]
    pub fn poll(
        &mut self,
        context: &mut Context<'_>,
        mut pass: impl FnMut(Part<'_>),
    ) -> Poll<Result<bool, Broken>> {
        let mut link = self.connection.link();
        let request = &mut link.connection.requests[self.place];
        let has_news = !request.head.is_empty() || !request.data.is_empty();
        if let Some(response) = request.response.filter(|_| !request.head.is_empty()) {
            pass(Part::Head(&request.head, response));
            request.head.clear();
        }
        if !request.data.is_empty() {
            pass(Part::Body(&request.data));
        }
        let progress = match request.end {
            Some(Ok(())) => Poll::Ready(Ok(true)),
            _ if has_news => Poll::Ready(Ok(false)),
            Some(Err(broken)) => Poll::Ready(Err(broken)),
            None => {
                request.reader = Some(context.waker().clone());
                Poll::Pending
            }
        };
        if link.connection.release(self.place) {
            link.flush();
        }
        progress
    }

    /// The lines that have followed the body.
    pub fn trailers(&self) -> Vec<u8> {
        self.connection.link().connection.requests[self.place]
            .trailers
            .clone()
    }

    /// The bytes that have gone and come since the last call.
    pub fn take_counts(&self) -> [u64; 2] {
        self.connection.link().connection.take_counts(self.place)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let mut link = self.connection.link();
        if link.connection.forget(self.place) {
            link.flush();
        }
    }
}
