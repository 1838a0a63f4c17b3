//! Whether one unit has set the length of a run, and what splitting it would save.

use std::collections::BTreeMap;
use std::time::Duration;

use testrig_protocol::suite::LongUnit;

use super::state::{Suite, slots_of};
use crate::lease::Lease;

/// A smaller saving, in seconds or as a part of the run, is not worth a word.
const LEAST_SAVING: f64 = 1.0;
const LEAST_PART: f64 = 0.2;

impl Suite {
    pub(super) fn long_unit(&self, leases: &[Lease], lasted: f64) -> Option<LongUnit> {
        let each = (0..self.pools.len()).filter_map(|one| self.long_unit_in(one, leases, lasted));
        each.max_by(|a, b| a.seconds.total_cmp(&b.seconds))
    }

    fn long_unit_in(&self, environment: usize, leases: &[Lease], lasted: f64) -> Option<LongUnit> {
        let able = leases.iter().filter(|lease| {
            let rules = &lease.record.status.rules;
            lease.record.suite.environment == environment && rules.can_split && !rules.is_serial
        });
        let slots = BTreeMap::from_iter(able.map(|lease| (&lease.record.agent, slots_of(lease))));
        if slots.is_empty() {
            return None;
        }
        let (mut work, mut longest_test) = (Duration::ZERO, Duration::ZERO);
        // Each unit's tests may have run side by side, so it lasted from the first start to the last end.
        let mut spans = BTreeMap::<&str, (u64, u64)>::new();
        for test in self
            .table
            .such_as(|test| test.environment == environment && test.part_of.is_none())
        {
            let record = test.record();
            let Some(attempt) = record.timely().next() else {
                continue;
            };
            (work, longest_test) = (work + attempt.time, longest_test.max(attempt.time));
            if let (Some(unit), Some(end)) = (&test.outline().listed.group, attempt.at) {
                let start = end.0.saturating_sub(attempt.time.as_millis() as u64);
                let span = spans.entry(unit).or_insert((start, end.0));
                *span = (span.0.min(start), span.1.max(end.0));
            }
        }
        let lengths = spans
            .into_iter()
            .map(|(name, (start, end))| (end - start, name));
        let (millis, name) = lengths.max()?;
        let seconds = (millis as f64 / 1e3).min(lasted);
        let ideal = work.checked_div(slots.values().sum())?.max(longest_test);
        let seconds_to_save = seconds - ideal.as_secs_f64();
        (seconds_to_save >= LEAST_SAVING.max(lasted * LEAST_PART)).then(|| LongUnit {
            name: name.to_owned(),
            seconds,
            seconds_to_save,
        })
    }
}
