//! A model of a suite, and of the slots that run it.
//!
//! The words of its command say what it is like: `suite COUNT [TRAIT=N]...`.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use testrig_plan::Tests;
use testrig_protocol::suite::{
    Attempt, Case, ListedTest, Outcome, Rules, SlotTime, SuiteListing, TestNumber, TestOrder,
    TestSequence,
};
use testrig_protocol::worker::JobUpdate;

use crate::world::STEP;

#[derive(Clone)]
pub struct Model {
    pub count: u32,
    traits: BTreeMap<String, u32>,
}

impl Model {
    pub fn of(tests: &Tests) -> Self {
        let words = &tests.framework.command;
        let traits = words.iter().filter_map(|word| word.split_once('='));
        Self {
            count: words[1].parse().unwrap(),
            traits: traits
                .map(|(name, n)| (name.to_owned(), n.parse().unwrap()))
                .collect(),
        }
    }

    fn get(&self, name: &str) -> Option<u32> {
        self.traits.get(name).copied()
    }

    pub fn listing(&self) -> SuiteListing {
        let tests = (0..self.count).map(|index| ListedTest {
            id: format!("t{index}"),
            file: self.get("per_file").map(|size| (index / size).to_string()),
            group: (Some(index) < self.get("grouped"))
                .then(|| "group".to_owned())
                .or(self
                    .get("per_unit")
                    .map(|size| format!("unit {}", index / size))),
        });
        let hash = |file| {
            (
                format!("{file}"),
                u32::from(self.get("changed") == Some(file)),
            )
        };
        SuiteListing {
            tests: tests.collect(),
            files: (0..self.count).map(hash).collect(),
        }
    }

    pub fn rules(&self) -> Rules {
        Rules {
            at_once: self.get("at_once"),
            is_serial: self.get("at_once") == Some(1),
            most_failures: self.get("maxfail"),
            concludes: self.get("concludes").is_some(),
            can_split: self.get("per_unit").is_some(),
            ..Rules::default()
        }
    }

    /// Those from `slow_from` on take 40 times as long, and `last` has the steps of the last.
    fn steps(&self, index: u32) -> u32 {
        if let Some(steps) = self.get("last").filter(|_| index + 1 == self.count) {
            return steps;
        }
        self.get("steps").unwrap_or(1)
            * if self.get("slow_from").is_some_and(|from| index >= from) {
                40
            } else {
                1
            }
    }

    pub fn has_artifacts(&self) -> bool {
        self.get("artifacts").is_some()
    }

    pub fn fails(&self, index: u32) -> bool {
        let every = self.get("fail_every");
        self.get("fails") == Some(index) || every.is_some_and(|every| index % every == every - 1)
    }
}

#[derive(Default)]
struct Slot {
    sequence: u32,
    orders: VecDeque<TestOrder>,
    /// With the steps that it has left.
    running: Option<(TestOrder, u32)>,
}

pub struct Slots {
    pub model: Model,
    slots: Vec<Slot>,
    waiting: BTreeMap<u32, VecDeque<TestOrder>>,
    revision: u32,
    attempts: Vec<Attempt>,
    clock: Duration,
}

impl Slots {
    pub fn new(model: Model, count: u32) -> Self {
        let count = count.min(model.get("at_once").unwrap_or(count));
        Self {
            model,
            slots: (0..count).map(|_| Slot::default()).collect(),
            waiting: BTreeMap::new(),
            revision: 0,
            attempts: Vec::new(),
            clock: Duration::ZERO,
        }
    }

    pub fn obey(&mut self, revision: u32, sequences: &[TestSequence]) {
        let ordered: Vec<_> = sequences
            .iter()
            .flat_map(|sequence| &sequence.orders)
            .map(|order| order.test)
            .collect();
        for orders in self
            .waiting
            .values_mut()
            .chain(self.slots.iter_mut().map(|slot| &mut slot.orders))
        {
            orders.retain(|order| ordered.contains(&order.test));
        }
        for sequence in sequences {
            let new = sequence
                .orders
                .iter()
                .filter(|order| order.since > self.revision)
                .cloned();
            match self
                .slots
                .iter_mut()
                .find(|slot| slot.sequence == sequence.number)
            {
                Some(slot) => slot.orders.extend(new),
                None => self.waiting.entry(sequence.number).or_default().extend(new),
            }
        }
        self.waiting.retain(|_, orders| !orders.is_empty());
        self.revision = revision;
    }

    pub fn running(&self) -> impl Iterator<Item = TestNumber> {
        self.slots
            .iter()
            .filter_map(|slot| Some(slot.running.as_ref()?.0.test))
    }

    /// Ends the running tests without a result. They begin again, unless they are `dropped`.
    pub fn interrupt(&mut self, dropped: bool) {
        for slot in &mut self.slots {
            slot.running = slot.running.take().filter(|_| !dropped);
            slot.running
                .iter_mut()
                .for_each(|(order, left)| *left = self.model.steps(order.index));
        }
    }

    /// Returns whether there is anything to report.
    pub fn step(&mut self, may_begin: bool, sick: bool) -> bool {
        let mut has_update = false;
        self.clock += STEP;
        for (chain, slot) in (0..).zip(&mut self.slots) {
            slot.running.iter_mut().for_each(|(_, left)| *left -= 1);
            if let Some((order, _)) = slot.running.take_if(|(_, left)| *left == 0) {
                let outcome = if sick || self.model.fails(order.index) {
                    Outcome::Failed
                } else {
                    Outcome::Passed
                };
                self.attempts.push(Attempt {
                    test: order.test,
                    chain,
                    time: STEP * self.model.steps(order.index),
                    slot_time: None,
                    cases: vec![Case::new(outcome, "")],
                    part: None,
                    reproduce: order.trial.map(|_| String::new()),
                });
                has_update = true;
            }
            if slot.running.is_none() && may_begin {
                if slot.orders.is_empty() {
                    (slot.sequence, slot.orders) = self.waiting.pop_first().unwrap_or_default();
                }
                slot.running = slot
                    .orders
                    .pop_front()
                    .map(|order| (order.clone(), self.model.steps(order.index)));
                has_update |= slot.running.is_some();
            }
        }
        has_update
    }

    pub fn update(&mut self) -> JobUpdate {
        let executing = (0..).zip(&self.slots).filter_map(|(slot, state)| {
            let (order, left) = state.running.as_ref()?;
            let began = self.clock - STEP * (self.model.steps(order.index) - left);
            Some((
                order.test,
                SlotTime {
                    slot,
                    began,
                    ended: None,
                },
            ))
        });
        JobUpdate {
            executing: executing.collect(),
            clock: Some(self.clock),
            running: self.running().collect(),
            attempts: std::mem::take(&mut self.attempts),
            ..JobUpdate::default()
        }
    }
}
