//! What varies in a page or another text: gaps in its lines, their order, and which lines it has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use super::gaps::{Gaps, Line, is_exact};
use super::groups::{Group, groups, outline, without_fresh};
use super::json::varies;
use super::values::{Caveat, Proposal, size_rule};
use super::{items, spelling};
use crate::compare::{Pairing, in_order_of, once};
use crate::placeholders::PlaceholderNumbers;
use crate::rules::template::{self, Template};
use crate::rules::{Constraint, GAP, Part, Role};
use crate::shapes::regex;
use crate::times::Clock;

/// A number of these things rises with traffic, and says nothing of the data.
#[rustfmt::skip]
const TALLIES: [&str; 10] = ["visits", "visitors", "views", "hits", "times", "requests", "queries", "seconds", "ms", "s"];

/// The most of a line that is quoted as the bound of a list.
const LONGEST_BOUND: usize = 120;

/// A recorded text, and what each pass had.
struct Page<'a> {
    old: Vec<&'a str>,
    new: Vec<Vec<&'a str>>,
    pairings: Vec<Pairing>,
    clock: &'a Clock,
    /// The rules for lines by role and text, so that each is there once.
    lines: BTreeMap<(Role, String, [Option<String>; 2]), Template>,
    /// The recorded lines that are there once.
    once: HashMap<&'a str, usize>,
    /// The recorded lines that a rule lets give way to others of their shape.
    replaceable: BTreeSet<usize>,
    caveat: Option<Caveat>,
}

pub(super) fn proposals<'a>(old: &'a str, new: &[&'a str], clock: &Clock) -> Vec<Proposal> {
    let lines = |text| {
        let lines = template::lines(text).into_iter();
        Vec::from_iter(lines.map(|line| line.trim_end_matches(['\r', '\n'])))
    };
    // Without a rule for lines, `unordered` is about the lines as they are broken.
    let is_plain = |text: &&str| text.lines().count() == template::lines(text).len();
    let are_plain = is_plain(&old) && new.iter().all(is_plain);
    let (old, new) = (lines(old), Vec::from_iter(new.iter().copied().map(lines)));
    let sizes = Vec::from_iter([old.len()].into_iter().chain(new.iter().map(Vec::len)));
    let shuffled = new;
    let (new, mut movable) = unshuffled(&old, shuffled.clone());
    let is_shuffled = are_plain && !movable.is_empty() && movable.len() == old.len();
    let mut page = Page {
        pairings: paired(&old, &new),
        lines: BTreeMap::new(),
        once: once(&old),
        replaceable: BTreeSet::new(),
        caveat: None,
        old,
        new,
        clock,
    };
    page.comings_and_goings();
    for &at in movable.iter().filter(|_| !is_shuffled) {
        page.add(Role::Movable, page.template_at(at));
    }
    let mut proposals = page.gaps();
    movable.retain(|at| !page.replaceable.contains(at));
    for (at, neighbours) in items::anchors(&page.old, &shuffled, &movable) {
        if let Some(mut anchor) = page.template_at(at) {
            anchor.neighbours = neighbours;
            page.add(Role::Anchor, Some(anchor));
        }
    }
    let caveat = page.caveat;
    let plain = |demand| Proposal::plain(&Part::Body, demand).map(|one| Proposal { caveat, ..one });
    if page.lines.keys().any(|(role, ..)| *role == Role::Optional) {
        proposals.extend(size_rule(&Part::Body, &sizes));
    }
    for ((role, ..), template) in page.lines {
        proposals.extend(plain(Constraint::Line(role, template)));
    }
    proposals.extend(is_shuffled.then_some(Constraint::Unordered).and_then(plain));
    proposals
}

