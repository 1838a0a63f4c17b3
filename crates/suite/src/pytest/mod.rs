//! pytest, through a plugin that takes orders: one long-lived process for each slot.
//!
//! Orders and replies are lines of JSON on the process's standard input, which is a socket. That
//! survives wrappers such as `uv run`, and no id ever goes on a command line.

mod session;

use std::path::PathBuf;

use serde::Deserialize;
use tempfile::TempDir;
use testrig_os::guard::Program;
use testrig_plan::Words;
use testrig_protocol::suite::Listed;

pub(crate) use self::session::Session;
use crate::listing::{Entry, Found, found};
use crate::{Fault, Suite};

const PLUGIN: &str = "testrig_pytest";

#[derive(Debug)]
pub(crate) struct Pytest {
    /// Holds the plugin, and the tests' `tmp_path`. Its path is short, for their sockets' sake.
    folder: TempDir,
    /// The words of the command that say where tests are, and the way to where ids start from.
    locations: Vec<String>,
    rootdir: PathBuf,
}

/// What a process says once it has collected.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Collection {
    tests: Vec<Listed>,
    /// Files that could not be imported, or that skipped themselves.
    unusable: Vec<String>,
    locations: Vec<String>,
    rootdir: PathBuf,
    notes: Vec<String>,
}

impl Pytest {
    pub async fn list(suite: &mut Suite) -> Result<Found, Fault> {
        let folder = tempfile::Builder::new().prefix("testrig-").tempdir()?;
        std::fs::write(
            folder.path().join(format!("{PLUGIN}.py")),
            include_str!("testrig_pytest.py"),
        )?;
        let mut pytest = Self {
            folder,
            locations: Vec::new(),
            rootdir: PathBuf::new(),
        };
        let program = pytest.program(suite, &suite.base(0, true), "list", true);
        let (session, collection) =
            Session::start(&program, pytest.folder.path(), crate::UNLIMITED).await?;
        (pytest.locations, pytest.rootdir) = (collection.locations, collection.rootdir);
        (suite.pytest, suite.first_session) = (Some(pytest), Some(session).into());
        suite.notes = collection.notes;
        let unusable = collection
            .unusable
            .into_iter()
            .map(|id| found(id.clone(), Entry::Named(id)));
        let tests = collection
            .tests
            .into_iter()
            .map(|test| (test.clone(), Entry::Named(test.id)));
        Ok(unusable.chain(tests).collect())
    }

    pub async fn start(
        &self,
        suite: &Suite,
        base: &Program,
        measured: bool,
    ) -> Result<Session, Fault> {
        let limit = suite.limit.max(session::LEAST_START);
        Ok(Session::start(
            &self.program(suite, base, "run", measured),
            self.folder.path(),
            limit,
        )
        .await?
        .0)
    }

    fn program(&self, suite: &Suite, base: &Program, task: &str, measured: bool) -> Program {
        let mut program = base.with(suite.tests.framework.command.iter());
        let text = |name| base.get(name).map(|value| value.to_string_lossy());
        let settings = serde_json::json!({
            "task": task,
            "coverage": (suite.tests.coverage && measured).then(|| suite.place.coverage().display().to_string()),
            "slots": suite.seat.slots * suite.seat.agents,
            "restore": { "PYTHONPATH": text("PYTHONPATH"), "PYTEST_PLUGINS": text("PYTEST_PLUGINS") },
        });
        program.set("TESTRIG_PYTEST", settings.to_string());
        program.prepend("PYTHONPATH", self.folder.path());
        let others = text("PYTEST_PLUGINS").filter(|others| !others.is_empty());
        program.set(
            "PYTEST_PLUGINS",
            others.map_or(PLUGIN.to_owned(), |others| format!("{PLUGIN},{others}")),
        );
        // Parameters that come from a set must be in the same order in every process.
        if text("PYTHONHASHSEED").is_none_or(|seed| seed.parse::<u32>().is_err()) {
            program.set("PYTHONHASHSEED", "0");
        }
        program
    }

    /// The suite's own command is used, because only that is known to start the right Python.
    pub async fn coverage(&self, suite: &Suite) -> Result<String, Fault> {
        crate::ask(
            "coverage.py",
            &self.program(suite, &suite.place.base, "lcov", true),
        )
        .await?;
        Ok(std::fs::read_to_string(
            suite.place.coverage().join("lcov"),
        )?)
    }

    pub fn reproduction(&self, command: &Words, ids: &[&str]) -> String {
        let mut words = command.to_vec();
        for location in &self.locations {
            if let Some(at @ 1..) = words.iter().rposition(|word| word == location) {
                words.remove(at);
            }
        }
        words.extend(
            ids.iter()
                .map(|id| self.rootdir.join(id).display().to_string()),
        );
        crate::typed(&words)
    }
}
