//! The shapes that a value may be held to, in place of its recorded text.

use std::sync::LazyLock;

use regex::Regex;

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// In ISO 8601, as HTTP or people write it, as a date or a time of day alone, or counted from 1970.
pub(crate) const TIME: &str = concat!(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?:Z| ?[+-][0-9]{2}:?[0-9]{2}| UTC)?)?",
    r"|[A-Z][a-z]{2}, [0-9]{1,2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8} (?:GMT|UTC|[+-][0-9]{4})",
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} +[0-9]{1,2} [0-9:]{8} [0-9]{4}",
    r"|(?:[0-9]{1,2}[./][0-9]{1,2}[./]|[A-Z][a-z]{2,8} [0-9]{1,2}, |[0-9]{1,2} [A-Z][a-z]{2,8} )(?:19|20)[0-9]{2}",
    r"(?:,? [0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: [AP]M)?)?",
    r"|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: [AP]M)?",
    r"|(?:1[0-9]|2[01])[0-9]{8}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?",
);
pub(crate) const UUID: &str = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";

/// The strictest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shape {
    Uuid,
    Time,
    Boolean,
    Number,
    Hex,
    Token,
    Text,
}

impl Shape {
    pub const ALL: [Self; 7] = [
        Self::Uuid,
        Self::Time,
        Self::Boolean,
        Self::Number,
        Self::Hex,
        Self::Token,
        Self::Text,
    ];

    pub fn name(self) -> &'static str {
        ["uuid", "time", "boolean", "number", "hex", "token", "text"][self as usize]
    }

    pub fn pattern(self) -> &'static str {
        match self {
            Self::Uuid => UUID,
            Self::Time => TIME,
            Self::Boolean => "true|false",
            Self::Number => r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?",
            Self::Hex => "[0-9a-fA-F]+",
            Self::Token => "[0-9A-Za-z_+/=.~-]+",
            Self::Text => "(?s:.*)",
        }
    }

    pub fn fits(self, text: &str) -> bool {
        static WHOLE: LazyLock<[Regex; 7]> =
            LazyLock::new(|| Shape::ALL.map(|shape| regex(&format!("^(?:{})$", shape.pattern()))));
        WHOLE[self as usize].is_match(text)
    }
}

/// Whether a machine made it up, so that it is the same thing wherever it is seen.
pub(crate) fn is_generated(text: &str) -> bool {
    let has = |class: fn(&u8) -> bool| text.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    let is_jumbled = text.len() >= 20 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    text.len() >= 8
        && (is_mixed || is_jumbled)
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_+/=.~-%|".contains(&byte))
        && !(text.starts_with('/') && text.len() < 20)
        && !Shape::Time.fits(text)
}

/// Whether a segment of a path, or a key, names one of many.
pub(crate) fn is_id(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    digits > 0 && digits == text.len() || digits > 1 && is_generated(text) && !text.contains('.')
}
