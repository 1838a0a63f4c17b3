//! What varies in a list in JSON: the values of its items, their order, or which items it has.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use testrig_plan::Segment;

use super::groups::{groups, outline, without_fresh};
use super::json::{Found, JsonAnalysis, Variation, varies};
use crate::compare::{Pairing, align, alike};
use crate::json::{self, Kind};
use crate::rules::Constraint;

/// Lists within lists are each looked at twice, which must end somewhere.
const DEEPEST_SORTED: usize = 12;

/// An item's kind, and its keys.
pub(super) fn build(item: &str) -> String {
    let keys = BTreeSet::from_iter(json::members(item).into_iter().map(|one| one.key));
    format!("{} {keys:?}", Kind::of(item))
}

/// Finds each recorded item again by what it is, and not by where.
fn identify(old: &[&str], new: &[&str]) -> Pairing {
    let mut pairing = Pairing::in_order(old, new);
    pairing.anywhere([old, new], |item| Some(*item));
    pairing.anywhere([old, new], |item| json::id_of(item));
    // Two items that are nothing but a time or an id are not taken for each other.
    pairing.anywhere([old, new], |item| {
        (json::members(item).len() > 1).then(|| without_fresh(item).into_owned())
    });
    let partners = alike(old, new, pairing.partners.clone());
    for (at, partner) in partners.into_iter().enumerate() {
        if let Some(partner) =
            partner.filter(|_| pairing.partners[at].is_none() && json::id_of(old[at]).is_none())
        {
            let [own, other] =
                [old[at], new[partner]].map(|item| BTreeSet::from_iter(json::pairs(item)));
            if own.intersection(&other).count() * 2 > own.len() {
                pairing.pair(at, partner);
            }
        }
    }
    pairing
}

pub(super) fn list(analysis: JsonAnalysis<'_>, old: &str, new: &[&str]) -> Found {
    let old = json::items(old);
    let new = Vec::from_iter(new.iter().map(|one| json::items(one)));
    let pairings = Vec::from_iter(new.iter().map(|items| identify(&old, items)));
    // Some items have left, and others have moved up. Numbers can look so by chance.
    let has_shifted = |pairing: &Pairing| {
        let has_moved = |(at, partner): (usize, &Option<usize>)| {
            partner.is_some_and(|own| own != at) && Kind::of(old[at]) != Kind::Number
        };
        pairing.partners.contains(&None) && pairing.partners.iter().enumerate().any(has_moved)
    };
    let is_resized = new.iter().any(|items| items.len() != old.len());
    let is_steady =
        !varies(new.iter().map(Vec::len)) && !varies(pairings.iter().map(|one| &one.partners));
    match is_resized || pairings.iter().any(has_shifted) {
        // If every pass differs from the recording in the same way, that may be a real change.
        true if is_steady && !varies(new.iter()) => Found::whole(None),
        true => changing(analysis, &old, &new, pairings),
        false => settled(analysis, &old, &new),
    }
}

/// Learns from a list that keeps its items.
fn settled(analysis: JsonAnalysis<'_>, old: &[&str], new: &[Vec<&str>]) -> Found {
    let hasher = RandomState::new();
    let prints = |items: &[&str]| Vec::from_iter(items.iter().map(|item| hasher.hash_one(item)));
    let order = |items: &Vec<&str>| align(old, items, [prints(old), prints(items)]);
    let orders = Vec::from_iter(new.iter().map(order));
    let versions = |at: usize| Vec::from_iter(new.iter().map(|items| items[at]));
    let in_order = items(analysis, old, (0..old.len()).map(versions));
    if !varies(orders.iter()) || analysis.depth > DEEPEST_SORTED {
        return in_order;
    }
    let sorted = |at: usize| {
        let passes = new.iter().zip(&orders);
        Vec::from_iter(passes.filter_map(|(items, order)| Some(items[order[at]?])))
    };
    let mut shuffled = items(analysis, old, (0..old.len()).map(sorted));
    shuffled.note(Variation::Is(Constraint::Unordered));
    // With this many passes, no item stays in its place by chance.
    let stays = |&at: &usize| {
        old.len() > 3 && new.len() > 4 && orders.iter().all(|order| order[at] == Some(at))
    };
    let fixed = (0..old.len())
        .filter(stays)
        .map(|at| (vec![Segment::Index(at)], Variation::Is(Constraint::Fixed)));
    shuffled.spots.extend(fixed);
    // Numbers that vary can look moved by chance, and then sorting them explains little.
    if shuffled.differing * 4 <= in_order.differing * 3 {
        shuffled
    } else {
        in_order
    }
}

