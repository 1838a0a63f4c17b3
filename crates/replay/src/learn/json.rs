//! What varies in JSON.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use testrig_plan::{PlainPath, Segment};

use super::values::{Proposal, Values, names_count, size_rule};
use super::{gaps, groups, lists, spelling};
use crate::json::{self, DEEPEST, Kind};
use crate::rules::{Constraint, Part, Pattern};
use crate::shapes::{Family, Shape};
use crate::times::Clock;

/// A value that was seen so often, and always alike, is taken to be steady.
const ENOUGH: usize = 3;

/// How a spot varies.
#[derive(Clone, Debug)]
pub(super) enum Variation {
    /// The whole value varies, or a gap in this text.
    Values(Option<String>, Values),
    /// An example of each kind that it has had, and the kinds that were recorded.
    Kinds(BTreeSet<(Kind, String)>, BTreeSet<Kind>),
    /// The sizes of a list or an object.
    Sizes(Vec<usize>),
    /// Beyond the recording, there was something like this.
    Like(String),
    /// A demand that takes nothing from the values.
    Is(Constraint),
}

impl Variation {
    /// Two variations with the same key can be joined.
    pub fn key(&self) -> String {
        match self {
            Self::Values(text, _) => format!("values {text:?}"),
            Self::Kinds(..) => "kinds".to_owned(),
            other => format!("{other:?}"),
        }
    }

    pub fn join(&mut self, other: Self) {
        match (self, other) {
            (Self::Values(_, own), Self::Values(_, other)) => own.join(other),
            (Self::Kinds(examples, recorded), Self::Kinds(more, others)) => {
                examples.extend(more);
                recorded.extend(others);
            }
            _ => {}
        }
    }

    /// Only where there is a list, a `count` is that of stored things.
    fn proposals(self, path: PlainPath, has_list: bool) -> Vec<Proposal> {
        let is_count =
            has_list && matches!(path.0.last(), Some(Segment::Key(key)) if names_count(key));
        let part = Part::Json(path);
        let plain = |demand| Proposal::plain(&part, demand);
        match self {
            Self::Values(None, ref values) if let Some(mut others) = values.choices() => {
                others.retain(|one| values.recorded.iter().any(|own| own != one));
                let or =
                    |one: &str| plain(Constraint::Or(serde_json::Value::from(one).to_string()));
                others.into_iter().filter_map(or).collect()
            }
            Self::Values(text, values) => Vec::from_iter(values.propose(&part, text, is_count)),
            Self::Kinds(mut others, recorded) => {
                others.retain(|(kind, _)| recorded.iter().any(|own| own != kind));
                let or = |(_, example)| plain(Constraint::Or(example));
                others.into_iter().filter_map(or).collect()
            }
            Self::Sizes(sizes) => size_rule(&part, &sizes).into_iter().collect(),
            Self::Like(example) => plain(Constraint::Or(example)).into_iter().collect(),
            Self::Is(demand) => plain(demand).into_iter().collect(),
        }
    }
}

/// What varies within a value. The paths are from that value, and backwards.
#[derive(Default)]
pub(super) struct Found {
    pub spots: Vec<(Vec<Segment<'static>>, Variation)>,
    /// How many values differ, whether or not they vary.
    pub differing: usize,
}

impl Found {
    pub fn whole(variety: Option<Variation>) -> Self {
        Self {
            spots: Vec::from_iter(variety.map(|variety| (Vec::new(), variety))),
            differing: 1,
        }
    }

    /// Notes how the value itself varies.
    pub fn note(&mut self, variety: Variation) {
        self.spots.push((Vec::new(), variety));
    }

