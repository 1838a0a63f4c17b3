//! The work of one lease: deploy, set up, work, clean up, collect.

mod attic;
mod direction;
mod files;
mod load;
mod model;
mod replay;
mod reporter;
mod suite;
mod workspace;

use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use testrig_client::{Access, Transfer};
use testrig_files::Cache;
use testrig_load::Mask;
use testrig_os::addresses::Lender;
use testrig_os::guard::{Excerpt, Mode, Program};
use testrig_plan::{Attachment, IpSwitching, Plan, Secrets, Site, Work};
use testrig_protocol::worker::{Instance, JobEnd, News, Seat, Stage};
use testrig_protocol::{AgentName, LeaseId, units};
use testrig_replay::Replayer;
use testrig_suite::{Fault, Place, Suite};
use tokio::sync::{Mutex, watch};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

pub(crate) use self::direction::Direction;
pub(crate) use self::reporter::Reporter;
use self::workspace::Workspace;
use crate::Config;
use crate::outbox::Outbox;

/// What every job of a worker uses.
pub(crate) struct Tools {
    name: AgentName,
    access: Access,
    instance: Instance,
    threads: NonZeroUsize,
    pub monitor_only: bool,
    folder: PathBuf,
    pieces: Cache,
    /// So many bytes of earlier runs.
    keep: u64,
    /// It belongs to one command, which may share its folder with others.
    pub is_local: bool,
    /// A job that was given up may still be cleaning up when the next is ordered.
    turn: Mutex<()>,
    /// Or still be using its source addresses.
    addresses: Mutex<()>,
}

impl Tools {
    pub fn new(config: &Config, instance: Instance) -> Self {
        let folder = config.data.join(config.name.as_str());
        Self {
            name: config.name.clone(),
            access: config.access.clone(),
            instance,
            threads: config.threads,
            monitor_only: config.monitor_only,
            pieces: Cache::new(folder.join("pieces"), false),
            folder,
            keep: if config.keeps_secret { config.keep } else { 0 },
            is_local: !config.keeps_secret,
            turn: Mutex::new(()),
            addresses: Mutex::new(()),
        }
    }

    pub fn lender(&self) -> std::io::Result<Lender> {
        Lender::new(self.name.as_str())
    }
}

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
    plan: Arc<Plan>,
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
    /// What the setup leaves running, such as a database, lasts until the cleanup has ended.
    setup: Option<Program>,
    lingering: JoinSet<()>,
    /// By a setup that is still going.
    printed: Excerpt,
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
            plan,
            seat,
            transfer: Transfer::for_lease(tools.access.clone(), lease, tools.instance),
            tools,
            directions,
            reporter: Reporter::new(lease, outbox, Mask::new(&secrets)),
            addresses,
            secrets,
            attachments: Vec::new(),
            replayer: None,
            deployed: false,
            working: None,
            printed: Excerpt::default(),
            setup: None,
            lingering: JoinSet::new(),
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
            Work::Load(load) if !plan.deploys() => contained(self.make_load(load)).await,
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
            Workspace::create(run, (&own_plan, &secrets), seat, &own_tools)
        })
        .await??;
        let (mut directions, limit) = (self.directions.clone(), plan.timeouts.setup);
        let dismissed = async move {
            _ = directions
                .wait_for(|direction| direction.give_up_at.is_some())
                .await
        };
        let prepared = tokio::select! {
            prepared = timeout(limit.get(), contained(self.prepare(plan, &mut workspace))) => Some(prepared),
            () = dismissed => None,
        };
        let mut suite = None;
        let outcome = match (prepared, &plan.work) {
            (None, _) => Ok(()),
            (Some(Err(_)), _) => Err(Fault {
                why: format!(
                    "it was still {} after timeouts.setup, which is {limit}",
                    self.reporter.standing.stage
                ),
                output: self.printed.to_string(),
            }),
            (Some(Ok(Err(fault))), _) => Err(fault),
            (Some(Ok(Ok(_))), Work::Load(load)) => contained(self.make_load(load)).await,
            (Some(Ok(Ok(_))), Work::Replay(replay)) => contained(self.replay(replay)).await,
            (Some(Ok(Ok(_))), Work::Model(model)) => contained(self.execute(model)).await,
            (Some(Ok(Ok(None))), Work::Tests(_)) => Ok(()),
            (Some(Ok(Ok(Some(listed)))), Work::Tests(_)) => {
                contained(self.run_tests(suite.insert(listed))).await
            }
        };
        self.reporter.enter(Stage::Cleanup);
        if timeout(limit.get(), self.wind_up(plan, &mut workspace, suite))
            .await
            .is_err()
        {
            self.warn(format!(
                "was still cleaning up after timeouts.setup, which is {limit}"
            ));
        }
        outcome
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
        for attachment in &plan.attachments {
            if let Attachment::Shipped(content) = attachment {
                let bytes = self.fetch(content).await?;
                self.attachments.push(bytes);
            }
        }
        self.deployed = true;
        if let Some(setup) = &plan.deploy.setup {
            self.reporter.enter(Stage::Setup);
            let mut process = self
                .setup
                .insert(workspace.hook(setup))
                .start(Mode::Lingering)?;
            let finished = process
                .finish(plan.timeouts.setup.get() * 2, |bytes| {
                    self.printed.push(bytes)
                })
                .await;
            self.lingering.spawn(process.discard_output());
            if !finished.is_success() {
                return Err(Fault::of("its setup", finished));
            }
            self.printed = Default::default();
            workspace.read_variables()?;
        }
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
        if let Some(cleanup) = plan.deploy.cleanup.as_ref().filter(|_| self.deployed) {
            // A setup that failed halfway may have named what there is to clean up.
            let _ = workspace.read_variables();
            // Time is left to collect the logs.
            let finished = workspace
                .hook(cleanup)
                .run(Mode::Merged, plan.timeouts.setup.get() * 9 / 10, |_| {})
                .await;
            if !finished.is_success() {
                self.complain("did not clean up", Fault::of("its cleanup", finished));
            }
        }
        self.lingering.shutdown().await;
        if let Some(setup) = &self.setup {
            setup.all_ended().await;
        }
        if let Err(fault) = self.collect(&workspace.logs, lcov).await {
            self.complain("could not send its artifacts", fault);
        }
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
