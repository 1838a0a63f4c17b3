//! What hubs, workers and clients say to each other and what a hub stores, as plain data.
//!
//! - [`handshake`] and [`token`]: how a connection begins.
//! - [`worker`] and [`client`]: the messages of the two kinds of connection.
//! - [`record`]: what is stored. [`view`]: what people see, `result.json` included.
//! - [`tally`] and [`histogram`]: measurements, which are only ever added together.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod client;
pub mod handshake;
pub mod histogram;
mod ids;
pub mod record;
pub mod tally;
pub mod token;
pub mod units;
mod verdict;
pub mod view;
pub mod worker;

pub use ids::{AgentName, LeaseId, RunId, Time, Weight};
pub use testrig_plan as plan;
pub use verdict::Verdict;
