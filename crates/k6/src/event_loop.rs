//! Waiting: for one future while the script is blocked, and for all that is left when its function returns.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use futures_util::FutureExt;
use rquickjs::{Ctx, Promise, Result, Value};
use tokio::time::{Instant, timeout_at};

use crate::api::Timers;
use crate::exception::Thrown;
use crate::memory::Charge;
use crate::quickjs::{js_lifetime, take_backtrace};
use crate::supervisor::{Stop, throw_stop};
use crate::user::{User, existing_held, held, user};
use crate::values::{caught, throw};

/// What the script does with the output of a future.
type Continuation<'js> = Box<dyn FnOnce(&Ctx<'js>) -> Result<()> + 'js>;

/// Takes one message of a stream, and returns whether more will come.
type Listener<'js> = Rc<dyn Fn(&Ctx<'js>) -> Result<bool> + 'js>;

#[derive(Default)]
struct Events<'js> {
    last_number: Cell<u64>,
    /// By the number of the future in the background.
    continuations: RefCell<HashMap<u64, (Continuation<'js>, Charge)>>,
    listeners: RefCell<HashMap<u64, Listener<'js>>>,
    /// A listener has run since the last timer, so a timer that is due goes before the next message.
    has_heard: Cell<bool>,
    /// The promises that were rejected, and have no handler yet.
    unhandled: RefCell<HashMap<Value<'js>, Rejection<'js>>>,
}

struct Rejection<'js> {
    number: u64,
    thrown: Thrown<'js>,
    _charge: Charge,
}

impl Events<'_> {
    fn next_number(&self) -> u64 {
        self.last_number.update(|last| last + 1);
        self.last_number.get()
    }
}

js_lifetime!(Events<'js>);

/// Throws where a script must leave no trace: while its call ends, and while it is muted.
pub fn require_live(ctx: &Ctx, user: &User) -> Result<()> {
    user.supervisor.check(ctx)?;
    match user.is_muted() {
        true => Err(throw(
            ctx,
            "this function is only being probed, so it cannot wait",
        )),
        false => Ok(()),
    }
}

/// Blocks the script until a future is ready. If the call is interrupted, it drops the future and throws.
pub fn block_on<F: Future>(ctx: &Ctx, future: F) -> Result<F::Output> {
    let user = user(ctx);
    require_live(ctx, &user)?;
    user.supervisor.wait(future).ok_or_else(|| throw_stop(ctx))
}

/// Runs a future in the background, and settles a promise with what `to_js` returns or throws.
///
/// The future is first polled when the user next waits. The call does not end before it has, unless
/// the call fails, which drops the future.
pub fn promise<'js, T: 'static>(
    ctx: &Ctx<'js>,
    future: impl Future<Output = T> + 'static,
    to_js: impl FnOnce(&Ctx<'js>, T) -> Result<Value<'js>> + 'js,
) -> Result<Promise<'js>> {
    let user = user(ctx);
    require_live(ctx, &user)?;
    let (promise, resolve, reject) = ctx.promise()?;
    let events = held::<Events>(ctx);
    let number = events.next_number();
    let charge = user.supervisor.charge(size_of_val(&future) + 256);
    let output = Rc::new(Cell::new(None));
    let filled = output.clone();
    user.supervisor
        .background
        .borrow()
        .push(Box::pin(async move {
            filled.set(Some(future.await));
            number
        }));
    let settle = move |ctx: &Ctx<'js>| match output.take().map(|output| to_js(ctx, output)) {
        Some(Ok(value)) => resolve.call((value,)),
        Some(Err(error)) => reject.call((caught(ctx, error),)),
        None => Ok(()),
    };
    (events.continuations.borrow_mut()).insert(number, (Box::new(settle), charge));
    Ok(promise)
}

/// Runs a future in the background, as [`promise`] does.
pub fn spawn(user: &User, future: impl Future<Output = ()> + 'static) {
    // Nothing has the number 0.
    (user.supervisor.background.borrow()).push(Box::pin(future.map(|()| 0)));
}

/// Has the event loop call a function once for each [`notify`] with the number that this returns.
pub fn listen<'js>(ctx: &Ctx<'js>, listener: impl Fn(&Ctx<'js>) -> Result<bool> + 'js) -> u64 {
    let events = held::<Events>(ctx);
    let number = events.next_number();
    events
        .listeners
        .borrow_mut()
        .insert(number, Rc::new(listener));
    number
}

pub fn notify(user: &User, listener: u64) {
    user.supervisor.finished.borrow_mut().push_back(listener);
}

