//! Lists in JSON: those that hold their items, and those whose items come and go.

use std::collections::{HashMap, VecDeque};

use itertools::Itertools;
use testrig_plan::Segment;
use testrig_protocol::units;

use super::json::{Models, Walk};
use super::lines::only_places;
use super::{Pairing, Patch};
use crate::json::{self, DEEPEST, Kind};
use crate::placeholders;
use crate::rules::Constraint;

/// The most pairs of items that are tried in one list, beyond those that are likely.
const MOST_TRIALS: usize = 20_000;

impl<'a> Walk<'a, '_> {
    pub(super) fn list(&mut self, list: &'a str, other: &'a str, is_unordered: bool) {
        let (old, new) = (json::items(list), json::items(other));
        let mut partners = Vec::from_iter((0..old.len()).map(Some));
        let is_shuffled = |prints: &[Vec<u64>; 2]| {
            let [mut before, mut after] = prints.clone();
            before.sort();
            after.sort();
            before == after && prints[0] != prints[1]
        };
        // The prints are of use only if an item may have moved.
        let differs = |walk: &Self| walk.trial(2, |trial| trial.pairs(&old, &new, &partners)) > 1;
        if old.len() != new.len() || is_unordered || self.trail.len() < 4 && differs(self) {
            let prints = self.prints([&old, &new]);
            if !is_unordered && is_shuffled(&prints) {
                return self.replace("is in another order", list, other);
            }
            if is_unordered || old.len() != new.len() {
                partners = align(&old, &new, prints);
            }
        }
        let has_left = |walk: &mut Self, at: usize| {
            walk.is(&Constraint::Fixed) && walk.differences(old[at], new[at], 1) > 0
        };
        if is_unordered
            && old.len() == new.len()
            && (0..old.len()).any(|at| {
                partners[at] != Some(at) && self.at(Segment::Index(at), |walk| has_left(walk, at))
            })
        {
            return self.replace("is in another order", list, other);
        }
        if old.len() != new.len() {
            let kept = (partners.iter().zip(&old))
                .filter_map(|(partner, item)| Some((json::span(other, new[(*partner)?]), item)));
            let mut kept = Vec::from_iter(kept);
            kept.sort_by_key(|(span, _)| span.start);
            let counts = [&old, &new].map(|items| units::counted(items.len() as u64, "item"));
            let what = if new.len() > old.len() {
                "has more items"
            } else {
                "has fewer items"
            };
            let text = placeholders::splice_text(other, kept);
            let patch = Patch::Splice(self.span(list), text);
            self.note(what, [Some(&counts[0]), Some(&counts[1])], patch);
        }
        self.pairs(&old, &new, &partners);
    }

    fn pairs(&mut self, old: &[&'a str], new: &[&'a str], partners: &[Option<usize>]) {
        for (index, (item, partner)) in old.iter().zip(partners).enumerate() {
            if let Some(partner) = *partner {
                self.at(Segment::Index(index), |walk| walk.value(item, new[partner]));
            }
        }
    }

    pub(super) fn like_the_first(&mut self, list: &str, other: &str) {
        fn is_like(model: &str, value: &str, depth: usize) -> bool {
            match (Kind::of(model), Kind::of(value)) {
                (Kind::Null, _) => true,
                (Kind::List, Kind::List) if depth < DEEPEST => {
                    odd_one(model, value, depth + 1).is_none()
                }
                (Kind::Object, Kind::Object) if depth < DEEPEST => {
                    let [model, value] = [model, value].map(json::by_key);
                    let mut pairs = model.values().zip(value.values());
                    model.keys().eq(value.keys()) && pairs.all(|(a, b)| is_like(a, b, depth + 1))
                }
                (model, value) => model == value,
            }
        }
        /// A recorded list may have several builds of item. Looking at a few bounds the work.
        fn odd_one<'v>(list: &str, other: &'v str, depth: usize) -> Option<&'v str> {
            let models = json::items(list);
            let is_odd = |item: &&str| {
                let mut few = models.iter().take(20);
                !models.is_empty() && !few.any(|model| is_like(model, item, depth))
            };
            json::items(other).into_iter().find(is_odd)
        }
        if let Some(odd) = odd_one(list, other, 0) {
            let values = [json::items(list).first().copied(), Some(odd)];
            let patch = Patch::Splice(self.span(list), other.to_owned());
            self.note("has an item of another build", values, patch);
        }
    }

    /// Each recorded item must be there, unless a rule lets it be absent. Any other must be like one that a rule gives.
    pub(super) fn changing_list(&mut self, list: &'a str, other: &'a str, is_unordered: bool) {
        let (old, new) = (json::items(list), json::items(other));
        let (mut pairing, further) = (self.find_again(&old, &new), self.further());
        if !is_unordered && !pairing.keeps_order() {
            pairing = self.find_in_order(&old, &new).unwrap_or(pairing);
        }
        let is_in_order = is_unordered || pairing.keeps_order();
        // An item that may be missing may not come back with other values, as if it were a further one.
        pairing.anywhere([&old, &new], |item| json::id_of(item));
        let (mut lost, mut odd) = (pairing.lost(), pairing.gained());
        lost.retain(|&at| !self.at(Segment::Index(at), |walk| walk.may_be_absent()));
        if self.is(&Constraint::Window) && !odd.is_empty() {
            let kept = || (0..old.len()).filter(|&at| pairing.partners[at].is_some());
            let first = kept().next();
            let last = kept().next_back();
            let is_appended = self.is(&Constraint::Appended);
            lost.retain(|&at| match is_appended {
                true => first.is_some_and(|first| first < at),
                false => last > Some(at),
            });
        }
        odd.retain(|&at| !self.is_like_any(&further, new[at]));
        // A changed item is both lost and odd. A lost one that shares nothing with an odd one is told apart from it.
        let [left, right] = [(&lost, &old), (&odd, &new)]
            .map(|(places, items)| Vec::from_iter(places.iter().map(|&at| items[at])));
        let partners = alike(&left, &right, vec![None; left.len()]);
        for (&at, partner) in lost.iter().zip(partners) {
            if let Some(partner) = partner {
                pairing.pair(at, odd[partner]);
            }
        }
        let span = self.span(list);
        let patch =
            |items: Vec<&str>| Patch::Splice(span.clone(), format!("[{}]", items.join(",")));
        if is_in_order && !self.has_further_in_place(&old, &pairing, &further) {
            self.replace("has its new items in another place", list, other);
        }
        if !is_in_order {
            let mut sorted = Vec::from_iter(pairing.partners.iter().zip(old.iter().copied()));
            sorted.sort_by_key(|(partner, _)| partner.unwrap_or(usize::MAX));
            let patch = patch(sorted.into_iter().map(|(_, item)| item).collect());
            self.note("is in another order", [Some(list), Some(other)], patch);
        }
        lost.retain(|&at| pairing.partners[at].is_none());
        if let Some(&first) = lost.first() {
            let kept = (0..old.len()).filter(|at| lost.binary_search(at).is_err());
            let patch = patch(kept.map(|at| old[at]).collect());
            self.note("has lost an item", [Some(old[first]), None], patch);
        }
        odd.retain(|&at| pairing.is_free(at));
        if let Some(&first) = odd.first() {
            let mut place = 0;
            let kept = pairing.partners.iter().zip(&old).map(|(partner, item)| {
                place = partner.unwrap_or(place);
                (place, *item)
            });
            let mut all = Vec::from_iter(kept.chain(odd.iter().map(|&at| (at, new[at]))));
            all.sort_by_key(|(place, _)| *place);
            let patch = patch(all.into_iter().map(|(_, item)| item).collect());
            let values = [None, Some(new[first])];
            self.note("has gained an item of another kind", values, patch);
        }
        self.pairs(&old, &new, &pairing.partners);
    }

    /// Whether the items beyond the recorded ones are at the end that a rule names.
    fn has_further_in_place(
        &mut self,
        old: &[&'a str],
        pairing: &Pairing,
        further: &Models,
    ) -> bool {
        let (gained, is_appended) = (pairing.gained(), self.is(&Constraint::Appended));
        let has_end = is_appended || self.is(&Constraint::Prepended);
        let (Some(first), Some(last), true) = (gained.first(), gained.last(), has_end) else {
            return true;
        };
        // An item that is a copy of a further item may have been paired with that.
        let is_astray = |own: usize| {
            if is_appended {
                own > *first
            } else {
                own < *last
            }
        };
        (0..old.len()).all(|at| {
            let is_copy = |(_, model): &(_, String)| *model == json::compact(old[at]);
            !pairing.partners[at].is_some_and(is_astray)
                || further.iter().any(is_copy)
                || self.at(Segment::Index(at), |walk| walk.may_be_absent())
        })
    }

    /// Pairs each old item with a new one that does not differ from it, given the rules.
    fn find_again(&mut self, old: &[&'a str], new: &[&'a str]) -> Pairing {
        let [before, after] = self.prints([old, new]);
        let mut pairing = Pairing::in_order(&before, &after);
        pairing.anywhere([&before, &after], |print| Some(*print));
        // A print knows nothing of the rules for one place in the list.
        let (likely, mut next, mut trials) = (alike(old, new, pairing.partners.clone()), 0, 0);
        for (at, item) in old.iter().enumerate() {
            if pairing.partners[at].is_none() {
                let rest = (next..new.len()).chain(0..next).take_while(|_| {
                    trials += 1;
                    trials < MOST_TRIALS
                });
                let mut places = [Some(next), likely[at]].into_iter().flatten().chain(rest);
                let found = self.at(Segment::Index(at), |walk| {
                    places.find(|&place| {
                        pairing.is_free(place) && walk.differences(item, new[place], 1) == 0
                    })
                });
                found.into_iter().for_each(|place| pairing.pair(at, place));
            }
            next = pairing.partners[at].map_or(next, |place| place + 1);
        }
        pairing
    }

    /// Pairs the items with none out of its order. An older copy of the item that a pass adds can stand anywhere.
    fn find_in_order(&mut self, old: &[&'a str], new: &[&'a str]) -> Option<Pairing> {
        let (mut pairing, mut next) = (Pairing::none(old.len(), new.len()), 0);
        let needed = Vec::from_iter(
            (0..old.len()).filter(|&at| !self.at(Segment::Index(at), |walk| walk.may_be_absent())),
        );
        for &at in &needed {
            next = self.at(Segment::Index(at), |walk| {
                (next..new.len()).find(|&place| walk.differences(old[at], new[place], 1) == 0)
            })?;
            pairing.pair(at, next);
            next += 1;
        }
        let further = self.further();
        for at in pairing.lost() {
            // An item that is like the further items may be such a copy itself.
            if !self.is_like_any(&further, old[at]) {
                let place = (0..new.len())
                    .take(MOST_TRIALS)
                    .find(|&place| pairing.is_free(place) && new[place] == old[at]);
                place.into_iter().for_each(|place| pairing.pair(at, place));
            }
        }
        (!needed.is_empty() && pairing.keeps_order()).then_some(pairing)
    }

    fn prints(&mut self, lists: [&[&'a str]; 2]) -> [Vec<u64>; 2] {
        let mut print = |item: &&'a str| self.at(Segment::Any, |walk| walk.print(item));
        lists.map(|items| items.iter().map(&mut print).collect())
    }
}

/// Finds the new item that stands for each old one: one with the same print, or else one that is [`alike`], or
/// else the next that is left.
pub(crate) fn align(
    old: &[&str],
    new: &[&str],
    [before, after]: [Vec<u64>; 2],
) -> Vec<Option<usize>> {
    let mut by_print: HashMap<u64, VecDeque<usize>> = HashMap::new();
    for (&print, index) in after.iter().zip(0..) {
        by_print.entry(print).or_default().push_back(index);
    }
    let same = |print| by_print.get_mut(print)?.pop_front();
    let partners = alike(old, new, before.iter().map(same).collect());
    let is_free = unpaired(&partners, new.len());
    let mut left = (0..new.len()).filter(|&index| is_free[index]);
    let fill = |partner: Option<usize>| partner.or_else(|| left.next());
    partners.into_iter().map(fill).collect()
}

fn unpaired(partners: &[Option<usize>], count: usize) -> Vec<bool> {
    let mut is_free = vec![true; count];
    for &partner in partners.iter().flatten() {
        is_free[partner] = false;
    }
    is_free
}

/// Gives each old item that has no partner yet the new one with which it shares the most members that no other has.
pub(crate) fn alike(
    old: &[&str],
    new: &[&str],
    mut partners: Vec<Option<usize>>,
) -> Vec<Option<usize>> {
    let mut is_free = unpaired(&partners, new.len());
    let free = (0..new.len()).filter(|&index| is_free[index]);
    let marks = free.flat_map(|index| json::pairs(new[index]).map(move |mark| (mark, index)));
    let owners = only_places(marks);
    let mut claims = Vec::new();
    for index in (0..old.len()).filter(|&index| partners[index].is_none()) {
        let sharers = json::pairs(old[index]).filter_map(|mark| owners.get(&mark));
        for (&owner, count) in sharers.counts() {
            claims.push((std::cmp::Reverse(count), index, owner));
        }
    }
    claims.sort();
    for (_, index, owner) in claims {
        if partners[index].is_none() && std::mem::take(&mut is_free[owner]) {
            partners[index] = Some(owner);
        }
    }
    partners
}
