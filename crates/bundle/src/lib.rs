//! A k6 script with all that it imports and opens, gathered on the submitter and read on workers.
//!
//! The submitter runs the script's init code once, with a [`Collector`] as its
//! [`Sources`](testrig_k6::Sources). The collector reads files, fetches URLs, strips TypeScript, and
//! records each answer, refusals too. [`Collector::bundle`] gives the record as a [`Bundle`], which
//! travels as bytes. On a worker the bundle answers by lookup alone, so a worker fetches nothing, and
//! a script can read only what was shipped.
//!
//! A module's id is its URL, or its path from the entry's folder, such as `../lib/login.ts`.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod address;
mod bundle;
mod collector;
mod download;
mod remote;
mod source;
mod syntax;
mod typescript;

pub use bundle::{Bundle, DamagedBundle, LARGEST_BUNDLE};
pub use collector::Collector;
