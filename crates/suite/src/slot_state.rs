//! What the slots of one agent share: the orders that wait, those that run, and the results.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use testrig_protocol::suite::{Attempt, SlotTime, TestNumber, TestOrder, TestSequence};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Gate {
    #[default]
    Open,
    /// The lease has run out. Running tests are ended, and begin again if it is renewed.
    Paused,
    /// No test begins any more.
    Closing,
    /// No test begins or goes on.
    Closed,
}

#[derive(Debug, Default)]
pub(crate) struct SlotState {
    pub gate: Gate,
    /// No test begins any more, not even in a unit that is in hand. Trials still do.
    pub halted: bool,
    /// Why the framework itself has halted.
    pub halt: Option<String>,
    /// The tests that have failed, and will not be tried again.
    pub failures: u32,
    /// The sequences that no slot has begun, and the one that each slot has.
    waiting: BTreeMap<u32, VecDeque<TestOrder>>,
    begun: BTreeMap<u32, (u32, VecDeque<TestOrder>)>,
    /// Trials go before the sequences: the hub waits for each before it decides on the next.
    trials: VecDeque<TestOrder>,
    /// The latest order's revision, and all its tests.
    revision: u32,
    ordered: HashSet<TestNumber>,
    /// The slots that will take a waiting sequence without starting another process.
    pub standing_by: BTreeSet<u32>,
    /// A slot that has orders in hand always has one of their tests here.
    pub running: BTreeSet<TestNumber>,
    /// The running tests that a process is at work on.
    pub executing: BTreeMap<TestNumber, SlotTime>,
    pub attempts: VecDeque<Attempt>,
    pub late: Vec<Attempt>,
    pub warnings: Vec<String>,
    /// Whether there is something to report. `urgent` says that it should not wait.
    pub has_update: bool,
    pub urgent: bool,
}

impl SlotState {
    pub fn obey(&mut self, revision: u32, sequences: &[TestSequence]) {
        self.ordered = sequences
            .iter()
            .flat_map(|sequence| &sequence.orders)
            .map(|order| order.test)
            .collect();
        self.drop_unordered();
        for sequence in sequences {
            for order in sequence
                .orders
                .iter()
                .filter(|order| order.since > self.revision)
            {
                let begun = self
                    .begun
                    .values_mut()
                    .find(|(number, _)| *number == sequence.number);
                let queue = match begun {
                    _ if order.trial.is_some() => &mut self.trials,
                    Some((_, orders)) => orders,
                    None => self.waiting.entry(sequence.number).or_default(),
                };
                queue.push_back(order.clone());
            }
        }
        self.revision = self.revision.max(revision);
    }

    fn drop_unordered(&mut self) {
        let begun = self.begun.values_mut().map(|(_, orders)| orders);
        for orders in self
            .waiting
            .values_mut()
            .chain(begun)
            .chain([&mut self.trials])
        {
            orders.retain(|order| self.ordered.contains(&order.test));
        }
        self.waiting.retain(|_, orders| !orders.is_empty());
    }

    pub fn has_own_work(&self, slot: u32) -> bool {
        self.begun
            .get(&slot)
            .is_some_and(|(_, orders)| !orders.is_empty())
    }

    pub fn has_work_for(&self, slot: u32) -> bool {
        let others = if self.standing_by.contains(&slot) {
            0
        } else {
            self.standing_by.len()
        };
        let regular = self.has_own_work(slot) || self.waiting.len() > others;
        self.gate == Gate::Open && (regular && !self.halted || self.has_trial_for(slot))
    }

    /// A trial ends its slot's process, which a sequence must keep.
    fn has_trial_for(&self, slot: u32) -> bool {
        !self.trials.is_empty() && !self.has_own_work(slot)
    }

    pub fn take_trial(&mut self, slot: u32) -> Option<TestOrder> {
        let allowed = self.gate == Gate::Open && self.has_trial_for(slot);
        let order = self.trials.pop_front_if(|_| allowed)?;
        self.standing_by.remove(&slot);
        self.running.insert(order.test);
        self.has_update = true;
        Some(order)
    }

    /// The orders that run together, and the index of the one after them. `joins` says whether an
    /// index may follow a first one and so many in all.
    pub fn take(
        &mut self,
        slot: u32,
        joins: impl Fn(u32, u32, usize) -> bool,
    ) -> (Vec<TestOrder>, Option<u32>) {
        if self.gate != Gate::Open || self.halted {
            return Default::default();
        }
        if !self.has_own_work(slot) {
            self.begun
                .extend(self.waiting.pop_first().map(|sequence| (slot, sequence)));
        }
        let Some((_, orders)) = self.begun.get_mut(&slot) else {
            return Default::default();
        };
        // A retry runs alone.
        let count = (orders.iter().enumerate())
            .take_while(|(count, order)| {
                !order.retry && joins(orders[0].index, order.index, *count)
            })
            .count()
            .max(1);
        let taken: Vec<_> = orders.drain(..count.min(orders.len())).collect();
        // Another slot may take the waiting sequence. Then a fixture is set up once more than needed.
        let next = orders
            .front()
            .or(self.waiting.values().flatten().next())
            .map(|order| order.index);
        self.running.extend(taken.first().map(|order| order.test));
        self.standing_by.remove(&slot);
        self.has_update = true;
        (taken, next)
    }

    /// Puts back orders that were taken, and have got no result.
    pub fn put_back(&mut self, slot: u32, orders: Vec<TestOrder>) {
        for order in orders.into_iter().rev() {
            self.running.remove(&order.test);
            self.executing.remove(&order.test);
            match order.trial {
                Some(_) => self.trials.push_front(order),
                None => self.begun.entry(slot).or_default().1.push_front(order),
            }
        }
        self.drop_unordered();
        // The hub may be waiting to hear that they are free.
        self.has_update = true;
    }

    pub fn is_short_of_work(&self, slot: u32) -> bool {
        !self.has_own_work(slot) && self.waiting.is_empty()
    }
}
