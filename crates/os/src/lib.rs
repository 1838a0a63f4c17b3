//! All that depends on the operating system: limits, addresses, clocks, private files, folders, processes and terminals.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod addresses;
pub mod cgroup;
pub mod clock;
pub mod disk;
pub mod files;
pub mod folders;
pub mod guard;
pub mod limits;
pub mod process;
pub mod socket;
pub mod temporary;
pub mod terminal;
