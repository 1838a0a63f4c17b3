//! Runs and agents as files and as text.
//!
//! The formats know no kind of run. Each kind implements `kind::KindReport` in its folder under
//! `kinds`, whose `mod.rs` is the only table of them.
//!
//! The text has ANSI styles, which whoever prints it strips where they are not wanted. Other
//! people's text in it has no control characters.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod agents;
mod comparison;
mod export;
mod folder;
mod html;
mod junit;
mod kind;
mod kinds;
mod markdown;
mod page;
mod results;
mod runs;
mod spreadsheet;
mod summary;
mod table;
mod tokens;
mod trend;

pub use agents::{agent_details, agent_list};
pub use comparison::comparison;
pub use export::{Format, announcement};
pub use folder::Folder;
pub use kinds::{Coverage, bundle, model_list, quarantine_entries, test_histories};
pub use results::{Results, ResultsBuilder};
pub use runs::{progress, run_list};
pub use summary::summary;
pub use tokens::{action_list, token_list};
pub use trend::{TrendRow, trend};
