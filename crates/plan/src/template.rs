//! Text with placeholders, such as `/items/{{ item }}`.

use std::ops::Range;
use std::str::FromStr;
use std::time::UNIX_EPOCH;

use crate::error::suggest;
use crate::{Filter, Invalid, written_as_text};

const LONGEST_RANDOM_TEXT: i64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template {
    written: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Placeholder(Term, Filter),
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Text(String),
    /// A number, `true`, `false` or `null`.
    Json(String),
    /// A variable, by its name as `variable_name` spells it.
    Variable(String),
    Secret(String),
    UserId,
    IterationId,
    AgentId,
    AgentName,
    Now,
    UnixSeconds,
    UnixMilliseconds,
    Uuid,
    Integer(i64, i64),
    Letters(usize),
    /// One of several, or one item of the only one.
    Choice(Vec<Term>),
    /// Between two moments, in seconds since 1970.
    Time(u64, u64),
}

/// Makes `First Name` in a spreadsheet and `first_name` in a plan the same.
pub fn variable_name(written: &str) -> String {
    let words = written.split(|c: char| c.is_whitespace() || c == '-' || c == '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

/// The text before and after the first `sign` that is not within quotes or brackets.
pub(crate) fn split_outside<'a>(text: &'a str, sign: &str) -> Option<(&'a str, &'a str)> {
    let (mut quote, mut depth) = (None, 0);
    for (at, letter) in text.char_indices() {
        match (quote, letter) {
            (None, _) if depth == 0 && text[at..].starts_with(sign) => {
                return Some((&text[..at], &text[at + sign.len()..]));
            }
            (None, '"' | '\'') => quote = Some(letter),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            (Some(open), _) if open == letter => quote = None,
            _ => {}
        }
    }
    None
}

impl Template {
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.parts.iter().flat_map(|part| match part {
            Part::Text(_) => &[],
            Part::Placeholder(term, _) => term.leaves(),
        })
    }

    /// Each part, with its place in what is written.
    pub(crate) fn places(&self) -> impl Iterator<Item = (Range<usize>, &Part)> {
        let mut end = 0;
        self.parts.iter().map(move |part| {
            let (start, rest) = (end, &self.written[end..]);
            end += match part {
                Part::Text(text) => text.len(),
                Part::Placeholder(..) => {
                    rest.len() - split_outside(rest, "}}").unwrap_or_default().1.len()
                }
            };
            (start..end, part)
        })
    }

    /// The template as it is written, but with all that is no placeholder changed.
    pub fn with_text(&self, change: impl Fn(&str) -> String) -> String {
        let changed = self.places().map(|(place, part)| match part {
            Part::Text(text) => change(text),
            Part::Placeholder(..) => self.written[place].to_owned(),
        });
        changed.collect()
    }
}

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(written: &str) -> Result<Self, Invalid> {
        let (mut parts, mut rest) = (Vec::new(), written);
        while let Some((before, after)) = rest.split_once("{{") {
            // In `{{{ x }}`, the first brace is text.
            let braces = after.len() - after.trim_start_matches('{').len();
            let text = &rest[..before.len() + braces];
            parts.extend((!text.is_empty()).then(|| Part::Text(text.to_owned())));
            let (inside, after) = split_outside(&after[braces..], "}}").ok_or_else(|| {
                let advice = "close it with }}; for the braces themselves, write {{ '{{' }}";
                Invalid::new("a `{{` is never closed", advice)
            })?;
            let (term, filter) = split_outside(inside, "|").unwrap_or((inside, ""));
            parts.push(Part::Placeholder(term.parse()?, filter.trim().parse()?));
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Text(rest.to_owned())));
        let written = written.to_owned();
        Ok(Self { written, parts })
    }
}

written_as_text!(Template.written, "text in quotes");

const BUILT_IN: [(&str, Term); 8] = [
    ("user.id", Term::UserId),
    ("iteration.id", Term::IterationId),
    ("agent.id", Term::AgentId),
    ("agent.name", Term::AgentName),
    ("time.now", Term::Now),
    ("time.unix", Term::UnixSeconds),
    ("time.unix_ms", Term::UnixMilliseconds),
    ("random.uuid", Term::Uuid),
];

/// Variables that a plan is given once its target is known.
pub const OF_THE_TARGET: [&str; 2] = ["target.url", "target.host"];

const FUNCTIONS: [&str; 4] = [
    "random.int(1, 100)",
    "random.string(8)",
    "random.choice('a', 'b')",
    "random.time('2026-01-01', '2026-12-31')",
];

impl Term {
    /// The term itself, or what it chooses from.
    pub fn leaves(&self) -> &[Self] {
        match self {
            Self::Choice(terms) => terms,
            _ => std::slice::from_ref(self),
        }
    }

