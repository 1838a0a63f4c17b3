//! The filters of placeholders, as in `{{ next | url }}`. Plans and scripts share them.

use std::str::FromStr;

use crate::{Invalid, suggest};

/// The most times that one filter may be repeated. Each may double a value's length.
const MOST_REPEATS: u8 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    /// The value is escaped for where it lands.
    #[default]
    None,
    /// The value is not escaped.
    Raw,
    /// In JSON the value is a string, whatever it was.
    Text,
    /// In JSON the value is a number, though it was text.
    Number,
    /// The value is percent-encoded so many times, as for a URL within a header or within JSON.
    Url(u8),
    /// The value is percent-encoded, with `+` for a space.
    Form,
    /// The value is escaped for so many strings of JSON within its place, as for GraphQL within JSON.
    Json(u8),
    /// The value's percent escapes are undone first, as pages do with a cookie.
    Decoded,
}

const NAMES: [(&str, Filter); 7] = [
    ("raw", Filter::Raw),
    ("text", Filter::Text),
    ("number", Filter::Number),
    ("url", Filter::Url(1)),
    ("form", Filter::Form),
    ("json", Filter::Json(1)),
    ("decoded", Filter::Decoded),
];

impl Filter {
    /// Writes the placeholder that passes `term` through this filter.
    pub fn placeholder(self, term: &str) -> String {
        let (once, times) = match self {
            Self::Url(times) => (Self::Url(1), times),
            Self::Json(times) => (Self::Json(1), times),
            _ => (self, 1),
        };
        let named = NAMES.iter().find(|(_, filter)| *filter == once);
        let step = named.map_or(String::new(), |(name, _)| format!(" | {name}"));
        format!("{{{{ {term}{} }}}}", step.repeat(times.into()))
    }

    /// Reads what follows the first `|` of a placeholder.
    pub fn named(text: &str) -> Option<Self> {
        text.split('|').try_fold(Self::None, |before, name| {
            let (_, next) = NAMES.into_iter().find(|(own, _)| *own == name.trim())?;
            match (before, next) {
                (Self::None, _) => Some(next),
                (Self::Url(times @ ..MOST_REPEATS), Self::Url(_)) => Some(Self::Url(times + 1)),
                (Self::Json(times @ ..MOST_REPEATS), Self::Json(_)) => Some(Self::Json(times + 1)),
                _ => None,
            }
        })
    }
}

impl FromStr for Filter {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let filter = Self::named(text).or(text.is_empty().then_some(Self::None));
        filter.ok_or_else(|| {
            let advice = suggest(text, &NAMES.map(|(name, _)| name));
            Invalid::new(format!("`{text}` is not a filter"), advice)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Part, Template, Term};

    #[test]
    fn each_filter_is_read_as_it_is_written() {
        let others = [Filter::None, Filter::Url(2), Filter::Json(MOST_REPEATS)];
        for filter in NAMES.map(|(_, filter)| filter).into_iter().chain(others) {
            let template: Template = filter.placeholder("a").parse().unwrap();
            let expected = Part::Placeholder(Term::Variable("a".into()), filter);
            assert_eq!(template.parts(), [expected]);
        }
    }
}
