//! Making buckets, by either schedule, and taking unstarted tests back for idle slots.

use std::collections::BTreeSet;
use std::time::Duration;

use testrig_plan::Schedule;
use testrig_protocol::suite::{Purpose, TestNumber};

use super::pool::{MOST_TESTS, WORTH_PARTING, divide, gather};
use super::state::{Suite, SuiteContext};

/// An agent's even share of a small suite must be this large. Otherwise this is the size.
const SMALL_BUCKET: u32 = 10;
/// The least work in a bucket for each slot. A smaller bucket would spend its time on its way from the hub.
const LEAST_WORK: Duration = Duration::from_millis(25);
/// A fixed bucket is cut into this many sequences for each slot, so that its slots end together.
const SEQUENCES_PER_SLOT: usize = 4;

/// The size of the fixed schedule's bucket that follows `assigned` others.
fn fixed_size(full: u32, (tests, agents): (u32, u32), assigned: u32) -> u32 {
    match tests / agents {
        _ if tests >= full => full,
        share if share >= SMALL_BUCKET => share + u32::from(assigned < tests % agents),
        _ => SMALL_BUCKET,
    }
}

impl Suite {
    /// Gives a bucket to each of `workers` that has room. Returns those that found nothing to take.
    pub(super) fn deal(
        &mut self,
        environment: usize,
        workers: &[u32],
        round: &mut SuiteContext,
    ) -> Vec<u32> {
        let slots = workers.iter().map(|&lease| round.slots(lease)).sum();
        let hungry = workers
            .iter()
            .copied()
            .filter(|&lease| self.room(lease, round) > 0);
        let mut hungry: Vec<_> = hungry.collect();
        if hungry.is_empty() {
            return hungry;
        }
        self.pools[environment].refresh(&self.table, environment, round.tests.schedule, slots);
        let mut unserved = hungry.len() + 1;
        hungry.retain(|&lease| {
            unserved -= 1;
            let sequences = match round.tests.schedule {
                Schedule::Fixed => self.fixed_bucket(environment, lease, round),
                Schedule::Balanced => {
                    self.balanced_bucket(environment, lease, (slots, unserved), round)
                }
            };
            if !sequences.is_empty() {
                round.record.environments[environment].buckets += 1;
                self.hand_bucket(lease, &sequences, round);
            }
            sequences.is_empty()
        });
        hungry
    }

    /// How many sequences a lease could start now.
    fn room(&self, lease: u32, round: &SuiteContext) -> usize {
        let (holding, slots) = (self.table.held_by(lease), round.slots(lease) as usize);
        match round.tests.schedule {
            _ if round.lease(lease).record.suite.health.probe.is_some() => 0,
            Schedule::Fixed => usize::from(holding.sequences.is_empty()),
            Schedule::Balanced => {
                let recalled = holding
                    .recalled
                    .iter()
                    .flat_map(|&test| self.table.assignment(test));
                let recalled = BTreeSet::from_iter(recalled.map(|assignment| assignment.sequence));
                slots.saturating_sub(holding.sequences.len() + recalled.len())
            }
        }
    }

    fn fixed_bucket(
        &mut self,
        environment: usize,
        lease: u32,
        round: &SuiteContext,
    ) -> Vec<Vec<TestNumber>> {
        let record = &round.record.environments[environment];
        let outset = record.outset.expect("it is set before the first bucket");
        let size = fixed_size(round.tests.bucket_size.get(), outset, record.buckets) as usize;
        let (groups, mut count) = (self.group_room(lease, round), 0);
        let listing = &self.listings[&lease];
        let taken = self.pools[environment].take(
            &self.table,
            (|test| listing.has(*test), groups),
            |sequence| {
                count += sequence.tests.len();
                count >= size
            },
        );
        let longest = match round.slots(lease) as usize {
            1 => usize::MAX,
            slots => count.div_ceil(slots * SEQUENCES_PER_SLOT),
        };
        let files = gather(taken.into_iter().flatten(), true, &self.table).into_iter();
        files
            .flat_map(|tests| divide(tests, longest, &self.table))
            .collect()
    }

    /// Half of the agent's share of what is pending. So buckets shrink towards the end, and no
    /// agent is left with much when the others are done.
    fn balanced_bucket(
        &mut self,
        environment: usize,
        lease: u32,
        (all_slots, unserved): (u32, usize),
        round: &SuiteContext,
    ) -> Vec<Vec<TestNumber>> {
        let (room, slots) = (self.room(lease, round), round.slots(lease));
        let groups = self.group_room(lease, round);
        let (pool, listing) = (&mut self.pools[environment], &self.listings[&lease]);
        let share = (pool.cost_to_share() * slots / (2 * all_slots)).max(LEAST_WORK * slots);
        let most = pool.sequences().div_ceil(unserved);
        let (mut sequences, mut tests, mut cost) = (0, 0, Duration::ZERO);
        pool.take(
            &self.table,
            (|test| listing.has(*test), groups),
            |sequence| {
                (sequences, tests, cost) = (
                    sequences + 1,
                    tests + sequence.tests.len(),
                    cost + sequence.cost,
                );
                sequences >= most || sequences >= room && (cost >= share || tests >= MOST_TESTS)
            },
        )
    }

