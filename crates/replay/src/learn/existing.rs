//! What becomes of the rules that a script has already. Learning may make one stricter, and never looser.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::values::{Proposal, Values};
use crate::json::{self, Kind};
use crate::placeholders::{self, PlaceholderNumbers};
use crate::rules::{Constraint, Part, Role, Rule};
use crate::script::RulePlace;
use crate::shapes::Shape;
use crate::{Case, Script};

/// What the cases that a rule is for have shown.
#[derive(Default)]
struct RuleUsage {
    /// Some cases were not played, or got another status.
    is_partly_unseen: bool,
    /// Something within the rule's part varied.
    has_varied: bool,
    /// What the rule's very spot held, where that varied.
    values: Vec<String>,
    /// The kinds that the rule's spot was recorded with.
    kinds: Vec<Option<Kind>>,
}

pub(super) struct Review {
    /// Each of these rules is taken out, or has another in its place.
    pub changes: BTreeMap<RulePlace, Option<Rule>>,
    /// The rules that accept anything, where nothing that was seen says what they should ask for.
    pub blind: Vec<RulePlace>,
}

fn is_loose(rule: &Rule) -> bool {
    rule.text.is_none() && matches!(rule.demand, Constraint::Any | Constraint::List)
}

/// Whether `inner` is `outer`, or within it.
fn holds(outer: &Part, inner: &Part) -> bool {
    match (outer, inner) {
        (Part::Json(outer), Part::Json(inner)) => {
            (0..=inner.0.len()).any(|end| outer.matches(&inner.0[..end]))
        }
        (Part::Body, Part::Json(_)) => true,
        _ => is_same(outer, inner),
    }
}

fn is_same(own: &Part, other: &Part) -> bool {
    match (own, other) {
        (Part::Json(own), Part::Json(other)) => own.matches(&other.0),
        (Part::Header(own), Part::Header(other)) => own.eq_ignore_ascii_case(other),
        _ => own == other,
    }
}

/// Whether `old` has settled what `new` is about.
fn settles(old: &Rule, new: &Rule) -> bool {
    let is_about_values = |rule: &Rule| {
        matches!(
            rule.demand,
            Constraint::Shape(_)
                | Constraint::Like(_)
                | Constraint::Counts(..)
                | Constraint::Starts(_)
                | Constraint::Same
                | Constraint::Any
        )
    };
    let texts = [old, new].map(Rule::quoted_text);
    let is_choice = matches!(
        &new.demand,
        Constraint::Or(_) | Constraint::Line(Role::Varying, _)
    ) && matches!(old.demand, Constraint::Same | Constraint::Like(_));
    matches!(
        (&old.demand, &new.demand),
        (Constraint::Since(_), Constraint::Since(_))
    ) || is_loose(old) && holds(&old.part, &new.part)
        || is_same(&old.part, &new.part)
            && (texts[0].is_none() || texts[0] == texts[1])
            && (old.demand == new.demand
                || is_about_values(old) && (is_about_values(new) || is_choice))
}

impl Review {
    /// `proposed` has an entry for each case that was seen.
    pub fn of(script: &Script, proposed: &BTreeMap<usize, Vec<Proposal>>) -> Self {
        let mut uses = BTreeMap::<_, RuleUsage>::new();
        for (number, case) in script.cases.iter().enumerate() {
            for (place, rule) in script.placed_rules(number) {
                let used = uses.entry(place).or_default();
                used.is_partly_unseen |= !proposed.contains_key(&number);
                for proposal in proposed.get(&number).into_iter().flatten() {
                    let new = &proposal.rule;
                    used.has_varied |= holds(&rule.part, &new.part);
                    if rule.part == new.part && rule.quoted_text() == new.quoted_text() {
                        used.values.extend(proposal.values.iter().cloned());
                    }
                }
                used.kinds
                    .extend(is_loose(rule).then(|| kind_at(&rule.part, case)));
            }
        }
        let (mut changes, mut blind) = (BTreeMap::new(), Vec::new());
        for (place, used) in uses {
            let rule = script.rule_at(place);
            let change = match &rule.demand {
                _ if used.is_partly_unseen => None,
                Constraint::List => Some(None),
                Constraint::Any if is_loose(rule) && used.has_varied => Some(None),
                Constraint::Any if is_loose(rule) => by_kind(rule, &used.kinds).map(Some),
                Constraint::Any | Constraint::Shape(_)
                    if rule.kind.is_some() || place.case.is_some() || script.cases.len() == 1 =>
                {
                    tightened(rule, &used.values).map(Some)
                }
                _ => None,
            };
            match change {
                Some(change) => _ = changes.insert(place, change),
                None => blind.extend(is_loose(rule).then_some(place)),
            }
        }
        Self { changes, blind }
    }

    /// The rules that hold for a case from now on, apart from new ones.
    pub fn rules_of<'a>(
        &'a self,
        script: &'a Script,
        case: usize,
    ) -> impl Iterator<Item = &'a Rule> {
        let rules = script.placed_rules(case);
        rules
            .filter_map(|(place, rule)| self.changes.get(&place).map_or(Some(rule), Option::as_ref))
    }

    pub fn is_settled(&self, script: &Script, case: usize, new: &Rule) -> bool {
        self.rules_of(script, case).any(|old| settles(old, new))
    }
}

fn kind_at(part: &Part, case: &Case) -> Option<Kind> {
    let Part::Json(path) = part else { return None };
    let text = placeholders::string(PlaceholderNumbers::default().put(case.response.bytes()));
    let values = json::find_all(path, json::root(&text)?);
    values.into_iter().map(Kind::of).all_equal_value().ok()
}

/// A value that may be anything, and that did not vary, may still change, as a version does. It keeps its type.
fn by_kind(rule: &Rule, kinds: &[Option<Kind>]) -> Option<Rule> {
    let name = match kinds.iter().all_equal_value().ok()? {
        Some(Kind::String) => "text",
        Some(Kind::Number) => "number",
        Some(Kind::Boolean) => "boolean",
        _ => return None,
    };
    let demand = Constraint::Shape(Shape::named(name)?);
    Rule::new(rule.kind.clone(), rule.part.clone(), None, demand).ok()
}

/// The rule with the strictest shape of the `values`, if they all fit it as it is.
fn tightened(rule: &Rule, values: &[String]) -> Option<Rule> {
    let values = Vec::from_iter(values.iter().map(String::as_str));
    let text = rule.quoted_text().map(str::to_owned);
    let seen = Values::of(values.first()?, &values[1..], true)?;
    let new = seen.propose(&rule.part, text, false)?.rule;
    let is_stricter = match (&rule.demand, &new.demand) {
        // A narrow shape is what it is, whatever a few passes happen to show.
        (Constraint::Shape(old), Constraint::Shape(new)) => {
            ["time", "number", "token", "text"].contains(&old.name()) && new < old
        }
        _ => true,
    };
    let fits = rule.bounds == Default::default() && values.iter().all(|value| rule.fits(value));
    (is_stricter && fits).then(|| Rule {
        kind: rule.kind.clone(),
        ..new
    })
}
