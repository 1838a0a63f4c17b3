//! Finds the places that had the value of a link in every pass, as "Order 8" has the id of the order that was just made.

use std::collections::{BTreeMap, BTreeSet};

use super::json::varies;
use super::values::Proposal;
use crate::compare::places_with;
use crate::rules::{Bounds, Constraint, GAP, Rule};
use crate::{Response, Script, placeholders};

/// A case may show the ids from so many cases before it, without using them.
const RECENT: usize = 20;

/// The values that links took, by the pass, the name and the case.
#[derive(Default)]
pub(super) struct Ids(BTreeMap<(usize, String, usize), String>);

impl Ids {
    pub fn add(&mut self, pass: usize, case: usize, links: Vec<(String, String)>) {
        for (name, value) in links {
            self.0.insert((pass, name, case), value);
        }
    }

    fn value(&self, pass: usize, name: &str, case: usize) -> Option<&str> {
        let range = (pass, name.to_owned(), 0)..=(pass, name.to_owned(), case);
        self.0.range(range).next_back().map(|(_, value)| &**value)
    }

    /// A rule that ties the place of a `proposal` to a link. `answers` are those of the case, each with its pass.
    pub fn tie(
        &self,
        script: &Script,
        number: usize,
        answers: &[(usize, &Response)],
        proposal: &Proposal,
    ) -> Option<Proposal> {
        let (case, rule) = (&script.cases[number], &proposal.rule);
        if !matches!(rule.demand, Constraint::Shape(shape) if !shape.is_evident()) {
            return None;
        }
        let texts = case.request.texts().chain(case.response.texts());
        let own = BTreeSet::from_iter(texts.flat_map(placeholders::names));
        let recent = script.cases[..=number].iter().rev().take(RECENT);
        let recent = recent.flat_map(|case| &case.links).map(|link| &*link.name);
        // A count can rise in step with an id. So the words must name the thing, or the case must be about it.
        let names = own.iter().copied().chain(recent);
        let (named, others): (Vec<_>, Vec<_>) = names.partition(|name| is_named(name, rule));
        let others = others
            .into_iter()
            .filter(|name| own.contains(name) && rule.bounds.least.is_none());
        named.into_iter().chain(others).find_map(|name| {
            let value = |(pass, _): &(usize, _)| self.value(*pass, name, number);
            let values = answers.iter().map(value).collect::<Option<Vec<_>>>()?;
            let was_seen = |value: &&str| proposal.values.iter().any(|own| own == value);
            if !varies(values.iter()) || !values.iter().all(was_seen) {
                return None;
            }
            let text = rule.quoted_text().map(str::to_owned);
            let demand = Constraint::Linked(name.to_owned());
            let mut tie = Proposal::of(&rule.part, text, demand, Bounds::default())?;
            let pairs = answers.iter().zip(values);
            let counts = pairs.map(|((_, answer), value)| places_with(&tie.rule, answer, value));
            let least = counts.min().filter(|&least| least > 0)?;
            tie.rule.bounds.least = (least > 1).then_some(least as f64);
            Some(tie)
        })
    }
}

/// Whether a rule's key, or the last word before its gap, is the thing that a link is named for: `order` for `order_id`.
fn is_named(link: &str, rule: &Rule) -> bool {
    let lead = match &rule.text {
        Some((text, _)) => text.split(GAP).next().map(str::to_owned),
        None => rule.part.attribute().map(|(_, name)| name),
    };
    let noun = |text: &str| {
        let is_noun = |word: &String| {
            word.starts_with(char::is_alphabetic)
                && !["id", "no", "nr", "number"].contains(&&**word)
        };
        testrig_secrets::words(text).into_iter().rfind(is_noun)
    };
    noun(link).is_some_and(|own| Some(own) == lead.and_then(|lead| noun(&lead)))
}
