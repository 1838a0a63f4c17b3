//! Reading several series of one name as one.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::Histogram;
use crate::series::{Tags, Value};

/// The values of the series that share their tags, by name.
pub(crate) type Named = BTreeMap<String, Value>;

/// Some series of a set, chosen by their tags.
#[derive(Clone, Debug, Default)]
pub struct Selection<'a>(pub(crate) Vec<(&'a Tags, &'a Named)>);

impl<'a> Selection<'a> {
    pub fn filter(&self, wanted: impl Fn(&Tags) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|one| wanted(one.0)).collect())
    }

    /// Splits the series that have all of these tags by the values of those.
    pub fn group_by<const N: usize>(&self, tags: [&str; N]) -> BTreeMap<[&'a str; N], Self> {
        let mut groups: BTreeMap<_, Self> = BTreeMap::new();
        for &(own, named) in &self.0 {
            let values = tags.map(|tag| own.get(tag));
            if values.iter().all(Option::is_some) {
                let group = groups.entry(values.map(Option::unwrap_or_default));
                group.or_default().0.push((own, named));
            }
        }
        groups
    }

    /// Each series, with its name and its tags.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a Tags, &'a Value)> {
        let groups = self.0.iter().copied();
        groups.flat_map(|(tags, named)| named.iter().map(move |(name, one)| (&**name, tags, one)))
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = (&'a Tags, &'a Value)> {
        (self.0.iter()).filter_map(move |&(tags, named)| Some((tags, named.get(name)?)))
    }

    pub fn value(&self, name: &str) -> Option<Cow<'a, Value>> {
        let mut values = self.named(name).map(|(_, value)| value);
        let mut sum = Cow::Borrowed(values.next()?);
        values.for_each(|value| sum.to_mut().merge(value));
        Some(sum)
    }

    pub fn sum(&self, name: &str) -> f64 {
        (self.named(name)).fold(0.0, |sum, (_, value)| sum + value.count())
    }

    pub fn count(&self, name: &str) -> u64 {
        self.sum(name) as u64
    }

    /// A rate's hits, and its samples.
    pub fn rate(&self, name: &str) -> (u64, u64) {
        match self.value(name).as_deref() {
            Some(&Value::Rate { hits, all }) => (hits, all),
            _ => (0, 0),
        }
    }

    pub fn trend(&self, name: &str) -> Cow<'a, Histogram> {
        match self.value(name) {
            Some(Cow::Borrowed(Value::Trend(histogram))) => Cow::Borrowed(histogram),
            Some(Cow::Owned(Value::Trend(histogram))) => Cow::Owned(histogram),
            _ => Cow::default(),
        }
    }

    /// The counts of a series for each value of a tag.
    pub fn by_tag(&self, name: &str, tag: &str) -> BTreeMap<&'a str, u64> {
        let mut counts = BTreeMap::new();
        for (tags, value) in self.named(name) {
            if let Some(key) = tags.get(tag) {
                *counts.entry(key).or_default() += value.count() as u64;
            }
        }
        counts
    }
}