    pub fn add(&mut self, step: Option<Segment<'static>>, mut inner: Self) {
        (inner.spots.iter_mut()).for_each(|(path, _)| path.extend(step.clone()));
        self.spots.extend(inner.spots);
        self.differing += inner.differing;
    }
}

pub(super) fn proposals(old: &str, new: &[&str], clock: &Clock) -> Vec<Proposal> {
    let analysis = JsonAnalysis {
        clock,
        depth: 0,
        guesses: false,
    };
    let mut joined = BTreeMap::<_, Variation>::new();
    for (path, variety) in analysis.value(old, new).spots {
        let key = (PlainPath(path.into_iter().rev().collect()), variety.key());
        joined
            .entry(key)
            .and_modify(|known| known.join(variety.clone()))
            .or_insert(variety);
    }
    let mut proposals = Vec::new();
    for ((path, _), variety) in joined {
        proposals.extend(variety.proposals(path, old.contains('[')));
    }
    // Where a shape says what a number or a string may be, one example of it is enough.
    let shaped = proposals
        .iter()
        .filter(|one| one.rule.is_for_whole() && matches!(one.rule.demand, Constraint::Shape(_)));
    let shaped = BTreeMap::from_iter(shaped.map(|one| (one.rule.part.clone(), one.rule.clone())));
    let mut seen = BTreeSet::new();
    proposals.retain(
        |Proposal { rule, .. }| match (&rule.demand, shaped.get(&rule.part)) {
            (Constraint::Or(model), Some(shape))
                if !model.starts_with(['{', '[']) && shape.fits(&json::text(model)) =>
            {
                seen.insert((rule.part.clone(), Kind::of(model)))
            }
            _ => true,
        },
    );
    proposals
}

pub(super) fn varies<T: PartialEq>(mut all: impl Iterator<Item = T>) -> bool {
    !all.all_equal()
}

type Members<'a> = BTreeMap<Cow<'a, str>, &'a str>;

/// What an object's keys are like, if pass after pass has new words as keys, with values of one build. The optional
/// fields of a record are not so: they are soon all seen, and they come back.
fn made_up_keys(old: &Members<'_>, new: &[Members<'_>]) -> Option<Pattern> {
    let (mut sightings, mut builds) = (BTreeMap::<&str, BTreeSet<_>>::new(), BTreeMap::new());
    for (pass, members) in new.iter().enumerate() {
        for (key, value) in members.iter().filter(|(key, _)| !old.contains_key(*key)) {
            sightings.entry(key).or_default().insert(pass);
            builds.insert(&**key, lists::build(value));
        }
    }
    sightings.retain(|key, passes| !json::is_entry(key) && passes.len() < new.len());
    let words = Vec::from_iter(&sightings);
    let firsts = BTreeSet::from_iter(sightings.values().filter_map(BTreeSet::first));
    let returning = sightings.values().filter(|one| groups::has_come_back(one));
    let are_made_up = firsts.len() >= ENOUGH.max(new.len() / 2)
        && firsts.last().is_some_and(|&last| last + 2 >= new.len())
        && returning.count() * 4 < words.len()
        && !varies(words.iter().map(|(key, _)| &builds[*key]));
    are_made_up.then(|| spelling::pattern(&Vec::from_iter(words.iter().map(|(key, _)| **key))))?
}

#[derive(Clone, Copy)]
pub(super) struct JsonAnalysis<'a> {
    pub clock: &'a Clock,
    pub depth: usize,
    /// The value was seen too seldom to tell what in it is steady. Its numbers and times are taken to vary.
    guesses: bool,
}

