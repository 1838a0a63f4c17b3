//! What reaches each agent, and what runs there before and after the work.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use testrig_files::Content;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deploy {
    pub site: Site,
    /// Where commands run: the plan's folder, within the site.
    pub folder: PathBuf,
    pub setup: Option<Hook>,
    /// Files, from `folder`. An agent runs the setup once for each content that they have.
    pub keyed_by: Vec<PathBuf>,
    /// Programs without which an agent is left out of the run.
    pub needs: Vec<String>,
    pub cleanup: Option<Hook>,
    pub env: BTreeMap<String, String>,
    /// Files of the site that hold secrets. They are encrypted, and last only as long as the run.
    pub secret_files: Vec<(PathBuf, Content)>,
    /// The bytes that the run's files take on an agent, fetched and unpacked.
    pub size: u64,
}

impl Deploy {
    /// Tells commands which server to test.
    pub fn aim(&mut self, target: &crate::Target) {
        let url = target.as_typed().trim_end_matches('/').to_owned();
        self.env.insert("TESTRIG_TARGET".to_owned(), url);
    }
}

/// Where an agent finds the run's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Site {
    #[default]
    Empty,
    /// The submitter's own folder.
    InPlace(PathBuf),
    /// The files were shipped, and this is their manifest.
    Shipped(Content),
}

/// A command. If it has a script, that is its last word, and is shipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub words: Vec<String>,
    /// The script's path is absolute until it is shipped, and then within the site.
    pub script: Option<PathBuf>,
}
