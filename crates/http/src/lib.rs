//! The HTTP client that the engines share: sending a step, and checking its answer.
//!
//! A [`Web`] is the servers of a run. An [`Action`] is a step, rendered to bytes as far as it can be
//! ahead of time. A [`Session`] is one user: its variables, cookies and connections. It performs
//! actions for a [`Driver`], which says when to send and hears what came of it. A step with nothing
//! to fill in or to read allocates nothing. [`codec`] finds where each HTTP/1.1 response ends,
//! and `multiplexed` is the client for HTTP/2.
//! A [`Caller`] sends requests that are no steps. A script names its servers as it runs: it makes
//! each a [`Server`], and speaks to it on [`Channel`]s.
//!
//! [`events`], [`websocket`] and [`grpc`] are the clients of the protocols that begin as HTTP. They
//! reach servers in the same way, and steps and scripts both use them.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod action;
mod body;
mod byte_template;
mod caller;
mod channel;
mod checks;
mod client;
pub mod codec;
mod cookies;
mod deadline;
mod endpoint;
mod escape;
pub mod events;
mod examine;
mod graphql;
pub mod grpc;
mod html;
mod json;
mod load_driver;
mod login;
mod message;
mod multiplexed;
mod outcome;
mod proxy;
mod record;
mod reply;
mod server;
mod session;
mod shared_variables;
mod stream;
mod streams;
pub mod text;
mod tls;
mod transfer;
mod values;
mod web;
pub mod websocket;

pub use action::Action;
pub use body::{Body, Streams};
pub use caller::{Caller, Incoming, Outgoing};
pub use channel::{Channel, Delivery, Peer};
pub use cookies::Jar;
pub use endpoint::addresses_of;
pub use escape::Escape;
pub use json::members_agree;
pub use load_driver::LoadDriver;
pub use multiplexed::STREAM_ERRORS;
pub use outcome::Outcome;
pub use proxy::proxy_from_environment;
pub use record::{Exchange, LONGEST_SAMPLE, Record};
pub use reply::{LARGEST_DOWNLOAD, decompress};
pub use server::{Server, ServerSettings};
pub use session::{Driver, Session};
pub use shared_variables::SharedVariables;
pub use testrig_load::{Ending, Start};
pub use values::{Facts, Scope, Value};
pub use web::{PrepareError, Web};

/// The most bytes of one event or message that is received, before and after it is decompressed.
pub const LARGEST_MESSAGE: usize = 16 << 20;
/// The room that a stream's buffer keeps while it is empty.
const KEPT_BUFFER: usize = 1 << 10;
