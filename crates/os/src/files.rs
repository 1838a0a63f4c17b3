//! Files that only their owner may read, files that appear whole or not at all, and locks.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::Path;

/// Creates a folder and its parents. New ones are closed to other users.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A folder that is closed to other users, and is removed unless it has been renamed by then.
pub fn private_draft_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    builder
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

/// Replaces a file in one step, with one that only its owner can read.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, 0o600)
}

/// Replaces a file in one step, so that a reader never sees half of it.
pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, 0o666)
}

/// The same for a file that people keep: a link stays one, and it is closed to whoever it was.
pub fn rewrite(path: &Path, content: &[u8]) -> io::Result<()> {
    match path.metadata() {
        Ok(old) if old.is_file() => replace(
            &path.canonicalize()?,
            content,
            old.permissions().mode() & 0o777,
        ),
        Ok(_) => Err(io::Error::other("it is not an ordinary file")),
        Err(_) => write_whole(path, content),
    }
}

/// Lets everyone read a file and run it, or list a folder.
pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(0o755))
}

fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Whether only its owner may use it.
pub fn is_private(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| facts.mode() & 0o077 == 0)
}

/// Tells a file from another that takes its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    /// It does not open the file, which would end the locks that SQLite holds on it.
    pub fn of(path: &Path) -> io::Result<Self> {
        let facts = path.metadata()?;
        Ok(Self(facts.dev(), facts.ino()))
    }
}

/// Gives all that is in a folder to the folder's owner, if root has put it there.
pub fn hand_over(folder: &Path) -> io::Result<()> {
    let (owner, mut folders) = (folder.metadata()?, vec![folder.to_owned()]);
    if owner.uid() == 0 || !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let mut all = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            folders.extend(entry.file_type()?.is_dir().then(|| entry.path()));
            all.push(entry.path());
        }
    }
    // A folder comes after what it holds, so its new owner cannot swap that meanwhile.
    let mut inside_out = all.iter().rev();
    inside_out.try_for_each(|path| lchown(path, Some(owner.uid()), Some(owner.gid())))
}

/// Returns once all that was written to a folder's disk would survive a loss of power.
pub fn sync_disk_of(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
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
            true => File::open(path),
            false => File::create(path),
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
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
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
