//! The module `k6/data`. A worker builds a `SharedArray` once, and keeps each element as JSON.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rquickjs::function::Opt;
use rquickjs::proxy::ProxyHandler;
use rquickjs::{Array, Ctx, Exception, Function, IntoJs, Object, Proxy, Result, Value};

use crate::event_loop::block_on;
use crate::quickjs::is_async_function;
use crate::script::lock;
use crate::user::{State, User, user};
use crate::values::{given_text, json, parse_frozen, set_function, text, throw};

/// The traps of a proxy that would change it.
const CHANGES: [&str; 5] = [
    "set",
    "defineProperty",
    "deleteProperty",
    "preventExtensions",
    "setPrototypeOf",
];

/// The lock is held by the user that builds the array.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Elements>>>>;

#[derive(Default)]
pub struct SharedArrays(Mutex<HashMap<String, Slot>>);

#[derive(Default)]
struct Elements {
    json: String,
    /// Where each element ends in `json`.
    ends: Vec<usize>,
}

impl Elements {
    /// The JSON of the element that a property's key names.
    fn find(&self, key: &Value) -> Result<Option<&str>> {
        if !key.is_string() {
            return Ok(None);
        }
        let key = text(key)?;
        let is_canonical = key == "0" || key.starts_with(|first| matches!(first, '1'..='9'));
        let index = key
            .parse()
            .ok()
            .filter(|&index| is_canonical && index < self.ends.len());
        Ok(index.map(|index: usize| {
            let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
            &self.json[start..self.ends[index]]
        }))
    }
}

/// The names of the arrays that a user is building.
#[derive(Default)]
struct Building(RefCell<Vec<String>>);

impl State for Building {}

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    module.set(
        "SharedArray",
        Function::new(ctx.clone(), new)?.with_constructor(true),
    )?;
    Ok(module)
}

fn new<'js>(ctx: Ctx<'js>, name: Opt<Value<'js>>, builder: Opt<Value<'js>>) -> Result<Proxy<'js>> {
    let (user, name) = (user(&ctx), given_text(name)?);
    user.require_init(&ctx, "new SharedArray must be called in the init context")?;
    let refuse = |message: &str| Err(throw(&ctx, message));
    if name.is_empty() {
        return refuse("empty name provided to SharedArray's constructor");
    }
    let Some(builder) = builder.0.and_then(Value::into_function) else {
        return refuse(
            "a function is expected as the second argument of SharedArray's constructor",
        );
    };
    if is_async_function(&builder) {
        return refuse(
            "SharedArray constructor does not support async functions as second argument",
        );
    }
    let building = user.state(Building::default);
    if building.0.borrow().contains(&name) {
        return refuse(&format!("the SharedArray `{name}` is made from itself"));
    }
    let slot = Arc::clone(lock(&user.script.arrays.0).entry(name.clone()).or_default());
    let mut slot = block_on(&ctx, slot.lock())?;
    let elements = match slot.clone() {
        Some(elements) => elements,
        None => {
            building.0.borrow_mut().push(name);
            let limit = user.supervisor.memory.limit.replace(usize::MAX);
            let built = build(&ctx, &user, &builder);
            ctx.run_gc();
            user.supervisor.memory.limit.set(limit);
            building.0.borrow_mut().pop();
            slot.insert(Arc::new(built?)).clone()
        }
    };
    drop(slot);
    view(&ctx, elements)
}

fn build<'js>(ctx: &Ctx<'js>, user: &User, builder: &Function<'js>) -> Result<Elements> {
    let built: Value = builder.call(())?;
    let is_array: Function = ctx.globals().get::<_, Object>("Array")?.get("isArray")?;
    let array = match (is_array.call((&built,))?, built.into_object()) {
        (true, Some(array)) => array,
        _ => return Err(throw(ctx, "only arrays can be made into SharedArray")),
    };
    let (mut elements, mut charge) = (Elements::default(), user.supervisor.charge(0));
    for index in 0..array.get::<_, u32>("length")? {
        elements.json += json(&array.get(index)?)?.as_deref().unwrap_or("null");
        elements.ends.push(elements.json.len());
        drop(charge);
        charge = user
            .supervisor
            .charge(elements.json.len() + size_of_val(&elements.ends[..]));
        user.supervisor.pace();
        user.supervisor.check(ctx)?;
    }
    elements.json.shrink_to_fit();
    elements.ends.shrink_to_fit();
    Ok(elements)
}

/// A proxy of an array of holes, so that it is an array to `Array.isArray` and has all their methods.
fn view<'js>(ctx: &Ctx<'js>, elements: Arc<Elements>) -> Result<Proxy<'js>> {
    let (target, traps, length) = (
        Array::new(ctx.clone())?,
        Object::new(ctx.clone())?,
        elements.ends.len(),
    );
    target.as_object().set("length", length)?;
    let [of_get, of_has, of_describe] = [elements.clone(), elements.clone(), elements];
    set_function(
        &traps,
        "get",
        move |target: Object<'js>, key: Value<'js>| match of_get.find(&key)? {
            Some(json) => parse_frozen(target.ctx(), json),
            None => target.get(key),
        },
    )?;
    set_function(
        &traps,
        "has",
        move |target: Object<'js>, key: Value<'js>| {
            Result::Ok(of_has.find(&key)?.is_some() || target.contains_key(key)?)
        },
    )?;
    set_function(&traps, "ownKeys", move |ctx: Ctx<'js>| {
        let keys = (0..length)
            .map(|index| index.to_string())
            .chain(["length".to_owned()]);
        Vec::from_iter(keys).into_js(&ctx)
    })?;
    set_function(
        &traps,
        "getOwnPropertyDescriptor",
        move |ctx: Ctx<'js>, _: Value<'js>, key: Value<'js>| {
            let descriptor = Object::new(ctx.clone())?;
            if let Some(json) = of_describe.find(&key)? {
                descriptor.set("value", parse_frozen(&ctx, json)?)?;
                descriptor.set("enumerable", true)?;
                descriptor.set("configurable", true)?;
            } else if key.is_string() && text(&key)? == "length" {
                descriptor.set("value", length)?;
                descriptor.set("writable", true)?;
            } else {
                return Ok(None);
            }
            Result::Ok(Some(descriptor))
        },
    )?;
    let refuse =
        |ctx: Ctx| -> Result<()> { Err(Exception::throw_type(&ctx, "SharedArray is immutable")) };
    let refuse = Function::new(ctx.clone(), refuse)?;
    CHANGES
        .iter()
        .try_for_each(|&trap| traps.set(trap, refuse.clone()))?;
    Proxy::new(ctx.clone(), target, ProxyHandler::from_object(traps)?)
}
