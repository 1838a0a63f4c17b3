//! The iterations that a worker has been granted and has not yet started.
//!
//! Threads share this one counter, in a load that has a number of iterations. A portion for each thread would leave the last iterations waiting on a slow one.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

/// The states of a scenario. An iteration is kept back for each that has users and is still waiting
/// for its first, or quick users would leave it none.
const UNUSED: u8 = 0;
const WAITING: u8 = 1;
const BEGUN: u8 = 2;

#[derive(Debug, Default)]
pub(crate) struct Budget {
    scenarios: Vec<AtomicU8>,
    kept_back: AtomicU64,
    available: AtomicU64,
    /// Started and available together. Only [`set_limit`](Self::set_limit) changes it.
    granted: AtomicU64,
    low_mark: AtomicU64,
}

impl Budget {
    pub fn new(scenarios: usize) -> Self {
        Self {
            scenarios: (0..scenarios).map(|_| AtomicU8::new(UNUSED)).collect(),
            ..Self::default()
        }
    }

    /// Notes how many users each scenario has.
    pub fn set_mix(&self, mix: impl IntoIterator<Item = u32>) {
        for (state, users) in self.scenarios.iter().zip(mix) {
            let change = |from, to| state.compare_exchange(from, to, Relaxed, Relaxed).is_ok();
            // The count is raised first and lowered last, so that it is never too low.
            self.kept_back.fetch_add(1, Relaxed);
            let surplus = match users {
                0 => 1 + u64::from(change(WAITING, UNUSED)),
                _ => 1 - u64::from(change(UNUSED, WAITING)),
            };
            self.kept_back.fetch_sub(surplus, Relaxed);
        }
    }

    /// Takes one iteration, if there is one. Calls `low` at the half of a grant and at its end.
    #[inline]
    pub fn take(&self, scenario: usize, low: impl FnOnce()) -> bool {
        let state = &self.scenarios[scenario];
        let has_begun = state.load(Relaxed) == BEGUN;
        let least = if has_begun {
            self.kept_back.load(Relaxed)
        } else {
            0
        };
        let Ok(before) = self
            .available
            .try_update(Relaxed, Relaxed, |n| (n > least).then(|| n - 1))
        else {
            return false;
        };
        if !has_begun && state.swap(BEGUN, Relaxed) == WAITING {
            self.kept_back.fetch_sub(1, Relaxed);
        }
        if before == 1 || before - 1 == self.low_mark.load(Relaxed) {
            low();
        }
        true
    }

    /// Allows `limit` iterations in all, or as many as have started if that is more.
    pub fn set_limit(&self, limit: u64) {
        let granted = self.granted.load(Relaxed);
        if limit == granted {
            return;
        }
        let adjust = |available: u64| limit.saturating_sub(granted - available);
        let before = self.available.update(Relaxed, Relaxed, adjust);
        self.granted.store(limit.max(granted - before), Relaxed);
        self.low_mark.store(adjust(before) / 2, Relaxed);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.available.load(Relaxed) == 0
    }

    pub fn started(&self) -> u64 {
        self.granted.load(Relaxed) - self.available.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(budget: &Budget, most: usize) -> usize {
        (0..most).filter(|_| budget.take(0, || {})).count()
    }

    #[test]
    fn a_cut_cannot_take_back_what_has_started() {
        let budget = Budget::new(1);
        budget.set_limit(10);
        assert_eq!(drain(&budget, 6), 6);
        budget.set_limit(4);
        assert_eq!((budget.started(), drain(&budget, 9)), (6, 0));
        budget.set_limit(8);
        assert_eq!((drain(&budget, 9), budget.started()), (2, 8));
    }

    #[test]
    fn quick_users_leave_an_iteration_for_each_other_scenario_that_has_users() {
        let budget = Budget::new(4);
        budget.set_limit(10);
        budget.set_mix([5, 1, 1, 0]);
        assert_eq!(drain(&budget, 10), 8);
        budget.set_mix([5, 1, 0, 0]);
        assert_eq!(drain(&budget, 10), 1);
        assert!(budget.take(1, || {}));
    }

    #[test]
    fn more_is_wanted_at_the_half_and_at_the_end() {
        let budget = Budget::new(1);
        budget.set_limit(4);
        let wishes = [(); 4].map(|()| {
            let mut wish = false;
            budget.take(0, || wish = true) && wish
        });
        assert_eq!(wishes, [false, true, false, true]);
    }
}
