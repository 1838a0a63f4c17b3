//! JSON that stays text: each value is a slice of its document, and is opened only when needed.
//!
//! So no number loses a digit, equal bytes cost no parsing, and one value can be replaced in place.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use testrig_plan::Invalid;

/// What is nested deeper is taken as one value.
pub(crate) const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Object,
    List,
    String,
    Number,
    Boolean,
    Null,
}

impl Kind {
    pub fn of(value: &str) -> Self {
        match value.as_bytes().first() {
            Some(b'{') => Self::Object,
            Some(b'[') => Self::List,
            Some(b'"') => Self::String,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'n') => Self::Null,
            _ => Self::Number,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The value that a document is, if it is JSON.
pub(crate) fn root(document: &str) -> Option<&str> {
    serde_json::from_str(document).ok().map(RawValue::get)
}

pub(crate) struct Member<'a> {
    /// With its quotes.
    pub written: &'a str,
    pub key: Cow<'a, str>,
    pub value: &'a str,
}

pub(crate) fn members(object: &str) -> Vec<Member<'_>> {
    struct Members;
    impl<'de> Visitor<'de> for Members {
        type Value = Vec<Member<'de>>;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }
        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut all = Vec::with_capacity(8);
            while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                all.push(Member {
                    written: key.get(),
                    key: text(key.get()),
                    value: value.get(),
                });
            }
            Ok(all)
        }
    }
    let mut reader = serde_json::Deserializer::from_str(object);
    reader.deserialize_map(Members).unwrap_or_default()
}

pub(crate) fn items(list: &str) -> Vec<&str> {
    let items: Vec<&RawValue> = serde_json::from_str(list).unwrap_or_default();
    items.into_iter().map(RawValue::get).collect()
}

/// How many items or members it has.
pub(crate) fn size(value: &str) -> usize {
    match Kind::of(value) {
        Kind::Object => members(value).len(),
        _ => items(value).len(),
    }
}

/// The value that tells an object from all others.
pub(crate) fn id_of(object: &str) -> Option<&str> {
    let is_id = |one: &Member<'_>| ["id", "_id", "uuid", "pk", "Id"].contains(&&*one.key);
    members(object).into_iter().find(is_id).map(|one| one.value)
}

/// Whether a key names one of many things, and no field of a record.
pub(crate) fn is_entry(key: &str) -> bool {
    is_id(key) || crate::shapes::Shape::of_time(key).is_some()
}

/// A token that is sealed is one, too.
fn is_id(key: &str) -> bool {
    crate::shapes::is_id(key) || key.starts_with(testrig_secrets::HIDDEN)
}

/// A value on one line.
pub(crate) fn compact(value: &str) -> String {
    static SPACE: LazyLock<Regex> =
        LazyLock::new(|| crate::shapes::regex(r#"("(?:[^"\\]|\\.)*")|\s+"#));
    SPACE.replace_all(value, "$1").into()
}

/// What a string says, or any other value as it is written.
pub(crate) fn text(value: &str) -> Cow<'_, str> {
    match value
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inner) if inner.contains('\\') => {
            serde_json::from_str(value).map_or(inner.into(), Cow::Owned)
        }
        inner => inner.unwrap_or(value).into(),
    }
}

/// The same for every spelling of one value: `12`, `12.0` and `1.2e1`, or `"a"` and `"\u0061"`.
pub(crate) fn canonical(value: &str) -> Cow<'_, str> {
    match Kind::of(value) {
        Kind::Number if value.contains(['.', 'e', 'E']) || value == "-0" => {
            match value.parse::<f64>() {
                Ok(number) if number.is_finite() => (number + 0.0).to_string().into(),
                _ => value.into(),
            }
        }
        _ => text(value),
    }
}

/// Where `part`, a slice of `whole`, is in it.
pub(crate) fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step<'a> {
    Key(Cow<'a, str>),
    Index(usize),
    /// An item or an entry beyond those that were recorded, and which kind of those it is, from 0 on.
    Further(usize),
    /// Only in a pattern: any one step.
    Any,
    /// Only in a pattern: any number of steps.
    Below,
}

/// Such as `$.items[*].price`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path(pub Vec<Step<'static>>);

impl Path {
    pub fn of(trail: &[Step<'_>]) -> Self {
        let owned = |step: &Step<'_>| match step {
            Step::Key(key) => Step::Key(key.to_string().into()),
            Step::Index(index) => Step::Index(*index),
            Step::Further(kind) => Step::Further(*kind),
            Step::Any => Step::Any,
            Step::Below => Step::Below,
        };
        Self(trail.iter().map(owned).collect())
    }

