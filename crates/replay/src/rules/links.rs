//! Links, which take a value from a response.

use std::borrow::Cow;

use crate::rules::{Part, Pattern};
use crate::{Response, json, placeholders};

/// How a value is written where a link finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coding {
    Url,
    Html,
}

impl Coding {
    pub fn undo(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Url => placeholders::decoded(text),
            Self::Html => htmlize::unescape_attribute(text),
        }
    }
}

/// Which of several values a link takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pick {
    First,
    Last,
    /// The largest whole number. A record that was just added has it, wherever a list shows that.
    Largest,
}

impl Pick {
    pub const ALL: [Self; 3] = [Self::First, Self::Last, Self::Largest];

    pub fn name(self) -> &'static str {
        ["first", "last", "largest"][self as usize]
    }

    fn among<'a>(self, mut values: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        match self {
            Self::First => values.next(),
            Self::Last => values.last(),
            Self::Largest => {
                let numbers = values.filter_map(|value| Some((value.parse::<u128>().ok()?, value)));
                numbers.max().map(|(_, value)| value)
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Cookie(String),
    /// The part, or the first group of a pattern in it.
    Part(Part, Option<Pattern>, Option<Coding>),
}

/// A value that a response gives, for it and later cases to use by name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub name: String,
    pub source: Source,
    /// Which match to take. With none, the path leads to one value, and the pattern's first match counts.
    pub pick: Option<Pick>,
}

impl Link {
    /// A cookie is not found here: it comes from the jar.
    pub fn find(&self, response: &Response) -> Option<String> {
        let Source::Part(part, pattern, coding) = &self.source else {
            return None;
        };
        let wholes = match part {
            Part::Body => vec![response.text()?.into()],
            Part::Header(name) => response.lines(name).map(Cow::from).collect(),
            Part::Json(path) => {
                let values = json::find_all(path, response.text()?).into_iter();
                values
                    .filter(|value| *value != "null")
                    .map(json::text)
                    .collect()
            }
        };
        let (wholes, pick) = (
            wholes.iter().map(|whole| &**whole),
            self.pick.unwrap_or(Pick::First),
        );
        let value = match pattern {
            Some(pattern) => {
                let found = wholes.flat_map(|whole| pattern.regex.captures_iter(whole));
                pick.among(
                    found.filter_map(|groups| Some(groups.iter().take(2).last()??.as_str())),
                )?
            }
            None => pick.among(wholes)?,
        };
        Some(
            coding
                .map_or(value.into(), |coding| coding.undo(value))
                .into_owned(),
        )
    }
}
