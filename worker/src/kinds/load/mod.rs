//! Steers a load's engine as ordered, and reports what it measures.

mod dry_run;
mod once;

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use testrig_journey::{Inputs, Journeys};
use testrig_load::{Engine, Measurements, Steering, Workloads};
use testrig_os::guard::Fault;
use testrig_plan::{Load, Once, Plan};
use testrig_protocol::replay::Findings;
use testrig_protocol::worker::{JobUpdate, Stage};
use testrig_workloads::ScriptLoad;
use tokio::task::spawn_blocking;
use tokio::time::sleep_until;

pub use self::dry_run::DryRun;
use self::once::Scenarios;
use crate::job::{Job, JobKind, Orders};

/// What the users of a load do.
#[async_trait]
pub(super) trait LoadWork: Send + Sync {
    /// Users connect from the `sources` in turn.
    async fn prepare(
        &mut self,
        job: &mut Job,
        load: &Load,
        sources: Vec<Ipv4Addr>,
    ) -> Result<Workloads, Fault>;

    /// What the users have found since the last call, beside their series.
    fn findings(&self) -> Findings {
        Findings::default()
    }

    /// The scenarios, for work that may have a setup and a teardown.
    fn scenarios(&self) -> Option<&Scenarios> {
        None
    }
}

#[derive(Default)]
pub(super) struct LoadJob(Option<Scenarios>);

#[async_trait]
impl LoadWork for LoadJob {
    async fn prepare(
        &mut self,
        job: &mut Job,
        load: &Load,
        sources: Vec<Ipv4Addr>,
    ) -> Result<Workloads, Fault> {
        if let Some(script) = &load.script {
            let contents = std::mem::take(&mut job.attachments[script.attachment]).into();
            let (plan, secrets, agents) =
                (job.sealed.clone(), job.secrets.clone(), job.position.agents);
            let prepare = move || ScriptLoad::prepare(&plan, contents, &secrets, agents);
            let script = spawn_blocking(prepare).await?.map_err(Fault::new)?;
            let mut workloads = script.workloads();
            (workloads.sources, self.0) = (sources, Some(Scenarios::Script(script.into())));
            return Ok(workloads);
        }
        let inputs = Inputs {
            secrets: job.secrets.clone(),
            attachments: std::mem::take(&mut job.attachments),
            agent: job.resources.name.to_string(),
            position: job.position,
            program: job.working.as_ref().map(|place| place.base.clone()),
            sources,
        };
        let journeys = Journeys::prepare(&job.sealed, load, inputs).await?;
        let workloads = journeys.workloads();
        self.0 = Some(Scenarios::Journeys(journeys.into()));
        Ok(workloads)
    }

    fn scenarios(&self) -> Option<&Scenarios> {
        self.0.as_ref()
    }
}

#[async_trait]
impl JobKind for LoadJob {
    fn needs_workspace(&self, plan: &Plan) -> bool {
        plan.deploys()
    }

    async fn work(&mut self, job: &mut Job) -> Result<(), Fault> {
        make_load(job, self).await
    }
}

/// Makes the load of a plan or a replay. The last measurements are left for the report that comes next.
pub(super) async fn make_load(job: &mut Job, work: &mut impl LoadWork) -> Result<(), Fault> {
    let plan = job.sealed.clone();
    let load = plan
        .work
        .load()
        .expect("only a load or a replay makes load");
    let Some(switching) = job.addresses.clone() else {
        return drive(job, load, work, Vec::new()).await;
    };
    let resources = job.resources.clone();
    let (_turn, mut addresses) = (
        resources.addresses.lock().await,
        resources.temporary_addresses()?,
    );
    let sources = Vec::from_iter(switching.range.addresses());
    let outcome = match addresses
        .add(&switching.interface, &sources, switching.mask)
        .await
    {
        Ok(()) => drive(job, load, work, sources).await,
        Err(error) => Err(error.into()),
    };
    if let Err(error) = addresses.remove_all().await {
        job.warn(format!(
            "could not remove its source addresses, which expire by themselves: {error}"
        ));
    }
    outcome
}