/// The passes' lines in the recorded order, if they have them in several, and the places of those that move.
fn unshuffled<'a>(old: &[&'a str], new: Vec<Vec<&'a str>>) -> (Vec<Vec<&'a str>>, BTreeSet<usize>) {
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
        let is_in_all = |at: &usize| sets.iter().all(|set| set.contains(at));
        Vec::from_iter(order.iter().copied().filter(is_in_all))
    };
    // Lines that are drawn at random come back, which those that newer ones push out never do.
    let is_drawn = sets.windows(2).any(|two| !two[1].is_subset(&two[0]))
        && orders.iter().any(|order| !order.is_sorted());
    if !is_drawn && !varies(orders.iter().map(common)) {
        return (new, BTreeSet::new());
    }
    // A line stays if each pass has it once, after all that came before it and before all that came after.
    let mut stays = BTreeSet::from_iter(common(&orders[0]));
    for order in &orders {
        let (mut highest, mut lowest) = (0, usize::MAX);
        for (&from_start, &from_end) in order.iter().zip(order.iter().rev()) {
            (highest, lowest) = (highest.max(from_start), lowest.min(from_end));
            if from_start < highest {
                stays.remove(&from_start);
            }
            if from_end > lowest {
                stays.remove(&from_end);
            }
        }
    }
    let moved = orders.iter().filter(|order| !order.is_sorted()).flatten();
    let moved = moved.filter(|at| !stays.contains(at));
    let stretch = |&at: &usize| {
        stays.range(..at).next_back().map_or(0, |last| last + 1)
            ..stays.range(at..).next().map_or(old.len(), |next| *next)
    };
    let mut stretches = Vec::from_iter(BTreeSet::from_iter(moved).into_iter().map(stretch));
    stretches.dedup();
    let movable = BTreeSet::from_iter(stretches.into_iter().flatten());
    let texts = BTreeSet::from_iter(movable.iter().map(|&at| outline(old[at])));
    let recorded = Vec::from_iter(movable.iter().map(|&at| old[at]));
    let staying = BTreeSet::from_iter(stays.iter().map(|&at| old[at]));
    let sorted = |mut lines: Vec<&'a str>| {
        let may_move = |line: &str| texts.contains(&outline(line)) && !staying.contains(line);
        let places = Vec::from_iter((0..lines.len()).filter(|&at| may_move(lines[at])));
        let own = Vec::from_iter(places.iter().map(|&at| lines[at]));
        let own = in_order_of(&recorded, &own, without_fresh);
        for (at, line) in places.into_iter().zip(own) {
            lines[at] = line;
        }
        lines
    };
    (new.into_iter().map(sorted).collect(), movable)
}

static TAG: LazyLock<Regex> = LazyLock::new(|| regex("<(/?[A-Za-z0-9]*)[^<>]*>"));

/// A line's tags.
fn build(line: &str) -> String {
    let tags = TAG.captures_iter(line).map(|tag| format!("<{}>", &tag[1]));
    tags.chain(line.trim().is_empty().then(|| "blank".to_owned()))
        .collect()
}

/// A template that fits any message is held to the spelling of the `lines` that it is made from.
fn narrowed(mut template: Template, lines: &[&str]) -> Template {
    if template.is_bare() {
        let values = lines.iter().filter_map(|line| template.values_in(line));
        let values = Vec::from_iter(values.flatten());
        if !values.iter().any(|value| PlaceholderNumbers::is_in(value)) {
            template.like = spelling::pattern(&Vec::from_iter(values.iter().map(String::as_str)));
        }
    }
    template
}

/// Where lines come and go, one stands for another only if they differ in numbers, times and tokens.
fn paired(old: &[&str], new: &[Vec<&str>]) -> Vec<Pairing> {
    let mut pairings = Vec::from_iter(new.iter().map(|lines| Pairing::in_order(old, lines)));
    let mut runs = pairings.iter().flat_map(|one| &one.runs);
    let is_even = runs.all(|(left, right)| left.len() == right.len());
    for (pairing, lines) in pairings.iter_mut().zip(new) {
        pairing.in_place([old, lines], |line| {
            (!is_even).then(|| (outline(line), line.len() - line.trim().len()))
        });
    }
    pairings
}

impl<'a> Page<'a> {
    fn add(&mut self, role: Role, template: Option<Template>) {
        if let Some(template) = template {
            let key = (role, template.written.clone(), template.between.clone());
            self.lines.insert(key, template);
        }
    }

