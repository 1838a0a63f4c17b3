//! The folder that `--out` names.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use testrig_files::names::Naming;
use testrig_os::files;
use testrig_os::temporary::remove_folder;
use testrig_protocol::AgentName;
use testrig_protocol::view::Kind;

use crate::{Format, Results, kinds};

const RESULT: &str = "result.json";
/// Every run writes these files. `result.json` tells the next run what to remove.
const REPORTS: [(&str, Format); 4] = [
    (RESULT, Format::Json),
    ("junit.xml", Format::Junit),
    ("report.html", Format::Html),
    ("summary.md", Format::Markdown),
];

pub struct Folder(PathBuf);

/// What tells which files an earlier run wrote.
#[derive(Deserialize)]
struct Earlier {
    kind: Kind,
    agents: Vec<EarlierAgent>,
}

#[derive(Deserialize)]
struct EarlierAgent {
    name: AgentName,
}

impl Folder {
    /// Shows that the folder can be written to, before a run is spent on it. What an earlier run
    /// left in it is removed, so that it cannot be taken for this one's.
    pub fn prepare(path: &Path) -> io::Result<Self> {
        let (folder, result) = (Self(path.to_owned()), path.join(RESULT));
        fs::create_dir_all(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => ErrorKind::NotADirectory.into(),
            _ => error,
        })?;
        if let Ok(Ok(Earlier { kind, agents })) =
            fs::read(&result).map(|json| serde_json::from_slice(&json))
        {
            let agents = Vec::from_iter(agents.iter().map(|agent| &agent.name));
            for agent in &agents {
                _ = remove_folder(&folder.artifacts(agent, &agents));
            }
            for name in REPORTS
                .iter()
                .map(|(name, _)| name)
                .chain(kinds::own_files(kind))
            {
                _ = files::remove_file(path.join(name));
            }
        }
        fs::File::create(&result)?;
        files::remove_file(&result)?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder has the agent's name, unless this machine cannot hold that beside those of `all` the run's agents.
    pub fn artifacts(&self, agent: &AgentName, all: &[&AgentName]) -> PathBuf {
        let unfit = Naming::here().unfit(all.iter().chain([&agent]).map(|one| one.as_str()));
        self.0.join("artifacts").join(unfit.mended(agent.as_str()))
    }

    pub fn write(&self, results: &Results) -> io::Result<()> {
        REPORTS.iter().try_for_each(|(name, format)| {
            files::write_whole_with(&self.0.join(name), &|file| format.write(results, file))
        })
    }
}
