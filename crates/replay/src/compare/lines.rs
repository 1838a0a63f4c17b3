//! Which lines of two texts differ, given the rules for lines that vary, move, come and go.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::Range;

use itertools::Itertools;

use super::hunks;
use crate::dates::Calendar;
use crate::rules::template::{self, Template};
use crate::rules::{Constraint, Role, Rule, masked};

pub(super) struct Lines<'a> {
    rules: &'a [&'a Rule],
    /// A rule is about whole lines. Their ends then do not count, since the last one may have none.
    are_ruled: bool,
    pub old: Vec<&'a str>,
    /// The new lines, with those that may move back in their recorded order.
    pub new: Vec<&'a str>,
    /// The new lines as they came, if they may move.
    shuffled: Vec<&'a str>,
}

/// Lines that are gone, and those that have come in their place.
pub(super) struct Change<'a> {
    /// The old line before which the change is.
    pub at: Option<&'a str>,
    pub gone: Vec<&'a str>,
    pub come: Vec<&'a str>,
}

/// What a rule for extra lines allows in one text.
struct Extra<'a> {
    template: &'a Template,
    places: Range<usize>,
    /// What the recorded lines that fit it have in its gaps, if it fits those of many records.
    recorded: Vec<Vec<String>>,
    calendar: Option<Calendar>,
}

impl Extra<'_> {
    /// A recorded line may not come a second time, nor come back with another value.
    fn allows(&self, at: usize, line: &str) -> bool {
        let is_new = |own: Vec<String>| {
            !self.recorded.iter().any(|other| {
                let gaps = own.iter().zip(other).zip(self.template.gaps());
                let shared = gaps.filter(|((a, b), _)| a == b);
                let shared = Vec::from_iter(shared.map(|(_, gap)| gap.name()));
                shared.len() * 2 >= own.len() && shared.iter().any(|name| name.starts_with("word"))
            })
        };
        let earlier = || {
            let versions = self.calendar.as_ref()?.as_of(&self.template.written, line);
            versions.iter().find_map(|one| self.template.values_in(one))
        };
        let values = || self.template.values_in(line).or_else(earlier);
        self.places.contains(&at) && values().is_some_and(is_new)
    }
}

