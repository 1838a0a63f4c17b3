//! Reads plan files, run configurations and flags, and makes one checked plan of them.
//!
//! Each source is a layer. A [`Draft`] lays them over each other, lowest first, and checks what
//! only the whole can show. Every fault comes back as a [`PlanError`] that points at its source.
//!
//! Each table of a file has a struct of keys. The doc comments of those keys are the help that
//! editors show, through [`schema()`], and the rows of `docs/keys.md`. A comment that ends in
//! "Default: …" gives that page its default.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod attachment;
mod certificates;
mod deploy;
mod draft;
mod error;
mod hook;
mod http;
mod keys;
mod layer;
mod link;
mod load_script;
mod model;
mod open_load;
mod protos;
mod replay;
mod scenario;
mod schedule;
mod schema;
mod secrets;
mod source;
mod step;
mod suite;
mod table;
mod test_rules;
mod wording;

pub use deploy::{Size, Sources};
pub use draft::{Draft, Flags};
pub use error::PlanError;
pub use keys::OneOrMany;
pub use link::Link;
pub use model::{ModelFacts, ModelFlags};
pub use protos::Protos;
pub use replay::{ReplayKeys, ScriptFacts, Supplied};
pub use schema::schema;
pub use source::LARGEST_FILE;
pub use step::Request;
pub use suite::TestFlags;
pub use test_rules::RuleKeys;
