//! Staying with a run until it ends, in the dashboard or in plain lines, and giving its result.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use testrig_client::{Access, Client, Feed, Follow};
use testrig_os::process::Signals;
use testrig_plan::{Plan, Replay, Secrets};
use testrig_protocol::view::{Kind, RunState, RunView};
use testrig_protocol::{RunId, Verdict};
use testrig_report::Folder;
use testrig_report::bundle::Bundle;
use testrig_tui::{Exit, WatchMode};
use testrig_workloads::ScriptLoad;

use crate::driver::Driver;
use crate::failure::{Failure, Outcome};
use crate::outage::persist;
use crate::output::{self, tell};
use crate::plain::Plain;
use crate::{load_script, results};

/// A result that is there within this time is not given up for a signal.
const QUICK: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct FollowArgs {
    /// Write result.json, junit.xml, report.html and summary.md to this folder, with any lcov.info, bundle, graph, walks and artifacts
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print plain progress, in place of the dashboard
    #[arg(long)]
    no_tui: bool,
}

impl FollowArgs {
    pub fn prepare(&self, mode: WatchMode) -> Outcome<Follower> {
        let folder = self.out.as_ref().map(|path| {
            Folder::prepare(path).map_err(|error| {
                let path = path.display();
                Failure::bad_input(format!(
                    "cannot write to {path}: {error}; choose another --out"
                ))
            })
        });
        Ok(Follower {
            mode,
            dashboard: !self.no_tui && testrig_tui::can_open(),
            folder: folder.transpose()?,
            beside: Vec::new(),
            driver: None,
            script: None,
            submitted: None,
        })
    }
}

pub struct Follower {
    pub mode: WatchMode,
    dashboard: bool,
    folder: Option<Folder>,
    /// Other runs for the dashboard to show.
    pub beside: Vec<RunId>,
    /// The executor of the model that is submitted.
    pub driver: Option<Driver>,
    /// The script that is submitted, if it writes a summary of its own.
    pub script: Option<ScriptLoad>,
    /// The plan of a suite, as it was typed. Only the command that submits it writes to the paths that it names.
    submitted: Option<Plan>,
}

impl Follower {
    pub fn has_dashboard(&self) -> bool {
        self.dashboard
    }

    /// A follower without a dashboard, whose folder is `name` within this follower's.
    pub fn plain_beside(&self, name: &str) -> Outcome<Self> {
        let out = self.folder.as_ref().map(|folder| folder.path().join(name));
        FollowArgs { out, no_tui: true }.prepare(self.mode)
    }

    /// Where a replay's bundle goes. The demo leaves nothing behind unless it is asked to.
    fn bundle_folder(&self) -> Option<&Path> {
        let usual = (self.mode != WatchMode::Demo).then_some(Path::new(""));
        self.folder.as_ref().map(Folder::path).or(usual)
    }

    /// Shows that the bundle can be written, before a run is spent on it.
    pub fn expect_bundle(&self, replay: &Replay) -> Outcome<()> {
        let folder = self.bundle_folder().unwrap_or(Path::new(""));
        tempfile::tempfile_in(Path::new(".").join(folder)).map_err(|error| {
            Failure::bad_input(format!(
                "cannot write a bundle here: {}; name a folder with --out",
                error.kind()
            ))
        })?;
        match replay
            .testnumber
            .as_ref()
            .map(|number| Bundle::new(folder, &replay.testname, number))
        {
            Some(bundle) if bundle.exists() => Err(Failure::bad_input(format!(
                "the bundle {} exists already; choose another --testnumber, or leave it out",
                bundle.name()
            ))),
            _ => Ok(()),
        }
    }

    pub async fn submit(
        mut self,
        access: Access,
        mut client: Client,
        plan: Plan,
        secrets: Secrets,
    ) -> Outcome {
        // A signal that comes while the plan is on its way waits until there is a run to stop.
        let signals = Signals::listen()?;
        self.submitted = plan.work.tests().map(|_| secrets.unseal(&plan));
        let id = client.submit(plan, secrets).await?;
        let (driver, is_quiet) = (self.driver.take(), self.dashboard);
        let follow = self.follow(access.clone(), client, id, signals);
        match driver {
            Some(driver) => driver.drive(&access, id, is_quiet, follow).await,
            None => follow.await,
        }
    }

    pub async fn attach(self, access: Access, mut client: Client, id: RunId) -> Outcome {
        let signals = Signals::listen()?;
        match client.run(id).await? {
            run if run.state == RunState::Finished => self.conclude(&access, &run).await,
            _ => self.follow(access, client, id, signals).await,
        }
    }