impl<'a> Lines<'a> {
    pub fn new(rules: &'a [&'a Rule], old: &'a str, new: &'a str) -> Self {
        let is_unordered = (rules.iter().rfind(|rule| rule.is_for_whole()))
            .is_some_and(|rule| rule.demand == Constraint::Unordered);
        let has_templates = rules
            .iter()
            .any(|rule| matches!(rule.demand, Constraint::Line(..) | Constraint::Size));
        let [old, new] = [old, new].map(|text| match has_templates {
            true => template::lines(text),
            false => text.split_inclusive('\n').collect(),
        });
        let mut lines = Self {
            rules,
            are_ruled: is_unordered || has_templates,
            old,
            new,
            shuffled: Vec::new(),
        };
        let may_move = |line: &&str| is_unordered || lines.has(Role::Movable, line);
        let places = Vec::from_iter((0..lines.new.len()).filter(|&at| may_move(&lines.new[at])));
        if !places.is_empty() {
            let [old, new] = [&lines.old, &lines.new]
                .map(|all| Vec::from_iter(all.iter().copied().filter(may_move)));
            lines.shuffled.clone_from(&lines.new);
            let sorted = in_order_of(&old, &new, |line| lines.key(line));
            for (at, line) in places.into_iter().zip(sorted) {
                lines.new[at] = line;
            }
        }
        lines
    }

    fn templates(&self, role: Role) -> impl Iterator<Item = &'a Template> {
        let rules = self.rules.iter();
        rules.filter_map(move |rule| match &rule.demand {
            Constraint::Line(own, template) if *own == role => Some(template),
            _ => None,
        })
    }

    fn has(&self, role: Role, line: &str) -> bool {
        self.templates(role).any(|template| template.fits(line))
    }

    /// A key that is the same for lines that do not differ.
    fn key(&self, line: &'a str) -> Cow<'a, str> {
        let line = if self.are_ruled {
            line.trim_end_matches(['\r', '\n'])
        } else {
            line
        };
        let mut varying = self.templates(Role::Varying);
        match varying.position(|template| template.fits(line)) {
            Some(number) => format!("\0{number}").into(),
            None => masked(line, self.rules.iter().copied()),
        }
    }

    fn extras(&self) -> Vec<Extra<'a>> {
        let extra = |template: &'a Template| {
            let is_for_many = template.is_wide() && template.gaps().len() > 1;
            let recorded = self.old.iter().filter(|_| is_for_many);
            let recorded = recorded.filter_map(|line| template.values_in(line));
            Extra {
                template,
                places: template.places_in(&self.new),
                calendar: Calendar::of(self.rules.iter().copied()),
                recorded: recorded.collect(),
            }
        };
        self.templates(Role::Extra).map(extra).collect()
    }

    /// The first `most` changes.
    pub fn changes(&self, most: usize) -> Vec<Change<'a>> {
        let is_optional = |line: &&str| self.has(Role::Optional, line);
        let (optional, needed): (Vec<_>, Vec<_>) = self.old.iter().copied().partition(is_optional);
        let [before, after] = [&needed, &self.new]
            .map(|lines| Vec::from_iter(lines.iter().map(|line| self.key(line))));
        if before == after {
            return Vec::new();
        }
        let mut spare = optional.iter().counts_by(|line| self.key(line));
        let extras = self.extras();
        let change = |(left, right): (Range<usize>, Range<usize>)| {
            let mut is_spare = |&at: &usize| {
                let left = spare.get_mut(&after[at]).filter(|left| **left > 0);
                left.map(|left| *left -= 1).is_some()
            };
            let new = right.filter(|at| !is_spare(at));
            let new = new.map(|at| (at, self.new[at]));
            let (further, mut come): (Vec<_>, Vec<_>) =
                new.partition(|(at, line)| extras.iter().any(|extra| extra.allows(*at, line)));
            // A line that has changed may look like a further one.
            for line in needed[left.clone()].iter().skip(come.len()).take(most) {
                let measure = |(_, other): &&(usize, &str)| likeness(line, other);
                let likest = further.iter().max_by_key(measure);
                come.extend(likest.filter(|one| measure(one) * 10 >= line.len() * 9));
            }
            come.sort();
            come.dedup();
            (!left.is_empty() || !come.is_empty()).then(|| Change {
                at: needed.get(left.start).copied(),
                gone: needed[left].to_vec(),
                come: come.into_iter().map(|(_, line)| line).collect(),
            })
        };
        let changes = hunks(&before, &after).into_iter().filter_map(change);
        changes.take(most).collect()
    }

    /// The first anchor that no longer has its recorded lines around it. The changes say nothing of that.
    pub fn torn_item(&self) -> Option<&'a str> {
        self.templates(Role::Anchor).find_map(|anchor| {
            let [above, below] = anchor.neighbours;
            let [old, new] = [&self.old, &self.shuffled].map(|lines| {
                let places = (0..lines.len()).filter(|&at| anchor.fits(lines[at]));
                Vec::from_iter(places.map(|at| {
                    let end = at.saturating_add(below).saturating_add(1);
                    let item = lines.iter().take(end).skip(at.saturating_sub(above));
                    (lines[at], Vec::from_iter(item.map(|line| self.key(line))))
                }))
            });
            let torn = old
                .iter()
                .find(|(_, item)| !new.is_empty() && new.iter().all(|(_, other)| other != item));
            torn.map(|(line, _)| *line)
        })
    }

    /// Whether the lines that may be missing, and are not, keep their order. The changes say nothing of that.
    pub fn keep_order(&self) -> bool {
        if self.templates(Role::Optional).next().is_none() {
            return true;
        }
        let [old, new] = [&self.old, &self.new].map(|lines| once(lines));
        // An older copy of what a pass adds can stand anywhere.
        let may_stray = |line: &str| {
            let mut extras = self.templates(Role::Extra);
            extras.any(|one| !one.is_wide() && one.fits(line)) || self.has(Role::Movable, line)
        };
        let staying = old
            .iter()
            .filter(|(line, _)| new.contains_key(*line) && !may_stray(line));
        let pairs = staying.map(|(line, at)| (at, new[line])).sorted();
        pairs.is_sorted_by_key(|(_, place)| place)
    }
}

/// How many bytes both start or end with.
fn likeness(one: &str, other: &str) -> usize {
    let is_same = |(a, b): &(u8, u8)| a == b;
    let start = one.bytes().zip(other.bytes()).take_while(is_same).count();
    let [one, other] = [one, other].map(|text| text.bytes().skip(start).rev());
    start + one.zip(other).take_while(is_same).count()
}

/// The `new` lines, each where the old one with the same `key` is. Others fill the places that are left.
pub(crate) fn in_order_of<'a, K: Hash>(
    old: &[&'a str],
    new: &[&'a str],
    key: impl Fn(&'a str) -> K,
) -> Vec<&'a str> {
    let hasher = RandomState::new();
    let prints =
        [old, new].map(|lines| Vec::from_iter(lines.iter().map(|line| hasher.hash_one(key(line)))));
    let partners = super::align(old, new, prints).into_iter().flatten();
    let mut rest = Vec::from_iter(new.iter().copied().map(Some));
    let mut placed = Vec::from_iter(partners.filter_map(|partner| rest[partner].take()));
    placed.extend(rest.into_iter().flatten());
    placed
}

/// The places of the lines that a text has once. One such as `</li>` says nothing of an order.
pub(crate) fn once<'a>(lines: &[&'a str]) -> HashMap<&'a str, usize> {
    only_places(lines.iter().map(|line| line.trim()).zip(0..))
}

/// The place of each key that has only one.
pub(super) fn only_places<K: Hash + Eq>(
    all: impl Iterator<Item = (K, usize)>,
) -> HashMap<K, usize> {
    let places = all
        .into_grouping_map()
        .fold((0, 0), |(count, _), _, at| (count + 1, at));
    let single = places.into_iter().filter(|(_, (count, _))| *count == 1);
    single.map(|(key, (_, at))| (key, at)).collect()
}
