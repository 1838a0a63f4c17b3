//! Suspends a user, and ends its call when it takes too much.
//!
//! A user that has computed for a slice of time lets the thread's other users go first. A call that
//! must end gets an error that no script can catch. The constructor of a promise swallows even that,
//! so from then on the stack counts as full, and no JavaScript function can be entered.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use rquickjs::{Ctx, Error, Result};
use testrig_os::clock::thread_times;

use crate::Script;
use crate::coroutine::{Resumed, Suspender};
use crate::memory::{Charge, LARGE, Memory, Shortage};
use crate::quickjs::{Budget, StackLimit, throw_uncatchable};

/// How long a user may compute before the others have their turn.
const SLICE: Duration = Duration::from_millis(1);

/// The stack that JavaScript may use.
pub const SCRIPT_STACK: usize = 1 << 20;

/// Why a call must end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Interrupted,
    Aborted(String),
    Cpu(Duration),
    Memory(Shortage),
    Panic(String),
}

impl Stop {
    pub fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Self::Panic(text.unwrap_or("no reason is known").to_owned())
    }
}

pub struct Supervisor {
    pub suspender: Rc<Suspender>,
    pub memory: Rc<Memory>,
    pub stack: OnceCell<StackLimit>,
    stop: RefCell<Option<Stop>>,
    has_panicked: Cell<bool>,
    slice_started: Cell<Instant>,
    cpu_limit: Cell<Duration>,
    /// The CPU time since the user last waited. Most calls need one slice, so that is not measured.
    cpu_used: Cell<Duration>,
    /// The thread's CPU time at the start of the slice, unless it is the first.
    cpu_mark: Cell<Option<Duration>>,
    /// The futures that go on while the user waits for something else. Each gives its number.
    pub background: RefCell<FuturesUnordered<LocalBoxFuture<'static, u64>>>,
    pub finished: RefCell<VecDeque<u64>>,
}

impl Supervisor {
    pub fn new(script: &Script) -> Self {
        let limits = &script.settings.limits;
        Self {
            suspender: Rc::default(),
            memory: Rc::new(Memory::new(script.memory.clone(), limits.user_memory)),
            stack: OnceCell::new(),
            stop: RefCell::default(),
            has_panicked: Cell::new(false),
            slice_started: Cell::new(Instant::now()),
            cpu_limit: Cell::new(limits.other_cpu),
            cpu_used: Cell::default(),
            cpu_mark: Cell::default(),
            background: RefCell::default(),
            finished: RefCell::default(),
        }
    }

    pub fn start_call(&self, now: Instant, cpu_limit: Duration) {
        self.cpu_limit.set(cpu_limit);
        self.start_afresh(now);
    }

    fn start_afresh(&self, now: Instant) {
        self.slice_started.set(now);
        self.cpu_used.take();
        self.cpu_mark.take();
    }

    /// A message has come, which is as good as a wait. A flood of them is no endless loop.
    pub fn renew_cpu_time(&self) {
        self.cpu_used.take();
    }

    /// Ends the current call, unless it is ending already.
    pub fn stop(&self, why: Stop) {
        (self.has_panicked).update(|has| has || matches!(why, Stop::Panic(_)));
        self.stop.borrow_mut().get_or_insert(why);
        self.stack.get().inspect(|stack| stack.set(1));
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.borrow().is_some()
    }

    /// Lets JavaScript run again.
    pub fn take_stop(&self) -> Option<Stop> {
        self.stack.get().inspect(|stack| stack.set(SCRIPT_STACK));
        self.stop.take()
    }

    /// Whether the runtime's state can no longer be trusted.
    pub fn is_spent(&self) -> bool {
        self.has_panicked.get() || self.memory.has_run_out()
    }

    /// Throws the error that ends a call, if it must end.
    pub fn check(&self, ctx: &Ctx) -> Result<()> {
        match self.is_stopping() {
            true => Err(throw_stop(ctx)),
            false => Ok(()),
        }
    }

