//! The work of one lease: deploy, set up, work, clean up, collect.

mod assignments;
mod attic;
mod conclusion;
mod direction;
mod disk;
mod files;
mod load;
mod model;
mod rehearsal;
mod replay;
mod reporter;
mod suite;
mod tools;
mod workspace;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use testrig_client::Transfer;
use testrig_os::guard::Fault;
use testrig_plan::{Attachment, IpSwitching, Plan, Secrets, Site, Work};
use testrig_protocol::worker::{JobEnd, News, Seat, Stage};
use testrig_protocol::{LeaseId, units};
use testrig_replay::Replayer;
use testrig_suite::{Place, Suite};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

pub(crate) use self::direction::Direction;
pub use self::rehearsal::Rehearsal;
pub(crate) use self::reporter::Reporter;
pub(crate) use self::tools::Tools;
use self::workspace::Workspace;
use crate::outbox::Outbox;

/// What a job is told once, at its start.
pub(crate) struct Brief {
    pub lease: LeaseId,
    pub plan: Arc<Plan>,
    pub seat: Seat,
    pub addresses: Option<IpSwitching>,
    pub secrets: Secrets,
}

pub(crate) struct Job {
    lease: LeaseId,
    /// With its credentials put back.
    plan: Arc<Plan>,
    /// As the hub has it.
    sealed: Arc<Plan>,
    seat: Seat,
    addresses: Option<IpSwitching>,
    secrets: Secrets,
    /// The contents of the plan's, once they are here.
    attachments: Vec<Vec<u8>>,
    replayer: Option<Arc<Replayer>>,
    tools: Arc<Tools>,
    directions: watch::Receiver<Direction>,
    reporter: Reporter,
    transfer: Transfer,
    /// The files have arrived, so there may be something to clean up.
    deployed: bool,
    /// Its processes must end before the cleanup begins.
    working: Option<Place>,
}

impl Job {
    pub fn new(
        Brief {
            lease,
            plan,
            seat,
            addresses,
            secrets,
        }: Brief,
        tools: Arc<Tools>,
        directions: watch::Receiver<Direction>,
        outbox: Outbox,
    ) -> Self {
        Self {
            lease,
            plan: secrets.unseal(&plan).into(),
            sealed: plan,
            seat,
            transfer: Transfer::for_lease(tools.access.clone(), lease, tools.instance),
            tools,
            directions,
            reporter: Reporter::new(lease, outbox, secrets.mask()),
            addresses,
            secrets,
            attachments: Vec::new(),
            replayer: None,
            deployed: false,
            working: None,
        }
    }

    pub async fn run(mut self) {
        let (run, plan) = (self.lease.run, self.plan.clone());
        tracing::info!("run {run}: joining {}", units::printable(&plan.name));
        let is_told = |name: &String| self.secrets.get(name).is_some();
        let outcome = match &plan.work {
            _ if !plan.secrets.iter().all(is_told) => Err(Fault::new(
                "the hub has lost the run's secrets; submit it again",
            )),
            Work::Load(_) if !plan.deploys() => contained(self.make_load()).await,
            _ => contained(self.work_in_a_folder(&plan)).await,
        };
        let end = match outcome {
            Ok(()) => {
                tracing::info!("run {run}: done");
                JobEnd::Done
            }
            Err(Fault { mut why, output }) => {
                self.reporter.mask.apply(&mut why);
                tracing::warn!("run {run}: {}", units::printable(&why));
                self.reporter.standing.output.insert_str(0, &output);
                JobEnd::Failed(why)
            }
        };
        self.reporter.send(News::default(), Some(end));
    }

    fn warn(&mut self, what_it_did: String) {
        self.reporter
            .warnings
            .push(format!("agent {} {what_it_did}", self.tools.name));
    }

