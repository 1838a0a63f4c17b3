//! Dialling a hub, for the commands, the dashboard and the worker.
//!
//! - [`Access`] is a hub's address with a token, and [`Socket`] one connection to it.
//! - [`Client`] asks questions on a connection.
//! - [`Feed`] keeps a watcher up to date, across broken connections.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod access;
mod address;
mod backoff;
mod client;
mod error;
mod feed;
mod socket;

pub use access::{Access, read_token};
pub use address::Address;
pub use backoff::Backoff;
pub use client::Client;
pub use error::Error;
pub use feed::{Command, Feed, Follow, Update};
pub use socket::Socket;
