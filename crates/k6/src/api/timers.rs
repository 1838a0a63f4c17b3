//! `setTimeout` and its kin, as globals and as `k6/timers`.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rquickjs::function::{Opt, Rest};
use rquickjs::{Coerced, Ctx, Function, Object, Result, Value};
use tokio::time::Instant;

use crate::event_loop::require_live;
use crate::memory::Charge;
use crate::quickjs::js_lifetime;
use crate::user::{held, user};
use crate::values::{set_function, throw};

/// Each function that sets a timer, whether that repeats, and the function that clears it.
const FUNCTIONS: [(&str, bool, &str); 2] = [
    ("setTimeout", false, "clearTimeout"),
    ("setInterval", true, "clearInterval"),
];

/// No run lasts as long, and the clock can still add it.
const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 86_400);

struct Timer<'js> {
    callback: Function<'js>,
    arguments: Vec<Value<'js>>,
    interval: Option<Duration>,
    _charge: Charge,
}

#[derive(Default)]
pub struct Timers<'js> {
    last_id: Cell<u64>,
    /// By the time at which each is due, and then by its id.
    queue: RefCell<BTreeMap<(Instant, u64), Timer<'js>>>,
    due: RefCell<HashMap<u64, Instant>>,
}

js_lifetime!(Timers<'js>);

impl<'js> Timers<'js> {
    pub fn next_due(&self) -> Option<Instant> {
        self.queue.borrow().keys().next().map(|key| key.0)
    }

    pub fn is_due(&self) -> bool {
        self.next_due().is_some_and(|due| due <= Instant::now())
    }

    /// Gives the timer's id.
    pub fn set(
        &self,
        callback: Function<'js>,
        arguments: Vec<Value<'js>>,
        delay: Duration,
        repeats: bool,
    ) -> Result<u64> {
        let user = user(callback.ctx());
        require_live(callback.ctx(), &user)?;
        let timer = Timer {
            _charge: (user.supervisor).charge(2 * size_of::<Timer>() + size_of_val(&arguments[..])),
            callback,
            arguments,
            interval: repeats.then_some(delay),
        };
        self.last_id.update(|last| last + 1);
        self.add(self.last_id.get(), delay, timer);
        Ok(self.last_id.get())
    }

    pub fn fire_next(&self) -> Result<()> {
        let Some(((_, id), timer)) = self.queue.borrow_mut().pop_first() else {
            return Ok(());
        };
        let (callback, arguments) = (timer.callback.clone(), timer.arguments.clone());
        match timer.interval {
            Some(interval) => self.add(id, interval, timer),
            None => _ = self.due.borrow_mut().remove(&id),
        }
        callback.call((Rest(arguments),))
    }

    pub fn clear(&self) {
        drop((self.queue.take(), self.due.take()));
    }

    fn add(&self, id: u64, delay: Duration, timer: Timer<'js>) {
        let due = Instant::now() + delay;
        self.due.borrow_mut().insert(id, due);
        self.queue.borrow_mut().insert((due, id), timer);
    }
}

/// A negative number of seconds, or one that is not a number, is no time at all.
pub fn duration_of(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.max(0.0).min(LONGEST_WAIT.as_secs_f64()))
}

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    for name in FUNCTIONS.iter().flat_map(|one| [one.0, one.2]) {
        module.set(name, ctx.globals().get::<_, Value>(name)?)?;
    }
    Ok(module)
}

pub fn set_functions<'js>(globals: &Object<'js>) -> Result<()> {
    let clear = Function::new(globals.ctx().clone(), clear)?;
    for (name, repeats, clear_name) in FUNCTIONS {
        let set = move |ctx: Ctx<'js>,
                        callback: Opt<Value<'js>>,
                        delay: Opt<Coerced<f64>>,
                        Rest(arguments): Rest<Value<'js>>| {
            let callback = callback.0.and_then(Value::into_function);
            let callback = callback.ok_or_else(|| {
                throw(&ctx, format!("{name}'s callback isn't a callable function"))
            })?;
            let delay = duration_of(delay.0.map_or(0.0, |milliseconds| milliseconds.0 / 1e3));
            held::<Timers>(&ctx).set(callback, arguments, delay, repeats)
        };
        set_function(globals, name, set)?;
        globals.set(clear_name, clear.clone())?;
    }
    Ok(())
}

fn clear(ctx: Ctx, id: Opt<Coerced<f64>>) {
    let (timers, id) = (held::<Timers>(&ctx), id.0.map_or(0, |id| id.0 as u64));
    let due = timers.due.borrow_mut().remove(&id);
    due.and_then(|due| timers.queue.borrow_mut().remove(&(due, id)));
}
