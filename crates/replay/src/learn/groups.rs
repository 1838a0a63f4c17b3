//! Sorts the items, or lines, that passes had beyond the recording into kinds.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::{Captures, Regex, regex};

use super::json::varies;
use crate::shapes::{self, UUID, regex};
use crate::times;

/// With more kinds than this, items are told apart by their build alone.
const MOST_KINDS: usize = 40;
/// The fewest items that came one by one, and have one build, to be of one kind.
const LEAST_ALIKE: usize = 3;
/// The number of members that say enough of a kind.
const MOST_MEMBERS: usize = 200;

/// `text` with a `T` for each time, and a `0` for each UUID and token.
pub(super) fn without_fresh(text: &str) -> Cow<'_, str> {
    static FRESH: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!("{UUID}|({})|([0-9A-Za-z_+-]{{8,}})", times::any())));
    FRESH.replace_all(text, |found: &Captures<'_>| {
        match (found.get(1), found.get(2)) {
            (Some(_), _) => "T".to_owned(),
            (_, Some(word)) if !shapes::is_generated(word.as_str()) => word.as_str().to_owned(),
            _ => "0".to_owned(),
        }
    })
}

/// The text without its fresh values, and with a 0 for each number.
pub(super) fn outline(text: &str) -> String {
    let number = regex!("[0-9]+");
    let plain = number.replace_all(&without_fresh(text), "0").into_owned();
    Vec::from_iter(plain.split_ascii_whitespace()).join(" ")
}

pub(super) struct Group<'a> {
    /// No two members are the same.
    pub members: Vec<&'a str>,
    /// How many members there were in each pass.
    counts: Vec<usize>,
    /// The passes that had each member.
    sightings: Vec<BTreeSet<usize>>,
    /// In the last pass that had any, how many recorded items came before each.
    places: Vec<usize>,
    /// The least and the most that came before one, in any pass.
    pub span: RangeInclusive<usize>,
}

/// Whether what these `passes` had was missing between two of them.
pub(super) fn has_come_back(passes: &BTreeSet<usize>) -> bool {
    (passes.first().zip(passes.last())).is_some_and(|(first, last)| last - first >= passes.len())
}

impl Group<'_> {
    /// How many members a pass adds.
    pub fn growth(&self) -> usize {
        let pairs = self.counts.windows(2);
        pairs.fold(0, |most, two| two[1].saturating_sub(two[0]).max(most))
    }

    /// One item that every pass had may be a real change.
    pub fn is_steady(&self) -> bool {
        self.members.len() == 1 && self.counts.iter().all(|&count| count == self.counts[0])
    }

    /// Whether a pass lacked a member that an earlier one had.
    pub fn has_lost_one(&self) -> bool {
        let is_lost = |passes: &BTreeSet<usize>| {
            let first = passes.first();
            first.is_some_and(|first| first + passes.len() < self.counts.len())
        };
        self.sightings.iter().any(is_lost)
    }

    /// Whether members came back, and none was seen just once. There may then be no others.
    pub fn is_complete(&self) -> bool {
        self.sightings.iter().any(has_come_back)
            && self.sightings.iter().all(|passes| passes.len() > 1)
    }

    fn first_pass(&self) -> Option<usize> {
        self.counts.iter().position(|&count| count > 0)
    }

    /// The recorded items like the group's members that the recording itself added: as many as a pass
    /// adds, from where the new ones are.
    pub fn own(&self, mut alike: Vec<usize>) -> Vec<usize> {
        let distance = |at: usize| {
            let from = |&place: &usize| (2 * place).abs_diff(2 * at + 1);
            self.places.iter().map(from).min()
        };
        alike.sort_by_key(|&at| distance(at));
        alike.truncate(self.growth());
        alike
    }
}

/// `gained` has each pass's further items, with their places. Those that differ only in numbers, times and tokens are
/// of one kind. Where that leaves them all apart, as with random names, those with one `build` are.
pub(super) fn groups<'a>(
    gained: &[Vec<(usize, &'a str)>],
    build: fn(&str) -> String,
) -> Vec<Group<'a>> {
    let texts = BTreeSet::from_iter(gained.iter().flatten().map(|(_, text)| *text));
    let mut keys = BTreeMap::from_iter(texts.into_iter().map(|text| (text, outline(text))));
    let fine = by_keys(gained, &keys);
    let is_many = fine.len() > MOST_KINDS;
    let mut strays = BTreeMap::<_, Vec<_>>::new();
    for (key, group) in &fine {
        if is_many || group.counts.iter().all(|&count| count < 2) {
            let alike = strays.entry(build(group.members[0])).or_default();
            alike.push((key, group));
        }
    }
    strays.retain(|_, all| {
        all.len() >= LEAST_ALIKE && varies(all.iter().map(|(_, one)| one.first_pass()))
    });
    let merged = strays
        .iter()
        .flat_map(|(build, all)| all.iter().map(move |(key, _)| (*key, format!("\0{build}"))));
    let merged = BTreeMap::from_iter(merged);
    for key in keys.values_mut() {
        if let Some(wider) = merged.get(key) {
            key.clone_from(wider);
        }
    }
    by_keys(gained, &keys).into_values().collect()
}

fn by_keys<'a>(
    gained: &[Vec<(usize, &'a str)>],
    keys: &BTreeMap<&str, String>,
) -> BTreeMap<String, Group<'a>> {
    let mut groups = BTreeMap::new();
    for (pass, items) in gained.iter().enumerate() {
        for &(place, text) in items {
            let group = groups.entry(keys[text].clone()).or_insert_with(|| Group {
                members: Vec::new(),
                counts: vec![0; gained.len()],
                sightings: Vec::new(),
                places: Vec::new(),
                span: place..=place,
            });
            if group.counts[pass] == 0 {
                group.places.clear();
            }
            group.counts[pass] += 1;
            group.span = place.min(*group.span.start())..=place.max(*group.span.end());
            if group.places.last() != Some(&place) && group.places.len() < MOST_MEMBERS {
                group.places.push(place);
            }
            match group.members.iter().position(|member| *member == text) {
                Some(at) => _ = group.sightings[at].insert(pass),
                None if group.members.len() < MOST_MEMBERS => {
                    group.members.push(text);
                    group.sightings.push([pass].into());
                }
                None => {}
            }
        }
    }
    groups
}
