//! Makes a script ready, and has a load's threads play it.

use std::sync::Arc;

use testrig_os::guard::Fault;
use testrig_plan::Replay;
use testrig_replay::Replayer;
use tokio::task::spawn_blocking;

use super::Job;

impl Job {
    pub(super) async fn replay(&mut self, replay: &Replay) -> Result<(), Fault> {
        let (asked, secrets) = (replay.clone(), self.secrets.clone());
        let script = self.attachments.pop().unwrap_or_default();
        let replayer = spawn_blocking(move || Replayer::new(&asked, script, &secrets)).await?;
        self.replayer = Some(Arc::new(
            replayer.map_err(|why| Fault::new(why.sentence()))?,
        ));
        self.make_load().await
    }
}
