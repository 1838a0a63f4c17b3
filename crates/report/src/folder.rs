//! The folder that `--out` names.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use testrig_os::files;
use testrig_protocol::AgentName;
use testrig_protocol::view::Kind;

use crate::{Format, Results};

const RESULT: &str = "result.json";
/// Every run writes these. The first tells the next run what to remove.
const REPORTS: [(&str, Format); 4] = [
    (RESULT, Format::Json),
    ("junit.xml", Format::Junit),
    ("report.html", Format::Html),
    ("summary.md", Format::Markdown),
];
const LCOV: &str = "lcov.info";
const GRAPH: &str = "model.dot";
const WALKS: &str = "walks.jsonl";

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
            agents
                .iter()
                .for_each(|agent| _ = fs::remove_dir_all(folder.artifacts(&agent.name)));
            if kind == Kind::Model {
                [GRAPH, WALKS]
                    .iter()
                    .for_each(|name| _ = fs::remove_file(path.join(name)));
            }
            if kind == Kind::Tests {
                _ = fs::remove_file(path.join(LCOV));
            }
            REPORTS
                .iter()
                .for_each(|(name, _)| _ = fs::remove_file(path.join(name)));
        }
        fs::File::create(&result)?;
        fs::remove_file(&result)?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn artifacts(&self, agent: &AgentName) -> PathBuf {
        self.0.join("artifacts").join(agent.as_str())
    }

    pub fn write(&self, results: &Results) -> io::Result<()> {
        REPORTS.iter().try_for_each(|(name, format)| {
            files::write_whole(&self.0.join(name), &format.write(results)?)
        })
    }

    pub fn write_graph(&self, dot: &str) -> io::Result<()> {
        files::write_whole(&self.0.join(GRAPH), dot.as_bytes())
    }

    /// The file for a model's walks, which may be too long to hold in memory.
    pub fn create_walks(&self) -> io::Result<io::BufWriter<fs::File>> {
        fs::File::create(self.0.join(WALKS)).map(io::BufWriter::new)
    }

    pub fn write_coverage(&self, coverage: &crate::Coverage) -> io::Result<PathBuf> {
        let path = self.0.join(LCOV);
        files::write_whole(&path, coverage.to_string().as_bytes())?;
        Ok(path)
    }
}
