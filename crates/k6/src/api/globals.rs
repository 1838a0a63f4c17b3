//! What k6 adds to the global object.

use std::cell::OnceCell;

use rquickjs::function::{Opt, This};
use rquickjs::object::Accessor;
use rquickjs::{Ctx, Function, IntoJs, Object, Result, Value};

use super::{console, timers, webcrypto};
use crate::intrinsics::new_buffer;
use crate::modules::{evaluating_module, require};
use crate::quickjs::js_lifetime;
use crate::user::{User, held, user};
use crate::values::{Make, given_text, set_function, set_lazy_global, throw};

const LAZY_GLOBALS: &[(&str, Make)] = &[
    ("__ENV", env),
    ("console", console::object),
    ("crypto", webcrypto::object),
];

/// QuickJS has these, and k6 has not. A library that finds one would behave differently.
const ABSENT_GLOBALS: [&str; 2] = ["InternalError", "queueMicrotask"];

/// A stack must reach through the calls of a library to the user's own.
const STACK_FRAMES: u32 = 32;

pub fn set_globals(ctx: &Ctx, user: &User) -> Result<()> {
    let globals = ctx.globals();
    ABSENT_GLOBALS
        .iter()
        .try_for_each(|&name| globals.remove(name))?;
    (LAZY_GLOBALS.iter()).try_for_each(|&(name, make)| set_lazy_global(ctx, name, make))?;
    globals.set("__VU", user.id.number)?;
    globals.set("global", globals.clone())?;
    set_function(&globals, "require", require)?;
    set_function(&globals, "open", open)?;
    timers::set_functions(&globals)?;
    adjust_errors(ctx)
}

/// QuickJS's own getter of `Error.prototype.stack`.
#[derive(Default)]
struct StackGetter<'js>(OnceCell<Function<'js>>);

js_lifetime!(StackGetter<'js>);

/// In k6 a stack begins with the error's name and message, and scripts print it for those.
fn adjust_errors<'js>(ctx: &Ctx<'js>) -> Result<()> {
    let error: Object = ctx.globals().get("Error")?;
    error.set("stackTraceLimit", STACK_FRAMES)?;
    let prototype: Object = error.get("prototype")?;
    let getter = prototype.get::<_, Function>("__lookupGetter__")?;
    _ = held::<StackGetter>(ctx)
        .0
        .set(getter.call((This(prototype.clone()), "stack"))?);
    let get = |ctx: Ctx<'js>, This(error): This<Object<'js>>| -> Result<Option<String>> {
        let Some(getter) = held::<StackGetter>(&ctx).0.get().cloned() else {
            return Ok(None);
        };
        let Some(frames) = getter.call::<_, Option<String>>((This(error.clone()),))? else {
            return Ok(None);
        };
        let [name, message] = ["name", "message"].map(|key| given_text(Opt(Some(error.get(key)?))));
        Ok(Some(format!("{}: {}\n{frames}", name?, message?)))
    };
    prototype.prop("stack", Accessor::new_get(get).configurable())
}

fn env<'js>(ctx: &Ctx<'js>) -> Result<Value<'js>> {
    let (user, object) = (user(ctx), Object::new(ctx.clone())?);
    let scenario = user
        .iteration
        .borrow()
        .as_ref()
        .map(|one| one.scenario.clone());
    for (name, value) in
        (user.script.settings.env.iter()).chain(scenario.iter().flat_map(|one| &one.env))
    {
        object.set(name, value)?;
    }
    Ok(object.into_value())
}

/// As in k6, a user that enters a scenario gets a new `__ENV`.
pub fn renew_env(ctx: &Ctx) -> Result<()> {
    set_lazy_global(ctx, "__ENV", env)
}

fn open<'js>(ctx: Ctx<'js>, path: Opt<Value<'js>>, mode: Opt<Value<'js>>) -> Result<Value<'js>> {
    let (user, path) = (user(&ctx), given_text(path)?);
    user.require_init(
        &ctx,
        "the \"open\" function is only available in the init stage (i.e. the global scope)",
    )?;
    if path.is_empty() {
        return Err(throw(&ctx, "open() can't be used with an empty filename"));
    }
    let content = user.script.sources.open(&path, &evaluating_module(&ctx));
    let content = content.map_err(|error| throw(&ctx, error))?;
    match &*given_text(mode)? {
        "b" => new_buffer(&ctx, content)?.into_js(&ctx),
        _ => (&*String::from_utf8_lossy(&content)).into_js(&ctx),
    }
}
