//! A user's variables, and the values of placeholders.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rand::distr::{Alphanumeric, SampleString};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::value::RawValue;
use testrig_os::shell::Piece;
use testrig_plan::{Comparison, Condition, Filter, Part, Scalar, Secrets, Template, Term};
use testrig_secrets::Mask;
use url::Url;

use crate::shared_variables::{SharedVariable, SharedVariables};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value<'a> {
    pub text: Cow<'a, str>,
    /// The text is JSON, and no string.
    pub is_json: bool,
}

impl<'a> Value<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        let (text, is_json) = (text.into(), false);
        Self { text, is_json }
    }

    pub(crate) fn json(text: impl Into<Cow<'a, str>>) -> Self {
        let (text, is_json) = (text.into(), true);
        Self { text, is_json }
    }

    /// What a piece of valid JSON stands for.
    pub fn read(json: &'a str) -> Self {
        match json
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
        {
            None => Self::json(json),
            Some(text) if !text.contains('\\') => Self::text(text),
            Some(text) => serde_json::from_str::<String>(json).map_or(Self::text(text), Self::text),
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        Value {
            text: self.text.into_owned().into(),
            is_json: self.is_json,
        }
    }

    pub(crate) fn borrowed(&self) -> Value<'_> {
        Value {
            text: Cow::Borrowed(&self.text),
            is_json: self.is_json,
        }
    }

    pub(crate) fn to_json(&self) -> String {
        match self.is_json {
            true => self.text.to_string(),
            false => serde_json::Value::from(&*self.text).to_string(),
        }
    }

    /// The items, if the value is a JSON list.
    pub(crate) fn items(&self) -> Option<Vec<Value<'_>>> {
        let items: Vec<&RawValue> =
            serde_json::from_str(Some(&self.text).filter(|_| self.is_json)?).ok()?;
        Some(
            items
                .into_iter()
                .map(|item| Value::read(item.get()))
                .collect(),
        )
    }

    /// Text that reads as a number is one beside a number, and in any comparison of size.
    pub(crate) fn is(&self, how: Comparison, other: &Value<'_>) -> bool {
        let number = |value: &Value<'_>| value.text.trim().parse::<f64>().ok();
        let numbers = || number(self).zip(number(other));
        match how {
            Comparison::Equal if self.text == other.text => true,
            // Floating point would take two long ids for the same.
            Comparison::Equal
                if [self, other]
                    .iter()
                    .all(|one| one.text.parse::<i128>().is_ok()) =>
            {
                (self.is_json || other.is_json) && self.text.parse::<i128>() == other.text.parse()
            }
            Comparison::Equal => {
                (self.is_json || other.is_json) && numbers().is_some_and(|(a, b)| a == b)
            }
            Comparison::Unequal => !self.is(Comparison::Equal, other),
            Comparison::Contains => match self.items() {
                Some(items) => items.iter().any(|item| item.is(Comparison::Equal, other)),
                None => memchr::memmem::find(self.text.as_bytes(), other.text.as_bytes()).is_some(),
            },
            Comparison::Lacks => !self.is(Comparison::Contains, other),
            _ => numbers().is_some_and(|(a, b)| how.of_numbers(a, b)),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.is_json && self.text == "null"
    }

    fn is_true(&self) -> bool {
        let text = self.text.trim();
        !["", "false", "null", "0", "[]"]
            .iter()
            .any(|no| text.eq_ignore_ascii_case(no))
    }
}

/// What is the same for all users of a worker.
#[derive(Debug, Default)]
pub struct Facts {
    pub secrets: Secrets,
    /// The variables that a plan uses as credentials.
    pub secret_variables: BTreeSet<String>,
    pub seed: u64,
    pub agent_id: u32,
    pub agent_name: String,
    /// A user reads these variables where it has no variable of the same name.
    pub shared: OnceLock<SharedVariables>,
}

/// Why something cannot be filled in.
pub(crate) type FillError = String;

/// What one user's placeholders stand for.
#[derive(Debug)]
pub struct Scope {
    facts: Arc<Facts>,
    pub user: u64,
    pub iteration: u64,
    /// Variables are few, so a search is quicker than a map.
    variables: Vec<(Box<str>, Value<'static>)>,
    /// The pages that links were found on, by the variables that hold them.
    pages: Vec<(Box<str>, Url)>,
    /// Made on first use. Each user has its own stream of the run's seed.
    random: RefCell<Option<Box<ChaCha8Rng>>>,
}

impl Scope {
    pub fn new(facts: Arc<Facts>, user: u64) -> Self {
        Self {
            facts,
            user,
            iteration: 0,
            variables: Vec::new(),
            pages: Vec::new(),
            random: RefCell::default(),
        }
    }

    pub fn set(&mut self, name: &str, value: Option<Value<'static>>) {
        let known = self
            .variables
            .iter()
            .position(|(known, _)| **known == *name);
        match (known, value) {
            (Some(index), Some(value)) => self.variables[index].1 = value,
            (Some(index), None) => _ = self.variables.swap_remove(index),
            (None, value) => self
                .variables
                .extend(value.map(|value| (name.into(), value))),
        }
    }

