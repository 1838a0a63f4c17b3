//! Text, by its lines.

use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::{Difference, Lens, Mend};

use crate::rules::{Demand, Part, masked};

/// After this long, the rest of two texts counts as one change.
const PATIENCE: Duration = Duration::from_millis(500);

/// The runs of old and new lines that differ. Runs of the same length come line by line.
pub(crate) fn hunks<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<(Range<usize>, Range<usize>)> {
    let steps =
        capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE));
    let mut hunks = Vec::new();
    // The steps cover both texts in order, so their lengths say where each is.
    let (mut left, mut right) = (0, 0);
    for (tag, before, after) in steps.iter().map(|step| step.as_tag_tuple()) {
        match tag {
            DiffTag::Equal => {}
            _ if before.len() == after.len() => hunks.extend(
                (0..before.len()).map(|n| (left + n..left + n + 1, right + n..right + n + 1)),
            ),
            _ => hunks.push((left..left + before.len(), right..right + after.len())),
        }
        (left, right) = (left + before.len(), right + after.len());
    }
    hunks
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

pub(super) fn compare(lens: &Lens<'_>, old: &str, new: &str, found: &mut Vec<Difference>) {
    let mut lines = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let rules = || {
        lens.rules
            .iter()
            .copied()
            .filter(|rule| rule.part == Part::Body)
    };
    if rules()
        .rfind(|rule| rule.text.is_none())
        .is_some_and(|rule| rule.demand == Demand::Unordered)
    {
        lines[1] = in_order_of(&lines[0], &lines[1], |line| masked(line, rules()));
    }
    let [before, after] = lines
        .each_ref()
        .map(|lines| Vec::from_iter(lines.iter().map(|line| masked(line, rules()))));
    if before == after {
        return;
    }
    let (mut start, mut passed) = (0, 0);
    for (left, right) in hunks(&before, &after).into_iter().take(lens.most) {
        start += lines[0][passed..left.start]
            .iter()
            .map(|line| line.len())
            .sum::<usize>();
        passed = left.start;
        let (gone, come) = (
            lines[0][left.clone()].concat(),
            lines[1][right.clone()].concat(),
        );
        // With placeholders for values, the cause is the same in every pass.
        let plain =
            |lines: &[std::borrow::Cow<'_, str>]| (lens.show)(&lines.concat()).replace('\0', "…");
        let (was, is) = (plain(&before[left.clone()]), plain(&after[right.clone()]));
        let [from, to] = cores(&was, &is).map(|core| lens.quote(core));
        let cause = match (from.is_empty(), to.is_empty()) {
            _ if from == to => "the spaces or line ends of the text changed".to_owned(),
            (true, _) => format!("the text has gained `{to}`"),
            (_, true) => format!("the text has lost `{from}`"),
            _ => format!("the text went from `{from}` to `{to}`"),
        };
        found.push(Difference {
            detail: format!("line {}: {cause}", left.start + 1),
            cause,
            mend: Mend::Splice(start..start + gone.len(), come),
        });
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
