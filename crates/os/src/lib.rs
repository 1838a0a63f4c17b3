//! All that depends on the operating system: limits, private files, folders and process ties.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod files;
pub mod folders;
pub mod limits;
pub mod process;