    /// Sets each variable in turn.
    pub fn assign(&mut self, variables: &[(String, Scalar)]) -> Result<(), FillError> {
        for (name, scalar) in variables {
            self.set(name, Some(self.scalar(scalar)?.into_owned()));
            if !self.pages.is_empty() || self.shared().next().is_some() {
                self.set_page(name, self.page_of(scalar.template.parts()).cloned());
            }
        }
        Ok(())
    }

    pub(crate) fn set_page(&mut self, name: &str, page: Option<Url>) {
        self.pages.retain(|(known, _)| **known != *name);
        self.pages.extend(page.map(|page| (name.into(), page)));
    }

    /// The page on which the link was found that a text starts with.
    pub(crate) fn page_of(&self, parts: &[Part]) -> Option<&Url> {
        let found = self
            .pages
            .iter()
            .find(|(name, _)| starts_with_variable(parts, name));
        let is_start = |one: &&SharedVariable| {
            starts_with_variable(parts, &one.name) && self.own(&one.name).is_none()
        };
        (found.map(|(_, page)| page)).or_else(|| self.shared().find(is_start)?.page.as_ref())
    }

    /// Tells a mask of the variables that are secret by their use, their name or their shape.
    pub(crate) fn teach(&self, mask: &mut Mask) {
        let own = self
            .variables
            .iter()
            .map(|(name, value)| (&**name, &*value.text));
        for (name, text) in own.chain(self.shared().map(|one| (&*one.name, &*one.text))) {
            match self.facts.secret_variables.contains(name) {
                true => mask.add_credential(text),
                false => mask.add_field(name, text),
            }
        }
    }

    fn shared(&self) -> impl Iterator<Item = &SharedVariable> {
        self.facts.shared.get().into_iter().flat_map(|all| &all.0)
    }

    #[inline]
    fn own(&self, name: &str) -> Option<Value<'_>> {
        let found = self.variables.iter().find(|(known, _)| **known == *name);
        found.map(|(_, value)| value.borrowed())
    }

