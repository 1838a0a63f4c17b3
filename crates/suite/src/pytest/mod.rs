//! pytest, through a plugin that takes orders: one long-lived process for each slot.
//!
//! Orders and replies are lines of JSON on the process's standard input, which is a socket. That
//! survives wrappers such as `uv run`, and no id ever goes on a command line.

mod session;

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use tempfile::TempDir;
use testrig_os::guard::Program;
use testrig_plan::Words;
use testrig_protocol::suite::Listed;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub(crate) use self::session::Session;
use crate::listing::{Entry, Found, found};
use crate::{Fault, Suite};

const PLUGIN: &str = "testrig_pytest";

/// One process on its way. Dropping it ends that.
pub(crate) type Starting = JoinSet<Result<Session, Fault>>;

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
        // Imports keep a core busy. In turns, the first slots are at work sooner and the last no later.
        let cores = Arc::new(Semaphore::new(testrig_os::limits::cores().get()));
        let _core = cores.acquire().await;
        let others = (1..suite.seat.slots)
            .filter(|_| suite.tests.only.is_empty())
            .map(|slot| {
                let (start, cores, mut starting) = (
                    pytest.start(suite, &suite.base(slot, true), true),
                    cores.clone(),
                    JoinSet::new(),
                );
                starting.spawn(async move {
                    let _core = cores.acquire().await;
                    start.await
                });
                (slot, starting)
            });
        suite.early_starts = others.collect::<std::collections::BTreeMap<_, _>>().into();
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

    pub fn start(
        &self,
        suite: &Suite,
        base: &Program,
        measured: bool,
    ) -> impl Future<Output = Result<Session, Fault>> + use<> {
        let (program, folder) = (
            self.program(suite, base, "run", measured),
            self.folder.path().to_owned(),
        );
        let limit = suite.limit.max(session::LEAST_START);
        async move { Ok(Session::start(&program, &folder, limit).await?.0) }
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
        testrig_plan::typed(&words)
    }
}
