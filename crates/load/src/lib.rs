//! The load engine: users who repeat a request, on one thread per core.
//!
//! Each thread has its own runtime, connections and tally. The [`Engine`] is their handle: it
//! passes on how many users to run and until when, and collects what they measured. It knows
//! nothing of hubs.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod budget;
mod crew;
mod engine;
mod nap;
mod recorder;
mod user;

pub use engine::{Collected, Engine, Error, Steering};
