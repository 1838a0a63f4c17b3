//! The rules of a test suite.
//!
//! Every agent lists the tests, and the suite is the union of their listings. A test is held by
//! one lease at a time, and only that lease can give it an outcome. It comes back when the worker
//! confirms that it has not begun, or when the lease has ended.

mod attempts;
mod buckets;
mod diagnosis;
mod health;
mod ledger;
mod pool;
mod preparation;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;

use testrig_files::Content;
use testrig_plan::{Schedule, Tests};
use testrig_protocol::record::{Batch, LeaseState};
use testrig_protocol::suite::{Handed, Purpose, Strand, SuiteRecord, TestNumber, TestRecord, Turn};
use testrig_protocol::{RunId, Time};

use self::ledger::Ledger;
use self::pool::Pool;
use crate::lease::Lease;
use crate::rig::Rig;

pub use self::preparation::Catalogue;
pub(crate) use self::preparation::{environment_of, environments};

/// The index that each test has in an agent's listing.
type Listing = Arc<HashMap<TestNumber, u32>>;

#[derive(Debug)]
pub(crate) struct Suite {
    ledger: Ledger,
    pools: Vec<Pool>,
    /// This and the next are by the numbers of their leases.
    listings: BTreeMap<u32, Listing>,
    /// With when each began.
    running: BTreeMap<u32, BTreeMap<TestNumber, Time>>,
    /// The listings that the hub is reading.
    asked: BTreeSet<Content>,
}

/// The parts of a run that its suite works on.
pub(crate) struct Round<'a> {
    pub run: RunId,
    pub tests: &'a Tests,
    pub record: &'a mut SuiteRecord,
    pub leases: &'a mut [Lease],
    pub rig: &'a mut Rig,
    /// For the run's warnings.
    pub warnings: Vec<String>,
}

impl Round<'_> {
    fn lease(&self, number: u32) -> &Lease {
        &self.leases[number as usize]
    }

    fn slots(&self, lease: u32) -> u32 {
        self.lease(lease).record.seat.slots
    }

    fn live_in(&self, environment: usize) -> impl Iterator<Item = &Lease> {
        let live = self.leases.iter().filter(|lease| lease.is_live());
        live.filter(move |lease| lease.record.suite.environment == environment)
    }
}

impl Suite {
    pub fn restore(record: &SuiteRecord, tests: Vec<TestRecord>) -> Self {
        let environments = record.environments.len();
        Self {
            ledger: Ledger::restore(tests, environments),
            pools: (0..environments).map(|_| Pool::default()).collect(),
            listings: BTreeMap::new(),
            running: BTreeMap::new(),
            asked: BTreeSet::new(),
        }
    }

    pub fn store_changes(&mut self, run: RunId, batch: &mut Batch) {
        let changed = take(&mut self.ledger.changed).into_iter();
        batch
            .tests
            .extend(changed.map(|test| (run, self.ledger[test].clone())));
    }

    /// Keeps how long its tests took, for the runs to come.
    pub fn store_durations(&self, batch: &mut Batch) {
        let timed = self
            .ledger
            .all()
            .filter_map(|test| Some((test.listed.id.clone(), test.valid().next()?.time)));
        batch.durations.extend(timed);
    }

    /// Whether the hub knows which tests this lease can run.
    pub fn has_listing(&self, lease: &Lease) -> bool {
        self.listings.contains_key(&lease.record.id.number)
    }

    pub fn has_failures(&self) -> bool {
        self.ledger.failures() > 0
    }

    /// Whether no more than a diagnosis is left to do.
    pub fn has_all_outcomes(&self) -> bool {
        self.ledger
            .environments
            .iter()
            .all(|sums| sums.listed > 0 && sums.left == 0)
    }

    pub fn order(&self, lease: &Lease) -> Vec<Strand> {
        let turn = |&(_, test): &(u32, TestNumber)| {
            let handed = self.ledger[test].turn.as_ref()?;
            Some(Turn {
                test,
                index: handed.index,
                since: handed.since,
                retry: self.ledger[test].has_failed(),
                trial: (handed.purpose != Purpose::Attempt).then(|| handed.after.clone()),
            })
        };
        let strands = self.ledger.hand(lease.record.id.number).strands.iter();
        let strands = strands.map(|(&number, turns)| Strand {
            number,
            turns: turns.iter().filter_map(turn).collect(),
        });
        strands.collect()
    }

