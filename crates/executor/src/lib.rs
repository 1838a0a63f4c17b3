//! Carries out the steps of a model.
//!
//! A [`StepRunner`] hands each step to a command that speaks JSON lines, to one that speaks [`mbt`]
//! to a bridge, or to the plan's HTTP steps. The worker's crate fetches the steps from a hub.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod bridge;
mod child;
mod lines;
pub mod mbt;
mod requests;
mod step_runner;
mod timer;

use testrig_protocol::model::Failure;

pub use step_runner::{Method, StepRunner};
pub use timer::Timer;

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
    pub fn new(why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            late_failure: None,
        }
    }
}
