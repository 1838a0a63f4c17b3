//! The series that a workload names as it runs. Each has a number on its thread.

use std::collections::BTreeMap;

use testrig_metrics::{DistributionRecorder, Gauge, Metrics, Tags, Value, ValueKind, names};

/// Beyond this many series on a thread, the tags of a new one become `other`.
const MOST_SERIES: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SeriesId(u32);

/// What a series has gathered since the last flush.
enum Tally {
    Counter(Option<f64>),
    Rate { hits: u64, all: u64 },
    Gauge(Option<Gauge>),
    Distribution(DistributionRecorder),
}

#[derive(Default)]
pub(crate) struct Tallies {
    ids: BTreeMap<(String, Tags), SeriesId>,
    all: Vec<Tally>,
}

impl Tallies {
    pub fn id(&mut self, name: &str, tags: Tags, kind: ValueKind) -> SeriesId {
        let mut key = (name.to_owned(), tags);
        if self.all.len() >= MOST_SERIES && !self.ids.contains_key(&key) {
            key.1 = key.1.given_up(&[names::SCENARIO]);
        }
        *self.ids.entry(key).or_insert_with(|| {
            self.all.push(match kind {
                ValueKind::Counter => Tally::Counter(None),
                ValueKind::Rate => Tally::Rate { hits: 0, all: 0 },
                ValueKind::Gauge => Tally::Gauge(None),
                ValueKind::Trend | ValueKind::Distribution => {
                    Tally::Distribution(DistributionRecorder::default())
                }
            });
            SeriesId(self.all.len() as u32 - 1)
        })
    }

    /// `at` gives the seconds into the run.
    #[inline]
    pub fn add(&mut self, id: SeriesId, value: f64, at: impl FnOnce() -> f64) {
        match &mut self.all[id.0 as usize] {
            Tally::Rate { hits, all } => {
                (*hits, *all) = (*hits + u64::from(value != 0.0), *all + 1)
            }
            _ if !value.is_finite() => {}
            Tally::Counter(sum) => {
                *sum = Some((sum.unwrap_or(0.0) + value).clamp(f64::MIN, f64::MAX));
            }
            Tally::Gauge(gauge) => {
                let newer = Gauge::new(value, at());
                gauge.get_or_insert(newer).merge(&newer);
            }
            Tally::Distribution(recorder) => recorder.record(value),
        }
    }

    pub fn flush(&mut self, series: &mut Metrics) {
        for ((name, tags), id) in &self.ids {
            let value = match &mut self.all[id.0 as usize] {
                Tally::Counter(sum) => sum.take().map(Value::Counter),
                Tally::Rate { all: 0, .. } => None,
                Tally::Rate { hits, all } => Some(Value::Rate {
                    hits: std::mem::take(hits),
                    all: std::mem::take(all),
                }),
                Tally::Gauge(gauge) => gauge.take().map(Value::Gauge),
                Tally::Distribution(recorder) => Some(recorder.take())
                    .filter(|all| !all.is_empty())
                    .map(Value::Distribution),
            };
            if let Some(value) = value {
                series.add(name, tags, value);
            }
        }
    }
}