impl JsonAnalysis<'_> {
    pub fn value(self, old: &str, new: &[&str]) -> Found {
        let (kind, is_steady) = (Kind::of(old), new.iter().all(|one| *one == old));
        let within = Self {
            depth: self.depth + 1,
            ..self
        };
        match kind {
            _ if self.depth >= DEEPEST
                || is_steady && !self.guesses && !self.clock.shows_in(old) =>
            {
                Found::default()
            }
            _ if new.iter().any(|one| Kind::of(one) != kind) => self.kinds(old, new),
            Kind::Object => within.object(old, new),
            Kind::List => lists::list(within, old, new),
            _ => self.leaf(old, new),
        }
    }

    /// What varies among `examples` of a thing that the recording lacks. The first is the model for the rest.
    pub fn among(self, examples: &[&str], times_seen: usize) -> Found {
        let guesses = self.guesses || times_seen < ENOUGH && !varies(examples.iter());
        Self { guesses, ..self }.value(examples[0], examples)
    }

    /// Learns from examples of further items, and keeps the model that they must be like.
    pub fn model(self, examples: &[&str], times_seen: usize) -> Found {
        let mut found = self.among(examples, times_seen);
        found.note(Variation::Like(json::compact(examples[0])));
        found
    }

    fn kinds(self, old: &str, new: &[&str]) -> Found {
        if !varies(new.iter().map(|one| Kind::of(one))) {
            return Found::whole(None);
        }
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for one in [old].iter().chain(new) {
            by_kind.entry(Kind::of(one)).or_default().push(*one);
        }
        let examples = by_kind
            .iter()
            .map(|(kind, all)| (*kind, json::compact(all[0])));
        let kinds = Variation::Kinds(examples.collect(), [Kind::of(old)].into());
        let mut found = Found::whole(Some(kinds));
        for all in by_kind.values() {
            found.spots.extend(self.among(all, all.len()).spots);
        }
        // A rule cannot say whether its size is that of the list or of the object.
        if by_kind.contains_key(&Kind::List) && by_kind.contains_key(&Kind::Object) {
            found.spots.retain(|(path, variety)| {
                !path.is_empty() || !matches!(variety, Variation::Sizes(_))
            });
        }
        found
    }

    fn leaf(self, written: &str, new: &[&str]) -> Found {
        let old = json::canonical(written);
        let new = Vec::from_iter(new.iter().map(|one| json::canonical(one)));
        let new = Vec::from_iter(new.iter().map(|one| &**one));
        let is_guessed =
            || Kind::of(written) == Kind::Number || Shape::of([&*old].into_iter()).is_evident();
        let is_fresh = self.clock.is_followed(&old, "") || self.guesses && is_guessed();
        let spots = match Values::of(&old, &new, is_fresh) {
            // Only some words of a sentence or a link may vary.
            Some(values)
                if values.choices().is_some()
                    || values.shape().family() != Family::Text
                        && (values.shape().is_evident() || !old.contains('/')) =>
            {
                vec![(None, values)]
            }
            _ if Kind::of(written) == Kind::String => gaps::in_value(&old, &new, self.clock),
            _ => Vec::new(),
        };
        let spot = |(text, values)| (Vec::new(), Variation::Values(text, values));
        Found {
            differing: usize::from(!spots.is_empty() || new.iter().any(|one| *one != old)),
            spots: spots.into_iter().map(spot).collect(),
        }
    }

    fn object(self, old: &str, new: &[&str]) -> Found {
        let old = json::by_key(old);
        let new = Vec::from_iter(new.iter().map(|one| json::by_key(one)));
        let keys = BTreeSet::from_iter(new.iter().chain([&old]).flat_map(BTreeMap::keys));
        let values_of = |key| Vec::from_iter(new.iter().filter_map(|one| one.get(key).copied()));
        let is_passing = |key| (1..new.len()).contains(&values_of(key).len());
        // Keys that are ids come and go for ever, as the items of a list do.
        let words = made_up_keys(&old, &new);
        let is_entry =
            |key: &str| json::is_entry(key) || words.iter().any(|words| words.regex.is_match(key));
        let is_open = keys.iter().any(|key| is_passing(*key) && is_entry(key));
        // A word that no pass has may be a field that is gone, unless the passes lose keys too.
        let is_turning =
            (new.windows(2)).any(|two| two[0].keys().any(|key| !two[1].contains_key(key)));
        let mut found = Found::default();
        for key in keys {
            let step = Segment::Key(key.to_string().into());
            let (values, is_entry) = (values_of(key), is_open && is_entry(key));
            let inner = match old.get(key) {
                Some(old) if values.len() == new.len() => self.value(old, &values),
                Some(old) if is_passing(key) || is_entry && (is_turning || json::is_entry(key)) => {
                    let mut inner = self.value(old, &[&[*old], &values[..]].concat());
                    inner.add(None, Found::whole(Some(Variation::Is(Constraint::Absent))));
                    inner
                }
                None if is_entry => continue,
                None if is_passing(key) => self.model(&values, values.len()),
                _ => Found::whole(None),
            };
            found.add(Some(step), inner);
        }
        if is_open {
            let further = |members: &BTreeMap<Cow<'_, str>, _>| {
                let entries = members
                    .iter()
                    .filter(|(key, _)| !old.contains_key(*key) && is_entry(key));
                Vec::from_iter(entries.map(|(_, value)| (0, *value)))
            };
            let gained = Vec::from_iter(new.iter().map(further));
            for (number, group) in groups::groups(&gained, lists::build).iter().enumerate() {
                let model = self.model(&group.members, ENOUGH);
                found.add(Some(Segment::Further(number)), model);
            }
            let sizes = [&old].into_iter().chain(&new).map(BTreeMap::len);
            found.add(None, Found::whole(Some(Variation::Sizes(sizes.collect()))));
            if let Some(words) = words {
                found.note(Variation::Is(Constraint::Keys(words)));
            }
        }
        found
    }
}