/// Learns from a list whose items come and go. Those that every pass had keep their values, and others are held to a model.
fn changing(
    analysis: JsonAnalysis<'_>,
    old: &[&str],
    new: &[Vec<&str>],
    mut pairings: Vec<Pairing>,
) -> Found {
    let (mut versions, mut gained) = (vec![Vec::new(); old.len()], Vec::new());
    // An item that no pass had may be made anew in each. One that some pass had is itself, and no other.
    let is_seen = |at: &usize| pairings.iter().any(|one| one.partners[*at].is_some());
    let seen = BTreeSet::from_iter((0..old.len()).filter(is_seen).map(|at| old[at]));
    for (items, pairing) in new.iter().zip(&mut pairings) {
        pairing.in_place([old, items], |item| {
            (Kind::of(item) != Kind::Object || seen.contains(item))
                .then(|| item.to_string())
                .ok_or_else(|| outline(item))
        });
        for (versions, partner) in versions.iter_mut().zip(&pairing.partners) {
            versions.extend(partner.map(|partner| items[partner]));
        }
        let kept = pairing.partners.iter().zip(1..);
        let kept =
            BTreeMap::from_iter(kept.filter_map(|(partner, after)| Some(((*partner)?, after))));
        let place = |at: usize| kept.range(..at).next_back().map_or(0, |(_, after)| *after);
        let further = pairing.gained().into_iter();
        gained.push(Vec::from_iter(further.map(|at| (place(at), items[at]))));
    }
    let sizes = Vec::from_iter([old.len()].into_iter().chain(new.iter().map(Vec::len)));
    let mut groups = groups(&gained, build);
    groups.retain(|group| !group.is_steady());
    // An item that no pass had was pushed out by newer ones. If the list only grows, it is a real change.
    let only_grows = sizes[1..].windows(2).all(|two| two[0] < two[1]);
    let is_turning =
        !only_grows && (!groups.is_empty() || varies(pairings.iter().map(Pairing::lost)));
    let absent = (0..old.len())
        .filter(|&at| versions[at].len() < new.len() && (is_turning || !versions[at].is_empty()));
    let absent = Vec::from_iter(absent);
    let mut found = Found::whole(Some(Variation::Sizes(sizes)));
    absent.iter().for_each(|&at| versions[at].push(old[at]));
    for (number, group) in groups.iter().enumerate() {
        let model = analysis.model(&group.members, usize::MAX);
        let kind = outline(group.members[0]);
        let is_alike = |&at: &usize| {
            outline(old[at]) == kind
                && analysis.value(old[at], &group.members).differing <= model.differing
        };
        // On a fresh database, the item that the recording added is made anew.
        for at in group.own((0..old.len()).filter(is_alike).collect()) {
            let mut own = analysis.value(old[at], &[&[old[at]], &group.members[..]].concat());
            let is_new = |variety: &Variation| matches!(variety, Variation::Values(_, values) if values.is_made_anew(analysis.clock));
            let is_old = |variety: &Variation| {
                matches!(variety, Variation::Values(_, values) if values.shape().is_evident())
                    && !is_new(variety)
            };
            if !own.spots.iter().any(|(_, variety)| is_old(variety))
                && versions[at].iter().all(|one| *one == old[at])
            {
                own.spots.retain(|(_, variety)| is_new(variety));
                found.add(Some(Segment::Index(at)), own);
            }
        }
        found.add(Some(Segment::Further(number)), model);
    }
    found.add(None, items(analysis, old, versions.into_iter()));
    let order = |pairing: &Pairing| {
        let is_kept = |&at: &usize| pairings.iter().all(|one| one.partners[at].is_some());
        let mut kept = Vec::from_iter((0..old.len()).filter(is_kept));
        kept.sort_by_key(|&at| pairing.partners[at]);
        kept
    };
    // Items that are drawn at random come back, which those that newer ones push out never do.
    let comes_back = |at: usize| {
        let mut pairs = pairings.windows(2);
        pairs.any(|two| two[0].partners[at].is_none() && two[1].partners[at].is_some())
    };
    let is_drawn = (0..old.len()).any(comes_back) && !pairings.iter().all(Pairing::keeps_order);
    let end = match varies(pairings.iter().map(order)) || is_drawn {
        true => Some(Constraint::Unordered),
        false => growing_end(&pairings, &[])
            .or_else(|| growing_end(&pairings, &absent))
            .filter(|_| !groups.is_empty()),
    };
    // In time, new items push out those that outlasted the passes too.
    let is_sliding = |one| has_lost_only_the_oldest(one, end.as_ref());
    let is_window =
        !absent.is_empty() && end != Some(Constraint::Unordered) && pairings.iter().all(is_sliding);
    let steps = match absent.len() {
        _ if is_window => Vec::new(),
        count if count == old.len() && count > 0 => vec![Segment::Any],
        _ => absent.into_iter().map(Segment::Index).collect(),
    };
    for step in steps {
        let absent = Variation::Is(Constraint::Absent);
        found.spots.push((vec![step], absent));
    }
    let window = is_window.then_some(Constraint::Window);
    for demand in end.into_iter().chain(window) {
        found.note(Variation::Is(demand));
    }
    found
}

