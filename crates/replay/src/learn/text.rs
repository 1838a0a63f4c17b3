//! What varies in a page or another text: gaps in its lines, their order, and which lines it has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::gaps::{Gaps, Line, is_exact};
use super::groups::{groups, outline};
use super::json::varies;
use super::values::{Proposal, size_rule};
use crate::compare::{Pairing, in_order_of, once};
use crate::rules::template::{self, Template};
use crate::rules::{Bounds, Demand, GAP, Part, Role};
use crate::shapes::{Family, regex};
use crate::times::Clock;

/// A number of these rises with traffic, and says nothing of the data.
#[rustfmt::skip]
const TALLIES: [&str; 10] = ["visits", "visitors", "views", "hits", "times", "requests", "queries", "seconds", "ms", "s"];

/// A recorded text, and what each pass had.
struct Page<'a> {
    old: Vec<&'a str>,
    new: Vec<Vec<&'a str>>,
    pairings: Vec<Pairing>,
    clock: &'a Clock,
    /// By the role and the text, so that each is there once.
    lines: BTreeMap<(Role, String), Template>,
}

pub(super) fn proposals(old: &str, new: &[&str], clock: &Clock) -> Vec<Proposal> {
    let (old, new) = (
        template::lines(old),
        Vec::from_iter(new.iter().map(|one| template::lines(one))),
    );
    let sizes = Vec::from_iter([old.len()].into_iter().chain(new.iter().map(Vec::len)));
    let (new, is_shuffled) = unshuffled(&old, new);
    let mut page = Page {
        pairings: paired(&old, &new),
        lines: BTreeMap::new(),
        old,
        new,
        clock,
    };
    page.comings_and_goings();
    let mut proposals = page.gaps();
    let plain = |demand| Proposal::of(&Part::Body, None, demand, Bounds::default());
    if page.lines.keys().any(|(role, _)| *role == Role::Optional) {
        proposals.extend(size_rule(&Part::Body, &sizes));
    }
    let lines = page
        .lines
        .into_iter()
        .map(|((role, _), template)| Demand::Line(role, template));
    proposals.extend(
        lines
            .chain(is_shuffled.then_some(Demand::Unordered))
            .filter_map(plain),
    );
    proposals
}

/// The passes' lines in the recorded order, if they have them in several.
fn unshuffled<'a>(old: &[&'a str], new: Vec<Vec<&'a str>>) -> (Vec<Vec<&'a str>>, bool) {
    let recorded = once(old);
    let order = |lines: &Vec<&'a str>| {
        let places = once(lines)
            .into_iter()
            .filter_map(|(line, at)| Some((at, *recorded.get(line)?)));
        Vec::from_iter(BTreeMap::from_iter(places).into_values())
    };
    let orders = Vec::from_iter(new.iter().map(order));
    let sets = Vec::from_iter(orders.iter().map(BTreeSet::from_iter));
    let common = |order: &Vec<usize>| {
        Vec::from_iter(
            order
                .iter()
                .copied()
                .filter(|at| sets.iter().all(|set| set.contains(at))),
        )
    };
    // Lines that are drawn at random come back, which those that newer ones push out never do.
    let is_drawn = sets.windows(2).any(|two| !two[1].is_subset(&two[0]))
        && orders.iter().any(|order| !order.is_sorted());
    match is_drawn || varies(orders.iter().map(common)) {
        true => (
            new.iter()
                .map(|lines| in_order_of(old, lines, |line| line))
                .collect(),
            true,
        ),
        false => (new, false),
    }
}

static TAG: LazyLock<Regex> = LazyLock::new(|| regex("<(/?[A-Za-z0-9]*)[^<>]*>"));

/// A line's tags.
fn build(line: &str) -> String {
    TAG.captures_iter(line)
        .map(|tag| format!("<{}>", &tag[1]))
        .collect()
}

/// Where lines come and go, one stands for another only if they differ in numbers, times and tokens.
fn paired(old: &[&str], new: &[Vec<&str>]) -> Vec<Pairing> {
    let mut pairings = Vec::from_iter(new.iter().map(|lines| Pairing::in_order(old, lines)));
    let is_even = pairings
        .iter()
        .flat_map(|one| &one.runs)
        .all(|(left, right)| left.len() == right.len());
    for (pairing, lines) in pairings.iter_mut().zip(new) {
        pairing.in_place([old, lines], |line| (!is_even).then(|| outline(line)));
    }
    pairings
}

impl<'a> Page<'a> {
    fn add(&mut self, role: Role, template: Option<Template>) {
        self.lines
            .extend(template.map(|template| ((role, template.written.clone()), template)));
    }

    /// Lets the recorded line at `at` be missing.
    fn add_optional(&mut self, at: usize) {
        let line = Line::of(self.old[at], &[], &Clock::at(Vec::new()));
        self.add(Role::Optional, line.template());
    }

