//! A replay as a workload: each user is a thread of it, and each iteration a pass of its script.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use testrig_http::{LoadDriver, PrepareError, Web};
use testrig_load::{Driver, Iteration, UserId, Workload, Workloads};
use testrig_plan::{Load, Plan, Secrets};
use testrig_secrets::Mask;

use super::{Player, Replayer};

struct Passes {
    replayer: Arc<Replayer>,
    web: Arc<Web>,
    load: Load,
    mask: Mask,
}

impl Replayer {
    pub async fn workloads(
        self: Arc<Self>,
        (plan, load): (&Plan, &Load),
        secrets: &Secrets,
        sources: Vec<Ipv4Addr>,
    ) -> Result<Workloads, PrepareError> {
        let web = Arc::new(Web::prepare(plan, &load.http, secrets).await?);
        web.try_sources(&sources).await?;
        let mut workloads = web.workloads(sources);
        workloads.push(Passes {
            replayer: self,
            web,
            load: load.clone(),
            mask: secrets.mask(),
        });
        Ok(workloads)
    }
}

impl Workload for Passes {
    type User = Player;

    fn user(&self, id: UserId) -> Player {
        Player::new(&self.replayer, id.source)
    }

    async fn iterate(&self, player: &mut Player, _: u64, driver: &mut Driver) -> Iteration {
        let mut driver = LoadDriver {
            driver,
            load: &self.load,
            mask: &self.mask,
        };
        let ending = player.pass(&self.replayer, &self.web, &mut driver).await;
        Iteration {
            ending,
            think: Duration::ZERO,
        }
    }
}
