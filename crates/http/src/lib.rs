//! The HTTP client that the engines share: sending a step, and checking its answer.
//!
//! A [`Web`] is the servers of a run. An [`Action`] is a step, rendered to bytes as far as it can be
//! ahead of time. A [`Session`] is one user: its variables, cookies and connections. It performs
//! actions for a [`Driver`], which says when to send and hears what came of it. A step with nothing
//! to fill in or to read allocates nothing. [`codec`] finds where each HTTP/1.1 response ends.
//! A [`Caller`] sends requests that are no steps.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod action;
mod caller;
mod checks;
mod client;
pub mod codec;
mod deadline;
mod endpoint;
mod escape;
mod json;
mod mask;
mod message;
mod multiplexed;
mod record;
mod reply;
mod session;
mod stencil;
mod stream;
mod values;

pub use action::Action;
pub use caller::{Caller, Incoming, Outgoing};
pub use endpoint::{Unprepared, Web};
pub use escape::Escape;
pub use mask::Mask;
pub use record::{Exchange, Record, Start};
pub use session::{Driver, Ending, Session};
pub use values::{Facts, Scope, Value};