    /// Counts memory that a native value holds. The call ends if that is too much.
    pub fn charge(&self, bytes: usize) -> Charge {
        (self.memory.shortage(bytes)).inspect(|&shortage| self.stop(Stop::Memory(shortage)));
        Charge::new(&self.memory, bytes)
    }

    /// Lets other users run if this one's slice is over. A native function that computes for long calls it.
    pub fn pace(&self) {
        if self.slice_started.get().elapsed() < SLICE || self.is_stopping() {
            return;
        }
        if let Some(mark) = self.cpu_mark.get() {
            (self.cpu_used).update(|used| used + thread_times()[0].saturating_sub(mark));
        }
        if self.cpu_used.get() > self.cpu_limit.get() {
            return self.stop(Stop::Cpu(self.cpu_limit.get()));
        }
        // Unlike a plain wake, this lets the runtime look at its sockets and timers first.
        self.suspend(tokio::task::yield_now());
        self.cpu_mark.set(Some(thread_times()[0]));
        self.slice_started.set(Instant::now());
    }

    /// QuickJS asks this every few thousand steps.
    pub fn should_interrupt(&self) -> bool {
        let was_stopping = self.is_stopping();
        self.pace();
        // The head of a loop has no line number. An endless one gets the chance to fail at a call, which has.
        was_stopping || !matches!(*self.stop.borrow(), None | Some(Stop::Cpu(_)))
    }

    /// Waits for a future, which is polled on the thread's stack. There is no output if the call must end.
    pub fn wait<F: Future>(&self, future: F) -> Option<F::Output> {
        let (output, resumed) = self.suspend(future)?;
        match resumed {
            Resumed::AfterWaiting => self.start_afresh(Instant::now()),
            _ => self.pace(),
        }
        Some(output)
    }

    fn suspend<F: Future>(&self, future: F) -> Option<(F::Output, Resumed)> {
        if self.is_stopping() {
            return None;
        }
        let (mut future, mut output) = (pin!(future), None);
        let resumed = self.suspender.wait(pin!(poll_fn(|context| {
            let poll = self.contain_panic(|| {
                self.poll_background(context);
                let poll = future.as_mut().poll(context);
                poll.map(|ready| output = Some(ready))
            });
            poll.unwrap_or(Poll::Ready(()))
        })));
        if resumed == Resumed::Cancelled {
            self.stop(Stop::Interrupted);
        }
        Some((output?, resumed))
    }

    fn poll_background(&self, context: &mut Context) {
        let mut background = self.background.borrow_mut();
        while !background.is_empty()
            && let Poll::Ready(Some(number)) = background.poll_next_unpin(context)
        {
            self.finished.borrow_mut().push_back(number);
        }
    }

    /// Ends the call if `work` panics. That keeps a panic out of the C frames below.
    pub fn contain_panic<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let result = catch_unwind(AssertUnwindSafe(work));
        result
            .map_err(|panic| self.stop(Stop::of_panic(&*panic)))
            .ok()
    }
}

/// Throws the error that ends a call. Its stack tells where the script was.
pub fn throw_stop(ctx: &Ctx) -> Error {
    let error = rquickjs::Exception::from_message(ctx.clone(), "interrupted");
    error.map_or_else(|error| error, throw_uncatchable)
}

impl Budget for Rc<Supervisor> {
    fn take(&self, bytes: usize) -> bool {
        if bytes >= LARGE {
            // QuickJS asks whether to go on after a number of steps, however long each of them takes.
            self.pace();
        }
        if let Some(shortage) = self.memory.shortage(bytes) {
            self.stop(Stop::Memory(shortage));
            if !self.memory.has_slack(bytes) {
                return false;
            }
        }
        self.memory.add(bytes);
        true
    }

    fn give_back(&self, bytes: usize) {
        self.memory.subtract(bytes);
    }
}
