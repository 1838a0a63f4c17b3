//! A model of a worker, which follows the protocol.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use testrig_files::Content;
use testrig_plan::Work;
use testrig_protocol::suite::{Conclusion, SuiteEvidence, TestNumber};
use testrig_protocol::worker::{FromWorker, Hello, JobEnd, Order, Report, Task, ToWorker};
use testrig_protocol::{LeaseId, RunId, Time};

use testrig_protocol::replay::{CaseTotals, Counts, Reason};

use crate::executions::Executor;
use crate::slots::{Model, Slots};
use crate::users::{Phase, Users};

const SECOND: Duration = Duration::from_secs(1);

pub struct Worker {
    pub hello: Hello,
    /// How many steps a user takes to stop.
    pub sluggishness: u32,
    /// How many iterations a user makes in a step.
    pub haste: u64,
    pub cannot_prepare: bool,
    /// It fails every test.
    pub sick: bool,
    /// It sends heartbeats, and nothing else.
    pub stuck: bool,
    pub frozen_until: Time,
    pub leaving: bool,
    pub refusal: Option<String>,
    pub outgoing: Vec<FromWorker>,
    /// The length of a lease, once it is welcomed.
    term: Option<Duration>,
    valid_until: Time,
    next_heartbeat: Time,
    jobs: BTreeMap<LeaseId, Job>,
    unacknowledged: VecDeque<Arc<Report>>,
}

#[derive(Default)]
struct Job {
    users: Option<Users>,
    slots: Option<Slots>,
    gathered: Option<SuiteEvidence>,
    /// Of a replay: the cases of its script, and what its passes have found since its last report.
    cases: u32,
    found: Counts,
    is_walking: bool,
    is_leased: bool,
    executor: Option<Executor>,
    /// When its running tests are ended.
    give_up_at: Option<Time>,
    revision: u32,
    finishing: bool,
    ended: bool,
    sequence: u64,
    next_report: Time,
}

impl Worker {
    pub fn new(hello: Hello) -> Self {
        Self {
            hello,
            sluggishness: 0,
            haste: 1,
            cannot_prepare: false,
            sick: false,
            stuck: false,
            frozen_until: Time(0),
            leaving: false,
            refusal: None,
            outgoing: Vec::new(),
            term: None,
            valid_until: Time(0),
            next_heartbeat: Time(0),
            jobs: BTreeMap::new(),
            unacknowledged: VecDeque::new(),
        }
    }

    pub fn dial(&mut self) {
        self.term = None;
        self.outgoing = vec![FromWorker::Hello(self.hello.clone())];
    }

    pub fn say_goodbye(&mut self) {
        self.leaving = true;
        self.send(FromWorker::Goodbye);
        self.jobs.values_mut().for_each(|job| job.finishing = true);
    }

    pub fn has_left(&self) -> bool {
        self.leaving && self.unacknowledged.is_empty() && self.jobs.values().all(|job| job.ended)
    }

    /// The loads that may send a request now, by run.
    pub fn loads(&self, now: Time) -> impl Iterator<Item = (RunId, Option<&Users>)> {
        let jobs = self
            .jobs
            .iter()
            .filter(move |(_, job)| !job.finishing && now < self.valid_until);
        jobs.map(|(lease, job)| (lease.run, job.users.as_ref()))
    }

    /// The users that may send a request now, by run.
    pub fn users(&self, now: Time) -> impl Iterator<Item = (RunId, u32)> {
        self.loads(now)
            .map(|(run, users)| (run, users.map_or(0, Users::count)))
    }

    /// The tests that are running now, by run.
    pub fn tests(&self, now: Time) -> impl Iterator<Item = (RunId, TestNumber)> {
        let jobs = self
            .jobs
            .iter()
            .filter(move |(_, job)| !job.ended && now < self.valid_until);
        jobs.flat_map(|(lease, job)| {
            job.slots
                .iter()
                .flat_map(Slots::running)
                .map(|test| (lease.run, test))
        })
    }

    pub fn executor(&mut self, run: RunId) -> Option<(LeaseId, &mut Executor)> {
        self.jobs
            .iter_mut()
            .filter(|(lease, job)| lease.run == run && job.is_leased)
            .find_map(|(lease, job)| Some((*lease, job.executor.as_mut()?)))
    }

