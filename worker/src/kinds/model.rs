//! Starts a model's executors, and ends them with the lease.

use std::time::Instant;

use async_trait::async_trait;
use testrig_executor::Method;
use testrig_http::Facts;
use testrig_os::guard::Fault;
use testrig_plan::{Executors, Model};
use testrig_protocol::model::WantedExecution;
use testrig_protocol::worker::{Instance, Stage};
use tokio::time::sleep_until;

use crate::executors::{ExecutorPool, Memory, PoolSpec};
use crate::job::{Job, JobKind};

pub(super) struct ModelJob(Model);

impl ModelJob {
    pub fn new(model: &Model) -> Self {
        Self(model.clone())
    }
}

#[async_trait]
impl JobKind for ModelJob {
    async fn work(&mut self, job: &mut Job) -> Result<(), Fault> {
        execute(job, &self.0).await
    }
}

async fn execute(job: &mut Job, model: &Model) -> Result<(), Fault> {
    job.reporter.enter(Stage::Ready);
    let (mut executors, mut is_done, memory) = (None::<ExecutorPool>, false, Memory::default());
    loop {
        let (orders, now) = (job.orders.borrow_and_update().clone(), Instant::now());
        job.reporter.revision = orders.revision;
        let until = orders
            .give_up_at
            .map_or(orders.leased_until, |at| at.min(orders.leased_until));
        match (&mut executors, orders.give_up_at) {
            // New executors start new walks if the lease is renewed.
            (Some(working), _) if now >= until => {
                let _ = working.end().await;
                executors = None;
                continue;
            }
            (Some(working), Some(_)) => working.leave(),
            (None, Some(_)) => {
                return memory
                    .unreported()
                    .map_or(Ok(()), |fault| Err(note_late_failure(job, fault)));
            }
            (None, None) if now < until && !is_done => {
                executors = orders
                    .walking
                    .map(|instance| start_executors(job, model, instance, memory.clone()))
                    .transpose()?;
            }
            _ => {}
        }
        let is_working = executors.is_some();
        tokio::select! {
            changed = job.orders.changed() => if changed.is_err() {
                return Ok(());
            },
            () = sleep_until(until.into()), if is_working => {}
            Some(outcome) = async { Some(executors.as_mut()?.outcome().await) } => {
                outcome.map_err(|fault| note_late_failure(job, fault))?;
                (executors, is_done) = (None, true);
            }
        }
    }
}

fn note_late_failure(job: &mut Job, fault: testrig_executor::Fault) -> Fault {
    job.reporter.status.late_failure = fault.late_failure;
    Fault {
        why: fault.why,
        output: String::new(),
    }
}

fn start_executors(
    job: &Job,
    model: &Model,
    instance: Instance,
    memory: Memory,
) -> std::io::Result<ExecutorPool> {
    let method = match (&model.executors, &job.working) {
        (Executors::Command(words, dialect), Some(place)) => Method::Command {
            program: place.base.with(words.iter()),
            dialect: *dialect,
            model: model.names.name.clone(),
            log: |_| {},
        },
        _ => {
            let facts = Facts {
                secrets: job.secrets.clone(),
                secret_variables: job.plan.secret_variables.clone(),
                seed: model.seed,
                agent_id: job.position.id,
                agent_name: job.resources.name.to_string(),
                ..Facts::default()
            };
            Method::Requests(job.plan.clone(), facts, job.attachments.clone())
        }
    };
    ExecutorPool::start(PoolSpec {
        access: job.resources.access.clone(),
        wanted: WantedExecution::Lease(job.lease, instance),
        name: job.resources.name.to_string(),
        count: model.per_agent,
        method,
        mask: job.reporter.mask.clone(),
        memory,
    })
}
