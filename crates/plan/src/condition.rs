//! A step's `if`, such as `stock > 0`.

use std::str::FromStr;

use crate::template::split_outside;
use crate::{Comparison, Invalid, Term, written_as_text};

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    written: String,
    pub negated: bool,
    pub left: Term,
    /// The comparison and its right side. With none, `left` must be set, and not empty, `false`, `null` or 0.
    pub right: Option<(Comparison, Term)>,
}

impl Condition {
    pub(crate) fn terms(&self) -> impl Iterator<Item = &Term> {
        let right = self.right.iter().map(|(_, term)| term);
        right.chain([&self.left]).flat_map(Term::leaves)
    }
}

fn operand(text: &str) -> Result<Term, Invalid> {
    let text = text.trim();
    let within = text
        .strip_prefix("{{")
        .and_then(|rest| rest.strip_suffix("}}"));
    match within.unwrap_or(text).parse() {
        Ok(Term::Text(quoted)) if quoted.contains("{{") => Err(Invalid::new(
            "a placeholder within quotes is not filled in here",
            "write it like if = \"role == 'admin'\"",
        )),
        parsed => parsed,
    }
}

impl FromStr for Condition {
    type Err = Invalid;

    fn from_str(written: &str) -> Result<Self, Invalid> {
        let has = |sign: &str| split_outside(written, sign).is_some();
        if [" and ", " or ", "&&", "||"].into_iter().any(has) {
            return Err(Invalid::new(
                "a condition makes one comparison",
                "list those that must all hold, as in if = [\"stock > 0\", \"price < 50\"]",
            ));
        }
        let positive = written.trim().strip_prefix("not ");
        let text = positive.unwrap_or(written);
        let contains = [(" contains ", Comparison::Contains)];
        let mut signs = Comparison::SIGNS.into_iter().chain(contains);
        let found = signs.find_map(|(sign, how)| Some((split_outside(text, sign)?, how)));
        let (left, right) = match found {
            Some(((left, right), how)) => (left, Some((how, operand(right)?))),
            None if split_outside(text, "=").is_some() => {
                let advice = "write ==, as in if = \"role == 'admin'\"";
                return Err(Invalid::new("one = compares nothing", advice));
            }
            None => (text, None),
        };
        Ok(Self {
            written: written.to_owned(),
            negated: positive.is_some(),
            left: operand(left)?,
            right,
        })
    }
}

written_as_text!(
    Condition.written,
    "a condition in quotes, such as \"stock > 0\""
);
