//! Runs and agents as files and as text.
//!
//! The text has ANSI styles, which whoever prints it strips where they are not wanted. Other
//! people's text in it has no control characters.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod agents;
pub mod bundle;
mod comparison;
mod export;
mod folder;
mod html;
mod junit;
mod lcov;
mod load;
mod markdown;
mod model;
mod page;
mod replay;
mod results;
mod runs;
mod series;
mod sheet;
mod suite;
mod summary;
mod table;
mod teams;

pub use agents::{agent_details, agent_list};
pub use comparison::comparison;
pub use export::{Format, announcement};
pub use folder::Folder;
pub use lcov::Coverage;
pub use model::model_list;
pub use results::Results;
pub use runs::{progress, run_list};
pub use series::{TrendRow, test_histories, trend};
pub use summary::summary;
pub use teams::{deed_list, token_list};