    fn hand_bucket(&mut self, lease: u32, sequences: &[Vec<TestNumber>], round: &mut SuiteContext) {
        let number = round
            .record
            .environments
            .iter()
            .map(|one| one.buckets)
            .sum();
        let agent = round.lease(lease).record.agent.clone();
        for sequence in sequences {
            self.assign(lease, sequence, Purpose::Attempt, Vec::new(), round);
            for &test in sequence {
                self.table
                    .update(test, |test| test.bucket = Some((number, agent.clone())));
            }
        }
        round.rig.journal.changes.runs.insert(round.run);
    }

    /// For each of the `idle`, recalls the later half of what waits on the busiest agent, which
    /// may be itself. Those tests are pending again once that agent confirms.
    pub(super) fn share_out(&mut self, idle: &[u32], workers: &[u32], round: &mut SuiteContext) {
        let (asked, mut others): (Vec<u32>, Vec<u32>) = workers
            .iter()
            .partition(|&&l| round.lease(l).owes_confirmation());
        for &thief in idle.iter().skip(asked.len()) {
            let spare = others
                .iter()
                .map(|&victim| (self.spare(victim, thief, round), victim));
            let Some(((wait, tests), victim)) = spare.max_by_key(|((wait, _), _)| *wait) else {
                return;
            };
            if wait >= WORTH_PARTING {
                others.retain(|&other| other != victim);
                self.recall(victim, &tests, round);
            }
        }
    }

    /// What a lease holds and could give back: a unit that has not begun whole, and any other test by itself.
    /// The tests of a group stay, as another agent may have no room for them.
    pub(super) fn movable(
        &self,
        lease: u32,
        round: &SuiteContext,
    ) -> impl Iterator<Item = Vec<TestNumber>> {
        let (slots, running) = (round.slots(lease) as usize, self.running.get(&lease));
        let is_free = move |test: &TestNumber| {
            !running.is_some_and(|running| running.contains_key(test))
                && self.table[*test].outline().groups == 0
                && self.table[*test].outline().timely().next().is_none()
        };
        let sequences = self.table.held_by(lease).sequences.values().enumerate();
        let pieces = sequences.flat_map(move |(place, sequence)| {
            let tests = Vec::from_iter(sequence.iter().map(|&(_, test)| test));
            let has_begun = place < slots;
            match self.table[tests[0]].outline().listed.group {
                Some(_) if has_begun => Vec::new(),
                Some(_) => vec![tests],
                None => Vec::from_iter(tests.iter().skip(has_begun.into()).map(|&test| vec![test])),
            }
        });
        pieces.filter(move |piece| piece.iter().all(is_free))
    }

    /// What `victim` could spare for `thief`, and how long that would otherwise wait.
    fn spare(&self, victim: u32, thief: u32, round: &SuiteContext) -> (Duration, Vec<TestNumber>) {
        let (running, listing) = (self.running.get(&victim), &self.listings[&thief]);
        let mut pieces = Vec::from_iter(self.movable(victim, round));
        pieces.retain(|piece| piece.iter().all(|&test| listing.has(test)));
        let usual = self.table.mean_time().unwrap_or_default();
        let cost = |test: &TestNumber| {
            self.table[*test].estimate().unwrap_or(usual) + Duration::from_micros(1)
        };
        let all: Duration = pieces.iter().flatten().map(cost).sum();
        let (mut tests, mut sum) = (Vec::new(), Duration::ZERO);
        while let Some(piece) = pieces.pop_if(|_| sum < all / 2) {
            sum += piece.iter().map(cost).sum::<Duration>();
            tests.extend(piece);
        }
        // A test that has run for long will likely go on, whatever was estimated.
        let began = running.and_then(|running| running.values().min());
        let held_up = began
            .filter(|_| !tests.is_empty())
            .map(|&at| round.rig.now.since(at));
        (all + held_up.unwrap_or_default(), tests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(tests: u32, agents: u32) -> Vec<u32> {
        let (mut left, mut sizes) = (tests, Vec::new());
        while left > 0 {
            sizes.push(fixed_size(100, (tests, agents), sizes.len() as u32).min(left));
            left -= sizes[sizes.len() - 1];
        }
        sizes
    }

    #[test]
    fn a_small_suite_is_divided_evenly_or_into_tens() {
        for (tests, agents) in (1..100).flat_map(|tests| (1..12).map(move |agents| (tests, agents)))
        {
            let sizes = sizes(tests, agents);
            if tests >= 10 * agents {
                assert_eq!(sizes.len() as u32, agents);
                assert!(
                    sizes[0] - sizes[sizes.len() - 1] <= 1 && sizes.is_sorted_by(|a, b| a >= b)
                );
            } else {
                assert!(
                    sizes.iter().rev().skip(1).all(|&size| size == 10),
                    "{sizes:?}"
                );
            }
        }
    }
}
