//! The rules that must always hold.

use std::collections::{BTreeMap, BTreeSet};

use testrig_plan::{Extent, Load, Replay, Tests, Work};
use testrig_protocol::suite::{Counts, Outcome};
use testrig_protocol::worker::{Share, Task, ToWorker};
use testrig_protocol::{LeaseId, RunId, Verdict};

use crate::executions::{EDGES, Truth};
use crate::slots::Model;
use crate::users::Phase;
use crate::world::{STEP, World};

/// Far more than the faults of one simulation can cause.
const MOST_LEASES: usize = 40;

impl World {
    fn load(&self, id: RunId) -> &Load {
        self.disk.plans[&id].work.load().unwrap()
    }

    /// Store, then acknowledge.
    pub fn check_stored(&self, message: &ToWorker) {
        match message {
            ToWorker::Stored { lease, sequence } if !self.disk.results.contains_key(&lease.run) => {
                assert!(
                    self.disk.leases[lease].sequence >= *sequence,
                    "acknowledged before stored"
                );
            }
            ToWorker::Order(order) => {
                let stored = &self.disk.leases[&order.lease];
                assert_eq!(stored.revision, order.revision, "ordered before stored");
                match order.task {
                    Task::Load { ref assignment, .. } => {
                        assert_eq!(stored.load.ordered, assignment.shares)
                    }
                    Task::Prepare { .. } => assert!(!self.disk.agents[&stored.agent].offline),
                    Task::Tests { ref sequences, .. } => {
                        for one in sequences.iter().flat_map(|sequence| &sequence.orders) {
                            let assigned = self.disk.tests[&order.lease.run][&one.test]
                                .assignment
                                .as_ref();
                            assert_eq!(
                                assigned.map(|assigned| assigned.lease),
                                Some(order.lease.number)
                            );
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// Never more load than was asked for, none after the verdict, and one run to an agent.
    pub fn check_load(&self) {
        let mut sums: BTreeMap<(RunId, usize), (u32, u64)> = BTreeMap::new();
        for worker in self.machines.iter().flat_map(|machine| &machine.worker) {
            assert!(
                worker.loads(self.now).count() <= 1,
                "an agent serves two runs"
            );
            for (run, users) in worker
                .loads(self.now)
                .filter_map(|(run, users)| Some((run, users?)))
            {
                for (schedule, using) in users.using.iter().enumerate() {
                    let (all, rate) = sums.entry((run, schedule)).or_default();
                    *all += using.users;
                    *rate += u64::from(users.assignment.shares.of(schedule).rate)
                        * u64::from(using.users > 0);
                }
            }
        }
        for ((run, number), (users, rate)) in sums.into_iter().filter(|(_, sums)| sums.0 > 0) {
            let schedules = &self.load(run).schedules;
            let (schedule, all) = (
                &schedules[number],
                schedules.iter().map(|one| one.extent.iterations()),
            );
            assert!(
                rate <= Share::WHOLE_RATE.into(),
                "run {run} has more than its rate"
            );
            assert!(
                users <= schedule.most_users(&schedule.shape),
                "run {run} has {users} users"
            );
            assert!(
                self.served[&run] <= all.sum::<Option<u64>>().unwrap_or(u64::MAX),
                "too many requests"
            );
            assert!(
                !self.disk.results.contains_key(&run),
                "run {run} goes on after its verdict"
            );
        }
    }

    /// No test runs in two places at once, or after the verdict.
    pub fn check_tests(&self) {
        let workers = self.machines.iter().flat_map(|machine| &machine.worker);
        let mut seen = BTreeSet::new();
        for (run, test) in workers.flat_map(|worker| worker.tests(self.now)) {
            assert!(seen.insert((run, test)), "{test:?} of run {run} runs twice");
            assert!(
                !self.disk.results.contains_key(&run),
                "run {run} goes on after its verdict"
            );
        }
        self.check_groups();
    }

    /// No more tests of a group run at once than it allows.
    fn check_groups(&self) {
        let mut running = BTreeMap::<_, u32>::new();
        let workers = self.machines.iter().flat_map(|machine| &machine.worker);
        for (agent, worker) in workers.enumerate() {
            for (run, test) in worker.tests(self.now) {
                let tests = self.disk.plans[&run].work.tests().unwrap();
                let id = &self.disk.tests[&run][&test].listed.id;
                let rules = tests.rules.iter().filter(|rule| rule.covers(id));
                for index in BTreeSet::from_iter(rules.filter_map(|rule| rule.group)) {
                    let group = &tests.groups[index];
                    let key = (run, index, group.is_per_agent.then_some(agent));
                    let count = running.entry(key).or_default();
                    *count += 1;
                    assert!(
                        *count <= group.at_once.get(),
                        "{id} of run {run} is one too many"
                    );
                }
            }
        }
    }

    /// Every test has one outcome, which is its true one, and a pass misses none.
    fn check_suite(&self, id: RunId, tests: &Tests) {
        let (result, model, mut counts) =
            (&self.disk.results[&id], Model::of(tests), Counts::default());
        for test in self.disk.tests_of(id) {
            let index = test.listed.id[1..].parse().unwrap();
            let [outcome] = test.outcomes()[..] else {
                panic!("{test:?} has several outcomes");
            };
            counts.add(outcome, 1);
            for attempt in test
                .timely()
                .filter(|attempt| attempt.outcome() == Outcome::Failed)
            {
                let health = &self.disk.leases[&LeaseId {
                    run: id,
                    number: attempt.lease,
                }]
                    .suite
                    .health;
                assert!(
                    !health.benched || attempt.serial < health.last_pass,
                    "{test:?}"
                );
            }
            assert!(
                test.timely().count() as u32 <= tests.retries_of(&test.listed.id) + 1,
                "{test:?}"
            );
            assert!(outcome != Outcome::Quarantined || tests.excuses(&test.listed.id));
            assert!(outcome > Outcome::Flaky || !model.fails(index), "{test:?}");
        }
        let suite = result.suite.as_ref().unwrap();
        assert_eq!(suite.counts, counts);
        // A rule may keep a test out of an environment.
        let runs_anywhere = tests.rules.iter().all(|rule| rule.agents.is_empty());
        assert!(counts.total() % model.count.max(1) == 0 || !runs_anywhere);
        let all_well = counts.total() > 0
            && counts
                .present()
                .all(|(outcome, _)| outcome <= Outcome::Quarantined);
        if result.verdict == Some(Verdict::Passed) {
            assert!(all_well && result.reasons.is_empty(), "{result:#?}");
            let all = model.count * suite.environments.len() as u32 * suite.repeat.unwrap_or(1);
            assert!(counts.total() == all || !runs_anywhere, "{result:#?}");
            // What the framework concludes from is the evidence of every pass.
            if model.rules().concludes {
                assert!(!suite.summary.is_empty(), "{result:#?}");
                for attempt in self
                    .disk
                    .tests_of(id)
                    .flat_map(|test| test.valid().next_back())
                {
                    let lease = &self.disk.leases[&LeaseId {
                        run: id,
                        number: attempt.lease,
                    }];
                    assert!(
                        lease.status.evidence.is_some() || lease.status.conclusion.is_some(),
                        "{lease:?}"
                    );
                }
            }
            // So are the artifacts that the hub has.
            let passes = self
                .disk
                .tests_of(id)
                .flat_map(|test| test.valid().next_back());
            for attempt in passes.filter(|_| model.has_artifacts()) {
                let lease = &self.disk.leases[&LeaseId {
                    run: id,
                    number: attempt.lease,
                }];
                assert!(lease.status.uploads.artifacts.is_some(), "{lease:?}");
            }
            let sizes = result.buckets.iter().flatten().map(|bucket| bucket.size);
            assert_eq!(sizes.sum::<u32>(), counts.total());
        }
    }

    /// No case counts twice, a pass has played each once, and a mismatch is never missed.
    fn check_replay(&self, id: RunId, asked: &Replay) {
        let result = &self.disk.results[&id];
        let (counts, played) = (
            result.replay.as_ref().unwrap().counts,
            self.served.get(&id).copied().unwrap_or(0) * u64::from(asked.cases),
        );
        assert!(
            counts.cases <= played && played <= asked.asked(),
            "run {id} counts {counts:?} of {played}"
        );
        assert_eq!(
            counts.cases,
            result
                .agents
                .iter()
                .map(|agent| agent.replay.unwrap().cases)
                .sum::<u64>()
        );
        assert!(
            counts.cases == played || result.agents.iter().any(|agent| agent.lost),
            "run {id} lost cases silently"
        );
        match result.verdict.unwrap() {
            Verdict::Passed => assert!(
                counts.matched == asked.asked() && asked.cases % 2 == 1,
                "{result:#?}"
            ),
            Verdict::Stopped => {}
            verdict => assert_eq!(
                verdict == Verdict::Failed,
                counts.mismatched > 0,
                "{result:#?}"
            ),
        }
    }

    /// A pass has walked every edge, a failure has really happened, and none that the hub has taken is lost.
    fn check_model(&self, id: RunId) {
        let (result, nothing) = (&self.disk.results[&id], Truth::default());
        let truth = self.truths.get(&id).unwrap_or(&nothing);
        match result.verdict.unwrap() {
            Verdict::Passed => assert!(
                EDGES.iter().all(|&edge| truth.passed.contains(edge)) && !truth.failure_was_taken,
                "{result:#?}"
            ),
            Verdict::Failed => assert!(truth.has_failed, "{result:#?}"),
            _ => {}
        }
    }

    /// The totals agree with what the target saw, and the verdict with the totals.
    pub fn check_result(&self, id: RunId) {
        let leases = self.disk.leases.keys().filter(|lease| lease.run == id);
        assert!(
            leases.count() <= MOST_LEASES,
            "agents keep joining and leaving run {id}"
        );
        match &self.disk.plans[&id].work {
            Work::Tests(tests) => return self.check_suite(id, tests),
            Work::Replay(replay) => return self.check_replay(id, replay),
            Work::Model(_) => return self.check_model(id),
            Work::Load(_) => {}
        }
        let result = &self.disk.results[&id];
        let (counted, served) = (
            result.load.as_ref().unwrap().requests,
            self.served.get(&id).copied().unwrap_or(0),
        );
        assert!(counted <= served, "run {id} counts a request twice");
        assert!(
            counted == served || !result.load.as_ref().unwrap().exact,
            "run {id} lost requests silently"
        );
        assert_eq!(counted, self.disk.charted.get(&id).copied().unwrap_or(0));
        assert_eq!(
            counted,
            result
                .agents
                .iter()
                .map(|agent| agent.requests)
                .sum::<u64>()
        );
        assert_eq!(
            result.verdict == Some(Verdict::Passed),
            result.reasons.is_empty()
        );
        let (load, phases) = (
            self.load(id),
            self.phases.get(&id).map_or(&[][..], |all| all),
        );
        let count = |wanted| phases.iter().filter(|&&phase| phase == wanted).count();
        assert!(
            phases.is_sorted() && count(Phase::Setup) <= 1,
            "run {id}: {phases:?}"
        );
        let is_excused = result
            .reasons
            .iter()
            .any(|why| why.contains("no agent was left"));
        assert!(
            load.teardown.is_empty()
                || phases.is_empty()
                || count(Phase::Teardown) > 0
                || is_excused,
            "{result:#?}"
        );
        if result.verdict == Some(Verdict::Passed) {
            assert_eq!(count(Phase::Setup), load.setup.len());
            assert!(
                load.setup
                    .iter()
                    .chain(&load.teardown)
                    .all(|one| one.name != "fails")
            );
            let asked = load.schedules.iter().map(|one| match one.extent {
                Extent::Iterations(all) => all.get() as f64,
                Extent::Duration(time) => {
                    time.get().div_duration_f64(STEP)
                        * one.arrivals.map_or(one.shape.peak(), |_| 1.0)
                }
            });
            let asked: f64 = asked.sum();
            // A model user that waits for a row makes no request, though it is at work.
            let waits = load.duration().is_some() && !load.tables.is_empty();
            assert!(
                waits || served as f64 >= 0.95 * asked,
                "run {id} passed with {served} of {asked}"
            );
        }
    }
}
