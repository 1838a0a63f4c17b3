//! What the threads of a load share: its journeys, and what the hub has granted.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use testrig_plan::Per;
use tokio::sync::Notify;

use crate::budget::Budget;
use crate::journey::Journeys;
use crate::supply::Supply;

pub(crate) struct Job {
    pub journeys: Journeys,
    pub timeout: Duration,
    pub drain: Duration,
    pub budget: Option<Budget>,
    /// By their stocks. That of the ids is locked first.
    pub supplies: Vec<Mutex<Supply>>,
    pub wants_more: AtomicBool,
    pub attention: Notify,
}

impl Job {
    fn ask_for_more(&self) {
        self.wants_more.store(true, Relaxed);
        self.attention.notify_one();
    }

    pub fn supply(&self, stock: usize) -> MutexGuard<'_, Supply> {
        self.supplies[stock].lock().expect("no holder panics")
    }

    /// That of a scenario's rows, if it takes one so often.
    #[inline]
    fn rows(&self, scenario: usize, per: Per) -> Option<MutexGuard<'_, Supply>> {
        let data = self.journeys.load.scenarios[scenario].data?;
        data.stock
            .filter(|_| data.per == per)
            .map(|stock| self.supply(stock))
    }

    pub fn counts_iterations(&self) -> bool {
        self.budget.is_some()
    }

    #[inline]
    pub fn has_iterations(&self) -> bool {
        !self.budget.as_ref().is_some_and(Budget::is_empty)
    }

    /// Takes an id and a row together, or neither.
    pub fn take_user(&self, scenario: usize) -> Option<(u64, u64)> {
        let (mut ids, mut rows) = (self.supply(0), self.rows(scenario, Per::User));
        let ask = || self.ask_for_more();
        let taken = ids
            .peek(ask)
            .zip(rows.as_mut().map_or(Some(0), |rows| rows.peek(ask)))?;
        // A load of users is granted just what it needs.
        let ask = || self.journeys.load.arrivals.iter().for_each(|_| ask());
        rows.iter_mut()
            .chain([&mut ids])
            .for_each(|supply| supply.take(ask));
        Some(taken)
    }

    /// Takes an iteration and its row together, or neither. Returns the row.
    #[inline]
    pub fn take_iteration(&self, scenario: usize) -> Option<u64> {
        let (ask, mut rows) = (|| self.ask_for_more(), self.rows(scenario, Per::Iteration));
        let row = match &mut rows {
            Some(_) if !self.has_iterations() => return None,
            Some(rows) => rows.peek(ask)?,
            None => 0,
        };
        let is_taken = self
            .budget
            .as_ref()
            .is_none_or(|budget| budget.take(scenario, ask));
        rows.iter_mut()
            .filter(|_| is_taken)
            .for_each(|rows| rows.take(ask));
        is_taken.then_some(row)
    }
}