    fn send(&mut self, message: FromWorker) {
        if self.term.is_some() {
            self.outgoing.push(message);
        }
    }

    pub fn hear(&mut self, now: Time, message: ToWorker) {
        match message {
            ToWorker::Barred { .. } | ToWorker::Command(..) => {
                unreachable!("no admin does that here")
            }
            ToWorker::Welcome { lease, .. } => {
                self.term = Some(lease);
                self.next_heartbeat = now;
                self.outgoing
                    .extend(self.leaving.then_some(FromWorker::Goodbye));
                self.outgoing
                    .extend(self.unacknowledged.iter().cloned().map(FromWorker::Report));
            }
            ToWorker::Refused { reason } => self.refusal = Some(reason),
            ToWorker::Renewed {
                heartbeat, lease, ..
            } => {
                self.finish_all_but(lease);
                // A model heartbeat's number is the time at which it was sent.
                self.valid_until = Time(heartbeat) + self.term.unwrap();
            }
            ToWorker::Order(order) => self.obey(now, order),
            ToWorker::Stored { lease, sequence } => {
                self.unacknowledged
                    .retain(|r| r.lease != lease || r.sequence > sequence);
            }
        }
    }

    fn finish_all_but(&mut self, lease: Option<LeaseId>) {
        for (id, job) in &mut self.jobs {
            if Some(*id) != lease {
                job.finishing = true;
                job.slots.iter_mut().for_each(|slots| slots.interrupt(true));
            }
        }
    }

    fn obey(&mut self, now: Time, order: Order) {
        self.finish_all_but(Some(order.lease));
        let job = self.jobs.entry(order.lease).or_default();
        job.finishing |= self.leaving;
        job.revision = order.revision;
        job.next_report = now;
        job.users
            .iter_mut()
            .for_each(|users| users.lingering = self.sluggishness);
        match order.task {
            Task::Prepare { plan, position, .. } => match &plan.work {
                work @ (Work::Load(_) | Work::Replay(_)) => {
                    job.cases = work.replay().map_or(0, |replay| replay.cases);
                    job.users
                        .get_or_insert_with(|| Users::new(work.load().unwrap(), position.id));
                }
                Work::Model(_) => {}
                Work::Tests(tests) => {
                    _ = job
                        .slots
                        .get_or_insert(Slots::new(Model::of(tests), position.slots))
                }
            },
            Task::Walk(_) => job.is_walking = true,
            Task::Tests { sequences, .. } => {
                job.slots.as_mut().unwrap().obey(order.revision, &sequences)
            }
            Task::Conclude(gathered) => (job.gathered, job.finishing) = (Some(gathered), true),
            task @ (Task::Load { .. }
            | Task::PrepareUsers { .. }
            | Task::StopLoad { .. }
            | Task::Once { .. }) => {
                let users = job
                    .users
                    .as_mut()
                    .expect("work is ordered after it is prepared");
                users.obey(now, task);
            }
            Task::Finish { grace } => {
                (job.finishing, job.give_up_at) = (true, Some(now + grace));
                job.slots
                    .iter_mut()
                    .for_each(|slots| slots.obey(order.revision, &[]));
            }
        }
    }

