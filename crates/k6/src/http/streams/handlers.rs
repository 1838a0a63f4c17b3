//! The functions that a script has registered for the events of one stream.

use std::cell::RefCell;
use std::rc::Rc;

use rquickjs::function::{IntoArgs, Opt};
use rquickjs::{Ctx, Exception, Function, Object, Result, Value};
use testrig_load::Level;

use crate::api::Timers;
use crate::memory::Charge;
use crate::user::user;
use crate::values::{NATIVE_ERROR, given_text, new_error, set_function};

/// Whoever serves the stream owns this. The script's objects refer to it weakly, so they form no cycle with it.
#[derive(Default)]
pub(super) struct Handlers<'js> {
    all: RefCell<Vec<(&'static str, Function<'js>, Charge)>>,
    pub timers: Timers<'js>,
}

impl<'js> Handlers<'js> {
    /// Gives `target` the method that registers a handler for one of the `events`.
    pub fn of(
        target: &Object<'js>,
        method: &str,
        events: &'static [&'static str],
    ) -> Result<Rc<Self>> {
        let handlers = Rc::<Self>::default();
        let weak = Rc::downgrade(&handlers);
        let add = move |ctx: Ctx<'js>, event: Opt<Value<'js>>, handler: Opt<Value<'js>>| {
            let (user, event) = (user(&ctx), given_text(event)?);
            let handler = handler.0.and_then(Value::into_function);
            let not_callable = || {
                Exception::throw_type(&ctx, &format!("the handler for {event:?} is no function"))
            };
            let handler = handler.ok_or_else(not_callable)?;
            match (events.iter().find(|known| **known == event), weak.upgrade()) {
                (Some(event), Some(handlers)) => {
                    let charge = user
                        .supervisor
                        .charge(2 * size_of::<(&str, Function, Charge)>());
                    handlers.all.borrow_mut().push((event, handler, charge));
                }
                (Some(_), None) => {}
                (None, _) => {
                    let known = events.join(", ");
                    user.log(
                        Level::Warn,
                        &format!("the event {event:?} never comes; there are {known}"),
                    );
                }
            }
            Result::Ok(())
        };
        set_function(target, method, add)?;
        Ok(handlers)
    }

    pub fn has(&self, event: &str) -> bool {
        self.all.borrow().iter().any(|one| one.0 == event)
    }

    /// A handler that is added meanwhile waits for the next event.
    pub fn call(&self, event: &str, arguments: impl IntoArgs<'js> + Clone) -> Result<()> {
        let count = self.all.borrow().len();
        for index in 0..count {
            let handler = Some(&self.all.borrow()[index])
                .filter(|one| one.0 == event)
                .map(|one| one.1.clone());
            handler
                .map(|handler| handler.call::<_, ()>(arguments.clone()))
                .transpose()?;
        }
        Ok(())
    }
}

/// An error as k6 hands one over: its text comes from `error()`.
pub(super) fn error_object<'js>(
    ctx: &Ctx<'js>,
    fields: impl IntoIterator<Item = (&'static str, Value<'js>)>,
    text: String,
) -> Result<Object<'js>> {
    let error = new_error(ctx, NATIVE_ERROR, &text)?.into_object();
    for (key, value) in fields {
        error.remove(key)?;
        error.set(key, value)?;
    }
    let text = Function::new(ctx.clone(), move || text.clone())?;
    error.set("error", text.clone())?;
    error.prop("toString", text)?;
    Ok(error)
}
