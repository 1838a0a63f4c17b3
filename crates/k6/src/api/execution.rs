//! The module `k6/execution`. Each property is a getter, so it is right whenever it is read.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use rquickjs::function::Opt;
use rquickjs::object::Accessor;
use rquickjs::proxy::ProxyHandler;
use rquickjs::{Ctx, Exception, IntoJs, Object, Proxy, Result, Value};
use testrig_load::{Failure, Level};

use crate::event_loop::require_live;
use crate::exception::current_stack;
use crate::quickjs::js_lifetime;
use crate::supervisor::{Stop, throw_stop};
use crate::tags::{Tags, invalid_tag, is_tag_value};
use crate::user::{Iteration, Phase, User, held, user};
use crate::values::{given, parse_frozen, set_function, text, throw};

/// A user's tags are searched for each sample, and outlive its iterations.
const MOST_TAGS: usize = 1_000;

type Getter = for<'js> fn(&Ctx<'js>, &User) -> Result<Value<'js>>;

const INSTANCE: &[(&str, Getter)] = &[
    ("currentTestRunDuration", |ctx, user| {
        let before = of_iteration(user, |one| one.facts.run_time);
        ((before + user.call_started.get().elapsed()).as_secs_f64() * 1e3).into_js(ctx)
    }),
    ("iterationsCompleted", |ctx, user| {
        user.script.counts.completed.load(Relaxed).into_js(ctx)
    }),
    ("iterationsInterrupted", |ctx, user| {
        user.script.counts.interrupted.load(Relaxed).into_js(ctx)
    }),
    ("vusActive", |ctx, user| {
        of_iteration(user, |one| one.facts.active_users).into_js(ctx)
    }),
    ("vusInitialized", |ctx, user| {
        user.script.counts.users.load(Relaxed).into_js(ctx)
    }),
];

const SCENARIO: &[(&str, Getter)] = &[
    ("executor", |ctx, user| {
        of_iteration(user, |one| one.scenario.executor.clone()).into_js(ctx)
    }),
    ("iterationInInstance", |ctx, user| {
        of_iteration(user, |one| one.facts.in_instance).into_js(ctx)
    }),
    ("iterationInTest", |ctx, user| {
        of_iteration(user, |one| one.facts.in_test).into_js(ctx)
    }),
    ("name", |ctx, user| {
        of_iteration(user, |one| one.scenario.name.clone()).into_js(ctx)
    }),
    ("progress", |ctx, user| {
        of_iteration(user, |one| one.facts.progress).into_js(ctx)
    }),
    ("startTime", |ctx, user| {
        let since = |one: &Iteration| {
            (one.facts.scenario_started)
                .duration_since(SystemTime::UNIX_EPOCH)
                .ok()
        };
        (of_iteration(user, since).unwrap_or_default().as_millis() as f64).into_js(ctx)
    }),
];

const TEST: &[(&str, Getter)] = &[("options", |ctx, user| {
    once(&held::<Made>(ctx).options, || {
        parse_frozen(ctx, &user.script.settings.options.to_string())
    })
})];

const VU: &[(&str, Getter)] = &[
    ("idInInstance", |ctx, user| {
        user.number_on_worker.into_js(ctx)
    }),
    ("idInTest", |ctx, user| user.id.number.into_js(ctx)),
    ("iterationInInstance", |ctx, user| {
        of_iteration(user, |one| one.of_user).into_js(ctx)
    }),
    ("iterationInScenario", |ctx, user| {
        of_iteration(user, |one| one.of_user_in_scenario).into_js(ctx)
    }),
    ("metrics", |ctx, _| {
        once(&held::<Made>(ctx).metrics, || {
            let metrics = Object::new(ctx.clone())?;
            metrics.set("metadata", tag_view(ctx, Store::Metadata(Rc::default()))?)?;
            metrics.set("tags", tags(ctx)?)?;
            Ok(metrics.into_value())
        })
    }),
    ("tags", |ctx, _| tags(ctx)),
];

/// The objects that are made when a script first asks for them.
#[derive(Default)]
struct Made<'js> {
    options: OnceCell<Value<'js>>,
    metrics: OnceCell<Value<'js>>,
    tags: OnceCell<Value<'js>>,
}

js_lifetime!(Made<'js>);

fn once<'js>(
    cell: &OnceCell<Value<'js>>,
    make: impl FnOnce() -> Result<Value<'js>>,
) -> Result<Value<'js>> {
    match cell.get() {
        Some(made) => Ok(made.clone()),
        None => make().map(|made| cell.get_or_init(|| made).clone()),
    }
}

fn of_iteration<T: Default>(user: &User, read: impl FnOnce(&Iteration) -> T) -> T {
    user.iteration
        .borrow()
        .as_ref()
        .map(read)
        .unwrap_or_default()
}

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    let instance =
        |ctx: &Ctx, user: &User| user.refuse_in_init(ctx, "getting instance information");
    module.set("instance", getters(ctx, INSTANCE, instance)?)?;
    let scenario = |ctx: &Ctx, user: &User| match user.phase.get() {
        Phase::Iteration => Ok(()),
        _ => Err(throw(
            ctx,
            "getting scenario information outside of the VU context is not supported",
        )),
    };
    module.set("scenario", getters(ctx, SCENARIO, scenario)?)?;
    let test = getters(ctx, TEST, |ctx, user| {
        user.refuse_in_init(ctx, "getting test options")
    })?;
    set_function(&test, "abort", abort)?;
    set_function(&test, "fail", fail)?;
    module.set("test", test)?;
    module.set(
        "vu",
        getters(ctx, VU, |ctx, user| {
            user.refuse_in_init(ctx, "getting VU information")
        })?,
    )?;
    Ok(module)
}

