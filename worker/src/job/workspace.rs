//! The folder of one run on this agent, and the variables of its commands.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use testrig_client::{HUB_VARIABLE, TOKEN_VARIABLE};
use testrig_files::names::inside;
use testrig_files::{Cache, Content, Entry, Manifest, Stamps, about};
use testrig_os::files::{self, Lock};
use testrig_os::guard::{Excerpt, Fault, Mode, Program};
use testrig_os::temporary::TemporaryFolder;
use testrig_plan::{Hook, Plan, Secrets, Site};
use testrig_protocol::RunId;
use testrig_protocol::worker::AgentPosition;
use testrig_secrets::Mask;
use testrig_suite::Place;
use tokio::task::JoinSet;

use super::kept_setup::Store;
use super::resources::AgentFolder;
use super::reuse::{Donor, stamps_name};
use super::{env_file, hook, needs};

/// A work folder has this name, and a number.
const WORK: &str = "work-";
/// The extensions of two files beside a work folder: its lock, and a note that names the `TMPDIR` of its run.
const LOCK: &str = "lock";
const TMPDIR_NOTE: &str = "tmpdir";
/// After this many work folders that cannot be emptied, the fault is taken to be the disk's.
const MOST_STUCK: usize = 8;
/// What a work folder has in it.
pub(super) const FILES: &str = "files";
pub(super) const LOGS: &str = "logs";
pub(super) const SCRATCH: &str = "scratch";
pub(super) const ENV_FILE: &str = "env";

pub(crate) struct Workspace {
    folder: PathBuf,
    /// The root of the deployed files.
    pub root: PathBuf,
    pub logs: PathBuf,
    pub(super) commands_folder: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    /// Deployed files that hold secrets.
    pub(super) secret_files: Vec<PathBuf>,
    /// What the setup leaves running, such as a database, lasts until the cleanup has ended.
    setup: Option<Program>,
    lingering: JoinSet<()>,
    /// The output of a setup that is still going.
    pub printed: Excerpt,
    pub(super) temporary: TemporaryFolder,
    /// An earlier run's folder, until the files are deployed.
    pub(super) donor: Option<Donor>,
    /// Where the stamps of the files go after the run, if a later run can use them.
    pub(super) stamps_file: Option<PathBuf>,
    pub(super) stamps: Option<Stamps>,
    lock: Arc<Lock>,
}

impl Drop for Workspace {
    /// The folder is kept, and a setup may have handed a secret on.
    fn drop(&mut self) {
        for path in self.secret_files.iter().chain([&self.env_file()]) {
            let _ = files::remove_file(path);
        }
    }
}

impl AgentFolder {
    /// Empties the first work folder that is free, and locks it. One in which a program holds a file is passed over.
    /// The folder that has the file `stamps` is set aside.
    fn take_work_folder(
        &self,
        stamps: Option<&str>,
    ) -> io::Result<(PathBuf, Arc<Lock>, Option<Donor>)> {
        let (home, mut stuck) = (files::canonical(&self.folder)?, 0);
        for number in 1.. {
            let folder = home.join(format!("{WORK}{number}"));
            let lock = Lock::try_take(&folder.with_extension(LOCK)).map_err(about(&folder))?;
            let empty = |lock| {
                // A worker that was killed may have left one.
                let _ = self.archive(&Donor::folder_of(&folder));
                let donor = stamps.and_then(|name| Donor::find(self, (&folder, &lock), name));
                self.archive(&folder).map_err(about(&folder))?;
                io::Result::Ok((folder.clone(), lock, donor))
            };
            match lock.map(Arc::new).map(empty) {
                Some(Ok(taken)) if number == 1 => {
                    self.archive_spare_folders();
                    return Ok(taken);
                }
                Some(Ok(taken)) => return Ok(taken),
                Some(Err(error)) if stuck == MOST_STUCK => return Err(error),
                Some(Err(error)) => {
                    tracing::warn!("cannot empty {error}; another folder is used");
                    stuck += 1;
                }
                None => {}
            }
        }
        unreachable!("some number is free")
    }

    /// No run would come to these again, once the first work folder is free.
    fn archive_spare_folders(&self) {
        let spare = (2..).map(|number| self.folder.join(format!("{WORK}{number}")));
        for folder in spare.take(MOST_STUCK).filter(|folder| folder.exists()) {
            if let Ok(Some(_unused)) = Lock::try_take(&folder.with_extension(LOCK)) {
                let _ = self.archive(&Donor::folder_of(&folder));
                let _ = self.archive(&folder);
            }
        }
    }

