//! What a step reads from a response: to check it, or to keep it in a variable.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Invalid, JsonPath, Period, Scalar, StatusCheck, Template, written_as_text};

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
            let problem = format!("`{text}` is not a regular expression: {why}");
            Invalid::new(problem, advice)
        })
    }
}

written_as_text!(Pattern.0, "a regular expression in quotes");

/// A part of a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    #[strum(to_string = "header {0}")]
    Header(String),
    #[strum(to_string = "cookie {0}")]
    Cookie(String),
    #[strum(to_string = "body")]
    Body,
    #[strum(to_string = "{0}")]
    Json(JsonPath),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Compare(Comparison, Scalar),
    Matches(Pattern),
    Exists(bool),
    /// The number of the matches, or of the items of the only one.
    Count(usize),
    /// One of the matches, or of the items of the only one, passes all of these.
    Any(Vec<Test>),
}

impl Test {
    /// The test itself, or what it asks of one value.
    pub fn leaves(&self) -> &[Self] {
        match self {
            Self::Any(tests) => tests,
            _ => std::slice::from_ref(self),
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(how, value) => write!(f, "{how} {value}"),
            Self::Matches(pattern) => write!(f, "matches {pattern}"),
            Self::Exists(true) => f.write_str("exists"),
            Self::Exists(false) => f.write_str("is absent"),
            Self::Count(count) => write!(f, "counts {count}"),
            Self::Any(tests) => {
                let each = Vec::from_iter(tests.iter().map(Self::to_string));
                write!(f, "has one that {}", each.join(" and "))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    #[strum(to_string = "{0} {1}")]
    Of(Subject, Test),
    #[strum(to_string = "time < {0}")]
    Time(Period),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Expect {
    pub status: StatusCheck,
    pub checks: Vec<Check>,
}

impl Expect {
    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.tests().filter_map(|(_, test)| match test {
            Test::Compare(_, value) => Some(&value.template),
            _ => None,
        })
    }

    /// All that the step asks of the parts of a response.
    pub fn tests(&self) -> impl Iterator<Item = (&Subject, &Test)> {
        let parts = self.checks.iter().filter_map(|check| match check {
            Check::Of(subject, test) => Some((subject, test)),
            Check::Time(_) => None,
        });
        parts.flat_map(|(subject, test)| test.leaves().iter().map(move |leaf| (subject, leaf)))
    }
}

/// Where a variable's value is found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extract {
    pub subject: Subject,
    /// Narrows the subject to its first group, or to the whole match.
    pub pattern: Option<Pattern>,
    pub decode: Option<Decoding>,
    pub pick: Pick,
    /// Without a default, a step that finds nothing fails.
    pub default: Option<Scalar>,
}

/// The escapes that are undone in an extracted value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Decoding {
    Url,
    Html,
}

/// Which of several matches to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Pick {
    #[default]
    First,
    Last,
    /// The largest whole number. A record that was just added has it, wherever a list shows that.
    Largest,
    Random,
    /// All matches, as a JSON list.
    All,
}
