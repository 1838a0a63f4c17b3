//! The iterations that a worker has been granted and has not yet started.
//!
//! Threads share this one counter, in a load that has a number of iterations. A portion for each thread would leave the last iterations waiting on a slow one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug, Default)]
pub(crate) struct Budget {
    available: AtomicU64,
    /// Started and available together. Only [`set_limit`](Self::set_limit) changes it.
    granted: AtomicU64,
    low_mark: AtomicU64,
}

impl Budget {
    /// Takes one iteration, if there is one. Calls `low` at the half of a grant and at its end.
    #[inline]
    pub fn take(&self, low: impl FnOnce()) -> bool {
        let Ok(before) = self
            .available
            .try_update(Relaxed, Relaxed, |n| n.checked_sub(1))
        else {
            return false;
        };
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
        (0..most).filter(|_| budget.take(|| {})).count()
    }

    #[test]
    fn a_cut_cannot_take_back_what_has_started() {
        let budget = Budget::default();
        budget.set_limit(10);
        assert_eq!(drain(&budget, 6), 6);
        budget.set_limit(4);
        assert_eq!((budget.started(), drain(&budget, 9)), (6, 0));
        budget.set_limit(8);
        assert_eq!((drain(&budget, 9), budget.started()), (2, 8));
    }

    #[test]
    fn more_is_wanted_at_the_half_and_at_the_end() {
        let budget = Budget::default();
        budget.set_limit(4);
        let wishes = [(); 4].map(|()| {
            let mut wish = false;
            budget.take(|| wish = true) && wish
        });
        assert_eq!(wishes, [false, true, false, true]);
    }
}
