//! A set of series.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Histogram;
use crate::names::{AGENT, RESULT, SCENARIO, STEP, TRANSACTION};
use crate::selection::{Named, Selection};
use crate::series::{Tags, Value};

/// Series are grouped by their tags, which many of them share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics(BTreeMap<Tags, Named>);

impl Metrics {
    /// Beyond this many series, [`fit_into`](Self::fit_into) stops telling new tags apart.
    pub const MOST_SERIES: usize = 10_000;
    /// The value that tags get beyond the limit on series.
    pub const OTHER: &str = "other";

    pub fn add(&mut self, name: &str, tags: &Tags, value: Value) {
        let named = self.named(tags);
        match named.get_mut(name) {
            Some(sum) => sum.merge(&value),
            None => _ = named.insert(name.to_owned(), value),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.merge_where(other, |_, _| true);
    }

    /// Merges, and copies nothing if this set is empty.
    pub fn absorb(&mut self, other: Self) {
        match self.is_empty() {
            true => *self = other,
            false => self.merge(&other),
        }
    }

    /// Adds the series of `other` that are `wanted`, by their names and tags.
    pub fn merge_where(&mut self, other: &Self, wanted: impl Fn(&str, &Tags) -> bool) {
        for (tags, named) in &other.0 {
            let mut series = named
                .iter()
                .filter(|(name, _)| wanted(name, tags))
                .peekable();
            if series.peek().is_some() {
                merge_named(self.named(tags), series);
            }
        }
    }

    /// Adds the series of `other` without their scenarios and steps.
    pub fn merge_overall(&mut self, other: &Self) {
        for (tags, named) in &other.0 {
            let rest = tags
                .iter()
                .filter(|(tag, _)| ![SCENARIO, STEP].contains(tag));
            merge_named(self.0.entry(rest.collect()).or_default(), named.iter());
        }
    }

    /// Keeps `totals` bounded, for a set that is about to be added to them. If they are full, each
    /// new series keeps the tags that a plan bounds, and its others become [`OTHER`](Self::OTHER).
    /// Returns whether any did.
    pub fn fit_into(&mut self, totals: &Self) -> bool {
        let is_new = |tags: &Tags| !totals.0.contains_key(tags);
        if !self.0.keys().any(is_new) || totals.len() < Self::MOST_SERIES {
            return false;
        }
        let kept = [SCENARIO, STEP, TRANSACTION, RESULT];
        self.retag(|tags| is_new(tags).then(|| tags.given_up(&kept)))
    }

    /// Gives series the tags that `change` returns for theirs. Returns whether any has changed.
    pub fn retag(&mut self, mut change: impl FnMut(&Tags) -> Option<Tags>) -> bool {
        let pairs = self.0.keys().filter_map(|old| {
            let new = change(old).filter(|new| new != old)?;
            Some((old.clone(), new))
        });
        let pairs = Vec::from_iter(pairs);
        for (old, new) in &pairs {
            let named = self.0.remove(old).unwrap_or_default();
            merge_named(self.named(new), named.iter());
        }
        !pairs.is_empty()
    }

    /// Turns the distributions with these names into trends. Their numbers must be milliseconds.
    pub fn make_trends(&mut self, names: &[String]) {
        for (name, value) in self.0.values_mut().flatten() {
            if let Value::Distribution(all) = value
                && names.contains(name)
            {
                *value = Value::Trend(Histogram::of_buckets(all.buckets()));
            }
        }
    }

    /// Dates the gauges of a set that was measured on another clock than the run's.
    pub fn date_gauges(&mut self, at: f64) {
        for value in self.0.values_mut().flat_map(Named::values_mut) {
            if let Value::Gauge(gauge) = value {
                gauge.at = at;
            }
        }
    }

    /// Makes the trends smaller, and their percentiles right to 1%.
    pub fn coarsen(&mut self) {
        self.change_trends(Histogram::coarsen, 16);
    }

    /// Makes the trends smaller still, and their percentiles right to 7%.
    pub fn roughen(&mut self) {
        self.change_trends(Histogram::roughen, 128);
    }

    fn change_trends(&mut self, change: fn(&mut Histogram), buckets: i32) {
        for value in self.0.values_mut().flat_map(Named::values_mut) {
            match value {
                Value::Trend(histogram) => change(histogram),
                Value::Distribution(all) => all.join_buckets(buckets),
                _ => {}
            }
        }
    }

    pub(crate) fn trends_mut(&mut self) -> impl Iterator<Item = &mut Histogram> {
        let values = self.0.values_mut().flat_map(Named::values_mut);
        values.filter_map(|value| match value {
            Value::Trend(histogram) => Some(histogram),
            _ => None,
        })
    }

    /// The number of series.
    pub fn len(&self) -> usize {
        self.0.values().map(Named::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> Selection<'_> {
        Selection(self.0.iter().collect())
    }

    /// All series but those of single agents, which count the same requests again.
    pub fn of_all_agents(&self) -> Selection<'_> {
        self.all().filter(|tags| tags.get(AGENT).is_none())
    }

    fn named(&mut self, tags: &Tags) -> &mut Named {
        if !self.0.contains_key(tags) {
            self.0.insert(tags.clone(), Named::new());
        }
        self.0.get_mut(tags).expect("it has just been added")
    }
}

fn merge_named<'a>(sums: &mut Named, series: impl Iterator<Item = (&'a String, &'a Value)>) {
    for (name, value) in series {
        match sums.get_mut(name) {
            Some(sum) => sum.merge(value),
            None => _ = sums.insert(name.clone(), value.clone()),
        }
    }
}

/// A list of pairs, since the keys of JSON are only text.
impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for Metrics {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(BTreeMap::from_iter(Vec::deserialize(from)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::{RESPONSES, STATUS};

    fn responses(step: &str, statuses: std::ops::Range<usize>) -> Metrics {
        let mut metrics = Metrics::default();
        for status in statuses {
            let tags = Tags::default()
                .with(STEP, step)
                .with(STATUS, status.to_string());
            metrics.add(RESPONSES, &tags, Value::Counter(1.0));
        }
        metrics
    }

    #[test]
    fn full_totals_take_new_tags_as_other_and_lose_no_count() {
        let mut totals = responses("a", 0..Metrics::MOST_SERIES);
        let mut news = responses("a", Metrics::MOST_SERIES - 1..Metrics::MOST_SERIES + 5);
        assert!(news.fit_into(&totals));
        totals.merge(&news);
        assert_eq!(totals.len(), Metrics::MOST_SERIES + 1);
        assert_eq!(totals.all().by_tag(RESPONSES, STATUS)[Metrics::OTHER], 5);
        assert_eq!(totals.all().count(RESPONSES), 10_006);
    }

    #[test]
    fn the_overall_series_sum_those_of_all_steps_and_survive_the_wire() {
        let mut overall = Metrics::default();
        overall.merge_overall(&responses("a", 0..2));
        overall.merge_overall(&responses("b", 1..3));
        let read: Metrics = serde_json::from_value(serde_json::json!(overall)).unwrap();
        let counts = Vec::from_iter(read.all().by_tag(RESPONSES, STATUS));
        assert_eq!(
            (read.len(), counts),
            (3, vec![("0", 1), ("1", 2), ("2", 1)])
        );
    }
}
