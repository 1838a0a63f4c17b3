//! The folders of earlier runs, which are kept for investigation within a limit.

use std::path::{Path, PathBuf};
use std::{fs, io};

use testrig_os::files::{rename, size_of};
use testrig_os::temporary::remove_folder;
use testrig_protocol::{RunId, units};

use super::Resources;
use super::kept_setup::Store;
use super::resources::AgentFolder;
use super::reuse::Donor;

/// Files in a run's folder hold its id and, once it is kept, its size, which would be slow to measure again.
pub(super) const RUN: &str = "run";
const SIZE: &str = "size";
const KEPT: &str = "runs";
const LAST: &str = "work-1";
/// Even an empty folder counts as this many bytes, so that their number has a bound too.
pub(super) const LEAST_SIZE: u64 = 1_000_000;

pub(super) fn label(folder: &Path, run: RunId) -> io::Result<()> {
    fs::write(folder.join(RUN), run.to_string())
}

fn number(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.parse().ok()
}

/// Somebody may be looking into a kept folder, and that must fail no run.
fn remove_if_possible(folder: &Path) {
    if let Err(error) = remove_folder(folder) {
        tracing::warn!("cannot remove {}: {error}", folder.display());
    }
}

impl AgentFolder {
    pub(super) fn kept(&self) -> Vec<PathBuf> {
        let entries = self.folder.join(KEPT).read_dir().into_iter().flatten();
        entries.flatten().map(|entry| entry.path()).collect()
    }

    /// What a job may be using: an earlier run's folder, its own, and the kept setups.
    fn working(&self) -> [PathBuf; 3] {
        let last = self.folder.join(LAST);
        [
            Donor::folder_of(&last),
            last.clone(),
            Store::folder_of(&last),
        ]
    }

    /// The last run's folder and the kept setups go last, so no job may be using them.
    pub(super) fn drop_oldest_while(&self, is_short: impl Fn() -> bool) {
        if !is_short() {
            return;
        }
        let mut folders = self.kept();
        folders.sort_by_cached_key(|path| number(&path.join(RUN)));
        folders.extend(self.working());
        let needless = folders.iter().take_while(|_| is_short());
        needless.for_each(|folder| remove_if_possible(folder));
    }

    /// Moves what a run has left in `folder` to the kept folders. The oldest of those make room for it.
    pub(super) fn archive(&self, folder: &Path) -> io::Result<()> {
        let kept = self.folder.join(KEPT);
        let run = number(&folder.join(RUN)).filter(|_| self.keep > 0);
        let Some((run, size)) = run
            .map(|run| (run, size_of(folder).max(LEAST_SIZE)))
            .filter(|(_, size)| *size <= self.keep)
        else {
            return remove_folder(folder);
        };
        // An agent can join a run more than once.
        let names = [run.to_string()]
            .into_iter()
            .chain((2..).map(|turn| format!("{run}-{turn}")));
        let place = names
            .map(|name| kept.join(name))
            .find(|place| !place.exists())
            .expect("some name is free");
        fs::create_dir_all(&kept)?;
        fs::write(folder.join(SIZE), size.to_string())?;
        rename(folder, &place)?;
        let mut all = self.kept();
        all.sort_by_cached_key(|path| std::cmp::Reverse((*path == place, number(&path.join(RUN)))));
        let mut total = 0;
        for path in all {
            total += number(&path.join(SIZE)).unwrap_or_else(|| size_of(&path));
            if total > self.keep {
                remove_if_possible(&path);
            }
        }
        Ok(())
    }
}

impl Resources {
    /// The bytes of the folders of runs, of the kept setups and of the fetched files.
    pub(super) fn deletable(&self) -> u64 {
        // A kept folder's own note of its size is rounded up to the least.
        let noted = |path: &Path| number(&path.join(SIZE)).filter(|&size| size > LEAST_SIZE);
        let mut folders = self.home.kept();
        folders.extend(self.home.working());
        folders.push(self.pieces.folder().into());
        let sizes = folders
            .iter()
            .map(|path| noted(path).unwrap_or_else(|| size_of(path)));
        sizes.sum()
    }

    /// Deletes the kept folders, the last run's, the kept setups and the fetched files, except what an `unfinished` run has or is using.
    pub fn clean(&self, unfinished: &[RunId]) -> io::Result<String> {
        let size = || units::bytes(self.deletable());
        let (before, mut folders) = (size(), self.home.kept());
        // A job that is ordered meanwhile waits for its turn.
        let turn = self.turn.try_lock().ok();
        folders.extend(turn.iter().flat_map(|_| self.home.working()));
        folders.extend(turn.iter().map(|_| self.pieces.folder().to_owned()));
        let is_spared = |folder: &PathBuf| {
            number(&folder.join(RUN))
                .is_some_and(|run| unfinished.iter().any(|id| u64::from(id.0) == run))
        };
        let (spared, rest): (Vec<_>, Vec<_>) = folders.into_iter().partition(is_spared);
        rest.iter().try_for_each(|folder| remove_folder(folder))?;
        let note = if turn.is_some() && spared.is_empty() {
            ""
        } else {
            "; the files of its running run stay"
        };
        Ok(format!("{before} before, {} after{note}", size()))
    }
}
