//! The messages that move files to and from a hub. Packs travel as binary messages.

use serde::{Deserialize, Serialize};
use testrig_files::{Content, Piece, UploadId};

use crate::worker::Instance;
use crate::{AgentName, LeaseId};

/// The most pieces that one question names.
pub const MOST_PIECES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlobKind {
    /// Files that runs need, which are dropped when no run has for a while.
    Inputs,
    /// Files that runs leave, which are kept as long as the runs are.
    Results,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileRequest {
    /// A worker says this first. Only it and its hub know the instance.
    Claim(LeaseId, Instance),
    Missing(BlobKind, Vec<Piece>),
    /// A pack follows. The number is the bytes of the upload that are left, with that pack.
    Put(BlobKind, UploadId, u64),
    /// The upload is whole, so keep these pieces of it. The answer names any that are missing.
    Keep(BlobKind, UploadId, Vec<Piece>),
    /// Asks for as many of the pieces as fit one pack.
    Get(BlobKind, Vec<Piece>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileAnswer {
    Missing(Vec<Piece>),
    Stored,
    /// A pack follows.
    Pack,
    Refused(String),
    /// The upload does not fit, and the hub has deleted what it had of it.
    Full(String),
    /// The request failed, but may work later.
    Failed(String),
}

/// What an agent leaves with the hub when it is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentUploads {
    /// The manifest of the agent's logs folder.
    pub artifacts: Option<Content>,
    /// An lcov file.
    pub coverage: Option<Content>,
    /// The results of a replay, in JSON.
    #[serde(default, rename = "papers")]
    pub replay_results: Option<Content>,
    /// The manifest of the files that a suite's command has asked for. It is among the inputs,
    /// which no viewer can read.
    #[serde(default)]
    pub reports: Option<Content>,
    /// The reports are about the whole suite, so they take the place of other agents'.
    #[serde(default)]
    pub concluded: bool,
}

/// The uploads of each agent, as a result lists them.
pub type RunUploads = Vec<(AgentName, AgentUploads)>;
