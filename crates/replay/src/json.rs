//! JSON that stays text: each value is a slice of its document, and is opened only when needed.
//!
//! So no number loses a digit, equal bytes cost no parsing, and one value can be replaced in place.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use testrig_plan::{PlainPath, Segment};

/// What is nested deeper is taken as one value.
pub(crate) const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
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

/// The value that a document is, if it is JSON.
pub(crate) fn root(document: &str) -> Option<&str> {
    serde_json::from_str(document).ok().map(RawValue::get)
}

pub(crate) struct Member<'a> {
    /// The key as it is written, with its quotes.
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

/// The keys and values of an object, in their order.
pub(crate) fn pairs(object: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    members(object).into_iter().map(|one| (one.key, one.value))
}

pub(crate) fn by_key(object: &str) -> BTreeMap<Cow<'_, str>, &str> {
    pairs(object).collect()
}

pub(crate) fn items(list: &str) -> Vec<&str> {
    let items: Vec<&RawValue> = serde_json::from_str(list).unwrap_or_default();
    items.into_iter().map(RawValue::get).collect()
}

/// How many items or members a value has.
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

/// A form that is the same for every spelling of one value: `12`, `12.0` and `1.2e1`, or `"a"` and `"\u0061"`.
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

/// The path of a trail, with `*` for each index and for each key that is an id.
pub(crate) fn folded(trail: &[Segment<'_>]) -> PlainPath {
    let fold = |segment| match segment {
        Segment::Key(key) if !is_id(&key) => Segment::Key(key),
        _ => Segment::Any,
    };
    PlainPath(PlainPath::of(trail).0.into_iter().map(fold).collect())
}

fn child<'a>(value: &'a str, segment: &Segment<'_>) -> Option<&'a str> {
    match segment {
        Segment::Key(key) => Some(pairs(value).find(|(own, _)| own == key)?.1),
        Segment::Index(index) => items(value).get(*index).copied(),
        _ => None,
    }
}

/// The value that a single path leads to.
pub(crate) fn find<'a>(path: &PlainPath, value: &'a str) -> Option<&'a str> {
    path.0.iter().try_fold(value, child)
}

/// The values that a path without `..` leads to, in their order.
pub(crate) fn find_all<'a>(path: &PlainPath, value: &'a str) -> Vec<&'a str> {
    path.0.iter().fold(vec![value], |values, segment| {
        let within = |value| match segment {
            Segment::Any => pairs(value).map(|one| one.1).chain(items(value)).collect(),
            _ => Vec::from_iter(child(value, segment)),
        };
        values.into_iter().flat_map(within).collect()
    })
}
