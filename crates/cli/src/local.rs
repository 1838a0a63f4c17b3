//! A rig for one command: a hub in this process, and workers that are its children.

use std::num::NonZeroUsize;
use std::process::Stdio;
use std::time::Duration;

use testrig_client::{Access, Client, HUB_VARIABLE, TOKEN_VARIABLE};
use testrig_hub::Hub;
use testrig_os::{folders, limits, process};
use testrig_protocol::token::Role;
use testrig_protocol::worker::MOST_SLOTS;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

use crate::failure::{Failure, Outcome};

const LONGEST_START: Duration = Duration::from_secs(30);
const LONGEST_EXIT: Duration = Duration::from_secs(2);
const ELSEWHERE: &str = "set TESTRIG_HOME to keep the history of local runs elsewhere";
const ROLL_CALL: Duration = Duration::from_millis(3);

/// Where local workers keep their folders.
pub fn workers_folder() -> std::path::PathBuf {
    folders::local().join("workers")
}

pub struct LocalWorker {
    pub name: String,
    /// The worker's flags, besides its name and its share of the cores.
    pub flags: Vec<String>,
    pub slots: Option<u32>,
}

pub struct LocalRig {
    hub: Hub,
    workers: Vec<Child>,
    access: Access,
}

impl LocalRig {
    /// Starts the workers, and returns once they have all joined.
    pub async fn start(workers: &[LocalWorker]) -> Outcome<(Self, Client)> {
        let hub = Hub::start_local(&folders::local()).await;
        let hub = hub.map_err(|error| Failure::from(error).and(ELSEWHERE))?;
        let access = Access {
            hub: hub.address().into(),
            token: hub.token(Role::Admin),
        };
        let mut rig = Self {
            hub,
            workers: Vec::new(),
            access,
        };
        let threads = NonZeroUsize::new(limits::cores().get() / workers.len().max(1));
        for worker in workers {
            let worker = rig.spawn(worker, threads.unwrap_or(NonZeroUsize::MIN));
            let failed = |error| Failure::incomplete(format!("cannot start a worker: {error}"));
            rig.workers.push(worker.map_err(failed)?);
        }
        let mut client = Client::connect(&rig.access).await?;
        rig.await_workers(&mut client).await?;
        Ok((rig, client))
    }

    fn spawn(&self, worker: &LocalWorker, threads: NonZeroUsize) -> std::io::Result<Child> {
        let slots = worker.slots.unwrap_or(threads.get() as u32).min(MOST_SLOTS);
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["worker", "--child", "--name", &worker.name])
            .args(&worker.flags)
            .arg("--data")
            .arg(workers_folder())
            .args(["--slots", &slots.to_string()])
            .args(["--threads", &threads.to_string()])
            .env(HUB_VARIABLE, self.access.hub.to_string())
            .env(TOKEN_VARIABLE, self.hub.token(Role::Worker).to_string())
            .stdout(Stdio::null());
        process::spawn_tied(&mut command)
    }

    async fn await_workers(&mut self, client: &mut Client) -> Outcome<()> {
        let deadline = Instant::now() + LONGEST_START;
        while client.agents().await?.len() < self.workers.len() {
            let mut ends = self.workers.iter_mut().map(Child::try_wait);
            if ends.any(|end| !matches!(end, Ok(None))) || Instant::now() > deadline {
                return Err(Failure::incomplete("a local worker did not start"));
            }
            sleep(ROLL_CALL).await;
        }
        Ok(())
    }

    /// Does `work` with the rig, and ends it. The workers hold nothing by then.
    pub async fn serve(mut self, work: impl AsyncFnOnce(Access) -> Outcome) -> Outcome {
        let outcome = tokio::select! {
            outcome = work(self.access) => outcome,
            why = self.hub.failure() => Err(Failure::incomplete(why).and(ELSEWHERE)),
        };
        for worker in &mut self.workers {
            // Waiting closes its input, at which it exits. A profiler then gets to write what it has.
            if timeout(LONGEST_EXIT, worker.wait()).await.is_err() {
                let _ = worker.kill().await;
            }
        }
        self.hub.stop().await;
        outcome
    }
}
