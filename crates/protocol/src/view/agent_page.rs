//! The agents of a large rig, a page at a time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentView, RunAgent};
use crate::{AgentName, RunId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentPage {
    /// The agents, in the order of their names.
    pub agents: Vec<AgentEntry>,
    /// The `after` of the next page, unless this is the last.
    pub next: Option<AgentName>,
    /// The first page's revision, given as `since`, later brings the agents that have changed.
    pub revision: u64,
    /// How many agents the rig has. A reader that knows more has one that has left.
    pub total: usize,
}

impl AgentPage {
    /// The most agents of a page.
    pub const MOST: usize = 500;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentEntry {
    pub agent: Arc<AgentView>,
    /// The agent's part in each unfinished run that it has served.
    pub parts: Vec<(RunId, RunAgent)>,
}
