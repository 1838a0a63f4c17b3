//! The work of one lease: deploy, set up, work, clean up, collect.

mod disk;
mod env_file;
mod files;
mod hook;
mod kept_setup;
mod kind;
mod needs;
mod old_workspaces;
mod orders;
mod reporter;
mod resources;
mod reuse;
mod workspace;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use testrig_client::Transfer;
use testrig_os::guard::Fault;
use testrig_plan::{Attachment, IpSwitching, Plan, Secrets, Site};
use testrig_protocol::worker::{AgentPosition, JobEnd, JobUpdate, Stage};
use testrig_protocol::{LeaseId, units};
use testrig_suite::Place;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

pub(crate) use self::files::decrypt;
pub(crate) use self::kind::JobKind;
pub(crate) use self::orders::Orders;
pub(crate) use self::reporter::Reporter;
pub(crate) use self::resources::{AgentFolder, Resources};
pub(crate) use self::workspace::Workspace;
use crate::outbox::Outbox;

/// What a job is told once, at its start.
pub(crate) struct JobSpec {
    pub lease: LeaseId,
    pub plan: Arc<Plan>,
    pub position: AgentPosition,
    pub addresses: Option<IpSwitching>,
    pub secrets: Secrets,
}

pub(crate) struct Job {
    pub lease: LeaseId,
    /// The plan with its credentials put back.
    pub plan: Arc<Plan>,
    /// The plan as the hub has it, without credentials.
    pub sealed: Arc<Plan>,
    pub position: AgentPosition,
    pub addresses: Option<IpSwitching>,
    pub secrets: Secrets,
    /// The contents of the plan's attachments, once they have been fetched.
    pub attachments: Vec<Vec<u8>>,
    pub resources: Arc<Resources>,
    pub orders: watch::Receiver<Orders>,
    pub reporter: Reporter,
    pub transfer: Transfer,
    /// The files have arrived, so there may be something to clean up.
    deployed: bool,
    /// The place of the work's commands, once the setup has ended. They must end before the cleanup begins.
    pub working: Option<Place>,
}

impl Job {
    pub fn new(
        JobSpec {
            lease,
            plan,
            position,
            addresses,
            secrets,
        }: JobSpec,
        resources: Arc<Resources>,
        orders: watch::Receiver<Orders>,
        outbox: Outbox,
    ) -> Self {
        Self {
            lease,
            plan: secrets.unseal(&plan).into(),
            sealed: plan,
            position,
            transfer: Transfer::for_lease(resources.access.clone(), lease, resources.instance),
            resources,
            orders,
            reporter: Reporter::new(lease, outbox, secrets.mask()),
            addresses,
            secrets,
            attachments: Vec::new(),
            deployed: false,
            working: None,
        }
    }

    pub async fn run(mut self, mut kind: Box<dyn JobKind>) {
        let (run, plan) = (self.lease.run, self.plan.clone());
        tracing::info!("run {run}: joining {}", units::printable(&plan.name));
        let _awake = testrig_os::session::keep_awake();
        let is_known = |name: &String| self.secrets.get(name).is_some();
        let outcome = if !plan.secrets.iter().all(is_known) {
            Err(Fault::new(
                "the hub has lost the run's secrets; submit it again",
            ))
        } else if kind.needs_workspace(&plan) {
            catch_panic(self.work_in_a_folder(&plan, &mut *kind)).await
        } else {
            catch_panic(kind.work(&mut self)).await
        };
        let end = match outcome {
            Ok(()) => {
                tracing::info!("run {run}: done");
                JobEnd::Done
            }
            Err(Fault { mut why, output }) => {
                self.reporter.mask.apply(&mut why);
                tracing::warn!("run {run}: {}", units::printable(&why));
                self.reporter.status.output.insert_str(0, &output);
                JobEnd::Failed(why)
            }
        };
        self.reporter.send(JobUpdate::default(), Some(end));
    }

    pub fn warn(&mut self, what_it_did: String) {
        self.reporter
            .warnings
            .push(format!("agent {} {what_it_did}", self.resources.name));
    }

