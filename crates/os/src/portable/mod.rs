//! What macOS and Windows use where Linux has a way of its own.

pub mod addresses;
pub mod guard_pool;
pub mod socket;
pub mod stamps;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::container::{CpuQuota, MemoryLimit};

/// The path from which this process was started.
pub fn this_binary() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_exe().unwrap_or_default());
    &PATH
}

pub fn this_binary_for_others() -> PathBuf {
    this_binary().to_owned()
}

/// Only Linux has containers whose limits differ from what the machine reports.
#[derive(Debug)]
pub struct ContainerLimits;

impl ContainerLimits {
    pub fn of_this_process() -> Self {
        Self
    }

    pub fn cpu_quota(&self) -> Option<CpuQuota> {
        None
    }

    pub fn cpuset(&self) -> Option<Vec<usize>> {
        None
    }

    pub fn memory_limit(&self) -> Option<MemoryLimit> {
        None
    }
}