    async fn work_in_a_folder(&mut self, plan: &Arc<Plan>) -> Result<(), Fault> {
        let tools = self.tools.clone();
        let _turn = tools.turn.lock().await;
        let (run, seat, own_plan, own_tools) =
            (self.lease.run, self.seat, plan.clone(), tools.clone());
        let secrets = self.secrets.clone();
        let mut workspace = spawn_blocking(move || {
            let _ = own_tools.pieces.sweep(|| ());
            own_tools.make_room(own_plan.deploy.size)?;
            Workspace::create(run, (&own_plan, &secrets), seat, &own_tools.home)
        })
        .await??;
        self.reporter.logs = Some(workspace.logs.clone());
        let (mut directions, limit) = (self.directions.clone(), plan.timeouts.setup);
        let dismissed = async move {
            _ = directions
                .wait_for(|direction| direction.give_up_at.is_some())
                .await
        };
        let prepared = tokio::select! {
            prepared = self.prepare_in_time(plan, &mut workspace) => Some(prepared),
            () = dismissed => None,
        };
        let (outcome, suite) = match prepared {
            None => (Ok(()), None),
            Some(Err(fault)) => (Err(fault), None),
            Some(Ok(suite)) => (contained(self.work(plan, suite.as_ref())).await, suite),
        };
        self.reporter.enter(Stage::Cleanup);
        if timeout(limit.get(), self.wind_up(plan, &mut workspace, suite))
            .await
            .is_err()
        {
            let why = format!("was still cleaning up after timeouts.setup, which is {limit}");
            self.warn(why.clone());
            self.reporter.send(News::default(), None);
            let has_coverage = plan.work.tests().is_some_and(|tests| tests.coverage);
            let standing = &self.reporter.standing;
            if standing.has_artifacts || has_coverage && standing.collected.coverage.is_none() {
                self.note_unsent("its artifacts", &format!("it {why}"));
            }
        }
        // Its temporary files may be many.
        let _ = spawn_blocking(move || drop(workspace)).await;
        outcome
    }

    async fn work(&mut self, plan: &Plan, suite: Option<&Arc<Suite>>) -> Result<(), Fault> {
        match &plan.work {
            Work::Load(_) => self.make_load().await,
            Work::Tests(_) => {
                self.run_tests(suite.expect("preparing has listed it"))
                    .await
            }
            Work::Replay(replay) => self.replay(replay).await,
            Work::Model(model) => self.execute(model).await,
        }
    }

    async fn prepare_in_time(
        &mut self,
        plan: &Plan,
        workspace: &mut Workspace,
    ) -> Result<Option<Arc<Suite>>, Fault> {
        let limit = plan.timeouts.setup;
        let prepared = timeout(limit.get(), contained(self.prepare(plan, workspace))).await;
        prepared.unwrap_or_else(|_| {
            Err(Fault {
                why: format!(
                    "it was still {} after timeouts.setup, which is {limit}",
                    self.reporter.standing.stage
                ),
                output: workspace.printed.to_string(),
            })
        })
    }

    async fn prepare(
        &mut self,
        plan: &Plan,
        workspace: &mut Workspace,
    ) -> Result<Option<Arc<Suite>>, Fault> {
        self.reporter.enter(Stage::Fetching { percent: 0 });
        if let Site::Shipped(manifest) = &plan.deploy.site {
            self.unpack(manifest, &workspace.root).await?;
        }
        for (path, content) in &plan.deploy.secret_files {
            let bytes = self.fetch_secret(content).await?;
            workspace.add_secret_file(path, &bytes, &self.tools.pieces)?;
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
        if plan.deploy.setup.is_some() {
            self.reporter.enter(Stage::Setup);
        }
        workspace.set_up(plan).await?;
        let place = self
            .working
            .insert(workspace.place(self.reporter.mask.clone()))
            .clone();
        let Work::Tests(tests) = &plan.work else {
            return Ok(None);
        };
        self.list_tests(tests, place).await.map(Some)
    }

    async fn wind_up(&mut self, plan: &Plan, workspace: &mut Workspace, suite: Option<Arc<Suite>>) {
        let mut lcov = None;
        if let Some(suite) = suite {
            match suite.coverage().await {
                Ok(measured) => lcov = measured,
                Err(fault) => self.complain("has no coverage", fault),
            }
        }
        if let Some(place) = &self.working {
            place.base.all_ended().await;
        }
        if self.deployed
            && let Err(fault) = workspace.clean_up(plan).await
        {
            self.complain("did not clean up", fault);
        }
        self.collect(&workspace.logs, lcov).await;
    }

    fn complain(&mut self, what_it_did: &str, fault: Fault) {
        self.warn(format!("{what_it_did}: {}", fault.why));
        self.reporter.standing.output += &fault.output;
    }
}

/// A panic must end the job, with its cleanup and a last report. Otherwise the hub would wait for ever.
async fn contained<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(Fault::new("its engine crashed; this is a bug in testrig")))
}
