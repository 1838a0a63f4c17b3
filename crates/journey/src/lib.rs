//! The scenarios of a plan: steps of HTTP, or a command.
//!
//! [`Journeys`] prepares them once for a worker. It gives the load engine a workload for each, runs
//! the load's setup and teardown, and can [`dry_run()`] all of them with one user.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod command;
mod context;
mod dry_run;
mod journey;
mod journeys;
mod once;
mod rows;

pub use context::Inputs;
pub use dry_run::{DryRunEvent, dry_run};
pub use journeys::Journeys;
pub use once::VariablesError;
