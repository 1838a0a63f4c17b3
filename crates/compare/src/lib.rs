//! What has changed between runs: two of them, or a series.
//!
//! A load is compared figure by figure, against a [`baseline`] that knows how far each may move by
//! chance. A [`Reference`] remembers its earlier runs, and chooses that baseline. The other kinds
//! are compared by what came of each test, cause or model.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod limit;
mod load;
mod marks;
mod noise;
mod outcomes;
mod reference;
mod series;
#[cfg(test)]
mod tests;

pub use load::{baseline, compare_load, is_same_load};
pub use noise::MOST_RUNS;
pub use outcomes::compare_outcomes;
pub use reference::Reference;
pub use series::{TestHistories, TestHistory};

use testrig_protocol::Verdict;
use testrig_protocol::view::RunView;

/// Why a run does not show all that its target does.
fn flaw(run: &RunView) -> Option<String> {
    let is_whole = matches!(run.verdict, Some(Verdict::Passed | Verdict::Failed));
    (!is_whole).then(|| format!("run {} is {}", run.id, run.phase()))
}
