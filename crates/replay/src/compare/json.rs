//! JSON, by its structure.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;

use super::{Difference, Lens, Mend};
use crate::blanks;
use crate::json::{self, DEEPEST, Kind, Member, Path, Step};
use crate::rules::{Demand, Part, Rule, masked};

struct Walk<'a, 'f> {
    lens: &'f Lens<'f>,
    /// The old one.
    document: &'a str,
    trail: Vec<Step<'a>>,
    found: &'f mut Vec<Difference>,
}

pub(super) fn compare(
    lens: &Lens<'_>,
    document: &str,
    old: &str,
    new: &str,
    found: &mut Vec<Difference>,
) {
    Walk {
        lens,
        document,
        trail: Vec::new(),
        found,
    }
    .value(old, new);
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl<'a, 'f> Walk<'a, 'f> {
    fn rules(&self) -> impl DoubleEndedIterator<Item = &'f Rule> {
        let rules = self.lens.rules.iter().copied();
        rules.filter(|rule| matches!(&rule.part, Part::Json(path) if path.matches(&self.trail)))
    }

    /// The one for the whole of this value.
    fn rule(&self) -> Option<&'f Rule> {
        self.rules()
            .rfind(|rule| rule.text.is_none())
            .filter(|rule| rule.demand != Demand::Same)
    }

    fn is_free(&self) -> bool {
        self.rule().is_some_and(|rule| rule.demand == Demand::Any)
    }

    fn at<T>(&mut self, step: Step<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.trail.push(step);
        let outcome = work(self);
        self.trail.pop();
        outcome
    }

    fn span(&self, part: &str) -> Range<usize> {
        json::span(self.document, part)
    }

    fn note(&mut self, what: &str, values: [Option<&str>; 2], mend: Mend) {
        if self.found.len() >= self.lens.most {
            return;
        }
        let [before, after] =
            values.map(|value| value.map_or("nothing".to_owned(), |value| self.lens.quote(value)));
        let [folded, path] = [Path::folded(&self.trail), Path::of(&self.trail)]
            .map(|path| format!("{:.200}", (self.lens.show)(&path.to_string())));
        self.found.push(Difference {
            cause: format!("`{folded}` {what}"),
            detail: format!("{path}: {before} → {after}"),
            mend,
        });
    }

    fn replace(&mut self, what: &str, old: &str, new: &str) {
        self.note(
            what,
            [Some(old), Some(new)],
            Mend::Splice(self.span(old), new.to_owned()),
        );
    }

    fn value(&mut self, old: &'a str, new: &'a str) {
        if old == new || self.found.len() >= self.lens.most {
            return;
        }
        let (kind, other, rule) = (Kind::of(old), Kind::of(new), self.rule());
        match (kind, rule.map(|rule| (rule, &rule.demand))) {
            (_, Some((_, Demand::Any))) => {}
            _ if kind != other => self.replace(&format!("went from {kind} to {other}"), old, new),
            (Kind::Object | Kind::List, _) if self.trail.len() >= DEEPEST => {
                self.replace("changed", old, new)
            }
            (Kind::Object, _) => self.object(old, new),
            (Kind::List, Some((_, Demand::List))) => self.like_the_first(old, new),
            (Kind::List, rule) => self.list(old, new, matches!(rule, Some((_, Demand::Unordered)))),
            (_, Some((rule, Demand::Shape(_) | Demand::Like(_)))) => {
                if !rule.fits(&json::text(new)) {
                    self.replace(&format!("is no longer {}", rule.demand), old, new);
                }
            }
            _ if self.leaf(old) == self.leaf(new) => {}
            _ => self.replace("changed", old, new),
        }
    }

    fn leaf(&self, value: &str) -> String {
        masked(&json::canonical(value), self.rules()).into_owned()
    }

    fn object(&mut self, object: &'a str, new: &'a str) {
        let (old, new) = (json::members(object), json::members(new));
        if old
            .iter()
            .map(|one| &one.key)
            .eq(new.iter().map(|one| &one.key))
        {
            for (old, new) in old
                .into_iter()
                .zip(new)
                .filter(|(old, new)| old.value != new.value)
            {
                self.at(Step::Key(old.key), |walk| walk.value(old.value, new.value));
            }
            return;
        }
        let by_key = |members: &[Member<'a>]| {
            HashMap::<_, _>::from_iter(members.iter().map(|one| (one.key.clone(), one.value)))
        };
        let (before, after) = (by_key(&old), by_key(&new));
        let mut is_first = true;
        for (index, member) in old.iter().enumerate() {
            self.at(Step::Key(member.key.clone()), |walk| {
                match after.get(&member.key) {
                    Some(new) => {
                        is_first = false;
                        walk.value(member.value, new);
                    }
                    None if walk.is_free() => is_first = false,
                    None => {
                        // It goes with one of its commas.
                        let span = match (index.checked_sub(1), old.get(index + 1)) {
                            (_, Some(next)) if is_first => {
                                walk.span(member.written).start..walk.span(next.written).start
                            }
                            (Some(last), _) => {
                                walk.span(old[last].value).end..walk.span(member.value).end
                            }
                            _ => walk.span(member.written).start..walk.span(member.value).end,
                        };
                        walk.note(
                            "is gone",
                            [Some(member.value), None],
                            Mend::Splice(span, String::new()),
                        );
                    }
                }
            });
        }
        for member in new.iter().filter(|one| !before.contains_key(&one.key)) {
            // Its span takes in the end of the last member, so it waits a round if that is taken out.
            let end = old.last().map_or(self.span(object).start + 1, |last| {
                self.span(last.value).end
            });
            let span = self.document.floor_char_boundary(end - 1)..end;
            let kept = format!(
                "{}{}",
                &self.document[span.clone()],
                if old.is_empty() { "" } else { "," }
            );
            self.at(Step::Key(member.key.clone()), |walk| {
                if !walk.is_free() {
                    walk.note(
                        "is new",
                        [None, Some(member.value)],
                        Mend::Member(span, kept, format!("{}:{}", member.written, member.value)),
                    );
                }
            });
        }
    }

    fn list(&mut self, list: &'a str, other: &'a str, is_unordered: bool) {
        let (old, new) = (json::items(list), json::items(other));
        let mut partners = Vec::from_iter((0..old.len()).map(Some));
        let is_shuffled = |prints: &[Vec<u64>; 2]| {
            let [mut before, mut after] = prints.clone();
            before.sort();
            after.sort();
            before == after && prints[0] != prints[1]
        };
        // The prints are of use only if an item may have moved.
        let differs = |walk: &mut Self| {
            let (mut found, lens) = (
                Vec::new(),
                Lens {
                    most: 2,
                    show: &|_| String::new(),
                    ..*walk.lens
                },
            );
            let mut trial = Walk {
                lens: &lens,
                document: walk.document,
                trail: walk.trail.clone(),
                found: &mut found,
            };
            trial.pairs(&old, &new, &partners);
            found.len() > 1
        };
        if old.len() != new.len() || is_unordered || self.trail.len() < 4 && differs(self) {
            let prints = [&old, &new].map(|items| {
                Vec::from_iter(
                    items
                        .iter()
                        .map(|item| self.at(Step::Any, |walk| walk.print(item))),
                )
            });
            if !is_unordered && is_shuffled(&prints) {
                return self.replace("is in another order", list, other);
            }
            if is_unordered || old.len() != new.len() {
                partners = align(&old, &new, prints);
            }
        }
        if old.len() != new.len() {
            let kept = (partners.iter().zip(&old))
                .filter_map(|(partner, item)| Some((json::span(other, new[(*partner)?]), item)));
            let mut kept = Vec::from_iter(kept);
            kept.sort_by_key(|(span, _)| span.start);
            let counts = [&old, &new]
                .map(|items| testrig_protocol::units::counted(items.len() as u64, "item"));
            let what = if new.len() > old.len() {
                "has more items"
            } else {
                "has fewer items"
            };
            let text = blanks::string(blanks::splice(other.as_bytes(), kept));
            self.note(
                what,
                [Some(&counts[0]), Some(&counts[1])],
                Mend::Splice(self.span(list), text),
            );
        }
        self.pairs(&old, &new, &partners);
    }

    fn pairs(&mut self, old: &[&'a str], new: &[&'a str], partners: &[Option<usize>]) {
        for (index, (item, partner)) in old.iter().zip(partners).enumerate() {
            if let Some(partner) = *partner {
                self.at(Step::Index(index), |walk| walk.value(item, new[partner]));
            }
        }
    }

    /// The same for values that do not differ, given the rules.
    fn print(&mut self, value: &'a str) -> u64 {
        let (kind, rule) = (Kind::of(value), self.rule());
        match (kind, rule.map(|rule| &rule.demand)) {
            (_, Some(Demand::Any)) => 0,
            _ if self.trail.len() >= DEEPEST => hash(value),
            (Kind::Object, _) => {
                json::members(value)
                    .into_iter()
                    .fold(0, |sum, Member { key, value, .. }| {
                        let print = self.at(Step::Key(key.clone()), |walk| walk.print(value));
                        sum.wrapping_add(if print == 0 { 0 } else { hash((key, print)) })
                    })
            }
            (Kind::List, None | Some(Demand::Unordered)) => {
                (0..).zip(json::items(value)).fold(1, |sum, (index, item)| {
                    let print = self.at(Step::Index(index), |walk| walk.print(item));
                    sum.wrapping_add(hash((rule.map_or(index, |_| 0), print)))
                })
            }
            (_, Some(_)) => hash(kind),
            (_, None) => hash((kind, self.leaf(value))),
        }
    }

    fn like_the_first(&mut self, list: &str, other: &str) {
        fn is_like(model: &str, value: &str, depth: usize) -> bool {
            match (Kind::of(model), Kind::of(value)) {
                (Kind::Null, _) => true,
                (Kind::List, Kind::List) if depth < DEEPEST => {
                    odd_one(model, value, depth + 1).is_none()
                }
                (Kind::Object, Kind::Object) if depth < DEEPEST => {
                    let [model, value] = [model, value].map(|object| {
                        BTreeMap::from_iter(
                            json::members(object)
                                .into_iter()
                                .map(|one| (one.key, one.value)),
                        )
                    });
                    model.keys().eq(value.keys())
                        && model
                            .values()
                            .zip(value.values())
                            .all(|(a, b)| is_like(a, b, depth + 1))
                }
                (model, value) => model == value,
            }
        }
        /// A recorded list may have several builds of item. Looking at a few bounds the work.
        fn odd_one<'v>(list: &str, other: &'v str, depth: usize) -> Option<&'v str> {
            let models = json::items(list);
            let is_odd = |item: &&str| {
                !models.is_empty()
                    && !models
                        .iter()
                        .take(20)
                        .any(|model| is_like(model, item, depth))
            };
            json::items(other).into_iter().find(is_odd)
        }
        if let Some(odd) = odd_one(list, other, 0) {
            self.note(
                "has an item of another build",
                [json::items(list).first().copied(), Some(odd)],
                Mend::Splice(self.span(list), other.to_owned()),
            );
        }
    }
}

