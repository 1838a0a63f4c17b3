//! Reads a stream ahead of its script, within a bound.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::task::AtomicWaker;
use rquickjs::{Ctx, Result};
use testrig_protocol::{Cause, units};
use tokio::time::{timeout, timeout_at};

use super::tracker::Tracker;
use crate::api::Timers;
use crate::event_loop::{block_on, listen, notify, require_live, spawn};
use crate::memory::Charge;

/// The bytes that may wait for the script, and those that may wait for the server.
const MOST_QUEUED: usize = 1 << 20;
/// What a message takes beside its bytes.
const OVERHEAD: usize = 128;

pub(super) enum Ending<E> {
    /// The peer, a fault or a deadline has ended the stream.
    Reached(E),
    /// The script has closed it, perhaps after an end that it has not seen.
    ByScript(Option<E>),
    /// The iteration was interrupted, or has thrown.
    Cut,
}

/// A message with its size, or the end.
pub(super) type Next<W> = std::result::Result<(<W as Wire>::Message, usize), <W as Wire>::End>;

/// An open stream in one protocol.
pub(super) trait Wire: Sized + 'static {
    type Message;
    type End;
    /// What the script learns of the end.
    type Summary;

    /// Reads and records the next message.
    fn poll_message(&mut self, context: &mut Context<'_>, tracker: &Tracker) -> Poll<Next<Self>>;

    fn end_of(cause: Cause, detail: String) -> Self::End;

    /// Records and judges the stream.
    fn finish(self, ending: Ending<Self::End>, at: Instant, tracker: &Tracker) -> Self::Summary;

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn unsent(&self) -> usize {
        0
    }
}

pub(super) enum Item<W: Wire> {
    Message(W::Message),
    End(W::Summary),
}

pub(super) struct Link<W: Wire> {
    pub tracker: Tracker,
    /// There is none before it is open, and after the script has seen its end.
    wire: RefCell<Option<W>>,
    inbox: RefCell<VecDeque<(W::Message, usize, Charge)>>,
    queued: Cell<usize>,
    /// The end is judged when the script gets there. One that has closed the stream before had all it wanted.
    end: RefCell<Option<(W::End, Instant)>>,
    full_since: Cell<Option<Instant>>,
    /// The script waits for the server to read. That may in turn wait for this side, so reading goes on.
    is_sending: Cell<bool>,
    reader: AtomicWaker,
    listener: Cell<Option<u64>>,
}

/// Cuts a stream if the script's call ends before it does.
struct Cutter<W: Wire>(Rc<Link<W>>);

impl<W: Wire> Drop for Cutter<W> {
    fn drop(&mut self) {
        self.0
            .take_end()
            .or_else(|| self.0.finish(Ending::Cut, Instant::now()));
    }
}

impl<W: Wire> Link<W> {
    pub fn new(tracker: Tracker) -> Rc<Self> {
        Rc::new(Self {
            tracker,
            wire: RefCell::default(),
            inbox: RefCell::default(),
            queued: Cell::default(),
            end: RefCell::default(),
            full_since: Cell::default(),
            is_sending: Cell::default(),
            reader: AtomicWaker::new(),
            listener: Cell::default(),
        })
    }

    pub fn is_open(&self) -> bool {
        self.wire.borrow().is_some()
    }

    /// Takes the stream. It is read while [`read`](Self::read) is polled.
    pub fn attach(&self, wire: W) {
        self.wire.replace(Some(wire));
        self.tracker.show_opening();
    }

    pub fn open(self: &Rc<Self>, wire: W) {
        self.attach(wire);
        let link = self.clone();
        spawn(&self.tracker.user, async move { link.read().await });
    }

    pub fn read(&self) -> impl Future<Output = ()> {
        poll_fn(|context| {
            self.reader.register(context.waker());
            let mut wire = self.wire.borrow_mut();
            while let Some(wire) = wire.as_mut().filter(|_| self.end.borrow().is_none()) {
                let _ = wire.poll_flush(context);
                if !self.has_room() {
                    self.full_since
                        .update(|since| since.or_else(|| Some(Instant::now())));
                    return Poll::Pending;
                }
                (self.full_since.take()).inspect(|&since| self.tracker.note_hold_up(since));
                let next = wire.poll_message(context, &self.tracker);
                (self.tracker.is_behind).update(|is| is && next.is_ready());
                match ready!(next) {
                    Ok((message, size)) => self.push(message, size),
                    Err(end) => self.end_with(end),
                }
            }
            Poll::Ready(())
        })
    }

    fn has_room(&self) -> bool {
        let is_lifted = self.is_sending.get() && !self.tracker.user.supervisor.is_stopping();
        self.queued.get() < MOST_QUEUED || is_lifted
    }

    pub fn push(&self, message: W::Message, size: usize) {
        let size = size + OVERHEAD;
        let charge = self.tracker.user.supervisor.charge(size);
        self.queued.update(|queued| queued + size);
        self.inbox.borrow_mut().push_back((message, size, charge));
        self.announce();
    }

