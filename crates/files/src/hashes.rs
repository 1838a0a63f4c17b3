//! The contents that a folder's files had when they were last read, for as long as their stamps hold.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use testrig_os::files::{create_private_folder, write_private};
use testrig_os::stamps::{self, Stamp};

use crate::{Cache, Content, Hash, Piece};

/// A file that has changed this lately could change again within one tick of its disk's clock.
const LONGEST_TICK: Duration = Duration::from_millis(100);
const SECOND: i64 = 1_000_000_000;
/// A record has a key, and the hash and the size of one piece.
const RECORD: usize = 32 + 32 + 4;

pub(crate) struct Hashes {
    file: PathBuf,
    known: HashMap<Hash, Content>,
    disk: u64,
    /// In nanoseconds, as a stamp has it.
    settled_before: i64,
    /// The ids of the files that can change with no new stamp.
    mapped: BTreeSet<u64>,
}

impl Hashes {
    /// Reads what `folder` knows of `root`, before any file there is read. `None` if stamps prove nothing there.
    pub fn load(folder: &Path, root: &Path) -> Option<Self> {
        let name = Hash::of(format!("{root:?} {}", stamps::period(root)?).as_bytes());
        let settled = (SystemTime::UNIX_EPOCH + LONGEST_TICK).elapsed().ok()?;
        let file = folder.join(name.to_string());
        let bytes = fs::read(&file).unwrap_or_default();
        let records = bytes.as_chunks::<RECORD>().0;
        let mut known = HashMap::<_, Content>::with_capacity(records.len());
        for record in records {
            let (hashes, size) = (record.as_chunks().0, *record.last_chunk()?);
            let (hash, size) = (Hash(hashes[1]), u32::from_le_bytes(size));
            (known.entry(Hash(hashes[0])).or_default().0).push(Piece { hash, size });
        }
        Some(Self {
            file,
            known,
            disk: Stamp::of(&root.metadata().ok()?).disk,
            settled_before: settled.as_nanos() as i64,
            mapped: stamps::mapped_for_writing()?,
        })
    }

    /// What stands for a file's content, unless that could change and leave this the same.
    pub fn key(&self, facts: &Metadata) -> Option<Hash> {
        let stamp = Stamp::of(facts);
        // Some disks count whole seconds.
        let tick_ends = stamp.changed
            + if stamp.changed % SECOND == 0 {
                SECOND
            } else {
                0
            };
        let is_sure = facts.is_file()
            && stamp.disk == self.disk
            && tick_ends < self.settled_before
            && !self.mapped.contains(&stamp.id);
        is_sure.then(|| Hash::of(&stamp.to_bytes()))
    }

    pub fn get(&self, key: Hash) -> Option<&Content> {
        self.known.get(&key)
    }

    /// Keeps these in place of all that was known, if any is new.
    pub fn store(&self, mut all: Vec<(Hash, &Content)>) -> io::Result<()> {
        all.retain(|(_, content)| !content.0.is_empty());
        if all.iter().all(|(key, _)| self.known.contains_key(key)) {
            return Ok(());
        }
        // Hard links share a key.
        all.sort_unstable_by_key(|(key, _)| *key);
        all.dedup_by_key(|(key, _)| *key);
        let mut bytes = Vec::new();
        for (key, content) in all {
            for piece in &content.0 {
                bytes.extend([&key.0[..], &piece.hash.0, &piece.size.to_le_bytes()].concat());
            }
        }
        let folder = self.file.parent().unwrap_or(&self.file);
        create_private_folder(folder)?;
        write_private(&self.file, &bytes)?;
        Cache::new(folder.to_owned(), false).sweep(|| ())
    }
}
