//! The schemas of gRPC services, and their messages as JSON. It does no I/O, and needs no protoc.
//!
//! A [`Schema`] is compiled from `.proto` files, decoded from a descriptor set, or gathered by a
//! [`Reflection`] from a server's answers. Each of its [`Method`]s turns JSON into messages, and back.
//! [`standard`] has the messages of gRPC itself.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod method;
mod reflection;
mod schema;
pub mod standard;

pub use method::Method;
pub use reflection::Reflection;
pub use schema::Schema;
