//! What each call of a [`Vm`](crate::Vm) does inside the runtime.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use rquickjs::function::Opt;
use rquickjs::promise::PromiseState;
use rquickjs::{ArrayBuffer, Ctx, Function, Object, Result, Value};

use crate::exception::Thrown;
use crate::quickjs::{buffer_bytes, js_lifetime};
use crate::user::{Iteration, User, held};
use crate::values::{json, text, throw};
use crate::{Inspection, IterationFacts, ScenarioFacts, api, event_loop, modules};

pub type Outcome<'js, T> = std::result::Result<T, Thrown<'js>>;

#[derive(Default)]
struct Entry<'js> {
    exports: OnceCell<Object<'js>>,
    /// What `setup` has returned. An iteration sees what the user's earlier ones have changed in it.
    data: OnceCell<Value<'js>>,
    /// How many iterations the user has run in each scenario that it has left.
    iterations: RefCell<BTreeMap<String, u64>>,
}

js_lifetime!(Entry<'js>);

fn attempt<'js, T>(ctx: &Ctx<'js>, work: impl FnOnce() -> Result<T>) -> Outcome<'js, T> {
    work().map_err(|error| Thrown::caught(ctx, error))
}

pub fn init<'js>(ctx: &Ctx<'js>, user: &User) -> Outcome<'js, ()> {
    let (exports, evaluation) = attempt(ctx, || {
        api::set_globals(ctx, user)?;
        modules::evaluate_entry(ctx, &user.script.sources.entry())
    })?;
    event_loop::run(ctx, user)?;
    if evaluation.is_some_and(|promise| promise.state() == PromiseState::Pending) {
        let message = "the init code awaits a promise that is never settled";
        return attempt(ctx, || Err(throw(ctx, message)));
    }
    exports
        .into_object()
        .map(|exports| held::<Entry>(ctx).exports.set(exports));
    Ok(())
}

fn export<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Value<'js>> {
    match held::<Entry>(ctx).exports.get() {
        Some(exports) => exports.get(name),
        None => Ok(Value::new_undefined(ctx.clone())),
    }
}

pub fn inspect<'js>(ctx: &Ctx<'js>, user: &User) -> Outcome<'js, Inspection> {
    attempt(ctx, || {
        let options = json(&export(ctx, "options")?)?;
        let options = serde_json::from_str(options.as_deref().unwrap_or("null"));
        let (entry, mut functions) = (held::<Entry>(ctx), Vec::new());
        for export in entry
            .exports
            .get()
            .iter()
            .flat_map(|exports| exports.props())
        {
            let (name, value): (String, Value) = export?;
            functions.extend(value.is_function().then_some(name));
        }
        Ok(Inspection {
            options: options
                .map_err(|error| throw(ctx, format!("cannot read the options: {error}")))?,
            functions,
            metrics: user.script.metrics(),
            has_streams: user
                .script
                .has_streams
                .load(std::sync::atomic::Ordering::Relaxed),
        })
    })
}

/// Calls a function, runs the event loop, and gives what the function has returned or resolved with.
fn call<'js>(
    ctx: &Ctx<'js>,
    user: &User,
    function: &Function<'js>,
    argument: Opt<Value<'js>>,
) -> Outcome<'js, Value<'js>> {
    let returned: Value = attempt(ctx, || function.call((argument,))).inspect_err(|_| {
        // k6 runs the promise jobs of a function that has thrown, but not its timers.
        if !user.supervisor.is_stopping() {
            _ = event_loop::run_jobs(ctx);
        }
    })?;
    event_loop::run(ctx, user)?;
    let Some(promise) = returned.as_promise() else {
        return Ok(returned);
    };
    attempt(ctx, || {
        (promise.result()).unwrap_or_else(|| Ok(Value::new_undefined(ctx.clone())))
    })
}

/// Calls a function that a script need not have, with JSON as its argument.
fn call_optional<'js>(
    ctx: &Ctx<'js>,
    user: &User,
    name: &str,
    data: Option<&str>,
) -> Outcome<'js, Value<'js>> {
    let Some(function) = attempt(ctx, || export(ctx, name))?.into_function() else {
        return Ok(Value::new_undefined(ctx.clone()));
    };
    let data = attempt(ctx, || data.map(|data| ctx.json_parse(data)).transpose())?;
    call(ctx, user, &function, Opt(data))
}

