//! Links, which take a value from a response.

use std::borrow::Cow;

use crate::rules::{Part, Pattern};
use crate::{Response, json, placeholders};

/// How a value is written where a link finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Pick {
    First,
    Last,
    /// The largest whole number. A record that was just added has it, wherever a list shows that.
    Largest,
}

impl Pick {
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
    pub fn unnamed(source: Source, pick: Option<Pick>) -> Self {
        let name = String::new();
        Self { name, source, pick }
    }
    /// The attributes beside the name, which a script and a plan write alike.
    pub fn attributes(&self) -> Vec<(&'static str, String)> {
        let mut all = Vec::new();
        match &self.source {
            Source::Cookie(name) => all.push(("cookie", name.clone())),
            Source::Part(part, pattern, coding) => {
                all.extend(part.attribute());
                all.extend(pattern.as_ref().map(|one| ("regex", one.written.clone())));
                all.extend(coding.map(|coding| ("decode", coding.to_string())));
            }
        }
        all.extend(self.pick.map(|pick| ("pick", pick.to_string())));
        all
    }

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
                let values = values.filter(|value| *value != "null");
                values.map(json::text).collect()
            }
        };
        let wholes = wholes.iter().map(|whole| &**whole);
        let pick = self.pick.unwrap_or(Pick::First);
        let value = match pattern {
            Some(pattern) => {
                let found = wholes.flat_map(|whole| pattern.regex.captures_iter(whole));
                pick.among(
                    found.filter_map(|groups| Some(groups.iter().take(2).last()??.as_str())),
                )?
            }
            None => pick.among(wholes)?,
        };
        let value = coding.map_or(value.into(), |coding| coding.undo(value));
        Some(value.into_owned())
    }
}
