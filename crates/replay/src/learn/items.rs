//! Which lines of a shuffled text belong together, as a term and its definition do.
//!
//! An item is found from a line that the text has once, its anchor. It has the lines around that which were the same in every pass.

use std::collections::{BTreeSet, HashMap, HashSet};

use regex::regex;

use super::groups::outline;
use crate::compare::once;

/// An item keeps so many lines on each side of its anchor, at most.
const LONGEST: usize = 200;

/// A line's first tag, or else its margin.
fn kind(line: &str) -> &str {
    let start_pattern = regex!(r"^\s*(?:</?\w+|\S)?");
    let start = start_pattern.find(line).map_or("", |found| found.as_str());
    match start.trim_start() {
        "" => "blank",
        tag if tag.starts_with('<') => tag,
        first => &start[..start.len() - first.len()],
    }
}

/// Whether a line may as well be part of the next item, or of what is around them all.
fn is_layout(line: &str) -> bool {
    let tag = regex!(r#"</?\w+(?: class="[^"]*")? ?/?>"#);
    !tag.replace_all(line, "").contains(char::is_alphanumeric)
}

/// The lines of each text. Those that vary by themselves are only outlined.
fn comparable(old: &[&str], passes: &[Vec<&str>]) -> (Vec<String>, Vec<Vec<String>>) {
    let sets = passes
        .iter()
        .map(|lines| lines.iter().map(|line| line.trim()));
    let sets = Vec::from_iter(sets.map(HashSet::<_>::from_iter));
    let is_steady = |line: &&str| sets.iter().filter(|set| set.contains(line)).count() > 1;
    let steady = HashSet::<_>::from_iter(old.iter().map(|line| line.trim()).filter(is_steady));
    let each = |lines: &[&str]| {
        Vec::from_iter(lines.iter().map(|line| match steady.contains(line.trim()) {
            true => line.trim().to_owned(),
            false => format!("\0{}", outline(line)),
        }))
    };
    (each(old), passes.iter().map(|lines| each(lines)).collect())
}

fn places(lines: &[String]) -> HashMap<&str, usize> {
    once(&Vec::from_iter(lines.iter().map(String::as_str)))
}

/// The place of each anchor, with how many lines above and below it are its own. Only the `movable` lines are in an item.
pub(super) fn anchors(
    old: &[&str],
    passes: &[Vec<&str>],
    movable: &BTreeSet<usize>,
) -> Vec<(usize, [usize; 2])> {
    if movable.is_empty() {
        return Vec::new();
    }
    let (before, after) = comparable(old, passes);

    let recorded = places(&before);
    let found = Vec::from_iter(after.iter().map(|lines| places(lines)));
    // The passes that have the line once, each with its place there.
    let sightings = |at: usize| {
        let (line, each) = (&*before[at], found.iter().enumerate());
        Vec::from_iter(each.filter_map(|(pass, places)| Some((pass, *places.get(line)?))))
    };
    let is_anchor = |at: &usize| {
        recorded.contains_key(&*before[*at]) && !is_layout(old[*at]) && sightings(*at).len() > 1
    };
    // How many lines on one side of it never differed.
    let reach = |at: usize, side: isize| {
        let seen = sightings(at);
        let holds = |steps: &usize| {
            let beside = |from: usize| from.checked_add_signed(side * steps.cast_signed());
            let Some(own) = beside(at).filter(|own| movable.contains(own)) else {
                return false;
            };
            seen.iter().all(|&(pass, place)| {
                beside(place).and_then(|other| after[pass].get(other)) == Some(&before[own])
            })
        };
        (1..=LONGEST).take_while(holds).count()
    };
    // Two items can stay neighbours by chance. So an item also ends where another that is built like it was seen to end.
    let (mut endings, mut next) = (HashSet::new(), 0);
    for at in movable.iter().copied().filter(is_anchor) {
        if at >= next {
            next = at + reach(at, 1) + 1;
            let others = sightings(at)
                .into_iter()
                .filter_map(|(pass, place)| passes[pass].get(place + next - at));
            let build = Vec::from_iter(old[at..next].iter().map(|line| kind(line))).join("\n");
            for last in others.chain(old.get(next)) {
                endings.insert(format!("{build}\n{}", kind(last)));
            }
        }
    }
    let (mut anchors, mut next) = (Vec::new(), 0);
    for at in movable.iter().copied().filter(is_anchor) {
        if at >= next {
            let mut build = kind(old[at]).to_owned();
            let goes_on = |steps: &usize| {
                build += &format!("\n{}", kind(old[at + steps]));
                !endings.contains(&build)
            };
            let below = (1..=reach(at, 1)).take_while(goes_on).count();
            let below = (1..=below).rfind(|steps| !is_layout(old[at + steps]));
            let above =
                (1..=reach(at, -1).min(at - next)).rfind(|steps| !is_layout(old[at - steps]));
            let (below, above) = (below.unwrap_or(0), above.unwrap_or(0));
            next = at + below + 1;
            anchors.extend((above + below > 0).then_some((at, [above, below])));
        }
    }
    anchors
}
