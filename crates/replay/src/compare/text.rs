//! Text, by its lines.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use super::pairing::{Run, runs};
use super::{Difference, Lens, Mend};
use crate::json;
use crate::rules::template::Template;
use crate::rules::{Demand, Part, Role, Rule, masked, template};

/// The runs of old and new lines that differ. Runs of the same length come line by line.
pub(crate) fn hunks<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<Run> {
    let apart = |(left, right): Run| match left.len() == right.len() {
        true => left.zip(right).map(|(a, b)| (a..a + 1, b..b + 1)).collect(),
        false => vec![(left, right)],
    };
    runs(old, new).into_iter().flat_map(apart).collect()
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
    let (partners, mut rest) = (
        super::align(old, new, prints),
        Vec::from_iter(new.iter().copied().map(Some)),
    );
    let placed = Vec::from_iter(
        partners
            .into_iter()
            .flatten()
            .filter_map(|partner| rest[partner].take()),
    );
    placed
        .into_iter()
        .chain(rest.into_iter().flatten())
        .collect()
}

/// The number of the first rule that gives a line this `role`.
fn rule_for(rules: &[&Rule], role: Role, line: &str) -> Option<usize> {
    (rules.iter()).position(|rule| matches!(&rule.demand, Demand::Line(own, template) if *own == role && template.fits(line)))
}

pub(super) fn compare(lens: &Lens<'_>, old: &str, new: &str, found: &mut Vec<Difference>) {
    let rules = Vec::from_iter(
        lens.rules
            .iter()
            .copied()
            .filter(|rule| rule.part == Part::Body),
    );
    let has_lines = rules
        .iter()
        .any(|rule| matches!(rule.demand, Demand::Line(..) | Demand::Size));
    let mut lines = [old, new].map(|text| match has_lines {
        true => template::lines(text),
        false => text.split_inclusive('\n').collect(),
    });
    if rules
        .iter()
        .rfind(|rule| rule.is_for_whole())
        .is_some_and(|rule| rule.demand == Demand::Unordered)
    {
        lines = [old, new].map(template::lines);
        lines[1] = in_order_of(&lines[0], &lines[1], |line| key(&rules, line));
    }
    let (count, sizes) = (found.len(), lines.each_ref().map(Vec::len));
    let (optional, needed): (Vec<_>, Vec<_>) = (lines[0].iter().copied())
        .partition(|line| rule_for(&rules, Role::Optional, line).is_some());
    let mut spare = HashMap::<_, usize>::new();
    let present = HashSet::<_>::from_iter(
        lines[1]
            .iter()
            .filter(|_| !optional.is_empty())
            .map(|line| key(&rules, line)),
    );
    let missing = Vec::from_iter(
        optional
            .iter()
            .copied()
            .filter(|line| !present.contains(&key(&rules, line))),
    );
    optional
        .iter()
        .for_each(|line| *spare.entry(key(&rules, line)).or_default() += 1);
    let [before, after] = [&needed, &lines[1]]
        .map(|lines| Vec::from_iter(lines.iter().map(|line| key(&rules, line))));
    let mut place = (0, 1);
    for (left, right) in if before == after {
        Vec::new()
    } else {
        hunks(&before, &after)
    } {
        let is_allowed = |&at: &usize| match spare.get_mut(&after[at]).filter(|left| **left > 0) {
            Some(left) => {
                *left -= 1;
                true
            }
            None => is_extra(&rules, lines[1][at], &missing),
        };
        let (_, come): (Vec<_>, Vec<_>) = right.partition(is_allowed);
        if left.is_empty() && come.is_empty() || found.len() >= lens.most {
            continue;
        }
        let start = needed
            .get(left.start)
            .map_or(old.len(), |line| json::span(old, line).start);
        let end = needed[left.clone()]
            .last()
            .map_or(start, |line| json::span(old, line).end);
        place = (start, place.1 + old[place.0..start].matches('\n').count());
        let (gone, come) = (
            needed[left].to_vec(),
            Vec::from_iter(come.into_iter().map(|at| lines[1][at])),
        );
        // With placeholders for values, the cause is the same in every pass.
        let [was, is] = [&gone, &come].map(|lines| {
            let text =
                String::from_iter(lines.iter().map(|line| masked(line, rules.iter().copied())));
            crate::record::masked_field("", &(lens.show)(&text).replace('\0', "…"))
        });
        let [from, to] = cores(&was, &is).map(|core| lens.quote(core));
        let cause = match (from.is_empty(), to.is_empty()) {
            _ if from == to => "the spaces or line ends of the text changed".to_owned(),
            (true, _) => format!("the text has gained `{to}`"),
            (_, true) => format!("the text has lost `{from}`"),
            _ => format!("the text went from `{from}` to `{to}`"),
        };
        found.push(Difference {
            detail: format!("line {}: {cause}", place.1),
            cause,
            mend: Mend::Splice(start..end, come.concat()),
        });
    }
    if found.len() == count && !optional.is_empty() && !keeps_order(&rules, &lines) {
        found.push(Difference::plain(
            "the lines of the text are in another order".to_owned(),
        ));
    }
    if let Some(rule) = rules.iter().rfind(|rule| rule.demand == Demand::Size)
        && found.len() == count
        && sizes[0] != sizes[1]
        && !rule.bounds.hold(sizes[1] as f64)
    {
        let what = if sizes[1] < sizes[0] { "few" } else { "many" };
        found.push(Difference {
            detail: format!("the text: {} lines → {}", sizes[0], sizes[1]),
            ..Difference::plain(format!("the text has too {what} lines"))
        });
    }
}