    /// Does whatever is due in a run that has started.
    pub fn work(&mut self, round: &mut Round) {
        self.reclaim(round);
        for environment in 0..round.record.environments.len() {
            let before = round.record.environments[environment].clone();
            if !before.finished {
                round.record.environments[environment].finished = self.work_in(environment, round);
            }
            if round.record.environments[environment] != before {
                round.rig.journal.changes.runs.insert(round.run);
            }
        }
    }

    /// Returns whether nothing is left to do there.
    fn work_in(&mut self, environment: usize, round: &mut Round) -> bool {
        let steerable = round
            .live_in(environment)
            .filter(|l| l.can_be_steered(round.rig) && self.has_listing(l));
        let crew: Vec<u32> = steerable.map(|lease| lease.record.id.number).collect();
        let halted = round.tests.fail_fast && self.has_failures();
        let outset = &mut round.record.environments[environment].outset;
        if !crew.is_empty() {
            outset.get_or_insert((
                self.ledger.environments[environment].listed,
                crew.len() as u32,
            ));
        } else if outset.is_none() {
            return halted;
        }
        let probing = self.examine(&crew, round);
        if halted {
            for &lease in &crew {
                let mut tests: Vec<_> = self.ledger.hand(lease).ordered().collect();
                tests.retain(|&test| !self.ledger[test].settled);
                self.recall(lease, &tests, round);
            }
        } else {
            let idle = self.deal(environment, &crew, round);
            if round.tests.schedule == Schedule::Balanced {
                self.share_out(&idle, &crew, round);
            }
        }
        let sums = &self.ledger.environments[environment];
        // The whole crew is idle then, so what is still pending is in none of their listings.
        let none_held = sums.left as usize == sums.pending.len();
        let no_others = !crew.is_empty() && round.live_in(environment).count() == crew.len();
        let over = none_held && !probing && (sums.pending.is_empty() || halted || no_others);
        over && self.diagnose(environment, &crew, round)
    }

    /// Orders a lease to run these as one strand.
    fn hand(
        &mut self,
        lease: u32,
        tests: &[TestNumber],
        purpose: Purpose,
        after: Vec<u32>,
        round: &mut Round,
    ) {
        let holder = &mut round.leases[lease as usize];
        holder.record.suite.strands += 1;
        let (strand, since) = (holder.record.suite.strands, holder.revise(round.rig));
        for &test in tests {
            let turn = Handed {
                lease,
                strand,
                index: self.listings[&lease][&test],
                since,
                purpose: purpose.clone(),
                after: after.clone(),
                recalled: None,
            };
            self.ledger.update(test, |test| test.turn = Some(turn));
        }
    }

    fn recall(&mut self, lease: u32, tests: &[TestNumber], round: &mut Round) {
        if !tests.is_empty() {
            let holder = &mut round.leases[lease as usize];
            holder.record.lowered_in = holder.revise(round.rig);
            self.mark_recalled(tests, holder.record.lowered_in);
        }
    }

    fn mark_recalled(&mut self, tests: &[TestNumber], revision: u32) {
        for &test in tests {
            self.ledger.update(test, |test| {
                test.turn
                    .iter_mut()
                    .for_each(|turn| turn.recalled = Some(revision))
            });
        }
    }

    /// Takes back the tests of leases that are ending, or have ended.
    pub fn reclaim(&mut self, round: &mut Round) {
        for lease in round.leases.iter() {
            let (number, record) = (lease.record.id.number, &lease.record);
            let hand = self.ledger.hand(number);
            if let LeaseState::Draining { .. } = record.state {
                self.mark_recalled(&hand.ordered().collect::<Vec<_>>(), record.lowered_in);
            } else if !lease.is_live() {
                let held: Vec<_> = hand
                    .ordered()
                    .chain(hand.recalled.iter().copied())
                    .collect();
                let running = self.running.remove(&number).unwrap_or_default();
                self.listings.remove(&number);
                for test in held {
                    let blamed = record.state == LeaseState::Lost && running.contains_key(&test);
                    self.take_back(test, blamed.then_some(record));
                }
            }
        }
    }
}
