//! The `data-` attributes of an element, as `Selection.data` gives them.

use rquickjs::{Ctx, IntoJs, Object, Result, Value};

use super::document::Node;

/// k6 writes these words of a key in capitals, as in `userID`.
const INITIALISMS: &str = "acl api ascii cpu css dns eof eta gpu guid html http https id ip json lhs os qps ram rhs rpc sla smtp sql ssh tcp tls ttl udp ui uid uri url utf8 uuid vm xml xmpp xsrf xss";

/// The value for `key`, or with no key an object of all.
pub fn read<'js>(ctx: &Ctx<'js>, node: Node, key: Option<String>) -> Result<Value<'js>> {
    let mut entries = node.attributes().iter().filter_map(|attribute| {
        let name = attribute.name.local.strip_prefix("data-")?;
        (!name.is_empty()).then_some((name, &*attribute.value))
    });
    if let Some(key) = key {
        let spelled_out = with_dashes(&key);
        let found = entries.find(|(name, _)| *name == spelled_out || camel_case(name) == key);
        return typed(ctx, found.unwrap_or_default().1);
    }
    if node.attributes().is_empty() {
        return ().into_js(ctx);
    }
    let all = Object::new(ctx.clone())?;
    entries.try_for_each(|(name, text)| all.set(camel_case(name), typed(ctx, text)?))?;
    Ok(all.into_value())
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('-');
    let mut key = String::from_iter(words.next());
    for word in words {
        let (capitals, rest) = match INITIALISMS.split(' ').any(|one| one == word) {
            true => (word, ""),
            false if word == "oauth" => word.split_at(2),
            false => word.split_at(word.ceil_char_boundary(1)),
        };
        key.extend([&capitals.to_uppercase(), rest]);
    }
    key
}

fn with_dashes(key: &str) -> String {
    let parts = key.chars().map(|letter| match letter.is_uppercase() {
        true => format!("-{}", letter.to_lowercase()),
        false => letter.to_string(),
    });
    parts.collect()
}

/// A text becomes a number only if nothing is lost, so `007` stays a text.
fn typed<'js>(ctx: &Ctx<'js>, text: &str) -> Result<Value<'js>> {
    match (text, text.parse::<f64>()) {
        ("" | "null", _) => ().into_js(ctx),
        ("true" | "false", _) => (text == "true").into_js(ctx),
        (_, Ok(number)) if !number.is_infinite() && number.to_string() == text => {
            number.into_js(ctx)
        }
        _ if text.starts_with(['[', '{'])
            && serde_json::from_str::<serde_json::Value>(text).is_ok() =>
        {
            ctx.json_parse(text)
        }
        _ => text.into_js(ctx),
    }
}