    async fn work_in_a_folder(
        &mut self,
        plan: &Arc<Plan>,
        kind: &mut dyn JobKind,
    ) -> Result<(), Fault> {
        let resources = self.resources.clone();
        let _turn = resources.turn.lock().await;
        let (run, position, own_plan, own_resources) = (
            self.lease.run,
            self.position,
            plan.clone(),
            resources.clone(),
        );
        let secrets = self.secrets.clone();
        let mut workspace = spawn_blocking(move || {
            let _ = own_resources.pieces.sweep(|| ());
            own_resources.make_room(own_plan.deploy.size)?;
            Workspace::create(run, (&own_plan, &secrets), position, &own_resources.home)
        })
        .await??;
        self.reporter.logs = Some(workspace.logs.clone());
        let (mut orders, limit) = (self.orders.clone(), plan.timeouts.setup);
        let dismissed =
            async move { _ = orders.wait_for(|orders| orders.give_up_at.is_some()).await };
        let prepared = tokio::select! {
            prepared = self.prepare_in_time(plan, &mut workspace, kind) => Some(prepared),
            () = dismissed => None,
        };
        let outcome = match prepared {
            None => Ok(()),
            Some(Err(fault)) => Err(fault),
            Some(Ok(())) => catch_panic(kind.work(self)).await,
        };
        self.reporter.enter(Stage::Cleanup);
        if timeout(limit.get(), self.clean_up(plan, &mut workspace, kind))
            .await
            .is_err()
        {
            let why = format!("was still cleaning up after timeouts.setup, which is {limit}");
            self.warn(why.clone());
            self.reporter.send(JobUpdate::default(), None);
            if self.reporter.status.has_artifacts || kind.has_unsent_results(self) {
                self.note_unsent("its artifacts", &format!("it {why}"));
            }
        } else if outcome.is_ok() {
            self.offer_files(&mut workspace).await;
        }
        // A workspace may have many temporary files to remove.
        let _ = spawn_blocking(move || drop(workspace)).await;
        outcome
    }

    async fn prepare_in_time(
        &mut self,
        plan: &Plan,
        workspace: &mut Workspace,
        kind: &mut dyn JobKind,
    ) -> Result<(), Fault> {
        let limit = plan.timeouts.setup;
        let prepared = timeout(
            limit.get(),
            catch_panic(self.prepare(plan, workspace, kind)),
        )
        .await;
        prepared.unwrap_or_else(|_| {
            Err(Fault {
                why: format!(
                    "it was still {} after timeouts.setup, which is {limit}",
                    self.reporter.status.stage
                ),
                output: workspace.printed.to_string(),
            })
        })
    }

    async fn prepare(
        &mut self,
        plan: &Plan,
        workspace: &mut Workspace,
        kind: &mut dyn JobKind,
    ) -> Result<(), Fault> {
        self.reporter.enter(Stage::Fetching { percent: 0 });
        workspace.check_needs(plan)?;
        if let Site::Shipped(manifest) = &plan.deploy.site {
            self.deploy(manifest, workspace).await?;
        }
        for (path, content) in &plan.deploy.secret_files {
            let bytes = self.fetch_secret(content).await?;
            workspace.add_secret_file(path, &bytes, &self.resources.pieces)?;
        }
        for (number, attachment) in plan.attachments.iter().enumerate() {
            if let Attachment::Shipped(content) = attachment {
                let bytes = match plan.secret_attachments.contains(&number) {
                    true => self.fetch_secret(content).await?,
                    false => self.fetch(content).await?,
                };
                self.attachments.push(bytes);
            }
        }
        self.deployed = true;
        if hook::setup_of(plan).is_some() {
            self.reporter.enter(Stage::Setup);
        }
        self.set_up(plan, workspace).await?;
        let place = workspace.place(self.reporter.mask.clone());
        needs::check_commands(plan, &place.base)?;
        self.working = Some(place.clone());
        kind.prepare(self, place).await
    }

    async fn clean_up(&mut self, plan: &Plan, workspace: &mut Workspace, kind: &mut dyn JobKind) {
        kind.before_cleanup(self).await;
        if let Some(place) = &self.working {
            place.base.all_ended().await;
        }
        if self.deployed
            && let Err(fault) = workspace.clean_up(plan).await
        {
            self.warn_of_fault("did not clean up", fault);
        }
        self.reporter.send(JobUpdate::default(), None);
        kind.upload_results(self).await;
        if let Err(fault) = self.send_artifacts(workspace.logs.clone()).await {
            self.note_unsent("its artifacts", &fault.why);
        }
    }

    pub fn warn_of_fault(&mut self, what_it_did: &str, fault: Fault) {
        self.warn(format!("{what_it_did}: {}", fault.why));
        self.reporter.status.output += &fault.output;
    }
}

/// A panic must end the job, with its cleanup and a last report. Otherwise the hub would wait for ever.
async fn catch_panic<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(Fault::new("its engine crashed; this is a bug in testrig")))
}
