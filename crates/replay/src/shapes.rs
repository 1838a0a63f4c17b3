//! The shapes that a value may be held to, in place of its recorded text.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use crate::times;

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// A time in ISO 8601, as HTTP or people write it, as a date or a time of day alone, or counted from 1970.
const TIME: &str = concat!(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?:Z| ?[+-][0-9]{2}:?[0-9]{2}| UTC)?)?",
    r"|[A-Z][a-z]{2}, [0-9]{1,2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8} (?:GMT|UTC|[+-][0-9]{4})",
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} +[0-9]{1,2} [0-9:]{8} [0-9]{4}",
    r"|(?:[0-9]{1,2}[./][0-9]{1,2}[./]|[A-Z][a-z]{2,8} [0-9]{1,2}, |[0-9]{1,2} [A-Z][a-z]{2,8} )(?:19|20)[0-9]{2}",
    r"(?:,? [0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: [AP]M)?)?",
    r"|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: [AP]M)?",
    r"|(?:1[0-9]|2[01])[0-9]{8}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?",
);
pub(crate) const UUID: &str = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
const TOKEN: &str = "[0-9A-Za-z_+/=.~-]+";
/// What programs print where they have no value.
#[rustfmt::skip]
const NO_VALUES: [&str; 8] = ["", "none", "null", "nil", "undefined", "nan", "invalid date", "[object object]"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Uuid,
    Time,
    Boolean,
    Number,
    Token,
    Text,
}

struct Entry {
    name: &'static str,
    family: Family,
    pattern: String,
    whole: OnceLock<Regex>,
}

/// The shapes, the strictest first.
static SHAPES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entry = |(name, family, pattern): (_, _, &str)| Entry {
        name,
        family,
        pattern: pattern.to_owned(),
        whole: OnceLock::new(),
    };
    let formats = times::formats();
    let times = formats
        .iter()
        .map(|(name, pattern)| (*name, Family::Time, &**pattern));
    let unsigned = r"[0-9]+(?:\.[0-9]+)?(?:[eE]-[0-9]+)?";
    let number = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?";
    let others = [
        ("time", Family::Time, TIME),
        ("uuid", Family::Uuid, UUID),
        ("boolean", Family::Boolean, "true|false"),
        ("whole", Family::Number, "[0-9]+"),
        ("unsigned", Family::Number, unsigned),
        ("number", Family::Number, number),
        ("hex", Family::Token, "[0-9a-fA-F]+"),
        ("word", Family::Token, TOKEN),
        ("token", Family::Token, TOKEN),
        ("words", Family::Text, "[^<>]+?"),
        ("text", Family::Text, "(?s:.*?)"),
    ];
    times.chain(others).map(entry).collect()
});

/// The stricter of two is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shape(usize);

impl Shape {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SHAPES.len()).map(Self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|shape| shape.name() == name)
    }

    /// The strictest that all `values` have.
    pub fn of<'a>(values: impl Iterator<Item = &'a str> + Clone) -> Self {
        let found = Self::all().find(|shape| values.clone().all(|value| shape.fits(value)));
        found.expect("the last one holds for any text")
    }

    /// The format of a time since the year 2000.
    pub fn of_time(text: &str) -> Option<Self> {
        let may_be = text.len() < 100 && text.contains(|c: char| c.is_ascii_digit() || c == ' ');
        let mut formats = Self::all().take_while(|shape| may_be && shape.name() != "time");
        formats.find(|shape| shape.fits(text))
    }

    pub fn name(self) -> &'static str {
        SHAPES[self.0].name
    }

    pub fn family(self) -> Family {
        SHAPES[self.0].family
    }

    /// A regular expression for the shape, with no groups that capture.
    pub fn pattern(self) -> &'static str {
        &SHAPES[self.0].pattern
    }

    /// Whether such values are made afresh by their nature.
    pub fn is_evident(self) -> bool {
        matches!(self.family(), Family::Uuid | Family::Time)
    }

    /// Whether a name or a message has it.
    pub fn is_for_words(self) -> bool {
        ["word", "words", "text"].contains(&self.name())
    }

    pub fn fits(self, text: &str) -> bool {
        let whole = || regex(&format!("^(?:{})$", self.pattern()));
        SHAPES[self.0].whole.get_or_init(whole).is_match(text) && !self.refuses(text)
    }

    /// Whether a text that its pattern matches is still not of this shape.
    pub fn refuses(self, text: &str) -> bool {
        let is_it = |word: &&str| text.trim().eq_ignore_ascii_case(word);
        ["word", "words"].contains(&self.name()) && NO_VALUES.iter().any(is_it)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            "hex" => f.write_str("hexadecimal"),
            "whole" => f.write_str("a whole number"),
            "unsigned" => f.write_str("a number of 0 or more"),
            "words" => f.write_str("a few words"),
            name if self.family() == Family::Time && name != "time" => write!(f, "a time ({name})"),
            name => write!(f, "a {name}"),
        }
    }
}

/// Whether a machine made a text up, so that it is the same thing wherever it is seen.
pub(crate) fn is_generated(text: &str) -> bool {
    static IS_TIME: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^(?:{TIME})$")));
    let has = |class: fn(&u8) -> bool| text.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    let is_jumbled = text.len() >= 20 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    text.len() >= 8
        && (is_mixed || is_jumbled)
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_+/=.~-%|".contains(&byte))
        && !(text.starts_with('/') && text.len() < 20)
        && !IS_TIME.is_match(text)
}

/// Whether a segment of a path, or a key, names one of many.
pub(crate) fn is_id(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    digits > 0 && digits == text.len() || digits > 1 && is_generated(text) && !text.contains('.')
}
