//! Finds what a server varies by itself, from several answers to each case.

mod json;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use testrig_plan::Invalid;

use crate::blanks::StandIns;
use crate::compare::{Lens, as_json};
use crate::rules::{Demand, Part, Rule};
use crate::script::MOST_RULES;
use crate::shapes::{self, Shape};
use crate::{Document, Played, Response, Script};

/// With more cases, a rule is for their whole type.
const MOST_OWN_RULES: usize = 100;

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
    /// It does not, though a wider rule would let it.
    Same,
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
            (Self::Same, other) => *self = other,
            (_, Self::Same) => {}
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
            Self::Same => Demand::Same,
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
    /// How many of them leave values unchecked.
    pub loose: usize,
    /// The script's file with those rules.
    pub bytes: Vec<u8>,
    /// The causes of the differences that are left, each with its number of cases.
    pub changes: BTreeMap<String, usize>,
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

    /// The rules for types, and those for single cases.
    fn rules(&self, script: &Script) -> (Vec<Rule>, BTreeMap<usize, Vec<Rule>>) {
        let (mut spots, mut peers) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
        for (&number, _) in self
            .answers
            .iter()
            .filter(|(_, (others, matches))| *matches + others.len() > 0)
        {
            *peers
                .entry((
                    &script.cases[number].kind,
                    script.cases[number].response.status,
                ))
                .or_default() += 1;
        }
        self.each(script, |number, old, new, _| {
        let (case, new) = (&script.cases[number], Vec::from_iter(new.iter().filter(|one| one.status == old.status)));
        // What a person has written for a spot stands.
        let is_ruled = |(part, text): &Spot| script.rules_of(case).any(|rule| {
            let covers = matches!((&rule.part, part), (Part::Json(own), Part::Json(path)) if own.matches(&path.0));
            (covers || rule.part == *part) && rule.text.as_ref().is_none_or(|own| Some(&own.0) == text.as_ref())
        });
        for (spot, variety) in spots_of(old, &new).into_iter().filter(|(spot, _)| !is_ruled(spot)) {
            let (known, cases) = spots.entry((&case.kind, spot)).or_insert((variety.clone(), BTreeSet::new()));
            known.join(variety);
            cases.insert(number);
        }
    });
        let (mut spots, mut shared, mut own) = (
            Vec::from_iter(spots),
            Vec::new(),
            BTreeMap::<_, Vec<_>>::new(),
        );
        // A narrower rule must come later to count.
        spots.sort_by_key(|((kind, _), (variety, _))| (*kind, *variety != Variety::Any));
        for ((kind, (part, text)), (variety, cases)) in spots {
            let rule = |kind| Rule::new(kind, part.clone(), text.clone(), variety.demand());
            // The date of an old order is not to vary because that of a new one does. An order of
            // items, or one of a few words, can stay the same by chance.
            let is_sure = !matches!(
                variety.demand(),
                Demand::Unordered | Demand::Shape(Shape::Boolean | Shape::Token | Shape::Text)
            );
            let all = cases.first().map_or(0, |&first| {
                peers[&(kind, script.cases[first].response.status)]
            });
            match is_sure && cases.len() < all.min(MOST_OWN_RULES) {
                true => cases
                    .into_iter()
                    .for_each(|case| own.entry(case).or_default().extend(rule(None))),
                false => shared.extend(rule(Some(kind.clone()))),
            }
        }
        (shared, own)
    }

    pub fn conclude(&self, document: &Document) -> Result<Learned, Invalid> {
        let (script, mut changes) = (&document.script, BTreeMap::new());
        let (shared, own) = self.rules(script);
        if script.rules.len() + shared.len() > MOST_RULES {
            return Err(Invalid::new(
                "so much varies that the script would have over 10,000 rules",
                "write a few wide ones by hand, and learn again",
            ));
        }
        self.each(script, |number, old, new, stand_ins| {
            let case = &script.cases[number];
            let learned = shared
                .iter()
                .filter(|rule| rule.kind.as_ref() == Some(&case.kind));
            let rules = Vec::from_iter(
                script
                    .rules_of(case)
                    .chain(learned)
                    .chain(own.get(&number).into_iter().flatten()),
            );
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
            BTreeSet::from_iter(found)
                .into_iter()
                .for_each(|cause| *changes.entry(cause).or_default() += 1);
        });
        let edits = own
            .iter()
            .map(|(&case, rules)| document.add_rules_to(case, rules));
        let of_cases = own.iter().flat_map(|(&case, rules)| {
            rules
                .iter()
                .map(move |rule| format!("{rule} in {}", script.cases[case].request.line()))
        });
        Ok(Learned {
            bytes: document.edited(edits.chain([document.add_rules(&shared)]).collect()),
            rules: shared
                .iter()
                .map(ToString::to_string)
                .chain(of_cases)
                .collect(),
            loose: shared
                .iter()
                .chain(own.values().flatten())
                .filter(|rule| matches!(rule.demand, Demand::Any | Demand::List))
                .count(),
            changes,
        })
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
