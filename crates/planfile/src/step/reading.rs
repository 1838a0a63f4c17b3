//! A step's checks and extractions, from their keys.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use testrig_plan::{
    Check, Comparison, Decoding, Expect, Extract, Invalid, JsonPath, Pattern, Period, Pick, Scalar,
    StatusCheck, Subject, Test,
};

use crate::keys::OneOrMany;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, such as { status = 200 }")]
#[schemars(rename = "Expect")]
pub(crate) struct ExpectKeys {
    /// The statuses to accept. Default: any below 400.
    status: Option<OneOrMany<i64>>,
    /// Checks by a header's name. A plain value is text that the header contains.
    #[serde(default)]
    headers: IndexMap<String, Wanted>,
    /// A plain value is text that the body contains, also with HTML entities or JSON escapes.
    body: Option<OneOrMany<Wanted>>,
    /// Checks by JSONPath (RFC 9535), which is written in quotes. A plain value must be equal.
    #[serde(default)]
    json: IndexMap<String, Wanted>,
    /// The response must come sooner than this.
    time: Option<Period>,
}

/// A value, or a table of tests.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) enum Wanted {
    Plain(Scalar),
    /// Tests of the matches, with what is wanted of any one value.
    Tests(Vec<Test>, Option<Box<Wanted>>),
}

impl JsonSchema for Wanted {
    fn schema_name() -> Cow<'static, str> {
        "Check".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [Scalar::json_schema(generator), TestKeys::json_schema(generator)] })
    }
}

impl Wanted {
    pub fn add_to(self, checks: &mut Vec<Check>, subject: Subject, usual: Comparison) {
        let tests = self.into_tests(usual).into_iter();
        checks.extend(tests.map(|test| Check::Of(subject.clone(), test)));
    }

    /// A plain value is compared in the `usual` way.
    fn into_tests(self, usual: Comparison) -> Vec<Test> {
        match self {
            Self::Plain(value) => vec![Test::Compare(usual, value)],
            Self::Tests(mut tests, any) => {
                tests.extend(any.map(|any| Test::Any(any.into_tests(usual))));
                tests
            }
        }
    }
}

/// Tests of a value, which must all hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct TestKeys {
    /// The value is this.
    equals: Option<Scalar>,
    /// The value is not this.
    not: Option<Scalar>,
    /// The value has this text, or this item.
    contains: Option<Scalar>,
    /// The value lacks this text, or this item.
    lacks: Option<Scalar>,
    /// The value is a smaller number.
    below: Option<Scalar>,
    /// The value is no greater.
    at_most: Option<Scalar>,
    /// The value is no smaller.
    at_least: Option<Scalar>,
    /// The value is a greater number.
    above: Option<Scalar>,
    /// The value matches this regular expression.
    matches: Option<Pattern>,
    /// Whether the value is there.
    exists: Option<bool>,
    /// How many matches there are, or items in the only one.
    count: Option<u32>,
    /// Where a path finds several values, the other tests must hold for each. This check must hold
    /// for one of them, or for one item of a list.
    any: Option<Box<Wanted>>,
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
        let is_of_all = |test: &Test| matches!(test, Test::Exists(_) | Test::Count(_));
        if let Some(Self::Tests(tests, inner)) = keys.any.as_deref()
            && (inner.is_some() || tests.iter().any(is_of_all))
        {
            let problem = "`any` tests one value, so it has no exists, count or any";
            return Err(format!("{problem}\nwrite that beside it"));
        }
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
        Ok(Self::Tests(tests.collect(), keys.any))
    }
}

impl TryFrom<ExpectKeys> for Expect {
    type Error = Invalid;

    fn try_from(keys: ExpectKeys) -> Result<Self, Invalid> {
        let mut checks = Vec::new();
        let mut add = |subject, usual, wanted: Wanted| wanted.add_to(&mut checks, subject, usual);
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
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { json = \"$.token\" }"
)]
#[schemars(inline)]
pub(crate) struct ExtractKeys {
    /// A JSONPath, such as `"$.token"`.
    json: Option<JsonPath>,
    /// A regular expression for the body, or for what another key finds. The value is its first
    /// group, or else the whole match.
    regex: Option<Pattern>,
    /// A header's name.
    header: Option<String>,
    /// A cookie's name.
    cookie: Option<String>,
    /// The escapes to undo in the value. Default: the entities in what `regex` takes from HTML or
    /// XML.
    decode: Option<Decoding>,
    /// Which of several matches to keep. `"largest"` is for whole numbers, such as the id of a new
    /// record. `"all"` gives a list.
    #[serde(default)]
    pick: Pick,
    /// The value if nothing is found. Without one, the step fails.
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
            decode: keys.decode,
            pick: keys.pick,
            default: keys.default,
        })
    }
}
