//! The rules of the rig, as a state machine that does no I/O and reads no clock.
//!
//! Give a [`Controller`] what happens with [`handle`](Controller::handle), then ask it what to do
//! with [`poll`](Controller::poll). Whatever depends on a change being safe (an acknowledgement,
//! a grant, a verdict) is held back until [`Input::Stored`] says that it is.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod agent;
mod controller;
mod inputs;
mod journal;
mod kinds;
mod lease;
mod messages;
mod notices;
mod queue;
mod rig;
mod run;
mod snapshots;
mod workers;

pub use controller::Controller;
pub use kinds::abandon;
pub use messages::{
    Connection, Effect, ExecutionOrder, Input, LeaseFiles, RequestId, TimedListing,
};