fn getters<'js>(
    ctx: &Ctx<'js>,
    table: &[(&str, Getter)],
    allow: fn(&Ctx, &User) -> Result<()>,
) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    for &(name, getter) in table {
        let get = move |ctx: Ctx<'js>| {
            let user = user(&ctx);
            allow(&ctx, &user)?;
            getter(&ctx, &user)
        };
        object.prop(name, Accessor::new_get(get).enumerable())?;
    }
    Ok(object)
}

fn with_reason(what: &str, reason: Opt<Value>) -> Result<String> {
    match given(reason) {
        Some(reason) => Ok(format!("{what}: {}", text(&reason)?)),
        None => Ok(what.to_owned()),
    }
}

fn abort<'js>(ctx: Ctx<'js>, reason: Opt<Value<'js>>) -> Result<()> {
    let (user, message) = (user(&ctx), with_reason("test aborted", reason)?);
    require_live(&ctx, &user)?;
    let placed = crate::Exception::new(&user, "", &message, &current_stack(&ctx));
    user.recorder().meter.abort(placed.to_string());
    user.supervisor.stop(Stop::Aborted(message));
    Err(throw_stop(&ctx))
}

/// Fails the run as an exception does, and lets the script go on.
fn fail<'js>(ctx: Ctx<'js>, reason: Opt<Value<'js>>) -> Result<()> {
    let (user, message) = (user(&ctx), with_reason("test marked as failed", reason)?);
    user.refuse_in_init(&ctx, "Marking the test as failed")?;
    require_live(&ctx, &user)?;
    user.log(Level::Error, &message);
    let placed = crate::Exception::new(&user, "exec.test.fail", &message, &current_stack(&ctx));
    user.recorder().meter.exception(&placed.cause, || Failure {
        summary: placed.message.clone(),
        detail: placed.stack.clone(),
        ..Failure::default()
    });
    Ok(())
}

#[derive(Clone)]
enum Store {
    Tags,
    /// k6 gives metadata only to its outputs, so nothing but the script reads it here.
    Metadata(Rc<RefCell<Tags>>),
}

impl Store {
    fn with<T>(&self, ctx: &Ctx, work: impl FnOnce(&mut Tags) -> T) -> T {
        match self {
            Self::Tags => work(&mut user(ctx).tags.borrow_mut()),
            Self::Metadata(metadata) => work(&mut metadata.borrow_mut()),
        }
    }

    fn get(&self, key: &Value) -> Result<Option<String>> {
        let name = key.is_string().then(|| text(key)).transpose()?;
        Ok(name.and_then(|name| self.with(key.ctx(), |tags| tags.get(&name).map(str::to_owned))))
    }

    fn set(&self, key: &Value, value: &Value) -> Result<bool> {
        let (ctx, name) = (key.ctx(), text(key)?);
        if !is_tag_value(value) {
            return Err(Exception::throw_type(ctx, &invalid_tag(&name)));
        }
        let value: Rc<str> = text(value)?.into();
        if self.with(ctx, |tags| {
            tags.get(&name).is_none() && tags.iter().count() >= MOST_TAGS
        }) {
            return Err(throw(
                ctx,
                format!(
                    "a user can have at most {MOST_TAGS} tags; delete those that it is done with"
                ),
            ));
        }
        if matches!(self, Self::Tags) && name == "group" {
            user(ctx).set_group(value.clone());
        }
        self.with(ctx, |tags| tags.set(&name, value));
        Ok(true)
    }
}

fn tags<'js>(ctx: &Ctx<'js>) -> Result<Value<'js>> {
    once(&held::<Made>(ctx).tags, || tag_view(ctx, Store::Tags))
}

/// An object whose properties are the tags in a store.
fn tag_view<'js>(ctx: &Ctx<'js>, store: Store) -> Result<Value<'js>> {
    let traps = Object::new(ctx.clone())?;
    let [of_get, of_set, of_has, of_delete, of_keys, of_describe] =
        std::array::from_fn(|_| store.clone());
    set_function(
        &traps,
        "get",
        move |target: Object<'js>, key: Value<'js>| match of_get.get(&key)? {
            Some(value) => value.into_js(target.ctx()),
            None => target.get(key),
        },
    )?;
    set_function(
        &traps,
        "set",
        move |_: Value<'js>, key: Value<'js>, value: Value<'js>| of_set.set(&key, &value),
    )?;
    set_function(&traps, "has", move |_: Value<'js>, key: Value<'js>| {
        of_has.get(&key).map(|value| value.is_some())
    })?;
    set_function(
        &traps,
        "deleteProperty",
        move |_: Value<'js>, key: Value<'js>| {
            let name = text(&key)?;
            of_delete.with(key.ctx(), |tags| tags.remove(&name));
            Result::Ok(true)
        },
    )?;
    set_function(&traps, "ownKeys", move |ctx: Ctx<'js>| {
        of_keys.with(&ctx, |tags| {
            Vec::from_iter(tags.iter().map(|tag| tag.0.to_owned()))
        })
    })?;
    set_function(
        &traps,
        "getOwnPropertyDescriptor",
        move |_: Value<'js>, key: Value<'js>| {
            let Some(value) = of_describe.get(&key)? else {
                return Ok(None);
            };
            let descriptor = Object::new(key.ctx().clone())?;
            descriptor.set("value", value)?;
            (["writable", "enumerable", "configurable"].iter())
                .try_for_each(|&flag| descriptor.set(flag, true))?;
            Result::Ok(Some(descriptor))
        },
    )?;
    Proxy::new(
        ctx.clone(),
        Object::new(ctx.clone())?,
        ProxyHandler::from_object(traps)?,
    )?
    .into_js(ctx)
}
