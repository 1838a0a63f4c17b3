//! Files that a plan names, and that reach its agents without being listed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use testrig_files::Content;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attachment {
    /// The submitter holds the bytes, and has yet to ship them.
    #[serde(skip)]
    Held(Arc<Vec<u8>>),
    Shipped(Content),
}