/// QuickJS calls this for a rejection without a handler, and again if it gets one.
pub fn track_rejection<'js>(
    ctx: Ctx<'js>,
    promise: Value<'js>,
    reason: Value<'js>,
    is_handled: bool,
) {
    let events = held::<Events>(&ctx);
    if is_handled {
        events.unhandled.borrow_mut().remove(&promise);
    } else {
        let thrown = Thrown::new(reason);
        let rejection = Rejection {
            number: events.next_number(),
            _charge: user(&ctx)
                .supervisor
                .charge(2 * size_of::<Rejection>() + thrown.backtrace_bytes()),
            thrown,
        };
        events.unhandled.borrow_mut().insert(promise, rejection);
    }
}

/// Forgets the rejections with a reason that is now being thrown.
pub fn forget_rejections<'js>(ctx: &Ctx<'js>, reason: &Value<'js>) {
    (held::<Events>(ctx).unhandled.borrow_mut())
        .retain(|_, one| !one.thrown.value.same_value(reason));
}

/// Runs promise jobs, timers and continuations until none is left, or one fails.
pub fn run<'js>(ctx: &Ctx<'js>, user: &User) -> std::result::Result<(), Thrown<'js>> {
    loop {
        run_jobs(ctx)?;
        if !run_next(ctx, user).map_err(|error| Thrown::caught(ctx, error))? {
            return Ok(());
        }
    }
}

/// As in k6, a rejection that still has no handler when the jobs have run is an error.
pub fn run_jobs<'js>(ctx: &Ctx<'js>) -> std::result::Result<(), Thrown<'js>> {
    if let Err(failed) = ctx.drain_jobs() {
        let value = failed.into_value(ctx);
        return Err(value.map_or_else(|error| Thrown::caught(ctx, error), Thrown::new));
    }
    // What a handler has dealt with must not lend its place to the next string that is thrown.
    take_backtrace(ctx);
    let unhandled = existing_held::<Events>(ctx).map(|events| events.unhandled.take());
    let first = unhandled.and_then(|all| all.into_values().min_by_key(|one| one.number));
    first.map_or(Ok(()), |first| Err(first.thrown))
}

/// Runs or waits for the next event, and returns whether there was one.
fn run_next<'js>(ctx: &Ctx<'js>, user: &User) -> Result<bool> {
    let supervisor = &user.supervisor;
    supervisor.check(ctx)?;
    let timers = existing_held::<Timers>(ctx);
    if let Some(timers) = timers.as_ref().filter(|timers| timers.is_due())
        && existing_held::<Events>(ctx).is_some_and(|events| events.has_heard.take())
    {
        return timers.fire_next().map(|()| true);
    }
    let finished = supervisor.finished.borrow_mut().pop_front();
    if let Some(number) = finished {
        let events = held::<Events>(ctx);
        let continuation = events.continuations.borrow_mut().remove(&number);
        continuation.map(|(settle, _)| settle(ctx)).transpose()?;
        let listener = events.listeners.borrow().get(&number).cloned();
        if let Some(listener) = listener {
            supervisor.renew_cpu_time();
            supervisor.pace();
            if !listener(ctx)? {
                events.listeners.borrow_mut().remove(&number);
            }
            events.has_heard.set(true);
        }
        return Ok(true);
    }
    let any_finished = poll_fn(|_| match supervisor.finished.borrow().is_empty() {
        true => Poll::Pending,
        false => Poll::Ready(()),
    });
    match timers.and_then(|timers| Some((timers.next_due()?, timers))) {
        Some((due, timers)) if due <= Instant::now() => {
            // Streams are read even while one timer follows another.
            block_on(ctx, async {})?;
            timers.fire_next()?;
        }
        Some((due, _)) => _ = block_on(ctx, timeout_at(due, any_finished))?,
        None if supervisor.background.borrow().is_empty() => return Ok(false),
        None => block_on(ctx, any_finished)?,
    }
    Ok(true)
}

/// Drops all that a failed call has left, so that none of it runs in the next. It returns why the call
/// had to stop, if it had to.
pub fn discard(ctx: &Ctx, user: &User) -> Option<Stop> {
    let supervisor = &user.supervisor;
    let was_stopping = supervisor.is_stopping();
    // QuickJS cannot forget its jobs, but now each of them fails before it runs any code.
    supervisor.stop(Stop::Interrupted);
    while ctx.drain_jobs().is_err() {}
    drop((supervisor.background.take(), supervisor.finished.take()));
    if let Some(events) = existing_held::<Events>(ctx) {
        drop((
            events.continuations.take(),
            events.listeners.take(),
            events.unhandled.take(),
        ));
    }
    existing_held::<Timers>(ctx).inspect(|timers| timers.clear());
    ctx.catch();
    take_backtrace(ctx);
    supervisor.take_stop().filter(|_| was_stopping)
}
