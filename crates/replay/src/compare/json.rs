//! JSON, by its structure.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;

use testrig_http::members_agree;
use testrig_plan::{PlainPath, Segment};

use super::{CompareOptions, Difference, Patch};
use crate::dates::Calendar;
use crate::json::{self, DEEPEST, Kind, Member};
use crate::rules::{Constraint, Part, Rule, masked};

/// What rules allow beyond the recording: for each, the step to it and a value that it must be like.
pub(super) type Models = Vec<(Segment<'static>, String)>;

pub(super) struct Walk<'a, 'f> {
    options: &'f CompareOptions<'f>,
    /// The old document.
    document: &'a str,
    pub trail: Vec<Segment<'a>>,
    found: &'f mut Vec<Difference>,
}

pub(super) fn compare(
    options: &CompareOptions<'_>,
    document: &str,
    old: &str,
    new: &str,
    found: &mut Vec<Difference>,
) {
    walk(options, document, found, &mut |walk| walk.value(old, new));
}

/// Whether two documents are objects with the same keys, in which [`compare`] would find nothing.
/// Most are, and this reads each of them only once.
pub(super) fn agree_member_by_member(options: &CompareOptions<'_>, old: &str, new: &str) -> bool {
    let (options, mut agree) = (options.silent(1), false);
    walk(&options, old, &mut Vec::new(), &mut |walk| {
        agree = members_agree([old, new], &mut |key, [old, new]| {
            walk.at(Segment::Key(json::text(key)), |walk| walk.value(old, new));
            walk.found.is_empty()
        });
    });
    agree
}

fn walk<'a>(
    options: &CompareOptions<'_>,
    document: &'a str,
    found: &mut Vec<Difference>,
    work: &mut dyn FnMut(&mut Walk<'a, '_>),
) {
    // A key may be a linked id.
    let has_linked_key = |rule: &&Rule| matches!(&rule.part, Part::Json(path) if path.0.iter().any(|step| matches!(step, Segment::Key(key) if key.contains('{'))));
    let (filled, rules): (Vec<_>, Vec<_>);
    let mut options = *options;
    if options.rules.iter().any(has_linked_key) {
        let fill = |rule: &&Rule| with_keys_filled(rule, &options);
        filled = options.rules.iter().map(fill).collect();
        rules = filled.iter().collect();
        options.rules = &rules;
    }
    work(&mut Walk {
        options: &options,
        document,
        trail: Vec::new(),
        found,
    });
}

