//! Runs k6 scripts.
//!
//! A [`Script`] is what the users of one worker share: the modules as bytecode, the declared metrics
//! and the shared arrays. It reads its files from [`Sources`], and so touches no disk. A [`Vm`] is one
//! user. It has a QuickJS runtime of its own on a coroutine, so a call such as `sleep` blocks the
//! script while the thread serves other users. What a script measures and prints goes to a
//! [`Meter`](testrig_load::Meter).
//!
//! k6's modules are native, and each is made when a script first imports it. `modules/builtins.rs` has
//! the table. A native function finds its user with `user(ctx)`, waits with `block_on`, and starts work
//! in the background with `promise`. It keeps to three rules:
//!
//! - It holds no lock, and no borrow of what other users share, while it calls into QuickJS. A user
//!   that has computed for a while is suspended there.
//! - Its futures touch no JavaScript value. They are polled on the thread's own stack.
//! - Its closure captures no JavaScript value, which the collector could not see. Such values belong
//!   in `held` state, or in a class that traces them.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod api;
mod binary;
mod coroutine;
mod event_loop;
mod exception;
mod html;
pub mod http;
mod intrinsics;
mod life_cycle;
mod memory;
mod modules;
mod quickjs;
mod recorder;
mod script;
mod settings;
mod sources;
mod supervisor;
mod tags;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod user;
mod values;
mod vm;

pub use exception::Exception;
pub use script::{Declared, Script};
pub use settings::{IterationFacts, Limits, ScenarioFacts, Settings, Submetric};
pub use sources::{Location, Module, ModuleKind, Sources};
pub use vm::{Inspection, Vm};
