//! Where a runner says what has become of the tests that its slot has in hand.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use testrig_protocol::suite::{Attempt, Case, Outcome, SlotTime, TestNumber, TestOrder};
use tokio::sync::watch;

use crate::framework::Key;
use crate::slot_state::SlotState;
use crate::suite::Entry;
use crate::supervisor::Supervisor;
use crate::{Suite, cases, filters};

pub(crate) struct Results {
    pub slot: u32,
    pub suite: Arc<Suite>,
    slot_state: watch::Sender<SlotState>,
    /// The orders that have no result yet, and those of them that have begun.
    in_hand: BTreeMap<Key, TestOrder>,
    begun: BTreeSet<Key>,
    /// When a process was last at work on each of the orders in hand.
    times: BTreeMap<Key, SlotTime>,
    supervisor: Supervisor,
    trial: Option<TestOrder>,
    /// The tests that have a result, each with its index and its chain.
    done: HashMap<Key, (TestNumber, u32, u32)>,
    /// Counts the processes that have run several tests.
    process: u32,
}

impl Results {
    pub fn new(slot: u32, suite: Arc<Suite>, slot_state: watch::Sender<SlotState>) -> Self {
        Self {
            slot,
            supervisor: suite.slot(slot).supervisor,
            times: BTreeMap::new(),
            suite,
            slot_state,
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

    pub fn has_run(&self, key: Key) -> bool {
        self.done.contains_key(&key)
    }

    /// Whether no further test should begin.
    pub fn is_halted(&self) -> bool {
        self.slot_state.borrow().halted
    }

    /// The tests that follow share no memory with those so far.
    pub fn new_process(&mut self) {
        self.process += 1;
    }

    pub fn began(&mut self, key: Key) {
        if let Some(test) = self.in_hand.get(&key).map(|order| order.test)
            && self.begun.insert(key)
        {
            self.slot_state.send_if_modified(|slot_state| {
                let is_new = slot_state.running.insert(test);
                slot_state.has_update |= is_new;
                is_new
            });
        }
    }

    /// Says which tests the slot's process is at work on from now on.
    pub fn execute(&mut self, keys: &[Key]) {
        let now = self.time_from_now();
        let tests = keys
            .iter()
            .filter_map(|key| Some((*key, self.in_hand.get(key)?.test)));
        let tests = Vec::from_iter(tests);
        for (_, time) in self.times.iter_mut().filter(|(key, _)| !keys.contains(key)) {
            time.ended.get_or_insert(now.began);
        }
        let times = tests.into_iter().map(|(key, test)| {
            let time = self.times.entry(key).or_insert(now);
            *time = if time.ended.is_some() { now } else { *time };
            (test, *time)
        });
        self.slot_state.send_if_modified(|slot_state| {
            slot_state.executing.retain(|_, time| time.slot != now.slot);
            slot_state.executing.extend(times);
            !std::mem::replace(&mut slot_state.has_update, true)
        });
    }

    fn time_from_now(&self) -> SlotTime {
        SlotTime {
            slot: self.slot,
            began: self.suite.setting.epoch.elapsed(),
            ended: None,
        }
    }

    /// Gives a test its result. If it has one already, a failure is added to that. Returns whether
    /// the cases have been taken.
    pub fn give(&mut self, key: Key, time: Duration, mut cases: Vec<Case>) -> bool {
        for case in &mut cases {
            self.suite.setting.built.restore_paths(case);
            self.supervisor.name_who_ended(key, case);
            if let Some(limit) = self.suite.limits.of(key).timeout {
                cases::name_the_rule(case, limit);
            }
        }
        if let Some(order) = self.in_hand.remove(&key) {
            self.begun.remove(&key);
            let mut slot_time = self.times.remove(&key);
            if let Some(slot_time) = &mut slot_time {
                slot_time
                    .ended
                    .get_or_insert(self.suite.setting.epoch.elapsed());
            }
            self.record(&order, (time, slot_time), cases);
            (self.done).insert(key, (order.test, order.index, self.chain()));
            return true;
        }
        cases.retain(|case| case.outcome.is_failure());
        let Some(&(test, index, chain)) = self.done.get(&key).filter(|_| !cases.is_empty()) else {
            return false;
        };
        let cases = cases::tidy(cases, time, &self.suite.setting.place.mask);
        let worst = self.suite.parts.divide(index, cases).swap_remove(0);
        let late = Attempt {
            chain,
            ..self.attempt(test, time, worst)
        };
        self.change(|slot_state| {
            slot_state.late.push(late);
            slot_state.has_update = true;
        });
        true
    }

    pub fn warn(&self, warning: String) {
        self.change(|slot_state| {
            slot_state.warnings.push(warning);
            slot_state.has_update = true;
        });
    }

    /// Ends the whole suite, because the framework says so. `why` follows the word "because".
    pub fn halt(&self, why: String) {
        self.change(|slot_state| {
            slot_state.halt.get_or_insert(why);
            (slot_state.halted, slot_state.urgent) = (true, true);
        });
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<SlotState> {
        self.slot_state.subscribe()
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut SlotState) -> T) -> T {
        let mut result = None;
        self.slot_state
            .send_modify(|slot_state| result = Some(change(slot_state)));
        result.expect("the change has been made")
    }

    /// Takes orders in hand. Those whose result is known get it at once.
    pub(crate) fn hold(&mut self, orders: Vec<TestOrder>) {
        let suite = self.suite.clone();
        for order in orders {
            match &suite.entries[order.index as usize] {
                Entry::Run(key) => _ = self.in_hand.insert(*key, order),
                Entry::Known(case) => {
                    self.record(&order, (Duration::ZERO, None), vec![Case::clone(case)])
                }
            }
        }
    }

    pub(crate) fn hold_trial(&mut self, order: TestOrder) {
        let time = self.time_from_now();
        self.change(|slot_state| slot_state.executing.insert(order.test, time));
        self.trial = Some(order);
    }

    pub(crate) fn record_trial(&mut self, attempt: Attempt) {
        self.trial = None;
        self.change(|slot_state| {
            slot_state.running.remove(&attempt.test);
            slot_state.executing.remove(&attempt.test);
            slot_state.attempts.push_back(attempt);
            (slot_state.has_update, slot_state.urgent) = (true, true);
        });
    }

    /// After a runner has returned: no result is no pass.
    pub(crate) fn settle(&mut self) {
        while let Some(&key) = self.in_hand.keys().next().filter(|_| !self.is_halted()) {
            let case = Case::new(Outcome::NotExecuted, "its framework gave no result for it");
            self.give(key, Duration::ZERO, vec![case]);
        }
    }

    /// Lets go of the orders that have no result.
    pub(crate) fn give_up(&mut self) -> Vec<TestOrder> {
        self.begun.clear();
        self.times.clear();
        take(&mut self.in_hand)
            .into_values()
            .chain(self.trial.take())
            .collect()
    }

    fn chain(&self) -> u32 {
        self.process * self.suite.setting.position.slots + self.slot
    }

    fn attempt(&self, test: TestNumber, time: Duration, cases: Vec<Case>) -> Attempt {
        Attempt {
            test,
            chain: self.chain(),
            time,
            slot_time: None,
            cases,
            part: None,
            reproduce: None,
        }
    }

    fn record(
        &self,
        order: &TestOrder,
        (time, slot_time): (Duration, Option<SlotTime>),
        cases: Vec<Case>,
    ) {
        let (suite, tests) = (&self.suite, &self.suite.setting.tests);
        let mut cases = cases::tidy(cases, time, &suite.setting.place.mask);
        let id = &suite.listed[order.index as usize].id;
        suite.selection.apply(id, &mut cases);
        if let Some(warning) = filters::overlooked(&cases, tests) {
            self.warn(warning);
        }
        let mut failures = cases.iter().filter(|case| case.outcome.is_failure());
        let failed = failures
            .any(|case| !case.is_quarantined() && !tests.excuses(case.id.as_ref().unwrap_or(id)));
        let parts = suite.parts.divide(order.index, cases);
        let has_parts = parts.len() > 1;
        let parts = (0..).zip(parts).map(|(part, cases)| Attempt {
            part: has_parts.then_some(part),
            slot_time,
            ..self.attempt(order.test, time, cases)
        });
        let mut parts = Vec::from_iter(parts);
        parts.rotate_left(1);
        let most = tests.fail_fast.then_some(1).or(suite.rules.most_failures);
        let following = self
            .in_hand
            .values()
            .next()
            .filter(|_| self.begun.is_empty());
        self.change(|slot_state| {
            slot_state.failures += u32::from(failed && tests.retries_of(id) == 0);
            slot_state.halted |= most.is_some_and(|most| slot_state.failures >= most);
            slot_state.urgent |= failed && most.is_some()
                || self.in_hand.is_empty() && slot_state.is_short_of_work(self.slot);
            slot_state.running.remove(&order.test);
            slot_state.executing.remove(&order.test);
            slot_state.running.extend(following.map(|order| order.test));
            slot_state.attempts.extend(parts);
            slot_state.has_update = true;
        });
    }
}
