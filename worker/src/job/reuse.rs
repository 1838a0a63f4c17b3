//! Deploying a large project from the folder of its last run.
//!
//! A run in which no test has failed leaves the stamps that its files had when they were new. The
//! next run of that owner and project takes the files that still have them. The rest of the folder
//! is kept as any other is, so it shows all that its run has changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use testrig_files::{Content, Hash, Manifest, Stamps};
use testrig_os::files::Lock;
use testrig_os::guard::Fault;
use testrig_os::stamps;
use testrig_os::temporary::remove_folder;
use testrig_plan::{Plan, Site};
use tokio::task::spawn_blocking;

use super::old_workspaces::LEAST_SIZE;
use super::resources::AgentFolder;
use super::workspace::FILES;
use super::{Job, Workspace};

const NOTE: (&str, &str) = (
    "moved.txt",
    "No test of this run failed here, so a later run has taken the files that it left unchanged.\n",
);

/// The name of the file in a run's folder that has its stamps. `None` if the plan's files are never reused.
pub(super) fn stamps_name(plan: &Plan, home: &Path) -> Option<String> {
    let is_shipped = matches!(plan.deploy.site, Site::Shipped(_));
    let tests = plan.work.tests().filter(|_| is_shipped)?;
    let key = format!(
        "{:?}",
        [&plan.owner, &tests.project, &stamps::period(home)?]
    );
    Some(format!("stamps-{:.32}", Hash::of(key.as_bytes())))
}

/// The folder of an earlier run, while files are taken from it. It is archived when this is dropped.
pub(super) struct Donor {
    folder: PathBuf,
    stamps: Stamps,
    home: AgentFolder,
    /// A thread may still be at work when its job has ended.
    _lock: Arc<Lock>,
}

impl Drop for Donor {
    fn drop(&mut self) {
        let _ = self.home.archive(&self.folder);
    }
}

impl Donor {
    pub fn folder_of(work: &Path) -> PathBuf {
        work.with_extension("donor")
    }

    /// Sets aside the folder that has these stamps: the work folder itself, or a kept one.
    pub fn find(home: &AgentFolder, (work, lock): (&Path, &Arc<Lock>), name: &str) -> Option<Self> {
        let mut folders = [work.to_owned()].into_iter().chain(home.kept());
        let found = folders.find(|folder| folder.join(name).exists())?;
        let (folder, stamps) = (Self::folder_of(work), fs::read(found.join(name)).ok()?);
        fs::remove_file(found.join(name)).ok()?;
        fs::rename(found, &folder).ok()?;
        Some(Self {
            folder,
            stamps: Stamps::from_bytes(&stamps),
            home: home.clone(),
            _lock: lock.clone(),
        })
    }

    /// Fills `root` as far as it can, and returns what is left to unpack.
    fn give(self, all: &Manifest, root: &Path) -> io::Result<Manifest> {
        // A process that was left behind would reach into the new run.
        if stamps::is_in_use(&self.folder) {
            return Ok(all.clone());
        }
        remove_folder(root)?;
        fs::create_dir(root)?;
        let _ = fs::write(self.folder.join(NOTE.0), NOTE.1);
        let rest = all.take_unchanged((&self.folder.join(FILES), &self.stamps), root);
        rest.or_else(|_| remove_folder(root).map(|()| all.clone()))
    }
}

impl Job {
    /// Makes the run's files.
    pub(super) async fn deploy(
        &mut self,
        manifest: &Content,
        workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        let all = self.fetch_manifest(manifest).await?;
        let root = workspace.root.clone();
        let donor = workspace.donor.take();
        if donor.is_none() && !(workspace.stamps_file.is_some() && all.is_worth_stamps()) {
            return Ok(self.make(all, &root).await?);
        }
        let given = spawn_blocking(move || {
            let rest = donor.map_or_else(|| Ok(all.clone()), |donor| donor.give(&all, &root));
            (rest, all, root)
        });
        let (rest, all, root) = given.await?;
        self.make(rest?, &root).await?;
        let stamped = spawn_blocking(move || {
            let stamps = all.stamp(&root)?;
            io::Result::Ok(all.is_worth_stamps().then_some(stamps))
        });
        workspace.stamps = stamped.await??;
        Ok(fs::create_dir_all(&workspace.commands_folder)?)
    }

    /// Lets the next run have the files of this one, unless somebody may want to look into a failure.
    pub(super) async fn offer_files(&mut self, workspace: &mut Workspace) {
        let is_wanted = self.reporter.has_failed_tests && self.resources.home.keep >= LEAST_SIZE;
        let offer = workspace.stamps_file.take().zip(workspace.stamps.take());
        if let Some((file, stamps)) = offer.filter(|_| !is_wanted) {
            let _ = spawn_blocking(move || fs::write(file, stamps.as_bytes())).await;
        }
    }
}
