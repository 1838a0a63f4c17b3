//! The constants for statuses. As in k6 they are objects, so even `StatusOK` is truthy.

use std::cell::RefCell;

use rquickjs::function::This;
use rquickjs::{Class, Ctx, Object, Result, Value};

use crate::quickjs::js_lifetime;
use crate::user::held;
use crate::values::{native_class, set_function};

pub(super) const STATUSES: [&str; 17] = [
    "OK",
    "Canceled",
    "Unknown",
    "InvalidArgument",
    "DeadlineExceeded",
    "NotFound",
    "AlreadyExists",
    "PermissionDenied",
    "ResourceExhausted",
    "FailedPrecondition",
    "Aborted",
    "OutOfRange",
    "Unimplemented",
    "Internal",
    "Unavailable",
    "DataLoss",
    "Unauthenticated",
];
const HEALTHS: [&str; 4] = ["UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"];
/// k6 has had both spellings of the last one.
const HEALTH_CONSTANTS: [(&str, u16); 5] = [
    ("Unknown", 0),
    ("Serving", 1),
    ("NotServing", 2),
    ("ServiceUnknown", 3),
    ("ServiceUnkown", 3),
];

#[derive(Clone, Copy, PartialEq, Eq)]
struct Code(u16, &'static str);

native_class!(Code, set_methods);

fn set_methods<'js>(prototype: &Object<'js>) -> Result<()> {
    for name in ["valueOf", "toJSON"] {
        set_function(prototype, name, |code: This<Class<'js, Code>>| {
            code.borrow().0
        })?;
    }
    set_function(prototype, "toString", |code: This<Class<'js, Code>>| {
        code.borrow().1
    })
}

/// Each code has one object, so that `===` holds.
#[derive(Default)]
struct Known<'js>(RefCell<Vec<(Code, Value<'js>)>>);

js_lifetime!(Known<'js>);

fn object_of<'js>(ctx: &Ctx<'js>, number: u16, names: &[&'static str]) -> Result<Value<'js>> {
    let (code, known) = (
        Code(number, names.get(usize::from(number)).unwrap_or(&"")),
        held::<Known>(ctx),
    );
    if let Some((_, object)) = known.0.borrow().iter().find(|one| one.0 == code) {
        return Ok(object.clone());
    }
    let object = Class::instance(ctx.clone(), code)?.into_value();
    if !code.1.is_empty() {
        known.0.borrow_mut().push((code, object.clone()));
    }
    Ok(object)
}

pub(super) fn status<'js>(ctx: &Ctx<'js>, code: u16) -> Result<Value<'js>> {
    object_of(ctx, code, &STATUSES)
}

pub(super) fn health<'js>(ctx: &Ctx<'js>, code: u16) -> Result<Value<'js>> {
    object_of(ctx, code, &HEALTHS)
}

pub(super) fn set_constants(module: &Object) -> Result<()> {
    for (code, name) in (0..).zip(STATUSES) {
        module.set(format!("Status{name}"), status(module.ctx(), code)?)?;
    }
    for (name, code) in HEALTH_CONSTANTS {
        module.set(format!("HealthCheck{name}"), health(module.ctx(), code)?)?;
    }
    Ok(())
}
