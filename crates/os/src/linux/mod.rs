//! The Linux side of this crate's public modules.

pub mod addresses;
mod cgroup;
pub mod clock;
pub mod descendants;
pub mod guard_pool;
#[cfg(target_env = "gnu")]
pub mod heap;
pub mod limits;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod names;
pub mod service;
pub mod session;
pub mod socket;
pub mod stamps;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use cgroup::Cgroups as ContainerLimits;
pub use guard_pool::serve_if_asked;

pub use crate::unix::processor::Processor;
pub use crate::unix::socket::{connect, connect_local};
pub use crate::unix::{command, files, guard, process, terminal};

/// Whether a process is the one that a person names. The system keeps 15 bytes of a name.
pub fn has_name(process: &OsStr, name: &str) -> bool {
    process.as_encoded_bytes() == &name.as_bytes()[..name.len().min(15)]
}

pub fn prepare_process() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        names::use_no_modules();
        // The standard library needs this to start a program in another folder without a fork, whose cost
        // grows with this process's memory. It refers to it weakly, so a static link would leave it out.
        std::hint::black_box(nix::libc::posix_spawn_file_actions_addchdir_np as *const ());
    }
}

/// A path to the running binary. On Linux it leads there even after the file has been replaced.
pub fn this_binary() -> &'static Path {
    Path::new("/proc/self/exe")
}

/// Like [`this_binary`], but the path also works in other processes while this one runs.
pub fn this_binary_for_others() -> PathBuf {
    format!("/proc/{}/exe", std::process::id()).into()
}

pub fn sync_file_system(folder: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(folder)?)
}
