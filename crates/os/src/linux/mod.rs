//! The Linux side of this crate's public modules.

pub mod addresses;
pub mod cgroup;
pub mod clock;
mod descendants;
pub mod files;
pub mod guard;
pub mod limits;
pub mod process;
pub mod socket;
pub mod supervisor;
pub mod terminal;
