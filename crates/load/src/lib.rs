//! The load engine: it paces users on one thread per core, and measures them.
//!
//! What a user does is a [`Workload`], of which each scenario has one. The engine knows no protocol:
//! a workload asks its [`Driver`] when to send, and tells it what came of each [`Request`]. One whose
//! steps and series are not known beforehand, such as a script, records them with a [`Meter`]. Each
//! thread has its own runtime and counts, which become series once a second. The [`Engine`] is the
//! threads' handle: it passes on how much load to make and until when, and collects the series.
//! It knows nothing of hubs.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod arrivals;
mod batching;
mod budget;
mod driver;
mod engine;
mod granted;
mod job;
mod meter;
mod pacer;
mod printed;
mod recorder;
mod request;
mod streams;
mod tallies;
mod thread;
mod thread_state;
mod user;
mod watch;
mod window;
mod workload;

pub use driver::Driver;
pub use engine::{Engine, Error, Measurements, Steering};
pub use meter::{Meter, StepId, Trace};
pub use request::{Ending, Failure, Request, RequestKind, Start};
pub use streams::{EventClock, StreamFact, StreamMeter};
pub use tallies::SeriesId;
pub use testrig_protocol::console::Level;
pub use user::Workloads;
pub use workload::{Iteration, UserId, Workload};