/// For each old item, the new one that stands for it: one with the same print, or else the one that
/// shares the most members that no other has, or else the next that is left.
pub(crate) fn align(
    old: &[&str],
    new: &[&str],
    [before, after]: [Vec<u64>; 2],
) -> Vec<Option<usize>> {
    let mut by_print: HashMap<u64, VecDeque<usize>> = HashMap::new();
    after
        .iter()
        .zip(0..)
        .for_each(|(&print, index)| by_print.entry(print).or_default().push_back(index));
    let mut partners = Vec::from_iter(
        before
            .iter()
            .map(|print| by_print.get_mut(print)?.pop_front()),
    );
    let mut is_free = vec![true; new.len()];
    partners
        .iter()
        .flatten()
        .for_each(|&partner| is_free[partner] = false);
    let marks = |item| {
        json::members(item)
            .into_iter()
            .map(|one| (one.key, one.value))
    };
    let mut owners = HashMap::new();
    for index in (0..new.len()).filter(|&index| is_free[index]) {
        for mark in marks(new[index]) {
            owners
                .entry(mark)
                .and_modify(|owner| *owner = None)
                .or_insert(Some(index));
        }
    }
    let mut claims = Vec::new();
    for index in (0..old.len()).filter(|&index| partners[index].is_none()) {
        let mut votes: BTreeMap<usize, usize> = BTreeMap::new();
        let sharers = marks(old[index]).filter_map(|mark| *owners.get(&mark)?);
        sharers.for_each(|owner| *votes.entry(owner).or_default() += 1);
        claims.extend(
            votes
                .into_iter()
                .map(|(owner, count)| (std::cmp::Reverse(count), index, owner)),
        );
    }
    claims.sort();
    for (_, index, owner) in claims {
        if partners[index].is_none() && std::mem::take(&mut is_free[owner]) {
            partners[index] = Some(owner);
        }
    }
    let mut left = (0..new.len()).filter(|&index| is_free[index]);
    partners
        .into_iter()
        .map(|partner| partner.or_else(|| left.next()))
        .collect()
}
