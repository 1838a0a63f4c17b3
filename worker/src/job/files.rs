//! A job's files, to and from the hub.

use std::path::Path;
use std::sync::Arc;

use testrig_client::Error;
use testrig_files::scan::Selection;
use testrig_files::{Content, Parcel};
use testrig_os::guard::Fault;
use testrig_plan::Secrets;
use testrig_protocol::files::Shelf;
use testrig_protocol::units;
use testrig_protocol::worker::Stage;
use tokio::task::spawn_blocking;

use super::Job;

const MOST_ARTIFACTS: u64 = 1_000_000_000;
/// Progress is reported in steps of this many percent.
const STEP: u64 = 5;

pub(super) fn decrypt(bytes: Vec<u8>, secrets: &Secrets) -> Result<Vec<u8>, Fault> {
    let plain = secrets.file_key().and_then(|key| key.decrypt(bytes));
    plain.ok_or_else(|| Fault::new("a file with secrets cannot be decrypted; submit the run again"))
}

impl Job {
    pub(super) async fn upload(&mut self, shelf: Shelf, parcel: Parcel) -> Result<(), Error> {
        self.transfer
            .upload(shelf, &Arc::new(parcel), |_, _| {})
            .await
            .map(drop)
    }

    pub(super) async fn fetch(&mut self, content: &Content) -> Result<Vec<u8>, Error> {
        self.transfer
            .read(Shelf::Inputs, content, &self.tools.pieces)
            .await
    }

    /// Decrypts a file that holds secrets, and keeps no copy of it.
    pub(super) async fn fetch_secret(&mut self, content: &Content) -> Result<Vec<u8>, Fault> {
        let fetched = self.fetch(content).await;
        self.tools.pieces.remove(content);
        decrypt(fetched?, &self.secrets)
    }

    pub(super) async fn unpack(&mut self, manifest: &Content, root: &Path) -> Result<(), Error> {
        let progress = |done: u64, all: u64| {
            let percent = (100 * done / all.max(1) / STEP * STEP) as u8;
            self.reporter.enter(Stage::Fetching { percent });
        };
        let fetched = self
            .transfer
            .unpack(
                (Shelf::Inputs, manifest),
                &self.tools.pieces,
                root,
                progress,
            )
            .await?;
        self.reporter.standing.fetched += fetched;
        Ok(())
    }

    /// Uploads the logs folder, the coverage, and a replay's papers.
    pub(super) async fn collect(&mut self, logs: &Path, lcov: Option<String>) -> Result<(), Fault> {
        let (logs, replayer) = (logs.to_owned(), self.replayer.take());
        let mut collected = self.reporter.standing.collected.clone();
        let gather = spawn_blocking(move || {
            let mut parcel = Parcel::default();
            collected.coverage = lcov.map(|lcov| parcel.add_bytes(lcov.as_bytes()));
            let papers = replayer.and_then(|replayer| replayer.papers());
            collected.papers = papers.map(|papers| parcel.add_json(&papers)).transpose()?;
            let (mut selection, mut left_out) = (Selection::new(&logs, &[]), Vec::new());
            selection.add(&logs)?;
            if selection.size() > MOST_ARTIFACTS {
                let [size, most] = [selection.size(), MOST_ARTIFACTS].map(units::bytes);
                left_out.push(format!(
                    "all of {} ({size}, where {most} is the most)",
                    logs.display()
                ));
            } else if !selection.is_empty() {
                let manifest;
                (manifest, left_out) = selection.gather(&mut parcel)?;
                collected.artifacts = Some(parcel.add_json(&manifest)?);
            }
            std::io::Result::Ok((parcel, collected, left_out))
        });
        let (parcel, collected, left_out) = gather.await??;
        if !left_out.is_empty() {
            self.warn(format!("kept some artifacts: {}", units::list(left_out, 3)));
        }
        self.upload(Shelf::Results, parcel).await?;
        self.reporter.standing.collected = collected;
        Ok(())
    }
}
