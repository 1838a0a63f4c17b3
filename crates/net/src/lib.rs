//! HTTP proxies, for connections to a hub and to a target alike.
//!
//! [`proxy_variable`] says which proxy the environment names for a server, and [`tunnel()`] asks that
//! proxy for a connection. [`Head`] is the start of an answer that may turn a connection into
//! something else: a tunnel, or a WebSocket.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod environment;
mod head;
mod tunnel;

pub use environment::{ProxyVariable, proxy_variable};
pub use head::{Head, NotHttp};
pub use tunnel::{TunnelError, authorization_line, tunnel};
