//! What the name of a field says about its value.

use testrig_secrets::{Secrecy, words};

/// Cookies that scripts in a page make for advertising and analytics.
#[rustfmt::skip]
const TRACKERS: [&str; 12] = ["_ga", "_gid", "_gcl", "__utm", "_fbp", "_hj", "_ym_", "_pk_", "_uet", "ajs_", "mp_", "__gads"];
/// Such a word only qualifies the one before it, as in `password_confirmation`.
const QUALIFIERS: [&str; 5] = ["confirm", "confirmation", "again", "repeat", "value"];

pub(crate) fn is_tracker(cookie: &str) -> bool {
    TRACKERS.iter().any(|start| cookie.starts_with(start))
}

/// A name for a placeholder.
pub(super) fn variable(label: &str) -> String {
    let name = words(label).join("_");
    let name = name.strip_prefix("x_").unwrap_or(&name);
    // The shell would supply a `PWD` of its own.
    let name = if name == "pwd" { "password" } else { name };
    match name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        true => name.to_owned(),
        false => format!("value_{name}").trim_end_matches('_').to_owned(),
    }
}

/// What a name says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct NameMeaning {
    /// `order` for `orders`, `orderId` and `order_id_2`.
    pub noun: String,
    pub is_id: bool,
    pub is_secret: bool,
    /// Unlike `session` or `signature`, the name has no everyday meaning.
    pub is_surely_secret: bool,
}

impl NameMeaning {
    pub fn of(name: &str) -> Self {
        let mut words = words(name);
        let says_nothing =
            |last: &mut String| last.parse::<u64>().is_ok() || QUALIFIERS.contains(&last.as_str());
        while words.pop_if(says_nothing).is_some() {}
        let joined = words.concat();
        let is_surely_secret = ["password", "secret", "token", "key"]
            .iter()
            .any(|ending| singular(&joined).ends_with(ending));
        let is_secret = Secrecy::of(name) >= Secrecy::Likely;
        let is_id = words
            .pop_if(|last| ["id", "ids", "uuid", "number", "no"].contains(&last.as_str()))
            .is_some();
        Self {
            noun: singular(&words.pop().unwrap_or_default()),
            is_id,
            is_secret,
            is_surely_secret: is_secret && is_surely_secret,
        }
    }
}

pub(super) fn singular(word: &str) -> String {
    match ["ies", "sses", "s"].map(|ending| word.strip_suffix(ending)) {
        [Some(stem), ..] => format!("{stem}y"),
        [_, Some(stem), _] => format!("{stem}ss"),
        [.., Some(stem)] if !stem.ends_with('s') => stem.to_owned(),
        _ => word.to_owned(),
    }
}
