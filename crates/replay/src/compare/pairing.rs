//! Which new item, or line, stands for each old one.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use itertools::Itertools;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this long, the rest of two texts counts as one change.
const PATIENCE: Duration = Duration::from_secs(2);

/// Old items, and the new ones that are in their place.
pub(crate) type Run = (Range<usize>, Range<usize>);

/// The runs that differ.
pub(crate) fn runs<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<Run> {
    let deadline = Some(Instant::now() + PATIENCE);
    let steps = capture_diff_slices_deadline(Algorithm::Patience, old, new, deadline);
    // The steps cover both in order, so their lengths say where each is.
    let (mut runs, mut left, mut right) = (Vec::new(), 0, 0);
    for (tag, before, after) in steps.iter().map(|step| step.as_tag_tuple()) {
        if tag != DiffTag::Equal {
            runs.push((left..left + before.len(), right..right + after.len()));
        }
        (left, right) = (left + before.len(), right + after.len());
    }
    runs
}

/// The places of the equal items between `runs`.
fn equals(runs: &[Run], count: usize) -> Vec<(usize, usize)> {
    let (mut pairs, mut left, mut right) = (Vec::new(), 0, 0);
    for (before, after) in runs.iter().chain([&(count..count, 0..0)]) {
        pairs.extend((left..before.start).zip(right..));
        (left, right) = (before.end, after.end);
    }
    pairs
}

pub(crate) struct Pairing {
    /// The partner of each old item.
    pub partners: Vec<Option<usize>>,
    /// Whether each new item is still without a partner.
    is_free: Vec<bool>,
    pub runs: Vec<Run>,
}

impl Pairing {
    /// A pairing of `old` and `new` items in which none has a partner.
    pub fn none(old: usize, new: usize) -> Self {
        Self {
            partners: vec![None; old],
            is_free: vec![true; new],
            runs: Vec::new(),
        }
    }

    /// Pairs as many equal items as keep their order.
    pub fn in_order<T: Hash + Ord>(old: &[T], new: &[T]) -> Self {
        let mut pairing = Self {
            runs: runs(old, new),
            ..Self::none(old.len(), new.len())
        };
        for (left, right) in equals(&pairing.runs, old.len()) {
            pairing.pair(left, right);
        }
        pairing
    }

    pub fn pair(&mut self, old: usize, new: usize) {
        (self.partners[old], self.is_free[new]) = (Some(new), false);
    }

    pub fn is_free(&self, new: usize) -> bool {
        self.is_free.get(new) == Some(&true)
    }

    /// The old items that have no partner.
    pub fn lost(&self) -> Vec<usize> {
        self.partners.iter().positions(Option::is_none).collect()
    }

    /// The new items that have no partner.
    pub fn gained(&self) -> Vec<usize> {
        self.is_free.iter().positions(|&is_free| is_free).collect()
    }

    pub fn keeps_order(&self) -> bool {
        self.partners.iter().flatten().is_sorted()
    }

    /// Pairs the rest by their keys, wherever they are. An item with no key stays alone.
    pub fn anywhere<T, K: Hash + Eq>(
        &mut self,
        [old, new]: [&[T]; 2],
        key: impl Fn(&T) -> Option<K>,
    ) {
        let (lost, mut free) = (self.lost(), HashMap::<K, VecDeque<usize>>::new());
        for at in self.gained().into_iter().filter(|_| !lost.is_empty()) {
            key(&new[at])
                .into_iter()
                .for_each(|key| free.entry(key).or_default().push_back(at));
        }
        for at in lost {
            if let Some(partner) = key(&old[at]).and_then(|key| free.get_mut(&key)?.pop_front()) {
                self.pair(at, partner);
            }
        }
    }

    /// Pairs the rest by their keys, where they are between the same neighbours.
    pub fn in_place<T, K: Hash + Ord>(&mut self, [old, new]: [&[T]; 2], key: impl Fn(&T) -> K) {
        for (left, right) in self.runs.clone() {
            let left = Vec::from_iter(left.filter(|&at| self.partners[at].is_none()));
            let right = Vec::from_iter(right.filter(|&at| self.is_free[at]));
            if left.is_empty() || right.is_empty() {
                continue;
            }
            let keys = |places: &[usize], items: &[T]| {
                Vec::from_iter(places.iter().map(|&at| key(&items[at])))
            };
            for (before, after) in equals(&runs(&keys(&left, old), &keys(&right, new)), left.len())
            {
                self.pair(left[before], right[after]);
            }
        }
    }
}
