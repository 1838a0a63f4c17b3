//! The module `k6`.

use std::cell::RefCell;
use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rquickjs::function::Opt;
use rquickjs::{Coerced, Ctx, Exception, Object, Result, Value};

use super::timers::duration_of;
use crate::event_loop::block_on;
use crate::http::asked::watch_check;
use crate::quickjs::is_async_function;
use crate::recorder::Metric;
use crate::user::user;
use crate::values::{given_text, set_function, throw};

/// This stands between the names in a group's path.
const SEPARATOR: &str = "::";

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    set_function(&module, "check", check)?;
    set_function(&module, "fail", fail)?;
    set_function(&module, "group", group)?;
    set_function(&module, "randomSeed", random_seed)?;
    set_function(&module, "sleep", sleep)?;
    Ok(module)
}

fn check_name(ctx: &Ctx, name: &str) -> Result<()> {
    match name.contains(SEPARATOR) {
        true => Err(throw(ctx, "group and check names may not contain '::'")),
        false => Ok(()),
    }
}

fn check<'js>(
    ctx: Ctx<'js>,
    value: Opt<Value<'js>>,
    checks: Opt<Value<'js>>,
    own_tags: Opt<Value<'js>>,
) -> Result<bool> {
    let user = user(&ctx);
    user.refuse_in_init(&ctx, "Using check()")?;
    let (Some(value), Some(checks)) = (value.0, checks.0) else {
        return Err(throw(&ctx, "no checks provided to `check`"));
    };
    if checks.is_undefined() || checks.is_null() {
        return Err(Exception::throw_type(
            &ctx,
            "Cannot convert undefined or null to object",
        ));
    }
    let (mut tags, group, recorder) = (user.tags(), user.group(), user.recorder());
    if let Some(own) = &own_tags.0 {
        tags.extend_from_js(own, String::new)?;
    }
    let mut all_held = true;
    for one in checks.as_object().iter().flat_map(|checks| checks.props()) {
        let (name, condition): (String, Value) = one?;
        check_name(&ctx, &name)?;
        if is_async_function(&condition) {
            let message = "the built-in check() does not support async functions as arguments; use the check of k6-utils";
            return Err(throw(&ctx, message));
        }
        let held = watch_check(&user, (&name, &condition, &value), || {
            holds(&condition, &value)
        });
        // A check that throws has failed, but one that was interrupted has not.
        if !user.is_muted() {
            recorder.emit_check(&group, &name, matches!(held, Ok(true)), &tags);
        }
        all_held &= held?;
    }
    Ok(all_held)
}

/// A condition is a function of the value, or else the result itself.
fn holds<'js>(condition: &Value<'js>, value: &Value<'js>) -> Result<bool> {
    let held: Coerced<bool> = match condition.as_function() {
        Some(function) => function.call((value,))?,
        None => condition.get()?,
    };
    Ok(held.0)
}

fn fail<'js>(ctx: Ctx<'js>, message: Opt<Value<'js>>) -> Result<()> {
    Err(throw(&ctx, given_text(message)?))
}

fn group<'js>(ctx: Ctx<'js>, name: Opt<Value<'js>>, body: Opt<Value<'js>>) -> Result<Value<'js>> {
    let (user, name) = (user(&ctx), given_text(name)?);
    user.refuse_in_init(&ctx, "Using group()")?;
    let body = body.0.and_then(Value::into_function);
    let body =
        body.ok_or_else(|| throw(&ctx, "group() requires a callback as a second argument"))?;
    if is_async_function(&body) {
        return Err(throw(
            &ctx,
            "group() does not support async functions as arguments",
        ));
    }
    check_name(&ctx, &name)?;
    let outer = user.group();
    if !outer.is_empty() || !name.is_empty() {
        user.set_group([&outer, SEPARATOR, &name].concat().into());
    }
    // A group that calls itself for ever holds ever longer paths.
    let _charge = user.supervisor.charge(outer.len() + name.len());
    let started = Instant::now();
    let returned = body.call(());
    let milliseconds = started.elapsed().as_secs_f64() * 1e3;
    user.emit(Metric::GROUP_DURATION, milliseconds, &user.tags.borrow());
    user.set_group(outer);
    returned
}

fn random_seed(ctx: Ctx, seed: Opt<Coerced<i64>>) -> Result<()> {
    let seed = seed.0.map_or(0, |seed| seed.0.cast_unsigned());
    let generator = RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed));
    let random = move || generator.borrow_mut().random::<f64>();
    set_function(&ctx.globals().get("Math")?, "random", random)
}

fn sleep(ctx: Ctx, seconds: Opt<Coerced<f64>>) -> Result<()> {
    let time = duration_of(seconds.0.map_or(0.0, |seconds| seconds.0));
    block_on(&ctx, async {
        // A timer would round no time up to a millisecond.
        if !time.is_zero() {
            tokio::time::sleep(time).await;
        }
    })
}
