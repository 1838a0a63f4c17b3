//! What a step reads from a response: to check it, or to keep it in a variable.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::keys::{OneOrMany, Scalar};
use crate::{Invalid, Period, StatusCheck, Template, written_as_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    Below,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Above,
    Contains,
    Lacks,
}

impl Comparison {
    /// A sign comes before any that is a part of it.
    pub(crate) const SIGNS: [(&str, Self); 6] = [
        ("<=", Self::AtMost),
        (">=", Self::AtLeast),
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("<", Self::Below),
        (">", Self::Above),
    ];

    pub fn of_numbers(self, left: f64, right: f64) -> bool {
        match self {
            Self::Below => left < right,
            Self::AtMost => left <= right,
            Self::Equal | Self::Contains => left == right,
            Self::Unequal | Self::Lacks => left != right,
            Self::AtLeast => left >= right,
            Self::Above => left > right,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match Self::SIGNS.iter().find(|(_, one)| one == self) {
            Some((sign, _)) => sign,
            None if *self == Self::Contains => "contains",
            None => "lacks",
        })
    }
}

/// A query as RFC 9535 has it.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath {
    written: String,
    pub query: serde_json_path::JsonPath,
    /// If it is only such as `$.items[0].id`.
    pub selectors: Option<Vec<Selector>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    Name(String),
    Index(usize),
}

