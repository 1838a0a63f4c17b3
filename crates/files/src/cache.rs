//! A folder of pieces, each named by its hash. Several processes may share one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use testrig_os::files::{self, open_to_set_times};

use crate::{Content, Piece, about, in_parallel, invalid};

const DAY: Duration = Duration::from_secs(24 * 3600);
const KEPT_UNUSED: Duration = Duration::from_secs(14 * DAY.as_secs());
/// A piece is marked as used at most this often, since that costs more than a look.
const BETWEEN_MARKS: Duration = Duration::from_secs(600);
/// The most that is read as one document of JSON.
const LARGEST_DOCUMENT: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    durable: bool,
}

impl Cache {
    /// The folder is made when it is first written to. A `durable` cache survives a loss of power.
    pub fn new(folder: PathBuf, durable: bool) -> Self {
        Self { folder, durable }
    }

    pub(crate) fn path(&self, piece: Piece) -> PathBuf {
        self.folder.join(piece.hash.to_string())
    }

    /// Asking for a piece counts as using it.
    pub fn has(&self, piece: Piece) -> bool {
        let path = self.path(piece);
        let look = || {
            let facts = path.metadata()?;
            if !(facts.modified()?.elapsed()).is_ok_and(|age| age < BETWEEN_MARKS) {
                open_to_set_times(&path)?.set_modified(SystemTime::now())?;
            }
            io::Result::Ok(facts.len() == u64::from(piece.size))
        };
        look().unwrap_or(false)
    }

    /// The pieces that the cache lacks, in their order. The others count as used.
    pub fn missing(&self, pieces: Vec<Piece>) -> io::Result<Vec<Piece>> {
        let missing = in_parallel(pieces, |piece| Ok((!self.has(piece)).then_some(piece)))?;
        Ok(missing.into_iter().flatten().collect())
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<Piece> {
        let piece = Piece::of(bytes);
        self.write_to(&self.path(piece), bytes).map(|()| piece)
    }

    pub(crate) fn write_to(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let write = || {
            fs::create_dir_all(&self.folder)?;
            let mut file = files::private_file_in(&self.folder)?;
            file.write_all(bytes)?;
            if self.durable {
                file.as_file().sync_all()?;
            }
            files::put_in_place(file.into_temp_path(), path)
        };
        write().map_err(about(&self.folder))
    }

    /// A damaged piece is removed, so that it will be fetched again.
    pub fn read(&self, piece: Piece) -> io::Result<Vec<u8>> {
        let path = self.path(piece);
        let bytes = fs::read(&path).map_err(about(&path))?;
        let found = Piece::of(&bytes);
        if found.hash != piece.hash {
            files::remove_file(&path).map_err(about(&path))?;
            return Err(invalid(format!("{} was damaged", path.display())));
        }
        if found != piece {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a piece was asked for with a wrong size",
            ));
        }
        Ok(bytes)
    }

    /// Removes as much of a file's content as it can.
    pub fn remove(&self, content: &Content) {
        content
            .0
            .iter()
            .for_each(|&piece| _ = files::remove_file(self.path(piece)));
    }

    /// Removes every damaged piece. It reads them all, so it is for when one has been found.
    pub fn scrub(&self) {
        for entry in fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_name().len() == 2 * blake3::OUT_LEN)
        {
            if fs::read(entry.path())
                .is_ok_and(|bytes| self.path(Piece::of(&bytes)) != entry.path())
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    pub fn read_all(&self, content: &Content) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for &piece in &content.0 {
            bytes.append(&mut self.read(piece)?);
        }
        Ok(bytes)
    }

    pub fn read_json<T: DeserializeOwned>(&self, content: &Content) -> io::Result<T> {
        if content.size() > LARGEST_DOCUMENT {
            return Err(invalid("a document is larger than 256 MiB".to_owned()));
        }
        Ok(serde_json::from_slice(&self.read_all(content)?)?)
    }

    /// Removes what has not been used for two weeks. It looks once a day at most, and `first` asks for what must stay.
    pub fn sweep(&self, first: impl FnOnce()) -> io::Result<()> {
        let stamp = self.folder.join("swept");
        if age(&stamp).is_some_and(|age| age < DAY) {
            return Ok(());
        }
        File::create(&stamp)?.set_modified(SystemTime::now())?;
        first();
        self.drop_unused(KEPT_UNUSED)
    }

    /// Removes what has not been used for so long.
    pub fn drop_unused(&self, time: Duration) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder).into_iter().flatten() {
            let path = entry?.path();
            if time.is_zero() || age(&path).is_some_and(|age| age > time + BETWEEN_MARKS) {
                files::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Removes what is not `kept` and has not been used since `before`, and returns its size.
    pub fn drop_all_but(&self, kept: &BTreeSet<Piece>, before: SystemTime) -> io::Result<u64> {
        let kept = BTreeSet::from_iter(kept.iter().map(|&piece| self.path(piece)));
        let mut freed = 0;
        for entry in fs::read_dir(&self.folder).into_iter().flatten() {
            let path = entry?.path();
            // A piece that is being written is renamed at any moment.
            if let Ok(file) = path.metadata()
                && !kept.contains(&path)
                && file.modified()? < before
            {
                files::remove_file(&path).map_err(about(&path))?;
                freed += file.len();
            }
        }
        Ok(freed)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_piece_is_never_returned() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().to_owned(), false);
        let piece = cache.write(b"good").unwrap();
        fs::write(cache.path(piece), "evil").unwrap();
        assert!(cache.read(piece).is_err());
        assert!(!cache.has(piece));
    }

    #[test]
    fn asking_for_a_wrong_size_removes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().to_owned(), false);
        let piece = cache.write(b"good").unwrap();
        assert!(cache.read(Piece { size: 5, ..piece }).is_err());
        assert!(cache.has(piece));
    }

    #[test]
    fn a_sweep_keeps_what_was_asked_for_lately() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().to_owned(), false);
        let [used, unused] = [b"a", b"b"].map(|bytes| {
            let piece = cache.write(bytes).unwrap();
            let file = open_to_set_times(&cache.path(piece)).unwrap();
            file.set_modified(SystemTime::now() - 15 * DAY).unwrap();
            piece
        });
        assert!(cache.has(used));
        cache.sweep(|| ()).unwrap();
        assert_eq!([cache.has(used), cache.has(unused)], [true, false]);
    }
}
