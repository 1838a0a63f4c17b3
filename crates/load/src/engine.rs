//! The handle on a load's threads.

use std::io;
use std::net::Ipv4Addr;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use testrig_http::Unprepared;
use testrig_os::clock::Alarm;
use testrig_os::limits;
use testrig_plan::{Load, Plan, Shape};
use testrig_protocol::measures::{Readings, Sample};
use testrig_protocol::tally::Cause;
use testrig_protocol::units;
use testrig_protocol::worker::{Allotment, Progress, Seat, Share};
use tokio::runtime::Builder;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;

use crate::Inputs;
use crate::budget::Budget;
use crate::crew::{Command, Duty, supervise};
use crate::job::Job;
use crate::journey::Journeys;

/// Descriptors kept back from users: for the worker's own needs, and for each thread's runtime.
const RESERVED_DESCRIPTORS: u64 = 32;
const DESCRIPTORS_PER_THREAD: u64 = 7;
const DESCRIPTORS_PER_COMMAND: u64 = 5;
/// At a rate, fewer users than this are not divided: one thread would drop what another has room for.
const LEAST_USERS_PER_THREAD: u32 = 256;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unprepared(#[from] Unprepared),
    #[error(
        "its source address {0} cannot reach {1}, which the machine's own can; check the range, the mask, the interface and any firewall"
    )]
    OutOfReach(String, String),
    #[error("cannot start a load thread: {0}")]
    Thread(#[from] io::Error),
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
    pub share: Share,
    pub allotment: Arc<Allotment>,
    /// Users pause from then on.
    pub leased_until: Instant,
    /// If set, users stop, and requests that are still in flight by then are given up.
    pub give_up_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct Collected {
    pub progress: Progress,
    /// This and the samples are since the last collection.
    pub seconds: Readings,
    pub samples: Vec<Sample>,
    /// Nothing more will be measured.
    pub finished: bool,
}

/// Dropping it ends its threads.
pub struct Engine {
    job: Arc<Job>,
    /// Unbounded, but a collection waits for each thread to catch up, and one comes every second.
    threads: Vec<mpsc::UnboundedSender<Command>>,
    origin: Option<Instant>,
    /// Where its arrivals fall between those of the other agents, from 0 to 1.
    phase: f64,
    /// How many users it has room for, and what it would then run out of.
    room: (u64, Cause),
}

impl Engine {
    /// Does all that can be done before the first request.
    pub async fn prepare(
        plan: &Plan,
        load: &Load,
        inputs: Inputs,
        threads: NonZeroUsize,
    ) -> Result<Self, Error> {
        let Seat { id, agents, .. } = inputs.seat;
        let job = Arc::new(Job {
            journeys: Journeys::prepare(plan, load, inputs).await?,
            timeout: plan.timeouts.request.get(),
            drain: plan.grace_at_the_end(),
            budget: load
                .extent
                .iterations()
                .map(|_| Budget::new(load.scenarios.len())),
            supplies: load.stocks.iter().map(|_| Mutex::default()).collect(),
            wants_more: AtomicBool::new(false),
            attention: Notify::new(),
        });
        try_sources(&job).await?;
        let mut senders = Vec::new();
        for _ in 0..threads.get() {
            senders.push(spawn_thread(job.clone()).await?);
        }
        Ok(Self {
            room: room(&job.journeys, threads),
            job,
            threads: senders,
            origin: None,
            phase: (f64::from(id) - 0.5) / f64::from(agents.max(id).max(1)),
        })
    }

    pub fn steer(&mut self, steering: &Steering) {
        let Steering {
            share, allotment, ..
        } = steering;
        self.origin = Some(steering.origin);
        if let Some(budget) = &self.job.budget {
            budget.set_mix(&allotment.mix);
            budget.set_limit(share.iterations);
        }
        (allotment.grants.iter().enumerate())
            .for_each(|(stock, grant)| self.job.supply(stock).set(grant));
        let shape = Arc::new(allotment.shape.clone().unwrap_or(Shape::flat(0.0)));
        let count = self.threads.len() as u32;
        let pacing = count.min(share.users / LEAST_USERS_PER_THREAD).max(1);
        let part_of =
            |all: u32, index: u32, among: u32| all / among + u32::from(index % among < all % among);
        for (index, thread) in (0..).zip(&self.threads) {
            let mix = (0..)
                .zip(&allotment.mix)
                .map(|(scenario, &users)| part_of(users, index + scenario, count));
            let rate = if index < pacing { share.rate } else { 0 };
            // A thread that is gone shows at the next collection.
            let _ = thread.send(Command::Steer(Duty {
                origin: steering.origin,
                since: steering.since,
                leased_until: steering.leased_until,
                give_up_at: steering.give_up_at,
                mix: mix.collect(),
                shape: shape.clone(),
                part: f64::from(rate) / f64::from(Share::WHOLE_RATE) / f64::from(pacing),
                phase: (f64::from(index) + self.phase) / f64::from(pacing),
                most_users: part_of(share.users, index, pacing),
            }));
        }
    }

    /// Returns when there is news that should not wait for the next second: users have stopped,
    /// or a grant is running out.
    pub async fn attention(&self) {
        self.job.attention.notified().await;
    }

    /// Reflects every steering so far.
    pub async fn collect(&self) -> Result<Collected, Error> {
        let mut collected = Collected::default();
        let progress = &mut collected.progress;
        (progress.most_users, progress.scarce) = (
            self.room.0.try_into().unwrap_or(u32::MAX),
            Some(self.room.1),
        );
        let Some(origin) = self.origin else {
            return Ok(collected);
        };
        progress.at = origin.elapsed();
        let ask = |thread: &mpsc::UnboundedSender<Command>| {
            let (reply, harvest) = oneshot::channel();
            let _ = thread.send(Command::Collect(reply));
            harvest
        };
        collected.finished = true;
        for harvest in self.threads.iter().map(ask).collect::<Vec<_>>() {
            let harvest = harvest.await.map_err(|_| Error::Crashed)?;
            progress.using.users += harvest.users;
            progress.peak_users += harvest.peak_users;
            progress.paused = progress.paused.max(harvest.paused);
            progress.last_request = progress.last_request.max(harvest.last_request);
            for (second, measures) in harvest.seconds {
                crate::recorder::add(&mut collected.seconds, second, measures);
            }
            for sample in harvest.samples {
                let is_new = !collected.samples.iter().any(|known| known.is_like(&sample));
                collected.samples.extend(Some(sample).filter(|_| is_new));
            }
            collected.finished &= harvest.finished;
        }
        collected.samples.truncate(Sample::MOST);
        progress.wants_more = self.job.wants_more.swap(false, Relaxed);
        progress.stocks = (0..self.job.supplies.len())
            .map(|stock| self.job.supply(stock).state())
            .collect();
        progress.using.iterations = self.job.budget.as_ref().map_or(0, Budget::started);
        Ok(collected)
    }
}

fn room(journeys: &Journeys, threads: NonZeroUsize) -> (u64, Cause) {
    let reserved = RESERVED_DESCRIPTORS + DESCRIPTORS_PER_THREAD * threads.get() as u64;
    let commands = if journeys.load.runs_commands() {
        DESCRIPTORS_PER_COMMAND
    } else {
        1
    };
    let per_user = commands.max(journeys.load.http.servers.len() as u64);
    let ways = journeys.sources.len().max(1) * journeys.web.fewest_addresses();
    let descriptors = limits::descriptor_limit().saturating_sub(reserved) / per_user;
    // Other programs need ports too.
    let ports = limits::port_limit() * ways as u64 * 9 / 10;
    (descriptors, Cause::NoDescriptors).min((ports, Cause::NoPorts))
}

/// A server that the machine's own address cannot reach either is not the fault of any other.
async fn try_sources(job: &Arc<Job>) -> Result<(), Error> {
    let attempt = |source: Option<Ipv4Addr>| {
        let job = job.clone();
        async move {
            Some((
                source,
                job.journeys
                    .web
                    .out_of_reach(source)
                    .await?
                    .authority()
                    .to_owned(),
            ))
        }
    };
    let attempts: JoinSet<_> = job
        .journeys
        .sources
        .iter()
        .map(|&source| attempt(Some(source)))
        .collect();
    let mut cut_off: Vec<_> = attempts.join_all().await.into_iter().flatten().collect();
    cut_off.sort();
    match cut_off.first() {
        Some((_, server)) if attempt(None).await.is_none() => {
            let sources = cut_off
                .iter()
                .filter_map(|(source, _)| Some(source.as_ref()?.to_string()));
            Err(Error::OutOfReach(units::list(sources, 8), server.clone()))
        }
        _ => Ok(()),
    }
}

async fn spawn_thread(job: Arc<Job>) -> Result<mpsc::UnboundedSender<Command>, Error> {
    let (sender, commands) = mpsc::unbounded_channel();
    let (started, start) = oneshot::channel();
    let build = || {
        let mut builder = Builder::new_current_thread();
        let runtime = builder
            .enable_all()
            .on_thread_park(crate::nap::consider)
            .build_local(Default::default())?;
        let alarms = runtime.block_on(async { io::Result::Ok([Alarm::new()?, Alarm::new()?]) })?;
        io::Result::Ok((runtime, alarms))
    };
    std::thread::Builder::new()
        .name("load".to_owned())
        .spawn(move || {
            limits::sharpen_timers();
            match build() {
                Ok((runtime, alarms)) => {
                    let _ = started.send(Ok(()));
                    runtime.block_on(supervise(job, alarms, commands));
                }
                Err(error) => _ = started.send(Err(error)),
            }
        })?;
    start.await.map_err(|_| Error::Crashed)??;
    Ok(sender)
}
