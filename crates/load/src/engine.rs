//! The handle on a load's threads.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use testrig_os::limits;
use testrig_plan::{Load, Plan, Shape};
use testrig_protocol::Cause;
use testrig_protocol::console::Console;
use testrig_protocol::grant::Grant;
use testrig_protocol::measures::{Readings, Sample};
use testrig_protocol::worker::{AgentPosition, LoadAssignment, Progress, Share};
use tokio::sync::{mpsc, oneshot};

use crate::budget::Budget;
use crate::job::Job;
use crate::thread::{self, Command};
use crate::thread_state::{RateOrder, ThreadOrder};
use crate::user::Workloads;

/// Descriptors kept back from users: for the worker's own needs, and for each thread's runtime.
const RESERVED_DESCRIPTORS: u64 = 32;
const DESCRIPTORS_PER_THREAD: u64 = 7;
/// At a rate, fewer users than this are not divided: one thread would drop what another has room for.
const LEAST_USERS_PER_THREAD: u32 = 256;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start a load thread: {0}")]
    Thread(#[from] std::io::Error),
    #[error("a load thread crashed; this is a bug in testrig")]
    Crashed,
}

/// All that the engine should be doing. Each one replaces the one before.
#[derive(Clone, Debug)]
pub struct Steering {
    /// When the run began. It never changes.
    pub origin: Instant,
    /// When this steering took effect.
    pub since: Instant,
    pub assignment: Arc<LoadAssignment>,
    /// The end of the lease, from which users pause.
    pub leased_until: Instant,
    /// If set, users stop, and requests that are still in flight by then are given up.
    pub give_up_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct Measurements {
    pub progress: Progress,
    /// What was measured since the last collection.
    pub seconds: Readings,
    pub samples: Vec<Sample>,
    pub console: Console,
    /// Why a user has ended the run.
    pub abort: Option<String>,
}

impl Measurements {
    /// Adds all but the progress.
    pub fn merge(&mut self, other: Self) {
        for (second, measures) in other.seconds {
            self.seconds.entry(second).or_default().merge(&measures);
        }
        Sample::keep_new(&mut self.samples, other.samples);
        self.console.append(other.console);
        self.abort = self.abort.take().or(other.abort);
    }
}

/// The threads of a load, which end when this is dropped.
pub struct Engine {
    job: Arc<Job>,
    /// Unbounded, but a collection waits for each thread to catch up, and one comes every second.
    threads: Vec<mpsc::UnboundedSender<Command>>,
    origin: Option<Instant>,
    /// Where this agent's arrivals fall between those of the other agents, from 0 to 1.
    phase: f64,
    /// How many users the engine has room for, and what it would then run out of.
    room: (u64, Cause),
}

impl Engine {
    /// Does all that can be done before the first request.
    pub async fn prepare(
        plan: &Plan,
        load: &Load,
        workloads: Workloads,
        (position, threads): (AgentPosition, NonZeroUsize),
    ) -> Result<Self, Error> {
        let job = Arc::new(Job::new(plan, load, workloads.sources.clone()));
        let (workloads, mut senders) = (Arc::new(workloads), Vec::new());
        for _ in 0..threads.get() {
            senders.push(thread::spawn(job.clone(), workloads.clone()).await?);
        }
        Ok(Self {
            room: room(load, &workloads, threads),
            job,
            threads: senders,
            origin: None,
            phase: (f64::from(position.id) - 0.5)
                / f64::from(position.agents.max(position.id).max(1)),
        })
    }

    /// Makes these `users` of each schedule before the load begins, each on the thread that will need it.
    pub async fn prepare_users(&self, users: &[u32], ids: &Grant) -> Result<Measurements, Error> {
        let (load, mut all) = (&self.job.load, Measurements::default());
        self.job.granted(0).set(ids);
        let ask = |(index, thread): (u32, &mpsc::UnboundedSender<Command>)| {
            let parts = users.iter().zip(&load.schedules).map(|(&users, schedule)| {
                let among =
                    (schedule.arrivals).map_or(self.threads.len() as u32, |_| self.pacing(users));
                part_of(users, index, among) * u32::from(index < among)
            });
            let (reply, measured) = oneshot::channel();
            let count = load.most_at_once(&Vec::from_iter(parts));
            let _ = thread.send(Command::Prepare(count, reply));
            measured
        };
        for measured in Vec::from_iter((0..).zip(&self.threads).map(ask)) {
            all.merge(measured.await.map_err(|_| Error::Crashed)?);
        }
        Ok(all)
    }