    /// Lives one step, and adds the requests that it makes to `served` and the unique rows that it uses to `rows`.
    pub fn step(
        &mut self,
        now: Time,
        served: &mut BTreeMap<RunId, u64>,
        rows: &mut BTreeSet<(RunId, u64)>,
        phases: &mut BTreeMap<RunId, Vec<Phase>>,
    ) {
        if let Some(term) = self.term.filter(|_| now >= self.next_heartbeat) {
            self.next_heartbeat = now + (term / 4).min(SECOND);
            let (number, counters, processes) = (now.0, Vec::new(), Vec::new());
            self.send(FromWorker::Heartbeat {
                number,
                counters,
                processes,
            });
        }
        if self.stuck {
            return;
        }
        let mut reports = Vec::new();
        for (&lease, job) in self.jobs.iter_mut().filter(|(_, job)| !job.ended) {
            *served.entry(lease.run).or_default() +=
                job.work(now, now < self.valid_until, self.haste);
            for row in job.users.iter_mut().flat_map(|users| users.rows.drain(..)) {
                assert!(rows.insert((lease.run, row)), "row {row} is used twice");
            }
            for phase in job.users.iter_mut().flat_map(|users| users.phase.take()) {
                let known = phases.entry(lease.run).or_default();
                known.extend(
                    Some(phase).filter(|_| phase != Phase::Load || known.last() != Some(&phase)),
                );
            }
            job.test(now, now < self.valid_until, self.sick);
            job.executor = (job.is_walking && !job.finishing && !self.cannot_prepare)
                .then(|| job.executor.take().unwrap_or_default());
            job.is_leased = now < self.valid_until;
            job.executor
                .iter_mut()
                .filter(|_| !job.is_leased)
                .for_each(Executor::end);
            job.finishing |= job
                .executor
                .as_ref()
                .is_some_and(|executor| executor.is_done);
            let idle = job.slots.iter().flat_map(Slots::running).count() == 0;
            let end = match job.finishing
                && idle
                && job.users.as_ref().is_none_or(|users| users.count() == 0)
            {
                _ if self.cannot_prepare => Some(JobEnd::Failed("no such host".to_owned())),
                true => Some(JobEnd::Done),
                false => None,
            };
            if end.is_some() || now >= job.next_report {
                reports.push(job.report(now, lease, end));
            }
        }
        for report in reports {
            self.unacknowledged.push_back(report.clone());
            self.send(FromWorker::Report(report));
        }
    }
}

impl Job {
    fn test(&mut self, now: Time, leased: bool, sick: bool) {
        let Some(slots) = &mut self.slots else {
            return;
        };
        if !leased || self.give_up_at.is_some_and(|at| now >= at) {
            slots.interrupt(self.finishing);
        } else if slots.step(!self.finishing, sick) {
            self.next_report = now;
        }
    }

    fn work(&mut self, now: Time, leased: bool, haste: u64) -> u64 {
        let Some(users) = &mut self.users else {
            return 0;
        };
        let (requests, has_news) = users.step(now, leased, haste, &mut self.finishing);
        self.next_report = if has_news { now } else { self.next_report };
        for case in (0..requests).flat_map(|_| 1..=self.cases) {
            self.found
                .add((case == self.cases && case % 2 == 0).then_some(Reason::Content));
        }
        requests
    }

    fn report(&mut self, now: Time, lease: LeaseId, end: Option<JobEnd>) -> Arc<Report> {
        self.sequence += 1;
        let turn = self.users.as_ref().and_then(|users| users.turn_after(now));
        self.next_report = turn.unwrap_or(now + SECOND);
        self.ended = end.is_some();
        self.finishing |= self.ended;
        let (progress, seconds, once) = self.users.as_mut().map(Users::report).unwrap_or_default();
        let mut update = self.slots.as_mut().map(Slots::update).unwrap_or_default();
        update
            .findings
            .types
            .extend((self.found.cases > 0).then(|| {
                (
                    String::new(),
                    CaseTotals {
                        counts: take(&mut self.found),
                        ..CaseTotals::default()
                    },
                )
            }));
        update.status.listing = self.slots.as_ref().map(|_| Content::default());
        update.status.rules = self
            .slots
            .as_ref()
            .map(|slots| slots.model.rules())
            .unwrap_or_default();
        update.status.has_artifacts = self.slots.iter().any(|slots| slots.model.has_artifacts());
        update.status.uploads.artifacts =
            (update.status.has_artifacts && self.ended).then(Content::default);
        if update.status.rules.concludes && self.ended {
            update.status.evidence = self.gathered.is_none().then(Content::default);
            update.status.conclusion = self.gathered.as_ref().map(|gathered| Conclusion {
                summary: format!(
                    "{} others, {} failures",
                    gathered.evidence.len(),
                    gathered.failures.len()
                ),
                ..Conclusion::default()
            });
        }
        Arc::new(Report {
            update,
            lease,
            sequence: self.sequence,
            revision: self.revision,
            end,
            progress,
            seconds,
            once,
            samples: Vec::new(),
        })
    }
}
