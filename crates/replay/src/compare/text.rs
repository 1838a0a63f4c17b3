//! Text, by its lines.

use std::hash::Hash;

use itertools::Itertools;

use super::lines::{Change, Lines};
use super::pairing::{Run, runs};
use super::{CompareOptions, Difference, Patch};
use crate::json;
use crate::rules::{Constraint, masked};

/// The runs of old and new lines that differ. Runs of the same length come line by line.
pub(crate) fn hunks<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<Run> {
    let apart = |(left, right): Run| match left.len() == right.len() {
        true => left.zip(right).map(|(a, b)| (a..a + 1, b..b + 1)).collect(),
        false => vec![(left, right)],
    };
    runs(old, new).into_iter().flat_map(apart).collect()
}

pub(super) fn compare(
    options: &CompareOptions<'_>,
    old: &str,
    new: &str,
    found: &mut Vec<Difference>,
) {
    let rules = Vec::from_iter(options.body_rules());
    let (lines, count) = (Lines::new(&rules, old, new), found.len());
    let mut place = (0, 1);
    for Change { at, gone, come } in lines.changes(options.most.saturating_sub(count)) {
        let start = at.map_or(old.len(), |line| json::span(old, line).start);
        let end = gone.last().map_or(start, |line| json::span(old, line).end);
        place = (start, place.1 + old[place.0..start].matches('\n').count());
        // With placeholders for values, the cause is the same in every pass.
        let [was, is] = [&gone, &come].map(|lines| {
            let text =
                String::from_iter(lines.iter().map(|line| masked(line, rules.iter().copied())));
            let text = (options.show)(&text).split('\0').step_by(2).join("…");
            crate::record::masked_field("", &text)
        });
        let [from, to] = cores(&was, &is).map(|core| options.quote(core));
        let cause = match (from.is_empty(), to.is_empty()) {
            _ if from == to => "the spaces or line ends of the text changed".to_owned(),
            (true, _) => format!("the text has gained `{to}`"),
            (_, true) => format!("the text has lost `{from}`"),
            _ => format!("the text went from `{from}` to `{to}`"),
        };
        found.push(Difference {
            detail: format!("line {}: {cause}", place.1),
            cause,
            patch: Patch::Splice(start..end, come.concat()),
        });
    }
    let sizes = [&lines.old, &lines.new].map(Vec::len);
    if found.len() == count && !lines.keep_order() {
        let cause = "the lines of the text are in another order";
        found.push(Difference::plain(cause.to_owned()));
    }
    if found.len() == count
        && let Some(line) = lines.torn_item()
    {
        let line = options.quote(line);
        found.push(Difference {
            detail: format!("the lines around `{line}` are those of another item"),
            ..Difference::plain("lines of the text have moved to another item".to_owned())
        });
    }
    if let Some(rule) = rules.iter().rfind(|rule| rule.demand == Constraint::Size)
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

/// Both texts without the words that both start and end with.
fn cores<'a>(old: &'a str, new: &'a str) -> [&'a str; 2] {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '.';
    let shared = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| {
        let same = a.zip(b).take_while(|(a, b)| a == b);
        same.map(|(a, _)| a.len_utf8()).sum::<usize>()
    };
    let start = old[..shared(&mut old.chars(), &mut new.chars())]
        .trim_end_matches(is_word)
        .len();
    let (old, new) = (&old[start..], &new[start..]);
    let end = shared(&mut old.chars().rev(), &mut new.chars().rev());
    let end = old[old.len() - end..].trim_start_matches(is_word).len();
    [&old[..old.len() - end], &new[..new.len() - end]]
}
