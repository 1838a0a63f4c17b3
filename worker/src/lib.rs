//! The worker: it joins a hub, samples its machine, and hosts the engines.
//!
//! Everything here runs on one thread that does no load and reads no large file, so a heartbeat
//! never waits behind either. The `link` talks to the hub, and the `outbox` keeps reports until the
//! hub has stored them. The `manager` holds the lease and starts a `job` for it. The steps that all
//! jobs share are in `job`, and what each kind of run adds is in `kinds`. `upgrade` follows the hub
//! to another version.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod counters;
mod executors;
mod identity;
mod job;
mod kinds;
mod link;
mod log;
mod manager;
mod outbox;
mod upgrade;

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use testrig_client::Access;
use testrig_os::process::Signals;
use testrig_plan::Attributes;
use testrig_protocol::token::Secret;
use testrig_protocol::{AgentName, Weight};
use tokio::sync::mpsc;

pub use crate::executors::{ExecutorPool, PoolSpec};
use crate::identity::Identity;
pub use crate::kinds::DryRun;
pub use crate::log::Log;
use crate::manager::JobManager;
use crate::upgrade::Upgrader;
pub use crate::upgrade::{CARRIED_TOKEN, INSTALLED, ON_TRIAL, Upgrades};

/// How long a worker that is shutting down waits for the hub to take its last reports.
const LAST_REPORTS: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Config {
    pub access: Access,
    pub name: AgentName,
    pub weight: Weight,
    /// These attributes override the ones that describe the machine.
    pub attributes: Attributes,
    pub threads: NonZeroUsize,
    /// How many tests the worker runs at once.
    pub slots: u32,
    /// The worker keeps its files in a folder here that has its name.
    pub data: PathBuf,
    /// This many bytes of the folders of earlier runs are kept.
    pub keep: u64,
    /// Whether the secret behind the worker's name is stored. Otherwise it lasts as long as the process.
    pub keeps_secret: bool,
    /// A monitor reports its counters, and takes no work and no files.
    pub monitor_only: bool,
    /// An ephemeral worker's agent leaves the list when the worker goes.
    pub ephemeral: bool,
    /// A worker without this belongs to a command, and ends if that has another protocol.
    pub upgrades: Option<Upgrades>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "a worker named {0} is already running on this machine; choose another name with --name"
    )]
    Running(AgentName),
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error(transparent)]
    Hub(#[from] testrig_client::Error),
}

/// How a worker has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Stopped,
    /// An admin wants the worker started again.
    Restart,
    /// This binary has the hub's version, and should take the worker's place.
    Upgrade(PathBuf),
}

/// Shows the worker that has started this build that it can reach the hub. Returns what to print.
pub async fn stand_trial(config: &Config) -> Result<&'static str, Error> {
    let hello = identity::hello(config, Secret::generate());
    upgrade::trial::stand(&config.access, &hello).await?;
    Ok(upgrade::trial::PASSED)
}

/// Works until a signal comes, an admin restarts it, an upgrade is ready, or the hub refuses this worker for good.
///
/// On a signal it finishes the work in hand and hands its share back. A second one ends it at once.
pub async fn run(config: Config, signals: &mut Signals) -> Result<Ending, Error> {
    let identity = Identity::new(&config)?;
    let resources = job::Resources::new(&config, identity.hello.instance);
    // The addresses of a process that was killed would otherwise stay for some seconds more.
    if let Some(Ok(mut addresses)) = config.keeps_secret.then(|| resources.temporary_addresses()) {
        let _ = addresses.remove_all().await;
    }
    let manager = JobManager::new(resources);
    let (ready, mut upgrade) = mpsc::unbounded_channel();
    let upgrader = (config.upgrades.as_ref())
        .map(|upgrades| Upgrader::new(&config, upgrades, &identity.hello, &manager, ready));
    let mut link = pin!(link::maintain(
        &config.access,
        &identity.hello,
        &manager,
        upgrader
    ));
    let mut ending = tokio::select! {
        refusal = &mut link => return Err(refusal.into()),
        _ = signals.next() => stopped(),
        () = manager.restart.notified() => {
            tracing::info!("restarting, as an admin has asked");
            Ending::Restart
        }
        Some(binary) = upgrade.recv() => Ending::Upgrade(binary),
    };
    manager.leave();
    let wind_down = async {
        manager.idle().await;
        if tokio::time::timeout(LAST_REPORTS, manager.outbox.emptied())
            .await
            .is_err()
        {
            tracing::warn!("the hub did not take the last reports, so what they held is lost");
        }
    };
    let mut wind_down = pin!(wind_down);
    loop {
        tokio::select! {
            // The link goes first, so that it says goodbye even if there is nothing to wait for.
            biased;
            _ = &mut link => return Ok(ending),
            _ = signals.next() => match ending {
                Ending::Stopped => return Ok(ending),
                _ => ending = stopped(),
            },
            () = &mut wind_down => return Ok(ending),
        }
    }
}

fn stopped() -> Ending {
    tracing::info!(
        "shutting down once its work is handed over; a second signal ends it at once, with no cleanup"
    );
    Ending::Stopped
}
