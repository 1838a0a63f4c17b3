//! Places that must have the value of a link, as the heading of a new record's page has its id.

use std::borrow::Cow;

use testrig_plan::Filter;

use super::{CompareOptions, Difference};
use crate::placeholders::{MISSING_MARK, PlaceholderNumbers};
use crate::rules::{Constraint, GAP, Part, Rule, template};
use crate::{Response, json};

/// How many of the places that a rule is about have this value.
pub(crate) fn places_with(rule: &Rule, response: &Response, value: &str) -> usize {
    let text = response.text().unwrap_or_default();
    let wholes: Vec<Cow<'_, str>> = match &rule.part {
        Part::Body => template::lines(text).into_iter().map(Cow::from).collect(),
        Part::Header(name) => response.lines(name).map(Cow::from).collect(),
        Part::Json(path) => Vec::from_iter(json::find_all(path, text).into_iter().map(json::text)),
    };
    let count = |whole: &Cow<'_, str>| match &rule.text {
        Some((_, pattern)) => pattern
            .regex
            .captures_iter(whole)
            .filter(|found| &found[1] == value)
            .count(),
        None => usize::from(whole.trim() == value),
    };
    wholes.iter().map(count).sum()
}

impl CompareOptions<'_> {
    /// The difference, if a rule ties a place to a link and the place has another value.
    pub(super) fn unlinked(&self, rule: &Rule, new: &Response) -> Option<Difference> {
        let Constraint::Linked(name) = &rule.demand else {
            return None;
        };
        let placeholder = Filter::None.placeholder(name);
        let value = (self.fill)(&placeholder);
        // A link with no value is a difference of its own case.
        if PlaceholderNumbers::is_one(&value) || value == MISSING_MARK {
            return None;
        }
        let count = places_with(rule, new, &value);
        let part = match &rule.part {
            Part::Body => "the text".to_owned(),
            Part::Header(name) => format!("the header {}", name.to_ascii_lowercase()),
            Part::Json(path) => format!("`{path}`"),
        };
        let wanted = rule.quoted_text().map_or(GAP, str::trim);
        let wanted = wanted.replacen(GAP, &placeholder, 1);
        (count == 0 || !rule.bounds.hold(count as f64))
            .then(|| Difference::plain(format!("{part} no longer has `{wanted}`")))
    }
}
