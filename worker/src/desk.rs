//! The work that a worker holds, and the lease on it. It outlives any one connection.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_plan::Plan;
use testrig_protocol::worker::{Disk, Errand, JobEnd, News, Order, Task};
use testrig_protocol::{LeaseId, RunId};
use tokio::sync::{Notify, watch};

use crate::job::{self, Direction, Reporter, Tools};
use crate::outbox::Outbox;

pub(crate) struct Desk {
    pub outbox: Outbox,
    pub leaving: watch::Sender<bool>,
    /// An admin has asked for that.
    pub restart: Notify,
    pub disk: watch::Receiver<Option<Disk>>,
    tools: Arc<Tools>,
    leased_until: Cell<Instant>,
    /// A job that has ended is kept until the hub has stored that, so that a repeated order cannot
    /// start it again.
    jobs: RefCell<Vec<Job>>,
}

struct Job {
    lease: LeaseId,
    plan: Arc<Plan>,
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
    pub fn new(tools: Tools) -> Self {
        let tools = Arc::new(tools);
        tokio::spawn(tools.clone().tidy_up());
        Self {
            outbox: Outbox::default(),
            leaving: watch::Sender::new(false),
            restart: Notify::new(),
            disk: tools.clone().watch_disk(),
            tools,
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
        if let Task::Prepare {
            plan,
            seat,
            addresses,
            secrets,
            ..
        } = &order.task
            && !self.tools.monitor_only
            && !*self.leaving.borrow()
            && jobs.iter().all(|job| job.lease != order.lease)
        {
            let (direction, directions) = watch::channel(Direction::new(self.leased_until.get()));
            let (lease, plan) = (order.lease, plan.clone());
            let job = job::Job::new(
                job::Brief {
                    lease,
                    plan: plan.clone(),
                    seat: *seat,
                    addresses: addresses.clone(),
                    secrets: secrets.clone(),
                },
                self.tools.clone(),
                directions,
                self.outbox.clone(),
            );
            tokio::spawn(job.run());
            jobs.push(Job {
                lease,
                plan,
                direction,
            });
        }
        match (
            jobs.iter().find(|job| job.lease == order.lease),
            &order.task,
        ) {
            (Some(job), _) => job.direction.send_modify(|direction| direction.obey(order)),
            // It was never begun, and the hub waits to hear that there is nothing to clean up.
            (None, Task::Finish { .. }) => {
                Reporter::new(order.lease, self.outbox.clone(), Default::default())
                    .send(News::default(), Some(JobEnd::Done));
            }
            (None, _) => {}
        }
    }

    /// It may take long, so it holds nothing of the desk.
    pub fn run(
        &self,
        errand: Errand,
        unfinished: Vec<RunId>,
    ) -> impl Future<Output = Result<String, String>> + use<> {
        let (tools, is_busy) = (
            self.tools.clone(),
            self.jobs
                .borrow()
                .iter()
                .any(|job| !job.direction.is_closed()),
        );
        async move {
            match errand {
                Errand::Refresh => Ok(format!(
                    "it is {}",
                    if is_busy { "at work" } else { "idle" }
                )),
                _ if tools.is_local => {
                    Err("it is a local worker, which belongs to its command".to_owned())
                }
                Errand::Log => Ok(crate::log::latest()),
                Errand::Restart if is_busy => {
                    Ok("restarting once it has handed its work over".to_owned())
                }
                Errand::Restart => Ok("restarting".to_owned()),
                Errand::Clean => {
                    match tokio::task::spawn_blocking(move || tools.clean(&unfinished)).await {
                        Ok(cleaned) => {
                            cleaned.map_err(|error| format!("it cannot delete its files: {error}"))
                        }
                        Err(error) => Err(error.to_string()),
                    }
                }
            }
        }
    }

    /// Takes no more work, and finishes what is in hand.
    pub fn leave(&self) {
        self.leaving.send_replace(true);
        for job in self.jobs.borrow().iter() {
            job.finish(job.plan.grace_to_hand_over());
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
            job.finish(job.plan.grace_to_stop());
        }
    }
}
