//! The state of a suite, and the round of work in which its tests are handed out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use testrig_files::Content;
use testrig_plan::{Agents, Schedule, Tests};
use testrig_protocol::record::{Batch, LeaseState};
use testrig_protocol::suite::{
    AssignedTest, CompactTest, Purpose, Setting, SuiteRecord, TestNumber, TestOrder, TestSequence,
};
use testrig_protocol::worker::Task;
use testrig_protocol::{RunId, Time, units};

use super::groups::Bits;
use super::listing::Listing;
use super::pool::Pool;
use super::table::TestTable;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

#[derive(Debug)]
pub(crate) struct Suite {
    pub table: TestTable,
    pub pools: Vec<Pool>,
    /// The listing of each lease, by its number.
    pub listings: BTreeMap<u32, Arc<Listing>>,
    /// The same listings, by their files, their environments and the rules that their agents do not meet.
    pub merged: BTreeMap<(Content, usize, Bits), Weak<Listing>>,
    /// The rules that bind a test to a group or to agents, if any do. They follow from the listings.
    pub bound: HashMap<TestNumber, Bits>,
    /// The tests that each lease is running, with when they began.
    pub running: BTreeMap<u32, BTreeMap<TestNumber, Time>>,
    /// The running tests of each lease that a process is at work on, which are those that people see.
    pub executing: BTreeMap<u32, Vec<Executing>>,
    /// When the clock of each lease's job began. A report takes time, so the earliest estimate is the best.
    pub epochs: BTreeMap<u32, Time>,
    /// The listings that the hub is reading.
    pub asked: BTreeSet<Content>,
    /// Since when each environment has had only tests that need an agent which is busy.
    pub waiting_since: BTreeMap<usize, Time>,
}

#[derive(Debug)]
pub(crate) struct Executing {
    pub test: TestNumber,
    pub slot: u32,
    pub began: Time,
}

/// The parts of a run that its suite works on.
pub(crate) struct SuiteContext<'a> {
    pub run: RunId,
    pub tests: &'a Tests,
    pub agents: &'a Agents,
    pub record: &'a mut SuiteRecord,
    pub leases: &'a mut [Lease],
    pub rig: &'a mut Rig,
    /// New entries for the run's warnings, and for its events.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// The number of a lease's slots that the command lets it use.
pub(crate) fn slots_of(lease: &Lease) -> u32 {
    let most = lease.record.status.rules.at_once;
    lease
        .record
        .position
        .slots
        .min(most.unwrap_or(u32::MAX))
        .max(1)
}

impl SuiteContext<'_> {
    pub fn lease(&self, number: u32) -> &Lease {
        &self.leases[number as usize]
    }

    pub fn slots(&self, lease: u32) -> u32 {
        slots_of(self.lease(lease))
    }

    pub fn live_in(&self, environment: usize) -> impl Iterator<Item = &Lease> {
        let live = self.leases.iter().filter(|lease| lease.is_live());
        live.filter(move |lease| lease.record.suite.environment == environment)
    }
}

impl Suite {
    pub fn restore(record: &SuiteRecord, tests: Vec<CompactTest>) -> Self {
        let environments = record.environments.len();
        Self {
            table: TestTable::restore(tests, environments),
            pools: (0..environments).map(|_| Pool::default()).collect(),
            listings: BTreeMap::new(),
            merged: BTreeMap::new(),
            bound: HashMap::new(),
            running: BTreeMap::new(),
            executing: BTreeMap::new(),
            epochs: BTreeMap::new(),
            asked: BTreeSet::new(),
            waiting_since: BTreeMap::new(),
        }
    }

    pub fn store_changes(&mut self, run: RunId, batch: &mut Batch) {
        let changed = self.table.take_changes();
        batch.tests.extend(changed.map(|test| (run, test)));
    }

    /// Whether the hub knows which tests this lease can run.
    pub fn has_listing(&self, lease: &Lease) -> bool {
        self.listings.contains_key(&lease.record.id.number)
    }