    fn call(name: &str, mut list: &str) -> Option<Self> {
        let mut arguments = Vec::new();
        while !list.trim().is_empty() {
            let (argument, rest) = split_outside(list, ",").unwrap_or((list, ""));
            // Calls do not nest.
            if split_outside(argument, "(").is_some() {
                return None;
            }
            arguments.push(argument.parse().ok()?);
            list = rest;
        }
        let moment = |text: &str| {
            let whole = format!("{text}{}", if text.len() == 10 { "T00:00:00" } else { "" });
            let time = humantime::parse_rfc3339_weak(&whole).ok()?;
            Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
        };
        let term = match (name, &arguments[..]) {
            ("random.int", [Self::Json(a), Self::Json(b)]) => {
                Self::Integer(a.parse().ok()?, b.parse().ok()?)
            }
            ("random.string", [Self::Json(length)]) => {
                let length = length.parse().ok();
                Self::Letters(length.filter(|n| (1..=LONGEST_RANDOM_TEXT).contains(n))? as usize)
            }
            ("random.time", [Self::Text(a), Self::Text(b)]) => Self::Time(moment(a)?, moment(b)?),
            ("random.choice", [_, ..]) => Self::Choice(arguments),
            _ => return None,
        };
        match term {
            Self::Integer(a, b) if a > b => None,
            Self::Time(a, b) if a > b => None,
            _ => Some(term),
        }
    }
}

impl FromStr for Term {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let quoted = |quote| {
            let inside = text.strip_prefix(quote)?.strip_suffix(quote)?;
            Some(inside).filter(|inside| !inside.contains(quote))
        };
        if let Some(inside) = quoted('"').or(quoted('\'')) {
            return Ok(Self::Text(inside.to_owned()));
        }
        if matches!(text, "true" | "false" | "null") || text.parse::<serde_json::Number>().is_ok() {
            return Ok(Self::Json(text.to_owned()));
        }
        let bare = text.trim_end_matches("()");
        if let Some((_, term)) = BUILT_IN.into_iter().find(|(name, _)| *name == bare) {
            return Ok(term);
        }
        if OF_THE_TARGET.contains(&text) {
            return Ok(Self::Variable(text.to_owned()));
        }
        let is_word = |word: &str| {
            word.chars()
                .all(|c| c.is_alphanumeric() || "_- ".contains(c))
        };
        match text.strip_prefix("env.") {
            Some(name) if !name.is_empty() && is_word(name) => {
                return Ok(Self::Secret(name.into()));
            }
            None if is_word(text) && !variable_name(text).is_empty() => {
                return Ok(Self::Variable(variable_name(text)));
            }
            _ => {}
        }
        let (name, list) = text.split_once('(').unwrap_or((text, ""));
        let call = list
            .strip_suffix(')')
            .and_then(|list| Self::call(name.trim(), list));
        call.ok_or_else(|| {
            let mut known: Vec<_> = BUILT_IN.map(|(name, _)| name).into();
            known.extend(OF_THE_TARGET);
            known.extend(FUNCTIONS);
            known.push("env.NAME");
            let start = format!("{name}(");
            let advice = match FUNCTIONS.iter().find(|one| one.starts_with(&start)) {
                Some(meant) => format!("write it like {meant}"),
                None => suggest(name, &known),
            };
            Invalid::new(format!("`{text}` is not a value"), advice)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Vec<Part> {
        text.parse::<Template>().unwrap().parts
    }

    #[test]
    fn braces_and_bars_within_quotes_are_text() {
        let plain = |term| Part::Placeholder(term, Filter::None);
        assert_eq!(parts("{{ '{{' }}"), [plain(Term::Text("{{".into()))]);
        let choices = vec![Term::Text("a|b, }}".into()), Term::Json("2".into())];
        assert_eq!(
            parts("{{random.choice('a|b, }}', 2)}}"),
            [plain(Term::Choice(choices))]
        );
        assert_eq!(
            parts("{{{ First Name | raw }}}"),
            [
                Part::Text("{".into()),
                Part::Placeholder(Term::Variable("first_name".into()), Filter::Raw),
                Part::Text("}".into())
            ]
        );
    }

    #[test]
    fn what_could_never_be_filled_in_is_refused() {
        for text in [
            "{{ a",
            "{{ }}",
            "{{ a | upper }}",
            "{{ a | url | json }}",
            "{{ a | json | json | json | json | json }}",
            "{{ env. }}",
            "{{ random.int(5, 1) }}",
            "{{ random.string(0) }}",
            "{{ random.choice() }}",
            "{{ random.choice(random.choice(1)) }}",
            "{{ random.time('01/02/2026', '2026-03-01') }}",
        ] {
            assert!(text.parse::<Template>().is_err(), "{text}");
        }
    }
}