    async fn follow(
        self,
        access: Access,
        client: Client,
        id: RunId,
        mut signals: Signals,
    ) -> Outcome {
        let beside = self.beside.iter().copied().filter(|_| self.dashboard);
        let follow = Follow::Runs([id].into_iter().chain(beside).collect());
        let mut feed = Feed::start(access.clone(), client, follow, self.dashboard);
        let mut plain = Plain::new(id, self.mode);
        let mut left = false;
        if self.dashboard {
            plain.quiet = true;
            let exit = testrig_tui::show(&mut feed, &access, self.mode, &mut signals).await?;
            left = matches!(exit, Exit::Leave);
            match (exit, self.mode) {
                (Exit::Finished(run), _) => {
                    return self.conclude_unless(&access, &run, signals).await;
                }
                (Exit::Leave, WatchMode::Submitted | WatchMode::Attached) => {
                    return Ok(detach(id, 0));
                }
                (Exit::HungUp, WatchMode::Submitted | WatchMode::Attached)
                | (Exit::Signal, WatchMode::Attached) => {
                    return Ok(detach(id, Verdict::Stopped.exit_code()));
                }
                _ => plain.stop(&feed),
            }
        }
        let Some(run) = plain.follow(&mut feed, &mut signals).await? else {
            return Ok(match self.mode {
                WatchMode::Attached => detach(id, Verdict::Stopped.exit_code()),
                _ => Verdict::Stopped.exit_code().into(),
            });
        };
        let code = self.conclude_unless(&access, &run, signals).await?;
        // Leaving is how the demo is meant to end.
        Ok(if left { ExitCode::SUCCESS } else { code })
    }

    /// Fetching artifacts or waiting for the hub can take long, and signals no longer end this process by themselves.
    async fn conclude_unless(
        &self,
        access: &Access,
        run: &RunView,
        mut signals: Signals,
    ) -> Outcome {
        tokio::select! {
            biased;
            code = self.conclude(access, run) => code,
            _ = async { tokio::time::sleep(if run.uploads.is_empty() { QUICK } else { Duration::ZERO }).await; signals.next().await } => Ok(Verdict::Stopped.exit_code().into()),
        }
    }

    /// Neither the files nor the summary is lost to a failure of the other.
    async fn conclude(&self, access: &Access, run: &RunView) -> Outcome {
        let local = if matches!(self.mode, WatchMode::Local | WatchMode::Demo) {
            " --local"
        } else {
            ""
        };
        let again = format!(
            "`testrig runs attach {}{local} --out DIR` fetches them",
            run.id
        );
        let mut results = match run.kind {
            Kind::Load if self.folder.is_none() => testrig_report::Results::new(run.clone(), &[]),
            _ => {
                let fetch = persist(async || {
                    let mut client = Client::connect(access).await?;
                    results::fetch(
                        (access, &mut client),
                        run,
                        self.folder.is_some() || run.replay.is_some(),
                    )
                    .await
                });
                fetch.await.map_err(|error| {
                    Failure::incomplete(format!("cannot read the results: {error}")).and(&again)
                })?
            }
        };
        // Only the script's summary can read the data of the setup.
        let script = results
            .run
            .load
            .as_mut()
            .and_then(|load| load.script.as_mut());
        script
            .into_iter()
            .for_each(|script| script.setup_data = None);
        let bundled = self.bundle_folder().map_or(Ok(()), |folder| {
            results::write_bundle(folder, &mut results, local)
        });
        let mut written = bundled.map_err(testrig_client::Error::from);
        if let Some(plan) = &self.submitted {
            written = written.and(results::deliver_reports(access, run, plan).await);
        }
        if let Some(folder) = &self.folder {
            written = written.and(folder.write(&results).map_err(testrig_client::Error::from));
            written = written.and(results::download(access, run, folder).await);
            written = written
                .and(persist(async || results::write_walks(access, run, folder).await).await);
        } else if run
            .uploads
            .iter()
            .any(|(_, left)| left.artifacts.is_some() || left.coverage.is_some())
        {
            tell(format!("note: the run has artifacts or coverage; {again}"));
        }
        let own_summary = self
            .script
            .as_ref()
            .map(|script| load_script::write_summary(script, run));
        match own_summary {
            Some(Ok(true)) => {
                _ = write!(
                    anstream::stderr(),
                    "\n{}",
                    testrig_report::summary(&results)
                )
            }
            _ => output::print(testrig_report::summary(&results))?,
        }
        // A verdict other than `passed` says more than a summary that is missing.
        match own_summary {
            Some(Err(why)) if run.verdict == Some(Verdict::Passed) => {
                return Err(Failure::incomplete(why));
            }
            Some(Err(why)) => tell(format!("warning: {why}")),
            _ => {}
        }
        written.map_err(|error| {
            Failure::incomplete(format!("cannot write the results: {error}")).and(&again)
        })?;
        Ok(run
            .verdict
            .unwrap_or(Verdict::Incomplete)
            .exit_code()
            .into())
    }
}

fn detach(id: RunId, code: u8) -> ExitCode {
    tell(format!(
        "run {id} goes on; join it again with `testrig runs attach {id}`"
    ));
    code.into()
}
