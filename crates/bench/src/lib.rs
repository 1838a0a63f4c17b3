//! What the benchmarks share with the end-to-end tests: an nginx of their own, stand-ins for
//! workers, and processes that do not outlive them.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod crowd;
mod nginx;
mod process;
mod readings;
mod signal;
mod stand_in;
mod terminal;

pub use crowd::Crowd;
pub use nginx::{Dialect, Logging, Nginx};
pub use process::{Owned, children_of, is_alive, words_of};
pub use readings::{LATENCIES, add_step};
pub use signal::Signal;
pub use terminal::InTerminal;
