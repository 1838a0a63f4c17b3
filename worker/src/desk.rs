//! The work that a worker holds, and the lease on it. It outlives any one connection.

use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use testrig_plan::Timeouts;
use testrig_protocol::LeaseId;
use testrig_protocol::worker::{Order, Task};
use tokio::sync::watch;

use crate::job::{self, Direction};
use crate::outbox::Outbox;

pub(crate) struct Desk {
    pub outbox: Outbox,
    pub leaving: watch::Sender<bool>,
    threads: NonZeroUsize,
    leased_until: Cell<Instant>,
    /// A job that has ended is kept until the hub has stored that, so that a repeated order cannot
    /// start it again.
    jobs: RefCell<Vec<Job>>,
}

struct Job {
    lease: LeaseId,
    timeouts: Timeouts,
    /// Closed once the job has made its last report.
    direction: watch::Sender<Direction>,
}

impl Job {
    fn finish(&self, grace: Duration) {
        self.direction
            .send_if_modified(|direction| direction.finish(grace));
    }
}

impl Desk {
    pub fn new(threads: NonZeroUsize) -> Self {
        Self {
            outbox: Outbox::default(),
            leaving: watch::Sender::new(false),
            threads,
            leased_until: Cell::new(Instant::now()),
            jobs: RefCell::default(),
        }
    }

    /// The hub has answered a heartbeat, and named the lease that it believes we hold.
    pub fn renew(&self, lease: Option<LeaseId>, until: Instant) {
        self.finish_all_but(lease);
        if self.outbox.is_full() {
            return;
        }
        self.leased_until.set(until);
        for job in self.jobs.borrow().iter() {
            job.direction
                .send_modify(|direction| direction.renew(until));
        }
    }

    pub fn obey(&self, order: Order) {
        self.finish_all_but(Some(order.lease));
        let mut jobs = self.jobs.borrow_mut();
        if self.outbox.is_empty() {
            jobs.retain(|job| !job.direction.is_closed());
        }
        if let Task::Prepare(plan) = &order.task
            && !*self.leaving.borrow()
            && jobs.iter().all(|job| job.lease != order.lease)
        {
            let (direction, directions) = watch::channel(Direction::new(self.leased_until.get()));
            let (lease, timeouts) = (order.lease, plan.timeouts.clone());
            tokio::spawn(job::run(
                lease,
                plan.clone(),
                self.threads,
                directions,
                self.outbox.clone(),
            ));
            jobs.push(Job {
                lease,
                timeouts,
                direction,
            });
        }
        if let Some(job) = jobs.iter().find(|job| job.lease == order.lease) {
            job.direction
                .send_modify(|direction| direction.obey(&order));
        }
    }

    /// Takes no more work, and finishes what is in hand.
    pub fn leave(&self) {
        self.leaving.send_replace(true);
        for job in self.jobs.borrow().iter() {
            job.finish(job.timeouts.for_last_request());
        }
    }

    /// Waits until every job has made its last report.
    pub async fn idle(&self) {
        let directions: Vec<_> = self
            .jobs
            .borrow()
            .iter()
            .map(|job| job.direction.clone())
            .collect();
        for direction in directions {
            direction.closed().await;
        }
    }

    fn finish_all_but(&self, lease: Option<LeaseId>) {
        for job in self
            .jobs
            .borrow()
            .iter()
            .filter(|job| Some(job.lease) != lease)
        {
            job.finish(job.timeouts.drain.get());
        }
    }
}
