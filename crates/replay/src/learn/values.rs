//! What one spot has held over the passes, and the strictest demand that fits it.

use std::collections::HashMap;

use itertools::Itertools;

use crate::placeholders::PlaceholderNumbers;
use crate::rules::{Bounds, Constraint, Part, Rule};
use crate::shapes::{self, Family, Shape};
use crate::times::Clock;

/// A value that is as long as this, and looks made up, is a token.
const SHORTEST_TOKEN: usize = 16;
/// A count has to rise so often before it is taken never to fall.
const LEAST_RISES: usize = 3;
/// The most different words, each seen twice, that are taken to be all that there are.
const MOST_CHOICES: usize = 3;

/// A rule that the answers call for, with the values that it was made from.
pub(super) struct Proposal {
    pub rule: Rule,
    pub values: Vec<String>,
    pub caveat: Option<Caveat>,
    /// The rule would allow too much, and is never written. It only names a place that varies.
    pub is_hint: bool,
}

/// Why a later replay may mismatch although nothing has changed. A rule for that would hide real changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    /// A list grew. If it shows only its latest items, further writes will push recorded ones off it.
    Growing,
    /// Sentences came and went. Only those that were seen may come.
    RandomSentences,
}

impl Proposal {
    /// A proposal for a whole part, with no bounds.
    pub fn plain(part: &Part, demand: Constraint) -> Option<Self> {
        Self::of(part, None, demand, Bounds::default())
    }
    /// A proposal, or `None` if its text is too long for a rule.
    pub fn of(
        part: &Part,
        text: Option<String>,
        demand: Constraint,
        bounds: Bounds,
    ) -> Option<Self> {
        let rule = Rule::new(None, part.clone(), text, demand).ok()?;
        Some(Self {
            rule: Rule { bounds, ..rule },
            values: Vec::new(),
            caveat: None,
            is_hint: false,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Values {
    /// One recorded value for each place that the rule is about.
    pub recorded: Vec<String>,
    /// The recorded values, and those that the passes had.
    all: Vec<String>,
    /// The values are numbers that only rose.
    rises: bool,
}

impl Values {
    /// `None` if the passes agree, unless the value `is_fresh` or looks so. Any other difference from the recording may
    /// be a real change.
    pub fn of(old: &str, new: &[&str], is_fresh: bool) -> Option<Self> {
        // A stand-in has lost the shape of its value.
        let all = [old].into_iter().chain(new.iter().copied());
        let all = all.filter(|one| !PlaceholderNumbers::is_in(one));
        let all = Vec::from_iter(all.map(str::to_owned));
        let numbers = Vec::from_iter(all.iter().map_while(|one| one.parse::<f64>().ok()));
        let values = Self {
            recorded: vec![old.to_owned()],
            rises: numbers.len() == all.len()
                && numbers.is_sorted()
                && numbers.windows(2).filter(|two| two[0] < two[1]).count() >= LEAST_RISES,
            all,
        };
        let is_made_up = || {
            let is_token = |one: &String| one.len() >= SHORTEST_TOKEN && shapes::is_generated(one);
            values.all.len() > 1 && (values.all.iter().all(is_token) || values.shape().is_evident())
        };
        let varies = new.iter().any(|one| *one != new[0]);
        let differs = new.iter().any(|one| *one != old);
        (!values.all.is_empty() && (is_fresh || varies || differs && is_made_up()))
            .then_some(values)
    }

    pub fn join(&mut self, other: Self) {
        self.recorded.extend(other.recorded);
        self.all.extend(other.all);
        self.rises &= other.rises;
    }

    pub fn shape(&self) -> Shape {
        Shape::of(self.all.iter().map(String::as_str))
    }

    /// Whether a fresh database would have another value here, if the recording itself made the record: a time of that
    /// day, a UUID or a token. An id or a count would be the same.
    pub fn is_made_anew(&self, clock: &Clock) -> bool {
        clock.follows_write
            && match self.shape().family() {
                Family::Time => clock.is_recent(&self.recorded[0]),
                Family::Uuid => true,
                _ => self.all.iter().all(|one| shapes::is_generated(one)),
            }
    }

    /// Whether the passes could have shown one value throughout by chance.
    pub fn are_few(&self) -> bool {
        let shape = self.shape();
        !shape.is_evident() && self.counts().len() <= MOST_CHOICES
    }

    fn counts(&self) -> HashMap<&str, usize> {
        self.all.iter().map(String::as_str).counts()
    }

    /// The few words that the value is one of.
    pub fn choices(&self) -> Option<Vec<&str>> {
        let counts = self.counts();
        let is_repeated_word =
            |(one, &count): (&&str, &usize)| count > 1 && !shapes::is_generated(one);
        let is_choice = matches!(self.shape().family(), Family::Token | Family::Text)
            && (2..=MOST_CHOICES).contains(&counts.len())
            && counts.iter().all(is_repeated_word);
        is_choice.then(|| counts.into_keys().sorted().collect())
    }

    /// A number that `is_count` and only rose may not fall below where it began.
    pub fn propose(&self, part: &Part, text: Option<String>, is_count: bool) -> Option<Proposal> {
        let shape = self.shape();
        let shortest = self.all.iter().map(|one| one.chars().count()).min()?;
        let least = match shape.family() {
            Family::Number if is_count && self.rises => {
                let numbers = self.all.iter().filter_map(|one| one.parse().ok());
                numbers.min_by(f64::total_cmp)
            }
            // The length of a random value varies a little.
            Family::Token if shortest >= SHORTEST_TOKEN => Some((shortest * 3 / 4) as f64),
            Family::Text if shape.name() == "text" && shortest > 0 => {
                Some(shortest.div_ceil(4) as f64)
            }
            _ => None,
        };
        let bounds = Bounds { least, most: None };
        let proposal = Proposal::of(part, text, Constraint::Shape(shape), bounds)?;
        Some(Proposal {
            values: self.all.clone(),
            ..proposal
        })
    }
}

/// Whether a key or a header is named for an amount.
pub(super) fn names_count(name: &str) -> bool {
    let amounts = ["count", "total", "size", "length", "sum", "pages"];
    let words = testrig_secrets::words(name);
    words.iter().any(|word| amounts.contains(&&**word))
}

/// The rule for a list or a text that had these `sizes`, the recording's first. One whose size was steady keeps it. One that only
/// grew may not shrink below its start, and any other that was never empty may not become so.
pub(super) fn size_rule(part: &Part, sizes: &[usize]) -> Option<Proposal> {
    let (least, most) = (*sizes.iter().min()?, *sizes.iter().max()?);
    let bounds = match sizes[1..].is_sorted() {
        _ if least == most => (least, Some(most as f64)),
        true => (least, None),
        false => (least.min(1), None),
    };
    let bounds = Bounds {
        least: Some(bounds.0 as f64),
        most: bounds.1,
    };
    Proposal::of(part, None, Constraint::Size, bounds).filter(|_| least > 0)
}
