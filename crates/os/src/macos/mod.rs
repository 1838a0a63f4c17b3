//! The macOS side of this crate's public modules.

pub mod clock;
pub mod limits;
pub mod service;
pub mod session;

use std::ffi::OsStr;
use std::fs::File;
use std::io;

pub use crate::portable::{
    ContainerLimits, addresses, guard_pool, socket, stamps, this_binary, this_binary_for_others,
};
pub use crate::unix::marked as descendants;
pub use crate::unix::processor::Processor;
pub use crate::unix::socket::{connect, connect_local};
pub use crate::unix::supervisor::serve_if_asked;
pub use crate::unix::{command, files, guard, process, terminal};

pub fn prepare_process() {
    this_binary();
}

/// Whether a process is the one that a person names.
pub fn has_name(process: &OsStr, name: &str) -> bool {
    process == name
}

/// `sync` hands all to the disks, and syncing one file then empties its disk's own cache.
pub fn sync_file_system(folder: &File) -> io::Result<()> {
    rustix::fs::sync();
    folder.sync_all()
}
