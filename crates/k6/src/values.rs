//! Small steps between JavaScript's values and Rust's.

use rquickjs::function::{IntoJsFunc, Opt};
use rquickjs::object::{Accessor, Property};
use rquickjs::{Coerced, Ctx, Error, Exception, Function, Object, Result, Value};

use crate::quickjs::freeze;

/// The name of the errors that k6's own functions throw.
pub const NATIVE_ERROR: &str = "GoError";

/// Throws an error as k6's own functions do.
pub fn throw(ctx: &Ctx, message: impl AsRef<str>) -> Error {
    match new_error(ctx, NATIVE_ERROR, message.as_ref()) {
        Ok(error) => error.throw(),
        Err(error) => error,
    }
}

pub fn new_error<'js>(ctx: &Ctx<'js>, name: &str, message: &str) -> Result<Exception<'js>> {
    let error = Exception::from_message(ctx.clone(), "")?;
    error.remove("message")?;
    for (key, value) in [("name", name), ("message", message)] {
        error.prop(key, Property::from(value).writable().configurable())?;
    }
    Ok(error)
}

/// The value that a failed call has thrown.
pub fn caught<'js>(ctx: &Ctx<'js>, error: Error) -> Value<'js> {
    if !error.is_exception() {
        Exception::throw_type(ctx, &error.to_string());
    }
    ctx.catch()
}

/// A value as `String(value)` gives it. Half a surrogate pair becomes replacement characters.
pub fn text(value: &Value) -> Result<String> {
    match value.as_string() {
        Some(string) => string.to_string_lossy(),
        None => (value.get::<Coerced<rquickjs::String>>()?.0).to_string_lossy(),
    }
}

/// An argument, unless it is missing, `undefined` or `null`.
pub fn given<'js>(argument: Opt<Value<'js>>) -> Option<Value<'js>> {
    (argument.0).filter(|value| !value.is_undefined() && !value.is_null())
}

/// The text of an argument, which is empty if none is given.
pub fn given_text(argument: Opt<Value>) -> Result<String> {
    given(argument).map_or(Ok(String::new()), |value| text(&value))
}

pub fn set_function<'js, P>(
    object: &Object<'js>,
    name: &str,
    function: impl IntoJsFunc<'js, P> + 'js,
) -> Result<()> {
    object.set(name, Function::new(object.ctx().clone(), function)?)
}

/// Makes a class of a type that holds no JavaScript value. A function may follow that fills its prototype.
macro_rules! native_class {
    ($name:ident $(, $set_methods:ident)?) => {
        $crate::quickjs::js_lifetime!($name);

        impl<'js> rquickjs::class::Trace<'js> for $name {
            fn trace<'a>(&self, _: rquickjs::class::Tracer<'a, 'js>) {}
        }

        impl<'js> rquickjs::class::JsClass<'js> for $name {
            const NAME: &'static str = stringify!($name);
            type Mutable = rquickjs::class::Readable;

            $(fn prototype(ctx: &Ctx<'js>) -> Result<Option<Object<'js>>> {
                let prototype = Object::new(ctx.clone())?;
                $set_methods(&prototype).map(|()| Some(prototype))
            })?

            fn constructor(_: &Ctx<'js>) -> Result<Option<rquickjs::Constructor<'js>>> {
                Ok(None)
            }
        }
    };
}
pub(crate) use native_class;

pub type Make = for<'js> fn(&Ctx<'js>) -> Result<Value<'js>>;

/// Defines a global that is made when a script first reads it.
pub fn set_lazy_global<'js>(ctx: &Ctx<'js>, name: &'static str, make: Make) -> Result<()> {
    let set = move |ctx: Ctx<'js>, value: Value<'js>| {
        let plain = Property::from(value).writable().enumerable().configurable();
        ctx.globals().prop(name, plain)
    };
    let get = move |ctx: Ctx<'js>| {
        let value = make(&ctx)?;
        set(ctx, value.clone()).map(|()| value)
    };
    (ctx.globals()).prop(name, Accessor::new(get, set).enumerable().configurable())
}

/// Parses JSON into a value of which no part can be changed.
pub fn parse_frozen<'js>(ctx: &Ctx<'js>, json: &str) -> Result<Value<'js>> {
    let parsed = ctx.json_parse(json)?;
    let mut left = Vec::from_iter(parsed.as_object().cloned());
    while let Some(object) = left.pop() {
        freeze(&object)?;
        for value in object.values::<Value>() {
            left.extend(value?.into_object());
        }
    }
    Ok(parsed)
}

/// A value as `JSON.stringify` gives it.
pub fn json(value: &Value) -> Result<Option<String>> {
    let json = value.ctx().json_stringify(value)?;
    json.map(|json| json.to_string_lossy()).transpose()
}