    fn comings_and_goings(&mut self) {
        // The lines that every pass had, and that are more than layout, cut the text into stretches.
        let is_kept = |at: usize| self.pairings.iter().all(|one| one.partners[at].is_some());
        let (mut stretches, mut count) = (Vec::new(), 0);
        for at in 0..=self.old.len() {
            stretches.push(count);
            count += usize::from(
                at < self.old.len()
                    && is_kept(at)
                    && TAG
                        .replace_all(self.old[at], "")
                        .contains(char::is_alphanumeric),
            );
        }
        let mut changes = BTreeMap::<usize, Vec<(Vec<usize>, Vec<(usize, &str)>)>>::new();
        for (pass, (pairing, lines)) in self.pairings.iter().zip(&self.new).enumerate() {
            let empty = || vec![Default::default(); self.new.len()];
            for (left, right) in pairing.runs.iter().cloned() {
                for at in right.filter(|&at| pairing.is_free(at)) {
                    changes.entry(stretches[left.start]).or_insert_with(empty)[pass]
                        .1
                        .push((left.start, lines[at].trim()));
                }
                for at in left.filter(|&at| pairing.partners[at].is_none()) {
                    changes.entry(stretches[at]).or_insert_with(empty)[pass]
                        .0
                        .push(at);
                }
            }
        }
        // What is the same in every pass may be a real change, unless newer lines have pushed it off the page.
        let is_window = self.new.iter().all(|lines| lines.len() == self.old.len())
            && changes.values().any(|passes| varies(passes.iter()));
        changes.retain(|_, passes| varies(passes.iter()) || is_window && passes[0].1.is_empty());
        let gained = (0..self.new.len()).map(|pass| {
            Vec::from_iter(
                changes
                    .values()
                    .flat_map(|passes| passes[pass].1.iter().copied()),
            )
        });
        let mut optional = BTreeSet::from_iter(
            changes
                .values()
                .flatten()
                .flat_map(|(lost, _)| lost.iter().copied()),
        );
        for group in groups(&Vec::from_iter(gained), build) {
            let Some(template) = Line::of(group.members[0], &group.members, self.clock).template()
            else {
                continue;
            };
            // On a fresh database, the line that the recording added is made anew, with another time or token.
            if template
                .gaps()
                .iter()
                .any(|gap| gap.is_evident() || gap.family() == Family::Token)
            {
                let alike =
                    Vec::from_iter((0..self.old.len()).filter(|&at| template.fits(self.old[at])));
                match group.own(alike.clone()) {
                    own if own.len() < alike.len() => optional.extend(own),
                    own => self.add(Role::Varying, (!own.is_empty()).then(|| template.clone())),
                }
            }
            self.add(Role::Extra, Some(template));
        }
        optional.into_iter().for_each(|at| self.add_optional(at));
    }

    /// A gap gets a rule that quotes the words around it. If other places have those words, a rule quotes its whole
    /// line, and if other lines are like that, a rule names the very line.
    fn gaps(&mut self) -> Vec<Proposal> {
        let (mut gaps, mut varying) = (Gaps::default(), Vec::new());
        let bare = |line: &'a str| line.trim_end_matches(['\r', '\n']);
        for (at, old) in self.old.iter().enumerate() {
            let versions = self
                .pairings
                .iter()
                .zip(&self.new)
                .filter_map(|(one, lines)| Some(bare(lines[one.partners[at]?])));
            let versions = Vec::from_iter(versions);
            if versions.iter().any(|one| *one != bare(old)) || self.clock.shows_in(old) {
                let line = Line::of(bare(old), &versions, self.clock);
                gaps.add(&line);
                varying.push((at, line));
            }
        }
        let inexact = gaps
            .0
            .iter()
            .filter(|(text, values)| !is_exact(text, values, &self.old));
        let (inexact, mut unquoted) = (
            BTreeSet::from_iter(inexact.map(|(text, _)| text.clone())),
            BTreeSet::new(),
        );
        let places = BTreeSet::from_iter(varying.iter().map(|(at, _)| *at));
        let mut is_own = BTreeMap::new();
        for (at, line) in varying {
            let texts = Vec::from_iter(
                line.gaps()
                    .into_iter()
                    .map(|(text, _)| text)
                    .filter(|text| inexact.contains(text)),
            );
            let Some(template) = (!texts.is_empty()).then(|| line.template()).flatten() else {
                unquoted.extend(texts);
                continue;
            };
            let fits_no_other = || {
                (0..self.old.len())
                    .all(|other| places.contains(&other) || !template.fits(self.old[other]))
            };
            if *is_own
                .entry(template.written.clone())
                .or_insert_with(fits_no_other)
            {
                self.add(Role::Varying, Some(template));
            } else {
                self.add(Role::Extra, Some(template));
                self.add_optional(at);
            }
        }
        gaps.0.retain(|text, values| {
            !inexact.contains(text) || unquoted.contains(text) && values.shape().is_evident()
        });
        let proposals = gaps.0.into_iter().filter_map(|(text, values)| {
            let after = text.split_once(GAP).map_or("", |(_, after)| after);
            let noun = after
                .strip_prefix(' ')
                .and_then(|rest| rest.split(|letter: char| !letter.is_alphabetic()).next());
            let is_count = noun.is_some_and(|noun| noun.ends_with('s') && !TALLIES.contains(&noun));
            values.propose(
                &Part::Body,
                Some(text).filter(|text| text != GAP || self.old.len() > 1),
                is_count,
            )
        });
        proposals.collect()
    }
}