    /// Removes the `TMPDIR` of each run whose worker was killed.
    pub(super) fn remove_left_temporary_files(&self) {
        let files = self.folder.read_dir().into_iter().flatten().flatten();
        for note in files.map(|file| file.path()) {
            if note.extension().is_some_and(|kind| kind == TMPDIR_NOTE)
                && let Ok(Some(_unused)) = Lock::try_take(&note.with_extension(LOCK))
            {
                TemporaryFolder::remove_noted_in(&note);
            }
        }
    }
}

impl Workspace {
    /// Empties the agent's work folder. Its path is the same from run to run, so that what a setup
    /// has cached can point into it. A second is for local runs, which may overlap, and for when the first is stuck.
    pub fn create(
        run: RunId,
        (plan, secrets): (&Plan, &Secrets),
        position: AgentPosition,
        agent: &AgentFolder,
    ) -> io::Result<Self> {
        let cache = agent.folder.join("cache");
        files::create_private_folder(&cache).map_err(about(&cache))?;
        let (cache, stamps) = (files::canonical(cache)?, stamps_name(plan, &agent.folder));
        let (folder, lock, donor) = agent.take_work_folder(stamps.as_deref())?;
        Store::new(&folder, lock.clone()).prune();
        let temporary = TemporaryFolder::noted_in(folder.with_extension(TMPDIR_NOTE))?;
        let (logs, root) = match &plan.deploy.site {
            Site::InPlace(root) => (folder.join(LOGS), root.clone()),
            _ => (folder.join(LOGS), folder.join(FILES)),
        };
        let commands_folder = inside(&root, &plan.deploy.folder.to_string_lossy())?;
        let length = commands_folder.to_string_lossy().encode_utf16().count();
        if !(..=files::LONGEST_WORKING_FOLDER).contains(&length) {
            return Err(io::Error::other(format!(
                "no program can start in {}, whose path has over {} characters; move the plan up, or give the worker a shorter --data",
                commands_folder.display(),
                files::LONGEST_WORKING_FOLDER
            )));
        }
        for needed in [&logs, &commands_folder, &folder.join(SCRATCH)] {
            fs::create_dir_all(needed).map_err(about(needed))?;
        }
        fs::write(folder.join(ENV_FILE), "")?;
        super::old_workspaces::label(&folder, run)?;

        let token = agent.access.as_ref().map(|access| access.token.to_string());
        let mut program = Program::in_folder(&folder);
        program.variables.retain(|name, value| {
            !name.eq_ignore_ascii_case(HUB_VARIABLE)
                && !name.eq_ignore_ascii_case(TOKEN_VARIABLE)
                && name != "TESTRIG_SUPERVISED"
                && name != crate::INSTALLED
                && !token
                    .as_ref()
                    .is_some_and(|token| value.to_string_lossy().contains(token))
        });
        if !matches!(plan.deploy.site, Site::InPlace(_))
            && program.get("CARGO_TARGET_DIR").is_none()
        {
            program.set("CARGO_TARGET_DIR", cache.join("cargo-target"));
        }
        let hub = agent.access.as_ref().map(|access| access.hub.host().into());
        let [agents, id, weight] = [
            position.agents.to_string(),
            position.id.to_string(),
            position.weight.to_string(),
        ];
        let facts: [(&str, &str, OsString); 8] = [
            ("TotalAgents", "TOTAL_AGENTS", agents.into()),
            (
                "ControllerName",
                "CONTROLLER_NAME",
                hub.unwrap_or("localhost".into()),
            ),
            ("AgentName", "AGENT_NAME", agent.name.as_str().into()),
            ("AgentId", "AGENT_ID", id.into()),
            ("AgentWeighting", "AGENT_WEIGHTING", weight.into()),
            ("TestDir", "TEST_DIR", folder.clone().into()),
            ("TestDeploymentDir", "TEST_DEPLOYMENT_DIR", (&root).into()),
            ("TestLogsDir", "TEST_LOGS_DIR", logs.clone().into()),
        ];
        for (name, ours, value) in facts {
            program.set(name, &value);
            program.set(format!("TESTRIG_{ours}"), value);
        }
        program.set("TESTRIG_RUN", run.to_string());
        program.set("TESTRIG_FIRST_SLOT", position.first_slot.to_string());
        program.set("TESTRIG_SLOTS", position.slots.to_string());
        program.set("TESTRIG_CACHE", cache);
        program.set("TESTRIG_ENV", folder.join(ENV_FILE));
        temporary.give_to(&mut program);
        plan.deploy
            .env
            .iter()
            .for_each(|(name, value)| program.set(name, secrets.fill(value)));
        Ok(Self {
            donor,
            stamps_file: stamps.map(|name| folder.join(name)),
            stamps: None,
            folder,
            root,
            logs,
            commands_folder,
            variables: program.variables,
            secret_files: Vec::new(),
            setup: None,
            lingering: JoinSet::new(),
            printed: Excerpt::default(),
            temporary,
            lock,
        })
    }