    pub(crate) fn get(&self, name: &str) -> Option<Value<'_>> {
        self.own(name).or_else(|| {
            let shared = self.shared().find(|one| one.name == name)?;
            Some(Value {
                text: Cow::Borrowed(&shared.text),
                is_json: shared.is_json,
            })
        })
    }

    /// The variables that have one of these names.
    pub fn to_shared(&self, names: BTreeSet<&str>) -> SharedVariables {
        let variables = names.into_iter().filter_map(|name| {
            let Value { text, is_json } = self.own(name)?;
            let page = self.pages.iter().find(|(known, _)| **known == *name);
            let page = page.map(|(_, page)| page.clone());
            Some(SharedVariable {
                name: name.to_owned(),
                text: text.into_owned(),
                is_json,
                page,
            })
        });
        SharedVariables(variables.collect())
    }

    pub fn json_of(&self, name: &str) -> Option<serde_json::Value> {
        self.get(name)?.to_json().parse().ok()
    }

    pub fn draw<T>(&self, draw: impl FnOnce(&mut ChaCha8Rng) -> T) -> T {
        draw(self.random.borrow_mut().get_or_insert_with(|| {
            let mut random = ChaCha8Rng::seed_from_u64(self.facts.seed);
            random.set_stream(self.user);
            random.into()
        }))
    }

    pub(crate) fn value<'a>(&'a self, term: &'a Term) -> Result<Value<'a>, FillError> {
        fn number(number: impl itoa::Integer) -> Value<'static> {
            Value::json(itoa::Buffer::new().format(number).to_owned())
        }
        let now = || {
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
        };
        let moment =
            |since| Value::text(humantime::format_rfc3339_seconds(UNIX_EPOCH + since).to_string());
        Ok(match term {
            Term::Text(text) => Value::text(text),
            Term::Json(text) => Value::json(text),
            Term::Variable(name) => self
                .get(name)
                .ok_or_else(|| format!("{name} has no value"))?,
            Term::Secret(name) => Value::text(self.facts.secrets.get(name).unwrap_or_default()),
            Term::UserId => number(self.user),
            Term::IterationId => number(self.iteration),
            Term::AgentId => number(self.facts.agent_id),
            Term::AgentName => Value::text(&self.facts.agent_name),
            Term::Now => moment(now()),
            Term::UnixSeconds => number(now().as_secs()),
            Term::UnixMilliseconds => number(now().as_millis()),
            Term::Uuid => {
                let uuid = uuid::Builder::from_random_bytes(self.draw(|r| r.random()));
                Value::text(uuid.into_uuid().to_string())
            }
            &Term::Integer(from, to) => number(self.draw(|r| r.random_range(from..=to))),
            &Term::Letters(count) => {
                Value::text(self.draw(|r| Alphanumeric.sample_string(r, count)))
            }
            &Term::Time(from, to) => moment(Duration::from_secs(
                self.draw(|r| r.random_range(from..=to)),
            )),
            Term::Choice(terms) => {
                let chosen = self.value(&terms[self.draw(|r| r.random_range(0..terms.len()))])?;
                match chosen.items().filter(|_| terms.len() == 1) {
                    None => chosen,
                    Some(items) if items.is_empty() => {
                        return Err("the list to choose from is empty".into());
                    }
                    Some(mut items) => items
                        .swap_remove(self.draw(|r| r.random_range(0..items.len())))
                        .into_owned(),
                }
            }
        })
    }

    pub(crate) fn filtered<'a>(
        &'a self,
        term: &'a Term,
        filter: Filter,
    ) -> Result<Value<'a>, FillError> {
        let value = self.value(term)?;
        match filter {
            Filter::None | Filter::Raw => Ok(value),
            Filter::Text => Ok(Value::text(value.text)),
            Filter::Url(_) | Filter::Form | Filter::Json(_) | Filter::Decoded => Ok(Value::text(
                crate::escape::filtered(&value.text, filter).into_owned(),
            )),
            Filter::Number => match value.text.trim() {
                text if text.parse::<serde_json::Number>().is_ok() => {
                    Ok(Value::json(text.to_owned()))
                }
                // A whole number may be written as 007, which JSON does not allow.
                text if let Ok(whole) = text.parse::<i64>() => Ok(Value::json(whole.to_string())),
                _ => Err(format!("'{}' is not a number", value.text)),
            },
        }
    }

    /// A placeholder that stands alone keeps its value's type.
    pub(crate) fn scalar<'a>(&'a self, scalar: &'a Scalar) -> Result<Value<'a>, FillError> {
        match scalar.template.parts() {
            _ if scalar.is_json => Ok(Value::json(scalar.template.as_str())),
            [Part::Placeholder(term, filter)] => self.filtered(term, *filter),
            [Part::Text(text)] => Ok(Value::text(text)),
            _ => self.fill(&scalar.template).map(Value::text),
        }
    }

    /// Fills a template in as a word of a command.
    pub fn word(&self, template: &Template) -> Result<Vec<Piece>, FillError> {
        let piece = |part: &Part| match part {
            Part::Text(text) => Ok(Piece::Written(text.to_string())),
            Part::Placeholder(term, Filter::Raw) => {
                Ok(Piece::Written(self.value(term)?.text.to_string()))
            }
            Part::Placeholder(term, filter) => Ok(Piece::Values(vec![
                self.filtered(term, *filter)?.text.to_string(),
            ])),
        };
        template.parts().iter().map(piece).collect()
    }

    fn fill(&self, template: &Template) -> Result<String, FillError> {
        let mut filled = String::new();
        for part in template.parts() {
            match part {
                Part::Text(text) => filled += text,
                Part::Placeholder(term, filter) => filled += &self.filtered(term, *filter)?.text,
            }
        }
        Ok(filled)
    }

    /// A variable with no value is equal to nothing, and contains nothing.
    pub(crate) fn holds(&self, condition: &Condition) -> bool {
        let left = self.value(&condition.left).ok();
        let holds = match &condition.right {
            None => left.is_some_and(|value| value.is_true()),
            Some((how, right)) => match left.zip(self.value(right).ok()) {
                Some((left, right)) => left.is(*how, &right),
                None => *how == Comparison::Unequal,
            },
        };
        holds != condition.negated
    }
}

pub(crate) fn starts_with_variable(parts: &[Part], name: &str) -> bool {
    let is_it = |leaf: &Term| matches!(leaf, Term::Variable(own) if own == name);
    matches!(parts, [Part::Placeholder(term, _), ..] if term.leaves().iter().any(is_it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(seed: u64, user: u64) -> Scope {
        let facts = Facts {
            seed,
            ..Facts::default()
        };
        Scope::new(facts.into(), user)
    }

    #[test]
    fn a_seed_gives_each_user_its_own_values_every_time() {
        let text = "{{ random.uuid }} {{ random.int(1, 1000000) }} {{ random.time('2026-01-01', '2026-12-31') }}";
        let fill = |seed, user| scope(seed, user).word(&text.parse().unwrap()).unwrap();
        assert_eq!(fill(7, 1), fill(7, 1));
        assert_ne!(fill(7, 1), fill(7, 2));
        assert_ne!(fill(7, 1), fill(8, 1));
    }

    #[test]
    fn conditions_compare_numbers_as_numbers() {
        let mut scope = scope(1, 1);
        for (name, json) in [
            ("stock", "\"10\""),
            ("id", "9007199254740993"),
            ("tags", "[12, \"a\"]"),
        ] {
            scope.set(name, Some(Value::read(json)));
        }
        for (text, expected) in [
            ("stock > 9", true),
            ("{{ stock }} == 10.0", true),
            ("stock == '010'", false),
            ("id == 9007199254740992", false),
            ("tags contains 12", true),
            ("tags contains 1", false),
            ("coupon", false),
            ("not coupon", true),
            ("coupon != 'x'", true),
            ("coupon < 1", false),
        ] {
            assert_eq!(scope.holds(&text.parse().unwrap()), expected, "{text}");
        }
    }
}
