//! The globals, and those of k6's modules that need no protocol.

mod console;
pub mod crypto;
pub mod data;
pub mod encoding;
pub mod execution;
mod globals;
mod hash;
pub mod metrics;
pub mod root;
pub mod timers;
mod webcrypto;

pub use console::format_value;
pub use data::SharedArrays;
pub use globals::{renew_env, set_globals};
pub use timers::Timers;