fn has_lost_only_the_oldest(pairing: &Pairing, growing_end: Option<&Constraint>) -> bool {
    let kept = pairing.partners.iter().map(Option::is_some);
    let has_grown = !pairing.gained().is_empty();
    match growing_end {
        _ if !has_grown => pairing.lost().is_empty(),
        Some(Constraint::Appended) => kept.is_sorted(),
        Some(Constraint::Prepended) => kept.rev().is_sorted(),
        _ => false,
    }
}

/// The end at which every pass had its further items. The recorded ones that are `ignored` may be on either side.
fn growing_end(pairings: &[Pairing], ignored: &[usize]) -> Option<Constraint> {
    let sides = pairings.iter().filter_map(|pairing| {
        let places = (0..pairing.partners.len()).filter(|at| ignored.binary_search(at).is_err());
        let (gained, kept) = (pairing.gained(), places.flat_map(|at| pairing.partners[at]));
        let (first, last) = (*gained.first()?, *gained.last()?);
        Some([kept.clone().max()? < first, kept.min()? > last])
    });
    let sides = Vec::from_iter(sides);
    let is_always = |side: usize| sides.len() > 2 && sides.iter().all(|one| one[side]);
    (is_always(0).then_some(Constraint::Appended)).or(is_always(1).then_some(Constraint::Prepended))
}

/// A spot is for all items only if it varies in all. Otherwise a rule for one could hide a price in another.
fn items<'a>(
    analysis: JsonAnalysis<'_>,
    old: &[&str],
    versions: impl Iterator<Item = Vec<&'a str>>,
) -> Found {
    let (mut found, mut by_path) = (Found::default(), BTreeMap::<_, Vec<_>>::new());
    for (index, (item, versions)) in old.iter().zip(versions).enumerate() {
        let inner = analysis.value(item, &versions);
        found.differing += inner.differing;
        for (path, variety) in inner.spots {
            let class = match variety {
                // A value that is null at times may be so in any item.
                Variation::Values(..) | Variation::Kinds(..) => String::new(),
                _ => variety.key(),
            };
            let each = by_path.entry((path, class)).or_default();
            each.push((index, variety));
        }
    }
    for ((path, _), each) in by_path {
        let count = BTreeSet::from_iter(each.iter().map(|(index, _)| index)).len();
        // Chance keeps an order, or one of a few values, as it was.
        let is_by_chance = each.iter().all(|(_, variety)| match variety {
            Variation::Values(_, values) => values.are_few(),
            other => matches!(other, Variation::Is(Constraint::Unordered)),
        });
        let has_sizes = each.iter().any(|one| matches!(one.1, Variation::Sizes(_)));
        let is_alone = has_sizes || path.iter().any(|step| matches!(step, Segment::Further(_)));
        let is_common = !is_alone
            && (count == old.len() || is_by_chance && count > 2 && count * 4 >= old.len() * 3);
        for (index, variety) in each {
            let step = match is_common {
                true => Segment::Any,
                false => Segment::Index(index),
            };
            found.spots.push(([&path[..], &[step]].concat(), variety));
        }
    }
    found
}
