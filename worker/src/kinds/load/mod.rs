//! Steers a load's engine as ordered, and reports what it measures.

mod rehearsal;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use testrig_load::{Collected, Engine, Inputs, Steering};
use testrig_os::guard::Fault;
use testrig_plan::{Load, Plan};
use testrig_protocol::worker::{News, Stage};
use testrig_replay::Replayer;
use tokio::time::sleep_until;

pub use self::rehearsal::Rehearsal;
use crate::job::{Job, JobKind, Orders};

pub(super) struct LoadJob;

#[async_trait]
impl JobKind for LoadJob {
    fn needs_workspace(&self, plan: &Plan) -> bool {
        plan.deploys()
    }

    async fn work(&mut self, job: &mut Job) -> Result<(), Fault> {
        make_load(job, None).await
    }
}

/// Makes the load of a plan or a replay. The last measurements are left for the report that comes next.
pub(super) async fn make_load(job: &mut Job, replayer: Option<Arc<Replayer>>) -> Result<(), Fault> {
    let plan = job.sealed.clone();
    let load = plan
        .work
        .load()
        .expect("only a load or a replay makes load");
    let mut inputs = Inputs {
        secrets: job.secrets.clone(),
        attachments: std::mem::take(&mut job.attachments),
        agent: job.resources.name.to_string(),
        seat: job.seat,
        program: job.working.as_ref().map(|place| place.base.clone()),
        sources: Vec::new(),
        replayer,
    };
    let Some(switching) = job.addresses.clone() else {
        return drive(job, load, inputs).await;
    };
    let resources = job.resources.clone();
    let (_turn, mut addresses) = (
        resources.addresses.lock().await,
        resources.temporary_addresses()?,
    );
    inputs.sources = switching.range.addresses().collect();
    let outcome = match addresses
        .add(&switching.interface, &inputs.sources, switching.mask)
        .await
    {
        Ok(()) => drive(job, load, inputs).await,
        Err(error) => Err(error.into()),
    };
    if let Err(error) = addresses.remove_all().await {
        job.warn(format!(
            "could not remove its source addresses, which expire by themselves: {error}"
        ));
    }
    outcome
}

async fn drive(job: &mut Job, load: &Load, inputs: Inputs) -> Result<(), Fault> {
    let replayer = inputs.replayer.clone();
    let mut engine = Engine::prepare(&job.sealed, load, inputs, job.resources.threads).await?;
    let (mut orders, mut first) = (job.orders.borrow_and_update().clone(), true);
    let reporter = &mut job.reporter;
    reporter.standing.stage = Stage::Ready;
    loop {
        let Collected {
            progress,
            seconds,
            samples,
            finished,
        } = engine.collect().await?;
        reporter.findings = replayer
            .as_ref()
            .map(|replayer| replayer.collect())
            .unwrap_or_default();
        // A paused job has no news, so a long break does not fill the outbox.
        let same =
            (orders.revision, progress.using) == (reporter.revision, reporter.progress.using);
        // A search waits to hear that a trial is over, when there may be nothing else to say.
        let is_awaited = load.finds_capacity && Instant::now() < orders.leased_until;
        let news = std::mem::take(&mut first)
            || !same
            || !seconds.is_empty()
            || reporter.findings != Default::default()
            || progress.wants_more
            || is_awaited;
        let next_second = Duration::from_secs(progress.at.as_secs() + 1);
        (reporter.revision, reporter.progress) = (orders.revision, progress);
        (reporter.seconds, reporter.samples) = (seconds, samples);
        if finished || orders.origin.is_none() && orders.give_up_at.is_some() {
            return Ok(());
        }
        if news {
            reporter.send(News::default(), None);
        }
        let due = orders.origin.map(|origin| origin + next_second);
        loop {
            tokio::select! {
                () = engine.attention() => break,
                () = sleep_until(due.unwrap_or(orders.changed).into()), if due.is_some() => break,
                changed = job.orders.changed() => if changed.is_err() {
                    return Ok(());
                },
            }
            let before = std::mem::replace(&mut orders, job.orders.borrow_and_update().clone());
            if let Some(steering) = steering(&orders) {
                engine.steer(&steering);
            }
            if (orders.revision, orders.give_up_at) != (before.revision, before.give_up_at) {
                break;
            }
        }
    }
}

fn steering(orders: &Orders) -> Option<Steering> {
    Some(Steering {
        origin: orders.origin?,
        since: orders.changed,
        share: orders.share,
        allotment: orders.allotment.clone(),
        leased_until: orders.leased_until,
        give_up_at: orders.give_up_at,
    })
}
