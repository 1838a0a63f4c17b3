//! Paths into JSON, for plans and scripts.
//!
//! A [`PlainPath`] can be followed through text without building a tree, and matched against the
//! trail to a value. Scripts have only those. A plan's [`JsonPath`] leaves all others to a library.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use regex::regex;

use crate::{Invalid, written_as_text};

/// A query as RFC 9535 has it.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath {
    written: String,
    pub query: serde_json_path::JsonPath,
    /// A quicker form of the path, if it has only bare keys and indexes, as `$.items[0].id` does.
    pub plain: Option<PlainPath>,
}

impl FromStr for JsonPath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let bad = |why: String| {
            let advice = "write it like \"$.items[0].id\"; as a key, it needs its quotes";
            Invalid::new(format!("`{text}` is not a JSONPath: {why}"), advice)
        };
        // The parser recurses, and tries each level several times.
        if text.matches(['(', '?']).count() > 8 {
            return Err(bad("it has over 8 filters and round brackets".into()));
        }
        // The library knows the RFC's escapes within quotes.
        let is_bare = !text.contains(['\'', '"']);
        let plain = text.parse::<PlainPath>().ok();
        Ok(Self {
            written: text.to_owned(),
            query: text.parse().map_err(|error| bad(format!("{error}")))?,
            plain: plain.filter(|path| is_bare && path.is_single()),
        })
    }
}

written_as_text!(
    JsonPath.written,
    "a JSONPath in quotes, such as \"$.token\""
);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment<'a> {
    Key(Cow<'a, str>),
    Index(usize),
    /// An item or an entry beyond those that a script has recorded. The number tells kinds of them apart, from 0 on.
    Further(usize),
    /// Any one segment, in a pattern.
    Any,
    /// Any number of segments, in a pattern.
    Below,
}

/// A path with no filter, slice or union, such as `$.items[*].price`.
///
/// Beyond RFC 9535, it may have `[+]`, and keys such as `content-type` without quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlainPath(pub Vec<Segment<'static>>);

impl PlainPath {
    pub fn of(trail: &[Segment<'_>]) -> Self {
        let owned = |segment: &Segment<'_>| match segment {
            Segment::Key(key) => Segment::Key(key.to_string().into()),
            Segment::Index(index) => Segment::Index(*index),
            Segment::Further(kind) => Segment::Further(*kind),
            Segment::Any => Segment::Any,
            Segment::Below => Segment::Below,
        };
        Self(trail.iter().map(owned).collect())
    }

    pub fn matches(&self, trail: &[Segment<'_>]) -> bool {
        matches(&self.0, trail)
    }

    /// The last segment, if those before that match `trail`.
    pub fn segment_after(&self, trail: &[Segment<'_>]) -> Option<&Segment<'static>> {
        let (last, before) = self.0.split_last()?;
        (matches(before, trail) || before == [Segment::Below]).then_some(last)
    }

    pub fn with_keys(&self, change: impl Fn(&str) -> String) -> Self {
        let segments = self.0.iter().map(|segment| match segment {
            Segment::Key(key) => Segment::Key(change(key).into()),
            other => other.clone(),
        });
        Self(segments.collect())
    }

    pub fn is_single(&self) -> bool {
        let is_one = |step: &Segment<'_>| matches!(step, Segment::Key(_) | Segment::Index(_));
        self.0.iter().all(is_one)
    }
}

fn matches(pattern: &[Segment<'_>], trail: &[Segment<'_>]) -> bool {
    match (pattern, trail) {
        ([Segment::Below, rest @ ..], _) => (0..trail.len()).any(|at| matches(rest, &trail[at..])),
        ([own, rest @ ..], [segment, below @ ..]) => {
            (*own == Segment::Any || own == segment) && matches(rest, below)
        }
        _ => pattern.is_empty() && trail.is_empty(),
    }
}

impl fmt::Display for PlainPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = |key: &str| {
            key.starts_with(|first: char| !first.is_ascii_digit())
                && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        let mut text = "$".to_owned();
        for segment in &self.0 {
            text += &match segment {
                Segment::Key(key) if is_word(key) && text.ends_with("..") => key.to_string(),
                Segment::Key(key) if is_word(key) => format!(".{key}"),
                Segment::Key(key) => format!("[{}]", serde_json::Value::from(&**key)),
                Segment::Index(index) => format!("[{index}]"),
                Segment::Further(0) => "[+]".to_owned(),
                Segment::Further(kind) => format!("[+{}]", kind + 1),
                Segment::Any => "[*]".to_owned(),
                Segment::Below => "..".to_owned(),
            };
        }
        f.write_str(&text)
    }
}

impl FromStr for PlainPath {
    type Err = Invalid;

    fn from_str(written: &str) -> Result<Self, Invalid> {
        let segment = regex!(
            r#"^(\.\.)?(?:\.?(\*|\[\*\])|\.?([^.\[\]*\s]+)|\[(\d+)\]|\[("(?:[^"\\]|\\.)*"|'[^']*')\]|\[\+([1-9]\d{0,3}|)\])"#
        );
        let advice = "write it like $.items[*].price, $.items[0] or $..id";
        let bad = || Invalid::new(format!("`{written}` is not a path into JSON"), advice);
        let mut rest = written.trim().strip_prefix('$').ok_or_else(bad)?;
        let mut segments = Vec::new();
        while !rest.is_empty() {
            let found = segment.captures(rest).ok_or_else(bad)?;
            if found.get(1).is_some() {
                // With several descents, matching could take very long.
                if segments.contains(&Segment::Below) {
                    let problem = format!("`{written}` has `..` twice");
                    return Err(Invalid::new(problem, "keep one"));
                }
                segments.push(Segment::Below);
            }
            let groups = [3, 4, 5].map(|group| Some(found.get(group)?.as_str()));
            segments.push(match groups {
                [Some(key), ..] => Segment::Key(key.to_owned().into()),
                [_, Some(index), _] => Segment::Index(index.parse().map_err(|_| bad())?),
                [.., Some(quoted)] if quoted.starts_with('"') => {
                    let key: Option<String> = serde_json::from_str(quoted).ok();
                    Segment::Key(key.unwrap_or(quoted[1..quoted.len() - 1].to_owned()).into())
                }
                [.., Some(quoted)] => Segment::Key(quoted.trim_matches('\'').to_owned().into()),
                _ if let Some(kind) = found.get(6) => {
                    Segment::Further(kind.as_str().parse().unwrap_or(1) - 1)
                }
                _ => Segment::Any,
            });
            rest = &rest[found[0].len()..];
        }
        Ok(Self(segments))
    }
}
