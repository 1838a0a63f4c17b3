//! The Windows side of this crate's public modules.
//!
//! Job Objects, access lists, fine timers and overlapped pipes have no safe wrapper that fits, so
//! this folder calls the system itself. Every pointer that it passes is to a value that outlives the call.
#![allow(unsafe_code)]

mod access;
pub mod clock;
pub mod command;
mod connect;
pub mod files;
pub mod guard;
mod handle;
mod handover;
mod job;
pub mod limits;
mod links;
mod pipe;
pub mod process;
mod processor;
pub mod service;
pub mod session;
mod signals;
pub mod terminal;

use std::ffi::OsStr;

pub use connect::{connect, connect_local};
pub use processor::Processor;
pub use signals::serve_if_asked;

pub use crate::portable::{
    ContainerLimits, addresses, guard_pool, socket, stamps, this_binary, this_binary_for_others,
};

pub fn prepare_process() {
    this_binary();
    handover::take_offer();
    process::keep_standard_handles();
}

/// Whether a process is the one that a person names, who need not add `.exe`.
pub fn has_name(process: &OsStr, name: &str) -> bool {
    process.eq_ignore_ascii_case(name) || process.eq_ignore_ascii_case(format!("{name}.exe"))
}
