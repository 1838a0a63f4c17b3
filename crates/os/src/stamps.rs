//! Proving that a file has not been changed, without reading it.
//!
//! No program can set the time at which a file last changed, and any write, new mode, owner,
//! attribute, name or hard link renews it. A folder's is also renewed when its list changes.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::Path;

use crate::platform::stamps as platform;

/// What differs after any change to a file, a link or a folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// The time of the last change in nanoseconds, on its disk's clock. That clock may tick seldom.
    pub changed: i64,
    pub disk: u64,
    /// The file's number on its disk.
    pub id: u64,
    /// Its size, mode and the like.
    pub(crate) facts: [u64; 4],
}

impl Stamp {
    pub fn of(facts: &Metadata) -> Self {
        platform::stamp(facts)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let numbers = [self.changed as u64, self.disk, self.id].into_iter();
        let mut bytes = Vec::with_capacity(256);
        (numbers.chain(self.facts)).for_each(|number| bytes.extend(number.to_le_bytes()));
        bytes
    }
}

/// Names the time for which stamps in this folder hold, which ends if the machine loses its power.
/// `None` if its disk can change a file and leave the stamp.
pub fn period(folder: &Path) -> Option<String> {
    platform::period(folder)
}

/// Gives a file, a link or a folder the times of a new one.
pub fn touch(path: &Path) -> io::Result<()> {
    platform::touch(path)
}

/// Whether a process may have anything in this folder open, mapped or mounted, or be working there.
pub fn is_in_use(folder: &Path) -> bool {
    platform::is_in_use(folder)
}

/// The ids of the files that a process can write to through its memory. Only its first write renews a stamp.
pub fn mapped_for_writing() -> Option<BTreeSet<u64>> {
    platform::mapped_for_writing()
}