    /// Each call gives a new program, whose processes can be waited for apart from the others.
    pub(super) fn program(&self) -> Program {
        let mut program = Program::in_folder(&self.commands_folder);
        program.variables.clone_from(&self.variables);
        program
    }

    fn hook(&self, name: &str, hook: &Hook) -> Result<Program, Fault> {
        let folders = [&*self.root, self.temporary.path()];
        hook::program((name, hook), &self.program(), folders)
    }

    pub fn place(&self, mask: Mask) -> Place {
        Place {
            mask,
            base: self.program(),
            root: self.root.clone(),
            scratch: self.folder.join(SCRATCH),
        }
    }

    /// Deploys a file that is deleted with this.
    pub fn add_secret_file(&mut self, path: &Path, bytes: &[u8], pieces: &Cache) -> io::Result<()> {
        // Unpacking refuses a path that leads out of the root.
        let empty = Entry::File {
            mode: 0o600,
            content: Content(Vec::new()),
        };
        Manifest([(path.to_string_lossy().into(), empty)].into()).unpack(pieces, &self.root)?;
        self.secret_files.push(self.root.join(path));
        fs::write(self.root.join(path), bytes).map_err(about(path))
    }

    pub(super) fn env_file(&self) -> PathBuf {
        self.folder.join(ENV_FILE)
    }

    pub(super) fn kept_setups(&self) -> Store {
        Store::new(&self.folder, self.lock.clone())
    }

    pub fn check_needs(&self, plan: &Plan) -> Result<(), Fault> {
        needs::check_named(plan, &self.program())
    }

    pub async fn set_up(&mut self, plan: &Plan) -> Result<(), Fault> {
        let Some(setup) = hook::setup_of(plan) else {
            return Ok(());
        };
        let setup = self.hook("setup", setup)?;
        self.kept_setups().note_that_a_setup_runs();
        let mut process = self.setup.insert(setup).start(Mode::Lingering)?;
        // The caller's limit comes first, and says more.
        let finished = process
            .finish(plan.timeouts.setup.get() * 2, |bytes| {
                self.printed.push(bytes)
            })
            .await;
        self.lingering.spawn(process.discard_output());
        if !finished.is_success() {
            return Err(Fault::of("its setup", finished));
        }
        self.printed = Excerpt::default();
        self.read_variables()
    }

    /// Runs the cleanup, and then ends what the setup has left running.
    pub async fn clean_up(&mut self, plan: &Plan) -> Result<(), Fault> {
        let mut outcome = Ok(());
        if let Some(cleanup) = hook::cleanup_of(plan) {
            // A setup that failed halfway may have named what there is to clean up.
            let _ = self.read_variables();
            // Time is left to collect the logs.
            let limit = plan.timeouts.setup.get() * 9 / 10;
            outcome = match self.hook("cleanup", cleanup) {
                Ok(program) => match program.run(Mode::Merged, limit, |_| {}).await {
                    finished if finished.is_success() => Ok(()),
                    finished => Err(Fault::of("its cleanup", finished)),
                },
                Err(fault) => Err(fault),
            };
        }
        self.lingering.shutdown().await;
        if let Some(setup) = &self.setup {
            setup.all_ended().await;
        }
        outcome
    }

    /// Goes on as if the setup had written this to `$TESTRIG_ENV`.
    pub(super) fn adopt_variables(&mut self, text: &str) -> Result<(), Fault> {
        fs::write(self.env_file(), text)?;
        self.read_variables()
    }

    /// Adds the variables that have been written to `$TESTRIG_ENV`.
    fn read_variables(&mut self) -> Result<(), Fault> {
        let mut program = self.program();
        for (name, value) in env_file::parse(&env_file::read(&self.env_file())?)? {
            program.set(name, value);
        }
        self.variables = program.variables;
        Ok(())
    }
}
