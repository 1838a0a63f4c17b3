//! Graph models: reading and checking them, walking them towards a goal, and shrinking a failure.
//!
//! A [`Document`] is GraphWalker's JSON or GraphML, and a [`Graph`] the same, checked and joined. An
//! [`Execution`] hands steps to executors and keeps the progress. It does no I/O, but it runs the
//! model's JavaScript, so it needs a process that can exit, and a thread there that is [`watched`].
//! [`walk()`] makes one walk with no executor.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod check;
mod condition;
mod coverage;
mod declarations;
mod document;
mod dot;
mod execution;
mod generator;
mod goal;
mod graph;
mod guide;
mod lookahead;
mod offline;
mod path;
mod script;
mod shrink;
#[cfg(test)]
mod tests;
mod walk;
mod watchdog;

pub use check::{Findings, check, vet};
pub use document::Document;
pub use dot::dot;
pub use execution::{Execution, ExecutorId};
pub use graph::{Graph, Place};
pub use offline::walk;
pub use watchdog::watched;
