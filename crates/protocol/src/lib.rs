//! What hubs, workers and clients say to each other and what a hub stores, as plain data.
//!
//! - [`handshake`] and [`token`]: how a connection begins. [`label`] and [`builds`]: how a worker gets its hub's version.
//! - [`worker`], [`client`] and [`files`]: the messages of those kinds of connection.
//! - [`suite`]: all of these for test suites. [`replay`]: for replays. [`model`]: for models.
//! - [`record`]: what is stored. [`view`]: what people see, `result.json` included. [`comparison`]: of two runs, and [`conditions`]: what they must share.
//! - [`measures`], [`tally`] and [`histogram`]: measurements, which are only ever added together.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod builds;
pub mod client;
pub mod comparison;
pub mod conditions;
pub mod files;
pub mod grant;
pub mod handshake;
pub mod histogram;
mod ids;
pub mod label;
pub mod measures;
pub mod model;
pub mod record;
pub mod replay;
pub mod suite;
pub mod tally;
pub mod token;
pub mod units;
mod verdict;
pub mod view;
pub mod worker;

pub use ids::{AgentName, LeaseId, RunId, Time, Weight};
pub use verdict::Verdict;
