//! Dialling a hub, for the commands, the dashboard and the worker.
//!
//! - [`Access`] is a hub's address with a token, and [`Socket`] one connection to it, through
//!   whatever proxies are on the way.
//! - [`Client`] asks questions on a connection.
//! - [`Transfer`] moves files, and [`Builds`] fetches the hub's build of testrig.
//! - [`Feed`] keeps a watcher up to date, across broken connections.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod access;
mod address;
mod agent_list;
mod backoff;
mod builds;
mod client;
mod error;
mod feed;
mod proxy;
mod retry;
mod socket;
mod transfer;
mod transport;
mod upgrade;

pub use access::{Access, HUB_VARIABLE, TOKEN_VARIABLE, read_token};
pub use address::Address;
pub use backoff::Backoff;
pub use builds::{Builds, fetch_build};
pub use client::Client;
pub use error::Error;
pub use feed::{Command, Feed, Follow, Update};
pub use proxy::ProxyFault;
pub use retry::Retry;
pub use socket::Socket;
pub use transfer::Transfer;
pub use upgrade::GatewayFault;