fn with_keys_filled(rule: &Rule, options: &CompareOptions<'_>) -> Rule {
    let mut rule = rule.clone();
    if let Part::Json(path) = &mut rule.part {
        *path = path.with_keys(options.fill);
    }
    rule
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl<'a, 'f> Walk<'a, 'f> {
    fn rules(&self) -> impl DoubleEndedIterator<Item = &'f Rule> {
        self.rules_with(|_| true)
    }

    /// A demand is quicker to look at than a path.
    fn rules_with(
        &self,
        is_wanted: impl Fn(&Constraint) -> bool,
    ) -> impl DoubleEndedIterator<Item = &'f Rule> {
        let rules = self.options.rules.iter().copied();
        let rules = rules.filter(move |rule| is_wanted(&rule.demand));
        rules.filter(|rule| matches!(&rule.part, Part::Json(path) if path.matches(&self.trail)))
    }

    /// The one for the whole of this value.
    fn rule(&self) -> Option<&'f Rule> {
        self.rules()
            .rfind(|rule| rule.is_for_whole())
            .filter(|rule| rule.demand != Constraint::Same)
    }

    /// The rules for the items or members of this value, each with its step.
    fn inner_rules(&self) -> impl Iterator<Item = (&'f Segment<'static>, &'f Rule)> {
        let rules = self.options.rules.iter();
        rules.filter_map(|&rule| match &rule.part {
            Part::Json(path) => Some((path.segment_after(&self.trail)?, rule)),
            _ => None,
        })
    }

    fn is_free(&self) -> bool {
        self.rule()
            .is_some_and(|rule| rule.demand == Constraint::Any)
    }

    pub fn is(&self, demand: &Constraint) -> bool {
        self.rules().any(|rule| rule.demand == *demand)
    }

    pub fn may_be_absent(&self) -> bool {
        self.is(&Constraint::Absent)
    }

    /// Whether a rule lets the items of this list come or go.
    fn is_changing(&self) -> bool {
        self.inner_rules().any(|(step, rule)| {
            matches!(
                (step, &rule.demand),
                (Segment::Further(_), Constraint::Or(_))
                    | (Segment::Index(_) | Segment::Any, Constraint::Absent)
            )
        })
    }

    /// The models for the items or entries of this value.
    pub fn further(&self) -> Models {
        let models = self
            .inner_rules()
            .filter_map(|(step, rule)| match (step, &rule.demand) {
                (Segment::Further(_), Constraint::Or(model)) => {
                    Some((step.clone(), (self.options.fill)(model)))
                }
                _ => None,
            });
        models.collect()
    }

    pub fn is_like_any(&mut self, models: &Models, new: &str) -> bool {
        let rules = self.options.rules;
        models.iter().any(|(step, model)| {
            let earlier =
                || Calendar::of(rules.iter().copied()).map(|calendar| calendar.as_of(model, new));
            self.at(step.clone(), |walk| {
                let is_like = |one: &str| walk.is_like(model, one);
                is_like(new) || earlier().iter().flatten().any(|one| is_like(one))
            })
        })
    }

    /// Whether a key of this object names one of many things.
    fn is_entry(&self, key: &str) -> bool {
        let fits = |rule: &Rule| matches!(&rule.demand, Constraint::Keys(keys) if keys.regex.is_match(key));
        json::is_entry(key) || self.rules().any(fits)
    }

    /// Whether a rule lets this value be `new`, in place of the recorded one.
    fn may_be(&self, new: &str) -> bool {
        self.rules_with(|demand| matches!(demand, Constraint::Or(_))).any(|rule| matches!(&rule.demand, Constraint::Or(model) if self.is_like(&(self.options.fill)(model), new)))
    }

    fn is_like(&self, model: &str, new: &str) -> bool {
        let mut found = Vec::new();
        let options = self.options.silent(1);
        self.fork(&options, model, &mut found).strictly(model, new);
        found.is_empty()
    }

    /// How many differences `work` finds, up to `most`. They are not noted.
    pub fn trial(&self, most: usize, work: impl FnOnce(&mut Walk<'a, '_>)) -> usize {
        let mut found = Vec::new();
        work(&mut self.fork(&self.options.silent(most), self.document, &mut found));
        found.len()
    }

    pub fn differences(&self, old: &'a str, new: &'a str, most: usize) -> usize {
        self.trial(most, |trial| trial.value(old, new))
    }

    fn fork<'b, 'g>(
        &self,
        options: &'g CompareOptions<'g>,
        document: &'b str,
        found: &'g mut Vec<Difference>,
    ) -> Walk<'b, 'g>
    where
        'a: 'b,
    {
        Walk {
            options,
            document,
            trail: self.trail.clone(),
            found,
        }
    }

    pub fn at<T>(&mut self, step: Segment<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.trail.push(step);
        let outcome = work(self);
        self.trail.pop();
        outcome
    }

    pub fn span(&self, part: &str) -> Range<usize> {
        json::span(self.document, part)
    }

    pub fn note(&mut self, what: &str, values: [Option<&str>; 2], patch: Patch) {
        if self.found.len() >= self.options.most {
            return;
        }
        let name = match self.trail.last() {
            Some(Segment::Key(key)) => key,
            _ => "",
        };
        let [before, after] = values.map(|value| {
            value.map_or("nothing".to_owned(), |value| {
                self.options.quote_field(name, value)
            })
        });
        let [folded, path] = [json::folded(&self.trail), PlainPath::of(&self.trail)]
            .map(|path| format!("{:.200}", (self.options.show)(&path.to_string())));
        self.found.push(Difference {
            cause: format!("`{folded}` {what}"),
            detail: format!("{path}: {before} → {after}"),
            patch,
        });
    }

    pub fn replace(&mut self, what: &str, old: &str, new: &str) {
        let patch = Patch::Splice(self.span(old), new.to_owned());
        self.note(what, [Some(old), Some(new)], patch);
    }

    pub fn value(&mut self, old: &'a str, new: &'a str) {
        if old != new && self.found.len() < self.options.most && !self.may_be(new) {
            self.strictly(old, new);
        }
    }

    /// Compares two values with no look at what else the value may be.
    fn strictly(&mut self, old: &'a str, new: &'a str) {
        let (kind, other, rule) = (Kind::of(old), Kind::of(new), self.rule());
        let (demand, before) = (rule.map(|rule| &rule.demand), self.found.len());
        let is_unordered = demand == Some(&Constraint::Unordered);
        match (kind, rule.zip(demand)) {
            _ if old == new => return,
            (_, Some((_, Constraint::Any))) => return,
            _ if kind != other => self.replace(&format!("went from {kind} to {other}"), old, new),
            (Kind::Object | Kind::List, _) if self.trail.len() >= DEEPEST => {
                self.replace("changed", old, new)
            }
            (Kind::Object, _) => self.object(old, new),
            (Kind::List, Some((_, Constraint::List))) => self.like_the_first(old, new),
            (Kind::List, _) if self.is_changing() => self.changing_list(old, new, is_unordered),
            (Kind::List, _) => self.list(old, new, is_unordered),
            (
                _,
                Some((rule, Constraint::Shape(_) | Constraint::Like(_) | Constraint::Counts(..))),
            ) => {
                if !rule.fits_like(&json::text(old), &json::text(new))
                    && json::canonical(old) != json::canonical(new)
                {
                    self.replace(&format!("is no longer {}", rule.wants()), old, new);
                }
            }
            _ if self.leaf(old) == self.leaf(new) => {}
            _ => self.replace("changed", old, new),
        }
        let size = self
            .rules_with(|demand| *demand == Constraint::Size)
            .next_back();
        // A size that is wrong because of an item that was noted is no second cause.
        if self.found.len() == before
            && matches!(kind, Kind::Object | Kind::List)
            && let Some(rule) = size
            && !rule.bounds.hold(json::size(new) as f64)
            && json::size(old) != json::size(new)
        {
            self.replace(&format!("is no longer {}", rule.wants()), old, new);
        }
    }

    fn leaf(&self, value: &str) -> String {
        masked(&json::canonical(value), self.rules()).into_owned()
    }

    fn object(&mut self, object: &'a str, new: &'a str) {
        let (old, new) = (json::members(object), json::members(new));
        if old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| old.key == new.key) {
            for (old, new) in old.into_iter().zip(new) {
                if old.value != new.value {
                    let step = Segment::Key(old.key);
                    self.at(step, |walk| walk.value(old.value, new.value));
                }
            }
            return;
        }
        let by_key = |members: &[Member<'a>]| {
            HashMap::<_, _>::from_iter(members.iter().map(|one| (one.key.clone(), one.value)))
        };
        let (before, after) = (by_key(&old), by_key(&new));
        let mut is_first = true;
        for (index, member) in old.iter().enumerate() {
            self.at(Segment::Key(member.key.clone()), |walk| {
                match after.get(&member.key) {
                    Some(new) => {
                        is_first = false;
                        walk.value(member.value, new);
                    }
                    None if walk.is_free() || walk.may_be_absent() => is_first = false,
                    None => {
                        // A member goes with one of its commas.
                        let span = match (index.checked_sub(1), old.get(index + 1)) {
                            (_, Some(next)) if is_first => {
                                walk.span(member.written).start..walk.span(next.written).start
                            }
                            (Some(last), _) => {
                                walk.span(old[last].value).end..walk.span(member.value).end
                            }
                            _ => walk.span(member.written).start..walk.span(member.value).end,
                        };
                        let patch = Patch::Splice(span, String::new());
                        walk.note("is gone", [Some(member.value), None], patch);
                    }
                }
            });
        }
        let further = self.further();
        for member in new.iter().filter(|one| !before.contains_key(&one.key)) {
            if self.is_entry(&member.key) && self.is_like_any(&further, member.value) {
                continue;
            }
            // An addition's span takes in the end of the last member, so it waits a round if that is taken out.
            let end = old.last().map_or(self.span(object).start + 1, |last| {
                self.span(last.value).end
            });
            let span = self.document.floor_char_boundary(end - 1)..end;
            let comma = if old.is_empty() { "" } else { "," };
            let kept = [&self.document[span.clone()], comma].concat();
            self.at(Segment::Key(member.key.clone()), |walk| {
                if !walk.is_free() && !walk.may_be(member.value) {
                    let added = format!("{}:{}", member.written, member.value);
                    let patch = Patch::Member(span, kept, added);
                    walk.note("is new", [None, Some(member.value)], patch);
                }
            });
        }
    }

    /// A fingerprint that is the same for values that do not differ, given the rules.
    pub fn print(&mut self, value: &'a str) -> u64 {
        let (kind, rule) = (Kind::of(value), self.rule());
        let is_choice = |rule: &Rule| matches!(rule.demand, Constraint::Or(_));
        match (kind, rule.map(|rule| &rule.demand)) {
            (_, Some(Constraint::Any)) => 0,
            _ if self.rules().any(is_choice) => 0,
            _ if self.trail.len() >= DEEPEST => hash(value),
            (Kind::Object, _) => {
                let mut sum = 0_u64;
                for Member { key, value, .. } in json::members(value) {
                    let step = Segment::Key(key.clone());
                    let print = self.at(step, |walk| {
                        (!walk.may_be_absent()).then(|| walk.print(value))
                    });
                    if let Some(print @ 1..) = print {
                        sum = sum.wrapping_add(hash((key, print)));
                    }
                }
                sum
            }
            (Kind::List, None | Some(Constraint::Unordered)) => {
                (0..).zip(json::items(value)).fold(1, |sum, (index, item)| {
                    let print = self.at(Segment::Index(index), |walk| walk.print(item));
                    sum.wrapping_add(hash((rule.map_or(index, |_| 0), print)))
                })
            }
            (_, Some(_)) => hash(kind),
            (_, None) => hash((kind, self.leaf(value))),
        }
    }
}
