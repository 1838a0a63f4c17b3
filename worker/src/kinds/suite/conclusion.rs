//! The end of a framework's session: leaving evidence for the agent that concludes, or being that agent.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use testrig_files::scan::Selection;
use testrig_files::{Content, Parcel};
use testrig_os::guard::Fault;
use testrig_protocol::files::BlobKind;
use testrig_protocol::suite::{Conclusion, FrameworkVerdict, SuiteEvidence};
use testrig_protocol::worker::JobUpdate;
use testrig_suite::reports::rewrite_files;
use testrig_suite::{Evidence, Place, Suite};
use tokio::task::spawn_blocking;
use tokio::time::{sleep_until, timeout};

use crate::job::Job;

/// A session's finish hooks get this long in a run that has been cut short.
const LAST_HOOKS: Duration = Duration::from_secs(10);

/// An agent's evidence. The hub reads this too, to learn which files a worker may fetch.
#[derive(Serialize, Deserialize)]
struct Packed {
    files: Option<Content>,
}

/// The folder of the other agents' evidence. That may hold secrets, so it goes however the conclusion ends.
struct EvidenceFolder(PathBuf);

impl Drop for EvidenceFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// Ends the framework's session, once the engine has stopped.
pub(super) async fn end_session(job: &mut Job, suite: &Suite, place: &Place) -> Result<(), Fault> {
    let (gathered, mut orders) = (job.orders.borrow().gathered.clone(), job.orders.clone());
    let cut_short = async move {
        loop {
            let at = orders
                .borrow_and_update()
                .give_up_at
                .map(|at| at + LAST_HOOKS);
            tokio::select! {
                Ok(()) = orders.changed() => {}
                () = async { sleep_until(at.expect("it is set").into()).await }, if at.is_some() => break,
                else => break,
            }
        }
    };
    let ended = async {
        match gathered {
            Some(gathered) => conclude(job, suite, place, &gathered).await,
            None => leave_evidence(job, suite, place).await,
        }
    };
    tokio::select! {
        ended = ended => ended?,
        () = cut_short => {}
    }
    job.reporter.send(JobUpdate::default(), None);
    Ok(())
}

async fn leave_evidence(job: &mut Job, suite: &Suite, place: &Place) -> Result<(), Fault> {
    let reports = place.scratch.join("reports");
    suite.finish(None, &reports).await?;
    job.reporter.status.uploads.reports = upload_folder(job, Some(reports)).await?;
    let folder = suite.evidence();
    // Masking could change what a gate makes of the evidence, so that travels under a key that ends with the run.
    if let Some((folder, key)) = folder.clone().zip(job.secrets.file_key()) {
        spawn_blocking(move || rewrite_files(&folder, |bytes| Ok(key.encrypt(bytes)))).await??;
    }
    let (files, mut parcel) = (upload_folder(job, folder).await?, Parcel::default());
    let evidence = parcel.add_json(&Packed { files })?;
    job.upload(BlobKind::Inputs, parcel).await?;
    job.reporter.status.evidence = Some(evidence);
    Ok(())
}

async fn conclude(
    job: &mut Job,
    suite: &Suite,
    place: &Place,
    gathered: &SuiteEvidence,
) -> Result<(), Fault> {
    let mut others = Evidence {
        folders: Vec::new(),
        failures: gathered.failures.clone(),
    };
    if gathered.excuses_failures {
        suite.excuse_failures()?;
    }
    let copies = EvidenceFolder(place.scratch.join("gathered"));
    for (number, content) in gathered.evidence.iter().enumerate() {
        if let Some(files) = serde_json::from_slice::<Packed>(&job.fetch(content).await?)?.files {
            let folder = copies.0.join(number.to_string());
            job.transfer
                .unpack(
                    (BlobKind::Inputs, &files),
                    &job.resources.pieces,
                    &folder,
                    |_, _| {},
                )
                .await?;
            if let Some(key) = job.secrets.file_key() {
                let damaged = || io::Error::other("another agent's evidence is damaged");
                let (folder, open) = (folder.clone(), move |bytes| {
                    key.decrypt(bytes).ok_or_else(damaged)
                });
                spawn_blocking(move || rewrite_files(&folder, open)).await??;
            }
            others.folders.push(folder);
        }
    }
    let (reports, limit) = (place.scratch.join("reports"), job.plan.timeouts.setup);
    let late = || Conclusion {
        verdict: FrameworkVerdict::Failed(format!(
            "the session was still ending after timeouts.setup, which is {limit}"
        )),
        summary: String::new(),
    };
    let mut conclusion = timeout(limit.get(), suite.finish(Some(others), &reports))
        .await
        .unwrap_or_else(|_| Ok(late()))?;
    if gathered.excuses_failures {
        conclusion.reveal_gate();
    }
    job.reporter.mask.apply(&mut conclusion.summary);
    if let FrameworkVerdict::Failed(why) = &mut conclusion.verdict {
        job.reporter.mask.apply(why);
    }
    job.reporter.status.uploads.reports = upload_folder(job, Some(reports)).await?;
    job.reporter.status.uploads.concluded = true;
    job.reporter.status.conclusion = Some(conclusion);
    Ok(())
}

/// Returns the folder's manifest, unless there is no such folder.
async fn upload_folder(job: &mut Job, folder: Option<PathBuf>) -> Result<Option<Content>, Fault> {
    let Some(folder) = folder.filter(|folder| folder.exists()) else {
        return Ok(None);
    };
    let (parcel, manifest) = spawn_blocking(move || pack(&folder)).await??;
    job.upload(BlobKind::Inputs, parcel).await?;
    Ok(Some(manifest))
}

fn pack(folder: &Path) -> io::Result<(Parcel, Content)> {
    let (mut selection, mut parcel) = (Selection::new(folder, &[]), Parcel::default());
    selection.add(folder)?;
    let (manifest, _) = selection.gather(&mut parcel)?;
    let manifest = parcel.add_json(&manifest)?;
    Ok((parcel, manifest))
}
