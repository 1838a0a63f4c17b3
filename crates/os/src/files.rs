//! Files that only their owner may read, files that appear whole or not at all, and locks.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::{NamedTempFile, TempPath};

pub use crate::platform::files::{
    FileId, HAS_EXECUTABLE_BIT, LONGEST_WORKING_FOLDER, SHOWS_READS, canonical,
    create_private_folder, give_to_folder_owner, is_private, is_read_once, mode_of,
    open_to_set_times, path_from_bytes, set_mode, set_mode_at, symlink, sync_disk_of,
};
use crate::platform::files::{
    create_with_mode, may_be_held, open_folder_lock, private_temporary, unlink,
};

/// The pauses between attempts on a file that is held open. They come to about a second.
const PAUSES: [u64; 7] = [2, 10, 40, 100, 200, 300, 400];

/// Waits out a virus scanner, an indexer or a process that is ending. On Windows these keep others from a file.
pub(crate) fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for pause in PAUSES.map(Duration::from_millis) {
        match attempt() {
            Err(error) if may_be_held(&error) => std::thread::sleep(pause),
            outcome => return outcome,
        }
    }
    attempt()
}

/// Opens a file for reading, even if another program holds it for a moment.
pub fn open(path: &Path) -> io::Result<File> {
    patiently(|| File::open(path))
}

/// Renames a file or a folder, even if another program holds it for a moment.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    patiently(|| std::fs::rename(&from, &to))
}

/// Removes a file or a link, even if another program holds it for a moment.
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    patiently(|| unlink(path.as_ref()))
}

/// A file that is closed to other users, and is removed unless it has been [put in place](put_in_place) by then.
pub fn private_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    draft_in(folder, 0o600)
}

fn draft_in(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(folder, |draft| create_with_mode(draft, mode))
}

/// Gives a draft its name. On Windows, the draft's own `persist` fails on a long path, and over a file that is being read.
pub fn put_in_place(mut draft: TempPath, path: &Path) -> io::Result<()> {
    rename(&draft, path).map(|()| draft.disable_cleanup(true))
}

/// A folder that is closed to other users, and is removed unless it has been renamed by then.
pub fn private_draft_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    private_temporary(".tmp", parent)
}

/// Replaces a file in one step, with one that only its owner can read.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, 0o600)
}

/// Replaces a file in one step, so that a reader never sees half of it.
pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, 0o666)
}

/// Does what [`write_whole`] does, for content that is too large to be held.
pub fn write_whole_with(
    path: &Path,
    write: &dyn Fn(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    replace_with(path, write, 0o666)
}

/// Replaces a file that people keep, in one step. A link stays a link, and the permissions stay.
pub fn rewrite(path: &Path, content: &[u8]) -> io::Result<()> {
    match path.metadata() {
        Ok(old) if old.is_file() => {
            let kept = if is_private(path) { 0o700 } else { 0o777 };
            replace(&canonical(path)?, content, mode_of(&old) & kept)
        }
        Ok(_) => Err(io::Error::other("it is not an ordinary file")),
        Err(_) => write_whole(path, content),
    }
}

/// Lets everyone read a file and run it, or list a folder.
pub fn make_executable(path: &Path) -> io::Result<()> {
    set_mode_at(path, 0o755)
}

fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    replace_with(path, &|file| file.write_all(content), mode)
}

fn replace_with(
    path: &Path,
    write: &dyn Fn(&mut dyn Write) -> io::Result<()>,
    mode: u32,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = draft_in(folder, mode)?;
    write(&mut file)?;
    file.as_file().sync_all()?;
    put_in_place(file.into_temp_path(), path)
}

/// The bytes of all the files in a folder. Links are not followed.
pub fn size_of(folder: &Path) -> u64 {
    let (mut size, mut folders) = (0, vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(facts) if facts.is_dir() => folders.push(entry.path()),
                facts => size += facts.map_or(0, |facts| facts.len()),
            }
        }
    }
    size
}

/// An exclusive lock on a file or a folder. The kernel releases it when its process ends, however it ends.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Takes the lock, or returns `None` if another process holds it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Blocks until the lock is free, and takes it.
    pub fn wait_for(path: &Path) -> io::Result<Self> {
        let file = Self::open(path)?;
        file.lock()?;
        Ok(Self { _file: file })
    }

    fn open(path: &Path) -> io::Result<File> {
        match path.is_dir() {
            true => open_folder_lock(path),
            false => patiently(|| File::create(path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_file_is_closed_to_others_even_if_it_replaces_an_open_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("secret");
        std::fs::write(&path, "old").unwrap();
        write_private(&path, b"new").unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"new");
        assert!(is_private(&path));
        rewrite(&path, b"newer").unwrap();
        assert!(is_private(&path));
    }

    #[test]
    fn a_path_of_any_length_can_be_written_and_stays_below_its_folder() {
        let top = tempfile::tempdir().unwrap();
        let top = canonical(top.path()).unwrap();
        let folder = top.join(["long name"; 40].join("/"));
        create_private_folder(&folder).unwrap();
        let path = folder.join("secret");
        for content in [b"old", b"new"] {
            write_private(&path, content).unwrap();
        }
        assert!(is_private(&folder) && is_private(&path));
        assert_eq!(canonical(&path).unwrap(), path);
        assert_eq!(folder.read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_link_to_a_file_can_be_read_and_takes_no_name_that_is_in_use() {
        let top = tempfile::tempdir().unwrap();
        let link = top.path().join("sub/link");
        std::fs::create_dir(top.path().join("sub")).unwrap();
        std::fs::write(top.path().join("file"), "text").unwrap();
        symlink("../file", &link).unwrap();
        assert_eq!(std::fs::read(&link).unwrap(), b"text");
        let again = symlink("../file", &link).unwrap_err();
        assert_eq!(again.kind(), io::ErrorKind::AlreadyExists);
    }

    #[test]
    #[cfg(windows)]
    fn a_file_that_is_held_for_a_moment_is_waited_for() {
        use std::os::windows::fs::OpenOptionsExt;

        let top = tempfile::tempdir().unwrap();
        let path = top.path().join("held");
        std::fs::write(&path, "").unwrap();
        let mut holder = File::options().read(true).share_mode(0).open(&path).ok();
        assert!(remove_file(&path).is_err());
        let attempt = || unlink(&path).inspect_err(|_| holder = None);
        patiently(attempt).unwrap();
        assert!(holder.is_none() && !path.exists());
    }

    #[test]
    fn a_lock_has_one_holder_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let first = Lock::try_take(&path).unwrap();
        assert!(first.is_some());
        assert!(Lock::try_take(&path).unwrap().is_none());
        drop(first);
        assert!(Lock::try_take(&path).unwrap().is_some());
    }
}
