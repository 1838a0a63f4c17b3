//! How much room a disk has.

use std::io;
use std::path::Path;

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// What a user other than root may still write.
    pub free: u64,
    pub total: u64,
}

/// Of the file system that holds `path`, or that would hold it.
pub fn space(path: &Path) -> io::Result<Space> {
    let existing = path.ancestors().find(|path| path.exists());
    let facts = rustix::fs::statvfs(existing.unwrap_or(Path::new(".")))?;
    Ok(Space {
        free: facts.f_bavail.saturating_mul(facts.f_frsize),
        total: facts.f_blocks.saturating_mul(facts.f_frsize),
    })
}
