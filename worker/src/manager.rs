//! The jobs that a worker holds, and the lease on them. They outlive any one connection.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_plan::Plan;
use testrig_protocol::worker::{Disk, JobEnd, JobUpdate, Order, Task, WorkerCommand};
use testrig_protocol::{LeaseId, RunId};
use tokio::sync::{Notify, watch};

use crate::job::{self, Orders, Reporter, Resources};
use crate::kinds;
use crate::outbox::Outbox;

pub(crate) struct JobManager {
    pub outbox: Outbox,
    pub leaving: watch::Sender<bool>,
    /// This is notified when an admin asks for the worker to restart.
    pub restart: Notify,
    pub disk: watch::Receiver<Option<Disk>>,
    resources: Arc<Resources>,
    leased_until: Cell<Instant>,
    /// A job that has ended is kept until the hub has stored that, so that a repeated order cannot
    /// start it again.
    jobs: RefCell<Vec<Job>>,
    /// The identity of the database that the jobs belong to.
    store: Cell<Option<i64>>,
}

struct Job {
    /// `None` once the hub has another database, where the same id may name other work.
    lease: Option<LeaseId>,
    plan: Arc<Plan>,
    /// The channel closes once the job has made its last report.
    orders: watch::Sender<Orders>,
}

impl Job {
    fn finish(&self, grace: Duration) {
        self.orders.send_if_modified(|orders| orders.finish(grace));
    }
}

impl JobManager {
    pub fn new(resources: Resources) -> Self {
        let resources = Arc::new(resources);
        tokio::spawn(resources.clone().remove_leftovers());
        Self {
            outbox: Outbox::default(),
            leaving: watch::Sender::new(false),
            restart: Notify::new(),
            disk: resources.clone().watch_disk(),
            resources,
            leased_until: Cell::new(Instant::now()),
            jobs: RefCell::default(),
            store: Cell::new(None),
        }
    }

    /// The hub has welcomed this worker. If it has another database than before, the work and the reports of the old one are dropped.
    pub fn serve(&self, store: i64) {
        if self
            .store
            .replace(Some(store))
            .is_some_and(|known| known != store)
        {
            self.jobs
                .borrow_mut()
                .iter_mut()
                .for_each(|job| job.lease = None);
            self.finish_all_but(None);
            self.outbox.disown();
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
            job.orders.send_modify(|orders| orders.renew(until));
        }
    }

    pub fn obey(&self, order: Order) {
        self.finish_all_but(Some(order.lease));
        let mut jobs = self.jobs.borrow_mut();
        if self.outbox.is_empty() {
            jobs.retain(|job| !job.orders.is_closed());
        }
        if let Task::Prepare {
            plan,
            position,
            addresses,
            secrets,
            ..
        } = &order.task
            && !self.resources.monitor_only
            && !*self.leaving.borrow()
            && jobs.iter().all(|job| job.lease != Some(order.lease))
        {
            let (orders, receiver) = watch::channel(Orders::new(self.leased_until.get()));
            let (lease, plan) = (order.lease, plan.clone());
            let job = job::Job::new(
                job::JobSpec {
                    lease,
                    plan: plan.clone(),
                    position: *position,
                    addresses: addresses.clone(),
                    secrets: secrets.clone(),
                },
                self.resources.clone(),
                receiver,
                self.outbox.for_a_job(),
            );
            let kind = kinds::of(&job.plan);
            tokio::spawn(async move {
                job.run(kind).await;
                // The machine has other uses between runs.
                tokio::task::spawn_blocking(testrig_os::memory::release);
            });
            jobs.push(Job {
                lease: Some(lease),
                plan,
                orders,
            });
        }
        match (
            jobs.iter().find(|job| job.lease == Some(order.lease)),
            &order.task,
        ) {
            (Some(job), _) => job.orders.send_modify(|orders| orders.obey(order)),
            // The job was never begun, and the hub waits to hear that there is nothing to clean up.
            (None, Task::Finish { .. }) => {
                Reporter::new(order.lease, self.outbox.for_a_job(), Default::default())
                    .send(JobUpdate::default(), Some(JobEnd::Done));
            }
            (None, _) => {}
        }
    }

    /// An admin's command may take long, so its future borrows nothing of the manager.
    pub fn run(
        &self,
        command: WorkerCommand,
        unfinished: Vec<RunId>,
    ) -> impl Future<Output = Result<String, String>> + use<> {
        let resources = self.resources.clone();
        let is_busy = self.jobs.borrow().iter().any(|job| !job.orders.is_closed());
        async move {
            match command {
                WorkerCommand::Refresh => Ok(format!(
                    "it is {}",
                    if is_busy { "at work" } else { "idle" }
                )),
                WorkerCommand::TestOutput(run, test) => {
                    let reader = resources.test_output.lock().await.clone();
                    let reader = reader.filter(|(own, _)| *own == run);
                    let read = tokio::task::spawn_blocking(move || reader?.1.read(test)).await;
                    read.ok()
                        .flatten()
                        .ok_or_else(|| "it is not running".to_owned())
                }
                _ if resources.is_local => {
                    Err("it is a local worker, which belongs to its command".to_owned())
                }
                WorkerCommand::Log => Ok(crate::log::latest()),
                WorkerCommand::Restart if is_busy => {
                    Ok("restarting once it has handed its work over".to_owned())
                }
                WorkerCommand::Restart => Ok("restarting".to_owned()),
                WorkerCommand::Clean => {
                    match tokio::task::spawn_blocking(move || resources.clean(&unfinished)).await {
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
        let all: Vec<_> = self
            .jobs
            .borrow()
            .iter()
            .map(|job| job.orders.clone())
            .collect();
        for orders in all {
            orders.closed().await;
        }
    }

    fn finish_all_but(&self, lease: Option<LeaseId>) {
        for job in self
            .jobs
            .borrow()
            .iter()
            .filter(|job| job.lease.is_none() || job.lease != lease)
        {
            job.finish(job.plan.grace_to_stop());
        }
    }
}