    pub fn steer(&mut self, steering: &Steering) {
        let (assignment, load) = (&steering.assignment, &self.job.load);
        self.origin = Some(steering.origin);
        for (schedule, budget) in self.job.budgets.iter().enumerate() {
            if let Some(budget) = budget {
                let mix = assignment.mix.iter().zip(&load.scenarios);
                budget
                    .set_mix(mix.map(|(&users, one)| users * u32::from(one.schedule == schedule)));
                budget.set_limit(assignment.shares.of(schedule).iterations);
            }
        }
        (assignment.grants.iter().enumerate())
            .for_each(|(quota, grant)| self.job.granted(quota).set(grant));
        let shapes = (0..load.schedules.len()).map(|one| load.shape_of(one, &assignment.shape));
        let shapes = Vec::from_iter(shapes.cloned().map(Arc::new));
        let count = self.threads.len() as u32;
        let group = load
            .http
            .users_per_connection
            .map_or(1, |users| users.get());
        for (index, thread) in (0..).zip(&self.threads) {
            // The users of a script go from scenario to scenario, and cannot leave their threads.
            let offsets = (0..).map(|scenario| scenario * u32::from(load.script.is_none()));
            let mix = offsets.zip(&assignment.mix);
            let rates = shapes.iter().enumerate().map(|(schedule, shape)| {
                self.part_of_rate(index, assignment.shares.of(schedule), shape.clone())
            });
            // A thread that is gone shows at the next collection.
            let _ = thread.send(Command::Steer(ThreadOrder {
                origin: steering.origin,
                since: steering.since,
                leased_until: steering.leased_until,
                give_up_at: steering.give_up_at,
                mix: mix
                    .map(|(offset, &users)| part_in_groups(users, group, index + offset, count))
                    .collect(),
                rates: rates.collect(),
            }));
        }
    }

    /// How many threads keep a rate that may have so many users.
    fn pacing(&self, users: u32) -> u32 {
        (users / LEAST_USERS_PER_THREAD).clamp(1, self.threads.len() as u32)
    }

    fn part_of_rate(&self, thread: u32, share: Share, shape: Arc<Shape>) -> RateOrder {
        let pacing = self.pacing(share.users);
        let rate = if thread < pacing { share.rate } else { 0 };
        RateOrder {
            shape,
            part: f64::from(rate) / f64::from(Share::WHOLE_RATE) / f64::from(pacing),
            phase: (f64::from(thread) + self.phase) / f64::from(pacing),
            most_users: part_of(share.users, thread, pacing),
        }
    }

    /// Returns when there is news that should not wait for the next second: users have stopped,
    /// or a grant is running out.
    pub async fn attention(&self) {
        self.job.attention.notified().await;
    }

    /// Collects the measurements, which reflect every steering so far.
    pub async fn collect(&self) -> Result<Measurements, Error> {
        let (mut collected, mut progress) = (Measurements::default(), Progress::default());
        (progress.most_users, progress.scarce) = (
            self.room.0.try_into().unwrap_or(u32::MAX),
            Some(self.room.1),
        );
        let Some(origin) = self.origin else {
            return Ok(Measurements {
                progress,
                ..collected
            });
        };
        progress.at = origin.elapsed();
        let ask = |thread: &mpsc::UnboundedSender<Command>| {
            let (reply, report) = oneshot::channel();
            let _ = thread.send(Command::Collect(reply));
            report
        };
        let (load, budgets) = (&self.job.load, self.job.budgets.iter());
        let started = |budget: &Option<Budget>| budget.as_ref().map_or(0, Budget::started);
        let mut users = vec![0; load.schedules.len()];
        progress.finished = true;
        for report in self.threads.iter().map(ask).collect::<Vec<_>>() {
            let report = report.await.map_err(|_| Error::Crashed)?;
            for (scenario, active) in load.scenarios.iter().zip(report.users) {
                users[scenario.schedule] += active;
            }
            progress.peak_users += report.peak_users;
            progress.paused = progress.paused.max(report.paused);
            progress.last_request = progress.last_request.max(report.last_request);
            progress.finished &= report.finished;
            collected.merge(report.measured);
        }
        progress.wants_more = self.job.wants_more.swap(false, Relaxed);
        let quotas = (0..load.quotas.len()).map(|quota| self.job.granted(quota).state());
        progress.quotas = quotas.collect();
        let using = users.into_iter().zip(budgets.map(started));
        progress.using = using
            .map(|(users, iterations)| Share {
                users,
                iterations,
                rate: 0,
            })
            .collect();
        Ok(Measurements {
            progress,
            ..collected
        })
    }
}

fn part_of(all: u32, index: u32, among: u32) -> u32 {
    all / among + u32::from(index % among < all % among)
}

/// Users who share a connection must be on one thread.
fn part_in_groups(all: u32, group: u32, index: u32, among: u32) -> u32 {
    let (whole, rest) = (all / group, all % group);
    group * part_of(whole, index, among) + rest * u32::from(index % among == whole % among)
}

fn room(load: &Load, workloads: &Workloads, threads: NonZeroUsize) -> (u64, Cause) {
    let alarms = load.rate_schedules().skip(1).count() as u64;
    let reserved = RESERVED_DESCRIPTORS + (DESCRIPTORS_PER_THREAD + alarms) * threads.get() as u64;
    let descriptors = limits::descriptor_limit().saturating_sub(reserved);
    let ways = workloads.sources.len().max(1) * workloads.server_addresses.max(1);
    // Other programs need ports too.
    let ports = limits::port_limit() * ways as u64 * 9 / 10;
    let descriptors = descriptors / workloads.descriptors_per_user.max(1);
    let room = (descriptors, Cause::NoDescriptors).min((ports, Cause::NoPorts));
    match limits::free_mappings().checked_div(workloads.mappings_per_user) {
        Some(users) => room.min((users, Cause::NoMappings)),
        None => room,
    }
}
