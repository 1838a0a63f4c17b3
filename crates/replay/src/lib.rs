//! Scripts of known-good HTTP traffic: making them, playing them, and keeping them true.
//!
//! A [`Script`] is made by [`record()`] from the exchanges of a [`Proxy`], an [`import`] or a
//! console. A [`Replayer`] holds one for all threads, and each thread's [`Player`] sends its cases
//! and compares the answers. [`Learner`] finds what varies by itself, and [`accept()`] takes
//! differences as the new known good. Both edit a [`Document`] and leave the rest of it alone.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod accept;
mod compare;
mod dates;
mod headers;
pub mod import;
mod json;
mod learn;
mod placeholders;
mod play;
mod proxy;
mod record;
mod rules;
mod script;
mod shapes;
#[cfg(test)]
mod tests;
mod times;
mod wire;

pub use accept::{Acceptance, accept, answers_in};
pub use learn::{Caveat, Learned, Learner, RuleSummary};
pub use play::{LocalReplay, Played, Player, Replayer};
pub use proxy::{Captured, Proxy, StreamKind};
pub use record::{Exchange, Recording, record, record_with_secrets};
pub use script::{Case, Control, Document, Request, Response, Script, save};
pub use wire::Line;
