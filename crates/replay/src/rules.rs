//! Rules, which say what may vary in a response, and links, which take a value from one.

use std::borrow::Cow;
use std::fmt;

use regex::{Regex, RegexBuilder};
use testrig_plan::{Invalid, suggest};

use crate::blanks;
use crate::json::{self, Path};
use crate::shapes::Shape;

/// Stands for the part of a rule's `text` that varies.
pub(crate) const GAP: &str = "{}";

/// A part of a response.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Body,
    Json(Path),
    Header(String),
}

impl Part {
    /// As a script writes it.
    pub fn attribute(&self) -> Option<(&'static str, String)> {
        match self {
            Self::Body => None,
            Self::Json(path) => Some(("json", path.to_string())),
            Self::Header(name) => Some(("header", name.clone())),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub written: String,
    pub regex: Regex,
}

impl Pattern {
    /// It is compiled between `before` and `after`.
    pub fn new(written: &str, [before, after]: [&str; 2]) -> Result<Self, Invalid> {
        let built = RegexBuilder::new(&format!("{before}{written}{after}"))
            .size_limit(1 << 20)
            .build();
        let regex = built.map_err(|error| {
            let why = error.to_string();
            let why = why
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            Invalid::new(
                format!("`{written}` is not a regular expression: {why}"),
                "correct it",
            )
        })?;
        Ok(Self {
            written: written.to_owned(),
            regex,
        })
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.regex.as_str() == other.regex.as_str()
    }
}

/// What a rule asks of its part.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Demand {
    Shape(Shape),
    Like(Pattern),
    /// The same items, or lines, in any order.
    Unordered,
    /// Any number of items, each built like the first that was recorded.
    List,
    /// Anything, or nothing.
    Any,
    /// The recorded value, whatever an earlier rule says.
    Same,
}

impl Demand {
    const WORDS: [(&str, Self); 4] = [
        ("unordered", Self::Unordered),
        ("list", Self::List),
        ("any", Self::Any),
        ("same", Self::Same),
    ];

    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let shapes = Shape::ALL.map(|shape| (shape.name(), Self::Shape(shape)));
        shapes.into_iter().chain(Self::WORDS)
    }

    pub fn named(word: &str) -> Result<Self, Invalid> {
        let found = Self::all().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        found.map(|(_, demand)| demand).ok_or_else(|| {
            let known = Vec::from_iter(Self::all().map(|(name, _)| name));
            Invalid::new(format!("`{word}` is not a shape"), suggest(word, &known))
        })
    }

    pub fn like(pattern: &str) -> Result<Self, Invalid> {
        Pattern::new(pattern, ["^(?:", ")$"]).map(Self::Like)
    }

    /// As a script writes it.
    pub fn attribute(&self) -> (&'static str, String) {
        match self {
            Self::Like(pattern) => ("like", pattern.written.clone()),
            _ => (
                "is",
                Self::all()
                    .filter(|(_, one)| one == self)
                    .map(|(name, _)| name)
                    .collect(),
            ),
        }
    }
}

impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Like(pattern) => write!(f, "like `{}`", pattern.written),
            Self::Shape(Shape::Hex) => f.write_str("hexadecimal"),
            _ => write!(f, "a {}", self.attribute().1),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    /// The type of the cases that it is for. With none, it is for all.
    pub kind: Option<String>,
    pub part: Part,
    /// With one, the demand is only for its [`GAP`], wherever the part has that text.
    pub text: Option<(String, Pattern)>,
    pub demand: Demand,
}

impl Rule {
    pub fn new(
        kind: Option<String>,
        part: Part,
        text: Option<String>,
        demand: Demand,
    ) -> Result<Self, Invalid> {
        let Some(text) = text else {
            if matches!(
                (&demand, &part),
                (Demand::List, Part::Body) | (Demand::Unordered | Demand::List, Part::Header(_))
            ) {
                return Err(Invalid::new(
                    "this rule is for a list in JSON",
                    "name one, as in json=\"$.items\"",
                ));
            }
            return Ok(Self {
                kind,
                part,
                text: None,
                demand,
            });
        };
        let example = "write it like text=\"made at {}\" is=\"time\"";
        let (before, after) = text.split_once(GAP).ok_or(Invalid::new(
            "this text has no {} for the part that varies",
            example,
        ))?;
        let gap = match &demand {
            Demand::Shape(Shape::Text) | Demand::Any => ".*?",
            Demand::Shape(shape) => shape.pattern(),
            Demand::Like(pattern) => &pattern.written,
            _ => return Err(Invalid::new("a part of a text cannot be that", example)),
        };
        // A gap at an end of the text reaches to that end of its line.
        let start = if before.is_empty() { "(?mR:^)" } else { "" };
        let end = if after.is_empty() { "(?mR:$)" } else { "" };
        let around = [
            format!("{start}{}(", regex::escape(before)),
            format!("){}{end}", regex::escape(after)),
        ];
        let pattern = Pattern::new(gap, [&around[0], &around[1]])?;
        Ok(Self {
            kind,
            part,
            text: Some((text, pattern)),
            demand,
        })
    }

    /// Whether a whole value has the shape.
    pub fn fits(&self, value: &str) -> bool {
        match &self.demand {
            Demand::Shape(shape) => shape.fits(value),
            Demand::Like(pattern) => pattern.regex.is_match(value),
            demand => *demand == Demand::Any,
        }
    }
}

/// `text` without the gaps of these rules.
pub(crate) fn masked<'t, 'r>(text: &'t str, rules: impl Iterator<Item = &'r Rule>) -> Cow<'t, str> {
    let patterns = rules.filter_map(|rule| rule.text.as_ref());
    let found = patterns.flat_map(|(_, pattern)| pattern.regex.captures_iter(text));
    let mut gaps = Vec::from_iter(found.filter_map(|found| Some((found.get(1)?.range(), "\0"))));
    gaps.sort_by_key(|(span, _)| span.start);
    match gaps.is_empty() {
        true => text.into(),
        false => blanks::string(blanks::splice(text.as_bytes(), gaps)).into(),
    }
}

/// How a value is written where a link finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coding {
    Url,
    Html,
}

impl Coding {
    pub fn undo(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Url => blanks::decoded(text),
            Self::Html => quick_xml::escape::unescape(text).unwrap_or(text.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Cookie(String),
    /// The part, or the first group of a pattern in it.
    Part(Part, Option<Pattern>, Option<Coding>),
}

impl Source {
    /// A cookie is not found here: it comes from the jar.
    pub fn find(&self, response: &crate::Response) -> Option<String> {
        let Self::Part(part, pattern, coding) = self else {
            return None;
        };
        let whole = match part {
            Part::Body => response.text()?.into(),
            Part::Header(name) => response.header(name)?.into(),
            Part::Json(path) => json::text(
                path.find(response.text()?)
                    .filter(|value| *value != "null")?,
            ),
        };
        let value = match pattern {
            Some(pattern) => pattern
                .regex
                .captures(&whole)?
                .iter()
                .take(2)
                .last()??
                .as_str(),
            None => &whole,
        };
        Some(
            coding
                .map_or(value.into(), |coding| coding.undo(value))
                .into_owned(),
        )
    }
}

/// A value that a response gives, for it and later cases to use by name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub name: String,
    pub source: Source,
}