async fn drive(
    job: &mut Job,
    load: &Load,
    work: &mut impl LoadWork,
    sources: Vec<Ipv4Addr>,
) -> Result<(), Fault> {
    let workloads = work.prepare(job, load, sources).await?;
    let mut engine = Engine::prepare(
        &job.sealed,
        load,
        workloads,
        (job.position, job.resources.threads),
    )
    .await?;
    let (mut orders, mut first, mut done) =
        (job.orders.borrow_and_update().clone(), true, None::<Once>);
    job.reporter.status.stage = Stage::Ready;
    // A collection is routine if only the end of a second has caused it.
    let mut is_routine = false;
    // When what has been collected is to be sent, at a slow pace.
    let mut turn = None;
    loop {
        let mut measured = engine.collect().await?;
        let mut progress = std::mem::take(&mut measured.progress);
        progress.has_prepared_users = job.reporter.progress.has_prepared_users;
        progress.finished |= orders.origin.is_none() && orders.end_of_load().is_some();
        let reporter = &mut job.reporter;
        reporter.findings.merge(work.findings());
        // A paused job has nothing to report, so a long break does not fill the outbox.
        let known = (
            reporter.revision,
            &reporter.progress.using,
            reporter.progress.finished,
        );
        // A search waits to hear that a trial is over, when there may be nothing else to say.
        let is_awaited = load.finds_capacity && Instant::now() < orders.leased_until;
        let has_update = std::mem::take(&mut first)
            || (orders.revision, &progress.using, progress.finished) != known
            || !measured.seconds.is_empty()
            || !measured.console.is_empty()
            || measured.abort.is_some()
            || reporter.findings != Default::default()
            || progress.wants_more
            || is_awaited;
        // The first failure of each kind comes with a sample.
        let may_wait = is_routine
            && orders.pace.is_slow()
            && measured.samples.is_empty()
            && measured.abort.is_none()
            && !progress.wants_more
            && !progress.finished;
        let (at, finished) = (progress.at, progress.finished);
        (reporter.revision, reporter.progress) = (orders.revision, progress);
        keep_for_the_report(measured, job);
        // Any agent may be needed for the teardown.
        if finished && (load.teardown.is_empty() || orders.give_up_at.is_some()) {
            return Ok(());
        }
        if has_update && may_wait {
            let next = orders.pace.turn(at, job.position.id);
            turn = turn.or(orders.origin.map(|origin| origin + next));
        } else if has_update {
            job.reporter.send(JobUpdate::default(), None);
            turn = None;
        }
        let role = orders.once.filter(|&role| done != Some(role));
        if let Some((role, scenarios)) = role.zip(work.scenarios()) {
            let (result, measured) = once::run(job, scenarios.clone(), role).await?;
            job.reporter.once = Some(result);
            keep_for_the_report(measured, job);
            job.reporter.send(JobUpdate::default(), None);
            done = Some(role);
        }
        if let Some(order) = &orders.users_to_prepare
            && !job.reporter.progress.has_prepared_users
        {
            tokio::select! {
                printed = engine.prepare_users(&order.0, &order.1) => keep_for_the_report(printed?, job),
                () = once::dismissed(job.orders.clone()) => {}
            }
            job.reporter.progress.has_prepared_users = true;
            job.reporter.send(JobUpdate::default(), None);
        }
        let due = orders
            .origin
            .map(|origin| origin + Duration::from_secs(at.as_secs() + 1))
            .filter(|_| !finished);
        is_routine = loop {
            tokio::select! {
                () = engine.attention() => break false,
                () = sleep_until(due.unwrap_or(orders.changed).into()), if due.is_some() => break true,
                () = sleep_until(turn.unwrap_or(orders.changed).into()), if turn.is_some() => {
                    job.reporter.send(JobUpdate::default(), None);
                    turn = None;
                    continue;
                }
                changed = job.orders.changed() => if changed.is_err() {
                    return Ok(());
                },
            }
            let before = std::mem::replace(&mut orders, job.orders.borrow_and_update().clone());
            if let (Some(variables), Some(scenarios)) = (&orders.variables, work.scenarios()) {
                scenarios.share(variables)?;
            }
            if let Some(steering) = steering(&orders) {
                engine.steer(&steering);
            }
            if (orders.revision, orders.give_up_at) != (before.revision, before.give_up_at) {
                break false;
            }
        };
    }
}

fn keep_for_the_report(measured: Measurements, job: &mut Job) {
    let reporter = &mut job.reporter;
    for (second, measures) in measured.seconds {
        let own = reporter.seconds.entry(second).or_default();
        own.series.absorb(measures.series);
        own.strain.merge(&measures.strain);
    }
    reporter.samples.extend(measured.samples);
    reporter.console.append(measured.console);
    reporter.status.halt = reporter.status.halt.take().or(measured.abort);
}

fn steering(orders: &Orders) -> Option<Steering> {
    Some(Steering {
        origin: orders.origin?,
        since: orders.changed,
        assignment: orders.assignment.clone(),
        leased_until: orders.leased_until,
        give_up_at: orders.end_of_load(),
    })
}