fn selectors(path: &str) -> Option<Vec<Selector>> {
    let is_plain =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let each = path
        .split(['.', '['])
        .skip(1)
        .map(|part| match part.strip_suffix(']') {
            Some(index) => index.parse().ok().map(Selector::Index),
            None => is_plain(part).then(|| Selector::Name(part.to_owned())),
        });
    each.collect()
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
        Ok(Self {
            written: text.to_owned(),
            selectors: selectors(text),
            query: text.parse().map_err(|error| bad(format!("{error}")))?,
        })
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

written_as_text!(JsonPath, "a JSONPath in quotes, such as \"$.token\"");

#[derive(Clone, Debug)]
pub struct Pattern(pub regex::bytes::Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.parse().map(Self).map_err(|error: regex::Error| {
            let error = error.to_string();
            let why = error.rsplit("error: ").next().unwrap_or_default();
            let advice = "write it in single quotes, like 'id=(\\d+)'";
            Invalid::new(
                format!("`{text}` is not a regular expression: {why}"),
                advice,
            )
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(Pattern, "a regular expression in quotes");

/// A part of a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Header(String),
    Cookie(String),
    Body,
    Json(JsonPath),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "header {name}"),
            Self::Cookie(name) => write!(f, "cookie {name}"),
            Self::Body => f.write_str("body"),
            Self::Json(path) => path.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Compare(Comparison, Scalar),
    Matches(Pattern),
    Exists(bool),
    /// Of the matches, or of the items of the only one.
    Count(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Of(Subject, Test),
    Time(Period),
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(limit) => write!(f, "time < {limit}"),
            Self::Of(subject, Test::Compare(how, value)) => write!(f, "{subject} {how} {value}"),
            Self::Of(subject, Test::Matches(pattern)) => write!(f, "{subject} matches {pattern}"),
            Self::Of(subject, Test::Exists(true)) => write!(f, "{subject} exists"),
            Self::Of(subject, Test::Exists(false)) => write!(f, "{subject} is absent"),
            Self::Of(subject, Test::Count(count)) => write!(f, "{subject} counts {count}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Expect {
    pub status: StatusCheck,
    pub checks: Vec<Check>,
}

impl Expect {
    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.checks.iter().filter_map(|check| match check {
            Check::Of(_, Test::Compare(_, value)) => Some(&value.template),
            _ => None,
        })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as { status = 200 }")]
pub(crate) struct ExpectKeys {
    status: Option<OneOrMany<i64>>,
    #[serde(default)]
    headers: BTreeMap<String, Wanted>,
    body: Option<OneOrMany<Wanted>>,
    #[serde(default)]
    json: BTreeMap<String, Wanted>,
    time: Option<Period>,
}

/// A value, or a table of tests.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
enum Wanted {
    Plain(Scalar),
    Tests(Vec<Test>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestKeys {
    equals: Option<Scalar>,
    not: Option<Scalar>,
    contains: Option<Scalar>,
    lacks: Option<Scalar>,
    below: Option<Scalar>,
    at_most: Option<Scalar>,
    at_least: Option<Scalar>,
    above: Option<Scalar>,
    matches: Option<Pattern>,
    exists: Option<bool>,
    count: Option<u32>,
}

impl TryFrom<toml::Value> for Wanted {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let reworded = |error: toml::de::Error| error.message().to_owned();
        match &value {
            toml::Value::Table(table) if table.is_empty() => {
                return Err("this tests nothing\nwrite it like { exists = true }".into());
            }
            toml::Value::Table(_) => {}
            _ => return value.try_into().map(Self::Plain).map_err(reworded),
        }
        let keys: TestKeys = value.try_into().map_err(reworded)?;
        let comparisons = [
            (Comparison::Equal, keys.equals),
            (Comparison::Unequal, keys.not),
            (Comparison::Contains, keys.contains),
            (Comparison::Lacks, keys.lacks),
            (Comparison::Below, keys.below),
            (Comparison::AtMost, keys.at_most),
            (Comparison::AtLeast, keys.at_least),
            (Comparison::Above, keys.above),
        ];
        let tests = comparisons
            .into_iter()
            .filter_map(|(how, value)| Some(Test::Compare(how, value?)))
            .chain(keys.matches.map(Test::Matches))
            .chain(keys.exists.map(Test::Exists))
            .chain(keys.count.map(|count| Test::Count(count as usize)));
        Ok(Self::Tests(tests.collect()))
    }
}

impl TryFrom<ExpectKeys> for Expect {
    type Error = Invalid;

    fn try_from(keys: ExpectKeys) -> Result<Self, Invalid> {
        let mut checks = Vec::new();
        let mut add = |subject: Subject, usual, wanted| {
            let tests = match wanted {
                Wanted::Plain(value) => vec![Test::Compare(usual, value)],
                Wanted::Tests(tests) => tests,
            };
            checks.extend(
                tests
                    .into_iter()
                    .map(|test| Check::Of(subject.clone(), test)),
            );
        };
        for (name, wanted) in keys.headers {
            add(Subject::Header(name), Comparison::Contains, wanted);
        }
        for wanted in keys.body.into_iter().flat_map(|all| all.0) {
            add(Subject::Body, Comparison::Contains, wanted);
        }
        for (path, wanted) in keys.json {
            add(Subject::Json(path.parse()?), Comparison::Equal, wanted);
        }
        checks.extend(keys.time.map(Check::Time));
        let status = StatusCheck::new(&keys.status.map(|all| all.0).unwrap_or_default())?;
        Ok(Self { status, checks })
    }
}

/// Where a variable's value is found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extract {
    pub subject: Subject,
    /// Narrows the subject to its first group, or to the whole match.
    pub pattern: Option<Pattern>,
    pub pick: Pick,
    /// Without one, a step that finds nothing fails.
    pub default: Option<Scalar>,
}

/// Which of several matches to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    #[default]
    First,
    Last,
    Random,
    /// As a JSON list.
    All,
}

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { json = \"$.token\" }"
)]
pub(crate) struct ExtractKeys {
    json: Option<JsonPath>,
    regex: Option<Pattern>,
    header: Option<String>,
    cookie: Option<String>,
    #[serde(default)]
    pick: Pick,
    default: Option<Scalar>,
}

impl TryFrom<ExtractKeys> for Extract {
    type Error = Invalid;

    fn try_from(keys: ExtractKeys) -> Result<Self, Invalid> {
        let subject = match (keys.json, keys.header, keys.cookie) {
            (Some(path), None, None) => Subject::Json(path),
            (None, Some(name), None) => Subject::Header(name),
            (None, None, Some(name)) => Subject::Cookie(name),
            (None, None, None) if keys.regex.is_some() => Subject::Body,
            _ => {
                return Err(Invalid::new(
                    "a value is extracted from one place",
                    "name one of json, regex, header and cookie",
                ));
            }
        };
        Ok(Self {
            subject,
            pattern: keys.regex,
            pick: keys.pick,
            default: keys.default,
        })
    }
}
