//! How much room a disk has.

use std::io;
use std::path::Path;

/// The room on a disk, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// What a user other than root may still write.
    pub free: u64,
    pub total: u64,
}

/// Measures the file system that holds `path`, or that would hold it.
pub fn space(path: &Path) -> io::Result<Space> {
    let existing = path.ancestors().find(|path| path.exists());
    crate::platform::files::space(existing.unwrap_or(Path::new(".")))
}