    /// Stops reading. The script gets the messages that have come, and then this end.
    pub fn end_with(&self, end: W::End) {
        if self.end.borrow().is_none() {
            self.end.replace(Some((end, Instant::now())));
            self.announce();
            self.reader.wake();
        }
    }

    fn announce(&self) {
        (self.listener.get()).inspect(|&number| notify(&self.tracker.user, number));
    }

    fn pop(&self) -> Option<Item<W>> {
        let Some((message, size, _)) = self.inbox.borrow_mut().pop_front() else {
            return self.take_end().map(Item::End);
        };
        self.queued.update(|queued| queued - size);
        if self.full_since.get().is_some() && self.queued.get() < MOST_QUEUED / 2 {
            self.reader.wake();
        }
        Some(Item::Message(message))
    }

    fn take_end(&self) -> Option<W::Summary> {
        let (end, at) = self.end.take()?;
        self.finish(Ending::Reached(end), at)
    }

    /// Ends the stream at once, and drops what the script has not yet seen.
    pub fn close(&self) -> Option<W::Summary> {
        let unseen = self.end.take().map(|end| end.0);
        self.finish(Ending::ByScript(unseen), Instant::now())
    }

    fn finish(&self, ending: Ending<W::End>, at: Instant) -> Option<W::Summary> {
        let wire = self.wire.take()?;
        drop((self.inbox.take(), self.end.take()));
        self.reader.wake();
        (self.full_since.take()).inspect(|&since| self.tracker.note_hold_up(since));
        Some(wire.finish(ending, at, &self.tracker))
    }

    /// Lets `write` queue something, and sends it. The script is blocked while too much is unsent.
    pub fn send(&self, ctx: &Ctx, write: impl FnOnce(&mut W, &Tracker)) -> Result<()> {
        require_live(ctx, &self.tracker.user)?;
        let meter = &self.tracker.recorder.meter;
        if meter.admit().now_or_never().is_none() {
            block_on(ctx, meter.admit())?;
        }
        if let Some(wire) = self
            .wire
            .borrow_mut()
            .as_mut()
            .filter(|_| self.end.borrow().is_none())
        {
            write(wire, &self.tracker);
            if wire
                .poll_flush(&mut Context::from_waker(Waker::noop()))
                .is_pending()
            {
                self.reader.wake();
            }
        }
        self.drain(ctx, MOST_QUEUED)
    }

    pub fn wake(&self) {
        self.reader.wake();
    }

    pub fn unsent(&self) -> usize {
        let wire = self.wire.borrow();
        wire.as_ref()
            .filter(|_| self.end.borrow().is_none())
            .map_or(0, W::unsent)
    }

    /// Blocks the script until at most so many bytes are unsent.
    pub fn drain(&self, ctx: &Ctx, most: usize) -> Result<()> {
        let patience = self.tracker.user.script.network.settings.timeout;
        while let Some(before) = Some(self.unsent()).filter(|&unsent| unsent > most) {
            self.is_sending.set(true);
            self.reader.wake();
            let moved = block_on(ctx, async {
                timeout(patience, until(|| self.unsent() < before)).await
            });
            self.is_sending.set(false);
            if moved?.is_err() {
                let detail = format!(
                    "the server has read nothing for {}",
                    units::duration(patience)
                );
                self.end_with(W::end_of(Cause::Timeout, detail));
            }
        }
        Ok(())
    }

    /// Blocks the script until the stream is over. It calls `begin`, then `handle` for each item, and the timers.
    pub fn serve(
        self: &Rc<Self>,
        (ctx, timers): (&Ctx, &Timers),
        begin: impl FnOnce() -> Result<()>,
        mut handle: impl FnMut(Item<W>) -> Result<()>,
    ) -> Result<()> {
        let _cutter = Cutter(self.clone());
        begin()?;
        while self.is_open() {
            let news = until(|| !self.inbox.borrow().is_empty() || self.end.borrow().is_some());
            match timers.next_due() {
                Some(due) => _ = block_on(ctx, timeout_at(due, news))?,
                None => block_on(ctx, news)?,
            }
            self.tracker.user.supervisor.renew_cpu_time();
            self.pop().map(&mut handle).transpose()?;
            if self.is_open() && timers.is_due() {
                timers.fire_next()?;
            }
        }
        Ok(())
    }

    /// Has the event loop call `handle` for each item, until that returns false.
    pub fn listen<'js>(
        self: &Rc<Self>,
        ctx: &Ctx<'js>,
        handle: impl Fn(&Ctx<'js>, Item<W>) -> Result<bool> + 'js,
    ) {
        let cutter = Cutter(self.clone());
        let listener =
            move |ctx: &Ctx<'js>| cutter.0.pop().map_or(Ok(true), |item| handle(ctx, item));
        self.listener.set(Some(listen(ctx, listener)));
    }
}

/// Waits for what a future in the background brings about. Those are polled first, so this needs no waker.
fn until(holds: impl Fn() -> bool) -> impl Future<Output = ()> {
    poll_fn(move |_| {
        if holds() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
}
