//! The module `k6/metrics`.

use rquickjs::function::Opt;
use rquickjs::object::Property;
use rquickjs::{Coerced, Ctx, Function, Object, Result, Value};
use testrig_load::Level;
use testrig_metrics::ValueKind;

use crate::Declared;
use crate::recorder::Metric;
use crate::user::user;
use crate::values::{given_text, set_function, text, throw};

const CLASSES: [(&str, ValueKind); 4] = [
    ("Counter", ValueKind::Counter),
    ("Gauge", ValueKind::Gauge),
    ("Rate", ValueKind::Rate),
    ("Trend", ValueKind::Distribution),
];

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    for (class, kind) in CLASSES {
        let new = move |ctx: Ctx<'js>, name: Opt<Value<'js>>, is_time: Opt<Coerced<bool>>| {
            let (name, is_time) = (
                given_text(name)?,
                is_time.0.is_some_and(|is_time| is_time.0),
            );
            declare(
                &ctx,
                Declared {
                    name,
                    kind,
                    is_time,
                },
            )
        };
        module.set(
            class,
            Function::new(ctx.clone(), new)?.with_constructor(true),
        )?;
    }
    Ok(module)
}

fn is_valid_name(name: &str) -> bool {
    (2..=129).contains(&name.len())
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn declare<'js>(ctx: &Ctx<'js>, declared: Declared) -> Result<Object<'js>> {
    let (user, name) = (user(ctx), &declared.name);
    user.require_init(ctx, "metrics must be declared in the init context")?;
    if !is_valid_name(name) {
        let rule = "Metric names must only include up to 128 ASCII letters, numbers, or underscores and start with a letter or an underscore";
        return Err(throw(
            ctx,
            format!("Invalid metric name: '{name}'. {rule}."),
        ));
    }
    let object = Object::new(ctx.clone())?;
    object.prop("name", Property::from(name).enumerable())?;
    let metric = user
        .script
        .declare(declared)
        .map_err(|error| throw(ctx, error))?;
    let add = move |ctx: Ctx<'js>, value: Opt<Value<'js>>, tags: Opt<Value<'js>>| {
        add(&ctx, metric, value.0, tags.0)
    };
    set_function(&object, "add", add)?;
    Ok(object)
}

fn add<'js>(
    ctx: &Ctx<'js>,
    metric: Metric,
    value: Option<Value<'js>>,
    own_tags: Option<Value<'js>>,
) -> Result<bool> {
    let user = user(ctx);
    user.refuse_in_init(ctx, "Adding to metrics")?;
    let name = || user.script.metric(metric).name;
    let number = match &value {
        Some(value) if !value.is_null() => value.get::<Coerced<f64>>()?.0,
        _ => f64::NAN,
    };
    if number.is_nan() {
        let fault = match value {
            Some(value) => format!("'{}' is an invalid value", text(&value)?),
            None => "no value was provided".to_owned(),
        };
        let message = format!(
            "{fault} for metric '{}', a number or a boolean value is expected",
            name()
        );
        if user.script.settings.options["throw"] == true {
            return Err(throw(ctx, message));
        }
        user.log(Level::Warn, &message);
        return Ok(false);
    }
    let mut tags = user.tags();
    if let Some(own) = own_tags {
        tags.extend_from_js(&own, || {
            format!("cannot add tags for the '{}' custom metric: ", name())
        })?;
    }
    user.emit(metric, number, &tags);
    Ok(true)
}
