//! Where a runner says what has become of the tests that its slot has in hand.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use testrig_protocol::suite::{Attempt, Case, Outcome, TestOrder};
use tokio::sync::watch;

use crate::board::Board;
use crate::framework::Key;
use crate::suite::Entry;
use crate::{Suite, cases};

pub(crate) struct Results {
    pub slot: u32,
    pub suite: Arc<Suite>,
    board: watch::Sender<Board>,
    /// The turns that have no result yet, and those of them that have begun.
    in_hand: BTreeMap<Key, TestOrder>,
    begun: BTreeSet<Key>,
    trial: Option<TestOrder>,
    /// The turns that have a result, each with its chain.
    done: HashMap<Key, (TestOrder, u32)>,
    /// Counts the processes that have run several tests.
    process: u32,
}

impl Results {
    pub fn new(slot: u32, suite: Arc<Suite>, board: watch::Sender<Board>) -> Self {
        Self {
            slot,
            suite,
            board,
            in_hand: BTreeMap::new(),
            begun: BTreeSet::new(),
            trial: None,
            done: HashMap::new(),
            process: 0,
        }
    }

    /// Whether a result is awaited. Other tests run only for the sake of those after them.
    pub fn wants(&self, key: Key) -> bool {
        self.in_hand.contains_key(&key)
    }

    /// Whether this is the only result that is still awaited.
    pub fn wants_only(&self, key: Key) -> bool {
        self.in_hand.len() == 1 && self.wants(key)
    }

    /// Whether no further test should begin.
    pub fn is_halted(&self) -> bool {
        self.board.borrow().halted
    }

    /// The tests that follow share no memory with those so far.
    pub fn new_process(&mut self) {
        self.process += 1;
    }

    pub fn began(&mut self, key: Key) {
        if let Some(test) = self.in_hand.get(&key).map(|order| order.test)
            && self.begun.insert(key)
        {
            self.board.send_if_modified(|board| {
                let is_new = board.running.insert(test);
                board.news |= is_new;
                is_new
            });
        }
    }

    /// Gives a test its result. If it has one already, a failure is added to that. Returns whether
    /// the cases have been taken.
    pub fn give(&mut self, key: Key, time: Duration, mut cases: Vec<Case>) -> bool {
        cases
            .iter_mut()
            .for_each(|case| self.suite.setting.built.restore_paths(case));
        if let Some(order) = self.in_hand.remove(&key) {
            self.begun.remove(&key);
            self.book(&order, time, cases);
            self.done.insert(key, (order, self.chain()));
            return true;
        }
        cases.retain(|case| case.outcome.is_failure());
        let Some((order, chain)) = self.done.get(&key).filter(|_| !cases.is_empty()) else {
            return false;
        };
        let cases = cases::tidy(cases, time, &self.suite.setting.place.mask);
        let worst = self.suite.parts.divide(order.index, cases).swap_remove(0);
        let late = Attempt {
            chain: *chain,
            ..self.attempt(order, time, worst)
        };
        self.change(|board| {
            board.late.push(late);
            board.news = true;
        });
        true
    }

    pub fn warn(&self, warning: String) {
        self.change(|board| {
            board.warnings.push(warning);
            board.news = true;
        });
    }

    /// Ends the whole suite, because the framework says so. `why` follows the word "because".
    pub fn halt(&self, why: String) {
        self.change(|board| {
            board.halt.get_or_insert(why);
            (board.halted, board.urgent) = (true, true);
        });
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Board> {
        self.board.subscribe()
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Board) -> T) -> T {
        let mut result = None;
        self.board.send_modify(|board| result = Some(change(board)));
        result.expect("the change has been made")
    }

    /// Takes turns in hand. Those whose result is known get it at once.
    pub(crate) fn hold(&mut self, orders: Vec<TestOrder>) {
        let suite = self.suite.clone();
        for order in orders {
            match &suite.entries[order.index as usize] {
                Entry::Run(key) => _ = self.in_hand.insert(*key, order),
                Entry::Known(case) => self.book(&order, Duration::ZERO, vec![case.clone()]),
            }
        }
    }

    pub(crate) fn hold_trial(&mut self, order: TestOrder) {
        self.trial = Some(order);
    }

    pub(crate) fn book_trial(&mut self, attempt: Attempt) {
        self.trial = None;
        self.change(|board| {
            board.running.remove(&attempt.test);
            board.attempts.push_back(attempt);
            (board.news, board.urgent) = (true, true);
        });
    }

    /// After a runner has returned: no result is no pass.
    pub(crate) fn settle(&mut self) {
        while let Some(&key) = self.in_hand.keys().next().filter(|_| !self.is_halted()) {
            let case = Case::new(Outcome::NotExecuted, "its framework gave no result for it");
            self.give(key, Duration::ZERO, vec![case]);
        }
    }

    /// Lets go of the turns that have no result.
    pub(crate) fn give_up(&mut self) -> Vec<TestOrder> {
        self.begun.clear();
        take(&mut self.in_hand)
            .into_values()
            .chain(self.trial.take())
            .collect()
    }

    fn chain(&self) -> u32 {
        self.process * self.suite.setting.position.slots + self.slot
    }

    fn attempt(&self, order: &TestOrder, time: Duration, cases: Vec<Case>) -> Attempt {
        Attempt {
            test: order.test,
            chain: self.chain(),
            time,
            cases,
            part: None,
            reproduce: None,
        }
    }

    fn book(&self, order: &TestOrder, time: Duration, cases: Vec<Case>) {
        let (suite, tests) = (&self.suite, &self.suite.setting.tests);
        let mut cases = cases::tidy(cases, time, &suite.setting.place.mask);
        suite
            .selection
            .apply(&suite.listed[order.index as usize].id, &mut cases);
        let failed = Case::worst(&cases).is_failure();
        let parts = suite.parts.divide(order.index, cases);
        let has_parts = parts.len() > 1;
        let parts = (0..).zip(parts).map(|(part, cases)| Attempt {
            part: has_parts.then_some(part),
            ..self.attempt(order, time, cases)
        });
        let mut parts = Vec::from_iter(parts);
        parts.rotate_left(1);
        let most = tests.fail_fast.then_some(1).or(suite.rules.most_failures);
        let following = self
            .in_hand
            .values()
            .next()
            .filter(|_| self.begun.is_empty());
        self.change(|board| {
            board.failures += u32::from(failed && tests.retries == 0);
            board.halted |= most.is_some_and(|most| board.failures >= most);
            board.urgent |= failed && most.is_some()
                || self.in_hand.is_empty() && board.is_short_of_work(self.slot);
            board.running.remove(&order.test);
            board.running.extend(following.map(|order| order.test));
            board.attempts.extend(parts);
            board.news = true;
        });
    }
}
