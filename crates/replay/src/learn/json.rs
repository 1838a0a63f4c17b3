//! What varies in JSON.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use super::{Spot, Variety, text};
use crate::blanks::StandIns;
use crate::compare::align;
use crate::json::{self, DEEPEST, Kind, Path, Step};
use crate::rules::Part;
use crate::shapes::Shape;

/// What varies within a value. The paths are from that value, and backwards.
#[derive(Default)]
struct Found {
    spots: Vec<(Vec<Step<'static>>, Option<String>, Variety)>,
    /// How many values differ, whether or not they vary.
    differing: usize,
}

impl Found {
    fn whole(variety: Option<Variety>) -> Self {
        Self {
            spots: Vec::from_iter(variety.map(|variety| (Vec::new(), None, variety))),
            differing: 1,
        }
    }

    fn add(&mut self, step: &Step<'static>, mut inner: Self) {
        inner
            .spots
            .iter_mut()
            .for_each(|(path, ..)| path.push(step.clone()));
        self.spots.extend(inner.spots);
        self.differing += inner.differing;
    }
}

pub(super) fn spots(old: &str, new: &[&str]) -> impl Iterator<Item = (Spot, Variety)> + use<> {
    let spots = value(old, new, 0).spots.into_iter();
    spots.map(|(path, text, variety)| {
        (
            (Part::Json(Path(path.into_iter().rev().collect())), text),
            variety,
        )
    })
}

fn varies<T: PartialEq>(mut all: impl Iterator<Item = T>) -> bool {
    all.next()
        .is_some_and(|first| all.any(|other| other != first))
}

fn value(old: &str, new: &[&str], depth: usize) -> Found {
    let kind = Kind::of(old);
    match kind {
        _ if new.iter().all(|one| *one == old) || depth >= DEEPEST => Found::default(),
        _ if new.iter().any(|one| Kind::of(one) != kind) => {
            Found::whole(varies(new.iter().map(|one| Kind::of(one))).then_some(Variety::Any))
        }
        Kind::Object => object(old, new, depth + 1),
        Kind::List => list(old, new, depth + 1),
        _ => {
            let (old, new) = (
                json::canonical(old),
                Vec::from_iter(new.iter().map(|one| json::canonical(one))),
            );
            let new = Vec::from_iter(new.iter().map(|one| &**one));
            match Variety::of_values(&old, &new) {
                _ if new.iter().all(|one| *one == old) => Found::default(),
                Some(Variety::Shapes(shapes))
                    if shapes[0] < Shape::Token
                        || shapes[0] == Shape::Token && !old.contains('/') =>
                {
                    Found::whole(Some(Variety::Shapes(shapes)))
                }
                _ if kind != Kind::String => Found::whole(None),
                // Of a sentence or a link, only some words may vary.
                _ => Found {
                    spots: text::gaps(&old, &new)
                        .into_iter()
                        .map(|(text, variety)| (Vec::new(), text, variety))
                        .collect(),
                    differing: 1,
                },
            }
        }
    }
}

fn object(old: &str, new: &[&str], depth: usize) -> Found {
    fn by_key(object: &str) -> BTreeMap<Cow<'_, str>, &str> {
        json::members(object)
            .into_iter()
            .map(|one| (one.key, one.value))
            .collect()
    }
    let (old, new, mut found) = (
        by_key(old),
        Vec::from_iter(new.iter().map(|one| by_key(one))),
        Found::default(),
    );
    let keys = BTreeSet::from_iter(new.iter().chain([&old]).flat_map(BTreeMap::keys));
    let values_of = |key| Vec::from_iter(new.iter().filter_map(|one| one.get(key).copied()));
    let is_passing = |key| (1..new.len()).contains(&values_of(key).len());
    // Keys that are ids come and go for ever, so the rule is for all, and the steady ones are taken out of it.
    let is_open = keys
        .iter()
        .any(|key| is_passing(*key) && crate::shapes::is_id(key));
    if is_open {
        found.add(&Step::Any, Found::whole(Some(Variety::Any)));
    }
    for key in keys {
        let step = if StandIns::is_in(key) {
            Step::Any
        } else {
            Step::Key(key.to_string().into())
        };
        let mut inner = match (old.get(key), values_of(key)) {
            (Some(old), values) if values.len() == new.len() => value(old, &values, depth),
            _ if is_open => continue,
            _ => Found::whole(is_passing(key).then_some(Variety::Any)),
        };
        if is_open
            && step != Step::Any
            && !inner
                .spots
                .iter()
                .any(|(path, text, _)| path.is_empty() && text.is_none())
        {
            inner.spots.push((Vec::new(), None, Variety::Same));
        }
        found.add(&step, inner);
    }
    found
}

fn list(old: &str, new: &[&str], depth: usize) -> Found {
    let (old, new) = (
        json::items(old),
        Vec::from_iter(new.iter().map(|one| json::items(one))),
    );
    if new.iter().any(|items| items.len() != old.len()) {
        return Found::whole(varies(new.iter().map(Vec::len)).then_some(Variety::List));
    }
    let hasher = RandomState::new();
    let prints = |items: &[&str]| Vec::from_iter(items.iter().map(|item| hasher.hash_one(item)));
    let sorted = new.iter().map(|items| {
        let partners = align(&old, items, [prints(&old), prints(items)]);
        Vec::from_iter(partners.into_iter().flatten().map(|partner| items[partner]))
    });
    let (sorted, in_order) = (Vec::from_iter(sorted), items(&old, &new, depth));
    // Lists within lists are each looked at twice, which must end somewhere.
    if sorted == new || depth > 12 {
        return in_order;
    }
    let mut shuffled = items(&old, &sorted, depth);
    shuffled.spots.push((Vec::new(), None, Variety::Unordered));
    // Numbers that vary can look moved by chance, and then sorting them explains little.
    if shuffled.differing * 4 <= in_order.differing * 3 {
        shuffled
    } else {
        in_order
    }
}

/// A spot is for all items only if it varies in all. Otherwise a rule for one could hide a price in another.
fn items(old: &[&str], new: &[Vec<&str>], depth: usize) -> Found {
    let (mut found, mut by_spot) = (Found::default(), BTreeMap::<_, Vec<_>>::new());
    for (index, item) in old.iter().enumerate() {
        let inner = value(
            item,
            &Vec::from_iter(new.iter().map(|items| items[index])),
            depth,
        );
        found.differing += inner.differing;
        for (path, text, variety) in inner.spots {
            by_spot
                .entry((path, text))
                .or_default()
                .push((index, variety));
        }
    }
    for ((path, text), mut each) in by_spot {
        let spot = |step, variety| ([&path[..], &[step]].concat(), text.clone(), variety);
        // Chance keeps some values, and some short lists, as they were.
        let is_common = each.len() == old.len()
            || each.len() > 2 && each.len() * 4 >= old.len() * 3
            || each[0].1 == Variety::Unordered;
        match each.pop_if(|_| is_common) {
            Some((_, mut variety)) => {
                each.into_iter().for_each(|(_, other)| variety.join(other));
                found.spots.push(spot(Step::Any, variety));
            }
            None => found.spots.extend(
                each.into_iter()
                    .map(|(index, variety)| spot(Step::Index(index), variety)),
            ),
        }
    }
    found
}
