//! What the slots of one agent share: the turns that wait, those that run, and the results.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use testrig_protocol::suite::{Attempt, Strand, TestNumber, Turn};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Gate {
    #[default]
    Open,
    /// The lease has run out. Running tests are ended, and begin again if it is renewed.
    Paused,
    /// No test begins any more.
    Closing,
    /// Nor does any go on.
    Closed,
}

#[derive(Debug, Default)]
pub(crate) struct Board {
    pub gate: Gate,
    /// No test begins any more, not even in a unit that is in hand. Trials still do.
    pub halted: bool,
    /// Why the framework itself has halted.
    pub halt: Option<String>,
    /// The tests that have failed, and will not be tried again.
    pub failures: u32,
    /// The strands that no slot has begun, and the one that each slot has.
    waiting: BTreeMap<u32, VecDeque<Turn>>,
    begun: BTreeMap<u32, (u32, VecDeque<Turn>)>,
    /// They go before those strands: the hub waits for each before it decides on the next.
    trials: VecDeque<Turn>,
    /// The latest order's revision, and all its tests.
    revision: u32,
    ordered: HashSet<TestNumber>,
    /// The slots that will take a waiting strand without starting another process.
    pub standing_by: BTreeSet<u32>,
    /// A slot that has turns in hand always has one of them here.
    pub running: BTreeSet<TestNumber>,
    pub attempts: VecDeque<Attempt>,
    pub late: Vec<Attempt>,
    pub warnings: Vec<String>,
    /// There is something to report, and something that should not wait.
    pub news: bool,
    pub urgent: bool,
}

impl Board {
    pub fn obey(&mut self, revision: u32, strands: &[Strand]) {
        self.ordered = strands
            .iter()
            .flat_map(|strand| &strand.turns)
            .map(|turn| turn.test)
            .collect();
        self.drop_unordered();
        for strand in strands {
            for turn in strand
                .turns
                .iter()
                .filter(|turn| turn.since > self.revision)
            {
                let begun = self
                    .begun
                    .values_mut()
                    .find(|(number, _)| *number == strand.number);
                let queue = match begun {
                    _ if turn.trial.is_some() => &mut self.trials,
                    Some((_, turns)) => turns,
                    None => self.waiting.entry(strand.number).or_default(),
                };
                queue.push_back(turn.clone());
            }
        }
        self.revision = self.revision.max(revision);
    }

    fn drop_unordered(&mut self) {
        let begun = self.begun.values_mut().map(|(_, turns)| turns);
        for turns in self
            .waiting
            .values_mut()
            .chain(begun)
            .chain([&mut self.trials])
        {
            turns.retain(|turn| self.ordered.contains(&turn.test));
        }
        self.waiting.retain(|_, turns| !turns.is_empty());
    }

    pub fn has_own_work(&self, slot: u32) -> bool {
        self.begun
            .get(&slot)
            .is_some_and(|(_, turns)| !turns.is_empty())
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

    /// A trial ends its slot's process, which a strand must keep.
    fn has_trial_for(&self, slot: u32) -> bool {
        !self.trials.is_empty() && !self.has_own_work(slot)
    }

    pub fn take_trial(&mut self, slot: u32) -> Option<Turn> {
        let allowed = self.gate == Gate::Open && self.has_trial_for(slot);
        let turn = self.trials.pop_front_if(|_| allowed)?;
        self.standing_by.remove(&slot);
        self.running.insert(turn.test);
        self.news = true;
        Some(turn)
    }

    /// The turns that run together, and the index of the one after them. `joins` says whether an
    /// index may follow a first one and so many in all.
    pub fn take(
        &mut self,
        slot: u32,
        joins: impl Fn(u32, u32, usize) -> bool,
    ) -> (Vec<Turn>, Option<u32>) {
        if self.gate != Gate::Open || self.halted {
            return Default::default();
        }
        if !self.has_own_work(slot) {
            self.begun
                .extend(self.waiting.pop_first().map(|strand| (slot, strand)));
        }
        let Some((_, turns)) = self.begun.get_mut(&slot) else {
            return Default::default();
        };
        // A retry runs alone.
        let count = (turns.iter().enumerate())
            .take_while(|(count, turn)| !turn.retry && joins(turns[0].index, turn.index, *count))
            .count()
            .max(1);
        let taken: Vec<_> = turns.drain(..count.min(turns.len())).collect();
        // Another slot may take the waiting strand. Then a fixture is set up once more than needed.
        let next = turns
            .front()
            .or(self.waiting.values().flatten().next())
            .map(|turn| turn.index);
        self.running.extend(taken.first().map(|turn| turn.test));
        self.standing_by.remove(&slot);
        self.news = true;
        (taken, next)
    }

    /// For turns that were taken, and have got no result.
    pub fn put_back(&mut self, slot: u32, turns: Vec<Turn>) {
        for turn in turns.into_iter().rev() {
            self.running.remove(&turn.test);
            match turn.trial {
                Some(_) => self.trials.push_front(turn),
                None => self.begun.entry(slot).or_default().1.push_front(turn),
            }
        }
        self.drop_unordered();
        // The hub may be waiting to hear that they are free.
        self.news = true;
    }

    pub fn is_short_of_work(&self, slot: u32) -> bool {
        !self.has_own_work(slot) && self.waiting.is_empty()
    }
}
