//! Finds what a server varies by itself, from several answers to each case.

mod json;
mod text;

use std::collections::BTreeMap;

use crate::blanks::StandIns;
use crate::compare::{Lens, as_json};
use crate::rules::{Demand, Part, Rule};
use crate::shapes::{self, Shape};
use crate::{Document, Played, Response, Script};

/// A part of a response and, if only a gap in it varies, the text around that.
type Spot = (Part, Option<String>);

/// How a spot varies.
#[derive(Clone, Debug, PartialEq)]
enum Variety {
    /// Those that fit every value that was seen.
    Shapes(Vec<Shape>),
    Unordered,
    List,
    Any,
}

impl Variety {
    /// `None` if the values are all one that differs from the recording, and that may be a real change.
    fn of_values(old: &str, new: &[&str]) -> Option<Self> {
        let all = || [old].into_iter().chain(new.iter().copied());
        let variety = Self::Shapes(
            Shape::ALL
                .into_iter()
                .filter(|shape| all().all(|value| shape.fits(value)))
                .collect(),
        );
        let is_random = all().all(|value| value.len() >= 16 && shapes::is_generated(value));
        (new.iter().any(|value| *value != new[0]) || variety.is_evident() || is_random)
            .then_some(variety)
    }

    /// Whether such values are made afresh by their nature.
    fn is_evident(&self) -> bool {
        matches!(self, Self::Shapes(shapes) if matches!(shapes[..], [Shape::Uuid | Shape::Time, ..]))
    }

    fn join(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Shapes(own), Self::Shapes(other)) => own.retain(|shape| other.contains(shape)),
            (Self::Unordered, Self::List) => *self = Self::List,
            (Self::List, Self::Unordered | Self::List) | (Self::Unordered, Self::Unordered) => {}
            _ => *self = Self::Any,
        }
    }

    fn demand(&self) -> Demand {
        match self {
            Self::Shapes(shapes) => Demand::Shape(shapes[0]),
            Self::Unordered => Demand::Unordered,
            Self::List => Demand::List,
            Self::Any => Demand::Any,
        }
    }
}

/// The answers of several passes through a script.
#[derive(Default)]
pub struct Lessons {
    /// By the case: those that mismatched, and how many did not.
    answers: BTreeMap<usize, (Vec<Response>, usize)>,
}

pub struct Learned {
    /// As the script has them.
    pub rules: Vec<String>,
    /// The script's file with those rules.
    pub bytes: Vec<u8>,
    /// The causes of the differences that are left, each with its number of cases.
    pub changes: BTreeMap<String, usize>,
}

fn add(spots: &mut BTreeMap<Spot, Variety>, spot: Spot, variety: Variety) {
    spots
        .entry(spot)
        .and_modify(|known| known.join(variety.clone()))
        .or_insert(variety);
}

impl Lessons {
    pub fn take(&mut self, case: usize, played: Played) {
        let (others, matches) = self.answers.entry(case).or_default();
        *matches += usize::from(played.reason.is_none());
        if let Some(answer) = played.answer.filter(|answer| !others.contains(answer)) {
            others.push(answer);
        }
    }

    /// Each case that mismatched, with its recorded response and then its answers.
    fn each(
        &self,
        script: &Script,
        mut work: impl FnMut(usize, &Response, &[Response], &StandIns),
    ) {
        for (&number, (others, matches)) in self
            .answers
            .iter()
            .filter(|(_, (others, _))| !others.is_empty())
        {
            let (recorded, mut stand_ins) = (&script.cases[number].response, StandIns::default());
            let all = [recorded]
                .into_iter()
                .chain(others)
                .chain((*matches > 0).then_some(recorded));
            let all =
                Vec::from_iter(all.map(|response| response.map(|_, text| stand_ins.put(text))));
            work(number, &all[0], &all[1..], &stand_ins);
        }
    }

    pub fn conclude(&self, document: &Document) -> Learned {
        let (script, mut by_kind) = (&document.script, BTreeMap::<_, BTreeMap<_, _>>::new());
        self.each(script, |number, old, new, _| {
            let new = Vec::from_iter(new.iter().filter(|one| one.status == old.status));
            let spots = by_kind.entry(&script.cases[number].kind).or_default();
            spots_of(old, &new)
                .into_iter()
                .for_each(|(spot, variety)| add(spots, spot, variety));
        });
        let mut rules = Vec::new();
        for (kind, spots) in by_kind {
            // What a person has written for a spot stands.
            let is_ruled = |(part, text): &Spot| {
                let mut own = script
                    .rules
                    .iter()
                    .filter(|rule| rule.kind.as_ref().is_none_or(|own| own == kind));
                own.any(|rule| {
                    let covers = matches!((&rule.part, part), (Part::Json(own), Part::Json(path)) if own.matches(&path.0));
                    (covers || rule.part == *part) && rule.text.as_ref().is_none_or(|own| Some(&own.0) == text.as_ref())
                })
            };
            let spots = spots.into_iter().filter(|(spot, _)| !is_ruled(spot));
            rules.extend(spots.flat_map(|((part, text), variety)| {
                Rule::new(Some(kind.clone()), part, text, variety.demand())
            }));
        }
        let mut changes = BTreeMap::new();
        self.each(script, |number, old, new, stand_ins| {
            let case = &script.cases[number];
            let learned = rules
                .iter()
                .filter(|rule| rule.kind.as_ref() == Some(&case.kind));
            let rules = Vec::from_iter(script.rules_of(case).chain(learned));
            let lens = Lens {
                rules: &rules,
                ignore_content: false,
                origin: "",
                show: &|text| stand_ins.show(text),
                most: 100,
            };
            let found = new
                .iter()
                .flat_map(|new| lens.differences(old, new))
                .map(|one| one.cause);
            std::collections::BTreeSet::from_iter(found)
                .into_iter()
                .for_each(|cause| *changes.entry(cause).or_default() += 1);
        });
        Learned {
            bytes: document.edited(vec![document.add_rules(&rules)]),
            rules: rules.iter().map(ToString::to_string).collect(),
            changes,
        }
    }
}

fn spots_of(old: &Response, new: &[&Response]) -> Vec<(Spot, Variety)> {
    let mut spots = Vec::new();
    for (name, before) in old.headers.iter().filter(|(name, _)| {
        crate::wire::is_meaningful(name) && !name.eq_ignore_ascii_case("content-type")
    }) {
        let after = Vec::from_iter(new.iter().filter_map(|new| new.header(name)));
        spots.extend(
            text::gaps(before, &after)
                .into_iter()
                .map(|(text, variety)| ((Part::Header(name.clone()), text), variety)),
        );
    }
    let (Some(before), Some(after)) = (
        old.text(),
        new.iter().map(|new| new.text()).collect::<Option<Vec<_>>>(),
    ) else {
        let varies = new.iter().any(|one| one.body != new[0].body);
        spots.extend(varies.then_some(((Part::Body, None), Variety::Any)));
        return spots;
    };
    match as_json(old, before) {
        Some(root) => spots.extend(json::spots(
            root,
            &Vec::from_iter(after.iter().filter_map(|text| crate::json::root(text))),
        )),
        None => spots.extend(
            text::gaps(before, &after)
                .into_iter()
                .map(|(text, variety)| ((Part::Body, text), variety)),
        ),
    }
    spots
}
