//! The load engine: users who go through scenarios, on one thread per core.
//!
//! Each thread has its own runtime, connections and tallies. The [`Engine`] is their handle: it
//! passes on how much load to make and until when, and collects what they measured. It knows
//! nothing of hubs. [`rehearse`] takes one user through the same steps, and tells all that happens.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod arrivals;
mod budget;
mod crew;
mod engine;
mod job;
mod journey;
mod nap;
mod pacer;
mod recorder;
mod rehearsal;
mod rows;
mod supply;
mod user;
mod watch;
mod window;

pub use engine::{Collected, Engine, Error, Steering};
pub use journey::Inputs;
pub use rehearsal::{Scene, rehearse};
