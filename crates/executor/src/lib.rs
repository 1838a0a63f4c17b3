//! The executors that testrig starts: each takes a model's steps from a hub, and carries them out.
//!
//! A [`Crew`] is some of them on a thread of their own. Each hands its steps to a command that
//! speaks JSON lines, to one that speaks [`mbt`] to a bridge, or to the plan's HTTP steps.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod bridge;
mod child;
mod crew;
mod lines;
mod link;
pub mod mbt;
mod requests;
mod timer;

use testrig_protocol::model::Failure;

pub use crew::{Brief, Crew, Memory, Method};

/// Why an executor cannot go on.
#[derive(Clone, Debug)]
pub struct Fault {
    pub why: String,
    /// A step that failed when its execution could no longer be told.
    pub late_failure: Option<Box<Failure>>,
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl Fault {
    fn new(why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            late_failure: None,
        }
    }
}
