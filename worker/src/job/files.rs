//! A job's files, to and from the hub.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use testrig_client::Error;
use testrig_files::scan::Selection;
use testrig_files::{Content, Manifest, Parcel};
use testrig_os::guard::Fault;
use testrig_plan::Secrets;
use testrig_protocol::files::BlobKind;
use testrig_protocol::units;
use testrig_protocol::worker::Stage;
use tokio::task::spawn_blocking;

use super::Job;

const MOST_ARTIFACTS: u64 = 1_000_000_000;
/// Progress is reported in steps of this many percent.
const STEP: u64 = 5;

pub(crate) fn decrypt(bytes: Vec<u8>, secrets: &Secrets) -> Result<Vec<u8>, Fault> {
    let plain = secrets.file_key().and_then(|key| key.decrypt(bytes));
    plain.ok_or_else(|| Fault::new("a file with secrets cannot be decrypted; submit the run again"))
}

impl Job {
    pub async fn upload(&mut self, kind: BlobKind, parcel: Parcel) -> Result<(), Error> {
        self.transfer
            .upload(kind, &Arc::new(parcel), |_, _| {})
            .await
            .map(drop)
    }

    pub async fn fetch(&mut self, content: &Content) -> Result<Vec<u8>, Error> {
        self.transfer
            .read(BlobKind::Inputs, content, &self.resources.pieces)
            .await
    }

    /// Decrypts a file that holds secrets, and keeps no copy of it.
    pub(super) async fn fetch_secret(&mut self, content: &Content) -> Result<Vec<u8>, Fault> {
        let fetched = self.fetch(content).await;
        self.resources.pieces.remove(content);
        decrypt(fetched?, &self.secrets)
    }

    pub(super) async fn fetch_manifest(&mut self, content: &Content) -> Result<Manifest, Error> {
        (self.transfer)
            .manifest(BlobKind::Inputs, content, &self.resources.pieces)
            .await
    }

    pub async fn unpack(&mut self, manifest: &Content, root: &Path) -> Result<(), Error> {
        let manifest = self.fetch_manifest(manifest).await?;
        self.make(manifest, root).await
    }

    pub(super) async fn make(&mut self, manifest: Manifest, root: &Path) -> Result<(), Error> {
        let progress = |done: u64, all: u64| {
            let percent = (100 * done / all.max(1) / STEP * STEP) as u8;
            self.reporter.enter(Stage::Fetching { percent });
        };
        let fetched = self
            .transfer
            .make(
                (BlobKind::Inputs, manifest),
                &self.resources.pieces,
                root,
                progress,
            )
            .await?;
        self.reporter.status.fetched += fetched;
        Ok(())
    }

    /// Notes a result that did not reach the hub. The run then cannot pass.
    pub fn note_unsent(&mut self, what: &str, why: &str) {
        let unsent = &mut self.reporter.status.unsent;
        unsent.get_or_insert(format!("{what}: {why}"));
    }

    /// Uploads one file of results. A failure is noted, so that the other files are still sent.
    pub async fn send_file(
        &mut self,
        what: &str,
        pack: impl FnOnce(&mut Parcel) -> io::Result<Option<Content>> + Send + 'static,
    ) -> Option<Content> {
        let sent = async {
            let mut parcel = Parcel::default();
            let packing =
                spawn_blocking(move || pack(&mut parcel).map(|content| (content, parcel)));
            let (content, parcel) = packing.await??;
            self.upload(BlobKind::Results, parcel).await?;
            Ok::<_, Fault>(content)
        };
        let sent = sent.await;
        sent.map_err(|fault| self.note_unsent(what, &fault.why))
            .ok()?
    }

    pub(super) async fn send_artifacts(&mut self, logs: PathBuf) -> Result<(), Fault> {
        let Some(packed) = spawn_blocking(move || pack_artifacts(&logs)).await?? else {
            return Ok(());
        };
        if !packed.left_out.is_empty() {
            self.warn(format!(
                "kept some artifacts: {}",
                units::list(packed.left_out, 3)
            ));
        }
        self.upload(BlobKind::Results, packed.parcel).await?;
        self.reporter.status.uploads.artifacts = Some(packed.manifest);
        if let Some(path) = packed.unnamed.first() {
            self.note_unsent(&path.display().to_string(), "its name is not UTF-8");
        }
        Ok(())
    }
}

struct Artifacts {
    parcel: Parcel,
    manifest: Content,
    /// Sockets, links that lead elsewhere and the like, which hold nothing themselves.
    left_out: Vec<String>,
    /// Files that a manifest cannot name.
    unnamed: Vec<PathBuf>,
}

/// Returns `None` if there are no artifacts.
fn pack_artifacts(logs: &Path) -> io::Result<Option<Artifacts>> {
    let (mut selection, mut parcel) = (Selection::new(logs, &[]), Parcel::default());
    if logs.exists() {
        selection.add(logs)?;
    }
    if selection.is_empty() {
        return Ok(None);
    }
    if selection.size() > MOST_ARTIFACTS {
        let [size, most] = [selection.size(), MOST_ARTIFACTS].map(units::bytes);
        let logs = logs.display();
        return Err(io::Error::other(format!(
            "{logs} holds {size}, and {most} is the most"
        )));
    }
    let unnamed = selection.take_out(|path, _| {
        path.strip_prefix(logs)
            .is_ok_and(|own| own.to_str().is_none())
    });
    let (manifest, left_out) = selection.gather(&mut parcel)?;
    Ok(Some(Artifacts {
        manifest: parcel.add_json(&manifest)?,
        parcel,
        left_out,
        unnamed,
    }))
}
