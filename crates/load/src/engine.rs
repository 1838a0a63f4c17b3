//! The handle on a load's threads.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_http::{Endpoint, Request, Unresolved};
use testrig_plan::{Load, Plan, Think};
use testrig_protocol::tally::Seconds;
use testrig_protocol::worker::{Progress, Share};
use tokio::runtime::Builder;
use tokio::sync::{Notify, mpsc, oneshot};

use crate::budget::Budget;
use crate::crew::{Command, supervise};

/// Descriptors kept back from users: for the worker's own needs, and for each thread's runtime.
const RESERVED_DESCRIPTORS: u64 = 32;
const DESCRIPTORS_PER_THREAD: u64 = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unresolved(#[from] Unresolved),
    #[error("cannot start a load thread: {0}")]
    Thread(#[from] io::Error),
    #[error("a load thread crashed; this is a bug in testrig")]
    Crashed,
}

/// All that the engine should be doing. Each one replaces the one before.
#[derive(Clone, Copy, Debug)]
pub struct Steering {
    /// When the run began. It never changes.
    pub origin: Instant,
    /// When this steering took effect.
    pub since: Instant,
    pub share: Share,
    /// Users pause from then on.
    pub leased_until: Instant,
    /// If set, users stop, and requests that are still in flight by then are given up.
    pub give_up_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct Collected {
    pub progress: Progress,
    /// What was measured since the last collection.
    pub seconds: Seconds,
    /// Nothing more will be.
    pub finished: bool,
}

/// What all threads read.
pub(crate) struct Job {
    pub endpoint: Endpoint,
    pub request: Request,
    pub think: Think,
    pub timeout: Duration,
    pub drain: Duration,
    pub duration: Option<Duration>,
    budget: Option<Budget>,
    pub attention: Notify,
}

impl Job {
    #[inline]
    pub fn take_iteration(&self) -> bool {
        let take = |budget: &Budget| budget.take(|| self.attention.notify_one());
        self.budget.as_ref().is_none_or(take)
    }
}

/// Dropping it ends its threads.
pub struct Engine {
    job: Arc<Job>,
    /// Unbounded, but a collection waits for each thread to catch up, and one comes every second.
    threads: Vec<mpsc::UnboundedSender<Command>>,
    origin: Option<Instant>,
}

impl Engine {
    /// Does all that can be done before the first request.
    pub async fn prepare(plan: &Plan, load: &Load, threads: NonZeroUsize) -> Result<Self, Error> {
        let job = Arc::new(Job {
            endpoint: Endpoint::resolve(&load.step.url, &plan.tls).await?,
            request: Request::from(&load.step),
            think: load.think,
            timeout: plan.timeouts.request.get(),
            drain: plan.timeouts.drain.get(),
            duration: load.extent.duration(),
            budget: load.extent.iterations().map(|_| Budget::default()),
            attention: Notify::new(),
        });
        let mut senders = Vec::new();
        for _ in 0..threads.get().min(load.users.get() as usize) {
            senders.push(spawn_thread(job.clone()).await?);
        }
        Ok(Self {
            job,
            threads: senders,
            origin: None,
        })
    }

    pub fn steer(&mut self, steering: Steering) {
        self.origin = Some(steering.origin);
        if let Some(budget) = &self.job.budget {
            budget.set_limit(steering.share.iterations);
        }
        let (users, count) = (steering.share.users, self.threads.len() as u32);
        for (index, thread) in (0..).zip(&self.threads) {
            let mut own = steering;
            own.share.users = users / count + u32::from(index < users % count);
            // A thread that is gone shows at the next collection.
            let _ = thread.send(Command::Steer(own));
        }
    }

    /// Returns when there is news that should not wait for the next second: users have stopped,
    /// or iterations are running out.
    pub async fn attention(&self) {
        self.job.attention.notified().await;
    }

    /// Reflects every steering so far.
    pub async fn collect(&self) -> Result<Collected, Error> {
        let mut collected = Collected::default();
        let progress = &mut collected.progress;
        let reserved = RESERVED_DESCRIPTORS + DESCRIPTORS_PER_THREAD * self.threads.len() as u64;
        let descriptors = testrig_os::limits::descriptor_limit().saturating_sub(reserved);
        progress.most_users = descriptors.try_into().unwrap_or(u32::MAX);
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
            progress.paused = progress.paused.max(harvest.paused);
            progress.last_request = progress.last_request.max(harvest.last_request);
            collected.seconds.merge(harvest.seconds);
            collected.finished &= harvest.finished;
        }
        if let Some(budget) = &self.job.budget {
            progress.wants_more = budget.take_wish();
            progress.using.iterations = budget.started();
        }
        Ok(collected)
    }
}

async fn spawn_thread(job: Arc<Job>) -> Result<mpsc::UnboundedSender<Command>, Error> {
    let (sender, commands) = mpsc::unbounded_channel();
    let (started, start) = oneshot::channel();
    std::thread::Builder::new()
        .name("load".to_owned())
        .spawn(move || {
            testrig_os::limits::sharpen_timers();
            match Builder::new_current_thread()
                .enable_all()
                .on_thread_park(crate::nap::consider)
                .build_local(Default::default())
            {
                Ok(runtime) => {
                    let _ = started.send(Ok(()));
                    runtime.block_on(supervise(job, commands));
                }
                Err(error) => _ = started.send(Err(error)),
            }
        })?;
    start.await.map_err(|_| Error::Crashed)??;
    Ok(sender)
}
