//! Makes a script ready, and has a load's threads play it.

use std::net::Ipv4Addr;
use std::sync::Arc;

use async_trait::async_trait;
use testrig_files::Parcel;
use testrig_load::Workloads;
use testrig_os::guard::Fault;
use testrig_plan::{Load, Replay};
use testrig_protocol::replay::Findings;
use testrig_replay::Replayer;
use tokio::task::spawn_blocking;

use super::load::{LoadWork, make_load};
use crate::job::{Job, JobKind};

pub(super) struct ReplayJob {
    replay: Replay,
    replayer: Option<Arc<Replayer>>,
}

impl ReplayJob {
    pub fn new(replay: &Replay) -> Self {
        Self {
            replay: replay.clone(),
            replayer: None,
        }
    }
}

#[async_trait]
impl LoadWork for ReplayJob {
    async fn prepare(
        &mut self,
        job: &mut Job,
        load: &Load,
        sources: Vec<Ipv4Addr>,
    ) -> Result<Workloads, Fault> {
        let (replay, secrets) = (self.replay.clone(), job.secrets.clone());
        let script = job.attachments.pop().unwrap_or_default();
        let replayer = spawn_blocking(move || Replayer::new(&replay, script, &secrets)).await?;
        let replayer = replayer.map_err(|why| Fault::new(why.sentence()))?;
        let replayer = self.replayer.insert(replayer.into()).clone();
        Ok(replayer
            .workloads((&job.sealed, load), &job.secrets, sources)
            .await?)
    }

    fn findings(&self) -> Findings {
        self.replayer
            .as_ref()
            .map(|replayer| replayer.collect())
            .unwrap_or_default()
    }
}

#[async_trait]
impl JobKind for ReplayJob {
    async fn work(&mut self, job: &mut Job) -> Result<(), Fault> {
        make_load(job, self).await
    }

    async fn upload_results(&mut self, job: &mut Job) {
        if let Some(replayer) = self.replayer.take() {
            let pack = move |parcel: &mut Parcel| {
                let replay_results = replayer.replay_results();
                replay_results
                    .map(|replay_results| parcel.add_json(&replay_results))
                    .transpose()
            };
            job.reporter.status.uploads.replay_results = job.send_file("its responses", pack).await;
        }
    }
}