fn extras<'a>(rules: &'a [&Rule]) -> impl Iterator<Item = &'a Template> + Clone {
    rules.iter().filter_map(|rule| match &rule.demand {
        Demand::Line(Role::Extra, template) => Some(template),
        _ => None,
    })
}

/// Whether it is a line that a pass itself adds, of which there may be older copies anywhere.
fn is_added(rules: &[&Rule], line: &str) -> bool {
    extras(rules).any(|template| !template.is_wide() && template.fits(line))
}

/// Whether a line may come beyond the recorded ones. One that is `missing` may not come back with another value.
fn is_extra(rules: &[&Rule], line: &str, missing: &[&str]) -> bool {
    let is_another = |template: &Template| {
        let own = template.values_in(line)?;
        let is_alike = |other: Vec<String>| {
            let shared = own
                .iter()
                .zip(&other)
                .zip(template.gaps())
                .filter(|((a, b), _)| a == b);
            let shared = Vec::from_iter(shared.map(|(_, gap)| gap.name()));
            (own.len().div_ceil(2)..own.len()).contains(&shared.len())
                && shared.iter().any(|name| name.starts_with("word"))
        };
        Some(
            !missing
                .iter()
                .filter_map(|line| template.values_in(line))
                .any(is_alike),
        )
    };
    is_added(rules, line) || extras(rules).any(|template| is_another(template) == Some(true))
}

/// Whether the lines that both texts have once are in the same order. A comparison of the lines that must be there
/// says nothing of the others.
fn keeps_order(rules: &[&Rule], lines: &[Vec<&str>; 2]) -> bool {
    let [old, new] = lines.each_ref().map(|lines| once(lines));
    let mut pairs = Vec::from_iter(
        old.iter()
            .filter_map(|(line, at)| Some((*at, *new.get(line)?, *line))),
    );
    pairs.retain(|(.., line)| !is_added(rules, line));
    pairs.sort();
    pairs.is_sorted_by_key(|(_, place, _)| *place)
}

/// The places of the lines that a text has once. One such as `</li>` says nothing of an order.
pub(crate) fn once<'a>(lines: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut places = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        places
            .entry(line.trim())
            .and_modify(|own| *own = None)
            .or_insert(Some(at));
    }
    places
        .into_iter()
        .filter_map(|(line, at)| Some((line, at?)))
        .collect()
}

/// The same for lines that do not differ, given the rules.
fn key<'a>(rules: &[&Rule], line: &'a str) -> Cow<'a, str> {
    match rule_for(rules, Role::Varying, line) {
        Some(rule) => format!("\0{rule}").into(),
        None => masked(line, rules.iter().copied()),
    }
}

/// Each without the words that both start and end with.
fn cores<'a>(old: &'a str, new: &'a str) -> [&'a str; 2] {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '.';
    let shared = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| {
        a.zip(b)
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a.len_utf8())
            .sum::<usize>()
    };
    let start = old[..shared(&mut old.chars(), &mut new.chars())]
        .trim_end_matches(is_word)
        .len();
    let (old, new) = (&old[start..], &new[start..]);
    let end = shared(&mut old.chars().rev(), &mut new.chars().rev());
    let end = old[old.len() - end..].trim_start_matches(is_word).len();
    [&old[..old.len() - end], &new[..new.len() - end]]
}
