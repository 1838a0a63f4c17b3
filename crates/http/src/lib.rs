//! The HTTP/1.1 client that the engines share.
//!
//! A [`Request`] is rendered to bytes once. A [`Client`] holds one user's connection to an
//! [`Endpoint`], and sends it again and again without allocating. [`codec`] finds where each
//! response ends.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod client;
pub mod codec;
mod deadline;
mod endpoint;
mod request;

pub use client::{Client, Exchange};
pub use endpoint::{Endpoint, Unresolved};
pub use request::Request;
