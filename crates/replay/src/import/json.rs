//! JSON as programs in JavaScript write it, and as people edit it.

use std::borrow::Cow;

use regex::{Captures, regex};
use serde::de::DeserializeOwned;
use serde_json::Value;
use testrig_plan::Invalid;

/// `kind` says what the file should be, as in "a HAR file".
pub(super) fn parse<T: DeserializeOwned>(text: &str, name: &str, kind: &str) -> Result<T, Invalid> {
    serde_json::from_str(&without_lone_surrogates(text)).map_err(|error| {
        // The message of a wrong type would quote the value, which may be a secret.
        let why = match error.to_string() {
            why if why.starts_with("invalid") && error.is_data() => format!(
                "a value has the wrong type at line {} column {}",
                error.line(),
                error.column()
            ),
            why => why,
        };
        Invalid::new(format!("{name} is not {kind}: {why}"), "export it again")
    })
}

/// JavaScript can cut a text within a character. Such a half becomes U+FFFD, as a browser sends it.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let half_pattern = regex!(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}");
    let mut halves = half_pattern.find_iter(text).filter(|half| {
        let before = text[..half.start()].bytes().rev();
        before.take_while(|&byte| byte == b'\\').count() % 2 == 0
    });
    let is_first = |half: &regex::Match<'_>| b"89abAB".contains(&half.as_str().as_bytes()[3]);
    let (mut mended, mut next) = (Cow::Borrowed(text), halves.next());
    while let Some(half) = std::mem::replace(&mut next, halves.next()) {
        match next {
            Some(other) if is_first(&half) && !is_first(&other) && other.start() == half.end() => {
                next = halves.next()
            }
            _ => mended.to_mut().replace_range(half.range(), r"\ufffd"),
        }
    }
    mended
}

pub(super) fn without_comments(text: &str) -> Cow<'_, str> {
    let string_or_comment = regex!(r#"(?s)("(?:[^"\\]|\\.)*(?:"|\z))|//[^\r\n]*|/\*.*?(?:\*/|\z)"#);
    string_or_comment.replace_all(text, "$1")
}

/// A file of settings, which may have comments, and a comma before a closing bracket.
pub(super) fn parse_settings(text: &str, name: &str) -> Result<Value, Invalid> {
    let string_or_comma = regex!(r#"(?s)"(?:[^"\\]|\\.)*(?:"|\z)|,(\s*[\]}])"#);
    let kept = |found: &Captures<'_>| {
        let kept = found.get(1).unwrap_or(found.get_match());
        kept.as_str().to_owned()
    };
    let text = without_comments(text);
    parse(&string_or_comma.replace_all(&text, kept), name, "JSON")
}

/// What a string says, nothing for `null`, and any other value as it is written.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Some tools write a number as text.
pub(super) fn number(value: &Value) -> Option<f64> {
    (value.as_f64()).or_else(|| value.as_str()?.trim().parse().ok())
}

/// The items of a list. Anything else has none.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_character_is_replaced() {
        let written = r#""\ud83d\ude00 \ud83d \ude00\ud83d\ud83d\ude00 \\ud83d \\\udc00""#;
        let read: String = parse(written, "a", "JSON").unwrap();
        assert_eq!(read, "😀 \u{fffd} \u{fffd}\u{fffd}😀 \\ud83d \\\u{fffd}");
    }

    #[test]
    fn comments_and_last_commas_go_and_strings_stay() {
        let text = "{ // a \"note\n \"a\": \"http://b/*,}\", /* c */ \"d\": [1,],\n}";
        let expected = serde_json::json!({ "a": "http://b/*,}", "d": [1] });
        assert_eq!(parse_settings(text, "a").unwrap(), expected);
    }
}
