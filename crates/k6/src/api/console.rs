//! `console`, which shows values as k6 does.

use rquickjs::function::Rest;
use rquickjs::{Ctx, Object, Result, Value};
use testrig_load::Level;

use crate::user::user;
use crate::values::{json, set_function, text};

/// k6 shows the lines of `debug` only with `--verbose`.
const METHODS: [(&str, Option<Level>); 5] = [
    ("debug", None),
    ("error", Some(Level::Error)),
    ("info", Some(Level::Info)),
    ("log", Some(Level::Info)),
    ("warn", Some(Level::Warn)),
];

/// The characters that k6's JSON escapes, although it need not.
const ESCAPES: [(char, &str); 5] = [
    ('<', r"\u003c"),
    ('>', r"\u003e"),
    ('&', r"\u0026"),
    ('\u{2028}', r"\u2028"),
    ('\u{2029}', r"\u2029"),
];

pub fn object<'js>(ctx: &Ctx<'js>) -> Result<Value<'js>> {
    let console = Object::new(ctx.clone())?;
    for (name, level) in METHODS {
        let print = move |ctx: Ctx<'js>, Rest(values): Rest<Value<'js>>| -> Result<()> {
            if let Some(level) = level {
                let parts = values
                    .iter()
                    .map(format_value)
                    .collect::<Result<Vec<_>>>()?;
                user(&ctx).log(level, &parts.join(" "));
            }
            Ok(())
        };
        set_function(&console, name, print)?;
    }
    Ok(console.into_value())
}

pub fn format_value(value: &Value) -> Result<String> {
    if let Some(symbol) = value.as_symbol() {
        return text(&symbol.description()?);
    } else if value.is_function() {
        return Ok("[object Function]".to_owned());
    } else if !value.is_object() || value.is_error() {
        return text(value);
    }
    match json(value) {
        Ok(None) => Ok("null".to_owned()),
        Ok(Some(json)) => {
            Ok(ESCAPES
                .iter()
                .fold(json, |json, &(plain, escaped)| match json.contains(plain) {
                    true => json.replace(plain, escaped),
                    false => json,
                }))
        }
        Err(_) => {
            let ctx = value.ctx();
            user(ctx).supervisor.check(ctx)?;
            ctx.catch();
            text(value)
        }
    }
}