    /// The template that fits what the passes had for a recorded line.
    fn template_at(&self, at: usize) -> Option<Template> {
        Line::of(self.old[at], &self.versions(at), self.clock).template()
    }

    /// What the passes had for a recorded line.
    fn versions(&self, at: usize) -> Vec<&'a str> {
        let passes = self.pairings.iter().zip(&self.new);
        passes
            .filter_map(|(one, lines)| Some(lines[one.partners[at]?]))
            .collect()
    }

    /// Lets lines like this come between the nearest steady ones around `places`. Those with one of the `builds` are
    /// items of the same list, and are passed over.
    fn add_extra(
        &mut self,
        mut template: Template,
        places: RangeInclusive<usize>,
        builds: &BTreeSet<String>,
    ) {
        let bound = |at: usize| {
            let line = self.old[at];
            let mut passes = self.pairings.iter().zip(&self.new);
            let is_fit = passes
                .all(|(one, lines)| one.partners[at].is_some_and(|own| lines[own] == line))
                && self.once.contains_key(line.trim())
                && !line.trim().is_empty()
                && !builds.contains(&build(line))
                && !PlaceholderNumbers::is_in(line)
                && !self.clock.shows_in(line);
            let line = is_fit.then(|| template::squeezed(line))?;
            Some(line[..line.floor_char_boundary(LONGEST_BOUND)].to_owned())
        };
        template.between = [
            (0..*places.start()).rev().find_map(bound),
            (*places.end()..self.old.len()).find_map(bound),
        ];
        self.add(Role::Extra, Some(template));
    }

    /// Lets the lines of a group come, which all fit `template`. If they are drawn from a few, or are sentences among which
    /// an error message would pass, only those that were seen may.
    fn add_group(&mut self, group: &Group<'a>, template: Template, builds: &BTreeSet<String>) {
        // With a steady number of lines, one that is added is seen.
        let is_resized = self.new.iter().any(|lines| lines.len() != self.old.len());
        let has_sentence = |line: &&str| spelling::is_sentence(&TAG.replace_all(line, " "));
        let is_prose = is_resized
            && group.has_lost_one()
            && template.is_bare()
            && group.members.iter().any(has_sentence);
        if !(is_prose || template.is_wide() && group.is_complete()) {
            let is_growing = group.growth() > 0 && !(is_resized && group.has_lost_one());
            self.caveat = self.caveat.or(is_growing.then_some(Caveat::Growing));
            let template = narrowed(template, &group.members);
            return self.add_extra(template, group.span.clone(), builds);
        }
        if !group.is_complete() {
            self.caveat = Some(Caveat::RandomSentences);
        }
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for &line in &group.members {
            kinds.entry(outline(line)).or_default().push(line);
        }
        for lines in kinds.into_values() {
            if let Some(template) = Line::of(lines[0], &lines, self.clock).template() {
                self.add_extra(template, group.span.clone(), builds);
            }
        }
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
        let has_words = |line| TAG.replace_all(line, "").contains(char::is_alphanumeric);
        for at in 0..=self.old.len() {
            stretches.push(count);
            count += usize::from(at < self.old.len() && is_kept(at) && has_words(self.old[at]));
        }
        let mut changes = BTreeMap::<usize, Vec<(Vec<usize>, Vec<(usize, &str)>)>>::new();
        for (pass, (pairing, lines)) in self.pairings.iter().zip(&self.new).enumerate() {
            let empty = || vec![Default::default(); self.new.len()];
            for (left, right) in pairing.runs.iter().cloned() {
                for at in right.filter(|&at| pairing.is_free(at)) {
                    let passes = changes.entry(stretches[left.start]).or_insert_with(empty);
                    passes[pass].1.push((left.start, lines[at].trim()));
                }
                for at in left.filter(|&at| pairing.partners[at].is_none()) {
                    let passes = changes.entry(stretches[at]).or_insert_with(empty);
                    passes[pass].0.push(at);
                }
            }
        }
        // What is the same in every pass may be a real change, unless newer lines have pushed it off the page.
        let is_window = self.new.iter().all(|lines| lines.len() == self.old.len())
            && changes.values().any(|passes| varies(passes.iter()));
        changes.retain(|_, passes| varies(passes.iter()) || is_window && passes[0].1.is_empty());
        let gained = (0..self.new.len()).map(|pass| {
            let lines = changes.values().flat_map(|passes| &passes[pass].1);
            Vec::from_iter(lines.copied())
        });
        let lost = changes.values().flatten().flat_map(|(lost, _)| lost);
        let mut optional = BTreeSet::from_iter(lost.copied());
        let groups = groups(&Vec::from_iter(gained), build);
        let builds = BTreeSet::from_iter(groups.iter().map(|group| build(group.members[0])));
        for group in groups {
            let Some(template) = Line::of(group.members[0], &group.members, self.clock).template()
            else {
                continue;
            };
            // On a fresh database, the line that the recording added is made anew, with another time or token.
            let alike = (0..self.old.len())
                .filter(|&at| !template.gaps().is_empty() && template.fits(self.old[at]));
            for at in group.own(alike.collect()) {
                let versions = [&[self.old[at]], &group.members[..]].concat();
                let line = Line::of(self.old[at], &versions, self.clock);
                match line.made_anew(self.clock).and_then(|line| line.template()) {
                    Some(own) if self.old.iter().filter(|line| own.fits(line)).count() == 1 => {
                        self.add(Role::Varying, Some(own))
                    }
                    Some(_) => _ = optional.insert(at),
                    None => {}
                }
            }
            self.add_group(&group, template, &builds);
        }
        optional.into_iter().for_each(|at| self.add_optional(at));
    }

    /// A gap gets a rule that quotes the words around it. If other places have those words, a rule quotes its whole
    /// line, and if other lines are like that, a rule names the very line.
    fn gaps(&mut self) -> Vec<Proposal> {
        let (mut gaps, mut varying) = (Gaps::default(), Vec::new());
        for (at, old) in self.old.iter().enumerate() {
            let versions = self.versions(at);
            if versions.iter().any(|one| one != old) || self.clock.shows_in(old) {
                let line = Line::of(old, &versions, self.clock);
                gaps.add(&line);
                varying.push((at, line));
            }
        }
        let all = gaps.0.iter();
        let inexact = all.filter(|(text, values)| !is_exact(text, values, &self.old));
        let inexact = BTreeSet::from_iter(inexact.map(|(text, _)| text.clone()));
        let mut unquoted = BTreeSet::new();
        let places = BTreeSet::from_iter(varying.iter().map(|(at, _)| *at));
        let mut is_own = BTreeMap::new();
        for (at, line) in varying {
            let texts = line.gaps().into_iter().map(|(text, _)| text);
            let texts = Vec::from_iter(texts.filter(|text| inexact.contains(text)));
            let Some(template) = (!texts.is_empty()).then(|| line.template()).flatten() else {
                unquoted.extend(texts);
                continue;
            };
            let fits_no_other = || {
                (0..self.old.len())
                    .all(|other| places.contains(&other) || !template.fits(self.old[other]))
            };
            let known = is_own.entry(template.written.clone());
            if *known.or_insert_with(fits_no_other) {
                self.add(Role::Varying, Some(template));
            } else {
                let lines = [self.versions(at), vec![self.old[at]]].concat();
                self.add_extra(narrowed(template, &lines), at..=at, &BTreeSet::new());
                self.replaceable.insert(at);
                self.add_optional(at);
            }
        }
        let proposals = gaps.0.into_iter().filter_map(|(text, values)| {
            let after = text.split_once(GAP).map_or("", |(_, after)| after);
            let noun = after
                .strip_prefix(' ')
                .and_then(|rest| rest.split(|letter: char| !letter.is_alphabetic()).next());
            let is_count = noun.is_some_and(|noun| noun.ends_with('s') && !TALLIES.contains(&noun));
            let is_hint = inexact.contains(&text)
                && !(unquoted.contains(&text) && values.shape().is_evident());
            let text = Some(text).filter(|text| text != GAP || self.old.len() > 1);
            Some(Proposal {
                is_hint,
                ..values.propose(&Part::Body, text, is_count)?
            })
        });
        proposals.collect()
    }
}
