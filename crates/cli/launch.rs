//! From a plan in the making to a verdict: what every command that starts a run shares.

use std::num::NonZeroU32;
use std::process::ExitCode;

use clap::value_parser;
use testrig_client::{Access, Address, Client};
use testrig_plan::{Agents, Attribute, Draft, Flags, Period, Plan, Secrets, Sources};
use testrig_protocol::token::Role;
use testrig_tui::Tie;

use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};
use crate::follow::{FollowArgs, Follower};
use crate::layers::{Checked, LayerArgs};
use crate::local::{LocalRig, LocalWorker};
use crate::suite_flags::Rerun;
use crate::{output, shipping};

const MOST_LOCAL_WORKERS: i64 = 256;

#[derive(clap::Args)]
#[command(next_help_heading = "Run")]
pub struct LaunchArgs {
    /// Run on this machine with N workers, whatever hub is set [default: 1 if no hub is set]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_LOCAL_WORKERS))]
    workers: Option<u32>,
    /// Use only agents with this attribute; may be repeated
    #[arg(long, value_name = "K=V")]
    select: Vec<Attribute>,
    #[command(flatten)]
    pub layers: LayerArgs,
    /// Print the run's id, and leave it running on the hub
    #[arg(long, conflicts_with_all = ["workers", "out"])]
    detach: bool,
    #[command(flatten)]
    follow: FollowArgs,
    #[command(flatten)]
    hub: HubArgs,
}

impl LaunchArgs {
    /// Lays the configuration, the keys and the flags over `draft`, and runs it. Even a faulty
    /// draft comes here, so that an earlier result does not stand for it.
    pub async fn launch(
        self,
        draft: Outcome<Draft>,
        flags: Flags,
        rerun: Option<Rerun>,
    ) -> Outcome {
        let mut follower = self.follow.prepare(Tie::Submitted)?;
        let draft = self.layers.lay(
            draft?,
            Flags {
                select: self.select.clone(),
                ..flags
            },
        )?;
        let (access, chooses_agents) = (self.access(&draft)?, draft.chooses_agents());
        let Checked {
            plan,
            sources,
            secrets,
        } = Checked::new(draft)?.with_enough_rows()?;
        if let Some(replay) = plan.work.replay().filter(|_| !self.detach) {
            follower.expect_bundle(replay)?;
        }
        let mut job = Job {
            plan,
            sources,
            secrets,
            rerun,
        };
        let Some(access) = access else {
            if self.detach {
                return Err(Failure::bad_input(
                    "--detach needs a hub, because a local run ends with its command; pass --hub URL",
                ));
            }
            if let (None, Some(own)) = (self.workers, Access::default_hub(Role::Admin)) {
                output::tell(format!(
                    "note: this run is local; for this machine's hub, pass --hub {}",
                    own.hub
                ));
            }
            if chooses_agents {
                output::tell("note: this run is local, so --select and [agents] are ignored");
            }
            let slots = job
                .plan
                .work
                .tests()
                .and_then(|tests| tests.slots)
                .map(NonZeroU32::get);
            let workers = (1..=self.workers.unwrap_or(1)).map(|number| LocalWorker {
                name: format!("local-{number}"),
                flags: Vec::new(),
                slots,
            });
            let workers: Vec<_> = workers.collect();
            follower.tie = Tie::Local;
            job.plan.agents = local_agents(workers.len(), &follower);
            let (rig, client) = LocalRig::start(&workers).await?;
            return rig
                .serve(async |access| job.submit(access, client, Some(follower)).await)
                .await;
        };
        let client = Client::connect(&access).await?;
        job.submit(access, client, Some(follower).filter(|_| !self.detach))
            .await
    }

    /// `None` if the run is to be local.
    fn access(&self, draft: &Draft) -> Outcome<Option<Access>> {
        if self.workers.is_some() {
            return Ok(None);
        }
        let hub = match self.hub.named()? {
            None => draft.hub().map(str::parse::<Address>).transpose()?,
            named => named,
        };
        if hub.is_none() && Access::login()?.is_none() {
            return Ok(None);
        }
        Ok(Some(Access::find(hub, self.hub.token()?, Role::Admin)?))
    }
}

struct Job {
    plan: Plan,
    sources: Sources,
    secrets: Secrets,
    rerun: Option<Rerun>,
}

impl Job {
    /// With no follower, it prints the run's id.
    async fn submit(
        mut self,
        access: Access,
        mut client: Client,
        follower: Option<Follower>,
    ) -> Outcome {
        if let Some(rerun) = self.rerun {
            rerun.narrow(&mut self.plan, &mut client).await?;
        }
        let local = follower
            .as_ref()
            .is_some_and(|follower| follower.tie == Tie::Local);
        let _shipment =
            shipping::ship(&mut self.plan, &self.sources, (&access, &mut client, local)).await?;
        let Some(follower) = follower else {
            output::print(client.submit(self.plan, self.secrets).await?.to_string())?;
            return Ok(ExitCode::SUCCESS);
        };
        follower
            .submit(access, client, self.plan, self.secrets)
            .await
    }
}

/// What takes the place of `[agents]` in a run on `count` local workers.
pub fn local_agents(count: usize, follower: &Follower) -> Agents {
    Agents {
        min: NonZeroU32::new(count as u32).unwrap_or(NonZeroU32::MIN),
        // In a dashboard, a person may take every agent offline for a while. Otherwise the only
        // way to be without agents is their death.
        wait: Period::seconds(if follower.has_dashboard() { 600 } else { 1 }),
        ..Agents::default()
    }
}
