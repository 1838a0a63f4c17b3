//! A stack of its own for each user, so that a native function can wait for a future.
//!
//! `sleep` and `http.get` block the script in the middle of QuickJS's C frames. The coroutine is
//! suspended there, and hands the future to its owner, who polls it on the thread's own stack. So TLS
//! and decompression touch no page of a user's stack.
//!
//! That takes two raw pointers. One points to the coroutine's yielder, because C cannot pass it down
//! to a callback. The other points to the future, which lies on the suspended stack.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::task::{Context, Poll};

use corosensei::CoroutineResult;
use corosensei::stack::DefaultStack;

/// The future that a suspended coroutine waits for. It has none while it is idle.
type Awaited = Option<NonNull<dyn Future<Output = ()>>>;

/// Why a coroutine goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumed {
    AtOnce,
    /// The future was pending, so the thread was free for other work.
    AfterWaiting,
    Cancelled,
}

/// Suspends a coroutine from the inside.
#[derive(Default)]
pub struct Suspender {
    /// This is set only while the coroutine runs.
    yielder: Cell<Option<NonNull<corosensei::Yielder<Resumed, Awaited>>>>,
}

impl Suspender {
    /// Returns when the future is ready, or the wait is cancelled.
    pub fn wait(&self, future: Pin<&mut (dyn Future<Output = ()> + '_)>) -> Resumed {
        // SAFETY: The pointer is only ever pinned again, so the future does not move.
        let future = NonNull::from(unsafe { future.get_unchecked_mut() });
        // SAFETY: Only the lifetime changes. The owner forgets the pointer before it resumes this call.
        let future = unsafe {
            std::mem::transmute::<
                NonNull<dyn Future<Output = ()> + '_>,
                NonNull<dyn Future<Output = ()> + 'static>,
            >(future)
        };
        self.suspend(Some(future))
    }

    /// Tells the owner that the work is done, and returns whether there is more. If not, the body must return.
    pub fn idle(&self) -> bool {
        self.suspend(None) != Resumed::Cancelled
    }

    fn suspend(&self, awaited: Awaited) -> Resumed {
        let Some(yielder) = self.yielder.take() else {
            return Resumed::Cancelled;
        };
        // SAFETY: The pointer was set, so the body is running, and its yielder is alive.
        let resumed = unsafe { yielder.as_ref() }.suspend(awaited);
        self.yielder.set(Some(yielder));
        resumed
    }
}

pub struct Coroutine {
    inner: corosensei::Coroutine<Resumed, Awaited, ()>,
    awaited: Awaited,
    has_waited: bool,
}

impl Coroutine {
    /// The body begins at the first poll. A page of the stack takes memory only once it is touched.
    pub fn new(
        stack_bytes: usize,
        suspender: Rc<Suspender>,
        body: impl FnOnce() + 'static,
    ) -> io::Result<Self> {
        struct Running(Rc<Suspender>);
        impl Drop for Running {
            fn drop(&mut self) {
                self.0.yielder.set(None);
            }
        }
        let stack = DefaultStack::new(stack_bytes)?;
        let inner = corosensei::Coroutine::with_stack(stack, move |yielder, _| {
            suspender.yielder.set(Some(NonNull::from(yielder)));
            let _running = Running(suspender);
            body();
        });
        Ok(Self {
            inner,
            awaited: None,
            has_waited: false,
        })
    }

    /// Runs the body until it is idle, or has returned.
    pub fn poll(&mut self, context: &mut Context) -> Poll<()> {
        loop {
            if let Some(mut future) = self.awaited {
                // SAFETY: The future is pinned and borrowed by `Suspender::wait`, which is suspended.
                let future = unsafe { Pin::new_unchecked(future.as_mut()) };
                if future.poll(context).is_pending() {
                    self.has_waited = true;
                    return Poll::Pending;
                }
            }
            self.resume(match self.has_waited {
                true => Resumed::AfterWaiting,
                false => Resumed::AtOnce,
            });
            if self.awaited.is_none() {
                return Poll::Ready(());
            }
        }
    }

    /// Cancels each wait until the body is idle.
    pub fn cancel(&mut self) {
        while self.awaited.is_some() {
            self.resume(Resumed::Cancelled);
        }
    }

    pub fn has_returned(&self) -> bool {
        self.inner.done()
    }

    fn resume(&mut self, why: Resumed) {
        (self.awaited, self.has_waited) = (None, false);
        if !self.inner.done()
            && let CoroutineResult::Yield(awaited) = self.inner.resume(why)
        {
            self.awaited = awaited;
        }
    }
}

impl Drop for Coroutine {
    /// The body must return by itself, because corosensei would unwind it through C frames.
    fn drop(&mut self) {
        while self.inner.started() && !self.inner.done() {
            self.resume(Resumed::Cancelled);
        }
    }
}