    pub fn has_failures(&self) -> bool {
        self.table.failures() > 0
    }

    /// Whether no more than a diagnosis is left to do.
    pub fn has_all_outcomes(&self) -> bool {
        self.table
            .environments
            .iter()
            .all(|sums| sums.listed > 0 && sums.left == 0)
    }

    pub fn task(&self, lease: &Lease, run: &Run) -> Task {
        let environment = &run.record.suite.environments[lease.record.suite.environment];
        match environment.concluder == Some((lease.record.id.number, true)) {
            true => Task::Conclude(self.gather(lease, &run.leases)),
            false => Task::Tests {
                sequences: self.sequences(lease),
                halted: environment.halt.is_some(),
            },
        }
    }

    fn sequences(&self, lease: &Lease) -> Vec<TestSequence> {
        let assignment = |&(_, test): &(u32, TestNumber)| {
            let (assigned, outline) = (self.table.assignment(test)?, self.table[test].outline());
            Some(TestOrder {
                test,
                index: assigned.index,
                since: assigned.since,
                retry: outline.has_failed(),
                with_unit: outline.has_failed_with_its_unit(),
                trial: (assigned.purpose != Purpose::Attempt).then(|| assigned.after.clone()),
                fresh: matches!(&assigned.purpose, Purpose::Diagnosis(setting) if *setting != Setting::Littered),
            })
        };
        let sequences = self.table.held_by(lease.record.id.number).sequences.iter();
        let sequences = sequences.map(|(&number, orders)| TestSequence {
            number,
            orders: orders.iter().filter_map(assignment).collect(),
        });
        sequences.collect()
    }

