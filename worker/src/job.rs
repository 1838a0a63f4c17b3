//! The work of one lease: prepare an engine, steer it as ordered, and report what it measures.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_load::{Collected, Engine, Steering};
use testrig_plan::{Plan, Work};
use testrig_protocol::worker::{JobEnd, Order, Progress, Report, Share, Task};
use testrig_protocol::{LeaseId, units};
use tokio::sync::watch;
use tokio::time::sleep_until;

use crate::outbox::Outbox;

/// The sum of all that a job has been told.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Direction {
    revision: u32,
    /// When the run began by this machine's clock. Unknown until work is ordered.
    origin: Option<Instant>,
    share: Share,
    changed: Instant,
    leased_until: Instant,
    give_up_at: Option<Instant>,
}

impl Direction {
    pub fn new(leased_until: Instant) -> Self {
        Self {
            revision: 0,
            origin: None,
            share: Share::default(),
            changed: Instant::now(),
            leased_until,
            give_up_at: None,
        }
    }

    pub fn obey(&mut self, order: &Order) {
        self.revision = order.revision;
        self.changed = Instant::now();
        match order.task {
            Task::Prepare(_) => {}
            Task::Load { elapsed, share } => {
                let now = self.changed;
                self.origin
                    .get_or_insert(now.checked_sub(elapsed).unwrap_or(now));
                self.share = share;
            }
            Task::Finish { grace } => _ = self.finish(grace),
        }
    }

    pub fn renew(&mut self, until: Instant) {
        (self.leased_until, self.changed) = (until, Instant::now());
    }

    /// Returns whether the job now ends sooner.
    pub fn finish(&mut self, grace: Duration) -> bool {
        let now = Instant::now();
        let sooner = self.give_up_at.is_none_or(|at| now + grace < at);
        if sooner {
            (self.give_up_at, self.changed) = (Some(now + grace), now);
        }
        sooner
    }

    fn steering(&self) -> Option<Steering> {
        Some(Steering {
            origin: self.origin?,
            since: self.changed,
            share: self.share,
            leased_until: self.leased_until,
            give_up_at: self.give_up_at,
        })
    }
}

struct Reporter {
    lease: LeaseId,
    outbox: Outbox,
    sequence: u64,
    revision: u32,
    progress: Progress,
}

impl Reporter {
    fn report(&mut self, collected: Collected, revision: u32, end: Option<JobEnd>) {
        let Collected {
            progress, seconds, ..
        } = collected;
        // A paused job has no news, so a long break does not fill the outbox.
        let same =
            self.sequence > 0 && revision == self.revision && progress.using == self.progress.using;
        if same && seconds.0.is_empty() && !progress.wants_more && end.is_none() {
            return;
        }
        (self.sequence, self.revision, self.progress) = (self.sequence + 1, revision, progress);
        self.outbox.push(Report {
            lease: self.lease,
            sequence: self.sequence,
            revision,
            end,
            progress,
            seconds,
        });
    }
}

pub(crate) async fn run(
    lease: LeaseId,
    plan: Arc<Plan>,
    threads: NonZeroUsize,
    mut directions: watch::Receiver<Direction>,
    outbox: Outbox,
) {
    let mut reporter = Reporter {
        lease,
        outbox,
        sequence: 0,
        revision: 0,
        progress: Progress::default(),
    };
    tracing::info!(
        "run {}: joining {}",
        lease.run,
        units::printable(&plan.name)
    );
    match work(&plan, threads, &mut directions, &mut reporter).await {
        Ok(()) => tracing::info!("run {}: done", lease.run),
        Err(error) => {
            tracing::warn!("run {}: {error}", lease.run);
            let last = Collected {
                progress: reporter.progress,
                ..Collected::default()
            };
            reporter.report(
                last,
                reporter.revision,
                Some(JobEnd::Failed(error.to_string())),
            );
        }
    }
}

async fn work(
    plan: &Plan,
    threads: NonZeroUsize,
    directions: &mut watch::Receiver<Direction>,
    reporter: &mut Reporter,
) -> Result<(), testrig_load::Error> {
    let Work::Load(load) = &plan.work;
    let mut engine = Engine::prepare(plan, load, threads).await?;
    let mut direction = *directions.borrow_and_update();
    loop {
        let collected = engine.collect().await?;
        let finished =
            collected.finished || direction.origin.is_none() && direction.give_up_at.is_some();
        let next_second = Duration::from_secs(collected.progress.at.as_secs() + 1);
        reporter.report(
            collected,
            direction.revision,
            finished.then_some(JobEnd::Done),
        );
        if finished {
            return Ok(());
        }
        let due = direction.origin.map(|origin| origin + next_second);
        loop {
            tokio::select! {
                () = engine.attention() => break,
                () = sleep_until(due.unwrap_or(direction.changed).into()), if due.is_some() => break,
                changed = directions.changed() => if changed.is_err() {
                    return Ok(());
                },
            }
            let before = std::mem::replace(&mut direction, *directions.borrow_and_update());
            if let Some(steering) = direction.steering() {
                engine.steer(steering);
            }
            if (direction.revision, direction.give_up_at) != (before.revision, before.give_up_at) {
                break;
            }
        }
    }
}
