//! A response's `json()`, with its selectors in the syntax of GJSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use gjson::Kind;
use regex::Regex;
use rquickjs::{Ctx, Result, Value};
use serde::de::IgnoredAny;

use super::fields::body_as;
use super::response::{Field, Response};
use crate::user::user;
use crate::values::{text, throw};

type Modifier = fn(&gjson::Value) -> String;

/// The modifiers that k6's GJSON has and ours lacks.
const MODIFIERS: [(&str, Option<Modifier>); 6] = [
    ("@keys", Some(|value| entries(value, 0))),
    ("@values", Some(|value| entries(value, 1))),
    (
        "@tostr",
        Some(|value| serde_json::Value::from(value.json()).to_string()),
    ),
    ("@fromstr", Some(|value| value.str().to_owned())),
    ("@group", None),
    ("@dig", None),
];

pub(super) fn parse<'js>(
    ctx: &Ctx<'js>,
    response: &Response<'js>,
    selector: Option<Value<'js>>,
) -> Result<Value<'js>> {
    if let Some(selector) = selector {
        let (selector, body) = (text(&selector)?, body_as(ctx, response, "JSON")?);
        // GJSON's own check recurses without a limit.
        let is_valid = serde_json::from_str::<IgnoredAny>(&body).is_ok();
        return match is_valid
            .then(|| select(&body, &respelled(&selector)))
            .transpose()
        {
            Ok(Some(found)) if !found.is_empty() => ctx.json_parse(found),
            Ok(_) => Ok(Value::new_undefined(ctx.clone())),
            Err(modifier) => Err(throw(
                ctx,
                format!(
                    "the modifier {modifier} is not supported in a selector; use json() without one"
                ),
            )),
        };
    }
    if let Some(parsed) = response.kept(Field::Json) {
        return Ok(parsed);
    }
    let body = body_as(ctx, response, "JSON")?;
    // QuickJS wants a zero at the end.
    let mut source = Vec::with_capacity(body.len() + 1);
    source.extend_from_slice(body.as_bytes());
    let parsed = ctx.json_parse(source).or_else(|error| {
        user(ctx).supervisor.check(ctx)?;
        let fault = serde_json::from_str::<IgnoredAny>(&body)
            .err()
            .ok_or(error)?;
        ctx.catch();
        Err(throw(ctx, explain(&body, &fault)))
    })?;
    response.keep(Field::Json, parsed.clone());
    Ok(parsed)
}

/// Our GJSON knows neither the older query `#[…]`, nor quotes around a name in `{"name":path}`.
fn respelled(selector: &str) -> Cow<'_, str> {
    static SPELLINGS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"#\[([^\]]*)\]", r#"([{,])"([^"\\:,]*)":"#]
            .map(|one| Regex::new(one).expect("the pattern is valid"))
    });
    if !selector.contains(['[', '{']) {
        return selector.into();
    }
    let [query, name] = &*SPELLINGS;
    name.replace_all(&query.replace_all(selector, "#($1)"), "$1$2:")
        .into_owned()
        .into()
}

/// The JSON that a selector finds, which is empty if it finds none. The error is a modifier that is missing.
fn select(json: &str, selector: &str) -> std::result::Result<String, &'static str> {
    // A selector that starts with this mark is a literal.
    if let Some(literal) = selector.strip_prefix('!')
        && gjson::valid(literal)
    {
        return Ok(literal.to_owned());
    }
    let places = MODIFIERS.iter().filter_map(|&(name, modifier)| {
        let (before, after) = selector.split_once(name)?;
        let is_whole = (before.is_empty() || before.ends_with(['.', '|']))
            && (after.is_empty() || after.starts_with(['.', '|', ':']));
        is_whole.then_some((before, name, modifier, after))
    });
    let Some((before, name, modifier, after)) = places.min_by_key(|(before, ..)| before.len())
    else {
        return Ok(gjson::get(json, selector).json().to_owned());
    };
    let modifier = modifier.ok_or(name)?;
    // After `#.` a modifier applies to each item, up to the next bar.
    let is_for_each = before
        .rsplit('|')
        .next()
        .is_some_and(|last| last.contains("#."));
    let path = &before[..before.len().saturating_sub(1)];
    let found = match path.strip_suffix(".#").filter(|_| is_for_each) {
        _ if matches!(before, "" | "#.") => json.to_owned(),
        list => select(json, list.unwrap_or(path))?,
    };
    let found = gjson::parse(&found);
    let modified = match is_for_each {
        true => format!(
            "[{}]",
            Vec::from_iter(found.array().iter().map(modifier)).join(",")
        ),
        false => modifier(&found),
    };
    match after.split_at_checked(1) {
        Some((".", rest)) if is_for_each => select(&modified, &format!("#.{rest}")),
        Some((_, rest)) => select(&modified, rest),
        None => Ok(modified),
    }
}

/// The keys (0) or the values (1) of an object or an array. An array's keys are nulls.
fn entries(value: &gjson::Value, side: usize) -> String {
    let mut all = Vec::new();
    value.each(|key, item| {
        let key = if value.kind() == Kind::Object {
            key.json()
        } else {
            "null"
        };
        all.push([key, item.json()][side].to_owned());
        true
    });
    format!("[{}]", all.join(","))
}

fn explain(body: &str, fault: &serde_json::Error) -> String {
    let (line, column, words) = (fault.line(), fault.column(), fault.to_string());
    let letter = body.split('\n').nth(line.saturating_sub(1));
    let letter = letter.and_then(|text| text.get(column.saturating_sub(1)..)?.chars().next());
    let why = match (letter, words.split(" at line").next().unwrap_or_default()) {
        _ if fault.is_eof() => "unexpected end of JSON input".to_owned(),
        (Some(letter), "expected value") => {
            format!("invalid character '{letter}' looking for beginning of value")
        }
        (Some(letter), "trailing characters") => {
            format!("invalid character '{letter}' after top-level value")
        }
        (_, words) => words.to_owned(),
    };
    // k6 counts the line break before, and the letter after.
    let is_last = body
        .split('\n')
        .skip(line.saturating_sub(1))
        .flat_map(str::bytes)
        .nth(column)
        .is_none();
    let character = column + usize::from(line > 1) + usize::from(!is_last);
    format!(
        "cannot parse json due to an error at line {line}, character {character} , error: {why}"
    )
}
