//! Which runs a list is of.

use serde::{Deserialize, Serialize};
use testrig_plan::Attributes;

use crate::Verdict;
use crate::view::Kind;

/// A run must meet all that is given. Parts of names, links and commits, and labels, are compared in any case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunFilter {
    pub name: Option<String>,
    pub name_part: Option<String>,
    pub kind: Option<Kind>,
    /// Any of these will do. With none, a run need not have finished.
    pub verdicts: Vec<Verdict>,
    pub owner: Option<String>,
    pub labels: Vec<Attributes>,
    pub branch: Option<String>,
    pub commit_start: Option<String>,
    pub dirty: Option<bool>,
    pub build_part: Option<String>,
    /// Only the suites of this project, and of those in folders above and below it.
    pub project: Option<String>,
    /// Lists only the first agents of a finished run, and counts the others.
    pub is_brief: bool,
}

impl RunFilter {
    /// Admits every run.
    pub fn brief() -> Self {
        Self {
            is_brief: true,
            ..Self::default()
        }
    }

    /// The finished runs of one plan.
    pub fn of_plan(name: &str, kind: Kind) -> Self {
        Self {
            name: Some(name.to_owned()),
            kind: Some(kind),
            verdicts: Verdict::ALL.to_vec(),
            ..Self::brief()
        }
    }
}