    /// Does whatever is due in a run that has started.
    pub fn work(&mut self, round: &mut SuiteContext) {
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
    fn work_in(&mut self, environment: usize, round: &mut SuiteContext) -> bool {
        self.note_halt(environment, round);
        if self.follow_conclusion(environment, round) {
            return round.record.environments[environment].conclusion.is_some();
        }
        let steerable = round
            .live_in(environment)
            .filter(|l| l.can_be_steered(round.rig) && self.has_listing(l));
        let mut workers: Vec<u32> = steerable.map(|lease| lease.record.id.number).collect();
        workers.sort_by_key(|&lease| !round.lease(lease).record.status.rules.leads);
        let halted = round.record.environments[environment].halt.is_some();
        let outset = &mut round.record.environments[environment].outset;
        if !workers.is_empty() {
            outset.get_or_insert((
                self.table.environments[environment].listed,
                workers.len() as u32,
            ));
        } else if outset.is_none() {
            return halted;
        }
        let working = self.at_work(environment, &workers, round);
        let probing = self.examine(&working, round);
        if halted {
            for &lease in &workers {
                let mut tests: Vec<_> = self.table.held_by(lease).ordered().collect();
                tests.retain(|&test| !self.table[test].outline().settled);
                self.recall(lease, &tests, round);
            }
        } else {
            let idle = self.deal(environment, &working, round);
            if round.tests.schedule == Schedule::Balanced {
                self.share_out(&idle, &working, round);
            }
        }
        let sums = &self.table.environments[environment];
        let none_held = sums.left as usize == sums.pending.len();
        let no_others = !workers.is_empty() && round.live_in(environment).count() == workers.len();
        // A test may wait for its group, which another environment is using.
        let is_stuck = || {
            no_others
                && !workers
                    .iter()
                    .any(|&l| self.could_take_more(environment, l))
        };
        let over = none_held && !probing && (sums.pending.is_empty() || halted || is_stuck());
        if over && !halted {
            if self.awaits_an_agent(environment, round) {
                return false;
            }
            self.explain_leftovers(environment, round.tests);
        }
        over && self.diagnose(environment, &working, round)
            && self.ask_for_conclusion(environment, &workers, round)
    }

    /// The workers that may be given tests: only one, if the command runs one process at a time.
    fn at_work(&self, environment: usize, workers: &[u32], round: &SuiteContext) -> Vec<u32> {
        let live = || round.live_in(environment);
        if live().all(|lease| !lease.record.status.rules.is_serial) {
            return workers.to_vec();
        }
        let mut numbers = live().map(|lease| lease.record.id.number);
        let holder = numbers.find(|&lease| !self.table.held_by(lease).is_empty());
        let chosen = workers
            .iter()
            .filter(|&&lease| holder.is_none_or(|one| one == lease));
        let able = chosen
            .clone()
            .find(|&&lease| holder.is_some() || self.could_take_more(environment, lease));
        able.into_iter().chain(chosen).copied().take(1).collect()
    }

    /// Halts an environment once a failure, a limit on failures or its framework says so.
    fn note_halt(&self, environment: usize, round: &mut SuiteContext) {
        let failures = self.table.environments[environment].counts.failures();
        let leases = round.leases.iter().map(|lease| &lease.record);
        let mut own = leases.filter(|lease| lease.suite.environment == environment);
        let reason = match round.tests.fail_fast && self.has_failures() {
            true => Some("the run was to fail fast".to_owned()),
            false => own.find_map(|lease| {
                let most = lease.status.rules.most_failures;
                let reached = most.filter(|&most| failures >= most).map(|most| {
                    format!(
                        "the command stops after {}",
                        units::counted(most, "failure")
                    )
                });
                lease.status.halt.clone().or(reached)
            }),
        };
        let halt = &mut round.record.environments[environment].halt;
        *halt = halt.take().or(reason);
    }

    /// Orders a lease to run these as one sequence.
    pub fn assign(
        &mut self,
        lease: u32,
        tests: &[TestNumber],
        purpose: Purpose,
        after: Vec<u32>,
        round: &mut SuiteContext,
    ) {
        let holder = &mut round.leases[lease as usize];
        holder.record.suite.sequences += 1;
        let (sequence, since) = (holder.record.suite.sequences, holder.revise(round.rig));
        for &test in tests {
            let assignment = AssignedTest {
                lease,
                sequence,
                index: (self.listings[&lease].index_of(test))
                    .expect("a lease gets what it has listed"),
                since,
                purpose: purpose.clone(),
                after: after.clone(),
                recalled: None,
            };
            self.table
                .update(test, |test| test.assignment = Some(assignment.into()));
        }
    }

    pub fn recall(&mut self, lease: u32, tests: &[TestNumber], round: &mut SuiteContext) {
        if !tests.is_empty() {
            let holder = &mut round.leases[lease as usize];
            holder.record.lowered_in = holder.revise(round.rig);
            self.mark_recalled(tests, holder.record.lowered_in);
        }
    }

    pub fn mark_recalled(&mut self, tests: &[TestNumber], revision: u32) {
        for &test in tests {
            self.table.update(test, |test| {
                test.assignment
                    .iter_mut()
                    .for_each(|assignment| assignment.recalled = Some(revision))
            });
        }
    }

    /// Takes back the tests of leases that are ending, or have ended.
    pub fn reclaim(&mut self, round: &mut SuiteContext) {
        for lease in round.leases.iter() {
            let (number, record) = (lease.record.id.number, &lease.record);
            let holding = self.table.held_by(number);
            if let LeaseState::Draining { .. } = record.state {
                self.mark_recalled(&holding.ordered().collect::<Vec<_>>(), record.lowered_in);
            } else if !lease.is_live() {
                let held: Vec<_> = holding
                    .ordered()
                    .chain(holding.recalled.iter().copied())
                    .collect();
                let running = self.running.remove(&number).unwrap_or_default();
                self.listings.remove(&number);
                self.executing.remove(&number);
                for test in held {
                    let blamed = record.state == LeaseState::Lost && running.contains_key(&test);
                    self.take_back(test, record, blamed, round.tests);
                }
            }
        }
    }
}