    /// With `*` for each index, and for each key that is an id.
    pub fn folded(trail: &[Step<'_>]) -> Self {
        let fold = |step| match step {
            Step::Key(key) if !is_id(&key) => Step::Key(key),
            _ => Step::Any,
        };
        Self(Self::of(trail).0.into_iter().map(fold).collect())
    }

    pub fn matches(&self, trail: &[Step<'_>]) -> bool {
        matches(&self.0, trail)
    }

    /// Its last step, if those before that match `trail`.
    pub fn step_from(&self, trail: &[Step<'_>]) -> Option<&Step<'static>> {
        let (last, before) = self.0.split_last()?;
        (matches(before, trail) || before == [Step::Below]).then_some(last)
    }

    pub fn with_keys(&self, change: impl Fn(&str) -> String) -> Self {
        let steps = self.0.iter().map(|step| match step {
            Step::Key(key) => Step::Key(change(key).into()),
            other => other.clone(),
        });
        Self(steps.collect())
    }

    pub fn is_single(&self) -> bool {
        !self
            .0
            .iter()
            .any(|step| matches!(step, Step::Further(_) | Step::Any | Step::Below))
    }

    /// The value that a single path leads to.
    pub fn find<'a>(&self, value: &'a str) -> Option<&'a str> {
        self.0.iter().try_fold(value, |value, step| match step {
            Step::Key(key) => Some(
                members(value)
                    .into_iter()
                    .find(|one| one.key == *key)?
                    .value,
            ),
            Step::Index(index) => items(value).get(*index).copied(),
            _ => None,
        })
    }

    /// The values that a path without `..` leads to, in their order.
    pub fn find_all<'a>(&self, value: &'a str) -> Vec<&'a str> {
        self.0.iter().fold(vec![value], |values, step| {
            let within = |value| match step {
                Step::Any => members(value)
                    .into_iter()
                    .map(|one| one.value)
                    .chain(items(value))
                    .collect(),
                step => Vec::from_iter(Self(vec![step.clone()]).find(value)),
            };
            values.into_iter().flat_map(within).collect()
        })
    }
}

fn matches(pattern: &[Step<'_>], trail: &[Step<'_>]) -> bool {
    match (pattern, trail) {
        ([Step::Below, rest @ ..], _) => (0..trail.len()).any(|at| matches(rest, &trail[at..])),
        ([own, rest @ ..], [step, below @ ..]) => {
            (*own == Step::Any || own == step) && matches(rest, below)
        }
        _ => pattern.is_empty() && trail.is_empty(),
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = |key: &str| {
            key.starts_with(|first: char| !first.is_ascii_digit())
                && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        let mut text = "$".to_owned();
        for step in &self.0 {
            text += &match step {
                Step::Key(key) if is_word(key) && text.ends_with("..") => key.to_string(),
                Step::Key(key) if is_word(key) => format!(".{key}"),
                Step::Key(key) => format!("[{}]", serde_json::Value::from(&**key)),
                Step::Index(index) => format!("[{index}]"),
                Step::Further(0) => "[+]".to_owned(),
                Step::Further(kind) => format!("[+{}]", kind + 1),
                Step::Any => "[*]".to_owned(),
                Step::Below => "..".to_owned(),
            };
        }
        f.write_str(&text)
    }
}

impl FromStr for Path {
    type Err = Invalid;

    fn from_str(written: &str) -> Result<Self, Invalid> {
        static STEP: LazyLock<Regex> = LazyLock::new(|| {
            crate::shapes::regex(
                r#"^(\.\.)?(?:\.?(\*|\[\*\])|\.?([^.\[\]*\s]+)|\[(\d+)\]|\[("(?:[^"\\]|\\.)*"|'[^']*')\]|\[\+([1-9]\d{0,3}|)\])"#,
            )
        });
        let bad = || {
            Invalid::new(
                format!("`{written}` is not a path into JSON"),
                "write it like $.items[*].price, $.items[0] or $..id",
            )
        };
        let (mut rest, mut steps) = (
            written.trim().strip_prefix('$').ok_or_else(bad)?,
            Vec::new(),
        );
        while !rest.is_empty() {
            let found = STEP.captures(rest).ok_or_else(bad)?;
            if found.get(1).is_some() {
                // With several, matching could take very long.
                if steps.contains(&Step::Below) {
                    return Err(Invalid::new(
                        format!("`{written}` has `..` twice"),
                        "keep one",
                    ));
                }
                steps.push(Step::Below);
            }
            steps.push(
                match [3, 4, 5].map(|group| Some(found.get(group)?.as_str())) {
                    [Some(key), ..] => Step::Key(key.to_owned().into()),
                    [_, Some(index), _] => Step::Index(index.parse().map_err(|_| bad())?),
                    [.., Some(quoted)] if quoted.starts_with('"') => {
                        Step::Key(text(quoted).into_owned().into())
                    }
                    [.., Some(quoted)] => Step::Key(quoted.trim_matches('\'').to_owned().into()),
                    _ if let Some(kind) = found.get(6) => {
                        Step::Further(kind.as_str().parse().unwrap_or(1) - 1)
                    }
                    _ => Step::Any,
                },
            );
            rest = &rest[found[0].len()..];
        }
        Ok(Self(steps))
    }
}