pub fn iterate<'js>(
    ctx: &Ctx<'js>,
    user: &User,
    scenario: Arc<ScenarioFacts>,
    facts: IterationFacts,
    data: Option<Arc<str>>,
) -> Outcome<'js, ()> {
    let entry = held::<Entry>(ctx);
    let (function, data) = attempt(ctx, || {
        let function = export(ctx, &scenario.exec)?
            .into_function()
            .ok_or_else(|| {
                throw(
                    ctx,
                    format!("the script exports no function `{}`", scenario.exec),
                )
            })?;
        begin_iteration(ctx, user, &entry, scenario, facts)?;
        let data = match (entry.data.get(), data) {
            (Some(parsed), _) => parsed.clone(),
            (None, None) => Value::new_undefined(ctx.clone()),
            (None, Some(json)) => {
                let parsed = ctx.json_parse(&*json)?;
                entry.data.get_or_init(|| parsed).clone()
            }
        };
        Ok((function, data))
    })?;
    call(ctx, user, &function, Opt(Some(data))).map(drop)
}

fn begin_iteration(
    ctx: &Ctx,
    user: &User,
    entry: &Entry,
    scenario: Arc<ScenarioFacts>,
    facts: IterationFacts,
) -> Result<()> {
    let last = user.iteration.take();
    let of_user = last.as_ref().map_or(0, |last| last.of_user + 1);
    let (is_new, of_user_in_scenario) = match last {
        Some(last) if last.scenario == scenario => (false, last.of_user_in_scenario + 1),
        last => {
            let mut counts = entry.iterations.borrow_mut();
            counts.extend(
                last.map(|last| (last.scenario.name.clone(), last.of_user_in_scenario + 1)),
            );
            (true, counts.get(&scenario.name).copied().unwrap_or(0))
        }
    };
    let entered = is_new.then(|| scenario.clone());
    user.iteration.replace(Some(Iteration {
        scenario,
        facts,
        of_user,
        of_user_in_scenario,
    }));
    if let Some(scenario) = entered {
        user.reset_tags(Some(&scenario), "");
        api::renew_env(ctx)?;
    }
    ctx.globals().set("__ITER", of_user)
}

pub fn setup<'js>(ctx: &Ctx<'js>, user: &User) -> Outcome<'js, Option<String>> {
    user.reset_tags(None, "::setup");
    let data = call_optional(ctx, user, "setup", None)?;
    if data.is_undefined() {
        return Ok(None);
    }
    attempt(ctx, || {
        let undefined_as_null = |_: Value<'js>, value: Value<'js>| match value.is_undefined() {
            true => Value::new_null(value.ctx().clone()),
            false => value,
        };
        let json =
            ctx.json_stringify_replacer(data, Function::new(ctx.clone(), undefined_as_null)?)?;
        json.map(|json| json.to_string_lossy()).transpose()
    })
}

pub fn teardown<'js>(ctx: &Ctx<'js>, user: &User, data: Option<String>) -> Outcome<'js, ()> {
    user.reset_tags(None, "::teardown");
    call_optional(ctx, user, "teardown", data.as_deref()).map(drop)
}

pub fn summary<'js>(
    ctx: &Ctx<'js>,
    user: &User,
    data: String,
) -> Outcome<'js, Vec<(String, Vec<u8>)>> {
    user.reset_tags(None, "");
    let files = call_optional(ctx, user, "handleSummary", Some(&data))?;
    let content = |file: Result<(String, Value<'js>)>| {
        let (name, content) = file?;
        if content.is_string() {
            return Ok((name, text(&content)?.into_bytes()));
        }
        match ArrayBuffer::from_value(content) {
            Some(buffer) => Ok((name, buffer_bytes(&buffer))),
            None => Err(throw(
                ctx,
                format!("handleSummary must give a string or an ArrayBuffer for `{name}`"),
            )),
        }
    };
    attempt(ctx, || match files.as_object() {
        Some(files) => files.props().map(content).collect(),
        None if files.is_undefined() || files.is_null() => Ok(Vec::new()),
        None => Err(throw(
            ctx,
            "handleSummary must return an object, with the content of each file under its name",
        )),
    })
}
