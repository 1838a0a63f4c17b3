//! What hubs, workers and clients say to each other and what a hub stores, as plain data.
//!
//! - [`handshake`] and [`token`]: how a connection begins. [`label`] and [`builds`]: how a worker gets its hub's version.
//! - [`worker`], [`client`] and [`files`]: the messages of those kinds of connection.
//! - [`suite`]: all of these for test suites. [`replay`]: for replays. [`model`]: for models.
//! - [`record`] and [`load_record`]: what is stored. [`view`]: what people see, `result.json` included. [`comparison`]: of two runs, and [`conditions`]: what they must share.
//! - [`measures`]: a load's measurements, which are only ever added together. [`pace`]: how often a large rig sends them.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod builds;
mod cause;
pub mod client;
pub mod comparison;
pub mod conditions;
pub mod console;
pub mod files;
pub mod grant;
pub mod handshake;
mod ids;
pub mod label;
pub mod load_record;
pub mod measures;
pub mod model;
pub mod pace;
pub mod record;
pub mod replay;
mod run_filter;
pub mod suite;
pub mod token;
pub mod units;
mod verdict;
pub mod view;
pub mod worker;

pub use cause::Cause;
pub use ids::{AgentName, LeaseId, RunId, Time, Weight};
pub use run_filter::RunFilter;
pub use verdict::Verdict;
