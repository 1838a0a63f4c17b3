//! Where a run came from: its commit, its CI build, and the labels that people gave it.

use serde::{Deserialize, Serialize};

use crate::{Attributes, Invalid};

/// The most bytes of an origin, which every list of runs carries.
const LARGEST: usize = 4000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub git: Option<Git>,
    pub build_url: Option<String>,
    pub labels: Attributes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Git {
    pub commit: String,
    pub branch: Option<String>,
    /// The work tree differs from the commit.
    pub dirty: bool,
}

impl Origin {
    pub fn check(&self) -> Result<(), Invalid> {
        match serde_json::to_vec(self).map_or(0, |json| json.len()) {
            ..=LARGEST => Ok(()),
            size => Err(Invalid::new(
                format!("the labels, the branch and the build's link come to {size} bytes"),
                format!("keep them within {LARGEST}"),
            )),
        }
    }

    pub fn branch(&self) -> Option<&str> {
        self.git.as_ref()?.branch.as_deref()
    }

    /// No pruning deletes such a run.
    pub fn is_kept(&self) -> bool {
        self.labels
            .get("keep")
            .is_some_and(|value| !["false", "no", "0"].contains(&&*value.to_lowercase()))
    }

    /// The origin in brief, such as `main 1a2b3c4d dirty ticket=17`.
    pub fn in_brief(&self) -> String {
        let git = self.git.iter().flat_map(|git| {
            [
                git.branch.clone(),
                Some(format!("{:.8}", git.commit)),
                git.dirty.then(|| "dirty".to_owned()),
            ]
        });
        let words = git
            .flatten()
            .chain((!self.labels.is_empty()).then(|| self.labels.to_string()));
        Vec::from_iter(words).join(" ")
    }
}
